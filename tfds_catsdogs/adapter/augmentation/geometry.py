"""Random warps, as matrices from an output pixel's centre to its place in the input."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.model.samples import Size

Range = tuple[float, float]
Random = np.random.Generator
Draw = Callable[[Random, int, Size], np.ndarray]
"""Gives that many matrices, for pictures of that size."""

_CROP_ASPECTS = (3 / 4, 4 / 3)


class Sampling(NamedTuple):
    fill_mode: str = "nearest"
    fill_value: float = 0
    is_nearest: bool = False


@dataclasses.dataclass(frozen=True)
class Warp:
    draw: Draw
    sampling: Sampling | None = None
    """None if it never looks past the border, and so suits any neighbour."""
    size: Size | None = None
    """Of its output, if that is not its input's."""

    def suits(self, other: "Warp") -> bool:
        return None in (self.sampling, other.sampling) or self.sampling == other.sampling

    def then(self, other: "Warp") -> "Warp":
        def draw(random: Random, count: int, size: Size) -> np.ndarray:
            return self.draw(random, count, size) @ other.draw(random, count, self.size or size)

        return Warp(draw, self.sampling or other.sampling, other.size or self.size)


def _matrices(count: int, **entries: np.ndarray | float) -> np.ndarray:
    """`xy` is how the input's x grows with the output's y, and `x` its offset."""
    places = {"xx": (0, 0), "xy": (0, 1), "x": (0, 2), "yx": (1, 0), "yy": (1, 1), "y": (1, 2)}
    matrices = np.tile(np.eye(3), (count, 1, 1))
    for name, values in entries.items():
        matrices[:, places[name][0], places[name][1]] = values
    return matrices


def _about_centre(matrices: np.ndarray, size: Size) -> np.ndarray:
    centre = (np.array(size[::-1]) - 1) / 2
    matrices[:, :2, 2] = centre - matrices[:, :2, :2] @ centre
    return matrices


def _window(
    left: np.ndarray | float,
    top: np.ndarray | float,
    width: np.ndarray | float,
    height: np.ndarray | float,
    output: Size,
    count: int,
) -> np.ndarray:
    across, down = width / output[1], height / output[0]
    return _matrices(count, xx=across, yy=down, x=left + (across - 1) / 2, y=top + (down - 1) / 2)


def flip(across: bool, down: bool) -> Draw:
    """One draw decides both ways, as in Keras."""

    def draw(random: Random, count: int, size: Size) -> np.ndarray:
        sign = random.choice([1, -1], count)
        return _about_centre(
            _matrices(count, xx=sign if across else 1, yy=sign if down else 1), size
        )

    return draw


def rotation(turns: Range) -> Draw:
    def draw(random: Random, count: int, size: Size) -> np.ndarray:
        angle = random.uniform(*turns, count) * 2 * np.pi
        cos, sin = np.cos(angle), np.sin(angle)
        return _about_centre(_matrices(count, xx=cos, xy=-sin, yx=sin, yy=cos), size)

    return draw


def zoom(down: Range, across: Range | None) -> Draw:
    def draw(random: Random, count: int, size: Size) -> np.ndarray:
        height = 1 + random.uniform(*down, count)
        width = height if across is None else 1 + random.uniform(*across, count)
        return _about_centre(_matrices(count, xx=width, yy=height), size)

    return draw


def translation(down: Range, across: Range) -> Draw:
    def draw(random: Random, count: int, size: Size) -> np.ndarray:
        y, x = random.uniform(*down, count) * size[0], random.uniform(*across, count) * size[1]
        return _matrices(count, x=-x, y=-y)

    return draw


def shear(across: Range, down: Range) -> Draw:
    def draw(random: Random, count: int, size: Size) -> np.ndarray:
        sign = random.choice([1, -1], count)
        xy, yx = random.uniform(*across, count), random.uniform(*down, count)
        return _matrices(count, xy=sign * xy, yx=sign * yx)

    return draw


