"""The order of a build's stages, up to the first shard. Each returns new values."""

import dataclasses
from collections.abc import Callable, Mapping

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import File
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.build import classes, placement
from tfds_catsdogs.build.check import Checker
from tfds_catsdogs.build.encoding import Encoder
from tfds_catsdogs.build.plan import Plan, make_plan, statistics
from tfds_catsdogs.build.runners import Runner
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.model.samples import Scan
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
    """Of the source files that the check has already hashed."""

    def manifest(self, build_id: str, files: Mapping[str, int]) -> Manifest:
        sizes = {self.encoder.stored_size(item) for items in self.plan.values() for item in items}
        class_names = list(self.encoder.spec.class_ids)
        return Manifest(
            build_id=build_id,
            task=self.encoder.task,
            layout=self.scan.layout,
            class_names=class_names,
            keypoint_names=self.scan.keypoint_names,
            common_size=min(sizes) if len(sizes) == 1 else None,
            max_pixels=max(height * width for height, width in sizes),
            splits={split: statistics(items, class_names) for split, items in self.plan.items()},
            credit=self.scan.credit,
            notes=self.ledger.notes,
            files=files,
        )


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
    _account_for_the_rest(tree, scan)
    scan = classes.with_classes(scan, config.class_names, ledger)
    task = classes.choose_task(scan, config)
    if len(scan.class_names or ()) > task.most_classes:
        raise DatasetError(
            f"{task} holds at most {task.most_classes} classes. Choose some with class_names."
        )
    facts = runner.check(Checker(limits, config.duplicates != "keep"), scan.samples)
    digests = {
        sample.name: found.digest
        for sample, found in zip(scan.samples, facts, strict=True)
        if found.digest and _is_local_file(sample.picture, listing.files.get(sample.name))
    }
    items = list(placement.sound_items(scan, facts, config, ledger))
    plan = make_plan(items, scan, task, config, ledger, most_per_split)
    return Build(scan, plan, _encoder(items, scan, task, config), ledger, digests)


def _encoder(items: list[Item], scan: Scan, task: Task, config: BuildConfig) -> Encoder:
    class_ids = {name: number for number, name in enumerate(scan.class_names or ())}
    keypoints = (found.keypoints for item in items for found in item.objects)
    keypoint_count = max((len(points) for points in keypoints if points is not None), default=0)
    return Encoder(
        task=task,
        spec=TargetSpec(class_ids, config.image_size, keypoint_count),
        mask_ids={value: class_ids[name] for value, name in scan.mask_values.items()},
        channels=1 if config.color_mode == "grayscale" else 3,
        raw=config.storage == "raw",
        fast_decode=config.fast_decode,
        limits=Limits.of(config.limits),
    )


def _is_local_file(picture: object, listed: File | None) -> bool:
    return listed is not None and picture is listed and "://" not in listed.location


def _account_for_the_rest(tree: Tree, scan: Scan) -> None:
    """Lists as ignored every file that the reader neither used nor spoke of."""
    used = tree.ledger.mentioned()
    used.update(name for sample in scan.samples for name in (sample.name, sample.mask_name))
    rest = [path for path in tree.files if path not in used]
    pictures = set(tree.pictures) if rest else set()
    for path in rest:
        if path in pictures:
            tree.ledger.ignore(path, scan.unclaimed)
        elif has_archive_suffix(path):
            tree.ledger.ignore(path, "an archive inside the source; unpack it to use it")
        else:
            tree.ledger.ignore(path, "not a picture, and not part of this layout")
