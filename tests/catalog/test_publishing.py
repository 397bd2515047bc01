import json
import os
import pathlib
import re
import shutil

import mlcroissant
import pytest
import tensorflow_datasets as tfds

from tests.helpers import DUMMY, ROOT, edit, snapshot, write, write_classes
from tfds_catsdogs import DatasetError, keras_dataset, prepare, publish, register_catalog, report
from tfds_catsdogs.catalog import croissant
from tfds_catsdogs.catalog.licenses import license_url

TASKS = ["folder", "multiclass", "coco", "coco-polygons", "coco-keypoints", "yolo-oriented", "mask"]
STOCK_READER = """
import importlib.util, json, sys, tensorflow_datasets as tfds
assert not importlib.util.find_spec("tfds_catsdogs")
def sums(value):
    if isinstance(value, dict):
        return {key: sums(item) for key, item in value.items()}
    return value.decode() if isinstance(value, bytes) else float(value.sum())
for line in sys.stdin:
    name, data_dir = json.loads(line)
    train = tfds.load(name, data_dir=data_dir, split="train")
    print(json.dumps([sums(example) for example in tfds.as_numpy(train)]))
"""


def sums(value):
    if isinstance(value, dict):
        return {key: sums(item) for key, item in value.items()}
    return value.decode() if isinstance(value, bytes) else float(value.sum())


def test_stock_tfds_opens_every_task_after_zipping(
    stock_python, command, run, export, tmp_path, catalog, data_dir, pets
):
    builders = {
        f"my_{name.replace('-', '_')}": prepare(DUMMY / "roboflow" / name) for name in TASKS
    }
    stale = export("coco", tmp_path)
    edit(stale / "train/_annotations.coco.json", "nobody_jpg.rf.03", f"{tmp_path}/lost")
    builders["stale_paths"] = prepare(stale)
    builders["raw_pets"] = prepare(pets, storage="raw", image_size=(8, 8), num_shards=2)
    for name, builder in builders.items():
        publish(builder, name=name, catalog=catalog)
    assert not any(
        os.fsencode(path) in data
        for data in snapshot(catalog).values()
        for path in (tmp_path, ROOT)
    )
    shutil.unpack_archive(
        shutil.make_archive(tmp_path / "sent", "zip", catalog), tmp_path / "received"
    )
    shutil.rmtree(catalog)
    requests = [[name, str(tmp_path / "received")] for name in builders] + [
        ["catsdogs_local", str(data_dir)]
    ]
    lines = "\n".join(map(json.dumps, requests))
    answers = run(
        stock_python, "-I", "-c", STOCK_READER, input=lines, cwd=tmp_path
    ).stdout.splitlines()
    for answer, builder in zip(answers, [*builders.values(), builders["raw_pets"]], strict=True):
        assert json.loads(answer) == [
            sums(example) for example in tfds.as_numpy(builder.as_dataset("train"))
        ]
    assert command("verify", tmp_path / "received") == 0


def test_a_published_version_never_changes(pets, catalog):
    first = publish(pets, name="pets", catalog=catalog, license="CC0")
    before = snapshot(catalog)
    assert (
        publish(prepare(pets, overwrite=True, num_shards=2), name="pets", catalog=catalog) == first
    )
    assert snapshot(catalog) == before
    version_one = snapshot(first)
    assert publish(pets, name="pets", catalog=catalog, description="Better words.").name == "1.0.1"
    write(pets, ["cat/new.jpg"])
    with pytest.raises(DatasetError, match="never changes"):
        publish(pets, name="pets", catalog=catalog, version="1.0.0")
    assert publish(pets, name="pets", catalog=catalog).name == "2.0.0"
    assert snapshot(first) == version_one
    sizes = {
        name: tfds.builder(name, data_dir=catalog).info.splits.total_num_examples
        for name in ("pets", "pets:1.0.0")
    }
    assert sizes == {"pets": 21, "pets:1.0.0": 20}


def test_a_failed_publish_leaves_nothing(pets, catalog, monkeypatch):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(croissant, "metadata", full_disk)
    with pytest.raises(DatasetError, match="No space"):
        publish(pets, name="pets", catalog=catalog)
    assert set(os.listdir(catalog)) <= {".publish.lock"}


@pytest.mark.parametrize("name", ["My Pets", "../up", "mnist"])
def test_names_that_would_not_load_are_refused(pets, catalog, name):
    with pytest.raises(DatasetError, match="name"):
        publish(pets, name=name, catalog=catalog)


@pytest.mark.parametrize(
    "damage", [lambda p: p.write_bytes(p.read_bytes()[:-1] + b"?"), pathlib.Path.unlink]
)
def test_verify_names_the_damaged_file(command, pets, catalog, capsys, damage):
    shard = next(publish(pets, name="pets", catalog=catalog).glob("*train*"))
    damage(shard)
    assert command("verify", catalog) == 1
    assert shard.name in capsys.readouterr().out


