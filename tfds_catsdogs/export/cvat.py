"""CVAT for images 1.1: a folder for each split, with `images/` and `annotations.xml`."""

import pathlib
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np

from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.base.names import background_in
from tfds_catsdogs.export.file_names import safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter
from tfds_catsdogs.export.voc import xml_text
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.annotations import shapes
from tfds_catsdogs.model.tasks.task import Targets
from tfds_catsdogs.store import rows
from tfds_catsdogs.store.dataset import StoredDataset

_Element = ElementTree.Element


def write(job: Job, path: pathlib.Path) -> str:
    job.require("cvat")
    stored, pictures = job.stored, PictureWriter(job, path)
    if stored.task.has_objects:
        job.mention_lost_flags("CVAT")
    if stored.task.name == "oriented_boxes":
        notice("CVAT's boxes are rectangles, so a skewed one becomes the rectangle around it.")
    if stored.task.labels_pixels:
        notice("CVAT has no class masks, so each class but the background becomes one object.")
    class_names = job.spelled(stored.class_names, xml_text)
    point_names = list(map(xml_text, stored.keypoint_names))
    marked = rows.model_labelled(stored)
    for split in job.splits:
        root, folder = _document(class_names, point_names), safe(str(split))
        for number, example in enumerate(stored.examples(split)):
            name, (height, width) = pictures.write(f"{folder}/images", example).name, example.size()
            image = _add(root, "image", id=number, name=name, width=width, height=height)
            _draw(image, stored, example.targets, class_names, point_names, (width, height))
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
    stored: StoredDataset,
    targets: Targets,
    class_names: Sequence[str],
    point_names: Sequence[str],
    sides: tuple[int, int],
) -> None:
    if targets.class_mask is not None:
        for label in targets.labels:
            if stored.class_names[label] != background_in(stored.class_names):
                _add_mask(image, class_names[label], targets.class_mask == label)
        return
    object_masks = iter(targets.object_masks())
    for number, name in enumerate(class_names[label] for label in targets.labels):
        if targets.relative_yxyx is None:
            _add(image, "tag", label=name)
        elif (mask := next(object_masks, None)) is not None and mask.any():
            _add_mask(image, name, mask)
        elif targets.corners is not None:
            _add_turned_box(image, name, targets.corners[number] * sides)
        else:
            box = _add_box(image, name, targets.relative_yxyx[number, [1, 0, 3, 2]] * (sides * 2))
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


def _add_turned_box(image: _Element, label: str, corners: np.ndarray) -> None:
    centre, along = corners.mean(0), corners[1] - corners[0]
    radians = float(np.arctan2(along[1], along[0]))
    level = shapes.rotated(corners, centre, -radians)
    box = _add_box(image, label, np.append(level.min(0), level.max(0)))
    box.set("rotation", f"{np.degrees(radians) % 360:.2f}")


def _add_mask(image: _Element, label: str, mask: np.ndarray) -> None:
    """Its runs go along the rows of its own box."""
    left, top, right, bottom = masks.bounds(mask)
    counts = shapes.run_lengths_of(mask[top:bottom, left:right].T).counts
    place = {"left": left, "top": top, "width": right - left, "height": bottom - top}
    _add(image, "mask", None, label=label, occluded=0, rle=", ".join(map(str, counts)), **place)
