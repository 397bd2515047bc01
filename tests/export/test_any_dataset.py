"""Any dataset, in any format that holds its task, comes back equal, or the export says why not."""

import re
import warnings

import numpy as np
import pytest
import tensorflow_datasets as tfds
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import tfds_catsdogs
from tests.helpers import manifest, picture
from tfds_catsdogs import prepare
from tfds_catsdogs.base.names import class_name
from tfds_catsdogs.export.job import HELD
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.store.dataset import StoredDataset

pytestmark = pytest.mark.slow

HEIGHT, WIDTH = 20, 28
# Each has a meaning for some reader or format.
AWKWARD = [
    *["#1 grade", "1 euro", "0", "7", "007", "-1", "1.5", "no", "none", "NA", "a,b", "a b", "a;b"],
    *["train", "test", "images", "masks", "Unlabeled", "unknown", "background", "void", "label"],
    *[
        "split",
        "=1+1",
        "'q'",
        '"q"',
        "a\tb",
        "a\\b",
        "a/b",
        "..",
        "CON",
        "cat",
        "Cat",
        "猫",
        "a: b",
    ],
    *["__ignore__", "<b>&", "x.jpg", "a\xa0b", "File Name"],
]
NAMES = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=4).map(class_name).filter(bool)
SPLITS = ["train", "train", "validation", "test", "holdout", "unlabelled"]
FILES = ["a.png", "b.png", "x/a.png", "A.png", "1.png", "test.png", "a_mask.png", "é ,'.png", "a.b"]
EXCUSES = {
    "task": "no class masks|merged|no boxes|no tags|mask is empty",
    "classes": "merged",
    "bbox": "rounded|box differs|skewed|too far outside",
    "segmentation": "mask is empty",
    "corners": "skewed|too far outside",
    "keypoints": "outside the image",
    "is_crowd": "no place for .*is_crowd",
    "is_difficult": "no place for .*is_difficult",
}


def some_mask(draw, values):
    coarse = draw(st.lists(st.sampled_from(values), min_size=20, max_size=20))
    return np.kron(np.reshape(coarse, (4, 5)), np.ones((5, 6)))[:, :WIDTH].astype(np.uint8)


def some_object(draw, task, count):
    left, top = draw(st.floats(0, WIDTH - 3)), draw(st.floats(0, HEIGHT - 3))
    right, bottom = draw(st.floats(left + 2, WIDTH)), draw(st.floats(top + 2, HEIGHT))
    found = {"label": draw(st.integers(0, count - 1)), "xyxy": [left, top, right, bottom]}
    found |= {flag: draw(st.integers(0, 9)) == 9 for flag in ("is_crowd", "is_difficult")}
    if task == "instance_segmentation":
        found["mask"] = some_mask(draw, [0, 1])
        if found["mask"].any() and draw(st.integers(0, 4)) < 4:
            del found["xyxy"]
    if task == "keypoints":
        point = st.tuples(st.floats(-3, WIDTH + 3), st.floats(-3, HEIGHT + 3), st.integers(0, 2))
        found["keypoints"] = draw(st.lists(point, min_size=3, max_size=3))
    if task == "oriented_boxes":
        angle, skew = draw(st.sampled_from([0, 0.3, 1.2, 3])), draw(st.sampled_from([0, 0, 0.2]))
        turn = [[np.cos(angle), np.sin(angle)], [skew - np.sin(angle), np.cos(angle)]]
        half = np.array([right - left, bottom - top]) / 2
        ring = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half @ turn
        found["corners"] = ring + half + [left, top]
        del found["xyxy"]
    return found


def some_target(draw, task, count, is_first):
    """The first row has one, so that the source shows its task."""
    if task == "multi_label":
        return {"labels": draw(st.lists(st.integers(0, count - 1), min_size=is_first, max_size=2))}
    if TASKS[task].has_objects:
        objects = range(draw(st.integers(is_first, 2)))
        return {"objects": [some_object(draw, task, count) for _ in objects]}
    if not is_first and draw(st.integers(0, 4)) == 4:
        return {}
    if task == "regression":
        number = st.floats(-1e6, 1e6, width=32) | st.sampled_from([-1, 0, 1])
        return {"target": draw(st.lists(number, min_size=count, max_size=count))}
    if task == "classification":
        return {"label": draw(st.integers(0, count - 1))}
    mask = some_mask(draw, [*range(count), *[255] * (count > 2)])
    mask[0, :count] = range(count) if is_first else 0
    return {"mask": mask}


