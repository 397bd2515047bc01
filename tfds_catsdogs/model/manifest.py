"""What is recorded about a dataset beside its shards. It travels, so it holds no local path."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.model import migration
from tfds_catsdogs.model.credit import Credit
from tfds_catsdogs.model.fixes import AppliedFix
from tfds_catsdogs.model.samples import Size, ValueRange
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import Task

MANIFEST_KEY = "tfds_catsdogs"
"""Its entry in TFDS's `metadata.json`."""

UNLABELLED = "unlabelled"
"""The split for images without a label, where a build makes one."""


@dataclasses.dataclass(frozen=True)
class SplitStatistics:
    """What the adapter and the summary need to know without a pass over the data."""

    examples: int
    class_counts: Sequence[int]
    unlabelled: int
    mixed: int
    """Images with several classes."""
    max_objects: int
    target_ranges: Sequence[Sequence[float]] = ()
    """The least, median and greatest of each number in a regression's target."""
    class_pixels: Sequence[int] = ()
    """For masks. Where they are stored resized, the source's pixels are scaled to that size."""
    model_labelled: int = 0


@dataclasses.dataclass(frozen=True)
class Publication:
    digest: str
    """Of the examples, however they are sharded."""
    options: Mapping[str, str]
    since: str = ""
    """The version before, where `changes` is recorded."""
    changes: Sequence[str] = ()
    """In words: one line, then any dangers."""


def options_to_regroup(is_drawn: bool, is_based_on: bool) -> str:
    """What an option that groups images needs beside it to move them, as the end of advice."""
    return " and resplit=True" * (not is_drawn) + " and no based_on=" * is_based_on


@dataclasses.dataclass(frozen=True)
class Manifest:
    build_id: str
    task: Task
    layout: str
    class_names: Sequence[str]
    keypoint_names: Sequence[str]
    common_size: Size | None
    max_pixels: int
    splits: Mapping[str, SplitStatistics]
    credit: Credit
    notes: Sequence[str]
    files: Mapping[str, int]
    """The size of each file that the build wrote."""
    checksums: Mapping[str, str]
    """The SHA-256 of each of them."""
    made_splits: Sequence[str]
    """Those that the build made, rather than the source."""
    keypoint_flips: Sequence[Sequence[int]]
    """For each class, the keypoint that each becomes in a mirror; empty where it is not known."""
    dropped_conflicts: Sequence[Sequence[str]]
    """Leaks whose copies had different labels. Only one side is stored."""
    target_names: Sequence[str]
    labels_from: str
    splits_from: str
    """With `labels_from`, in words; empty where it was not recorded."""
    fixes: Sequence[AppliedFix]
    object_numbers: Mapping[str, Sequence[int]]
    """What fixes call the stored objects of an image that has lost some."""
    folds: Sequence[int]
    """The examples in each. They lie in train one after another."""
    fractions: Mapping[str, float]
    """Those by which the build made splits."""
    value_ranges: Mapping[str, ValueRange]
    """Black and white in its deep images: in "whole" numbers, and in "float" ones."""
    drawn_splits: Sequence[str] = ()
    """The `made_splits` in which no source and no `based_on` placed an image."""
    is_based_on: bool = False
    published: Publication | None = None

    @property
    def regrouping_needs(self) -> str:
        is_drawn = self.splits.keys() - {UNLABELLED} <= set(self.drawn_splits)
        return options_to_regroup(is_drawn, self.is_based_on)

    @property
    def model_labelled_text(self) -> str:
        """A sentence for whoever gets the dataset; empty if no label came from a model."""
        if not (count := sum(split.model_labelled for split in self.splits.values())):
            return ""
        total = sum(split.examples for split in self.splits.values())
        return f"Model-labelled: {count:,} of {counted(total, 'image')}."

    def to_json(self) -> dict[str, object]:
        fields = {"format": migration.FORMAT, **dataclasses.asdict(self), "task": self.task.name}
        if self.published is None:
            del fields["published"]
        return fields

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], place: str) -> Self:
        fields = migration.current_manifest(stored, place)
        size, published = fields["common_size"], fields.get("published")
        fields.update(
            task=TASKS[fields["task"]],
            common_size=size and tuple(size),
            splits={name: SplitStatistics(**part) for name, part in fields["splits"].items()},
            credit=Credit.from_json(fields["credit"]),
            published=published and Publication(**published),
        )
        return cls(**fields)
