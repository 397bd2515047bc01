"""What the packages that handle pixels do for a task, which itself only says what it wants."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tfds_catsdogs.model.items import Item, PlacedObject

if TYPE_CHECKING:
    import tensorflow as tf

Columns = dict[str, "tf.Tensor"]
"""One example or batch in tf.data, by column name, in fixed shapes."""


class MaskWriter(Protocol):
    """Makes the PNG masks of a build, at the stored size."""

    def class_mask(self, item: Item) -> bytes: ...

    def object_mask(self, item: Item, found: PlacedObject) -> bytes: ...


class Graph(Protocol):
    """Makes columns in tf.data, fitted to the picture's output size."""

    def label(self, label: "tf.Tensor") -> Columns:
        """From one class id."""

    def numbers(self, values: "tf.Tensor") -> Columns: ...

    def classes(self, labels: "tf.Tensor") -> Columns:
        """From a list of ids: several marks or its one label, as the label mode asks."""

    def classes_in_mask(self, png: "tf.Tensor") -> Columns: ...

    def class_mask(self, png: "tf.Tensor") -> Columns: ...

    def merged_mask(self, pngs: "tf.Tensor", labels: "tf.Tensor") -> Columns:
        """One mask from all objects, in which 0 is the background."""

    def objects(self, parts: Columns) -> Columns:
        """From rows of `labels`, `boxes` and any of `keypoints`, `corners` and PNG `masks`."""


class Canvas(Protocol):
    """Draws over a picture. Coordinates are fractions of its size."""

    def box(self, yxyx: Sequence[float], label: int) -> None: ...

    def outline(self, points: np.ndarray, label: int) -> None: ...

    def point(self, x: float, y: float, label: int, *, hollow: bool) -> None: ...

    def tint(self, mask: np.ndarray, label: int) -> None: ...

    def name_area(self, mask: np.ndarray, label: int) -> None: ...
