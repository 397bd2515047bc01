"""Makes one scan of several sources' scans."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.build.classes import renamed, renamed_scan
from tfds_catsdogs.layouts.masks.renumbering import RenumberedMask, ids_by_name
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.credit import Credit
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import Task

Scans = Mapping[str, Scan]


def merged(scans: Scans, config: BuildConfig, ledger: Ledger) -> Scan:
    """Each scan must have its class list."""
    task = _common_task(scans, config, ledger)
    scans = {n: task.adapted(s) if s.task != task.name else s for n, s in scans.items()}
    spelling = _spellings(scans, ledger)
    scans = {name: _respelled(scan, spelling) for name, scan in scans.items()}
    # In order of first appearance, so that next week's source renumbers nothing.
    # Predictions come last, so that adding them shifts no class id.
    ordered = sorted(scans.values(), key=lambda s: all(one.is_model_labelled for one in s.samples))
    classes = list(dict.fromkeys(name for s in ordered for name in s.class_names or ()))
    samples = []
    for source, scan in scans.items():
        own = set(scan.class_names or ())
        ids = ids_by_name(scan.mask_values, classes) if task.labels_pixels else {}
        mask = functools.partial(
            RenumberedMask, style=scan.mask_style, ids=ids, limits=Limits.of(config.limits)
        )
        for sample in _with_splits(source, scan, ledger):
            sample = _prefixed(sample, source)
            if TASKS[scan.task].may_be_unlabelled and not (task.may_be_unlabelled or sample.labels):
                ledger.skip(sample.name, f"it is unlabelled, which {task.title} cannot express")
            else:
                samples.append(dataclasses.replace(sample, mask=sample.mask and mask(sample.mask)))
        if not task.has_one_label and (absent := [c for c in classes if c not in own]):
            ledger.note(f"{source} does not label {some(absent)}, so any in it count as absent.")
    flips = {c: order for scan in scans.values() for c, order in scan.keypoint_flips.items()}
    return Scan(
        samples,
        task.name,
        f"{len(scans)} sources: {some(dict.fromkeys(scan.layout for scan in scans.values()), 3)}",
        classes,
        mask_values=dict(enumerate(classes)) if task.labels_pixels else {},
        keypoint_names=_keypoint_names(scans) if task.has_sides else (),
        keypoint_flips=flips,
        credit=Credit.of_several({name: scan.credit for name, scan in scans.items()}),
        target_names=_target_names(scans),
        labels_from=_each({name: scan.labels_from for name, scan in scans.items()}),
        splits_from=_each(
            {n: s.splits_from for n, s in scans.items() if any(x.split for x in s.samples)}
        ),
        is_merged=True,
    )


def _each(texts: Mapping[str, object]) -> str:
    return some(f"{name}: {text}" for name, text in texts.items())


def _common_task(scans: Scans, config: BuildConfig, ledger: Ledger) -> Task:
    found = {name: TASKS[scan.task] for name, scan in scans.items()}
    tasks = set(found.values())
    if len(tasks) == 1 and not config.task:
        return tasks.pop()

    def suits(task: Task) -> bool:
        return all(found[n] is task or task.can_be_made_from(s, found[n]) for n, s in scans.items())

    boxes, tags = TASKS["detection"], TASKS["multi_label"]
    with_objects = [task for task in tasks if task.has_objects]
    if config.label_from and all(task.has_objects or task.has_one_label for task in tasks):
        return boxes if with_objects else tasks.pop()
    if config.task and suits(wanted := TASKS[config.task]):
        # Objects become labels later, once the bad ones are known.
        return boxes if with_objects and not wanted.has_objects else wanted
    held = ", ".join(f"{name} has {task.title}" for name, task in found.items())
    if not config.task and len(with_objects) == len(tasks):
        ledger.note(f"Only the boxes are kept, since {held}.")
        return boxes
    if not config.task and not with_objects and suits(tags):
        return tags
    possible = [f"task={task.name!r}" for task in TASKS.values() if suits(task)]
    raise DatasetError(
        f"These sources cannot be mixed{f' for task={config.task!r}' if config.task else ''}: "
        f"{held}, and one kind of target cannot stand in for another. "
        + (f"All of them can give {' or '.join(possible)}." if possible else "Build them apart.")
    )


def _spellings(scans: Scans, ledger: Ledger) -> dict[str, str]:
    """`Cat` is another source's `cat`, unless one source has both."""
    lists = [list(scan.class_names or ()) for scan in scans.values()]
    apart: set[str] = set()
    for found in lists:
        folded = sorted(map(names.fold, found))
        apart.update(a for a, b in itertools.pairwise(folded) if a == b)
    first: dict[str, str] = {}
    spelling = {
        name: name if names.fold(name) in apart else first.setdefault(names.fold(name), name)
        for found in lists
        for name in found
    }
    if respelled := [f"{old} as {new}" for old, new in spelling.items() if old != new]:
        ledger.note(f"Classes that differ only in letter case were matched: {some(respelled)}.")
    numbered = [
        n for n, s in scans.items() if s.class_names and all(map(str.isdigit, s.class_names))
    ]
    if len(numbered) > 1:
        ledger.note(
            f"The classes of {some(numbered)} are bare numbers, and were matched by number. Check "
            "that a number means the same in each."
        )
    if numbered and len(numbered) < len(scans):
        ledger.note(
            f"The classes of {some(numbered)} are bare numbers, and match no named class. Name "
            "them with fixes={'rename': {'0': ...}}."
        )
    return spelling


