"""Ultralytics YOLO: `images` and `labels` for each split, and `data.yaml`."""

import pathlib
from collections.abc import Iterator

import numpy as np
import yaml

from tfds_catsdogs.base.messages import some
from tfds_catsdogs.export import folders, outlines
from tfds_catsdogs.export.file_names import safe, without_controls
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter
from tfds_catsdogs.model.samples import corners_of
from tfds_catsdogs.store.dataset import StoredExample

_TASKS = {"instance_segmentation": "segment", "keypoints": "pose", "oriented_boxes": "obb"}
_KEYS = {"train": "train", "validation": "val", "test": "test"}
# Ultralytics drops a whole image for a value outside -0.01..1.01, or for a side under 10 pixels.
_MARGIN = 0.009
_SMALLEST_SIDE = 10


def write(job: Job, path: pathlib.Path) -> str:
    job.require("yolo")
    stored, keys = job.stored, _keys(job)
    if not stored.task.has_objects:
        _write_classes(job, path, keys)
        return ""
    job.note_lost_details("YOLO")
    pictures = PictureWriter(job, path)
    for split in job.splits:
        (labels := path / safe(str(split)) / "labels").mkdir(parents=True)
        for example in stored.examples(split):
            picture = pictures.write(f"{labels.parent.name}/images", example)
            (labels / f"{picture.stem}.txt").write_text("".join(_rows(job, example)), newline="\n")
            _count_if_small(job, example)
    text = yaml.safe_dump(_settings(job, keys), allow_unicode=True, sort_keys=False)
    (path / "data.yaml").write_text(text, "utf-8")
    return ""


def _count_if_small(job: Job, example: StoredExample) -> None:
    if min(example.size()) < _SMALLEST_SIDE:
        job.lose("image", f"a side is under {_SMALLEST_SIDE} pixels, which Ultralytics skips")


def _keys(job: Job) -> dict[str, str]:
    """The split or slice for each of train, val and test that has one."""
    found: dict[str, str] = {}
    for split in job.splits:
        if key := _KEYS.get(next(iter(job.whole_splits(split)), "")):
            found.setdefault(key, split)
    return found


def _is_labelled(job: Job, split: str) -> bool:
    return any(part.unlabelled < part.examples for part in job.stored.statistics(split))


def _write_classes(job: Job, path: pathlib.Path, keys: dict[str, str]) -> None:
    """Ultralytics fails on a split's folder that has no class folders."""
    split_folders = {split: _KEYS.get(split) or safe(str(split)) for split in job.splits}
    split_folders |= {
        split: key for key, split in keys.items() if key not in split_folders.values()
    }
    folders.write_splits(job, path, split_folders, "-unlabelled")
    for split in job.splits:
        for example in job.stored.examples(split):
            _count_if_small(job, example)
    if not ((path / "val").exists() or (path / "test").exists()):
        job.warn(
            "Ultralytics cannot train without a labelled validation or test split. Build with "
            "splits={'train': 0.9, 'validation': 0.1}, and export both."
        )
    elif not (path / "val").exists():
        job.note("There is no labelled validation split, so Ultralytics validates on test.")


def _folder_settings(job: Job, keys: dict[str, str]) -> dict[str, object]:
    """Ultralytics refuses a file without `train` or `val`."""
    others = [split for split in job.splits if split not in keys.values()]
    if "val" not in keys:
        choices = [*filter(None, [keys.get("test")]), *others, *filter(None, [keys.get("train")])]
        val = next((s for s in choices if _is_labelled(job, s)), None) or job.splits[0]
        keys = {**keys, "val": val}
        tell = job.warn if val == keys.get("train") else job.note
        tell(
            f"YOLO needs a validation split, so data.yaml names {val} as that too, and "
            f"scores on {val} will be too high. To avoid that, build with a validation split, "
            "and export it."
        )
    if not _is_labelled(job, keys["val"]):
        job.warn(f"{keys['val']} has no objects, so Ultralytics cannot score a model on it.")
    if unnamed := [split for split in others if split != keys["val"]]:
        job.note(f"data.yaml names only train, validation and test, and not {some(unnamed)}.")
    return {"train": None} | {
        key: f"{safe(str(keys[key]))}/images" for key in _KEYS.values() if key in keys
    }


def _settings(job: Job, keys: dict[str, str]) -> dict[str, object]:
    stored, manifest = job.stored, job.stored.manifest
    found = _folder_settings(job, keys)
    found["task"] = _TASKS.get(stored.task.name, "detect")
    found["nc"] = len(stored.class_names)
    found["names"] = job.writable_names(stored.class_names, without_controls)
    if stored.task.has_sides:
        count = stored.features["objects"]["keypoints"].shape[0]
        found["kpt_shape"] = [count, 3]
        if len(manifest.keypoint_names) == count:
            numbers = range(len(stored.class_names))
            found["kpt_names"] = {number: list(manifest.keypoint_names) for number in numbers}
        flips = sorted({tuple(order) for order in manifest.keypoint_flips if len(order) == count})
        if flips[1:]:
            job.note("YOLO has one flip_idx for all classes. Theirs differ, so it was left out.")
        elif flips:
            found["flip_idx"] = list(flips[0])
    return found


def _rows(job: Job, example: StoredExample) -> Iterator[str]:
    targets = example.targets
    assert targets.relative_yxyx is not None
    object_masks = iter(targets.object_masks())
    for number, label in enumerate(targets.labels):
        top, left, bottom, right = targets.relative_yxyx[number].tolist()
        values = np.array([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top])
        if (mask := next(object_masks, None)) is not None:
            values = _polygon(job, mask, corners_of((left, top, right, bottom)))
        elif targets.corners is not None:
            values = _corners(job, targets.corners[number])
        elif targets.keypoints is not None:
            values = np.append(values, _keypoints(job, targets.keypoints[number]))
        cells = (f"{value:.7f}".rstrip("0").rstrip(".") for value in values.ravel().tolist())
        yield f"{label} {' '.join(cells)}\n"


def _is_accepted(values: np.ndarray) -> np.ndarray:
    return np.asarray(((values >= -_MARGIN) & (values <= 1 + _MARGIN)).all(axis=-1))


def _keypoints(job: Job, points: np.ndarray) -> np.ndarray:
    is_present, is_inside = points[:, 2] > 0, _is_accepted(points[:, :2])
    cause = "the label is dropped, since YOLO allows no position outside the image"
    job.lose("keypoint", cause, (is_present & ~is_inside).sum())
    return np.where((is_present & is_inside)[:, None], points, 0)


def _corners(job: Job, corners: np.ndarray) -> np.ndarray:
    """Ultralytics checks only the centre and the size of the upright box around them."""
    least, most = corners.min(axis=0), corners.max(axis=0)
    if _is_accepted(np.append((least + most) / 2, most - least)):
        return corners
    job.lose("object", "the corners lie too far outside the image, and were moved to its edge")
    return corners.clip(0, 1)


def _polygon(job: Job, mask: np.ndarray, box: np.ndarray) -> np.ndarray:
    size, rings = mask.shape[::-1], outlines.rings_around(mask)
    if not rings:
        job.lose("object", "the mask is empty, so the box is written as the polygon")
        rings = [box * size]
    if rings[1:]:
        job.lose("object", outlines.JOINED)
    ring = outlines.joined(rings)
    outlines.count_other_box(job, mask, box[[0, 2]].ravel() * (size * 2))
    # Closed, so that four corners do not pass for an oriented box.
    return np.vstack([ring, ring[:1]]) / size
