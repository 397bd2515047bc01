"""Exports that were edited, or that earlier releases wrote, build as their card says."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.export.sources import built, classes, coco
from tests.helpers import DUMMY, ROOT, examples, labels, manifest, write
from tfds_catsdogs import DatasetError, diff, prepare
from tfds_catsdogs import export as export_to

RELEASED = ROOT / "tests" / "released" / "exports-1"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def by_stem(builder):
    return {name.split("/")[-1]: value for name, value in labels(builder).items()}


@pytest.fixture
def out(tmp_path):
    return export_to(classes(train="cat dog", holdout="dog"), tmp_path / "out")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("- cat", "- cat: indoor", "entry 1 of 'classes' is not text"),
        ("task: classification", "task: pets", "'task' is 'pets'"),
        ("task:", "credit: me\ntask:", "'credit' is 'me'"),
        ("task:", "credit: {license: [a]}\ntask:", "'license' is a list"),
        ("task:", "credit: {licence: MIT}\ntask:", "a credit has no 'licence'"),
        ("task:", "written_as: {cat: [a]}\ntask:", "'cat' is a list"),
        ("task:", "model_labelled: some\ntask:", "'model_labelled' is 'some'"),
        ("task:", "keypoint_flips: {cat: [a]}\ntask:", "'a' is not a number"),
        ("- cat", "- [cat", "not valid YAML"),
        ("classes:\n- cat\n- dog", f"{BOMB}classes: [*a39]", "aliases make it grow"),
        ("classes:\n- cat\n- dog", "classes: &own [*own]", "not valid YAML"),
    ],
)
def test_a_spoilt_card_is_refused_by_name(out, old, new, message):
    edit(out / "dataset-card.yaml", old, new)
    with pytest.raises(DatasetError, match=rf"dataset-card.yaml.*{message}.*delete it"):
        prepare(out)


def test_a_card_as_an_editor_saves_it(out):
    card = out / "dataset-card.yaml"
    text = card.read_text().replace("- cat\n- dog", "- dog\n- cat") + "author: me\ncredit:\n"
    card.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    about = manifest(prepare(out))
    assert (about["class_names"], list(about["splits"])) == (["dog", "cat"], ["train", "holdout"])
    assert any("were not used: author" in note for note in about["notes"])


def test_edited_class_folders(out):
    (out / "train/cat").rename(out / "train/puss")
    shutil.rmtree(out / "holdout/cat")
    write(out, ["holdout/bird/9.jpg", "preview.png"])
    with pytest.warns(UserWarning, match="dog now have other ids"):
        again = prepare(out)
    assert manifest(again)["class_names"] == ["dog", "bird", "puss"]
    assert by_stem(again)["9.jpg"] == ("holdout", "bird")


@pytest.mark.parametrize(
    ("kind", "file", "renamed"),
    [("csv", "labels.csv", "a"), ("yolo", "data.yaml", "ab"), ("voc", "train/0.xml", "a")],
)
def test_renamed_classes_keep_their_ids(tmp_path, kind, file, renamed):
    objects = [{"objects": [{"label": f"old {name}", "xyxy": [1, 2, 30, 30]}]} for name in "abc"]
    task = "classification" if kind == "csv" else None
    builder = built(zip(["train", "train", "validation"], objects, strict=True), task=task)
    out = export_to(builder, tmp_path / "out", kind)
    for name in renamed:
        edit(out / file, f"old {name}", f"the {name}")
    expected = [f"the {name}" if name in renamed else f"old {name}" for name in "abc"]
    assert manifest(prepare(out))["class_names"] == expected


def test_decimal_commas_in_an_exported_table(tmp_path):
    builder = built([("train", {"target": n}) for n in (3.375, 11.25)])
    path = export_to(builder, tmp_path / "out", "csv") / "labels.csv"
    pd.read_csv(path).to_csv(path, sep=";", decimal=",")
    found = examples(prepare(path.parent)).values()
    assert sorted(one["target"][0] for one in found) == [3.375, 11.25]


def test_a_split_added_to_predictions_is_not_model_labelled(tmp_path):
    builder = built([("train", {"label": name, "model_labelled": True}) for name in "ab"])
    again = prepare(write(export_to(builder, tmp_path / "out"), ["test/a/9.jpg"]))
    assert [one["model_labelled"] for one in manifest(again)["splits"].values()] == [2, 0]


def test_an_edited_table(tmp_path):
    out = export_to(classes(train="cat dog dog", test="dog"), tmp_path / "out", "csv")
    edit(out / "labels.csv", '"train/1.png","train","dog"', '"train/1.png","val","cat"')
    edit(out / "labels.csv", ",", ";")
    assert by_stem(prepare(out))["1.png"] == ("validation", "cat")


def test_a_table_with_other_columns_keeps_its_task(tmp_path):
    builder = built([("train", {"target": n}) for n in (1, 2, 3)])
    out = write(export_to(builder, tmp_path / "out", "csv"), ["preview.png"])
    table = pd.read_csv(out / "labels.csv").assign(checked=1)
    table[["checked", "target", "filename"]].to_csv(out / "labels.csv", index=False)
    assert sorted(one["target"][0] for one in examples(prepare(out)).values()) == [1, 2, 3]
    edit(out / "labels.csv", "target", "age")
    with pytest.raises(DatasetError, match="lacks one of the columns target"):
        prepare(out)


@pytest.mark.parametrize(
    ("kind", "renamed", "expected"),
    [
        ("tfrecord", {"train.tfrecord": "train_00.tfrecord"}, ["train", "holdout"]),
        ("tfrecord", {"holdout.tfrecord": "pets_test.tfrecord"}, ["train", "test"]),
        ("folders", {"holdout": "test_set"}, ["train", "test"]),
        ("coco", {"holdout": "val2017"}, ["train", "validation"]),
        ("voc", {"holdout": "train2"}, ["train"]),
    ],
)
def test_usual_names_of_splits_count_beside_an_old_card(tmp_path, kind, renamed, expected):
    out = shutil.copytree(RELEASED / kind, tmp_path / "out")
    for old, new in renamed.items():
        (out / old).rename(out / new)
    splits = prepare(out).info.splits
    assert (list(splits), splits.total_num_examples) == (expected, 3)


def test_a_split_that_no_folder_may_be_called(tmp_path):
    out = export_to(classes(train="cat dog", aux="dog"), tmp_path / "out")
    assert list(prepare(out).info.splits) == ["train", "aux"]


@pytest.mark.parametrize(
    "text", ["# mine\nbackground\ncat\ndog\n", "0 background\n1 cat\n2 dog\n", None]
)
def test_a_masks_export_with_another_list_or_without_test_masks(tmp_path, text):
    builder = prepare(DUMMY / "roboflow/mask")
    out = export_to(builder, tmp_path / "out", "masks")
    if text:
        (out / "classes.txt").write_text(text)
    else:
        shutil.rmtree(out / "test/masks")
    again = prepare(out)
    assert manifest(again)["class_names"] == ["background", "cat", "dog"]
    assert manifest(again)["splits"]["train"] == manifest(builder)["splits"]["train"]
    assert len(examples(again)) == len(examples(builder))


def test_mirror_pairs_follow_edits(tmp_path):
    person = {"keypoints": [9, 9, 2, 5, 5, 2, 13, 5, 2]}
    builder, _ = coco(tmp_path / "s", [person], {"keypoints": ["nose", "left eye", "right eye"]})
    with pytest.warns(UserWarning, match="needs a validation split"):
        out = export_to(builder, tmp_path / "yolo", "yolo")
    edit(out / "data.yaml", "flip_idx:\n- 0\n- 2\n- 1", "flip_idx: [1, 0, 2]")
    assert manifest(prepare(out))["keypoint_flips"] == [[1, 0, 2]]
    out = export_to(builder, tmp_path / "cvat", "cvat")
    edit(out / "train/annotations.xml", "person", "face")
    assert manifest(prepare(out))["keypoint_flips"] == [[0, 2, 1]]


def test_a_class_renamed_in_the_list_of_a_masks_export(tmp_path):
    out = export_to(DUMMY / "roboflow/mask", tmp_path / "out", "masks")
    edit(out / "classes.txt", "cat", "2 cats")
    assert manifest(prepare(out))["class_names"] == ["background", "2 cats", "dog"]


@pytest.mark.filterwarnings("ignore:YOLO needs")
def test_a_stand_in_for_val_stays_in_its_split(tmp_path):
    box = {"objects": [{"label": "a", "xyxy": [1, 2, 30, 30]}]}
    again = prepare(export_to(built([("train", box), ("holdout", box)]), tmp_path / "out", "yolo"))
    assert list(again.info.splits) == ["train", "holdout"] and not manifest(again)["notes"]


def test_the_labels_of_an_image_called_test_are_no_split_list(tmp_path):
    mask = np.ones((40, 60), np.uint8)  # Its row has a 1, which names the other image.
    whole = {"objects": [{"label": "a", "mask": mask}]}
    builder = built([("train", whole | {"file": "test.png"}), ("validation", whole)])
    again = prepare(export_to(builder, tmp_path / "out", "yolo"))
    assert list(again.info.splits) == ["train", "validation"]


def test_the_tags_0_and_1_are_no_one_hot_vector(tmp_path):
    builder = built([("train", {"labels": ["a", "b"]})] * 2)
    again = prepare(export_to(builder, tmp_path / "out", "tfrecord"))
    assert [one["labels"].tolist() for one in examples(again).values()] == [[0, 1]] * 2


def test_records_without_a_card_give_masks_on_request(tmp_path):
    builder = prepare(DUMMY / "roboflow/coco-polygons")
    out = export_to(builder, tmp_path / "out", "tfrecord")
    (out / "dataset-card.yaml").unlink()
    plain = manifest(prepare(out))
    assert plain["task"] == "detection"
    assert any("task='instance_segmentation' would also read" in note for note in plain["notes"])
    assert not diff(builder, prepare(out, task="instance_segmentation"))["relabelled"]


@pytest.mark.parametrize("task", ["detection", "instance_segmentation"])
def test_diff_goes_by_what_is_stored(tmp_path, task):
    outlined = [{"segmentation": [[2, 2, 30, 3 + n / 7, 20, 22]]} for n in range(3)]
    builder, _ = coco(tmp_path / "s", outlined, task=task)
    out = export_to(builder, tmp_path / "out", "coco")
    assert not diff(builder, prepare(out))["relabelled"]
    document = json.loads((path := out / "train/_annotations.coco.json").read_text())
    document["annotations"][0]["bbox"][2] -= 0.5
    path.write_text(json.dumps(document))
    assert len(diff(builder, prepare(out))["relabelled"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", json.loads((RELEASED / "exports.json").read_text()))
def test_an_export_of_an_earlier_release_opens_whole(name):
    expected = json.loads((RELEASED / "exports.json").read_text())[name]
    builder = prepare(RELEASED / name)
    found = {}
    for path, example in examples(builder).items():
        target = example.get("objects", example)
        answer = next(target[k] for k in ("label", "labels", "segmentation_mask") if k in target)
        found[path.split("/")[-1]] = [example["split"], int(answer.sum())]
    about = manifest(builder)
    assert [about["task"], about["class_names"], found] == expected
