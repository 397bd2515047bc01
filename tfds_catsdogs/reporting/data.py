"""The shape of a report. It is a plain dict, ready for JSON."""

from typing import Literal, NotRequired, TypedDict

from tfds_catsdogs.base.ledger import Entry
from tfds_catsdogs.model.fixes import AppliedFix
from tfds_catsdogs.model.samples import TaskName

Groups = list[list[str]]
"""Images that belong together, by their `image/filename`."""
Told = Literal["class", "split"]
Cue = Literal["corners", "brightness", "greyness", "size", "aspect ratio", "file format"]
Problem = Literal["tiny", "coincides", "out of line", "empty mask"]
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
    is_weak: bool
    object: NotRequired[int]


class OddAnnotation(TypedDict):
    path: str
    object: NotRequired[int]
    problem: Problem
    detail: str
    other: NotRequired[int]
    """The object with which it coincides."""


def target_of(entry: Mislabelled | OddAnnotation) -> str:
    """As a fix names it."""
    return entry["path"] + (f"#object{entry['object']}" if "object" in entry else "")


class Shortcut(TypedDict):
    tells: Told
    cue: Cue
    among: list[str]
    accuracy: float
    chance: float
    typical: dict[str, str]
    examples: dict[str, list[str]]


class CommonFlaw(TypedDict):
    flaw: str
    classes: list[str]
    of: int
    """The images in those classes."""
    paths: list[str]


class Leaked(TypedDict):
    copies: int
    relatives: int
    """Of any kind, so it includes the copies."""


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
    related_leaks: Groups
    shortcuts: list[Shortcut]
    label_conflicts: Groups
    duplicates: Groups
    shared_names: Groups
    odd_annotations: list[OddAnnotation]
    likely_copies: Groups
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
    common_flaws: list[CommonFlaw]
    skipped: list[Entry]
    repaired: list[Entry]
    ignored: list[Entry]
    exact_duplicates: Groups
    related: Groups
    leaked: dict[str, Leaked]
    """For each held-out split, how many of its images have one in train."""
    suggested_group_by: str | None
    sizes: dict[str, Spread]
    boxes: BoxStatistics | None
    targets: dict[str, dict[str, Spread]]
    """For a regression: by target, then by split."""
    labels_from: str
    splits_from: str
    fixes: list[AppliedFix]
    reviewed: dict[str, Groups]
    """By check, the findings whose images or objects are all listed under `keep`."""
    not_checked: list[NotChecked]
    model: str | None
    model_revision: str | None
