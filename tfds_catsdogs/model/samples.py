"""The one record type that every reader yields, in the source's own units."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from tfds_catsdogs.model.credit import Credit

Size = tuple[int, int]
"""Height and width."""
Box = tuple[float, float, float, float]
Source = str | tuple[str, ...]
"""Absolute paths, globs or URLs."""
ValueRange = tuple[float, float] | Literal["per_image"]
"""The values of black and white."""
TaskName = Literal[
    "classification",
    "multi_label",
    "detection",
    "instance_segmentation",
    "keypoints",
    "oriented_boxes",
    "semantic_segmentation",
    "regression",
]
MaskStyle = Literal["ids", "colours", "binary", "nonzero", "alpha_ids", "alpha_binary"]
OBJECT_FLAGS = ("is_crowd", "is_difficult")
VOID = 255
"""In a mask, a pixel that belongs to no class, unless the source lists one for it."""


class Picture(Protocol):
    @property
    def size(self) -> int:
        """Bytes in the source."""

    def load(self) -> bytes | np.ndarray:
        """An encoded image, or uint8 pixels as (height, width, channels)."""


class Place(NamedTuple):
    """Where an annotation is written."""

    path: str
    line: int | None = None
    item: str = ""
    """Its place in formats whose lines mean nothing, such as `annotation 12`."""


class RunLengths(NamedTuple):
    """A mask as alternating runs of 0 and 1, down the columns, as in COCO."""

    size: Size
    counts: list[int]


@dataclasses.dataclass(frozen=True, slots=True)
class Annotation:
    """One object as the source gives it: in pixels, or in fractions of the size when `relative`."""

    label: str
    place: Place
    xyxy: Box
    relative: bool = False
    polygons: tuple[np.ndarray, ...] = ()
    """Rings of x, y."""
    run_lengths: RunLengths | None = None
    keypoints: np.ndarray | None = None
    """Rows of x, y, visibility."""
    corners: np.ndarray | None = None
    """Four rows of x, y."""
    flags: frozenset[str] = frozenset()
    """Those of `OBJECT_FLAGS` that the source sets."""
    number: int = 0
    """Its place among the image's objects as they were read. Fixes and crops go by it."""
    may_pass_edge: bool = False
    """Whether tools let this shape leave the image, as a circle does. It is then clipped."""
    stated_area: float = 0
    """In square pixels, where the source gives it. COCO's scores depend on it."""

    @property
    def has_outline(self) -> bool:
        return bool(self.polygons or self.run_lengths)


@dataclasses.dataclass(frozen=True, slots=True)
class Sample:
    name: str
    """Becomes `image/filename`."""
    picture: Picture
    split: str | None = None
    labels: tuple[str, ...] = ()
    objects: tuple[Annotation, ...] = ()
    mask: Picture | None = None
    mask_name: str = ""
    declared_size: Size | None = None
    """The size on which the annotations say they were drawn."""
    drawn_on_stored_pixels: bool = False
    """Whether the format's tools ignore EXIF orientation."""
    numbers: tuple[float, ...] = ()
    """The target of a regression."""
    group: str = ""
    """Samples of one group stay in one split."""
    is_model_labelled: bool = False

    @property
    def classes(self) -> list[str]:
        return [*self.labels, *(item.label for item in self.objects)]


@dataclasses.dataclass(frozen=True)
class Scan:
    """What a reader found, before any image is decoded."""

    samples: Sequence[Sample]
    task: TaskName
    layout: str
    class_names: Sequence[str] | None = None
    """The source's own list, when it has one."""
    mask_values: Mapping[int, str] = dataclasses.field(default_factory=dict)
    keypoint_names: Sequence[str] = ()
    keypoint_flips: Mapping[str, Sequence[int]] = dataclasses.field(default_factory=dict)
    """For each class where it is known, the keypoint that each becomes in a mirror."""
    credit: Credit = dataclasses.field(default_factory=Credit)
    unclaimed: str = "no annotation names this image"
    """The reason to give for images that no sample uses."""
    mask_style: MaskStyle = "ids"
    target_names: Sequence[str] = ()
    labels_from: str = ""
    """For the summary. By default, the files that hold the objects."""
    splits_from: str = "the names of its folders or files"
    is_merged: bool = False
    """Whether it joins several sources, of which only some may have splits."""
    label_tables: Collection[str] = ()
    """Those that gave the labels, and so may give splits whatever they are called."""
    may_have_split_lists: bool = True
    """False where the user has stated the samples or their splits, which no list may overrule."""


def source_text(source: Source) -> str:
    return source if isinstance(source, str) else ", ".join(source)


def upright_size(stored: Size, orientation: int) -> Size:
    """Also the reverse, since a quarter turn only swaps the sides."""
    return (stored[1], stored[0]) if orientation >= 5 else stored


def hull(points: np.ndarray) -> Box:
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return float(left), float(top), float(right), float(bottom)


def corners_of(xyxy: Box) -> np.ndarray:
    left, top, right, bottom = xyxy
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
