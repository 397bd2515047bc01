"""The stored features, and the second pass, which makes one TFDS example of each item."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from tfds_catsdogs.core import images, masks
from tfds_catsdogs.core.checking import checksum_of
from tfds_catsdogs.core.errors import DatasetError, Fault
from tfds_catsdogs.core.items import Item
from tfds_catsdogs.core.limits import Limits
from tfds_catsdogs.core.samples import Annotation, Picture, Size, Task

_LOSSY_KINDS = ("JPEG", "WEBP", "AVIF", "HEIF")
# A converted photo above this size would be several times larger as PNG.
_LOSSLESS_UP_TO_PIXELS = 1_000_000


@dataclasses.dataclass(frozen=True)
class Schema:
    """Stock TFDS features only, so that the data opens without this package."""

    task: Task
    class_ids: dict[str, int]
    mask_ids: dict[int, int]
    """The stored id of each pixel value in the source's masks."""
    keypoint_count: int
    image_size: Size | None
    channels: int
    raw: bool
    fast_decode: bool
    limits: Limits

    def features(self) -> tfds.features.FeaturesDict:
        size = self.image_size or (None, None)
        shape = (*size, self.channels)
        class_label = tfds.features.ClassLabel(names=list(self.class_ids))
        features = {
            "image": (
                tfds.features.Tensor(shape=shape, dtype=np.uint8, encoding="bytes")
                if self.raw
                else tfds.features.Image(shape=shape)
            ),
            "image/filename": tfds.features.Text(),
        }
        if self.task == Task.CLASSIFICATION:
            features["label"] = class_label
        elif self.task == Task.MULTI_LABEL:
            features["labels"] = tfds.features.Sequence(class_label)
        elif self.task == Task.SEMANTIC_SEGMENTATION:
            features["segmentation_mask"] = tfds.features.LabeledImage(
                labels=list(self.class_ids), shape=(*size, 1), dtype=np.uint8, encoding_format="png"
            )
        else:
            parts = {"bbox": tfds.features.BBoxFeature(), "label": class_label}
            if self.task == Task.INSTANCE_SEGMENTATION:
                parts["segmentation"] = tfds.features.Image(shape=(*size, 1), encoding_format="png")
            elif self.task == Task.KEYPOINTS:
                points = (self.keypoint_count, 3)
                parts["keypoints"] = tfds.features.Tensor(shape=points, dtype=np.float32)
            elif self.task == Task.ORIENTED_BOXES:
                parts["corners"] = tfds.features.Tensor(shape=(4, 2), dtype=np.float32)
            features["objects"] = tfds.features.Sequence(parts)
        return tfds.features.FeaturesDict(features)

    def supervised_keys(self) -> tuple[str, str]:
        targets = {
            Task.CLASSIFICATION: "label",
            Task.MULTI_LABEL: "labels",
            Task.SEMANTIC_SEGMENTATION: "segmentation_mask",
        }
        return "image", targets.get(self.task, "objects")

    def keeps_bytes(self, item: Item) -> bool:
        facts = item.facts
        return (
            not (self.raw or facts.repairs or item.crop)
            and facts.kind in ("JPEG", "PNG")
            and item.size == facts.size
            and (self.channels == 3 or facts.is_grey)
        )

    def estimated_bytes(self, item: Item) -> int:
        """Near enough to choose the number of shards."""
        if self.keeps_bytes(item):
            return item.sample.picture.size
        height, width = self.image_size or item.size
        return max(1, height * width * self.channels // (1 if self.raw else 3))

    def example(self, item: Item) -> tuple[str, dict[str, Any]]:
        sample = item.sample
        size = self.image_size or item.size
        try:
            example = {"image": self._image(item, size), "image/filename": sample.name}
            if self.task == Task.CLASSIFICATION:
                example["label"] = self.class_ids[sample.labels[0]] if sample.labels else -1
            elif self.task == Task.MULTI_LABEL:
                example["labels"] = sorted(self.class_ids[name] for name in sample.labels)
            elif sample.mask:
                example["segmentation_mask"] = self._mask(sample.mask, item, size)
            else:
                example["objects"] = [self._object(found, item, size) for found in sample.objects]
        except Fault as fault:
            raise DatasetError(f"{sample.name}: {fault.cause}. Run the build again.") from fault
        return sample.name, example

    def _image(self, item: Item, size: Size) -> Any:
        data = _load_unchanged(item.sample.picture, item.facts.checksum)
        if self.keeps_bytes(item):
            return data
        if item.crop:
            image = images.decode(data, self.limits).crop(item.crop)
            image = image.resize(size[::-1], Image.Resampling.BILINEAR)
        else:
            margin = 2 if self.image_size else 1
            at_least = (size[0] * margin, size[1] * margin) if self.fast_decode else None
            image = images.decode(data, self.limits, size=size, at_least=at_least)
        if self.channels == 1 or self.raw:
            image = image.convert("L" if self.channels == 1 else "RGB")
        if self.raw:
            return np.asarray(image).reshape(*size, self.channels)
        large = size[0] * size[1] > _LOSSLESS_UP_TO_PIXELS
        resized = self.image_size not in (None, item.facts.size)
        lossy = item.facts.kind in _LOSSY_KINDS and (large or resized)
        return images.encode(image, lossy=lossy)

    def _mask(self, file: Picture, item: Item, size: Size) -> bytes:
        values = masks.read_ids(bytes(_load_unchanged(file, item.facts.mask_checksum)), self.limits)
        lookup = np.zeros(max(self.mask_ids) + 1, np.uint8)
        lookup[list(self.mask_ids)] = list(self.mask_ids.values())
        return masks.encode(masks.fitted(lookup[values], item.mask_turn, size))

    def _object(self, found: Annotation, item: Item, size: Size) -> dict[str, Any]:
        left, top, right, bottom = map(float, found.xyxy)
        parts: dict[str, Any] = {
            "bbox": tfds.features.BBox(ymin=top, xmin=left, ymax=bottom, xmax=right),
            "label": self.class_ids[found.label],
        }
        if self.task == Task.INSTANCE_SEGMENTATION:
            parts["segmentation"] = masks.encode(masks.object_mask(found, item.mask_turn, size))
        elif self.task == Task.KEYPOINTS:
            parts["keypoints"] = np.zeros((self.keypoint_count, 3), np.float32)
            if found.keypoints is not None:
                parts["keypoints"][: len(found.keypoints)] = found.keypoints
        elif self.task == Task.ORIENTED_BOXES:
            parts["corners"] = np.asarray(found.corners, np.float32)
        return parts


def _load_unchanged(picture: Picture, checksum: int) -> bytes | np.ndarray:
    data = picture.load()
    if checksum_of(data) != checksum:
        raise Fault("it changed after it was checked")
    return data
