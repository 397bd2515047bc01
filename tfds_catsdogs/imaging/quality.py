"""Judges whether an image is blank, very dark or blurred, and measures its tones."""

from typing import Literal

import numpy as np
from PIL import Image

Flaw = Literal["blank", "dark", "blurred"]
TONES = np.dtype([("corners", "u1", 12), ("brightness", "u1"), ("is_grey", "?")])
"""The corners are four colours, each the mean of a tenth of the width and of the height."""

_SIDE = 128
_GRID = 10
_GREY_SPREAD = 2
_BLANK_SPREAD = 8
_DARK_LEVEL = 40
_BLURRED_BELOW = 0.42


def flaw_of(image: Image.Image) -> Flaw | None:
    """Judged at about the size that a classifier sees."""
    grey = image.convert("L")
    grey.thumbnail((_SIDE, _SIDE), Image.Resampling.BOX, reducing_gap=None)
    levels = np.cumsum(grey.histogram()) / (grey.width * grey.height)
    darkest, bright, brightest = np.searchsorted(levels, [0.001, 0.99, 0.999])
    if brightest - darkest < _BLANK_SPREAD:
        return "blank"
    if bright < _DARK_LEVEL:
        return "dark"
    if min(grey.size) >= 32 and sharpness(np.asarray(grey, np.float32)) < _BLURRED_BELOW:
        return "blurred"
    return None


def tones_of(image: Image.Image) -> np.ndarray:
    grid = np.asarray(image.resize((_GRID, _GRID), Image.Resampling.BOX).convert("RGB"))
    corners = grid[:: _GRID - 1, :: _GRID - 1].ravel()
    return np.array((corners, grid.mean(), np.ptp(grid, axis=2).max() <= _GREY_SPREAD), TONES)


def sharpness(grey: np.ndarray) -> float:
    """The strongest bends over the strongest slopes, which contrast does not change.

    Only the strongest count, so a sharp subject on a soft background is sharp.
    """
    bends = slopes = 0.0
    for values in (grey, grey.T):
        bends += _strongest(values[2:] - 2 * values[1:-1] + values[:-2])
        slopes += _strongest(values[2:] - values[:-2])
    return bends / max(slopes, 1e-6)


def _strongest(values: np.ndarray) -> float:
    cut = values.size - values.size // 100 - 1
    return float(np.partition(np.abs(values).ravel(), cut)[cut:].mean())
