"""What the packages that handle pixels do for a task, which itself only says what it wants."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tfds_catsdogs.model.items import Item, PlacedObject


class MaskWriter(Protocol):
    """Makes the PNG masks of a build, at the stored size."""

    def class_mask(self, item: Item) -> bytes: ...

    def object_mask(self, item: Item, found: PlacedObject) -> bytes: ...


class Canvas(Protocol):
    """Draws over an image. Coordinates are fractions of its size."""

    def box(self, yxyx: Sequence[float], label: int) -> None: ...

    def outline(self, points: np.ndarray, label: int) -> None: ...

    def point(self, x: float, y: float, label: int, *, hollow: bool) -> None: ...

    def tint(self, mask: np.ndarray, label: int) -> None: ...

    def is_background(self, label: int) -> bool: ...

    def name_area(self, mask: np.ndarray, label: int) -> None: ...
