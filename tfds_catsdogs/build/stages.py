"""The order of a build's stages, up to the first shard. Each returns new values."""

import dataclasses
import functools
from collections.abc import Callable, Mapping

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.build import classes, depth, placement
from tfds_catsdogs.build.check import Checker
from tfds_catsdogs.build.encoding import Encoder, by_picture
from tfds_catsdogs.build.plan import Plan, make_plan, statistics
from tfds_catsdogs.build.runners import Runner, items_weight
from tfds_catsdogs.formats.split_lists import with_owners_splits
from tfds_catsdogs.imaging import images
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.model.samples import OBJECT_FLAGS, Scan
from tfds_catsdogs.model.tasks.task import TargetSpec, Task
from tfds_catsdogs.source.archives import has_archive_suffix
from tfds_catsdogs.source.listing import Listing
from tfds_catsdogs.source.tree import Tree


@dataclasses.dataclass(frozen=True)
class Build:
    """Everything that is known before the first shard is written."""

    scan: Scan
    plan: Plan
    encoder: Encoder
    ledger: Ledger
    digests: Mapping[str, str]
    """Of the source's files, from the very bytes that the build read."""

    def manifest(
        self, build_id: str, files: Mapping[str, int], checksums: Mapping[str, str]
    ) -> Manifest:
        splits, spec = self.plan.splits, self.encoder.spec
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
            made_splits=self.plan.made_splits,
            keypoint_flips=flips if any(flips) else [],
            dropped_conflicts=self.plan.dropped_conflicts,
            target_names=self.scan.target_names,
            labels_from=self.scan.labels_from or self._annotation_files(),
            splits_from=self.plan.splits_from,
        )

    def _annotation_files(self) -> str:
        objects = (found for sample in self.scan.samples for found in sample.objects)
        return some(dict.fromkeys(found.place.path for found in objects), 2) or self.scan.layout


def plan_build(
    read: Callable[[Tree], Scan],
    listing: Listing,
    config: BuildConfig,
    runner: Runner,
    scratch: str,
    most_per_split: int | None,
) -> Build:
    limits = Limits.of(config.limits)
    ledger = Ledger(strict=config.on_error == "raise")
    tree = Tree(listing, limits, ledger, scratch)
    scan = read(tree)
    if config.finds_split_lists:
        scan = with_owners_splits(tree, scan)
    _account_for_the_rest(tree, scan)
    scan = classes.with_classes(scan, config.class_names, ledger)
    task = classes.choose_task(scan, config)
    if task.name != scan.task:
        scan = task.adapted(scan)
    if len(scan.class_names or ()) > task.most_classes:
        raise DatasetError(
            f"{task} holds at most {task.most_classes} classes. Choose some with class_names."
        )
    samples = scan.samples
    checker = Checker(limits, config.duplicates != "keep", scan.mask_style)
    files = [(sample.picture, sample.mask) for sample in samples]
    facts = runner.gather("Checking pictures", checker, files, lambda pair: pair[0].size)
    facts = depth.with_ranges([s.name for s in samples], facts, config.value_range, ledger)
    items = list(placement.sound_items(scan, facts, config, ledger))
    encoder = _encoder(items, scan, task, config, ledger)
    as_stored = functools.partial(_as_stored, encoder, runner)
    plan = make_plan(items, scan, task, config, ledger, most_per_split, as_stored)

    digests = {
        path: d for path, d in tree.digests.items() if tree.files[path] is listing.files.get(path)
    }
    for sample, found in zip(samples, facts, strict=True):
        if found.digest and sample.picture is listing.files.get(sample.name):
            digests[sample.name] = found.digest
    return Build(scan, plan, encoder, ledger, digests)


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


def _as_stored(encoder: Encoder, runner: Runner, items: list[Item]) -> list[Facts]:
    """Each item's digest and signature as it will be stored."""
    runs = list(by_picture(item for item in items if not encoder.keeps_bytes(item)))
    if not runs:
        return [item.facts for item in items]
    changed = iter(runner.gather("Comparing pictures", encoder.fingerprints, runs, items_weight))
    return [item.facts if encoder.keeps_bytes(item) else next(changed) for item in items]


def _account_for_the_rest(tree: Tree, scan: Scan) -> None:
    """Lists as ignored every file that the reader neither used nor spoke of."""
    used = tree.ledger.mentioned()
    used.update(name for sample in scan.samples for name in (sample.name, sample.mask_name))
    rest = [path for path in tree.files if path not in used]
    pictures = set(tree.pictures) if rest else set()
    for path in rest:
        if path in pictures:
            tree.ledger.ignore(path, scan.unclaimed)
        elif names.suffix(path) in images.RAW_SUFFIXES:
            tree.ledger.skip(path, images.RAW_CAUSE)
        elif has_archive_suffix(path):
            tree.ledger.ignore(path, "an archive inside the source; unpack it to use it")
        else:
            tree.ledger.ignore(path, "not a picture, and not part of this layout")
