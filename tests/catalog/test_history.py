import datetime
import html
import json
import re
import shutil

import pytest
from PIL import Image

from tests.helpers import ROOT, edit, snapshot, write
from tfds_catsdogs import publish
from tfds_catsdogs.catalog import changed_images, history
from tfds_catsdogs.catalog.entries import Entry

SMALL = {"image_size": (8, 12)}


def told(folder):
    """The history's words for this version, which both kinds of page must show."""
    releases = history.releases(Entry(folder), folder.parent)
    text = next(release.changes for release in releases if release.version == folder.name)
    for page in (folder / "index.html", folder.parent / "index.md"):
        assert text in html.unescape(page.read_text("utf-8")).replace("\\", "")
    return text


@pytest.mark.parametrize(
    ("before", "after", "sentences"),
    [
        ({}, SMALL, "The images were resized to a height of 8 and a width of 12."),
        (SMALL, {}, "The images are no longer resized."),
        ({}, {"color_mode": "grayscale"}, "The images are now grayscale."),
        (SMALL, {**SMALL, "storage": "raw"}, "The images are now stored as raw pixels."),
        ({}, {"file_format": "parquet"}, "The file format changed from tfrecord to parquet."),
        (
            {"license": "MIT"},
            {"license": "CC0"},
            "The examples are the same. The licence changed from “MIT” to “CC0”.",
        ),
        (
            {},
            {"creator": "Vets", "description": "Ours.", "citation": "@misc{x}"},
            "The examples are the same. The creator changed from unknown to “Vets”. "
            "The description changed. The citation changed.",
        ),
        (
            {},
            {"fixes": {"rename": {"dog": "hound"}, "keep": ["cat/2.jpg"]}},
            "10 images relabelled; classes: dog removed, hound added as id 1. "
            "1 fix was added: rename dog to hound.",
        ),
        (
            {"fixes": {"exclude": ["cat/1.jpg", "cat/2.jpg"], "keep": ["cat/3.jpg"]}},
            {},
            "2 images added. 2 fixes were dropped: exclude cat/1.jpg, exclude cat/2.jpg.",
        ),
    ],
)
def test_each_kind_of_change_is_told(pets, catalog, capsys, before, after, sentences):
    assert told(publish(pets, "pets", catalog, **before)) == "The first version."
    assert told(publish(pets, "pets", catalog, **after)) == f"Since 1.0.0: {sentences}"
    assert sentences in capsys.readouterr().err


def test_images_that_are_only_decoded_in_another_way(make_source, catalog):
    source = make_source(["cat/0.jpg", "cat/1.jpg", "dog/0.jpg", "dog/1.jpg"])
    for path in source.rglob("*.jpg"):
        Image.open(path).resize((640, 480)).save(path)
    publish(source, "pets", catalog, **SMALL, fast_decode=True)
    (source / "dog/1.jpg").unlink()
    text = told(publish(source, "pets", catalog, **SMALL, fast_decode=False))
    assert "1 image removed" in text and "re-encoded" in text


def test_a_fix_that_gains_its_sources_prefix_is_the_same_fix(pets, make_source, catalog):
    fixes, more = {"exclude": ["cat/1.jpg"]}, make_source(["cat/x.jpg", "dog/y.jpg"], "more")
    first = publish(pets, "pets", catalog, fixes=fixes)
    text = told(publish([pets, more], "pets", catalog, fixes=fixes, based_on=first))
    assert text == "Since 1.0.0: 2 images added."
    assert "fix" not in told(publish(pets, "pets", catalog, fixes=fixes))


def test_other_folds_are_a_new_version(tmp_path, catalog):
    pets = write(tmp_path / "own", [f"train/{c}/{n}.jpg" for c in "ab" for n in range(8)])
    publish(pets, "pets", catalog, folds=2)
    assert "Train now has 4 folds." in told(publish(pets, "pets", catalog, folds=4))
    assert "Train no longer has folds." in told(publish(pets, "pets", catalog, **SMALL))


