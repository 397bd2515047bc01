"""COCO JSON: a folder for each split, with its images and `_annotations.coco.json`."""

import json
import pathlib
from collections.abc import Iterator

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.export.file_names import safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter
from tfds_catsdogs.layouts.annotations.shapes import run_lengths_of
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample

_DECIMALS = 3


def write(job: Job, path: pathlib.Path) -> str:
    job.require("coco")
    job.mention_lost_flags("COCO", "is_crowd")
    stored, credit, pictures = job.stored, job.card().credit, PictureWriter(job, path)
    if stored.task.name == "oriented_boxes":
        notice("COCO has no oriented boxes, so each is written as a polygon of its four corners.")
    about = {
        "info": {"description": credit.description(), "url": credit.url},
        "licenses": [{"id": 1, "name": credit.license}] if credit.license else [],
        "categories": _categories(stored),
    }
    for split in job.splits:
        images: list[dict[str, object]] = []
        annotations: list[dict[str, object]] = []
        folder = safe(str(split))
        for number, example in enumerate(stored.examples(split), 1):
            height, width = example.size()
            name = pictures.write(folder, example).name
            images.append({"id": number, "file_name": name, "height": height, "width": width})
            for found in _objects(example):
                annotations.append({"id": len(annotations) + 1, "image_id": number, **found})
        document = {**about, "images": images, "annotations": annotations}
        (path / folder).mkdir(parents=True, exist_ok=True)
        (path / folder / "_annotations.coco.json").write_text(json.dumps(document))
    return ""


def _categories(stored: StoredDataset) -> list[dict[str, object]]:
    """Ids count from 1, since many tools keep 0 for the background."""
    extra = {}
    if stored.task.has_sides:
        points = stored.keypoint_names
        extra = {"keypoints": points, "skeleton": []}
        flips = (list(order) for order in stored.manifest.keypoint_flips)
        if any(order not in (sorted(order), names.mirrored_order(points)) for order in flips):
            notice("COCO has no place for which keypoints mirror each other; yolo has.")
    return [
        {"id": number, "name": name, "supercategory": "none", **extra}
        for number, name in enumerate(stored.class_names, 1)
    ]


def _rounded(values: np.ndarray) -> list[float]:
    return np.round(values.astype(float), _DECIMALS).ravel().tolist()


def _objects(example: StoredExample) -> Iterator[dict[str, object]]:
    targets, (height, width) = example.targets, example.size()
    assert targets.relative_yxyx is not None
    masks = iter(targets.object_masks())
    for number, label in enumerate(targets.labels):
        top, left, bottom, right = targets.relative_yxyx[number] * np.array([height, width] * 2)
        box = _rounded(np.array([left, top, right - left, bottom - top]))
        found: dict[str, object] = {"category_id": label + 1, "bbox": box, "area": box[2] * box[3]}
        found["iscrowd"] = targets.flags["is_crowd"][number] if "is_crowd" in targets.flags else 0
        found["segmentation"] = []
        if (mask := next(masks, None)) is not None:
            runs = {"size": [height, width], "counts": _run_lengths(mask)}
            found |= {"segmentation": runs, "area": int(mask.sum())}
        if targets.corners is not None:
            found["segmentation"] = [_rounded(targets.corners[number] * [width, height])]
        if targets.keypoints is not None:
            points = targets.keypoints[number] * [width, height, 1]
            flat = [int(v) if n % 3 == 2 else v for n, v in enumerate(_rounded(points))]
            found |= {"keypoints": flat, "num_keypoints": int((points[:, 2] > 0).sum())}
        yield found


def _run_lengths(mask: np.ndarray) -> str:
    """Exact, unlike polygons. In COCO's string form, which its tools take without converting."""
    counts = run_lengths_of(mask).counts
    text = []
    for number, count in enumerate(counts):
        value, is_more = count - (counts[number - 2] if number > 2 else 0), True
        while is_more:
            group, value = value & 31, value >> 5
            is_more = value != (-1 if group & 16 else 0)
            text.append(chr(48 + group + 32 * is_more))
    return "".join(text)
