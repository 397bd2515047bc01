"""The step that moves pixels by a matrix, and masks and objects with them."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.augment.geometry import Matrices, Range, forward
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch, blank
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.model.samples import Size

Matrix = list[list[float]]


class Sampling(NamedTuple):
    fill_mode: str = "nearest"
    fill_value: float = 0
    is_nearest: bool = False


@dataclasses.dataclass(frozen=True)
class Warp:
    draw: Matrices
    sampling: Sampling | None = None
    """None if it never looks past the border, and so suits any neighbour."""
    size: Size | None = None
    """Of its output, if that is not its input's."""
    shrinks: bool = False
    enlarges: bool = False
    mask_fill: int = 0
    keypoint_flips: np.ndarray | None = None

    def suits(self, later: "Warp") -> bool:
        """Whether one warp can do both. It would not lose the detail that shrinking loses."""
        agree = None in (self.sampling, later.sampling) or self.sampling == later.sampling
        return agree and not (self.shrinks and later.enlarges)

    def then(self, later: "Warp") -> "Warp":
        def draw(draws: Draws, size: Size) -> np.ndarray:
            return self.draw(draws, size) @ later.draw(draws, self.size or size)

        return dataclasses.replace(
            self,
            draw=draw,
            sampling=self.sampling or later.sampling,
            size=later.size or self.size,
            shrinks=self.shrinks or later.shrinks,
        )

    def __call__(self, batch: Batch, draws: Draws) -> None:
        before, size, sampling = batch.size, self.size or batch.size, self.sampling or Sampling()
        drawn = self.draw(draws, before)
        matrices = drawn.tolist()
        batch.images = _warped(batch.pixels(), matrices, size, sampling)
        if batch.masks is not None:
            exact = Sampling(sampling.fill_mode, self.mask_fill, is_nearest=True)
            batch.masks = _warped(batch.masks, matrices, size, exact)
        if batch.objects:
            found = objects.moved(batch.objects, forward(drawn, before, size), self.keypoint_flips)
            if "masks" in found:
                exact = Sampling(sampling.fill_mode, 0, is_nearest=True)
                own = [matrices[owner] for owner in found["owner"]]
                found["masks"] = objects.boxed(_warped(found["masks"], own, size, exact))
            batch.objects = found


def _warped(planes: np.ndarray, matrices: list[Matrix], size: Size, how: Sampling) -> np.ndarray:
    outputs = blank((len(planes), *size, *planes.shape[3:]))
    for output, plane, matrix in zip(outputs, planes, matrices, strict=True):
        warp_into(output, plane, matrix, how)
    return outputs


def _reach(start: float, across: float, down: float) -> Range:
    return start + min(across, 0) + min(down, 0), start + max(across, 0) + max(down, 0)


def warp_into(output: np.ndarray, pixels: np.ndarray, matrix: Matrix, how: Sampling) -> None:
    cv2 = opencv.load()
    (xx, xy, x), (yx, yy, y), last = matrix
    is_affine, (height, width) = last == [0, 0, 1], output.shape[:2]
    if is_affine and xy == yx == 0 and abs(xx) == abs(yy) == 1 and x % 1 == y % 1 == 0:
        left, top = int(min(x, x + xx * (width - 1))), int(min(y, y + yy * (height - 1)))
        window = pixels[top : top + height, left : left + width]
        if min(left, top) >= 0 and window.shape == output.shape:  # A flip or crop only copies.
            if xx == yy == 1:
                np.copyto(output, window)
            else:
                cv2.flip(window, -1 if xx == yy else int(xx < 0), output)
            return
    border = {
        "reflect": cv2.BORDER_REFLECT,
        "wrap": cv2.BORDER_WRAP,
        "nearest": cv2.BORDER_REPLICATE,
        "constant": cv2.BORDER_CONSTANT,
    }[how.fill_mode]
    is_widened = pixels.shape[2:] == (3,)
    if is_widened:  # Four channels are faster, by more than the two conversions take.
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    if is_affine and how.fill_mode in ("reflect", "wrap"):
        # OpenCV is three times as fast if it meets no such border, so that is made first.
        xs, ys = _reach(x, xx * width, xy * height), _reach(y, yx * width, yy * height)
        margins = [-ys[0], ys[1] - pixels.shape[0], -xs[0], xs[1] - pixels.shape[1]]
        top, bottom, left, right = (max(0, math.ceil(margin) + 1) for margin in margins)
        if max(top, bottom, left, right) <= min(pixels.shape[:2]):
            pixels = cv2.copyMakeBorder(pixels, top, bottom, left, right, border)
            matrix, border = [[xx, xy, x + left], [yx, yy, y + top]], cv2.BORDER_REPLICATE
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if how.is_nearest else cv2.INTER_LINEAR)
    warp, rows = (cv2.warpAffine, matrix[:2]) if is_affine else (cv2.warpPerspective, matrix)
    target, fill = None if is_widened else output, (how.fill_value,) * 4
    moved = warp(pixels, np.array(rows), (width, height), target, flags, border, fill)
    if is_widened:
        cv2.cvtColor(moved, cv2.COLOR_RGBA2RGB, output)