def test_a_fix_whose_image_is_gone_was_not_dropped(pets, catalog):
    fixes = {"exclude": ["cat/1.jpg"]}
    publish(pets, "pets", catalog, fixes=fixes)
    (write(pets, ["dog/new.jpg"]) / "cat/1.jpg").unlink()
    with pytest.warns(UserWarning, match="matches nothing"):
        assert "fix" not in told(publish(pets, "pets", catalog, fixes=fixes))


def test_a_licence_that_changes_in_the_source_gives_a_version(export, tmp_path, catalog):
    source = export("voc", tmp_path)
    publish(source, "boxes", catalog)
    edit(source / "README.dataset.txt", "Apache-2.0", "MIT")
    second = publish(source, "boxes", catalog)
    assert second.name == "1.0.1" and "from “Apache-2.0” to “MIT”" in told(second)
    assert publish(source, "boxes", catalog) == second


def test_changed_images_are_named_and_drawn(pets, catalog, monkeypatch):
    first = publish(pets, "pets", catalog)
    write(pets, [f"cat/new{n}.jpg" for n in range(40)])
    drawn, grid = [], changed_images.drawing.grid
    monkeypatch.setattr(changed_images.drawing, "grid", lambda t: drawn.append(t) or grid(t))
    fixes = {"exclude": ["cat/1.jpg"], "relabel": {"cat/2.jpg": "dog"}}
    second = publish(pets, "pets", catalog, based_on=first, fixes=fixes)
    titles = {tile.detail: tile.title for tile in drawn[0]}
    assert len(titles) == 12 and titles["cat/new0.jpg"] == "added"
    assert titles["cat/2.jpg"] == "relabelled: cat to dog" and "cat/1.jpg" not in titles
    lines = (second / "changes.txt").read_text().splitlines()
    assert lines[-2:] == ["removed     cat/1.jpg", "relabelled  cat/2.jpg: cat to dog"]
    for page in (second / "index.html", second.parent / "index.md"):
        assert all(part in page.read_text() for part in (lines[0], "changes.png", "lists 12 more"))
    assert not list(first.glob("changes.*"))


def test_an_old_page_points_to_the_newest_and_versions_have_dates(pets, catalog):
    first = publish(pets, "pets", catalog)
    before = snapshot(first)
    second = publish(pets, "pets", catalog, **SMALL)
    assert snapshot(first) == before
    link, badge = re.search(
        r'href="([^"]*)"><img class="newest" src="(.*?)"', (first / "index.html").read_text()
    ).groups()
    assert "Newest version: 2.0.0" in (first / badge).read_text()
    stamp = json.loads((second / "croissant.json").read_text())["datePublished"]
    date = datetime.datetime.fromisoformat(stamp).date()
    assert f"version 2.0.0 of {date}" in (first / link).read_text()
    assert f"(../pets/2.0.0/index.md), {date}" in (second.parent / "index.md").read_text()


def test_a_damaged_or_deleted_version_is_not_guessed_at(pets, catalog):
    first = publish(pets, "pets", catalog)
    second = publish(pets, "pets", catalog, **SMALL)
    (first / "dataset_info.json").write_text("{")
    newest, oldest = history.releases(Entry(second), second.parent)
    assert "damaged" in oldest.changes
    assert newest.changes == "Since 1.0.0: That version can no longer be compared."
    shutil.rmtree(first)
    assert history.releases(Entry(second), second.parent) == [newest]


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_the_history_goes_on_from_earlier_releases(number, catalog, pets):
    shutil.copytree(ROOT / f"tests/released/format-{number}/catalog", catalog)
    name = next(catalog.iterdir()).name
    assert "images added" in told(publish(pets, name, catalog))
    assert re.search(r"`1\.0\.0`.*\d{4}-\d\d-\d\d", (catalog / name / "index.md").read_text())
