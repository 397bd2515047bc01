"""COCO JSON: a folder for each split, with its images and `_annotations.coco.json`."""

import json
import pathlib
from collections.abc import Iterator

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.export import hugging_face, outlines
from tfds_catsdogs.export.file_names import safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.annotations.shapes import run_lengths_of
from tfds_catsdogs.model.tasks.keypoints import USUAL_SHARE_OF_BOX
from tfds_catsdogs.store.dataset import StoredExample

_DECIMALS = 3


def write(job: Job, path: pathlib.Path) -> str:
    job.require("coco")
    job.note_lost_details("COCO", "is_crowd", "area")
    stored, credit, pictures = job.stored, job.card().credit, PictureWriter(job, path)
    if stored.task.name == "oriented_boxes":
        job.note("COCO has no oriented boxes, so each is written as a polygon of its four corners.")
    about = {
        "info": {"description": credit.description(), "url": credit.url},
        "licenses": [{"id": 1, "name": credit.license}] if credit.license else [],
        "categories": _categories(job),
    }
    for split in job.splits:
        images: list[dict[str, object]] = []
        annotations: list[dict[str, object]] = []
        folder, metadata = safe(str(split)), hugging_face.Metadata(stored)
        for number, example in enumerate(stored.examples(split), 1):
            height, width = example.size()
            picture = pictures.write(folder, example)
            metadata.add(picture, example)
            name = picture.name
            images.append({"id": number, "file_name": name, "height": height, "width": width})
            for found in _objects(job, example):
                annotations.append({"id": len(annotations) + 1, "image_id": number, **found})
        document = {**about, "images": images, "annotations": annotations}
        metadata.write(path / folder, "objects")
        (path / folder / "_annotations.coco.json").write_text(json.dumps(document))
    return ""


def _categories(job: Job) -> list[dict[str, object]]:
    """Ids count from 1, since many tools keep 0 for the background."""
    stored, extra = job.stored, {}
    if stored.task.has_sides:
        points = stored.keypoint_names
        extra = {"keypoints": points, "skeleton": []}
        flips = (list(order) for order in stored.manifest.keypoint_flips)
        if any(order not in (sorted(order), names.mirrored_order(points)) for order in flips):
            job.note("COCO has no place for which keypoints mirror each other; yolo has.")
    return [
        {"id": number, "name": name, "supercategory": "none", **extra}
        for number, name in enumerate(stored.class_names, 1)
    ]


def _rounded(values: np.ndarray) -> list[float]:
    return np.round(values.astype(float), _DECIMALS).ravel().tolist()


def _objects(job: Job, example: StoredExample) -> Iterator[dict[str, object]]:
    targets, (height, width) = example.targets, example.size()
    assert targets.relative_yxyx is not None
    object_masks, stated_areas = iter(targets.object_masks()), job.stated_areas(example)
    for number, label in enumerate(targets.labels):
        top, left, bottom, right = targets.relative_yxyx[number] * np.array([height, width] * 2)
        box = _rounded(np.array([left, top, right - left, bottom - top]))
        is_crowd = targets.flags["is_crowd"][number] if "is_crowd" in targets.flags else 0
        found = {"category_id": label + 1, "bbox": box, "iscrowd": is_crowd, "segmentation": []}
        area = box[2] * box[3]
        if (mask := next(object_masks, None)) is not None:
            area = float(mask.sum())
            found["segmentation"] = _run_lengths(mask) if is_crowd else _polygons(job, mask)
        if targets.corners is not None:
            corners = targets.corners[number] * [width, height]
            (x, y), (next_x, next_y) = corners.T, np.roll(corners, -1, axis=0).T
            area = abs(x @ next_y - y @ next_x) / 2
            found["segmentation"] = [_rounded(corners)]
        if targets.keypoints is not None:
            area *= USUAL_SHARE_OF_BOX
            if not stated_areas[number]:
                job.lose("object", f"the area is estimated, as {USUAL_SHARE_OF_BOX} of the box")
            points = targets.keypoints[number] * [width, height, 1]
            is_present = points[:, 2] > 0
            values = _rounded(np.where(is_present[:, None], points, 0))
            found["keypoints"] = [int(v) if n % 3 == 2 else v for n, v in enumerate(values)]
            found["num_keypoints"] = int(is_present.sum())
        yield found | {"area": round(float(stated_areas[number] or area), _DECIMALS)}


def _polygons(job: Job, mask: np.ndarray) -> object:
    """Those that pycocotools paints as this very mask. Training code expects no run lengths."""
    if not (rings := outlines.rings_around(mask)):
        return [[0] * 6]  # It covers nothing. pycocotools fails on an empty list.
    # COCO fills each polygon on its own, so a hole must be part of the one around it.
    if np.array_equal(masks.filled(rings, mask.shape[:2]), mask):
        return [ring.ravel().tolist() for ring in rings]
    if np.array_equal(masks.filled([ring := outlines.joined(rings)], mask.shape[:2]), mask):
        job.lose("object", outlines.JOINED)
        return [ring.ravel().tolist()]
    job.lose("object", "no polygon gives the mask, so it is written as run lengths")
    return _run_lengths(mask)


def _run_lengths(mask: np.ndarray) -> dict[str, object]:
    return {"size": list(mask.shape), "counts": run_lengths_of(mask).counts}
