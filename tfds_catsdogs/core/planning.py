"""Turns checked samples into the examples of each split. No picture is read here."""

import collections
import dataclasses
import hashlib
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from tfds_catsdogs.core import geometry, images, names
from tfds_catsdogs.core.checking import Facts
from tfds_catsdogs.core.errors import DatasetError, Fault
from tfds_catsdogs.core.grouping import drop_copies, make_splits
from tfds_catsdogs.core.items import Item
from tfds_catsdogs.core.labels import classes_in
from tfds_catsdogs.core.ledger import Ledger
from tfds_catsdogs.core.limits import Limits
from tfds_catsdogs.core.messages import counted, some
from tfds_catsdogs.core.options import BuildConfig
from tfds_catsdogs.core.samples import Annotation, Sample, Scan, Task


@dataclasses.dataclass
class Plan:
    task: Task
    class_names: list[str]
    splits: dict[str, list[Item]]
    keypoint_count: int

    def statistics(self) -> dict[str, dict[str, Any]]:
        """What the adapter and the summary need to know without a pass over the data."""
        result = {}
        for split, items in self.splits.items():
            counts = collections.Counter(name for item in items for name in item.classes)
            result[split] = {
                "examples": len(items),
                "class_counts": [counts[name] for name in self.class_names],
                "unlabelled": sum(not item.classes for item in items),
                "mixed": sum(len(set(item.classes)) > 1 for item in items),
                "max_objects": max(len(item.sample.objects) for item in items),
            }
        return result


def make_plan(
    scan: Scan,
    facts: Sequence[Facts],
    task: Task,
    class_names: list[str],
    config: BuildConfig,
    ledger: Ledger,
    most_per_split: int | None,
) -> Plan:
    items = list(_sound_items(scan, facts, config, ledger))
    _check_losses(items, Limits.of(config.limits), ledger)
    label_from = getattr(config, "label_from", None)
    if scan.task.has_objects and not task.has_objects:
        items = list(_labelled_by_objects(items, task, label_from, ledger))
    items = drop_copies(items, config, ledger)
    if not items or not class_names:
        lack = "classes" if items else "usable pictures"
        raise DatasetError(f"The source has no {lack}.{_examples(ledger)} Check the source.")
    make_splits(items, config, ledger)
    if label_from == "object_crops":
        # After the split, so that the crops of one picture stay on one side.
        items = [crop for item in items for crop in _crops(item)]

    splits = collections.defaultdict(list)
    for item in items:
        if item.crop is None and not task.has_objects:
            item.sample.objects = []
        splits[str(item.sample.split)].append(item)
    if most_per_split is not None:
        ledger.note(f"This is a trial build of at most {most_per_split} examples a split.")
        for members in splits.values():
            members.sort(key=lambda item: hashlib.sha256(item.sample.name.encode()).digest())
            for item in members[most_per_split:]:
                ledger.ignore(item.sample.name, "beyond max_examples_per_split")
            del members[most_per_split:]
    for split, members in splits.items():
        if task.has_objects and not any(item.classes for item in members):
            ledger.note(f"No picture in {split} has an object. Are its annotations missing?")
    present = {name for item in items for name in item.classes}
    if absent := [name for name in class_names if name not in present]:
        ledger.note(f"These classes keep their ids but have no examples: {some(absent)}.")
    keypoints = [o.keypoints for item in items for o in item.sample.objects]
    return Plan(
        task,
        class_names,
        {split: splits[split] for split in names.in_split_order(splits) if splits[split]},
        max((len(points) for points in keypoints if points is not None), default=0),
    )


def _sound_items(
    scan: Scan, facts: Sequence[Facts], config: BuildConfig, ledger: Ledger
) -> Iterator[Item]:
    frame = getattr(config, "annotation_frame", "auto")
    seen: collections.Counter[str] = collections.Counter()
    for sample, found in zip(scan.samples, facts, strict=True):
        seen[sample.name] += 1
        if seen[sample.name] > 1:
            sample.name = f"{sample.name}#{seen[sample.name]}"
        try:
            if found.fault:
                raise Fault(found.fault)
            turn = geometry.annotation_turn(sample, found, frame, ledger)
            if sample.objects:
                sample.objects = geometry.place_objects(sample, found, turn, ledger)
            if sample.mask:
                geometry.check_mask(sample, found, turn, scan.mask_values, ledger)
                sample.labels = tuple({scan.mask_values[v]: None for v in found.mask_values})
        except Fault as fault:
            ledger.fault(fault.path or sample.name, fault.cause)
            if fault.path:
                ledger.skip(sample.name, f"its mask {posixpath.basename(fault.path)} is unusable")
            ledger.lost_pictures += 1
            continue
        item = Item(sample, found, turn, config.image_size or found.size)
        repairs = list(found.repairs)
        while item.size[0] * item.size[1] > images.MOST_DECODABLE_PIXELS:
            item.size = (-(-item.size[0] // 2), -(-item.size[1] // 2))
            repairs.append("halved in size, since TensorFlow cannot decode over 178 megapixels")
        if repairs:
            ledger.repair(sample.name, "; ".join(repairs))
        yield item


def _examples(ledger: Ledger) -> str:
    shown = [f"\n  {entry['path']}: {entry['reason']}" for entry in ledger.skipped[:5]]
    return f" For example:{''.join(shown)}\n" if shown else ""


def _check_losses(items: list[Item], limits: Limits, ledger: Ledger) -> None:
    losses = [
        ("files", ledger.lost_pictures, len(items)),
        ("objects", ledger.lost_objects, sum(len(item.sample.objects) for item in items)),
    ]
    for what, bad, good in losses:
        if limits.too_many_bad(bad, bad + good):
            raise DatasetError(
                f"{bad} of {bad + good} {what} are bad, more than {limits.max_bad_fraction:.0%}, "
                f"so the source is probably damaged or misread.{_examples(ledger)}"
                "Fix the source, or accept the loss with limits={'max_bad_fraction': 1}."
            )


def _area(item: Annotation) -> float:
    left, top, right, bottom = item.xyxy
    return (right - left) * (bottom - top)


def _labelled_by_objects(
    items: list[Item], task: Task, label_from: str | None, ledger: Ledger
) -> Iterator[Item]:
    empty = 0
    for item in items:
        sample = item.sample
        if task == Task.CLASSIFICATION and not sample.objects:
            ledger.skip(sample.name, "it has no object to take a label from")
            empty += 1
            continue
        if label_from == "largest_object":
            sample.labels = (max(sample.objects, key=_area).label,)
        else:
            sample.labels = tuple(dict.fromkeys(classes_in(sample)))
        if label_from != "object_crops":
            sample.objects = []
        yield item
    if empty:
        ledger.note(f"Left out {counted(empty, 'picture')} without an object to give a label.")


def _crops(item: Item) -> Iterator[Item]:
    height, width = item.facts.size
    for number, found in enumerate(item.sample.objects):
        left, top = min(round(found.xyxy[0] * width), width - 1), round(found.xyxy[1] * height)
        top = min(top, height - 1)
        right = max(round(found.xyxy[2] * width), left + 1)
        bottom = max(round(found.xyxy[3] * height), top + 1)
        name = f"{item.sample.name}#object{number}"
        sample = Sample(name, item.sample.picture, item.sample.split, (found.label,))
        yield Item(sample, item.facts, 1, (bottom - top, right - left), (left, top, right, bottom))
