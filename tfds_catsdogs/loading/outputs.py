"""The last step: a batch becomes the (images, targets) that a model takes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch, blank
from tfds_catsdogs.loading.normalizing import normalized
from tfds_catsdogs.loading.reading import Reading

_ROUNDING = 1e-6


def encode_labels(batch: Batch, reading: Reading) -> None:
    """Before any step, since some blend them."""
    if batch.targets is None:
        return
    if reading.label_mode == "binary":
        batch.targets = batch.targets.astype(np.float32)[:, None]
    elif reading.label_mode == "categorical":
        is_class = batch.targets[:, None] == np.arange(len(reading.classes.names))
        batch.targets = is_class.astype(np.float32)


def arrays(batch: Batch, reading: Reading) -> tuple[np.ndarray, Any]:
    """The images, and the targets or None."""
    targets: Any = batch.targets
    if batch.masks is not None:
        targets = blank((*batch.masks.shape, 1), np.int32)
        targets[..., 0] = batch.masks
        targets = _in_layout(targets, reading)
    elif batch.objects:
        targets = _padded(batch, _visible(batch.objects, reading), reading)
    images = normalized(batch.images, reading.normalize) if reading.normalize else batch.pixels()
    return _in_layout(images, reading), targets


def _in_layout(batch: np.ndarray, reading: Reading) -> np.ndarray:
    return np.ascontiguousarray(batch.transpose(0, 3, 1, 2)) if reading.channels_first else batch


def _visible(found: objects.Objects, reading: Reading) -> objects.Objects:
    is_kept = found["visibility"] >= reading.min_visibility - _ROUNDING
    if "masks" in found:  # The corner of a box may stay in view without any of its object.
        for number in np.flatnonzero(found["visibility"] < 1 - _ROUNDING):
            is_kept[number] &= found["masks"][number].any()
    return objects.chosen(found, is_kept)


def _padded(batch: Batch, found: objects.Objects, reading: Reading) -> dict[str, np.ndarray]:
    where, shape = (found["owner"], objects.places(found)), (len(batch), reading.max_objects)
    if (most := where[1].max(initial=0) + 1) > reading.max_objects:
        raise DatasetError(
            f"Augmentation left {most} objects in one image, and there is room for "
            f"{reading.max_objects}. Give a larger max_boxes."
        )
    result = {}
    for key, values in sorted(objects.in_format(found, reading.box_format, batch.size).items()):
        result[key] = np.full((*shape, *values.shape[1:]), -1, values.dtype)
        result[key][where] = values
    if "masks" in found:
        result["masks"] = blank((*shape, *batch.size), zeroed=True)
        for mask, owner, place in zip(found["masks"], *where, strict=True):
            result["masks"][owner, place] = mask
    return result


def map_arrays(function: Callable[..., Any], *structures: Any) -> Any:
    """Over equal nests of tuples and dicts."""
    first = structures[0]
    if isinstance(first, dict):
        return {key: map_arrays(function, *(one[key] for one in structures)) for key in first}
    if isinstance(first, tuple):
        return tuple(map_arrays(function, *parts) for parts in zip(*structures, strict=True))
    return function(*structures)


def flattened(structure: Any) -> list[Any]:
    found: list[Any] = []
    map_arrays(found.append, structure)
    return found
