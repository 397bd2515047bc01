"""The stages of a build, in order. Each takes the values before it, and returns new ones."""

import collections
import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.build import facts_cache, losses, object_labels, placement, value_ranges
from tfds_catsdogs.build.build_job import Job
from tfds_catsdogs.build.check import Checker, ImageFiles, warn_of_stacks
from tfds_catsdogs.build.plan import Plan, in_stored_order
from tfds_catsdogs.build.scanning import Scanned, scan
from tfds_catsdogs.build.splits import deduplicate, leak_check
from tfds_catsdogs.build.splits.assign_folds import assign_folds, with_no_fold_empty
from tfds_catsdogs.build.splits.assign_splits import Division, Splitter
from tfds_catsdogs.build.splits.baseline import Known
from tfds_catsdogs.build.splits.deduplicate import Deduplicated
from tfds_catsdogs.build.writing.encoding import Encoder, encoder_for, source_views
from tfds_catsdogs.duplicates.groups import Grouping
from tfds_catsdogs.duplicates.members import Member, annotated, from_any
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.tasks import TASKS


def build(job: Job, write: Callable[[Plan], None]) -> Plan:
    source = scan(job)
    facts = _check(job, source)
    items = _place(job, source, facts)
    # The split is that of the source as it is, so that a fix moves no other image.
    items, split = _split(job, source, items)
    unfixed = source.fixer.unfixed(items)
    unfixed = unfixed._replace(items=_labelled(job, source, list(unfixed.items), Ledger()))
    items, encoder = _fix(job, source, items)
    split = split._replace(grouping=split.grouping.relabelled(annotated(items)))
    items, conflicts = _deduplicate(job, source, split, encoder, items)
    _check_splits(job, source, split, items)
    items = _limit(job, split.grouping, items, source.ledger)
    plan = Plan(
        splits=in_stored_order(items),
        scan=source.fixed,
        sources=list(job.listing.parts),
        predecessors=split.known.predecessors,
        grouping=split.grouping,
        encoder=encoder,
        division=split.division,
        has_folds=bool(job.config.folds and items),
        dropped_conflicts=conflicts,
        fixes=source.fixer.applied,
        respelled_fixes=source.fixer.respelled,
        unfixed=unfixed,
        ledger=source.ledger,
        digests=_file_digests(job, source, facts),
    )
    write(plan)
    return plan


def _check(job: Job, source: Scanned) -> list[Facts]:
    """Decodes and hashes each image, since the split depends on content and on what is usable."""
    config, checker = job.config, Checker(job.limits, source.fixed.mask_style)
    images = [ImageFiles(s.name, s.picture, s.mask) for s in source.unfixed.samples]
    facts = facts_cache.facts_of(images, checker, job)
    if config.duplicates != "keep" or config.folds or job.baseline:
        facts = facts_cache.with_fingerprints(images, facts, checker, job)
    warn_of_stacks(source.unfixed.samples, facts, source.fixer.excluded, source.ledger)
    names = [image.name for image in images]
    return value_ranges.with_ranges(names, facts, config.value_range, source.ledger)


def _place(job: Job, source: Scanned, facts: list[Facts]) -> list[Item]:
    """Lays the annotations on the upright images, and leaves out what is unusable."""
    excluded = source.fixer.excluded
    return list(placement.placed_items(source.unfixed, facts, job.config, source.ledger, excluded))


class _Split(NamedTuple):
    division: Division
    grouping: Grouping
    known: Known
    to_predict: set[str]
    """The unlabelled images in the source's own splits, each of which may need a prediction."""


def _split(job: Job, source: Scanned, items: list[Item]) -> tuple[list[Item], _Split]:
    """Gives each image a split and a fold, also those that a later stage will drop."""
    config, baseline = job.config, job.baseline
    departed = baseline.departed(items, job.memo) if baseline else []
    annotations = {one.member: one.annotations for one in departed} | annotated(items)
    viewer = facts_cache.viewer_of(items, list(map(Member.of, items)), source_views)
    if baseline:
        viewer = from_any(viewer, baseline.viewer_of(departed))
    stated = {sample.name: sample.group for sample in source.unfixed.samples if sample.group}
    grouping, known = Grouping(annotations, job.memo, viewer, config.group_by, stated), Known()
    if baseline:
        known = baseline.recognise(items, list(job.listing.parts), departed, grouping)

    labelled = {item.name: item for item in _labelled(job, source, items, Ledger()) or items}
    spare = {item.name for item in items if item.name not in labelled}
    to_predict = set()
    if source.task.may_be_unlabelled:
        to_predict = {name for name, item in labelled.items() if item.split and not item.answer}
    if config.duplicates == "drop":
        spare.update(deduplicate.spare_copies(list(labelled.values()), grouping, to_predict))
    stratified = [labelled.get(item.name, item) for item in items]
    division = Splitter(
        source.fixed, source.task, config, grouping, source.ledger, baseline, known, spare
    ).divide(stratified)

    fold_numbers = [0] * len(items)
    if config.folds and items:
        train = {name for name, split in division.splits.items() if split == "train"}
        counting = train - spare - division.barred.keys()
        fold_numbers = assign_folds(stratified, counting, grouping, config.folds, config.seed)
    items = [
        dataclasses.replace(item, split=division.splits[item.name], fold=fold)
        for item, fold in zip(items, fold_numbers, strict=True)
    ]
    return items, _Split(division, grouping, known, to_predict)


