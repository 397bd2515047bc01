"""The last step: columns become the (images, targets) that a model takes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfds_catsdogs.adapter.normalizing import RANGES, statistics_of
from tfds_catsdogs.adapter.reading import Reading
from tfds_catsdogs.model.options import Normalize

NORMALIZED = "normalized"
"""The column of pictures that an earlier stage has normalised."""
_ALIGNMENT = 64


def blank(shape: Sequence[int], dtype: type = np.uint8) -> np.ndarray:
    """Aligned, so that TensorFlow takes it without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + _ALIGNMENT, np.uint8)
    start = -spare.ctypes.data % _ALIGNMENT
    return spare[start : start + size].view(dtype).reshape(shape)


def _scaled(low: float, high: float, pixels: np.ndarray) -> np.ndarray:
    """NumPy asks for huge pages. TensorFlow spends more on page faults than on the sums."""
    return scale_into(blank(pixels.shape, np.float32), pixels, low, high)


def scale_into(output: np.ndarray, pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    np.multiply(pixels, np.float32((high - low) / 255), out=output)
    return np.add(output, np.float32(low), out=output) if low else output


def normalized(images: tf.Tensor, normalize: Normalize | None) -> tf.Tensor:
    """From pixels in 0..255: uint8, or float after augmentation."""
    if normalize is None:
        return images if images.dtype == tf.uint8 else tf.saturate_cast(images + 0.5, tf.uint8)
    if normalize == "standardize":
        return tf.image.per_image_standardization(tf.cast(images, tf.float32))
    low, high = RANGES.get(str(normalize), RANGES["unit"])
    if images.dtype == tf.uint8:
        convert = functools.partial(_scaled, low, high)
        scaled = tf.numpy_function(convert, [images], tf.float32, stateful=False)
        scaled = tf.ensure_shape(scaled, images.shape)
    else:
        scaled = images / 255 * (high - low) + low
    statistics = statistics_of(normalize)
    return (scaled - statistics[0]) / statistics[1] if statistics else scaled


def in_layout(batch: tf.Tensor, channels_first: bool) -> tf.Tensor:
    return tf.transpose(batch, [0, 3, 1, 2]) if channels_first else batch


def encoded_labels(
    columns: dict[str, tf.Tensor], reading: Reading, class_count: int
) -> dict[str, tf.Tensor]:
    """Puts per-picture labels in their final form, under "target"."""
    columns = dict(columns)
    if "multi_hot" in columns:
        columns["target"] = columns.pop("multi_hot")
    elif "label" in columns:
        label = columns.pop("label")
        if reading.label_mode == "binary":
            label = tf.cast(label, tf.float32)[:, None]
        elif reading.label_mode != "int":
            label = tf.one_hot(label, class_count)
        columns["target"] = label
    return columns


def targets(
    columns: dict[str, tf.Tensor], reading: Reading
) -> tf.Tensor | dict[str, tf.Tensor] | None:
    if reading.label_mode == "mask":
        return in_layout(tf.cast(columns["mask"], tf.int32), reading.channels_first)
    if reading.label_mode != "boxes":
        return columns.get("target")
    is_relative = reading.box_format.startswith("rel_")
    height, width = (1, 1) if is_relative else columns["image"].shape[1:3]
    top, left, bottom, right = tf.unstack(
        columns["boxes"] * [height, width, height, width], axis=-1
    )
    x, y, wide, tall = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    sides = {
        "yxyx": [top, left, bottom, right],
        "xyxy": [left, top, right, bottom],
        "xywh": [left, top, wide, tall],
        "center_xywh": [x, y, wide, tall],
        "center_yxhw": [y, x, tall, wide],
    }[reading.box_format.removeprefix("rel_")]
    present = columns["labels"][..., None] >= 0
    result = {"boxes": tf.where(present, tf.stack(sides, -1), -1.0), "labels": columns["labels"]}
    for key, units in (("keypoints", [width, height, 1]), ("corners", [width, height])):
        if key in columns:
            result[key] = tf.where(present[..., None], columns[key] * units, -1.0)
    if "masks" in columns:
        result["masks"] = columns["masks"]
    return result


def with_text(parts: Any, with_names: bool) -> Any:
    return (*parts[:-1], np.array([name.decode() for name in parts[-1]])) if with_names else parts