def crop(output: Size, *, is_central: bool) -> Draw:
    def draw(random: Random, count: int, size: Size) -> np.ndarray:
        spare = np.subtract(size, output)
        top, left = spare // 2 if is_central else random.integers(spare + 1, size=(count, 2)).T
        return _matrices(count, x=left, y=top)

    return draw


def resizing(output: Size) -> Draw:
    return lambda random, count, size: _window(0, 0, size[1], size[0], output, count)


def resized_crop(areas: Range, output: Size, *, keeps_aspect: bool) -> Draw:
    """The aspect ratio varies only as far as the drawn area leaves room."""

    def draw(random: Random, count: int, size: Size) -> np.ndarray:
        area = random.uniform(*areas, count)
        low, high = (1, 1) if keeps_aspect else _CROP_ASPECTS
        limits = np.log(np.maximum(low, area)), np.log(np.minimum(high, 1 / area))
        aspect = np.exp(random.uniform(*limits))
        width, height = np.sqrt(area * aspect) * size[1], np.sqrt(area / aspect) * size[0]
        left, top = random.random((2, count)) * (size[1] - width, size[0] - height)
        return _window(left, top, width, height, output, count)

    return draw


def perspective(chance: Range, scale: float) -> Draw:
    def draw(random: Random, count: int, size: Size) -> np.ndarray:
        is_applied = random.random(count) < random.uniform(*chance, count)
        shifts = random.uniform(-scale / 2, scale / 2, (count, 4, 2)) * is_applied[:, None, None]
        return np.stack([corners_moved(shift, size) for shift in shifts])

    return draw


def corners_moved(shifts: np.ndarray, size: Size) -> np.ndarray:
    """Each corner's x and y grow by a share of themselves, so the top left stays, as in Keras."""
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (np.array(size[::-1]) - 1)
    pair = np.array([corners * (1 + shifts), corners], np.float32)
    return opencv.load().getPerspectiveTransform(*pair) if shifts.any() else np.eye(3)


def forward(matrices: np.ndarray, before: Size, after: Size) -> np.ndarray:
    """The same maps for targets: from fractions of the input to fractions of the output."""

    def to_pixels(size: Size) -> np.ndarray:
        return _matrices(1, xx=size[1], yy=size[0], x=-0.5, y=-0.5)[0]

    return np.linalg.inv(to_pixels(after)) @ np.linalg.pinv(matrices) @ to_pixels(before)


def _reach(start: float, across: float, down: float) -> Range:
    return start + min(across, 0) + min(down, 0), start + max(across, 0) + max(down, 0)


def warp_into(output: np.ndarray, pixels: np.ndarray, matrix: np.ndarray, how: Sampling) -> None:
    cv2 = opencv.load()
    (xx, xy, x), (yx, yy, y), last = matrix.tolist()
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
    if is_affine and how.fill_mode in ("reflect", "wrap"):
        # OpenCV is three times as fast if it meets no such border, so that is made first.
        xs, ys = _reach(x, xx * width, xy * height), _reach(y, yx * width, yy * height)
        margins = [-ys[0], ys[1] - pixels.shape[0], -xs[0], xs[1] - pixels.shape[1]]
        top, bottom, left, right = (max(0, math.ceil(margin) + 1) for margin in margins)
        if max(top, bottom, left, right) <= min(pixels.shape[:2]):
            pixels = cv2.copyMakeBorder(pixels, top, bottom, left, right, border)
            matrix, border = np.array([[xx, xy, x + left], [yx, yy, y + top]]), cv2.BORDER_REPLICATE
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if how.is_nearest else cv2.INTER_LINEAR)
    warp, rows = (cv2.warpAffine, matrix[:2]) if is_affine else (cv2.warpPerspective, matrix)
    warp(pixels, rows, (width, height), output, flags, border, (how.fill_value,) * 4)
