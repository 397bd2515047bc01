"""Masks of objects in COCO's run-length form, which is small and quick to compare."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from tfds_catsdogs.imaging import masks
from tfds_catsdogs.model.samples import Size

Runs = Any
"""A dict of `size` and `counts`."""


def encoded(mask: np.ndarray) -> Runs:
    return coco_masks.encode(np.asfortranarray(mask != 0).view(np.uint8))


def decoded(runs: Runs) -> np.ndarray:
    return masks.from_coco(runs)


def stated(runs: Runs) -> Runs:
    """As a file has it, where the counts may be a list."""
    if isinstance(runs["counts"], list):
        return coco_masks.frPyObjects(runs, *runs["size"])
    return runs


def fitted(runs: Runs, size: Size) -> Runs:
    return runs if tuple(runs["size"]) == size else encoded(masks.fitted(decoded(runs), 1, size))


def united(parts: Sequence[Runs]) -> Runs:
    return coco_masks.merge(list(parts))


def relative_box(runs: Runs) -> np.ndarray:
    left, top, width, height = coco_masks.toBbox(runs)
    return np.array([left, top, left + width, top + height]) / np.tile(runs["size"][::-1], 2)


def overlaps(guessed: Sequence[Runs], true: Sequence[Runs], is_crowd: np.ndarray) -> np.ndarray:
    """Intersection over union. For a crowd it is the share that lies within it."""
    return coco_masks.iou(guessed, true, is_crowd.astype(np.uint8))


def box_overlaps(guessed: np.ndarray, true: np.ndarray, is_crowd: np.ndarray) -> np.ndarray:
    """Likewise for boxes as left, top, right and bottom."""
    with_sizes = (np.hstack([one[:, :2], one[:, 2:] - one[:, :2]]) for one in (guessed, true))
    # It reads the memory row by row, whatever the array's own order.
    rows = (np.ascontiguousarray(one, float) for one in with_sizes)
    return coco_masks.iou(*rows, is_crowd.astype(np.uint8))
