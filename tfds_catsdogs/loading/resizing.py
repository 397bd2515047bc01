"""Resizes images as Keras's loader does, and masks and objects along with them."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Literal

import numpy as np

from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch, blank, in_levels
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.model.options import Interpolation
from tfds_catsdogs.model.samples import Size

Fit = Literal["stretch", "crop", "pad"]
_Window = tuple[slice, slice]


def _cubic(b: float, c: float) -> Callable[[np.ndarray], np.ndarray]:
    """Mitchell and Netravali's family."""
    near = [12 - 9 * b - 6 * c, -18 + 12 * b + 6 * c, 0, 6 - 2 * b]
    far = [-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c]
    return lambda x: np.where(x < 1, np.polyval(near, x), np.polyval(far, x))


_KERNELS: dict[str, tuple[float, Callable[[np.ndarray], np.ndarray]]] = {
    "bicubic": (2, _cubic(0, 0.5)),
    "mitchellcubic": (2, _cubic(1 / 3, 1 / 3)),
    "lanczos3": (3, lambda x: np.sinc(x) * np.sinc(x / 3)),
    "lanczos5": (5, lambda x: np.sinc(x) * np.sinc(x / 5)),
    "gaussian": (1.5, lambda x: np.exp(-2 * x**2)),
}
"""The radius and weights of those that OpenCV lacks, or has in another form than TensorFlow."""


@functools.lru_cache(maxsize=256)
def _taps(before: int, after: int, method: str) -> tuple[np.ndarray, np.ndarray]:
    """The input lines that each output line is made of, and their weights."""
    scale = 1 / (np.float32(after) / np.float32(before))  # Rounded as in TensorFlow.
    centres = ((np.arange(after, dtype=np.float32)[:, None] + 0.5) * scale).astype(float)
    radius = scale / 2 + 0.5 if method == "area" else _KERNELS[method][0]
    lines = np.floor(centres - radius + 0.5).astype(int) + np.arange(int(np.ceil(2 * radius)))
    distances = np.abs(lines + 0.5 - centres)
    if method == "area":
        weights = np.minimum(radius - distances, min(float(scale), 1))
    else:
        weights = _KERNELS[method][1](distances)
    weights = weights * (distances < radius) * (lines >= 0) * (lines < before)
    return lines.clip(0, before - 1).T, (weights / weights.sum(1, keepdims=True)).astype("f").T


def _filtered_rows(pixels: np.ndarray, count: int, method: str) -> np.ndarray:
    """With its axes swapped, ready for the other direction."""
    total = np.zeros((count, *pixels.shape[1:]), np.float32)
    for lines, weights in zip(*_taps(len(pixels), count, method), strict=True):
        total += pixels[lines] * weights[:, None, None]
    return opencv.load().transpose(total).reshape(-1, count, pixels.shape[2])


@functools.lru_cache(maxsize=256)
def _nearest(before: int, after: int) -> np.ndarray:
    centres = (np.arange(after, dtype=np.float32) + 0.5) * (np.float32(before) / np.float32(after))
    return np.minimum(centres.astype(int), before - 1)


def _resize_into(output: np.ndarray, pixels: np.ndarray, method: Interpolation) -> None:
    height, width = output.shape[:2]
    if pixels.shape == output.shape and method not in ("gaussian", "mitchellcubic"):  # They blur.
        output[...] = pixels
    elif method == "bilinear":
        opencv.load().resize(pixels, (width, height), output)
    elif method == "nearest":
        rows = pixels[_nearest(pixels.shape[0], height)]
        output[...] = rows.take(_nearest(pixels.shape[1], width), 1)
    else:
        output[...] = in_levels(
            _filtered_rows(_filtered_rows(pixels, height, method), width, method)
        )


@functools.lru_cache(maxsize=256)
def _windows(source: Size, target: Size, fit: Fit) -> tuple[_Window, _Window]:
    """The part of the source that is kept, and the part of the output that it becomes."""
    before, after = np.array([source, target], np.float32)  # As in Keras, so both round alike.
    kept, inner, margin = before, after, np.zeros(2)
    if fit == "crop":
        kept = np.clip(np.floor(before[::-1] * after / after[::-1]), 1, before)
    elif fit == "pad":
        exact = before / (before / after).max()
        inner, margin = np.maximum(exact, 1), np.maximum(after - exact, 0) / 2

    def window(starts: np.ndarray, sides: np.ndarray) -> _Window:
        (top, left), (height, width) = map(int, starts), map(int, sides)
        return slice(top, top + height), slice(left, left + width)

    return window((before - kept) / 2, kept), window(margin, inner)


@dataclasses.dataclass(frozen=True)
class Resize:
    """Brings one image after another to a size. It is also a step, for a whole batch."""

    size: Size
    fit: Fit = "stretch"
    interpolation: Interpolation = "bilinear"
    mask_fill: int = 0

    def image_into(self, output: np.ndarray, pixels: np.ndarray) -> None:
        self._into(output, pixels, self.interpolation, 0)

    def class_mask(self, ids: np.ndarray) -> np.ndarray:
        return self._into(np.empty(self.size, np.uint8), ids, "nearest", self.mask_fill)

    def object_mask(self, mask: np.ndarray) -> np.ndarray:
        return self._into(np.empty(self.size, np.uint8), np.asarray(mask), "nearest", 0)

    def _into(
        self, output: np.ndarray, pixels: np.ndarray, method: Interpolation, fill: int
    ) -> np.ndarray:
        kept, inner = _windows(pixels.shape[:2], self.size, self.fit)
        if self.fit == "pad":
            output.fill(fill)
        _resize_into(output[inner], pixels[kept], method)
        return output

    def moved(self, found: objects.Objects, sources: list[Size]) -> objects.Objects:
        """With their masks. `sources` has the size of each example."""
        if self.fit != "stretch":
            windows = [_windows(source, self.size, self.fit) for source in sources]
            ends = np.array(
                [[[(s.start, s.stop) for s in one] for one in pair] for pair in windows]
            )
            kept, inner = (
                ends[:, 0] / np.array(sources)[..., None],
                ends[:, 1] / np.c_[[*self.size]],
            )
            scale = (inner[..., 1] - inner[..., 0]) / (kept[..., 1] - kept[..., 0])
            found = objects.moved(
                found, objects.scaling(scale, inner[..., 0] - kept[..., 0] * scale)
            )
        if "masks" in found:
            found = {**found, "masks": objects.boxed(map(self.object_mask, found["masks"]))}
        return found

    def __call__(self, batch: Batch, draws: Draws) -> None:
        if batch.objects:
            batch.objects = self.moved(batch.objects, [batch.size] * len(batch))
        if batch.masks is not None:
            batch.masks = np.stack(list(map(self.class_mask, batch.masks)))
        before = batch.pixels()
        batch.images = blank((len(before), *self.size, before.shape[-1]))
        for output, pixels in zip(batch.images, before, strict=True):
            self.image_into(output, pixels)
