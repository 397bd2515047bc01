"""The stored features, and how an item becomes one TFDS example."""

import contextlib
import dataclasses
import hashlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.files import File
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import TRUSTED, Limits
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.base.tfds_private import Example, KeyedExample
from tfds_catsdogs.build import classes
from tfds_catsdogs.build.check import load_unchanged, needing_memory
from tfds_catsdogs.duplicates import close_look, fingerprints
from tfds_catsdogs.imaging import images, masks
from tfds_catsdogs.imaging.decoding import decode
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.items import Item, PlacedObject
from tfds_catsdogs.model.samples import OBJECT_FLAGS, VOID, MaskStyle, Scan, Size
from tfds_catsdogs.model.tasks.task import TargetSpec, Task

_BILINEAR = Image.Resampling.BILINEAR
_LOSSY_KINDS = ("JPEG", "WEBP", "AVIF", "HEIF")
# A converted photo above this size would be several times larger as PNG.
_LOSSLESS_UP_TO_PIXELS = 1_000_000


@dataclasses.dataclass(frozen=True)
class Encoder:
    task: Task
    spec: TargetSpec
    mask_ids: Mapping[int, int]
    """The stored id of each pixel value in the source's masks."""
    mask_style: MaskStyle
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

    def only_copies(self, items: Iterable[Item]) -> bool:
        """Whether their examples take no decoding or drawing."""
        draws_masks = self.task.labels_pixels or "masks" in self.task.part_columns
        return not draws_masks and all(map(self.keeps_bytes, items))

    def examples(self, items: Sequence[Item]) -> list[KeyedExample]:
        """Of items from one image."""
        with _named_faults(items[0]):
            return [
                (
                    item.key,
                    {
                        "image": image,
                        "image/filename": item.name,
                        self.task.key: self.task.encode(item, self.spec, self),
                    },
                )
                for item, image in zip(items, self._images(items), strict=True)
            ]

    def fingerprints(self, items: Sequence[Item]) -> list[Facts]:
        """The digests and fingerprints that the report will find in what is stored."""
        with _named_faults(items[0]):
            return [
                Facts(
                    hashlib.sha256(bytes(image)).hexdigest(),
                    fingerprint=fingerprints.fingerprint_of(image, TRUSTED),
                )
                for image in self._images(items)
            ]

    def views(self, items: Sequence[Item]) -> list[bytes]:
        """For a close look at what is stored."""
        with _named_faults(items[0]):
            return list(map(close_look.view_of, self._images(items)))

    def _images(self, items: Sequence[Item]) -> Iterator[bytes | np.ndarray]:
        first = items[0]
        if all(item.earlier_record for item in items):
            yield from (
                self._earlier_image(item.earlier_record) for item in items if item.earlier_record
            )
            return
        data = load_unchanged(first.picture, first.facts.checksum)
        if self.keeps_bytes(first):
            yield data
        elif first.crop:
            whole = decode(data, self.limits, value_range=first.facts.value_range)
            for item in items:
                size = self.stored_size(item)[::-1]
                yield self._encoded(item, whole.crop(item.crop).resize(size, _BILINEAR))
        else:
            size, margin = self.stored_size(first), 2 if self.spec.image_size else 1
            at_least = (size[0] * margin, size[1] * margin) if self.fast_decode else None
            span = first.facts.value_range
            image = decode(data, self.limits, size=size, at_least=at_least, value_range=span)
            yield self._encoded(first, image)

    def _earlier_image(self, record: File) -> bytes | np.ndarray:
        data = Example.FromString(record.load()).features.feature["image"].bytes_list.value[0]
        shape = (*(self.spec.image_size or ()), self.channels)
        return np.frombuffer(data, np.uint8).reshape(shape) if self.raw else data

    def picture_recipe(self, item: Item) -> str:
        """All that the stored image depends on."""
        if self.keeps_bytes(item):
            return item.facts.digest
        own = (item.facts.digest, item.facts.value_range, item.crop, self.stored_size(item))
        return _digest((own, self.spec.image_size, self.channels, self.raw, self.fast_decode))

    def target_recipe(self, item: Item) -> str:
        """With the image's recipe, all that the stored record depends on."""
        spec = self.spec
        parts: list[object] = [self.task.name, item.name, item.numbers, spec.target_count]
        parts += [spec.class_ids[name] for name in item.classes]
        if self.task.labels_pixels or item.objects:
            parts += [item.mask_turn, spec.keypoint_count, spec.object_flags, self.mask_style]
            parts += [
                item.facts.mask_digest,
                [self.mask_ids.get(v) for v in item.facts.mask_values],
            ]
        for found in item.objects:
            arrays = (*found.polygons, found.keypoints, found.corners)
            parts += [found.relative_xyxy, found.run_lengths, sorted(found.flags)]
            parts += [None if array is None else array.tobytes() for array in arrays]
        return _digest(parts)

    def _encoded(self, item: Item, image: Image.Image) -> bytes | np.ndarray:
        size = (image.height, image.width)
        if self.channels == 1 or self.raw:
            image = image.convert("L" if self.channels == 1 else "RGB")
        if self.raw:
            return np.asarray(image).reshape(*size, self.channels)
        large = size[0] * size[1] > _LOSSLESS_UP_TO_PIXELS
        resized = self.spec.image_size not in (None, item.facts.size)
        lossy = item.facts.kind in _LOSSY_KINDS and (large or resized)
        return images.encode(image, lossy=lossy)

    def class_mask(self, item: Item) -> bytes:
        if item.mask is None:
            return masks.encode(np.full(self.stored_size(item), VOID, np.uint8))
        data = bytes(load_unchanged(item.mask, item.facts.mask_checksum))
        ids = masks.renumbered(masks.read_ids(data, self.limits, self.mask_style), self.mask_ids)
        return masks.encode(masks.fitted(ids, item.mask_turn, self.stored_size(item)))

    def object_mask(self, item: Item, found: PlacedObject) -> bytes:
        return masks.encode(masks.object_mask(found, item.mask_turn, self.stored_size(item)))


