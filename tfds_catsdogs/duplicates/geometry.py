"""Lays one image over another. A matrix maps fractions of the first to those of the second."""

import math

import numpy as np

from tfds_catsdogs.imaging import opencv

MIRROR = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
_UPSIDE_DOWN = np.array([[1.0, 0, 0], [0, -1, 1], [0, 0, 1]])
_TRANSPOSED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 1]])
_CORNERS = np.array([[0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]])
_TILTED_FROM = math.tan(math.radians(1.5))


def of_turn(turn: int) -> np.ndarray:
    """The matrix of `similarity.turned`."""
    matrix = np.eye(3)
    for bit, step in ((1, _UPSIDE_DOWN), (2, MIRROR), (4, _TRANSPOSED)):
        if turn & bit:
            matrix = step @ matrix
    return matrix


def in_pixels(matrix: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _to_pixels(second) @ matrix @ np.linalg.inv(_to_pixels(first))


def in_fractions(matrix: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.linalg.inv(_to_pixels(second)) @ matrix @ _to_pixels(first)


def _to_pixels(image: np.ndarray) -> np.ndarray:
    return np.array([[image.shape[1], 0, -0.5], [0, image.shape[0], -0.5], [0, 0, 1]])


def outline(matrix: np.ndarray) -> np.ndarray:
    """Rows of x, y: where the first image's corners land."""
    return (matrix @ _CORNERS)[:2].T


def frame_offset(matrix: np.ndarray) -> float:
    """How far any corner lands from a corner, as a share of a side."""
    corners = outline(matrix)
    return float(np.abs(corners - (corners > 0.5)).max())


def is_tilted(matrix: np.ndarray) -> bool:
    """Rotated or sheared, other than by quarter turns."""
    rows = np.abs(matrix[:2, :2])
    return bool((rows.min(axis=1) > _TILTED_FROM * rows.max(axis=1)).any())


def shrunk(image: np.ndarray, across: float, down: float) -> np.ndarray:
    cv2 = opencv.load()
    size = (max(8, round(image.shape[1] * across)), max(8, round(image.shape[0] * down)))
    levels = image.view(np.uint8) if image.dtype == bool else image
    return cv2.resize(levels, size, interpolation=cv2.INTER_AREA).astype(np.float32)


def at_one_scale(
    one: np.ndarray, other: np.ndarray, matrix: np.ndarray, most_area: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both as floats, and their matrix. The one that shows less detail now comes first."""
    if abs(np.linalg.det(in_pixels(matrix, one, other))) < 1:
        one, other, matrix = other, one, np.linalg.inv(matrix)
    scale = min(1, math.sqrt(most_area / one.size))
    steps = np.linalg.norm(in_pixels(matrix, one, other)[:2, :2], axis=1)
    return shrunk(one, scale, scale), shrunk(other, *np.minimum(1, scale / steps)), matrix


def laid_over(first: np.ndarray, second: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The second, on the pixels of the first."""
    cv2, rows = opencv.load(), in_pixels(matrix, first, second)[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(second, rows, first.shape[1::-1], None, flags, cv2.BORDER_REPLICATE)


def common_part(first: np.ndarray, matrix: np.ndarray, margin: int) -> np.ndarray:
    """Marks the pixels of the first that both show.

    Rotating fills the corners with something, so tilted images count within their inner ellipses.
    """
    cv2, frame = opencv.load(), np.ones(first.shape[:2], np.uint8)
    if is_tilted(matrix):
        size = (first.shape[1], first.shape[0])
        frame = cv2.ellipse(frame * 0, ((size[0] / 2, size[1] / 2), size, 0), 1, -1)
    rows, flags = in_pixels(matrix, frame, frame)[:2], cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    both = frame & cv2.warpAffine(frame, rows, frame.shape[::-1], None, flags)
    return inner(both, margin)


def inner(marked: np.ndarray, margin: int) -> np.ndarray:
    square = np.ones((2 * margin + 1,) * 2, np.uint8)
    return opencv.load().erode(marked.view(np.uint8), square, borderValue=0).astype(bool)


def overlaid(
    first: np.ndarray, second: np.ndarray, matrix: np.ndarray, margin: int
) -> list[np.ndarray]:
    """The first, the second laid over it, and their `common_part`, all cut down to that."""
    within = common_part(first, matrix, margin)
    x, y, width, height = opencv.load().boundingRect(within.view(np.uint8))
    parts = (first, laid_over(first, second, matrix), within)
    return [part[y : y + height, x : x + width] for part in parts]


def refined(
    first: np.ndarray, second: np.ndarray, matrix: np.ndarray, margin: int
) -> np.ndarray | None:
    """A few steps towards the best fit of their pixels. None if that does not converge."""
    cv2, rows = opencv.load(), in_pixels(matrix, first, second)[:2].astype(np.float32)
    mask = common_part(second, np.linalg.inv(matrix), margin).view(np.uint8)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 4, 1e-3)
    try:
        rows = cv2.findTransformECC(first, second, rows, cv2.MOTION_AFFINE, stop, mask, 3)[1]
    except cv2.error:
        return None
    return in_fractions(np.vstack([rows, [0, 0, 1]]), first, second)
