"""The shape of a report. It is a plain dict, ready for JSON."""

from typing import NotRequired, TypedDict

from tfds_catsdogs.base.ledger import Entry
from tfds_catsdogs.model.fixes import AppliedFix
from tfds_catsdogs.model.samples import TaskName

Groups = list[list[str]]
"""Pictures that belong together, by their `image/filename`."""
MissingClass = TypedDict("MissingClass", {"split": str, "class": str})


class Spread(TypedDict):
    min: float
    median: float
    max: float


class SplitCounts(TypedDict):
    examples: int
    unlabelled: int
    class_counts: dict[str, int]
    class_pixels: NotRequired[dict[str, int]]


class Imbalance(TypedDict):
    ratio: float
    largest: str
    smallest: str


class BoxStatistics(TypedDict):
    count: int
    per_image: Spread
    images_without_objects: int
    relative_area: Spread
    aspect_ratio: Spread
    tiny: list[str]
    repeated: list[str]


class Outlier(TypedDict):
    path: str
    score: float


class Mislabelled(Outlier):
    label: str
    suggested: str
    object: NotRequired[int]


class NotChecked(TypedDict):
    check: str
    reason: str
    ran: bool
    """Whether it ran on the rest."""


class Report(TypedDict):
    name: str
    task: TaskName
    class_names: list[str]
    splits: dict[str, SplitCounts]
    notes: list[str]
    leaks: Groups
    label_conflicts: Groups
    duplicates: Groups
    shared_names: Groups
    likely_mislabelled: list[Mislabelled]
    outliers: list[Outlier]
    unmatched_fixes: list[AppliedFix]
    similar_classes: Groups
    missing_classes: list[MissingClass]
    imbalance: Imbalance | None
    blank: list[str]
    dark: list[str]
    blurred: list[str]
    odd_sizes: list[str]
    skipped: list[Entry]
    repaired: list[Entry]
    ignored: list[Entry]
    exact_duplicates: Groups
    sizes: dict[str, Spread]
    boxes: BoxStatistics | None
    targets: dict[str, dict[str, Spread]]
    """For a regression: by target, then by split."""
    labels_from: str
    splits_from: str
    fixes: list[AppliedFix]
    not_checked: list[NotChecked]
    model: str | None
