"""One build, from a listing to the facts that are stored beside the shards."""

import dataclasses
from collections.abc import Callable
from typing import Any

from tfds_catsdogs.core import labels
from tfds_catsdogs.core.archives import has_archive_suffix
from tfds_catsdogs.core.checking import Checker
from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.examples import Schema
from tfds_catsdogs.core.files import File
from tfds_catsdogs.core.ledger import Ledger
from tfds_catsdogs.core.limits import Limits
from tfds_catsdogs.core.listing import Listing
from tfds_catsdogs.core.options import BuildConfig
from tfds_catsdogs.core.planning import Plan, make_plan
from tfds_catsdogs.core.runners import BeamRunner, LocalRunner
from tfds_catsdogs.core.samples import Scan, Task
from tfds_catsdogs.core.store import FORMAT
from tfds_catsdogs.core.tree import Tree


@dataclasses.dataclass
class Build:
    """Everything that is known before the first shard is written."""

    scan: Scan
    plan: Plan
    schema: Schema
    ledger: Ledger
    runner: LocalRunner | BeamRunner
    digests: dict[str, str]
    """Of the source files that the check has already hashed."""

    def manifest(self, build_id: str) -> dict[str, Any]:
        """It travels with the shards, so it holds no local path."""
        fixed = self.schema.image_size
        sizes = {fixed or item.size for items in self.plan.splits.values() for item in items}
        return {
            "format": FORMAT,
            "build_id": build_id,
            "task": self.plan.task.value,
            "layout": self.scan.layout,
            "class_names": self.plan.class_names,
            "keypoint_names": self.scan.keypoint_names,
            "common_size": min(sizes) if len(sizes) == 1 else None,
            "max_pixels": max(height * width for height, width in sizes),
            "splits": self.plan.statistics(),
            "credit": dataclasses.asdict(self.scan.credit),
            "notes": self.ledger.notes,
        }


def plan_build(
    read: Callable[[Tree], Scan],
    listing: Listing,
    config: BuildConfig,
    runner: LocalRunner | BeamRunner,
    scratch: str,
    most_per_split: int | None,
) -> Build:
    limits = Limits.of(config.limits)
    ledger = Ledger(strict=config.on_error == "raise")
    tree = Tree(listing, limits, ledger, scratch)
    scan = read(tree)
    _account_for_the_rest(tree, scan)
    class_names = labels.choose_classes(scan, config.class_names, ledger)
    task = labels.choose_task(
        scan, getattr(config, "task", None), getattr(config, "label_from", None)
    )
    if task == Task.SEMANTIC_SEGMENTATION and len(class_names) > 256:
        raise DatasetError("Masks hold at most 256 classes. Choose some with class_names.")

    facts = runner.check(Checker(limits, config.duplicates != "keep"), scan.samples)
    digests = {
        sample.name: found.digest
        for sample, found in zip(scan.samples, facts, strict=True)
        if found.digest and _is_local_file(sample.picture, listing.files.get(sample.name))
    }
    plan = make_plan(scan, facts, task, class_names, config, ledger, most_per_split)
    class_ids = {name: number for number, name in enumerate(class_names)}
    schema = Schema(
        task=task,
        class_ids=class_ids,
        mask_ids={value: class_ids[name] for value, name in scan.mask_values.items()},
        keypoint_count=plan.keypoint_count,
        image_size=config.image_size,
        channels=1 if config.color_mode == "grayscale" else 3,
        raw=config.storage == "raw",
        fast_decode=config.fast_decode,
        limits=limits,
    )
    return Build(scan, plan, schema, ledger, runner, digests)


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
