"""Twins and copies end up on one side."""

import collections
import json

import pytest
from PIL import Image, ImageOps

from tests.helpers import (
    SHARED,
    encoded,
    examples,
    labels,
    listed,
    needs_shared,
    notes,
    textured,
    write,
)
from tfds_catsdogs import prepare, report

THIRDS = {"train": 0.6, "validation": 0.2, "test": 0.2}


def sides(builder):
    found = collections.defaultdict(set)
    for name, example in examples(builder).items():
        found[name.partition(".rf.")[0]].add(example["split"])
    return found


@pytest.mark.parametrize("start", ["", "train/"])
def test_augmented_twins_stay_together(make_source, start):
    names = [f"{start}{c}/{c}{n}_jpg.rf.{k}.jpg" for c in "ab" for n in range(15) for k in range(3)]
    builder = prepare(make_source(names), splits=THIRDS)
    assert set(map(len, sides(builder).values())) == {1}
    assert builder.info.splits["validation"].num_examples == 18
    assert "90 images in the same split as their augmented copies" in notes(builder)


def test_a_name_in_every_class_still_groups_within_each(make_source):
    names = [f"{c}/{n}_jpg.rf.{k}.jpg" for c in range(20) for n in range(5) for k in range(3)]
    builder = prepare(make_source(names))
    assert set(map(len, sides(builder).values())) == {1}
    assert builder.info.splits["test"].num_examples == 60


def test_a_name_too_common_for_one_photo_is_no_group(make_source):
    builder = prepare(make_source([f"{c}/image_jpg.rf.{n}.jpg" for c in "ab" for n in range(15)]))
    assert builder.info.splits["test"].num_examples == 6
    assert "too common to mean one photo" in notes(builder)


def test_the_default_split_of_class_folders_is_that_of_the_first_release(make_source):
    files = {
        f"{c}/{n}.bmp": encoded(Image.new("L", (2, 2), n + 20 * (c == "b")), "BMP")
        for c in "ab"
        for n in range(10)
    }
    held_out = [
        name for name, (split, _) in labels(prepare(make_source(files))).items() if split == "test"
    ]
    assert sorted(held_out) == ["a/6.bmp", "a/8.bmp", "b/2.bmp", "b/7.bmp"]


@pytest.fixture
def leaky(make_source):
    pictures = {
        "train/cat/own.jpg": textured(0),
        "train/cat/own mirrored.jpg": ImageOps.mirror(textured(0)),
        "train/cat/leak.jpg": textured(1),
        "train/cat/leak small.jpg": textured(1).resize((64, 48)),
        "test/cat/leak.jpg": ImageOps.mirror(textured(1)),
        "train/dog/conflict.jpg": textured(2),
        "val/cat/conflict.jpg": textured(2),
        "val/dog/both held out.jpg": textured(3),
        "test/dog/both held out.jpg": textured(3),
    }
    return make_source({name: encoded(image) for name, image in pictures.items()})


@pytest.mark.parametrize("mode", ["drop", "drop_leaks"])
def test_no_leak_is_left_and_a_conflict_is_still_reported(leaky, mode, command, tmp_path):
    builder = prepare(leaky, duplicates=mode)
    assert set(listed(builder, "skipped")) == {
        "train/cat/leak.jpg",
        "train/cat/leak small.jpg",
        "train/dog/conflict.jpg",
        "val/dog/both held out.jpg",
        *(["train/cat/own mirrored.jpg"] if mode == "drop" else []),
    }
    found = report(builder)
    assert found["leaks"] == []
    assert found["label_conflicts"] == [["train/dog/conflict.jpg", "val/cat/conflict.jpg"]]


@pytest.mark.parametrize("mode", ["drop", "drop_leaks"])
def test_backgrounds_and_unlabelled_pictures_leak_too(export, make_source, tmp_path, mode):
    source = export("yolo", tmp_path)
    empty = (source / "train/images/nobody_jpg.rf.03.jpg").read_bytes()
    write(source, {"test/images/empty.jpg": empty})
    assert "".join(listed(prepare(source, duplicates=mode), "skipped")).startswith(
        "train/images/nobody"
    )
    same = encoded(textured(1))
    files = {"train/a/1.jpg": same, "train/b/2.jpg": None, "test/1.jpg": same, "test/2.jpg": same}
    assert list(listed(prepare(make_source(files), duplicates=mode), "skipped")) == [
        "train/a/1.jpg"
    ]


def test_drop_leaks_leaves_a_made_test_split_as_it_was(make_source):
    files = {
        f"a/{n}-{turn}.jpg": encoded(textured(n).rotate(turn))
        for n in range(15)
        for turn in (0, 180)
    }
    kept, sealed = (prepare(make_source(files), duplicates=mode) for mode in ("keep", "drop_leaks"))
    lost = labels(kept).items() - labels(sealed).items()
    assert ({split for _, (split, _) in lost}, len(lost)) == ({"train"}, len(report(kept)["leaks"]))
    assert report(sealed)["leaks"] == []


def test_leaks_that_only_the_stored_form_shows_go_too(make_source):
    scenes = [textured(n).resize((256, 192)) for n in (1, 2)]
    for scene in scenes:
        scene.paste(textured(3), (0, 0))
    document = {"images": [{"id": 0, "file_name": "1.png"}], "categories": [{"id": 1, "name": "a"}]}
    document["annotations"] = [
        {"image_id": 0, "category_id": 1, "bbox": [x, y, 128, 96]} for x, y in [(0, 0), (128, 96)]
    ]
    files = {}
    for split, scene in zip(("train", "test"), scenes, strict=True):
        files[f"{split}/1.png"] = encoded(scene, "PNG")
        files[f"{split}/_annotations.coco.json"] = json.dumps(document)
    options = {"label_from": "object_crops", "image_size": (48, 48)}
    assert len(report(make_source(files), **options)["leaks"]) == 1
    found = report(make_source(files), duplicates="drop_leaks", **options)
    assert (found["leaks"], [e["path"] for e in found["skipped"]]) == ([], ["train/1.png#object0"])


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.name for path in SHARED.glob("roboflow/*")))
def test_real_exports_keep_all_but_their_leaks(name):
    source = SHARED / "roboflow" / name
    leaking = {file for group in report(source)["leaks"] for file in group}
    found = report(source, duplicates="drop_leaks")
    assert found["leaks"] == []
    assert {entry["path"] for entry in found["skipped"]} <= leaking


def test_advice_fits_the_dataset(leaky, make_source, command, capsys):
    assert command("report", leaky) == 0
    own_splits = capsys.readouterr().out
    files = {
        f"a/{n}-{turn}.jpg": encoded(textured(n).rotate(turn))
        for n in range(9)
        for turn in (0, 180)
    }
    assert command("report", make_source({**files, "b/1.jpg": None}, "flat")) == 0
    made_splits = capsys.readouterr().out
    assert "drop_leaks" in own_splits and "--duplicates group and --resplit" in own_splits
    assert "drop_leaks" not in made_splits and "resplit" not in made_splits
    assert ("--duplicates group" in made_splits, "class_weights" in made_splits) == (True, True)
    rows = {"labels/1.txt": "0 .5 .5 .2 .2\n" * 3 + "1 .5 .5 .4 .4", "data.yaml": "names: [a, b]"}
    assert command("report", make_source({"images/1.jpg": None, **rows}, "boxes")) == 0
    boxes = capsys.readouterr().out
    assert ("Class imbalance" in boxes, "class_weights" in boxes) == (True, False)
