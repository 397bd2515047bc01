"""Settles the task and the one class list that all splits share."""

import collections
import dataclasses
from collections.abc import Container, Mapping, Sequence
from typing import TypeVar

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import VOID, Sample, Scan
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import ONE_LABEL_CHOICES, Task

T = TypeVar("T", Sample, Item)
Renaming = Mapping[str, str | None]
"""The new name of each class that changes; None drops it."""


def renamed(thing: T, renaming: Renaming) -> T:
    if not renaming or renaming.keys().isdisjoint(thing.classes):
        return thing
    labels = dict.fromkeys(filter(None, (renaming.get(name, name) for name in thing.labels)))
    objects = [
        dataclasses.replace(found, label=label)
        for found in thing.objects
        if (label := renaming.get(found.label, found.label))
    ]
    return dataclasses.replace(thing, labels=tuple(labels), objects=tuple(objects))


def renamed_scan(
    scan: Scan,
    renaming: Renaming,
    samples: Sequence[Sample],
    class_names: Sequence[str],
    background: str | None = None,
) -> Scan:
    """With these samples and classes, and the rest renamed to match them.

    The pixels of a dropped class become `background`. Without one they are void.
    """
    values = {value: renaming.get(c, c) or background for value, c in scan.mask_values.items()}
    flips = {renaming.get(name, name): order for name, order in scan.keypoint_flips.items()}
    return dataclasses.replace(
        scan,
        samples=samples,
        class_names=class_names,
        mask_values={value: name for value, name in values.items() if name},
        keypoint_flips={name: order for name, order in flips.items() if name},
    )


def choose_task(scan: Scan, config: BuildConfig) -> Task:
    found = TASKS[scan.task]
    if config.label_from and not found.has_objects:
        raise DatasetError(
            f"label_from={config.label_from!r} needs objects, but this source is for {found}. "
            "Leave the option out."
        )
    if config.label_from:
        return TASKS["classification"]
    wanted = TASKS[config.task or scan.task]
    if wanted is not found and not wanted.can_be_made_from(scan, found):
        possible = [t.name for t in TASKS.values() if t is found or t.can_be_made_from(scan, found)]
        mixed = wanted.has_one_label and found.has_objects
        raise DatasetError(
            f"task={wanted.name!r} is not possible: this source holds {found} data. It can give "
            f"{', '.join(sorted(possible))}."
            + (f" Some images hold several classes. {ONE_LABEL_CHOICES}" if mixed else "")
        )
    return wanted


def with_classes(
    scan: Scan, wanted: Sequence[str] | None, ledger: Ledger, optional: Container[str] = ()
) -> Scan:
    """With `wanted`, other classes are left out. The source may lack those in `optional`."""
    scan = _without_void(scan)
    found = scan.class_names
    if found is None:
        found = names.sorted_classes(name for sample in scan.samples for name in sample.classes)
    spellings = collections.Counter(map(names.likeness_key, found))
    if wanted is None and (alike := [n for n in found if spellings[names.likeness_key(n)] > 1]):
        ledger.note(
            "These differ only in letter case, width or trailing punctuation, and were kept "
            f"apart: {some(alike)}."
        )
    if wanted is None or not found:
        return dataclasses.replace(scan, class_names=wanted or found)
    wanted = [name for name in wanted if name in found or name not in optional]
    renaming = dict.fromkeys(found) | _match(wanted, found)
    left_out: collections.Counter[str] = collections.Counter()
    kept = []
    for sample in scan.samples:
        unwanted = [name for name in sample.classes if not renaming.get(name)]
        if unwanted and TASKS[scan.task].has_one_label:
            ledger.ignore(sample.name, f"its class {unwanted[0]!r} is not in class_names")
        else:
            left_out.update(unwanted)
            kept.append(renamed(sample, renaming))
    if left_out:
        ledger.note(
            f"class_names leaves out {counted(left_out.total(), 'label')}: {some(left_out)}."
        )
    background = _for_left_out_pixels(scan.mask_values, renaming, ledger)
    return renamed_scan(scan, renaming, kept, wanted, background)


def _without_void(scan: Scan) -> Scan:
    """A class list may name the value that means no class."""
    name = scan.mask_values.get(VOID, "")
    if name.lower() not in vocabulary.VOID_CLASSES:
        return scan
    values = {value: other for value, other in scan.mask_values.items() if value != VOID}
    class_names = [other for other in scan.class_names or () if other != name]
    return dataclasses.replace(scan, mask_values=values, class_names=class_names)


def _match(wanted: Sequence[str], found: Sequence[str]) -> dict[str, str]:
    """The user's name for each class of the source that they chose."""
    exact = set(found)
    by_fold = collections.defaultdict(list)
    for name in found:
        by_fold[names.fold(name)].append(name)
    chosen = {}
    for name in wanted:
        matches = [name] if name in exact else by_fold[names.fold(name)]
        if len(matches) != 1 or matches[0] in chosen:
            raise DatasetError(
                f"class_names has {name!r}, which the source lacks. Choose from {some(found, 30)}."
            )
        chosen[matches[0]] = name
    return chosen


def _for_left_out_pixels(
    values: Mapping[int, str], renaming: Renaming, ledger: Ledger
) -> str | None:
    """The class of the lowest value, if `class_names` leaves any out."""
    if not (left_out := [name for name in values.values() if not renaming.get(name)]):
        return None
    background = values[min(values)]
    if background in left_out:
        raise DatasetError(f"Add {background!r} to class_names: left-out pixels become it.")
    ledger.note(f"Pixels of {some(left_out)} became {background!r}, as class_names asks.")
    return renaming[background]


def mask_ids(
    items: Sequence[Item], values: Mapping[int, str], class_ids: Mapping[str, int], ledger: Ledger
) -> dict[int, int]:
    """The stored id of each value in the source's masks."""
    ids = {value: class_ids[name] for value, name in values.items()}
    present = {value for item in items for value in item.facts.mask_values}
    if not (void := present - ids.keys()):  # Beside 255, the values of classes that fixes drop.
        return ids
    if void == {VOID} and len(values) > 1 and present <= {VOID, min(values)}:
        raise DatasetError(
            f"The masks hold only {some(sorted(present))}, so {VOID} seems to be a class rather "
            f"than void, but the class list has only {some(values)}. Give {VOID} a name there."
        )
    ledger.note(f"{VOID} in the masks is void, and no class. Give the loss ignore_class={VOID}.")
    return ids | dict.fromkeys(void, VOID)