def encoder_for(
    items: Sequence[Item], scan: Scan, task: Task, config: BuildConfig, ledger: Ledger
) -> Encoder:
    class_ids = {name: number for number, name in enumerate(scan.class_names or ())}
    objects = [found for item in items for found in item.objects] if task.has_objects else []
    keypoint_count = max((len(o.keypoints) for o in objects if o.keypoints is not None), default=0)
    flags = tuple(flag for flag in OBJECT_FLAGS if any(flag in found.flags for found in objects))
    for flag in flags:
        ledger.note(
            f"objects/{flag} marks {counted(sum(flag in o.flags for o in objects), 'object')}. "
            "Keras and NumPy batches hold them like any other."
        )
    return Encoder(
        task=task,
        spec=TargetSpec(
            class_ids, config.image_size, keypoint_count, len(scan.target_names), flags
        ),
        mask_ids=classes.mask_ids(items, scan.mask_values, class_ids, ledger),
        mask_style=scan.mask_style,
        channels=1 if config.color_mode == "grayscale" else 3,
        raw=config.storage == "raw",
        fast_decode=config.fast_decode,
        limits=Limits.of(config.limits),
    )


def source_views(items: Sequence[Item]) -> list[bytes]:
    """For a close look at their files as they are."""
    with _named_faults(items[0]):
        files = (load_unchanged(item.picture, item.facts.checksum) for item in items)
        return list(map(close_look.view_of, files))


def _digest(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def in_source_order(items: Iterable[Item]) -> list[Item]:
    """Disks read it faster, and it brings an image's crops together."""
    return sorted(items, key=lambda item: item.name)


def by_picture(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Each item alone, but an image's crops together, so that it is decoded once."""
    runs = itertools.groupby(items, lambda item: id(item.picture if item.crop else item))
    return (list(run) for _, run in runs)


def weight(items: Sequence[Item]) -> int:
    """About the bytes that the examples of one image take."""
    return max(items[0].picture.size, sum(item.size[0] * item.size[1] for item in items))


@contextlib.contextmanager
def _named_faults(item: Item) -> Iterator[None]:
    try:
        with needing_memory(item.name):
            yield
    except Fault as fault:
        raise DatasetError(f"{item.name}: {fault.cause}. Run the build again.") from fault
