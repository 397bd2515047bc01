"""A checked sample on its way to becoming one stored example."""

import dataclasses

import numpy as np

from tfds_catsdogs.base.files import File
from tfds_catsdogs.base.names import image_and_object
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.samples import Box, Picture, RunLengths, Size


@dataclasses.dataclass(frozen=True, slots=True)
class PlacedObject:
    """A sound object. Every coordinate is a fraction of the upright image's size."""

    label: str
    relative_xyxy: Box
    polygons: tuple[np.ndarray, ...] = ()
    run_lengths: RunLengths | None = None
    """As the source gives them; `Item.mask_turn` makes them upright."""
    keypoints: np.ndarray | None = None
    corners: np.ndarray | None = None
    flags: frozenset[str] = frozenset()
    number: int = 0
    """See `Annotation.number`."""
    stated_area: float = 0
    """See `Annotation.stated_area`."""

    @property
    def area(self) -> float:
        left, top, right, bottom = self.relative_xyxy
        return (right - left) * (bottom - top)


@dataclasses.dataclass(frozen=True, slots=True)
class Item:
    name: str
    picture: Picture
    facts: Facts
    size: Size
    """The size to store."""
    split: str | None = None
    labels: tuple[str, ...] = ()
    objects: tuple[PlacedObject, ...] = ()
    mask: Picture | None = None
    mask_turn: int = 1
    """The EXIF orientation that masks still need."""
    crop: tuple[int, int, int, int] | None = None
    """Left, top, right and bottom, in pixels."""
    numbers: tuple[float, ...] = ()
    fold: int = 0
    """It counts only in train."""
    key: int = 0
    """TFDS sorts a split's records by it."""
    earlier_record: File | None = None
    """A stored example that holds this image, already converted."""
    is_model_labelled: bool = False

    @property
    def original_size(self) -> Size:
        """Upright, and before any resizing."""
        if self.crop:
            left, top, right, bottom = self.crop
            return bottom - top, right - left
        return self.facts.size

    @property
    def image_name(self) -> str:
        """For a crop, that of the image that it is cut from."""
        return image_and_object(self.name)[0] if self.crop else self.name

    @property
    def answer(self) -> frozenset[str] | tuple[float, ...]:
        """What copies must agree on; empty for an unlabelled image."""
        return self.numbers or frozenset(self.classes)

    @property
    def classes(self) -> list[str]:
        return [*self.labels, *(item.label for item in self.objects)]