@st.composite
def sources(draw, task):
    """Rows, and the options of their build."""
    least = 2 if task == "semantic_segmentation" else 1
    names = draw(st.lists(NAMES, min_size=least, max_size=4, unique=True))
    files = draw(st.lists(st.sampled_from(FILES), min_size=2, max_size=6, unique=True))
    rows = []
    for number, file in enumerate(files):
        target = some_target(draw, task, len(names), number == 0)
        if task in ("classification", "multi_label") or TASKS[task].has_objects:
            target = with_names(target, names)
        split = draw(st.sampled_from(SPLITS)) if number else "train"
        image = picture(number, (HEIGHT, WIDTH))
        # These keys are those of `predict`, and give the whole list of classes or targets.
        titles = {"class_names": names, "model_labelled": False}
        rows.append({"file": file, "image": image, "split": split, **target, **titles})
    raw = {"storage": "raw", "image_size": (HEIGHT, WIDTH)} if draw(st.booleans()) else {}
    return rows, {"task": task, **raw}


def with_names(target, names):
    if "objects" in target:
        return {"objects": [one | {"label": names[one["label"]]} for one in target["objects"]]}
    if "labels" in target:
        return {"labels": [names[number] for number in target["labels"]]}
    return {key: names[number] for key, number in target.items()}


def examples(builder):
    """Decoded by TFDS, without the time that tf.data takes to start."""
    stored, decode = StoredDataset(builder), builder.info.features.deserialize_example
    found = [
        (s, tfds.as_numpy(decode(data))) for s in stored.splits for data in stored.serialized(s)
    ]
    return {one["image/filename"].decode(): {**one, "split": split} for split, one in found}


def flat(example):
    """Each target in pixels, without what has no meaning."""
    found = {key: example[key] for key in example.keys() - {"image", "image/filename", "objects"}}
    found |= example.get("objects", {})
    if "bbox" in found:
        found["bbox"] = found["bbox"] * ([HEIGHT, WIDTH] * 2)
        for flag in ("is_crowd", "is_difficult"):
            found.setdefault(flag, np.zeros(len(found["bbox"]), bool))
    if "corners" in found:
        found["corners"] = found["corners"] * [WIDTH, HEIGHT]
    if "keypoints" in found:
        points = found["keypoints"]
        found["keypoints"] = points * [WIDTH, HEIGHT, 1] * (points[..., 2:] > 0)
    return found


def is_equal(key, one, other):
    if np.shape(one) != np.shape(other):
        return np.size(one) == np.size(other) == 0  # No masks have no height either.
    if key in ("bbox", "corners", "keypoints"):
        return np.allclose(one, other, rtol=0, atol=0.02)
    return np.array_equal(one, other, equal_nan=key == "target")


def differences(builder, again):
    old, new = manifest(builder), manifest(again)
    before, after = (
        {one["image"].tobytes(): flat(one) for one in examples(b).values()}
        for b in (builder, again)
    )
    assert before.keys() == after.keys()
    assert all(before[image]["split"] == after[image]["split"] for image in before)
    assert old["target_names"] == new["target_names"]
    found = {"classes"} if old["class_names"] != new["class_names"] else set()
    if old["task"] != new["task"]:
        return found | {"task"}
    for image, one in before.items():
        found |= {key for key in one if not is_equal(key, one[key], after[image][key])}
    return found


def formats_for(builder):
    about = manifest(builder)
    has_one_label = TASKS[about["task"]].has_classes and about["task"] != "semantic_segmentation"
    has_one_label = has_one_label and not any(part["mixed"] for part in about["splits"].values())
    held = [kind for kind, tasks in HELD.items() if about["task"] in tasks and kind != "npz"]
    return held + ["folders"] * has_one_label


@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=settings().max_examples // 8)
@given(data=st.data())
def test_it_comes_back_equal_or_the_loss_is_named(task, tmp_path_factory, data):
    rows, options = data.draw(sources(task))
    folder = tmp_path_factory.mktemp("any")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        builder = prepare(rows, folder / "data", **options)
        for kind in formats_for(builder):
            raw = kind == "tfrecord" and data.draw(st.booleans())
            out = tfds_catsdogs.export(builder, folder / kind, kind, raw=raw)
            notes = yaml.safe_load((out / "dataset-card.yaml").read_text("utf-8")).get("notes", [])
            for what in differences(builder, prepare(out, folder / "data")):
                assert re.search(EXCUSES.get(what, "(?!)"), "\n".join(notes)), (kind, what, notes)
        assert_arrays_hold_it(builder, tfds_catsdogs.export(builder, folder / "all.npz"))


def assert_arrays_hold_it(builder, path):
    arrays, task = np.load(path), manifest(builder)["task"]
    assert arrays["class_names"].tolist() == manifest(builder)["class_names"]
    for name, example in examples(builder).items():
        split = example["split"]
        row = arrays[f"filenames_{split}"].tolist().index(name)
        np.testing.assert_array_equal(arrays[f"x_{split}"][row], example["image"])
        if task == "multi_label":
            assert np.flatnonzero(arrays[f"y_{split}"][row]).tolist() == example["labels"].tolist()
        elif "objects" in example:
            labels = example["objects"]["label"].tolist()
            assert arrays[f"labels_{split}"][row][: len(labels)].tolist() == labels
        else:
            expected = example[TASKS[task].key]
            np.testing.assert_array_equal(arrays[f"y_{split}"][row].ravel(), np.ravel(expected))