def test_credit_and_unknown_licences(command, pets, catalog):
    assert "Unknown" in (publish(pets, name="pets", catalog=catalog) / "index.md").read_text()
    assert (
        command(
            "publish",
            DUMMY / "roboflow" / "voc",
            "--name",
            "drawn",
            "--catalog",
            catalog,
            "--description",
            "Mine.",
        )
        == 0
    )
    info = tfds.builder("drawn", data_dir=catalog).info
    assert re.match(r"Mine\.\s+Drawn pets", info.description)
    assert (info.homepage, info.redistribution_info.license) == (
        "https://example.com/drawn-pets",
        "Apache-2.0",
    )


def test_pages_and_croissant(tmp_path, catalog):
    source = write_classes(tmp_path / "s", {"<b>|[x](y)": 5, "dog": 5})
    folder = publish(
        source,
        name="pets",
        catalog=catalog,
        description="<script>x</script>",
        homepage="javascript:x",
    )
    markdown = (folder / "index.md").read_text()
    for heading in (
        "Description",
        "Versions",
        "Dataset size",
        "Splits",
        "Feature structure",
        "Supervised keys",
        "Examples",
        "Citation",
        "Class counts",
    ):
        assert heading in markdown
    for page in catalog.rglob("index.*"):
        text = page.read_text()
        assert not re.search(
            r"<script>|<b>\||\[x\]\(y\)" if page.suffix == ".md" else r"<script>|<b>\|", text
        )
        pattern = (
            r"(?<!\\)\]\((.*?)\)" if page.suffix == ".md" else r'(?:href|src)="(?!data:)(.*?)"'
        )
        assert all((page.parent / link).is_file() for link in re.findall(pattern, text))
    dataset = mlcroissant.Dataset(folder / "croissant.json")
    assert not dataset.metadata.ctx.issues.errors
    assert [row["splits/examples"] for row in dataset.records("splits")] == [8, 2]


def test_a_users_own_index_is_kept(pets, catalog):
    write(catalog, {"index.html": "mine"})
    publish(pets, name="pets", catalog=catalog)
    assert (catalog / "index.html").read_text() == "mine"


def test_entries_work_by_namespace_and_with_the_adapter(command, pets, catalog):
    publish(pets, name="pets", catalog=catalog)
    before = snapshot(catalog)
    register_catalog("myteam", catalog)
    assert len(tfds.load("myteam:pets", split="train")) == 16
    assert keras_dataset("myteam:pets", cache="disk").class_names == ["cat", "dog"]
    assert report("pets", data_dir=catalog)["splits"]["test"]["examples"] == 4
    assert command("clean", "--all", "--data-dir", catalog) == 0
    assert snapshot(catalog) == before


def test_the_printed_call_opens_an_array_record_entry(pets, catalog, capsys):
    publish(pets, "pets", catalog, file_format="array_record")
    assert len(eval(capsys.readouterr().err.splitlines()[-1])["train"]) == 16


def test_croissant_has_a_creator_a_licence_address_and_a_place_in_the_page(pets, catalog):
    evil = "</script><b>Vets"
    entry = publish(pets, "pets", catalog, license="CC BY-SA 4.0", creator=evil)
    document = json.loads((entry / "croissant.json").read_text())
    assert document["license"] == "https://creativecommons.org/licenses/by-sa/4.0/"
    assert mlcroissant.Dataset(entry / "croissant.json").metadata.creators[0].name == evil
    for page in (entry / "index.html", entry.parent / "index.html"):
        embedded = json.loads(re.search(r'ld\+json">(.*?)</script>', page.read_text())[1])
        assert {**embedded, "distribution": 0} == {**document, "distribution": 0}
        assert all((page.parent / f["contentUrl"]).exists() for f in embedded["distribution"])
    exported = publish(DUMMY / "roboflow" / "coco", "boxes", catalog) / "croissant.json"
    assert json.loads(exported.read_text())["creator"]["name"] == "the tfds-catsdogs generator"


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("CC BY 4.0", "licenses/by/4.0/"),
        ("BY-NC-SA 4.0", "licenses/by-nc-sa/4.0/"),
        ("cc-by-2.5", "licenses/by/2.5/"),
        ("CC0 1.0", "zero/1.0/"),
        ("Apache License, Version 2.0", "Apache-2.0.html"),
        ("ODbL v1.0", "ODbL-1.0.html"),
        ("MIT", "MIT.html"),
        ("CC BY", None),
        ("Public Domain", None),
    ],
)
def test_licence_addresses(name, ending):
    assert license_url(name).endswith(ending) if ending else license_url(name) == ""
