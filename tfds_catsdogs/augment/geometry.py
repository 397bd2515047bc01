"""Random warps, as matrices from an output pixel's centre to its place in the input."""

from collections.abc import Callable

import numpy as np

from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.model.samples import Size

Range = tuple[float, float]
Matrices = Callable[[Draws, Size], np.ndarray]
"""Draws one for each example, whose image has that size."""

_CROP_ASPECTS = (3 / 4, 4 / 3)
_PLACES = {"xx": (0, 0), "xy": (0, 1), "x": (0, 2), "yx": (1, 0), "yy": (1, 1), "y": (1, 2)}
_IDENTITY = np.eye(3)


def _matrices(count: int, **entries: np.ndarray | float) -> np.ndarray:
    """`xy` is how the input's x grows with the output's y, and `x` its offset."""
    matrices = _IDENTITY[None].repeat(count, 0)
    for name, values in entries.items():
        matrices[:, *_PLACES[name]] = values
    return matrices


def _about_centre(matrices: np.ndarray, size: Size) -> np.ndarray:
    centre = np.array([(size[1] - 1) / 2, (size[0] - 1) / 2])
    matrices[:, :2, 2] = centre - matrices[:, :2, :2] @ centre
    return matrices


def flip(across: bool, down: bool) -> Matrices:
    """One draw decides both ways, as in Keras."""

    def draw(draws: Draws, size: Size) -> np.ndarray:
        sign = draws.signs()
        flips = _matrices(len(draws), xx=sign if across else 1, yy=sign if down else 1)
        return _about_centre(flips, size)

    return draw


def rotation(turns: Range) -> Matrices:
    def draw(draws: Draws, size: Size) -> np.ndarray:
        angle = draws.uniform(*turns) * (2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        return _about_centre(_matrices(len(draws), xx=cos, xy=-sin, yx=sin, yy=cos), size)

    return draw


def zoom(down: Range, across: Range | None) -> Matrices:
    def draw(draws: Draws, size: Size) -> np.ndarray:
        height = 1 + draws.uniform(*down)
        width = height if across is None else 1 + draws.uniform(*across)
        return _about_centre(_matrices(len(draws), xx=width, yy=height), size)

    return draw


def translation(down: Range, across: Range) -> Matrices:
    def draw(draws: Draws, size: Size) -> np.ndarray:
        y, x = draws.uniform(*down) * size[0], draws.uniform(*across) * size[1]
        return _matrices(len(draws), x=-x, y=-y)

    return draw


def shear(across: Range, down: Range) -> Matrices:
    def draw(draws: Draws, size: Size) -> np.ndarray:
        sign, xy, yx = draws.signs(), draws.uniform(*across), draws.uniform(*down)
        return _matrices(len(draws), xy=sign * xy, yx=sign * yx)

    return draw


def crop(output: Size, *, is_central: bool) -> Matrices:
    def draw(draws: Draws, size: Size) -> np.ndarray:
        spare = np.subtract(size, output)
        top, left = spare // 2 if is_central else (draws.below(room + 1) for room in spare)
        return _matrices(len(draws), x=left, y=top)

    return draw


def resized_crop(areas: Range, output: Size, *, keeps_aspect: bool) -> Matrices:
    """The aspect ratio varies only as far as the drawn area leaves room."""

    def draw(draws: Draws, size: Size) -> np.ndarray:
        area = draws.uniform(*areas)
        low, high = (1, 1) if keeps_aspect else _CROP_ASPECTS
        limits = np.log(np.maximum(low, area)), np.log(np.minimum(high, 1 / area))
        aspect = np.exp(draws.uniform(*limits))
        width, height = np.sqrt(area * aspect) * size[1], np.sqrt(area / aspect) * size[0]
        left, top = draws.uniform(0, size[1] - width), draws.uniform(0, size[0] - height)
        across, down = width / output[1], height / output[0]
        x, y = left + (across - 1) / 2, top + (down - 1) / 2
        return _matrices(len(draws), xx=across, yy=down, x=x, y=y)

    return draw


def perspective(chance: Range, scale: float) -> Matrices:
    def draw(draws: Draws, size: Size) -> np.ndarray:
        is_applied = draws.uniform() < draws.uniform(*chance)
        shifts = np.stack([draws.uniform(-scale / 2, scale / 2) * is_applied for _ in range(8)], 1)
        return np.stack([corners_moved(shift.reshape(4, 2), size) for shift in shifts])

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
