"""The manual's snippets run, its links lead somewhere, and its tables are complete."""

import dataclasses
import importlib.util
import inspect
import re
import shlex
import shutil
import typing

import pytest

import tfds_catsdogs
from tests.helpers import DUMMY, PROGRAMS, ROOT, write
from tfds_catsdogs.augment import keras_configs
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.export import FORMATS as EXPORT_FORMATS
from tfds_catsdogs.model.options import AnnotationFormat

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.M | re.S)
# `.ci/run` and the example's own test cover the set-up commands; benchmarks are not tests.
NOT_RUN = ("python3 -m venv", "python benchmarks/", "pip install")
EXPORTS = {
    "boxes": "coco",
    "classes": "folder",
    "tags": "multiclass",
    "polygons": "coco-polygons",
    "poses": "yolo-pose",
    "oriented": "yolo-oriented",
    "masks": "mask",
}


def snippets(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    not_run = NOT_RUN + ("import torch",) * (not importlib.util.find_spec("torch"))
    return [(language, code) for language, code in blocks if not code.startswith(not_run)]


@pytest.fixture
def readers_folder(pets, tmp_path, monkeypatch):
    """Holds every source that the pages name."""
    for name, kind in EXPORTS.items():
        shutil.make_archive(tmp_path / name, "zip", DUMMY / "roboflow" / kind)
    shutil.copytree(DUMMY / "records", tmp_path, dirs_exist_ok=True)
    write(tmp_path / "frames", [f"{c}/{c}{n // 2}_frame{n}.jpg" for c in "ab" for n in range(10)])
    week = write(tmp_path / "week", [f"{c}/new{n}.jpg" for c in ("bird", "cat") for n in range(5)])
    shutil.make_archive(tmp_path / "week2", "zip", week)
    write(tmp_path / "inbox", ["1.jpg", "2.png"])
    shots = [[f"IMG/{camera}_{n}.jpg" for camera in ("center", "left", "right")] for n in range(50)]
    log = "".join(f"{', '.join(paths)}, 0.1, 1, 0, 30\n" for paths in shots)
    write(
        write(tmp_path / "drive", [p for paths in shots for p in paths]), {"driving_log.csv": log}
    )
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if snippets(page) and page.name != "recipes.md"],  # See test_recipes.
    ids=lambda page: page.name,
)
def test_snippets_run(command, run, page, readers_folder):
    namespace = {"__name__": "__main__"}
    for language, code in snippets(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "tfds-catsdogs":
                assert command(*arguments) == 0, line
            else:
                run(PROGRAMS / program, *arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)(.*?)\)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


def undocumented(names, *pages):
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in pages)
    return [name for name in names if not re.search(rf"`{name}\b", text)]


def test_every_public_name_is_documented(sample):
    for page in ("options.md", "api.md"):
        assert not undocumented(tfds_catsdogs.__all__, page)
    for function in (tfds_catsdogs.prepare, tfds_catsdogs.keras_dataset):
        parameters = inspect.signature(function).parameters.values()
        names = [p.name for p in parameters if p.kind == p.KEYWORD_ONLY]
        assert not undocumented(names, "options.md", "roboflow.md", "tfrecords.md")
    assert not undocumented(typing.get_args(AnnotationFormat), "roboflow.md")
    assert not undocumented(EXPORT_FORMATS, "export.md")
    assert not undocumented(keras_configs.READERS, "augmentation.md")
    assert not undocumented([field.name for field in dataclasses.fields(Limits)], "folders.md")
    assert not undocumented(tfds_catsdogs.report(sample), "report.md")
