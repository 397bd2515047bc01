"""What every task answers."""

import abc
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar, Literal, TypeAlias

import numpy as np
import tensorflow_datasets as tfds

from tfds_catsdogs.base.tfds_private import Record
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import Scan, Size, TaskName
from tfds_catsdogs.model.tasks.services import Canvas, MaskWriter

LabelMode = Literal["int", "categorical", "binary", "multi_hot", "boxes", "mask", "float"]
ONE_LABEL: tuple[LabelMode, ...] = ("int", "categorical", "binary")
MaskReader = Callable[[bytes], np.ndarray]
Feature: TypeAlias = tfds.features.FeatureConnector

ONE_LABEL_CHOICES = (
    "Choose one:\n"
    "  label_from='largest_object'  (build option) labels each image by its largest object\n"
    "  label_from='object_crops'    (build option) makes one example of each object\n"
    "  label_mode='multi_hot'       marks every class that is in the image\n"
    "  label_mode='boxes'           keeps the boxes, for a detector"
)


@dataclasses.dataclass(frozen=True)
class TargetSpec:
    """What one build's targets have in common."""

    class_ids: Mapping[str, int]
    image_size: Size | None
    keypoint_count: int
    target_count: int
    object_flags: tuple[str, ...]
    """Those that some object has."""

    def class_label(self) -> Feature:
        return tfds.features.ClassLabel(names=list(self.class_ids))

    @property
    def mask_shape(self) -> tuple[int | None, int | None, int]:
        height, width = self.image_size or (None, None)
        return height, width, 1


@dataclasses.dataclass(frozen=True)
class Targets:
    """A stored example's targets, in NumPy."""

    labels: list[int]
    """The class of the image, its classes, its objects' classes, or those in its mask."""
    numbers: tuple[float, ...] = ()
    relative_yxyx: np.ndarray | None = None
    keypoints: np.ndarray | None = None
    corners: np.ndarray | None = None
    flags: Mapping[str, list[int]] = dataclasses.field(default_factory=dict)
    """0 or 1 for each object, by the names in `OBJECT_FLAGS`."""
    class_mask: np.ndarray | None = None
    object_masks: Callable[[], Iterable[np.ndarray]] = tuple
    """Decodes them one at a time, since each is as large as the image."""


class Task(abc.ABC):
    """Stock TFDS features only, so that the data opens without this package."""

    name: ClassVar[TaskName]
    key: ClassVar[str]
    """The stored feature that holds the target."""
    label_modes: ClassVar[tuple[LabelMode, ...]]
    """The default comes first."""
    has_objects: ClassVar[bool] = False
    part_columns: ClassVar[dict[str, str]] = {}
    """What each object has beside its box and class: its name in a batch, and as stored."""
    has_one_label: ClassVar[bool] = False
    has_classes: ClassVar[bool] = True
    unlabelled_as: ClassVar[str] = ""
    """What stands for a missing target. If nothing does, an image without one shows no class."""
    labels_pixels: ClassVar[bool] = False
    has_sides: ClassVar[bool] = False
    """Whether a mirror changes what parts of the target are called."""
    most_classes: ClassVar[float] = float("inf")

    def __str__(self) -> str:
        return self.name

    @property
    def title(self) -> str:
        return self.name.replace("_", " ")

    @property
    def may_be_unlabelled(self) -> bool:
        return bool(self.unlabelled_as)

    @property
    def simplest_label_mode(self) -> LabelMode:
        """For `load_data`, whose callers expect what `keras.datasets` gives."""
        return self.label_modes[0]

    @abc.abstractmethod
    def can_be_made_from(self, scan: Scan, found: "Task") -> bool:
        """Whether a source that was read for the task `found` also supports this one."""

    def adapted(self, scan: Scan) -> Scan:
        """A scan that was read for another task, with what this one takes from it."""
        return scan

    @abc.abstractmethod
    def feature(self, spec: TargetSpec) -> Feature: ...

    @abc.abstractmethod
    def encode(self, item: Item, spec: TargetSpec, masks: MaskWriter) -> object:
        """The value of `feature`."""

    @abc.abstractmethod
    def decode(self, record: Record, class_count: int, read_mask: MaskReader) -> Targets: ...

    def draw(self, targets: Targets, canvas: Canvas) -> None:  # noqa: B027
        """By default nothing: the caption names the classes."""
