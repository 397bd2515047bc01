"""Exports that were edited, or that earlier releases wrote, build as their card says."""

import json
import shutil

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
    write(out, ["holdout/bird/9.jpg"])
    again = prepare(out)
    assert manifest(again)["class_names"] == ["dog", "bird", "puss"]
    assert by_stem(again)["9.jpg"] == ("holdout", "bird")


def test_an_edited_table(tmp_path):
    out = export_to(classes(train="cat dog dog", test="dog"), tmp_path / "out", "csv")
    edit(out / "labels.csv", '"train/1.png","train","dog"', '"train/1.png","val","cat"')
    edit(out / "labels.csv", ",", ";")
    assert by_stem(prepare(out))["1.png"] == ("validation", "cat")


def test_a_class_renamed_in_the_list_of_a_masks_export(tmp_path):
    out = export_to(DUMMY / "roboflow/mask", tmp_path / "out", "masks")
    edit(out / "classes.txt", "cat", "2 cats")
    assert manifest(prepare(out))["class_names"] == ["background", "2 cats", "dog"]


@pytest.mark.filterwarnings("ignore:YOLO needs")
def test_a_stand_in_for_val_stays_in_its_split(tmp_path):
    box = {"objects": [{"label": "a", "xyxy": [1, 2, 30, 30]}]}
    again = prepare(export_to(built([("train", box), ("holdout", box)]), tmp_path / "out", "yolo"))
    assert list(again.info.splits) == ["train", "holdout"] and not manifest(again)["notes"]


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
