"""Makes one guess for an image from those for its patches: classes, numbers and masks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.imaging import masks, opencv
from tfds_catsdogs.model.samples import VOID, Size
from tfds_catsdogs.scoring.guesses import Guess, Kind

Placed = tuple[Guess, np.ndarray]
"""With the matrix from fractions of the patch to fractions of the image."""
Window = tuple[slice, slice]


def pooled(patches: Sequence[Guess], kind: Kind) -> Guess:
    """A tag holds if any patch shows it. Classes and numbers are averaged."""
    if kind == "target":
        return Guess(numbers=np.mean([one.numbers for one in patches], 0).tolist())
    shares = [one.shares for one in patches if one.shares is not None]
    if kind == "labels":
        return Guess(shares=np.max(shares, 0))
    if not shares:
        return Guess(int(np.bincount([one.label for one in patches]).argmax()))
    mean = np.mean(shares, 0)
    return Guess(int(mean.argmax()), float(mean.max()), mean)


def extent(matrix: np.ndarray) -> np.ndarray:
    """The patch's left, top, right and bottom, in fractions of the image."""
    corners = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]) @ matrix[:2].T
    return np.concatenate([corners.min(0), corners.max(0)])


def window_of(matrix: np.ndarray, size: Size) -> Window:
    """The pixels of the image whose centres the patch covers."""
    sides = np.tile(size[::-1], 2)
    left, top, right, bottom = np.ceil(extent(matrix).clip(0, 1) * sides - 0.5).astype(int)
    return slice(top, bottom), slice(left, right)


def warped(plane: np.ndarray, matrix: np.ndarray, size: Size) -> np.ndarray:
    """A plane that covers the patch at any resolution, as it lies in `window_of`."""
    cv2, (rows, columns) = opencv.load(), window_of(matrix, size)
    shape = rows.stop - rows.start, columns.stop - columns.start
    if not all(shape):
        return np.zeros(shape, np.float32)
    to_fractions = np.diag([1 / size[1], 1 / size[0], 1]) @ _shift(columns.start, rows.start)
    to_plane = _shift(-1, -1) @ np.diag([plane.shape[1], plane.shape[0], 1])
    back = to_plane @ np.linalg.inv(matrix) @ to_fractions
    flags, values = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, np.ascontiguousarray(plane, "f")
    return cv2.warpAffine(values, back[:2], shape[::-1], None, flags, cv2.BORDER_REPLICATE)


def _shift(across: float, down: float) -> np.ndarray:
    """By half a pixel more, which is from its number to its centre."""
    return np.array([[1, 0, across + 0.5], [0, 1, down + 0.5], [0, 0, 1]])


def stitched(patches: Iterable[Placed], size: Size, least_share: float) -> Guess:
    """The surest class wins each pixel. One that no patch shows is void."""
    ids, best = np.full(size, VOID, np.uint8), np.zeros(size, np.float32)
    has_scores = False
    for guess, matrix in patches:
        assert guess.mask is not None
        window = window_of(matrix, size)
        has_scores = guess.shares is not None
        # Scores are enlarged rather than ids, whose edges would come out in steps.
        for label in masks.values_in(guess.mask):
            plane: Any = guess.mask == label if guess.shares is None else guess.shares[..., label]
            shares = warped(plane, matrix, size)
            np.copyto(ids[window], label, where=shares > best[window])
            np.maximum(best[window], shares, out=best[window])
    score = float(best.mean(where=best > 0)) if has_scores and best.any() else None
    if least_share:
        ids[best < least_share] = VOID
    return Guess(score=score, mask=ids)
