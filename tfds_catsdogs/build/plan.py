"""Turns items into the examples of each split."""

import collections
import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from tfds_catsdogs.base import names, tfds_private
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.build import copies
from tfds_catsdogs.build.fixing import Fixer
from tfds_catsdogs.build.splitting import Division, Splitter
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.manifest import SplitStatistics
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import Task


@dataclasses.dataclass(frozen=True)
class Plan:
    splits: Mapping[str, Sequence[Item]]
    """Each in stored order."""
    division: Division
    dropped_conflicts: Sequence[Sequence[str]]
    folds: Sequence[int]


def make_plan(
    unfixed: list[Item],
    items: list[Item],
    splitter: Splitter,
    fixer: Fixer,
    most_per_split: int | None,
    as_stored: Callable[[list[Item]], list[Facts]],
) -> Plan:
    scan, task, config = splitter.scan, splitter.task, splitter.config
    ledger, memo = splitter.ledger, splitter.memo
    _check_losses(items, Limits.of(config.limits), ledger)
    items, _ = _to_split(items, splitter, ledger)
    if not items or (task.has_classes and not scan.class_names):
        lack = "classes" if items else "usable pictures"
        raise DatasetError(f"The source has no {lack}.{_examples(ledger)} Check the source.")
    # The split is that of the source as it is, so that a fix moves no other picture.
    unfixed, keepers = (items, {}) if fixer.is_idle else _to_split(unfixed, splitter, Ledger())
    division = splitter.divide(unfixed or items)
    items = fixer.moved([_placed(item, division.splits, keepers.get(item.name)) for item in items])
    drops_leaks, conflicts = config.duplicates in ("drop", "drop_leaks"), []
    if drops_leaks:
        sealed = copies.without_leaks(items, [item.facts for item in items], ledger, memo)
        items, conflicts = sealed.items, sealed.conflicts
    if config.label_from == "object_crops":
        # After the split, so that the crops of one picture stay on one side.
        items = fixer.moved([crop for item in items for crop in _crops(item)])
    # Resizing and cropping make some pictures alike that were not.
    if drops_leaks and (stored := as_stored(items)) != [item.facts for item in items]:
        sealed = copies.without_leaks(items, stored, ledger, memo)
        items, conflicts = sealed.items, conflicts + sealed.conflicts
    if most_per_split is not None:
        ledger.note(f"This is a trial build of at most {most_per_split} examples a split.")
        items = [
            i for part in _by_split(items).values() for i in _capped(part, most_per_split, ledger)
        ]
    items, folds = splitter.folded(items) if config.folds and items else (items, [])

    plan = {
        split: tfds_private.shuffled(split, members, lambda item: item.key)
        for split, members in _by_split(items).items()
    }
    for split, members in plan.items():
        if task.has_objects and not any(item.classes for item in members):
            ledger.note(f"No picture in {split} has an object. Are its annotations missing?")
    present = {name for item in items for name in item.classes}
    if absent := [name for name in scan.class_names or () if name not in present]:
        ledger.note(f"These classes keep their ids but have no examples: {some(absent)}.")
    return Plan(plan, division, conflicts, folds)


def _to_split(
    items: list[Item], splitter: Splitter, ledger: Ledger
) -> tuple[list[Item], dict[str, Item]]:
    task, config = splitter.task, splitter.config
    if TASKS[splitter.scan.task].has_objects and not task.has_objects:
        items = list(_labelled_by_objects(items, task, config.label_from, ledger))
    return copies.without_copies(items, config.duplicates, task, ledger, splitter.memo)


def _placed(item: Item, splits: Mapping[str, str], keeper: Item | None) -> Item:
    """A picture that only a fix brought back goes where its copy was."""
    stand_in = keeper and keeper.split == item.split and splits[keeper.name]
    split = splits.get(item.name) or stand_in or item.split or "train"
    return item if split == item.split else dataclasses.replace(item, split=split)


def _by_split(items: Sequence[Item]) -> dict[str, list[Item]]:
    splits = collections.defaultdict(list)
    for item in items:
        splits[str(item.split)].append(item)
    return {split: splits[split] for split in names.in_split_order(splits)}


def statistics(items: Sequence[Item], class_names: Sequence[str]) -> SplitStatistics:
    classes = [item.classes for item in items]
    counts = collections.Counter(name for found in classes for name in found)
    numbers = [item.numbers for item in items if item.numbers]
    return SplitStatistics(
        examples=len(items),
        class_counts=[counts[name] for name in class_names],
        unlabelled=sum(not item.answer for item in items),
        mixed=sum(len(set(found)) > 1 for found in classes),
        max_objects=max(len(item.objects) for item in items),
        target_ranges=np.percentile(numbers, [0, 50, 100], axis=0).T.tolist() if numbers else [],
    )


def _capped(items: list[Item], most: int, ledger: Ledger) -> list[Item]:
    ranked = sorted(items, key=lambda item: hashlib.sha256(item.name.encode()).digest())
    for item in ranked[most:]:
        ledger.ignore(item.name, "beyond max_examples_per_split")
    return ranked[:most]


def _examples(ledger: Ledger) -> str:
    shown = [f"\n  {entry['path']}: {entry['reason']}" for entry in ledger.skipped[:5]]
    return f" For example:{''.join(shown)}\n" if shown else ""


def _check_losses(items: list[Item], limits: Limits, ledger: Ledger) -> None:
    losses = [
        ("files", len(ledger.lost_pictures), len(items)),
        ("objects", ledger.lost_objects, sum(len(item.objects) for item in items)),
    ]
    for what, bad, good in losses:
        # Without any picture the build fails anyway; without any object it would not.
        is_total = what == "objects" and bad and not good and limits.max_bad_fraction < 1
        if is_total or limits.too_many_bad(bad, bad + good):
            raise DatasetError(
                f"{bad} of {bad + good} {what} are bad, more than {limits.max_bad_fraction:.0%}, "
                f"so the source is probably damaged or misread.{_examples(ledger)}"
                "Fix the source, or accept the loss with limits={'max_bad_fraction': 1}."
            )


def _labelled_by_objects(
    items: list[Item], task: Task, label_from: str | None, ledger: Ledger
) -> Iterator[Item]:
    empty = 0
    for item in items:
        if item.labels:  # From a fix, or from a source without objects.
            yield item
            continue
        if task.has_one_label and not item.objects:
            ledger.skip(item.name, "it has no object to take a label from")
            empty += 1
            continue
        labels = tuple(dict.fromkeys(item.classes))
        if label_from == "largest_object":
            labels = (max(item.objects, key=lambda found: found.area).label,)
        objects = item.objects if label_from == "object_crops" else ()
        yield dataclasses.replace(item, labels=labels, objects=objects)
    if empty:
        ledger.note(f"Left out {counted(empty, 'picture')} without an object to give a label.")


def _crops(item: Item) -> Iterator[Item]:
    height, width = item.facts.size
    if not item.objects:
        yield item
    for found in item.objects:
        x_min, y_min, x_max, y_max = found.relative_xyxy
        left, top = min(round(x_min * width), width - 1), min(round(y_min * height), height - 1)
        right, bottom = max(round(x_max * width), left + 1), max(round(y_max * height), top + 1)
        yield dataclasses.replace(
            item,
            name=f"{item.name}#object{found.number}",
            size=(bottom - top, right - left),
            labels=(found.label,),
            objects=(),
            crop=(left, top, right, bottom),
        )