def _with_splits(source: str, scan: Scan, ledger: Ledger) -> Sequence[Sample]:
    """A source that is itself called `train` or `test` is that split."""
    named = names.split_named(source.rpartition("/")[2])
    loose = sum(sample.split is None for sample in scan.samples)
    if not loose or (loose == len(scan.samples) and not named):
        return scan.samples
    split = named if loose == len(scan.samples) else "train"
    ledger.note(f"{source}: Put {counted(loose, 'image')} outside any split into {split}.")
    return [dataclasses.replace(sample, split=sample.split or split) for sample in scan.samples]


def _respelled(scan: Scan, spelling: Mapping[str, str]) -> Scan:
    changed = {old: new for old, new in spelling.items() if old != new}
    samples = [renamed(sample, changed) for sample in scan.samples]
    return renamed_scan(scan, changed, samples, [spelling[c] for c in scan.class_names or ()])


def _prefixed(sample: Sample, source: str) -> Sample:
    objects = tuple(
        dataclasses.replace(found, place=found.place._replace(path=f"{source}/{found.place.path}"))
        for found in sample.objects
    )
    return dataclasses.replace(
        sample,
        name=f"{source}/{sample.name}",
        mask_name=sample.mask_name and f"{source}/{sample.mask_name}",
        objects=objects,
    )


def _keypoint_names(scans: Scans) -> Sequence[str]:
    named = {n: list(s.keypoint_names) for n, s in scans.items() if s.keypoint_names}
    counts = {
        name: max(
            len(o.keypoints) for s in scan.samples for o in s.objects if o.keypoints is not None
        )
        for name, scan in scans.items()
    }
    for found in (counts, named):
        if len(set(map(str, found.values()))) > 1:
            raise DatasetError(
                f"These sources cannot be mixed: their keypoints differ ({_each(found)}). "
                "task='detection' keeps just the boxes."
            )
    return next(iter(named.values()), [])


def _target_names(scans: Scans) -> Sequence[str]:
    found = {name: list(scan.target_names) for name, scan in scans.items()}
    if len({tuple(map(names.fold, titles)) for titles in found.values()}) > 1:
        raise DatasetError(
            f"These sources cannot be mixed: their targets differ ({_each(found)}). Choose the "
            "same columns, in one order, with label_column."
        )
    return next(iter(found.values()))
