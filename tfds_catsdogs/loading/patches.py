"""Crops that are never resized: at random, or as a grid that covers each image."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch, blank
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.model.samples import Size


def _decoded(planes: Iterable[Any]) -> Iterator[np.ndarray]:
    """One at a time, and once for all the neighbouring patches of an image."""
    last = None
    for plane in planes:
        if plane is not last:
            last, pixels = plane, np.asarray(plane)
        yield pixels


@dataclasses.dataclass(frozen=True)
class Crop:
    """What `like=` keeps of a crop in `augment`: its centre, or a grid of such patches."""

    size: Size
    is_grid: bool


@dataclasses.dataclass(frozen=True)
class Patches:
    """An image that is too small is padded below and on the right."""

    size: Size
    is_random: bool = False
    mask_fill: int = 0

    def grid(self, sizes: np.ndarray) -> np.ndarray:
        """The patches down and across, for each size."""
        return -(-sizes // self.size)

    def _cut(self, plane: np.ndarray, corner: Sequence[int], fill: int) -> np.ndarray:
        (top, left), (height, width) = corner, self.size
        window = plane[top : top + height, left : left + width]
        if window.shape[:2] == self.size:
            return window
        padded = np.full((*self.size, *plane.shape[2:]), fill, plane.dtype)
        padded[: window.shape[0], : window.shape[1]] = window
        return padded

    def _corners(self, batch: Batch, sizes: np.ndarray, draws: Draws) -> np.ndarray:
        spare = np.maximum(sizes - self.size, 0)
        if self.is_random:
            return np.stack([draws.below(room + 1) for room in spare.T], 1)
        assert batch.patches is not None
        grid = self.grid(sizes)
        batch.patches, number = np.divmod(
            batch.patches, grid.prod(1)
        )  # The rest is a later grid's.
        # The last of a line moves inwards, so that it shows the image rather than padding.
        return np.minimum(np.stack(np.divmod(number, grid[:, 1]), 1) * self.size, spare)

    def __call__(self, batch: Batch, draws: Draws) -> None:
        before = batch.images if isinstance(batch.images, list) else batch.pixels()
        sizes = np.array([image.shape[:2] for image in before])
        corners = self._corners(batch, sizes, draws)
        batch.images = blank((len(before), *self.size, before[0].shape[-1]))
        for output, pixels, corner in zip(batch.images, _decoded(before), corners, strict=True):
            output[...] = self._cut(pixels, corner, 0)
        if batch.masks is not None:
            whole, batch.masks = batch.masks, blank((len(before), *self.size))
            for output, ids, corner in zip(batch.masks, _decoded(whole), corners, strict=True):
                output[...] = self._cut(ids, corner, self.mask_fill)
        if batch.objects:
            matrices = objects.scaling(sizes / self.size, -corners / self.size)
            batch.objects = found = objects.moved(batch.objects, matrices)
            if "masks" in found:
                pairs = zip(found["masks"], corners[found["owner"]], strict=True)
                cut = (self._cut(np.asarray(mask), corner, 0).copy() for mask, corner in pairs)
                found["masks"] = objects.boxed(cut)
