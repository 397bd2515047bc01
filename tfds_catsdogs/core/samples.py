"""The one record type that every reader yields."""

import dataclasses
import enum
from typing import NamedTuple, Protocol

import numpy as np

from tfds_catsdogs.core.files import File

Size = tuple[int, int]
"""Height and width."""
Box = tuple[float, float, float, float]


class Task(enum.StrEnum):
    CLASSIFICATION = "classification"
    MULTI_LABEL = "multi_label"
    DETECTION = "detection"
    INSTANCE_SEGMENTATION = "instance_segmentation"
    KEYPOINTS = "keypoints"
    ORIENTED_BOXES = "oriented_boxes"
    SEMANTIC_SEGMENTATION = "semantic_segmentation"

    @property
    def has_objects(self) -> bool:
        return self not in (Task.CLASSIFICATION, Task.MULTI_LABEL, Task.SEMANTIC_SEGMENTATION)


class Picture(Protocol):
    @property
    def size(self) -> int:
        """Bytes in the source."""

    def load(self) -> bytes | np.ndarray:
        """An encoded picture, or uint8 pixels as (height, width, channels)."""


class Origin(NamedTuple):
    """Where an annotation is written."""

    path: str
    line: int | None = None
    item: str = ""
    """Its place in formats whose lines mean nothing, such as `annotation 12`."""


class RunLengths(NamedTuple):
    """A mask as alternating runs of 0 and 1, down the columns, as in COCO."""

    size: Size
    counts: list[int]


@dataclasses.dataclass(slots=True)
class Annotation:
    """One object. All its coordinates are pixels, or fractions of the size when `relative`."""

    label: str
    origin: Origin
    xyxy: Box
    relative: bool = False
    polygons: tuple[np.ndarray, ...] = ()
    """Rings of x, y."""
    run_lengths: RunLengths | None = None
    keypoints: np.ndarray | None = None
    """Rows of x, y, visibility."""
    corners: np.ndarray | None = None
    """Four rows of x, y."""

    @property
    def has_outline(self) -> bool:
        return bool(self.polygons or self.run_lengths)


@dataclasses.dataclass(slots=True)
class Sample:
    name: str
    """Becomes `image/filename`."""
    picture: Picture
    split: str | None = None
    labels: tuple[str, ...] = ()
    objects: list[Annotation] = dataclasses.field(default_factory=list)
    mask: File | None = None
    mask_name: str = ""
    declared_size: Size | None = None
    """The size on which the annotations say they were drawn."""
    drawn_on_stored_pixels: bool = False
    """Whether the format's tools ignore EXIF orientation."""


@dataclasses.dataclass(frozen=True)
class Credit:
    title: str = ""
    url: str = ""
    version: str = ""
    license: str = ""
    provider: str = ""

    def description(self) -> str:
        if self == Credit():
            return ""
        parts = [
            (self.title or "A Roboflow export") + (self.version and f", version {self.version}"),
            self.provider and f"Provided by {self.provider}",
            self.url and f"Source: {self.url}",
            f"Licence: {self.license or 'unknown'}",
        ]
        return ". ".join(filter(None, parts[:2])) + ".\n\n" + "\n\n".join(filter(None, parts[2:]))

    def citation(self) -> str:
        if not self.title and not self.url:
            return ""
        fields = {"title": self.title, "url": self.url, "note": self.license}
        lines = [f"  {key} = {{{value}}}," for key, value in fields.items() if value]
        return "\n".join(["@misc{roboflow_export,", *lines, "  publisher = {Roboflow}", "}"])


@dataclasses.dataclass
class Scan:
    """What a reader found, before any picture is decoded."""

    samples: list[Sample]
    task: Task
    layout: str
    class_names: list[str] | None = None
    """The source's own list, when it has one."""
    mask_values: dict[int, str] = dataclasses.field(default_factory=dict)
    keypoint_names: list[str] = dataclasses.field(default_factory=list)
    credit: Credit = Credit()
    unclaimed: str = "no annotation names this picture"
    """The reason to give for pictures that no sample uses."""


def hull(points: np.ndarray) -> Box:
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return float(left), float(top), float(right), float(bottom)


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
