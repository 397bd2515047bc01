"""What must, and what must not, count against reading folders as classes."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.helpers import SHARED, encoded, labels, needs_shared, notes, picture, textured
from tfds_catsdogs import DatasetError, prepare, report

PETS = dict.fromkeys(f"{kind}/{n}.jpg" for kind in ("cat", "dog") for n in range(6))
OWN_NAMES = dict.fromkeys(f"{kind}/{kind[0]}{n}.jpg" for kind in ("cat", "dog") for n in range(6))


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


def plain_colour(n):
    return encoded(Image.new("RGB", (16, 16), (n * 20, 90, 200 - n * 10)), "PNG")


ORDINARY = {
    "shared numbers": PETS,
    "paperwork": {**PETS, "README.md": lines(PETS), "LICENSE.txt": lines(PETS)},
    "an unrelated table": {
        **PETS,
        "prices.csv": lines(["id,price", *(f"{n},9.5" for n in range(6))]),
    },
    "a table that agrees": {
        **PETS,
        "labels.csv": lines(["file,label", *(f"{p},{int(p[0] == 'd')}" for p in PETS)]),
    },
    "a table of addresses": {
        **PETS,
        "sources.csv": lines(
            ["file,url,width", *(f"{p},https://example.org/{p},32" for p in PETS)]
        ),
    },
    "a plain list": {**PETS, "files.txt": lines(PETS)},
    "a caption beside each": {**OWN_NAMES, **{p[:-3] + "txt": "a pet" for p in OWN_NAMES}},
    "face masks": dict.fromkeys(f"{k}/{n}.jpg" for k in ("mask", "no_mask") for n in range(6)),
    "drawn face masks": {
        f"{kind}/{n}.png": plain_colour(n + 6 * k)
        for k, kind in enumerate(("mask", "face"))
        for n in range(6)
    },
    "split words in classes": dict.fromkeys(
        f"{kind}/{n}.jpg" for kind in ("test tube", "train station", "bus", "car") for n in range(3)
    ),
    "a rare class": dict.fromkeys(
        [*(f"good/camera{n % 2}/{n}.jpg" for n in range(20)), "bad/a.jpg", "bad/b.jpg"]
    ),
}


@pytest.mark.parametrize("files", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_folders_are_classes(make_source, files):
    builder = prepare(make_source(files))
    pictures = [path for path in files if path.endswith((".jpg", ".png"))]
    assert {p: label for p, (_, label) in labels(builder).items()} == {
        path: path.split("/")[0] for path in pictures
    }
    assert report(builder)["labels_from"] == "the folders' names"


def darker(seed):
    return encoded(textured(seed).point(lambda level: level // 2))


REFUSED = {
    "cleaned": ({**PETS, **{f"cleaned/{path}": None for path in PETS}}, "cleaned repeats cat"),
    "a copy": ({**PETS, **{f"cat - Copy/{n}.jpg": None for n in range(6)}}, "Copy repeats cat"),
    "shared subfolders": ([f"{s}/{p}" for s in ("lab", "field") for p in PETS], "each hold cat"),
    "images beside documentation": (
        [*(f"pets/{n}.jpg" for n in range(9)), "docs/a.png"],
        "pets holds nearly all",
    ),
    "one giant with classes of its own": (
        [*(f"pets/{kind}/{n}.jpg" for kind in "ab" for n in range(20)), "misc/a.png"],
        "pets holds nearly all",
    ),
    "days": (
        [f"2021-03-0{day}/{day}{n}.jpg" for day in range(1, 4) for n in range(2)],
        "3 classes that are dates",
    ),
    "inputs and targets": (
        {f"low/{n}.jpg": darker(n) for n in range(6)}
        | {f"high/{n}.jpg": encoded(textured(n)) for n in range(6)},
        "versions of the same images",
    ),
    "targets that are no masks": (
        [f"{folder}/{n}.png" for folder in ("images", "gt") for n in range(6)],
        "gt/.* named like masks",
    ),
    "masks under other names": (
        ["Images/a.jpg", "Masks/b.png", "Scribbles/c.png"],
        "Masks beside Images",
    ),
    "other labels": (
        {**PETS, "ages.csv": lines(["file,label", *(f"{p},{p[4]}" for p in PETS)])},
        "ages.csv names 12 images",
    ),
    "unknown annotations": (
        {
            **OWN_NAMES,
            "via.json": json.dumps({"all": [{"f": p, "regions": []} for p in OWN_NAMES]}),
        },
        "via.json names 12 images",
    ),
    "a list under other names": (
        {**PETS, "test.txt": lines(path.replace(".jpg", "_a.jpg") for path in PETS)},
        "test.txt seems to list a split",
    ),
    "one class beside numbers": (
        {f"houses/{n}a.jpg": None for n in range(10)}
        | {"houses/info.txt": lines(f"3 2.5 {1000 + n}" for n in range(10))},
        "houses/info.txt has 10 rows",
    ),
}


@pytest.mark.parametrize(("files", "message"), REFUSED.values(), ids=REFUSED)
def test_evidence_is_named_and_can_be_overruled(make_source, files, message):
    source = make_source(files)
    with pytest.raises(DatasetError, match=f"(?s){message}.*labels='folders'"):
        prepare(source)
    found = labels(prepare(source, labels="folders"))
    assert found.keys() == {path for path in files if path.endswith((".jpg", ".png"))}
    assert all(label == path.split("/")[0] for path, (_, label) in found.items())


HELD_OUT = [path for path in OWN_NAMES if path[5] in "03"]
TRAIN = [path for path in OWN_NAMES if path not in HELD_OUT]
SPLIT_FILES = {
    "lists": {"train.txt": lines(TRAIN), "test.txt": lines(HELD_OUT)},
    "only a test list": {"meta/test_list.txt": lines(path[:-4] for path in HELD_OUT)},
    "another machine's paths": {
        f"{split}.txt": lines("C:\\me\\" + path.replace("/", "\\") for path in paths)
        for split, paths in (("train", TRAIN), ("test", HELD_OUT))
    },
    "a column": {
        "meta.csv": lines(
            ["file,split", *(f"{p},{'test' if p in HELD_OUT else 'train'}" for p in OWN_NAMES)]
        )
    },
    "darknet's settings": {
        "obj.data": "classes = 2\ntrain = data/a.txt\ntest = data/b.txt",
        "a.txt": lines(TRAIN),
        "b.txt": lines(HELD_OUT),
    },
    "json": {"splits.json": json.dumps({"train": TRAIN, "test": HELD_OUT})},
    "partition numbers": {
        "list_eval_partition.txt": lines(f"{p} {2 * (p in HELD_OUT)}" for p in OWN_NAMES)
    },
    "flags by id": {
        "images.txt": lines(f"{n} {path}" for n, path in enumerate(OWN_NAMES, 1)),
        "train_test_split.txt": lines(f"{n} {int(p in TRAIN)}" for n, p in enumerate(OWN_NAMES, 1)),
    },
}


@pytest.mark.parametrize("files", SPLIT_FILES.values(), ids=SPLIT_FILES)
def test_the_owners_splits_are_kept(make_source, files):
    builder = prepare(make_source({**OWN_NAMES, **files}))
    assert labels(builder) == {
        path: ("test" if path in HELD_OUT else "train", path[:3]) for path in OWN_NAMES
    }
    assert any(name in report(builder)["splits_from"] for name in files)


def test_splits_by_the_numbers_in_names(make_source):
    files = {f"{'ab'[n % 2]}/{n:03}_leaf.jpg": None for n in range(1, 7)}
    builder = prepare(make_source({**files, "split.yaml": "train: [1, 2, 3, 4]\ntest: [5, 6]"}))
    held_out = {path for path, (split, _) in labels(builder).items() if split == "test"}
    assert held_out == {"b/005_leaf.jpg", "a/006_leaf.jpg"}


def test_a_picture_in_two_lists_is_held_out_and_reported(make_source):
    lists = {"train.txt": lines([*TRAIN[1:], HELD_OUT[0]]), "test.txt": lines(HELD_OUT)}
    builder = prepare(make_source({**OWN_NAMES, **lists}))
    assert labels(builder)[HELD_OUT[0]][0] == "test"
    assert f"Listed in two splits, and kept in one: {HELD_OUT[0]}" in notes(builder)
    assert TRAIN[0] not in labels(builder)
    assert TRAIN[0] in [entry["path"] for entry in report(builder)["ignored"]]


def test_odd_values_in_a_split_column_are_reported(make_source):
    def built(values):
        rows = map("{},{}".format, OWN_NAMES, values * 4)
        return prepare(make_source({**OWN_NAMES, "meta.csv": lines(["file,split", *rows])}))

    builder = built(["train", "test", "unused"])
    assert labels(builder)["cat/c4.jpg"][0] == "test"
    assert "Left out 4 images" in notes(builder)
    with pytest.raises(DatasetError, match=r"meta\.csv names 12 images"):
        built(["a", "b", "c"])
    rows = ["file,label,split", *(f"{path},{path[:3]},{path[5]}" for path in OWN_NAMES)]
    unknown = prepare(make_source({**OWN_NAMES, "meta.csv": lines(rows)}))
    assert "split column of meta.csv was not used" in notes(unknown)


def test_vocs_training_list_alone_selects_the_pictures(make_source):
    found = labels(prepare(make_source({**OWN_NAMES, "ImageSets/Main/train.txt": lines(TRAIN)})))
    assert found.keys() == set(TRAIN)
    assert {split for split, _ in found.values()} == {"train", "test"}


def test_folders_with_a_split_in_their_names(make_source):
    found = labels(prepare(make_source([f"PETS_{s}/{p}" for s in ("train", "test") for p in PETS])))
    assert found["PETS_test/dog/1.jpg"] == ("test", "dog")
    assert found["PETS_train/cat/1.jpg"] == ("train", "cat")


def test_the_unlabeled_folder_is_no_class(make_source):
    builder = prepare(make_source({**PETS, "Unlabeled/x.jpg": None}))
    assert builder.info.features["label"].names == ["cat", "dog"]
    assert labels(builder)["Unlabeled/x.jpg"][1] is None


@pytest.mark.parametrize("twin", ["Cat", "cat.", "\uff43at"])
def test_nearly_equal_class_names_get_a_note(make_source, twin):
    rows = ["file,label", "a.jpg,cat", f"b.jpg,{twin}", "c.jpg,dog"]
    files = {"a.jpg": None, "b.jpg": None, "c.jpg": None, "labels.csv": lines(rows)}
    builder = prepare(make_source(files))
    assert builder.info.features["label"].num_classes == 3
    assert twin in notes(builder)


def test_portable_pixmaps(make_source):
    pictures = {"a/1.ppm": picture(1), "b/2.pgm": picture(2).convert("L")}
    builder = prepare(make_source({p: encoded(im, "PPM") for p, im in pictures.items()}))
    for example in builder.as_dataset("all").as_numpy_iterator():
        drawn = pictures[example["image/filename"].decode()].convert("RGB")
        np.testing.assert_array_equal(example["image"], drawn)


@needs_shared
def test_layouts_from_public_reports():
    done = subprocess.run([sys.executable, SHARED / "layouts.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
