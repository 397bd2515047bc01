"""Each format, read back by us, by pycocotools and by supervision."""

import csv
import hashlib
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow as tf
import yaml
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import tfds_catsdogs
from tests.helpers import DUMMY, SHARED, manifest, needs_shared, snapshot, write
from tfds_catsdogs import DatasetError, prepare, publish
from tfds_catsdogs.export import outlines
from tfds_catsdogs.export.job import HELD
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.store.dataset import StoredDataset

pytestmark = pytest.mark.slow

EXPORTS = DUMMY / "roboflow"
DRAWN = ["coco", "coco-polygons", "yolo-pose", "yolo-oriented", "mask", "multiclass", "folder"]
REAL = sorted(path for path in (SHARED / "roboflow").glob("*") if path.is_dir())


def by_bytes(builder):
    stored = StoredDataset(builder)
    return {
        (split, hashlib.sha256(example.data).hexdigest()): example
        for split in stored.splits
        for example in stored.examples(split)
    }


def assert_same(builder, again, kind):
    before, after, task = by_bytes(builder), by_bytes(again), manifest(builder)["task"]
    assert before.keys() == after.keys()
    if task == "keypoints":
        assert StoredDataset(again).keypoint_names == StoredDataset(builder).keypoint_names
        assert manifest(again)["keypoint_flips"] == manifest(builder)["keypoint_flips"]
    for key in ("credit", "class_names", "target_names", "task"):
        is_changed = (kind, task) in CHANGED and key != "credit"
        assert is_changed or manifest(again)[key] == manifest(builder)[key], key
    for key, example in before.items():
        old, new = example.targets, after[key].targets
        if (kind, task) == ("masks", "instance_segmentation"):
            assert (
                (new.class_mask > 0)
                == sum(old.object_masks(), np.zeros(example.size())).astype(bool)
            ).all()
            continue
        if (kind, task) == ("cvat", "semantic_segmentation"):
            drawn = dict(zip(new.labels, new.object_masks(), strict=True))
            assert list(drawn) == [label for label in old.labels if label]
            assert all((mask == (old.class_mask == n)).all() for n, mask in drawn.items())
            continue
        if (kind, task) == ("cvat", "oriented_boxes"):
            assert old.labels == new.labels
            distances = np.abs(old.corners[:, :, None] - new.corners[:, None]).max(-1)
            assert distances.min(-1).max(initial=0) < 0.06  # Any skew goes.
            continue
        assert (old.labels, old.numbers) == (new.labels, new.numbers)
        np.testing.assert_array_equal(old.class_mask, new.class_mask)
        if old.relative_yxyx is not None and not (
            kind in ("yolo", "cvat") and task == "instance_segmentation"
        ):
            pixels = np.abs(old.relative_yxyx - new.relative_yxyx) * (example.size() * 2)
            assert pixels.max(initial=0) <= (0.51 if kind == "voc" else 0.01)
        for one, other in zip(old.object_masks(), new.object_masks(), strict=True):
            np.testing.assert_array_equal(one, other)
        assert old.corners is None or np.allclose(old.corners, new.corners, atol=1e-4)
        if old.keypoints is not None:  # An absent point has no position.
            present = (one.keypoints * (one.keypoints[..., 2:] > 0) for one in (old, new))
            np.testing.assert_allclose(*present, atol=1e-4)


CHANGED = {("cvat", "semantic_segmentation"), ("masks", "instance_segmentation")}


@pytest.mark.parametrize(
    "source",
    [*(EXPORTS / name for name in DRAWN), *(pytest.param(p, marks=needs_shared) for p in REAL)],
    ids=lambda path: path.name,
)
def test_every_format_that_holds_a_task_gives_it_back(source, tmp_path):
    builder = prepare(source)
    for kind, tasks in HELD.items():
        if kind != "npz" and manifest(builder)["task"] in tasks:
            assert_same(
                builder, prepare(tfds_catsdogs.export(builder, tmp_path / kind, kind)), kind
            )
        elif kind != "npz":
            with pytest.raises(DatasetError, match=r"cannot hold .* Choose from"):
                tfds_catsdogs.export(builder, tmp_path / kind, kind)
            assert not (tmp_path / kind).exists()


