"""Gives back to a scan of an export what only its card holds."""

import dataclasses
import re
from collections.abc import Iterable

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.annotations.collector import as_oriented
from tfds_catsdogs.model.samples import Annotation, Sample, Scan
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.source.cards import NAME, Card
from tfds_catsdogs.source.picture_index import PictureIndex

_WITH_CLASS_IDS = ("coco", "yolo", "cvat", "TFRecord")
"""The layouts whose own files list the classes in order."""


def restored(scan: Scan, card: Card, ledger: Ledger) -> Scan:
    scan = _with_task(scan, card)
    if card.targets and len(card.targets) == len(scan.target_names):
        scan = dataclasses.replace(scan, target_names=card.targets)
    if card.classes and TASKS[scan.task].has_classes and not scan.mask_values:
        scan = _with_classes(scan, card, ledger)
    if card.keypoints and scan.task == "keypoints":
        scan = _with_keypoints(scan, card)
    if scan.may_have_split_lists:
        splits = splits_of([sample.name for sample in scan.samples], card)
        samples = [dataclasses.replace(s, split=splits.get(s.name, s.split)) for s in scan.samples]
        scan = dataclasses.replace(scan, samples=samples)
    return dataclasses.replace(_with_model_marks(scan, card), credit=card.credit)


def splits_called(given: Iterable[str], card: Card) -> dict[str, str]:
    """The split of each folder or file name that has one. A slice's `train[_80%]` is train."""
    found, unlisted = {}, {}
    for name in set(given):
        start = re.match(r"_?(\w*)", name, re.ASCII)  # Windows allows no folder called `aux`.
        own = names.standard_split(start[1] if start else "")
        if own in card.splits:
            found[name] = own
        elif usual := names.split_named(name) or names.split_in_file_name(name):
            found[name] = usual
        elif not card.splits and names.is_split_name(own):
            unlisted[name] = own
    # Without train, these may be class folders that were moved up beside the card.
    return found | unlisted if "train" in found.values() else found


def splits_of(paths: Iterable[str], card: Card) -> dict[str, str]:
    """For each path that lies in the folder of a split, that split."""
    inside = {
        path: path.removeprefix(card.folder) for path in paths if path.startswith(card.folder)
    }
    tops = {path: rest.partition("/")[0] for path, rest in inside.items() if "/" in rest}
    splits = splits_called(tops.values(), card)
    return {path: splits[top] for path, top in tops.items() if top in splits}


def _with_model_marks(scan: Scan, card: Card) -> Scan:
    if not card.model_labelled:
        return scan
    marked: set[str | None]
    if card.model_labelled == "all":  # A split that was added since is not meant.
        marked = {s.name for s in scan.samples if s.split in card.splits or not card.splits}
    else:
        index = PictureIndex(sample.name for sample in scan.samples)
        marked = set(map(index.get, card.model_labelled))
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
            dataclasses.replace(sample, objects=tuple(map(as_oriented, sample.objects)))
            for sample in scan.samples
        ]
        return dataclasses.replace(scan, task="oriented_boxes", samples=samples)
    return scan


def _may_be_oriented(item: Annotation) -> bool:
    has_four_corners = [len(ring) for ring in item.polygons] in ([], [4])
    return has_four_corners and not item.run_lengths and item.keypoints is None


def _with_classes(scan: Scan, card: Card, ledger: Ledger) -> Scan:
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
    classes = _class_order(list(dict.fromkeys(found)), card, scan.layout)
    if gone := [name for name in card.classes if name not in classes]:
        ledger.note(f"{NAME} lists {some(gone)}, which the files lack. The files' names were used.")
    if moved := [c for n, c in enumerate(card.classes) if c in classes and classes.index(c) != n]:
        ledger.warn(
            f"The classes were edited since the export, so {some(moved)} now have other ids. To "
            f"choose the ids, list all classes in {NAME}, in order."
        )
    return dataclasses.replace(scan, samples=samples, class_names=classes)


def _class_order(found: list[str], card: Card, layout: str) -> list[str]:
    """A class that was renamed since the export keeps its id, and added ones come last."""
    new = [name for name in found if name not in card.classes]
    gone = [name for name in card.classes if name not in found]
    if not new or not gone:
        return [*card.classes, *new]
    if len(new) == len(gone) == 1:
        return [new[0] if name in gone else name for name in card.classes]
    if layout in _WITH_CLASS_IDS:
        return found
    return [name for name in card.classes if name in found] + new


def _with_keypoints(scan: Scan, card: Card) -> Scan:
    """CVAT's reader knows only the points that some image shows, in the order that it met them."""
    count, own = len(card.keypoints), list(scan.keypoint_names)
    is_by_name = scan.layout == "cvat"
    if is_by_name and set(own) <= set(card.keypoints):
        rows = list(map(card.keypoints.index, own))
        scan = dataclasses.replace(scan, samples=[_in_rows(s, rows, count) for s in scan.samples])
    elif own and own != card.keypoints:
        return scan  # They were edited, and stay.
    sizes = {len(o.keypoints) for s in scan.samples for o in s.objects if o.keypoints is not None}
    if sizes != {count}:
        return scan
    flips = {}
    for name in scan.class_names or ():
        read = () if is_by_name else scan.keypoint_flips.get(name, ())
        # Only YOLO states them, so its file may have been corrected. Others go by the names.
        orders = [read if scan.layout == "yolo" else (), card.keypoint_flips.get(name, ()), read]
        orders += [names.mirrored_order(card.keypoints)] * (name not in card.classes)
        flips[name] = next((one for one in orders if sorted(one) == list(range(count))), ())
    return dataclasses.replace(scan, keypoint_names=card.keypoints, keypoint_flips=flips)


def _in_rows(sample: Sample, rows: list[int], count: int) -> Sample:
    objects = []
    for item in sample.objects:
        points = np.zeros((count, 3))
        if item.keypoints is not None:
            points[rows] = item.keypoints
        objects.append(dataclasses.replace(item, keypoints=points))
    return dataclasses.replace(sample, objects=tuple(objects))
