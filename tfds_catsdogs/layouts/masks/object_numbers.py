"""Tells masks that number their objects from masks of class ids."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import masks, opencv
from tfds_catsdogs.model.samples import VOID, Picture

# One image seldom shows this many classes.
_CROWD = 25
# Classes that come in a fixed order, such as grades, are fewer.
_MANY = 8
_SAMPLED_MASKS = 8
_SAMPLED_VALUES = 16


def likelihood(
    files: Sequence[Picture], values: Sequence[frozenset[int]], limits: Limits
) -> Literal["no", "perhaps", "yes"]:
    """Objects are counted off in each mask or through all of them, and each is one piece."""
    numbers = [found - {0, VOID} for found in values]
    filled = [found for found in numbers if found]
    counts = set(map(len, filled))
    most = max(counts, default=0)
    from_one = sum(max(found) == len(found) for found in filled)
    is_counted_off = from_one >= 0.9 * len(filled) and len(counts) >= 3 and most >= 4
    total = sum(map(len, filled))
    never_recur = most > 1 and total >= _CROWD and total == len(frozenset().union(*filled))
    if not (is_counted_off or never_recur or most >= _CROWD):
        return "no"
    fullest = sorted(range(len(files)), key=lambda n: -len(numbers[n]))[:_SAMPLED_MASKS]
    blobs = [found for n in fullest for found in _are_blobs(files[n], numbers[n], limits)]
    if not blobs or sum(blobs) < 0.7 * len(blobs):
        return "no"
    # Classes such as teeth are many too, but their ids skip, or are the same in every mask.
    return "yes" if most >= _MANY and (is_counted_off or never_recur) else "perhaps"


def _are_blobs(mask: Picture, numbers: frozenset[int], limits: Limits) -> list[bool]:
    """For some of the numbers."""
    try:
        ids = masks.read_ids(bytes(mask.load()), limits)
    except Fault:
        return []  # The check lists it.
    return [_is_blob(ids == n) for n in sorted(numbers)[:: len(numbers) // _SAMPLED_VALUES + 1]]


def _is_blob(area: np.ndarray) -> bool:
    """One piece; but no ring, band or thin line, as layers and the levels of a soft edge are."""
    label = opencv.load().connectedComponents
    is_thick = (area[1:, 1:] & area[:-1, 1:] & area[1:, :-1] & area[:-1, :-1]).any()
    inside, outside = area.astype(np.uint8), (~area).astype(np.uint8)
    return bool(is_thick) and label(inside)[0] == label(outside, connectivity=4)[0] == 2
