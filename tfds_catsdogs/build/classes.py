"""Settles the task and the one class list that all splits share."""

import collections
import dataclasses
from collections.abc import Container, Mapping, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import VOID, Scan
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import ONE_LABEL_CHOICES, Task

_VOID_NAMES = ("void", "ignore", "ignored", "__ignore__", "unlabeled", "unlabelled")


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
            + (f" Some pictures hold several classes. {ONE_LABEL_CHOICES}" if mixed else "")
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
    renamed = _match(wanted, found)
    left_out: collections.Counter[str] = collections.Counter()
    kept = []
    for sample in scan.samples:
        if TASKS[scan.task].has_one_label and set(sample.labels) - set(renamed):
            ledger.ignore(sample.name, f"its class {sample.labels[0]!r} is not in class_names")
            continue
        left_out.update(name for name in sample.classes if name not in renamed)
        labels = tuple(renamed[name] for name in sample.labels if name in renamed)
        objects = tuple(
            dataclasses.replace(item, label=renamed[item.label])
            for item in sample.objects
            if item.label in renamed
        )
        kept.append(dataclasses.replace(sample, labels=labels, objects=objects))
    if left_out:
        ledger.note(
            f"class_names leaves out {counted(left_out.total(), 'label')}: {some(left_out)}."
        )
    mask_values = scan.mask_values and _renamed_values(scan.mask_values, renamed, ledger)
    flips = {renamed[name]: order for name, order in scan.keypoint_flips.items() if name in renamed}
    return dataclasses.replace(
        scan, samples=kept, class_names=wanted, mask_values=mask_values, keypoint_flips=flips
    )


def _without_void(scan: Scan) -> Scan:
    """A class list may name the value that means no class."""
    name = scan.mask_values.get(VOID, "")
    if name.lower() not in _VOID_NAMES:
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
    renamed = {}
    for name in wanted:
        matches = [name] if name in exact else by_fold[names.fold(name)]
        if len(matches) != 1 or matches[0] in renamed:
            raise DatasetError(
                f"class_names has {name!r}, which the source lacks. Choose from {some(found, 30)}."
            )
        renamed[matches[0]] = name
    return renamed


def _renamed_values(
    values: Mapping[int, str], renamed: dict[str, str], ledger: Ledger
) -> dict[int, str]:
    background = values[min(values)]
    if left_out := [name for name in values.values() if name not in renamed]:
        if background not in renamed:
            raise DatasetError(f"Add {background!r} to class_names: left-out pixels become it.")
        ledger.note(f"Pixels of {some(left_out)} became {background!r}, as class_names asks.")
    return {value: renamed.get(name) or renamed[background] for value, name in values.items()}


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
