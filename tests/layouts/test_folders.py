"""Folders as people really have them."""

import os
import shutil
import unicodedata

import pytest

from tests.helpers import (
    DUMMY,
    encoded,
    examples,
    labels,
    listed,
    notes,
    picture,
    plain,
    snapshot,
    write,
    write_classes,
)
from tfds_catsdogs import DatasetError, prepare

ANY = object()
# Each path's split and class.
LAYOUTS = {
    "wrappers": {"a/b/cat/1.jpg": (ANY, "cat"), "a/b/dog/1.jpg": (ANY, "dog")},
    "wrapper called train": {
        "train/train/cat/1.jpg": ("train", "cat"),
        "train/test/cat/1.jpg": ("test", "cat"),
    },
    "subfolders": {
        "cat/tabby/old/1.jpg": (ANY, "cat"),
        "cat/2.jpg": (ANY, "cat"),
        "dog/x/1.jpg": (ANY, "dog"),
    },
    "spellings": {
        "Train/cat/1.jpg": ("train", "cat"),
        "dev/cat/1.jpg": ("validation", "cat"),
        "test_set/dog/1.jpg": ("test", "dog"),
    },
    "doubled": {
        "seg_train/seg_train/sea/1.jpg": ("train", "sea"),
        "training_set/training_set/ice/1.jpg": ("train", "ice"),
        "seg_test/seg_test/sea/1.jpg": ("test", "sea"),
    },
    "train is a vehicle": {
        "train/1.jpg": (ANY, "train"),
        "bus/1.jpg": (ANY, "bus"),
        "car/1.jpg": (ANY, "car"),
    },
    "train is a vehicle in splits": {
        "train/train/1.jpg": ("train", "train"),
        "train/bus/1.jpg": ("train", "bus"),
        "test/train/1.jpg": ("test", "train"),
    },
    "only vehicles in train": {
        "train/train/1.jpg": ("train", "train"),
        "train/bus/1.jpg": ("train", "bus"),
    },
    "test in a name": {
        "train/cat/test_1.jpg": ("train", "cat"),
        "train/test tube/1.jpg": ("train", "test tube"),
    },
    "case differs": {"train/cat/1.jpg": ("train", "cat"), "test/Cat/1.jpg": ("test", "cat")},
    "case matters": {"a/1.jpg": (ANY, "a"), "A/1.jpg": (ANY, "A")},
    "normal forms": {
        "train/café/1.jpg": ("train", "café"),
        unicodedata.normalize("NFD", "test/café/1.jpg"): ("test", "café"),
    },
    "odd characters": {
        "猫 (1), [x]=y/é 1.JPG": (ANY, "猫 (1), [x]=y"),
        " padded /1": (ANY, "padded"),
        "two\nlines/1.jpg": (ANY, "two lines"),
    },
    "flat test": {"train/cat/1.jpg": ("train", "cat"), "test1/test1/1.jpg": ("test", None)},
    "wrapped flat test": {
        "train/cat/1.jpg": ("train", "cat"),
        "test/unknown/1.jpg": ("test", None),
    },
    "splits inside classes": {
        "cat/train/1.jpg": ("train", "cat"),
        "cat/test/1.jpg": ("test", "cat"),
        "dog/train/1.jpg": ("train", "dog"),
    },
    "kaggle names": {
        **{f"train/{c}.{n}.jpg": ("train", c) for c in ("cat", "dog") for n in range(2)},
        "test1/7.jpg": ("test", None),
    },
    "oxford names": {
        f"images/{c}_{n}.jpg": (ANY, c) for c in ("Bengal", "great_pyrenees") for n in (1, 12)
    },
    "names in one folder": {
        f"pets/{c} ({n}).jpg": (ANY, c) for c in ("cat", "dog") for n in (1, 2)
    },
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(tmp_path, name):
    truth = LAYOUTS[name]
    found = labels(prepare(write(tmp_path / "my [set], x=1", list(truth))))
    assert {
        path: (ANY if truth[path][0] is ANY else split, label)
        for path, (split, label) in found.items()
    } == truth


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_archives_give_what_the_folder_does(pets, tmp_path, kind):
    write(pets, {"__MACOSX/cat/._0.jpg": b"x", "猫/1.jpg": None})
    archive = shutil.make_archive(tmp_path / "archive", kind, pets)
    assert plain(examples(prepare(archive))) == plain(examples(prepare(pets)))


def test_every_file_is_accounted_for(pets):
    litter = [
        "._0.jpg",
        "cat/._1.jpg",
        "__MACOSX/cat/1.jpg",
        ".ipynb_checkpoints/1.jpg",
        "cat/.hidden/1.jpg",
        "dog/Thumbs.db",
        "@eaDir/1.jpg",
        "cat/@eaDir/0.jpg/thumb.jpg",
    ]
    write(pets, [*litter, "cover.jpg"])
    write(pets, {"docs/notes.txt": "hello", "cat/empty.jpg": b"", "cat/page.jpg": "<html>"})
    before = snapshot(pets)
    builder = prepare(pets)
    assert builder.info.features["label"].names == ["cat", "dog"]
    assert set(listed(builder, "ignored")) == {*litter, "cover.jpg", "docs/notes.txt"}
    assert set(listed(builder, "skipped")) == {"cat/empty.jpg", "cat/page.jpg"}
    assert len(examples(builder)) == 20
    assert snapshot(pets) == before


@pytest.mark.parametrize(
    ("paths", "stray"),
    [
        (["train/cat/1.jpg", "train/dog/1.jpg"], "predict/1.jpg"),
        ([f"images/{c}_{n}.jpg" for c in ("cat", "dog") for n in "12"], "annotations/maps/1.png"),
    ],
)
def test_a_folder_beside_the_data_is_no_class(tmp_path, paths, stray):
    builder = prepare(write(tmp_path / "s", [*paths, stray]))
    assert builder.info.features["label"].names == ["cat", "dog"]
    assert list(listed(builder, "ignored")) == [stray]


def test_classes_that_differ_only_in_case_are_pointed_out(tmp_path):
    files = {"a.jpg": None, "b.jpg": None, "t.csv": "file,label\na.jpg,cat\nb.jpg,Cat"}
    assert "letter case" in notes(prepare(write(tmp_path / "s", files)))


def test_links(pets, tmp_path):
    (pets / "bird").symlink_to(write(tmp_path / "birds", ["1.jpg"]))
    for link, target in {
        "cat/loop": "..",
        "cat/up": "../..",
        "cat/dogs": "../dog",
        "dog/cats": "../cat",
        "dog/gone.jpg": "nowhere",
        "dog/self": "self",
    }.items():
        (pets / link).symlink_to(target)
    os.mkfifo(pets / "cat/pipe.jpg")
    builder = prepare(pets)
    found = labels(builder)
    assert len(found) == 21
    assert all(path.startswith(label) for path, (_, label) in found.items())
    assert set(listed(builder, "skipped")) == {"dog/gone.jpg", "dog/self"}


def test_a_name_that_is_not_utf8_is_spelled_out(pets):
    write(pets, {os.fsdecode(b"cat/caf\xe9.jpg"): encoded(picture(1))})
    assert labels(prepare(pets))["cat/caf\\xe9.jpg"][1] == "cat"


def test_class_order(tmp_path):
    source = write_classes(tmp_path / "s", {"10": 1, "2": 1, "1": 1})
    (source / "3").mkdir()
    assert prepare(source).info.features["label"].names == ["1", "2", "3", "10"]
    builder = prepare(source, class_names=["2", "10"])
    assert {name: e["label"] for name, e in examples(builder).items()} == {
        "2/0.jpg": 0,
        "10/0.jpg": 1,
    }
    assert "not in class_names" in listed(builder, "ignored")["1/0.jpg"]


TABLES = {
    "plain": "filename,label\n1.jpg,0\n2.jpg,1\n3.jpg,1",
    "no extensions": "id,breed\n1,0\n2,1\n3,1",
    "no header": "1.jpg,0\n2.jpg,1\n3.jpg,1",
    "row numbers": ",image,label\n1,3.jpg,1\n2,1.jpg,0\n3,2.jpg,1",
    "numbered ids": "id,file,class\n1,3.jpg,1\n2,1.jpg,0\n3,2.jpg,1",
    "label first": "label,image_id\n0,1\n1,2\n1,3",
    "one-hot": "image,0,1\n1.jpg,1,0\n2.jpg,0,1\n3.jpg,0,1",
    "excel": "\ufeffsep=;\r\nMy labels;\r\n;\r\nFile Name;Label\r\n"
    '"C:\\x\\images\\1.JPG";"0"\r\n\r\n2.jpg;1\r\n3.jpg;1\r\n',
    "utf-16": "file\tlabel\n1.jpg\t0\n2.jpg\t1\n3.jpg\t1".encode("utf-16"),
}


@pytest.mark.parametrize("name", TABLES)
def test_labels_in_a_csv(tmp_path, name):
    source = write(
        tmp_path / "s",
        {"labels.csv": TABLES[name], **dict.fromkeys(f"images/{n}.jpg" for n in "123")},
    )
    builder = prepare(source)
    assert {path: label for path, (_, label) in labels(builder).items()} == {
        "images/1.jpg": "0",
        "images/2.jpg": "1",
        "images/3.jpg": "1",
    }
    assert not listed(builder, "skipped")


def test_a_kaggle_csv_labels_train_only(tmp_path):
    files = dict.fromkeys(["train/a.jpg", "train/b.jpg", "train/c.jpg", "test/a.jpg"])
    files |= {
        "labels.csv": "id,breed\na,pug\nb,collie\ngone,pug",
        "sample_submission.csv": "id,breed\na,x",
    }
    builder = prepare(write(tmp_path / "s", files))
    assert labels(builder) == {
        "train/a.jpg": ("train", "pug"),
        "train/b.jpg": ("train", "collie"),
        "test/a.jpg": ("test", None),
    }
    assert "line 4" in listed(builder, "skipped")["labels.csv"]
    assert "no label" in listed(builder, "skipped")["train/c.jpg"]


def test_an_unclear_label_column_is_asked_for(tmp_path):
    source = write(tmp_path / "s", {"a.jpg": None, "t.csv": "file,age,mood\na.jpg,3,calm"})
    with pytest.raises(DatasetError, match=r"label_column=.*age, mood"):
        prepare(source)
    assert labels(prepare(source, label_column="mood"))["a.jpg"][1] == "calm"


@pytest.mark.parametrize(
    "files", [["1.jpg", "2.jpg"], ["IMG_1.jpg", "IMG_2.jpg", "DSC_1.jpg", "DSC_2.jpg"]]
)
def test_pictures_without_labels_are_refused(tmp_path, files):
    with pytest.raises(DatasetError, match="no labels were found"):
        prepare(write(tmp_path / "s", files))


def test_an_export_is_not_read_as_class_folders():
    import tensorflow_datasets as tfds

    with pytest.raises(DatasetError, match="roboflow_local"):
        tfds.load("catsdogs_local", builder_kwargs={"source": DUMMY / "roboflow" / "yolo"})


@pytest.mark.parametrize(
    ("good", "bad", "builds"), [(2, 10, True), (44, 11, True), (43, 11, False)]
)
def test_too_many_bad_files_fail_the_build(tmp_path, good, bad, builds):
    source = write(
        write_classes(tmp_path / "s", {"a": good}), {f"b/{n}.jpg": b"" for n in range(bad)}
    )
    if builds:
        assert len(listed(prepare(source), "skipped")) == bad
    else:
        with pytest.raises(DatasetError, match=r"11 of 54 files are bad(.|\n)*empty"):
            prepare(source)


@pytest.mark.parametrize("options", [{}, {"labels": "csv"}, {"format": "coco"}, {"image_key": "x"}])
def test_a_label_file_alone_points_to_its_folder(make_source, options):
    source = make_source({"labels.csv": "file,label\n1.jpg,cat", "1.jpg": None})
    with pytest.raises(DatasetError, match=f"labels.csv is a text file.*such as {source}"):
        prepare(source / "labels.csv", **options)


def test_class_folders_take_a_task(pets):
    assert labels(prepare(pets, task="classification")) == labels(prepare(pets))
    assert "labels" in prepare(pets, task="multi_label").info.features
    with pytest.raises(DatasetError, match="holds classification data"):
        prepare(pets, task="detection")
