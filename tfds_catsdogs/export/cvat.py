"""CVAT for images 1.1: a folder for each split, with `images/` and `annotations.xml`."""

import pathlib
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np

from tfds_catsdogs.base.names import background_in
from tfds_catsdogs.export import outlines
from tfds_catsdogs.export.file_names import safe, without_controls
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.annotations import shapes
from tfds_catsdogs.model.samples import corners_of, hull
from tfds_catsdogs.model.tasks.task import Targets
from tfds_catsdogs.store import rows

_Element = ElementTree.Element


def write(job: Job, path: pathlib.Path) -> str:
    job.require("cvat")
    stored, pictures = job.stored, PictureWriter(job, path)
    if stored.task.has_objects:
        job.note_lost_details("CVAT")
    if stored.task.labels_pixels:
        job.note(
            "CVAT has no class masks, so each class but the background becomes one object. The "
            "export can be built again only for instance segmentation."
        )
    class_names = job.writable_names(stored.class_names, without_controls)
    point_names = list(map(without_controls, stored.keypoint_names))
    marked = rows.model_labelled(stored)
    for split in job.splits:
        root, folder = _document(class_names, point_names), safe(str(split))
        for number, example in enumerate(stored.examples(split)):
            name, (height, width) = pictures.write(f"{folder}/images", example).name, example.size()
            image = _add(root, "image", id=number, name=name, width=width, height=height)
            _draw(image, job, example.targets, class_names, point_names, (width, height))
            for shape in image:
                shape.set("source", "auto" if example.name in marked else "manual")
        ElementTree.indent(root)
        (path / folder).mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(root).write(path / folder / "annotations.xml", "utf-8", True)
    return ""


def _add(parent: _Element, tag: str, text: str | None = None, **attributes: object) -> _Element:
    child = ElementTree.SubElement(parent, tag, {key: str(v) for key, v in attributes.items()})
    child.text = text
    return child


def _document(class_names: Sequence[str], point_names: Sequence[str]) -> _Element:
    root = _Element("annotations")
    _add(root, "version", "1.1")
    task = _add(_add(root, "meta"), "task")
    _add(task, "mode", "annotation")
    labels = _add(task, "labels")
    for name in dict.fromkeys([*class_names, *point_names]):
        label = _add(labels, "label")
        _add(label, "name", name)
        _add(label, "type", "any" if name in class_names else "points")
        _add(label, "attributes")
    return root


def _draw(
    image: _Element,
    job: Job,
    targets: Targets,
    class_names: Sequence[str],
    point_names: Sequence[str],
    sides: tuple[int, int],
) -> None:
    stored = job.stored
    if targets.class_mask is not None:
        for label in targets.labels:
            if stored.class_names[label] != background_in(stored.class_names):
                _add_mask(image, class_names[label], targets.class_mask == label)
        return
    object_masks = iter(targets.object_masks())
    for number, name in enumerate(class_names[label] for label in targets.labels):
        if targets.relative_yxyx is None:
            _add(image, "tag", label=name)
            continue
        xyxy = targets.relative_yxyx[number, [1, 0, 3, 2]] * (sides * 2)
        if (mask := next(object_masks, None)) is not None and mask.any():
            _add_mask(image, name, mask)
            outlines.count_other_box(job, mask, xyxy)
        elif targets.corners is not None:
            _add_turned_box(image, job, name, targets.corners[number] * sides)
        else:
            box = _add_box(image, name, xyxy)
            if mask is not None:
                job.lose("object", "the mask is empty, so only the box is written")
            if targets.keypoints is not None:
                # A skeleton would have to be drawn in the task beforehand. A group needs nothing.
                box.set("group_id", str(number + 1))
                points = targets.keypoints[number] * [*sides, 1]
                for point_name, (x, y, seen) in zip(point_names, points, strict=True):
                    if seen:
                        about = {"occluded": int(seen == 1), "group_id": number + 1}
                        _add(
                            image,
                            "points",
                            None,
                            label=point_name,
                            points=f"{x:.2f},{y:.2f}",
                            **about,
                        )


def _add_box(image: _Element, label: str, xyxy: np.ndarray) -> _Element:
    sides = dict(zip(("xtl", "ytl", "xbr", "ybr"), (f"{side:.2f}" for side in xyxy), strict=True))
    return _add(image, "box", None, label=label, occluded=0, **sides)


def _add_turned_box(image: _Element, job: Job, label: str, corners: np.ndarray) -> None:
    centre, along = corners.mean(0), corners[1] - corners[0]
    radians = float(np.arctan2(along[1], along[0]))
    level = shapes.rotated(corners, centre, -radians)
    xyxy = hull(level)
    if np.abs(level[:, None] - corners_of(xyxy)).max(axis=2).min(axis=1).max() > 0.01:
        job.lose("object", "the box is skewed, and became the rectangle around it")
    box = _add_box(image, label, np.array(xyxy))
    box.set("rotation", f"{np.degrees(radians) % 360:.4f}")


def _add_mask(image: _Element, label: str, mask: np.ndarray) -> None:
    """Its runs go along the rows of its own box."""
    left, top, right, bottom = masks.bounds(mask)
    counts = shapes.run_lengths_of(mask[top:bottom, left:right].T).counts
    place = {"left": left, "top": top, "width": right - left, "height": bottom - top}
    _add(image, "mask", None, label=label, occluded=0, rle=", ".join(map(str, counts)), **place)
