"""Gives back to a scan of an export what only its card holds."""

import dataclasses
import re
from collections.abc import Collection

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.model.samples import Annotation, Sample, Scan, corners_of
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.source.cards import Card
from tfds_catsdogs.source.picture_index import PictureIndex


def restored(scan: Scan, card: Card) -> Scan:
    scan = _with_task(_with_model_marks(scan, card), card)
    if card.targets and len(card.targets) == len(scan.target_names):
        scan = dataclasses.replace(scan, target_names=card.targets)
    if card.classes and TASKS[scan.task].has_classes and not scan.mask_values:
        scan = _with_classes(scan, card)
    if card.keypoints and scan.task == "keypoints":
        scan = _with_keypoints(scan, card)
    if scan.may_have_split_lists:
        splits = splits_of([sample.name for sample in scan.samples], card)
        samples = [dataclasses.replace(s, split=splits.get(s.name, s.split)) for s in scan.samples]
        scan = dataclasses.replace(scan, samples=samples)
    return dataclasses.replace(scan, credit=card.credit)


def split_called(name: str, card: Card) -> str | None:
    """The export's split with which a name begins. A slice's `train[_80%]` is train."""
    start = re.match(r"\w*", name, re.ASCII)
    split = names.standard_split(start[0] if start else "")
    is_known = split in card.splits if card.splits else names.is_split_name(split)
    return split if is_known else None


def splits_of(paths: Collection[str], card: Card) -> dict[str, str]:
    """For each path that lies in the folder of a split, that split."""
    found = {}
    for path in paths:
        top, slash, _ = path.removeprefix(card.folder).partition("/")
        if slash and path.startswith(card.folder) and (split := split_called(top, card)):
            found[path] = split
    # Without a list, class folders that were moved up beside the card would pass for splits.
    return found if card.splits or "train" in found.values() else {}


def _with_model_marks(scan: Scan, card: Card) -> Scan:
    if not card.model_labelled:
        return scan
    index = PictureIndex(sample.name for sample in scan.samples)
    is_all = card.model_labelled == "all"
    marked = set(index.paths if is_all else map(index.get, card.model_labelled))
    samples = [dataclasses.replace(s, is_model_labelled=s.name in marked) for s in scan.samples]
    return dataclasses.replace(scan, samples=samples)


def _with_task(scan: Scan, card: Card) -> Scan:
    """Single tags look like classes, and an oriented box like a polygon or a plain box."""
    objects = [item for sample in scan.samples for item in sample.objects]
    if (card.task, scan.task) == ("multi_label", "classification"):
        return dataclasses.replace(scan, task="multi_label")
    if (card.task, scan.task) == ("instance_segmentation", "detection"):
        is_outlined = any(item.has_outline for item in objects)
        return dataclasses.replace(scan, task="instance_segmentation") if is_outlined else scan
    if (card.task, scan.task, scan.layout) == ("keypoints", "detection", "cvat") and card.keypoints:
        # No image shows a point, so the points' labels passed for classes.
        points = set(card.keypoints) - set(card.classes)
        classes = [name for name in scan.class_names or () if name not in points]
        return dataclasses.replace(scan, task="keypoints", class_names=classes)
    if card.task == "oriented_boxes" and objects and all(map(_may_be_oriented, objects)):
        samples = [
            dataclasses.replace(sample, objects=tuple(map(_oriented, sample.objects)))
            for sample in scan.samples
        ]
        return dataclasses.replace(scan, task="oriented_boxes", samples=samples)
    return scan


def _may_be_oriented(item: Annotation) -> bool:
    has_four_corners = [len(ring) for ring in item.polygons] in ([], [4])
    return has_four_corners and not item.run_lengths and item.keypoints is None


def _oriented(item: Annotation) -> Annotation:
    if item.corners is not None:
        return item
    corners = item.polygons[0] if item.polygons else corners_of(item.xyxy)
    return dataclasses.replace(item, corners=corners, polygons=())


def _with_classes(scan: Scan, card: Card) -> Scan:
    """Classes that were added since the export come last."""
    real = {names.class_name(written): name for name, written in card.written_as.items()}
    samples = [
        dataclasses.replace(
            sample,
            labels=tuple(real.get(label, label) for label in sample.labels),
            objects=tuple(
                dataclasses.replace(item, label=real.get(item.label, item.label))
                for item in sample.objects
            ),
        )
        for sample in scan.samples
    ]
    found = [real.get(name, name) for name in scan.class_names or ()]
    found += names.sorted_classes(name for sample in samples for name in sample.classes)
    # After a rename the old name is gone, and must not come back as an empty class.
    is_edited = not set(found) <= set(card.classes)
    kept = [name for name in card.classes if name in found or not is_edited]
    classes = list(dict.fromkeys([*kept, *found]))
    return dataclasses.replace(scan, samples=samples, class_names=classes)


def _with_keypoints(scan: Scan, card: Card) -> Scan:
    """CVAT's reader knows only the points that some image shows, in the order that it met them."""
    count, own = len(card.keypoints), list(scan.keypoint_names)
    is_by_name = scan.layout == "cvat"
    if is_by_name and set(own) <= set(card.keypoints):
        rows = list(map(card.keypoints.index, own))
        scan = dataclasses.replace(scan, samples=[_in_rows(s, rows, count) for s in scan.samples])
    elif own:
        count = count * (own == card.keypoints)  # Others were edited, and stay.
    sizes = {len(o.keypoints) for s in scan.samples for o in s.objects if o.keypoints is not None}
    if sizes != {count}:
        return scan
    flips = {
        name: order
        for name, order in card.keypoint_flips.items()
        if sorted(order) == list(range(count))
    }
    if not is_by_name:
        flips |= {name: order for name, order in scan.keypoint_flips.items() if name not in flips}
    return dataclasses.replace(scan, keypoint_names=card.keypoints, keypoint_flips=flips)


def _in_rows(sample: Sample, rows: list[int], count: int) -> Sample:
    objects = []
    for item in sample.objects:
        points = np.zeros((count, 3))
        if item.keypoints is not None:
            points[rows] = item.keypoints
        objects.append(dataclasses.replace(item, keypoints=points))
    return dataclasses.replace(sample, objects=tuple(objects))
