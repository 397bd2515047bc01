"""Ultralytics YOLO: `images` and `labels` for each split, and `data.yaml`."""

import collections
import pathlib
from collections.abc import Iterator

import numpy as np
import yaml

from tfds_catsdogs.base.messages import counted, notice
from tfds_catsdogs.export import folders
from tfds_catsdogs.export.file_names import safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.model.samples import corners_of
from tfds_catsdogs.store.dataset import StoredExample

_TASKS = {"instance_segmentation": "segment", "keypoints": "pose", "oriented_boxes": "obb"}
_KEYS = {"train": "train", "validation": "val", "test": "test"}


def write(job: Job, path: pathlib.Path) -> str:
    job.require("yolo")
    stored = job.stored
    if not stored.task.has_objects:
        notice("YOLO classifies from class folders, and numbers the classes in alphabetical order.")
        return folders.write(job, path, _KEYS)
    job.mention_lost_flags("YOLO")
    pictures, losses = PictureWriter(job, path), collections.Counter[str]()
    for split in job.splits:
        (labels := path / safe(str(split)) / "labels").mkdir(parents=True)
        for example in stored.examples(split):
            picture = pictures.write(f"{labels.parent.name}/images", example)
            (labels / f"{picture.stem}.txt").write_text(
                "".join(_rows(example, losses)), newline="\n"
            )
    for loss, count in losses.items():
        notice(f"YOLO: for {counted(count, 'object')}, {loss}.")
    text = yaml.safe_dump(_settings(job), allow_unicode=True, sort_keys=False)
    (path / "data.yaml").write_text(text, "utf-8")
    return ""


def _settings(job: Job) -> dict[str, object]:
    stored, manifest = job.stored, job.stored.manifest
    found: dict[str, object] = {_KEYS[s]: f"{s}/images" for s in job.splits if s in _KEYS}
    if others := [str(split) for split in job.splits if split not in _KEYS]:
        notice(f"data.yaml names only train, validation and test, and not {', '.join(others)}.")
    if "val" not in found and "test" in found:
        notice("YOLO needs a validation split, so data.yaml names test as that too.")
        found["val"] = found["test"]
    found["task"] = _TASKS.get(stored.task.name, "detect")
    found |= {"nc": len(stored.class_names), "names": stored.class_names}
    if stored.task.has_sides:
        count = stored.features["objects"]["keypoints"].shape[0]
        found["kpt_shape"] = [count, 3]
        if len(manifest.keypoint_names) == count:
            numbers = range(len(stored.class_names))
            found["kpt_names"] = {number: list(manifest.keypoint_names) for number in numbers}
        flips = sorted({tuple(order) for order in manifest.keypoint_flips if len(order) == count})
        if flips[1:]:
            notice("YOLO has one flip_idx for all classes. Theirs differ, so it was left out.")
        elif flips:
            found["flip_idx"] = list(flips[0])
    return found


def _rows(example: StoredExample, losses: collections.Counter[str]) -> Iterator[str]:
    targets = example.targets
    assert targets.relative_yxyx is not None
    object_masks = iter(targets.object_masks())
    for number, label in enumerate(targets.labels):
        top, left, bottom, right = targets.relative_yxyx[number].tolist()
        values = np.array([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top])
        if (mask := next(object_masks, None)) is not None:
            values = _polygon(mask, corners_of((left, top, right, bottom)), losses)
        elif targets.corners is not None:
            values = targets.corners[number]
            if values.min() < -0.01 or values.max() > 1.01:
                losses["corners lie outside the image, which Ultralytics calls corrupt"] += 1
        elif targets.keypoints is not None:
            values = np.append(values, targets.keypoints[number])
        cells = (f"{value:.7f}".rstrip("0").rstrip(".") for value in values.ravel().tolist())
        yield f"{label} {' '.join(cells)}\n"


def _polygon(mask: np.ndarray, box: np.ndarray, losses: collections.Counter[str]) -> np.ndarray:
    size, rings = mask.shape[::-1], masks.outlines(mask)
    if not rings:
        losses["the mask is empty, so the box is its polygon"] += 1
        rings = [box * size]
    if rings[1:]:
        losses["parts or holes of the mask are joined into one polygon by lines of no width"] += 1
    ring = masks.joined(rings)
    if np.abs(np.array([ring.min(0), ring.max(0)]) - box[[0, 2]] * size).max() > 2:
        losses["the box differs from that of the polygon, which alone is written"] += 1
    # Closed, so that four corners do not pass for an oriented box.
    return np.vstack([ring, ring[:1]]) / size
