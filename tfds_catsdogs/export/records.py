"""Flat TFRecord files. Boxes are written as the Object Detection API reads them."""

import pathlib
from collections.abc import Sequence

import numpy as np

from tfds_catsdogs.base.tfds_private import Example
from tfds_catsdogs.export.file_names import safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.imaging import images, masks
from tfds_catsdogs.layouts.exported.records import (
    ENCODED_KEY,
    LABEL_KEY,
    MASK_KEY,
    NUMBERS_KEY,
    RAW_KEY,
    TAGS_KEY,
)
from tfds_catsdogs.layouts.records import objects
from tfds_catsdogs.layouts.records.label_maps import label_map_text
from tfds_catsdogs.source import framing
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample

Fields = dict[str, Sequence[bytes] | Sequence[int] | Sequence[float]]

_KEYPOINT_KINDS = dict(
    zip(objects.KEYPOINT_KEYS, ["float32", "float32", "int64", "int64"], strict=True)
)
_LISTS = {"string": "bytes_list", "int64": "int64_list", "float32": "float_list"}
_OBJECT_KINDS = {
    **dict.fromkeys(objects.BOX_KEYS, "float32"),
    objects.ID_KEY: "int64",
    objects.TEXT_KEY: "string",
}


def write(job: Job, path: pathlib.Path) -> str:
    stored = job.stored
    kinds = _kinds(job)
    path.mkdir()
    first_id = int(stored.task.has_objects)  # The API keeps 0 for the background.
    if stored.class_names:
        (path / "label_map.pbtxt").write_text(label_map_text(stored.class_names, first_id), "utf-8")
    for split in job.splits:
        with open(path / f"{safe(split)}.tfrecord", "wb") as file:
            for example in stored.examples(split):
                fields = _picture_fields(stored, example, job.raw) | _object_fields(job, example)
                record = Example()
                for key, kind in kinds.items():
                    getattr(record.features.feature[key], _LISTS[kind]).value.extend(fields[key])
                framing.write_records(file, [record.SerializeToString()])
    return _parser(kinds, stored.shape[-1])


def _kinds(job: Job) -> dict[str, str]:
    """The type of each key to write."""
    job.require("tfrecord")
    stored, task = job.stored, job.stored.task
    kinds = {RAW_KEY if job.raw else ENCODED_KEY: "string", "image/filename": "string"}
    kinds |= dict.fromkeys(["image/height", "image/width"], "int64")
    kinds |= {} if job.raw else {"image/format": "string"}
    if job.has_one_label():
        kinds[LABEL_KEY] = "int64"
    if task.labels_pixels:
        return kinds | {MASK_KEY: "string"}
    if not task.has_classes:
        return kinds | {NUMBERS_KEY: "float32"}
    if not task.has_objects:
        return kinds if LABEL_KEY in kinds else kinds | {TAGS_KEY: "int64"}
    parts = set(stored.features["objects"].keys())
    kinds |= _OBJECT_KINDS | {
        key: "int64" for key, flag in objects.FLAG_KEYS.items() if flag in parts
    }
    kinds |= {objects.AREA_KEY: "float32"} if job.has_stated_areas else {}
    kinds |= {objects.MASK_KEY: "string"} if "segmentation" in parts else {}
    return kinds | (_KEYPOINT_KINDS if "keypoints" in parts else {})


def _picture_fields(stored: StoredDataset, example: StoredExample, raw: bool) -> Fields:
    data = example.data
    if raw:
        data = example.image().convert("L" if stored.shape[-1] == 1 else "RGB").tobytes()
    elif stored.is_raw:
        data = images.encode(example.image(), lossy=False)
    targets, (height, width) = example.targets, example.size()
    return {
        RAW_KEY if raw else ENCODED_KEY: [data],
        "image/filename": [example.name.encode()],
        "image/height": [height],
        "image/width": [width],
        "image/format": [b"jpeg" if images.sniff(data) == "JPEG" else b"png"],
        LABEL_KEY: targets.labels[:1] or [-1],
        TAGS_KEY: targets.labels,
        NUMBERS_KEY: targets.numbers,
        MASK_KEY: [] if targets.class_mask is None else [masks.encode(targets.class_mask)],
    }


def _object_fields(job: Job, example: StoredExample) -> Fields:
    stored, targets = job.stored, example.targets
    if targets.relative_yxyx is None:
        return {}
    points = np.empty((0, 0, 3)) if targets.keypoints is None else targets.keypoints
    x, y, visibility = points.reshape(-1, 3).T.tolist()
    keypoints: list = [x, y, list(map(int, visibility)), [points.shape[1]] * len(points)]
    return {
        **dict(zip(_KEYPOINT_KINDS, keypoints, strict=True)),
        objects.MASK_KEY: list(map(masks.encode, targets.object_masks())),
        **dict(zip(objects.BOX_KEYS, targets.relative_yxyx.T[[1, 0, 3, 2]].tolist(), strict=True)),
        objects.AREA_KEY: job.stated_areas(example).tolist(),
        objects.ID_KEY: [label + 1 for label in targets.labels],
        objects.TEXT_KEY: [stored.class_names[label].encode() for label in targets.labels],
        **{key: targets.flags.get(flag, []) for key, flag in objects.FLAG_KEYS.items()},
    }


def _parser(kinds: dict[str, str], channels: int) -> str:
    """The `tf.io` code that reads what was written."""
    lines = "".join(
        f'    "{key}": tf.io.FixedLenSequenceFeature([], tf.{kind}, allow_missing=True),\n'
        if key.startswith("image/object/") or key in (TAGS_KEY, NUMBERS_KEY)
        else f'    "{key}": tf.io.FixedLenFeature([], tf.{kind}),\n'
        for key, kind in kinds.items()
    )
    decode = f'tf.io.decode_jpeg(example["image/encoded"], channels={channels})'
    if RAW_KEY in kinds:
        shape = f'[example["image/height"], example["image/width"], {channels}]'
        decode = f'tf.reshape(tf.io.decode_raw(example["image/raw"], tf.uint8), {shape})'
    key = next((key for key in (TAGS_KEY, NUMBERS_KEY) if key in kinds), LABEL_KEY)
    ending = f'    return image, example["{key}"]\n'
    if MASK_KEY in kinds:
        ending = f'    return image, tf.io.decode_png(example["{MASK_KEY}"])\n'
    if objects.ID_KEY in kinds:
        ending = (
            '    sides = ("ymin", "xmin", "ymax", "xmax")\n'
            '    boxes = tf.stack([example[f"image/object/bbox/{s}"] for s in sides], -1)\n'
            f'    return image, {{"boxes": boxes, "labels": example["{objects.ID_KEY}"] - 1}}\n'
        )
    return (
        f"features = {{\n{lines}}}\n\n"
        "def parse(record):\n"
        "    example = tf.io.parse_single_example(record, features)\n"
        f"    image = {decode}\n{ending}"
    )