SOURCES = [
    EXPORTS / "coco",
    EXPORTS / "coco-polygons",
    *(
        pytest.param(SHARED / "roboflow" / n, marks=needs_shared)
        for n in ("voc-cats", "coco-seg-objects")
    ),
]


def in_pixels(example):
    return example.targets.relative_yxyx[:, [1, 0, 3, 2]] * (example.size()[::-1] * 2)


@pytest.mark.parametrize("source", [*SOURCES, EXPORTS / "yolo-pose"], ids=lambda path: path.name)
def test_pycocotools_reads_it(source, tmp_path):
    from pycocotools.coco import COCO

    truth = by_bytes(builder := prepare(source))
    folder = tfds_catsdogs.export(builder, tmp_path / "out", format="coco") / "train"
    coco = COCO(folder / "_annotations.coco.json")
    assert [c["name"] for c in coco.cats.values()] == manifest(builder)["class_names"]
    assert len(coco.imgs) == builder.info.splits["train"].num_examples
    for number, image in coco.imgs.items():
        example = truth[
            "train", hashlib.sha256((folder / image["file_name"]).read_bytes()).hexdigest()
        ]
        found, targets = coco.imgToAnns[number], example.targets
        assert [one["category_id"] - 1 for one in found] == targets.labels
        boxes = np.reshape([one["bbox"] for one in found], (-1, 4))
        boxes[:, 2:] += boxes[:, :2]
        np.testing.assert_allclose(boxes, in_pixels(example), atol=0.01)
        for one, mask in zip(found, targets.object_masks(), strict=False):
            np.testing.assert_array_equal(coco.annToMask(one), mask)
        for one, points in zip(
            found, () if targets.keypoints is None else targets.keypoints, strict=False
        ):
            np.testing.assert_allclose(
                one["keypoints"][::3], points[:, 0] * (points[:, 2] > 0) * image["width"], atol=0.01
            )


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.name)
@pytest.mark.parametrize("kind", ["coco", "yolo", "voc"])
def test_supervision_reads_it(source, kind, tmp_path):
    from supervision import DetectionDataset

    builder = prepare(source, task="detection" if kind == "voc" else None)
    truth, has_masks = by_bytes(builder), manifest(builder)["task"] != "detection"
    out = tfds_catsdogs.export(builder, tmp_path / "out", format=kind)
    paths = {
        "coco": ["train", "train/_annotations.coco.json"],
        "yolo": ["train/images", "train/labels", "data.yaml"],
        "voc": ["train", "train"],
    }[kind]
    read = getattr(DetectionDataset, "from_pascal_voc" if kind == "voc" else f"from_{kind}")
    dataset = read(*(str(out / path) for path in paths), force_masks=has_masks)
    assert len(dataset) == builder.info.splits["train"].num_examples
    for path, found in dataset.annotations.items():
        example = truth["train", hashlib.sha256((out / path).read_bytes()).hexdigest()]
        names = [manifest(builder)["class_names"][label] for label in example.targets.labels]
        assert [dataset.classes[label] for label in found.class_id] == names
        if not has_masks:  # supervision takes 1 from VOC's last pixel too.
            np.testing.assert_allclose(
                found.xyxy, in_pixels(example), atol=1.51 if kind == "voc" else 0.01
            )
        for number, mask in enumerate(example.targets.object_masks()):
            theirs, ours = found.mask[number], mask > 0
            # It fills a polygon's border too.
            assert theirs[ours].all() and ours.sum() / theirs.sum() >= 0.8


@given(arrays(np.uint8, (7, 9), elements=st.integers(0, 1), fill=st.nothing()))
def test_one_polygon_fills_exactly_any_mask(mask):
    filled = np.zeros_like(mask)
    if rings := outlines.rings_around(mask):
        filled = masks.filled([outlines.joined(rings).astype(float)], filled.shape)
    np.testing.assert_array_equal(filled, mask)