def _labelled(job: Job, source: Scanned, items: list[Item], ledger: Ledger) -> list[Item]:
    if source.task.has_objects or not TASKS[source.fixed.task].has_objects:
        return items
    label_from = job.config.label_from
    return list(object_labels.labelled_by_objects(items, source.task, label_from, ledger))


def _fix(job: Job, source: Scanned, items: list[Item]) -> tuple[list[Item], Encoder]:
    """Applies `fixes=`. The labels are final after that, and with them the stored features."""
    ledger, fixer = source.ledger, source.fixer
    fixer.mention_numbering(items, job.earlier_builds)
    items = fixer.items(items)
    encoder = encoder_for(items, source.fixed, source.task, job.config, ledger)
    losses.require_few_losses(items, job.limits, ledger, source.how_to_state)
    items = fixer.moved(_labelled(job, source, items, ledger))
    if not items:
        raise losses.lack_of("usable images", ledger)
    if source.task.has_classes and not source.fixed.class_names:
        raise losses.lack_of("classes", ledger)
    return items, encoder


def _deduplicate(
    job: Job, source: Scanned, split: _Split, encoder: Encoder, items: list[Item]
) -> Deduplicated:
    """Drops copies as `duplicates=` and `new_images=` ask: of whole images, then as stored."""
    ledger, mode, grouping = source.ledger, job.config.duplicates, split.grouping
    barred = {
        item.name: f"it is new, and a duplicate of, or related to, an image in {held_out}"
        for item in items
        if item.split == "train" and (held_out := split.division.barred.get(item.name))
    }
    items = _without(items, barred, ledger)
    deduplicate.note_conflicts(items, grouping, ledger)
    if mode == "drop":
        spare = deduplicate.spare_copies(items, grouping, split.to_predict)
        splits = {item.name: item.split for item in items}
        leaks = {name for name, kept in spare.items() if splits[name] != splits[kept]}
        reasons = deduplicate.twins_of_leaks(items, leaks, source.task)
        reasons |= {name: f"a duplicate of {kept}" for name, kept in spare.items()}
        items = _without(items, reasons, ledger)
    drops_leaks, conflicts = mode in ("drop", "drop_leaks"), list[list[str]]()
    if drops_leaks:
        members = list(map(Member.of, items))
        items, conflicts = deduplicate.without_leaks(items, members, grouping, source.task, ledger)
    if job.config.label_from == "object_crops":
        # After the split, so that the crops of one image stay on one side.
        items = source.fixer.moved([crop for item in items for crop in object_labels.crops(item)])
    # Resizing and cropping make some images alike that were not.
    if drops_leaks and not all(map(encoder.keeps_bytes, items)):
        members = facts_cache.as_stored(items, encoder, job)
        viewer = facts_cache.viewer_of(items, members, encoder.views)
        grouping = Grouping(annotated(items, members), job.memo, viewer)
        items, more = deduplicate.without_leaks(items, members, grouping, source.task, ledger)
        conflicts += more
    return Deduplicated(items, conflicts)


def _without(items: list[Item], reasons: dict[str, str], ledger: Ledger) -> list[Item]:
    for name, reason in reasons.items():
        ledger.skip(name, reason)
    return [item for item in items if item.name not in reasons]


def _check_splits(job: Job, source: Scanned, split: _Split, items: list[Item]) -> None:
    ledger, task = source.ledger, source.task
    if not items:
        raise losses.lack_of("images that may be stored", ledger)
    moved, drawn = source.fixer.moves, split.division.drawn
    leak_check.warn_of_leaks(items, split.grouping, task, job.config, ledger, moved, drawn)
    splits = {str(item.split) for item in items}
    if "train" not in splits and "train" in {
        *split.division.splits.values(),
        *split.division.fractions,
    }:
        ledger.warn(
            "No image is left in train: all were dropped as duplicates, removed by the fixes, or "
            "held out with related images. Add images, or try resplit=True with duplicates='keep'."
        )
    for name in sorted(splits - {i.split for i in items if i.objects}) if task.has_objects else ():
        ledger.note(f"No image in {name} has an object. Are its annotations missing?")
    present = {name for item in items for name in item.classes}
    if absent := [name for name in source.fixed.class_names or () if name not in present]:
        ledger.note(f"These classes keep their ids but have no examples: {some(absent)}.")


def _limit(job: Job, grouping: Grouping, items: list[Item], ledger: Ledger) -> list[Item]:
    """Cuts a trial build short. That, or what was dropped before, may leave a fold to refill."""
    if job.most_per_split is not None:
        items = _capped(items, job.most_per_split, ledger)
    if job.config.folds and items:
        items = with_no_fold_empty(items, grouping, job.config.folds, job.config.seed)
    return items


def _capped(items: list[Item], most: int, ledger: Ledger) -> list[Item]:
    ledger.note(f"This is a trial build of at most {most} examples a split.")
    kept, counts = [], collections.Counter[str | None]()
    for item in sorted(items, key=lambda item: hashlib.sha256(item.name.encode()).digest()):
        counts[item.split] += 1
        if counts[item.split] <= most:
            kept.append(item)
        else:
            ledger.ignore(item.name, "beyond max_examples_per_split")
    return kept


def _file_digests(job: Job, source: Scanned, facts: Sequence[Facts]) -> dict[str, str]:
    digests, files = dict(source.digests), job.listing.files
    for sample, found in zip(source.unfixed.samples, facts, strict=True):
        if found.digest and sample.picture is files.get(sample.name):
            digests[sample.name] = found.digest
        if found.mask_digest and sample.mask is files.get(sample.mask_name):
            digests[sample.mask_name] = found.mask_digest
    return digests
