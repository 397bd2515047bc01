"""Settles the task and the one class list that all splits share."""

import collections
from collections.abc import Sequence

from tfds_catsdogs.core import names
from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.ledger import Ledger
from tfds_catsdogs.core.messages import counted, some
from tfds_catsdogs.core.samples import Sample, Scan, Task

ONE_LABEL_CHOICES = (
    "Choose one:\n"
    "  label_from='largest_object'  (build option) labels each picture by its largest object\n"
    "  label_from='object_crops'    (build option) makes one example of each object\n"
    "  label_mode='multi_hot'       marks every class that is in the picture\n"
    "  label_mode='boxes'           keeps the boxes, for a detector"
)


def classes_in(sample: Sample) -> list[str]:
    return [*sample.labels, *(item.label for item in sample.objects)]


def task_of_objects(samples: Sequence[Sample], ledger: Ledger) -> Task:
    """The richest task that the objects support."""
    objects = [item for sample in samples for item in sample.objects]
    if any(item.keypoints is not None for item in objects):
        return Task.KEYPOINTS
    if objects and all(item.corners is not None for item in objects):
        return Task.ORIENTED_BOXES
    outlined = sum(item.has_outline for item in objects)
    if objects and outlined == len(objects):
        return Task.INSTANCE_SEGMENTATION
    if outlined:
        ledger.note(
            f"Only {outlined} of {len(objects)} objects have polygons, so the default task is "
            "detection. task='instance_segmentation' keeps them, and fills the others' boxes."
        )
    return Task.DETECTION


def choose_task(scan: Scan, wanted: str | None, label_from: str | None) -> Task:
    if label_from and not scan.task.has_objects:
        raise DatasetError(
            f"label_from={label_from!r} needs objects, but this source is for {scan.task}. "
            "Leave the option out."
        )
    if label_from:
        return Task.CLASSIFICATION
    if wanted is None or wanted == scan.task:
        return scan.task
    objects = [item for sample in scan.samples for item in sample.objects]
    possible = {scan.task}
    if scan.task != Task.SEMANTIC_SEGMENTATION:
        possible.add(Task.MULTI_LABEL)
        if all(len(set(classes_in(sample))) <= 1 for sample in scan.samples):
            possible.add(Task.CLASSIFICATION)
    if scan.task.has_objects:
        possible.add(Task.DETECTION)
    if any(item.has_outline or item.corners is not None for item in objects):
        possible.add(Task.INSTANCE_SEGMENTATION)
    if wanted not in possible:
        mixed = wanted == Task.CLASSIFICATION and scan.task.has_objects
        raise DatasetError(
            f"task={wanted!r} is not possible: this source holds {scan.task} data. It can give "
            f"{', '.join(sorted(possible))}."
            + (f" Some pictures hold several classes. {ONE_LABEL_CHOICES}" if mixed else "")
        )
    return Task(wanted)


def choose_classes(scan: Scan, wanted: Sequence[str] | None, ledger: Ledger) -> list[str]:
    """The class list. With `wanted`, other classes are taken out of `scan`."""
    found = scan.class_names
    if found is None:
        found = names.sorted_classes(name for s in scan.samples for name in classes_in(s))
    spellings = collections.Counter(map(names.fold, found))
    if wanted is None and (alike := [n for n in found if spellings[names.fold(n)] > 1]):
        ledger.note(f"These differ only in letter case, and were kept apart: {some(alike)}.")
    if wanted is None or not found:
        return list(wanted or found)
    renamed = _match(wanted, found)
    left_out: collections.Counter[str] = collections.Counter()
    kept = []
    for sample in scan.samples:
        if scan.task == Task.CLASSIFICATION and set(sample.labels) - set(renamed):
            ledger.ignore(sample.name, f"its class {sample.labels[0]!r} is not in class_names")
            continue
        left_out.update(name for name in classes_in(sample) if name not in renamed)
        sample.labels = tuple(renamed[name] for name in sample.labels if name in renamed)
        sample.objects = [item for item in sample.objects if item.label in renamed]
        for item in sample.objects:
            item.label = renamed[item.label]
        kept.append(sample)
    scan.samples = kept
    if left_out:
        ledger.note(
            f"class_names leaves out {counted(left_out.total(), 'label')}: {some(left_out)}."
        )
    if scan.mask_values:
        _rename_mask_classes(scan, renamed, ledger)
    return list(wanted)


def _match(wanted: Sequence[str], found: list[str]) -> dict[str, str]:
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


def _rename_mask_classes(scan: Scan, renamed: dict[str, str], ledger: Ledger) -> None:
    background = scan.mask_values[min(scan.mask_values)]
    if left_out := [name for name in scan.mask_values.values() if name not in renamed]:
        if background not in renamed:
            raise DatasetError(f"Add {background!r} to class_names: left-out pixels become it.")
        ledger.note(f"Pixels of {some(left_out)} became {background!r}, as class_names asks.")
    scan.mask_values = {
        value: renamed.get(name) or renamed[background] for value, name in scan.mask_values.items()
    }
