"""The stored features, and the second pass, which makes one TFDS example of each item."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.tfds_private import KeyedExample
from tfds_catsdogs.build.check import checksum_of
from tfds_catsdogs.imaging import images, masks
from tfds_catsdogs.model.items import Item, PlacedObject
from tfds_catsdogs.model.samples import Picture, Size
from tfds_catsdogs.model.tasks.task import TargetSpec, Task

_LOSSY_KINDS = ("JPEG", "WEBP", "AVIF", "HEIF")
# A converted photo above this size would be several times larger as PNG.
_LOSSLESS_UP_TO_PIXELS = 1_000_000
# The keys and lengths in a record, with room to spare.
_MOST_FRAMING_BYTES = 256


@dataclasses.dataclass(frozen=True)
class Encoder:
    task: Task
    spec: TargetSpec
    mask_ids: Mapping[int, int]
    """The stored id of each pixel value in the source's masks."""
    channels: int
    raw: bool
    fast_decode: bool
    limits: Limits

    def features(self) -> tfds.features.FeaturesDict:
        shape = (*(self.spec.image_size or (None, None)), self.channels)
        return tfds.features.FeaturesDict(
            {
                "image": (
                    tfds.features.Tensor(shape=shape, dtype=np.uint8, encoding="bytes")
                    if self.raw
                    else tfds.features.Image(shape=shape)
                ),
                "image/filename": tfds.features.Text(),
                self.task.key: self.task.feature(self.spec),
            }
        )

    def stored_size(self, item: Item) -> Size:
        return self.spec.image_size or item.size

    def keeps_bytes(self, item: Item) -> bool:
        facts = item.facts
        return (
            not (self.raw or facts.repairs or item.crop)
            and facts.kind in ("JPEG", "PNG")
            and item.size == facts.size
            and (self.channels == 3 or facts.is_grey)
        )

    def record_bytes(self, item: Item) -> tuple[int, int] | None:
        """The least and most that the item's record takes; None if only encoding would tell."""
        target = self.task.most_bytes(item, self.spec)
        if target is None or not (self.raw or self.keeps_bytes(item)):
            return None
        height, width = self.stored_size(item)
        least = height * width * self.channels if self.raw else item.facts.byte_count
        least += len(item.name.encode())
        return least, least + target + _MOST_FRAMING_BYTES

    def example(self, item: Item) -> KeyedExample:
        try:
            return item.name, {
                "image": self._image(item, self.stored_size(item)),
                "image/filename": item.name,
                self.task.key: self.task.encode(item, self.spec, self),
            }
        except Fault as fault:
            raise DatasetError(f"{item.name}: {fault.cause}. Run the build again.") from fault

    def _image(self, item: Item, size: Size) -> bytes | np.ndarray:
        data = _load_unchanged(item.picture, item.facts.checksum)
        if self.keeps_bytes(item):
            return data
        if item.crop:
            image = images.decode(data, self.limits).crop(item.crop)
            image = image.resize(size[::-1], Image.Resampling.BILINEAR)
        else:
            margin = 2 if self.spec.image_size else 1
            at_least = (size[0] * margin, size[1] * margin) if self.fast_decode else None
            image = images.decode(data, self.limits, size=size, at_least=at_least)
        if self.channels == 1 or self.raw:
            image = image.convert("L" if self.channels == 1 else "RGB")
        if self.raw:
            return np.asarray(image).reshape(*size, self.channels)
        large = size[0] * size[1] > _LOSSLESS_UP_TO_PIXELS
        resized = self.spec.image_size not in (None, item.facts.size)
        lossy = item.facts.kind in _LOSSY_KINDS and (large or resized)
        return images.encode(image, lossy=lossy)

    def class_mask(self, item: Item) -> bytes:
        assert item.mask is not None
        data = bytes(_load_unchanged(item.mask, item.facts.mask_checksum))
        lookup = np.zeros(max(self.mask_ids) + 1, np.uint8)
        lookup[list(self.mask_ids)] = list(self.mask_ids.values())
        ids = lookup[masks.read_ids(data, self.limits)]
        return masks.encode(masks.fitted(ids, item.mask_turn, self.stored_size(item)))

    def object_mask(self, item: Item, found: PlacedObject) -> bytes:
        return masks.encode(masks.object_mask(found, item.mask_turn, self.stored_size(item)))


def _load_unchanged(picture: Picture, checksum: int) -> bytes | np.ndarray:
    data = picture.load()
    if checksum_of(data) != checksum:
        raise Fault("it changed after it was checked")
    return data
