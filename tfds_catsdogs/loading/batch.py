"""The examples on their way from a row source, through the steps, to the arrays of a model."""

import collections
import dataclasses
import functools
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.loading.objects import Objects
from tfds_catsdogs.model.samples import Size

ALIGNMENT = 64
_RECYCLED_BYTES = range(1 << 20, 32 << 20)
_RECYCLED_SIZES = _RECYCLED_OF_A_SIZE = 4


@dataclasses.dataclass
class Batch:
    """Steps may change its arrays in place, but for the masks of objects."""

    images: Any
    """(count, height, width, channels) in levels of 255: uint8, or float32 after a Keras layer.
    Until patches are cut, a list of anything that `np.asarray` makes one image of."""
    masks: Any = None
    """(count, height, width) class ids, or likewise a list."""
    objects: Objects | None = None
    targets: np.ndarray | None = None
    """Class ids, marks or numbers, which have no place in the image."""
    names: Sequence[str] = ()
    patches: np.ndarray | None = None
    """Which patch of its image's grid each example is."""
    others: Callable[[Draws], "Batch"] | None = None
    """Gives a random example for each draw, made by the steps that this batch has been through."""
    is_probe: bool = False
    """Whether it is blank, with objects that only find out where the steps put an image."""

    def __len__(self) -> int:
        return len(self.images)

    @property
    def size(self) -> Size:
        return self.images.shape[1], self.images.shape[2]

    def pixels(self) -> np.ndarray:
        """The images as uint8."""
        if self.images.dtype != np.uint8:
            self.images = in_levels(self.images)
        return self.images


Step = Callable[[Batch, Draws], None]
"""Changes a batch. Its only randomness comes from the draws."""


def in_levels(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.clip(values + np.float32(0.5), 0, 255), np.uint8)


def blank(shape: Sequence[int], dtype: Any = np.uint8, *, zeroed: bool = False) -> np.ndarray:
    """Aligned, so that TensorFlow takes it without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if zeroed or size not in _RECYCLED_BYTES:
        spare = (np.zeros if zeroed else np.empty)(size + ALIGNMENT, np.uint8)
    else:
        spare = _recycled(size + ALIGNMENT)
    start = -spare.ctypes.data % ALIGNMENT
    return spare[start : start + size].view(dtype).reshape(shape)


def _recycled(size: int) -> np.ndarray:
    """The system clears new memory page by page, which takes longer than filling a batch."""
    try:
        memory = _unused(size).pop()
    except IndexError:
        memory = np.empty(size, np.uint8)
    # Every view keeps this array alive, and not just the memory under it.
    lent = np.frombuffer(memory.data, np.uint8)
    weakref.finalize(lent, _unused(size).append, memory).atexit = False
    return lent


@functools.lru_cache(maxsize=_RECYCLED_SIZES)
def _unused(size: int) -> collections.deque[np.ndarray]:
    return collections.deque(maxlen=_RECYCLED_OF_A_SIZE)
