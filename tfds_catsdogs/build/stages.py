"""The order of a build's stages, up to the first shard. Each returns new values."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.build import classes, depth, fixing, placement, reuse
from tfds_catsdogs.build.check import Checker
from tfds_catsdogs.build.earlier import Earlier
from tfds_catsdogs.build.encoding import Encoder, by_picture
from tfds_catsdogs.build.plan import Plan, make_plan, statistics
from tfds_catsdogs.build.remembering import Gatherer
from tfds_catsdogs.build.reuse import Recipe
from tfds_catsdogs.build.runners import Runner, items_weight
from tfds_catsdogs.build.scanning import Scanner
from tfds_catsdogs.build.splitting import Splitter
from tfds_catsdogs.imaging import looks
from tfds_catsdogs.model.changes import ID_LENGTH, Answer, Contents, Row, outline_digest
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.facts import FIELDS, Facts
from tfds_catsdogs.model.fixes import AppliedFix
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.model.samples import OBJECT_FLAGS, Scan
from tfds_catsdogs.model.tasks.task import TargetSpec, Task
from tfds_catsdogs.source.listing import Listing
from tfds_catsdogs.store.directory import Directory
from tfds_catsdogs.store.memo import Memo


@dataclasses.dataclass(frozen=True)
class Build:
    """Everything that is known before the first shard is written."""

    scan: Scan
    plan: Plan
    encoder: Encoder
    ledger: Ledger
    digests: Mapping[str, str]
    """Of the source's files, from the very bytes that the build read."""
    fixes: Sequence[AppliedFix]
    scratch: str

    @functools.cached_property
    def recipes(self) -> dict[str, list[Recipe]]:
        picture, target = self.encoder.picture_recipe, self.encoder.target_recipe
        return {
            split: [Recipe(picture(item), target(item)) for item in items]
            for split, items in self.plan.splits.items()
        }

    @functools.cached_property
    def contents(self) -> Contents:
        rows = [_row(item) for items in self.plan.splits.values() for item in items]
        return Contents(rows, list(self.encoder.spec.class_ids))

    def reusable(self, donors: Sequence[Directory], memo: Memo) -> reuse.Reusable:
        recipes = [recipe for found in self.recipes.values() for recipe in found]
        items = (item for found in self.plan.splits.values() for item in found)
        pairs = zip(recipes, items, strict=True)
        converted = (r.picture for r, item in pairs if not self.encoder.keeps_bytes(item))
        return reuse.find(donors, memo, recipes, converted, self.scratch)

    def manifest(
        self, build_id: str, files: Mapping[str, int], checksums: Mapping[str, str]
    ) -> Manifest:
        splits, spec, division = self.plan.splits, self.encoder.spec, self.plan.division
        sizes = {self.encoder.stored_size(item) for items in splits.values() for item in items}
        class_names = list(spec.class_ids)
        flips = [self.scan.keypoint_flips.get(name, ()) for name in class_names]
        return Manifest(
            build_id=build_id,
            task=self.encoder.task,
            layout=self.scan.layout,
            class_names=class_names,
            keypoint_names=self.scan.keypoint_names,
            common_size=min(sizes) if len(sizes) == 1 else None,
            max_pixels=max(height * width for height, width in sizes),
            splits={split: statistics(items, class_names) for split, items in splits.items()},
            credit=self.scan.credit,
            notes=self.ledger.notes,
            files=files,
            checksums=checksums,
            made_splits=[split for split in division.fractions if split in splits],
            keypoint_flips=flips if any(flips) else [],
            dropped_conflicts=self.plan.dropped_conflicts,
            target_names=self.scan.target_names,
            labels_from=self.scan.labels_from,
            splits_from=division.origin,
            fixes=self.fixes,
            object_numbers={
                item.name: [found.number for found in item.objects]
                for items in splits.values()
                for item in items
                if item.objects and item.objects[-1].number >= len(item.objects)
            },
            folds=self.plan.folds,
            fractions=division.fractions,
            value_ranges={
                depth.kind_of(item.facts): item.facts.value_range
                for items in splits.values()
                for item in items
                if item.facts.value_range
            },
        )


def _row(item: Item) -> Row:
    parts: list[object] = list(filter(None, [item.crop, item.facts.mask_outline]))
    for found in item.objects:
        points = (*found.polygons, found.keypoints, found.corners)
        rounded = [np.round(part, 4).tolist() for part in points if part is not None]
        box = [round(float(side), 4) for side in found.relative_xyxy]
        parts.append((found.label, box, rounded, found.run_lengths, sorted(found.flags)))
    answer: Answer = list(item.numbers) if item.numbers else sorted(item.classes)
    picture = item.facts.digest[:ID_LENGTH]
    return Row(item.name, str(item.split), picture, answer, outline_digest(parts))


