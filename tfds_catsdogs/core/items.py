"""A checked sample on its way to becoming one stored example."""

import dataclasses

from tfds_catsdogs.core.checking import Facts
from tfds_catsdogs.core.labels import classes_in
from tfds_catsdogs.core.samples import Sample, Size


@dataclasses.dataclass(slots=True)
class Item:
    sample: Sample
    """Its objects are placed: relative to the upright picture."""
    facts: Facts
    mask_turn: int
    """The EXIF orientation that masks still need."""
    size: Size
    """The size to store, unless `image_size` overrides it."""
    crop: tuple[int, int, int, int] | None = None
    """Left, top, right and bottom, in pixels."""

    @property
    def classes(self) -> list[str]:
        return classes_in(self.sample)