def test_records_hold_masks_and_keypoints(tmp_path):
    for name in ("coco-polygons", "yolo-pose"):
        truth = by_bytes(builder := prepare(EXPORTS / name))
        out = tfds_catsdogs.export(builder, tmp_path / name, "tfrecord")
        for record in tf.data.TFRecordDataset(str(out / "train.tfrecord")).as_numpy_iterator():
            found = tf.train.Example.FromString(record).features.feature
            digest = hashlib.sha256(found["image/encoded"].bytes_list.value[0]).hexdigest()
            targets = truth["train", digest].targets
            pngs = found["image/object/mask"].bytes_list.value
            for png, mask in zip(pngs, targets.object_masks(), strict=True):
                np.testing.assert_array_equal(tf.io.decode_png(png)[..., 0], mask)
            ys = [] if targets.keypoints is None else targets.keypoints[..., 1].ravel().tolist()
            assert list(found["image/object/keypoint/y"].float_list.value) == ys


ODD = ["no", "007", '<b a="1">&\x01', "=1+1", "a,b: #c/é"]


@pytest.mark.parametrize("kind", ["coco", "yolo", "voc", "tfrecord", "csv", "folders", "tags"])
def test_names_stay_text_and_keep_their_order(kind, make_source, tmp_path):
    document = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(4)],
        "categories": [
            {"id": n, "name": name} for n, name in enumerate([*ODD[:2], "unused", *ODD[2:]])
        ],
        "annotations": [
            {"image_id": n % 4, "category_id": c, "bbox": [2, 2, 9, 9]}
            for n, c in enumerate([0, 3, 4, 5, 1][: 5 if kind == "tags" else 4])
        ],
    }
    files = dict.fromkeys(f"train/{n}.jpg" for n in range(4))
    source = make_source({**files, "train/_annotations.coco.json": json.dumps(document)})
    task = {"csv": "classification", "folders": "classification", "tags": "multi_label"}.get(kind)
    builder = prepare(source, task=task)
    out = tfds_catsdogs.export(builder, tmp_path / "out", kind.replace("tags", "csv"))
    assert_same(builder, prepare(out), kind)
    if kind == "yolo":
        written = [name.replace("\x01", "_") for name in manifest(builder)["class_names"]]
        assert yaml.safe_load((out / "data.yaml").read_text())["names"] == written
    if kind == "voc":
        assert ElementTree.parse(out / "train/1.xml").findtext("object/name") == '<b a="1">&_'
    if kind in ("csv", "tags"):
        cells = [
            c for row in csv.reader((out / "labels.csv").read_text().splitlines()) for c in row
        ]
        assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("kind", ["csv", "tfrecord"])
def test_numbers_come_back_as_numbers(kind, make_source, tmp_path):
    rows = "".join(f"{n}.jpg,{n % 2},{n / 3}\n" for n in range(5))
    source = make_source(
        {**dict.fromkeys(f"{n}.jpg" for n in range(5)), "t.csv": "file,legs,kg\n" + rows}
    )
    builder = prepare(source, task="regression", label_column="legs,kg")
    assert_same(builder, prepare(tfds_catsdogs.export(builder, tmp_path / "out", kind)), kind)


def test_fixes_credit_and_a_lone_test_split_go_along(export, tmp_path, capsys):
    fixes = {"rename": {"cat": "puss"}, "move": {"valid/**": "train"}}
    entry = publish(export("coco", tmp_path), "pets", tmp_path / "c", license="MIT", fixes=fixes)
    out = tfds_catsdogs.export(entry, tmp_path / "out", "yolo")
    assert "names test as that too" in capsys.readouterr().err
    card = yaml.safe_load((out / "dataset-card.yaml").read_text())
    assert "rename cat to puss" in card["fixes"] and card["credit"]["license"] == "MIT"
    again = prepare(out)
    assert (
        list(again.info.splits) == ["train", "test"]
        and again.info.redistribution_info.license == "MIT"
    )
    write(out, {"mine.txt": "mine"})
    before = snapshot(out)
    with pytest.raises(DatasetError, match="never overwritten"):
        tfds_catsdogs.export(entry, out, "coco")
    assert snapshot(out) == before