@dataclasses.dataclass(frozen=True)
class Past:
    """What a build may draw on, beside its source."""

    memo: Memo
    was_built: bool = False
    """Whether this source was, with any options."""
    earlier: Earlier | None = None


def plan_build(
    scanner: Scanner, listing: Listing, runner: Runner, past: Past, most_per_split: int | None
) -> Build:
    config, fixes, scanned = scanner.config, scanner.fixes, scanner.scanned(listing)
    ledger, wanted = scanned.ledger, fixing.classes_to_read(config.class_names, fixes)
    unfixed = classes.with_classes(scanned.scan, wanted, ledger, fixing.class_names_in(fixes))
    unfixed = placement.with_distinct_names(unfixed)
    fixer = fixing.Fixer(fixes, unfixed, config, ledger)
    scan = fixer.scan
    task = classes.choose_task(scan, config)
    if task.name != scan.task:
        scan, unfixed = task.adapted(scan), task.adapted(unfixed)
    if past.earlier and task.has_classes:
        kept = past.earlier.class_list(scan.class_names or (), fixer.renamed, wanted, ledger)
        scan = dataclasses.replace(scan, class_names=kept)
    if len(scan.class_names or ()) > task.most_classes:
        raise DatasetError(
            f"{task} holds at most {task.most_classes} classes. Choose some with class_names."
        )
    samples = unfixed.samples
    gatherer = Gatherer(Checker(Limits.of(config.limits), scan.mask_style), runner, past.memo)
    facts = gatherer.facts(samples, listing, has_past=past.was_built)
    if config.duplicates != "keep" or config.folds or past.earlier:
        facts = gatherer.with_looks(samples, facts)
    facts = depth.with_ranges([s.name for s in samples], facts, config.value_range, ledger)
    sound = list(placement.sound_items(unfixed, facts, config, ledger, fixer.excluded))
    items = fixer.items(sound)
    encoder = _encoder(items, scan, task, config, ledger)
    as_stored = functools.partial(_as_stored, encoder, runner, past.memo)
    splitter = Splitter(scan, task, config, past.earlier, ledger, past.memo)
    plan = make_plan(sound, items, splitter, fixer, most_per_split, as_stored)

    digests = dict(scanned.digests)
    for sample, found in zip(samples, facts, strict=True):
        if found.digest and sample.picture is listing.files.get(sample.name):
            digests[sample.name] = found.digest
        if found.mask_digest and sample.mask is listing.files.get(sample.mask_name):
            digests[sample.mask_name] = found.mask_digest
    return Build(scan, plan, encoder, ledger, digests, fixer.applied, scanner.scratch)


def _encoder(
    items: list[Item], scan: Scan, task: Task, config: BuildConfig, ledger: Ledger
) -> Encoder:
    class_ids = {name: number for number, name in enumerate(scan.class_names or ())}
    objects = [found for item in items for found in item.objects] if task.has_objects else []
    keypoint_count = max((len(o.keypoints) for o in objects if o.keypoints is not None), default=0)
    flags = tuple(flag for flag in OBJECT_FLAGS if any(flag in found.flags for found in objects))
    for flag in flags:
        ledger.note(
            f"objects/{flag} marks {counted(sum(flag in o.flags for o in objects), 'object')}. "
            "Keras and NumPy batches hold them like any other."
        )
    return Encoder(
        task=task,
        spec=TargetSpec(
            class_ids, config.image_size, keypoint_count, len(scan.target_names), flags
        ),
        mask_ids=classes.mask_ids(items, scan.mask_values, class_ids, ledger),
        mask_style=scan.mask_style,
        channels=1 if config.color_mode == "grayscale" else 3,
        raw=config.storage == "raw",
        fast_decode=config.fast_decode,
        limits=Limits.of(config.limits),
    )


def _as_stored(encoder: Encoder, runner: Runner, memo: Memo, items: list[Item]) -> list[Facts]:
    """Each item's digest and look as it will be stored."""
    recipes = {i.name: encoder.picture_recipe(i) for i in items if not encoder.keeps_bytes(i)}
    kind = f"as stored, {looks.KIND} {FIELDS}"
    known = memo.recall(kind, recipes.values())
    if new := [item for item in items if item.name in recipes and recipes[item.name] not in known]:
        runs = list(by_picture(new))
        made = runner.gather("Comparing pictures", encoder.fingerprints, runs, items_weight)
        learnt = {recipes[i.name]: f.to_json().encode() for i, f in zip(new, made, strict=True)}
        memo.keep(kind, learnt)
        known |= learnt
    return [
        Facts.from_json(known[recipes[i.name]]) if i.name in recipes else i.facts for i in items
    ]
