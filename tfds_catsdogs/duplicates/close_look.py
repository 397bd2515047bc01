"""Tells a copy from a second shot or a look-alike, at a higher resolution than the search uses.

A copy repeats even the faint blemishes of its original. Manufactured things share only their
strong edges, so curvature is compared in each direction on its own: a straight bar then vouches
for nothing that lies along it.
"""

import enum
import functools
import math
from typing import NamedTuple

import numpy as np
import simplejpeg

from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.duplicates import geometry
from tfds_catsdogs.duplicates.pixel_match import exposure_gap, tone_curve
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.imaging.decoding import decode

# The sides of squares with the areas that are compared.
_FINE, _MEDIUM, _COARSE = 400, 200, 100
_LEAST_SIDE = 24
_WINDOW = 9
_MARGIN = 5
# Variances of the curvature, in squared levels.
_FAINT, _STRONG = 0.3, 30
_ALIKE = 0.6
_SIMILAR_ENERGY = 3
# Shares, as in `_Differences`.
_MOST_FAINT = 0.3
_MOST_COARSE_FAINT = 0.11
_MOST_CHANGED = 0.018
_MOST_CHANGED_IF_TILTED = 0.006
_MOST_CHANGED_IF_EXACT = 0.005
_NOISY_FROM = 0.3
_MOST_CHANGED_IF_NOISY = 0.07
_MOST_REPLACED_IF_NOISY = 0.02
_LEAST_EVIDENCE_IF_NOISY = 0.5
# Shares of a side. Less than a shake is the same frame, and more is a crop.
_CAMERA_SHAKE = (0.004, 0.08)
_FIXED_FRAME = 0.05
_LEEWAY_BY_EXPOSURE = 20
# A spot differs by more than these levels, plus this many times the pair's usual error.
_SPOT_LEVELS, _SPOT_FACTOR = 10, 8
_SPOT_BLUR, _SPOT_SURROUNDINGS = 1.2, 25


class Verdict(enum.IntEnum):
    UNRELATED = 0
    """Only a glance at the thumbnails gives this."""
    RELATED = 1
    COPY = 2
    """It may be noisy, or be another cut that bears a logo."""
    EXACT = 3
    """Nothing was added or taken away."""


def view_of(data: bytes | np.ndarray) -> bytes:
    """All that `verdict` needs of an image, as a grey JPEG."""
    grey = np.asarray(decode(data, TRUSTED, at_least=(_FINE, _FINE)).convert("L"))
    scale = min(1, _FINE / math.sqrt(grey.size))
    view = geometry.shrunk(grey, scale, scale).astype(np.uint8)
    return simplejpeg.encode_jpeg(view[..., None], 95, "GRAY", "Gray")


def verdict(pair: tuple[bytes, bytes], matrix: np.ndarray) -> Verdict:
    """Of the views of two images whose thumbnails agree under `matrix`."""
    views = (simplejpeg.decode_jpeg(view, "GRAY")[..., 0] for view in pair)
    first, second, matrix = geometry.at_one_scale(next(views), next(views), matrix, math.inf)
    if min(first.shape) < _LEAST_SIDE:  # The thumbnails showed all there is.
        return Verdict.EXACT
    matrix = _fitted(first, second, matrix)
    first, laid, within = geometry.overlaid(first, second, matrix, 1)
    if min(first.shape) < _LEAST_SIDE / 2:
        return Verdict.RELATED
    exposure = exposure_gap(first[within], laid[within])
    offset = geometry.frame_offset(matrix)
    is_shaken = max(_CAMERA_SHAKE[0], 1 / min(first.shape)) < offset < _CAMERA_SHAKE[1]
    # Brightening a file leaves its frame where it was, and no camera mirrors its second shot.
    if exposure and is_shaken and np.linalg.det(matrix) > 0:
        return Verdict.RELATED
    leeway = 1 + _LEEWAY_BY_EXPOSURE * exposure  # Brightening clips highlights and single colours.

    @functools.cache
    def at(side: int) -> _Differences:
        scale = min(1, side / math.sqrt(first.size))
        one, other, part = (geometry.shrunk(image, scale, scale) for image in (first, laid, within))
        return _differences(one, other, geometry.inner(part > 0.5, _MARGIN))

    # Only a change shows that a fixed camera, or a form, gave another image.
    has_spot = _has_spot(first, laid, geometry.inner(within, _MARGIN), leeway)
    if has_spot and offset < _FIXED_FRAME and not geometry.is_tilted(matrix):
        return Verdict.RELATED
    medium, coarse = at(_MEDIUM), at(min(_COARSE, math.isqrt(first.size) // 2))
    is_clean = medium.faint <= _MOST_FAINT or coarse.faint <= _MOST_COARSE_FAINT
    # The corners of a tilted pair are not compared, so the rest must leave less doubt.
    most_changed = _MOST_CHANGED_IF_TILTED if geometry.is_tilted(matrix) else _MOST_CHANGED
    if is_clean and at(_COARSE).changed <= most_changed * leeway:
        is_exact = medium.changed <= _MOST_CHANGED_IF_EXACT and not has_spot
        return Verdict.EXACT if is_exact else Verdict.COPY
    is_noisy_copy = (
        not exposure
        and medium.faint >= _NOISY_FROM
        and coarse.evidence >= _LEAST_EVIDENCE_IF_NOISY
        and coarse.changed <= _MOST_CHANGED_IF_NOISY
        and coarse.replaced <= _MOST_REPLACED_IF_NOISY
    )
    return Verdict.COPY if is_noisy_copy else Verdict.RELATED


def _fitted(first: np.ndarray, second: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """To a fraction of a pixel. It goes by detail, which no change of tone moves."""
    cv2 = opencv.load()
    for side in (_COARSE * 2 // 3, _MEDIUM * 2 // 3):
        scale = min(1, side / math.sqrt(first.size))
        small = (geometry.shrunk(image, scale, scale) for image in (first, second))
        one, other = (image - cv2.blur(image, (_WINDOW, _WINDOW)) for image in small)
        if (better := geometry.refined(one, other, matrix, _MARGIN)) is not None:
            matrix = better
    return matrix


def _has_spot(first: np.ndarray, laid: np.ndarray, within: np.ndarray, leeway: float) -> bool:
    """Whether some place differs far more than compression and resampling explain elsewhere."""
    if not within.any():
        return False
    cv2 = opencv.load()
    smooth = (cv2.GaussianBlur(image, (0, 0), _SPOT_BLUR) for image in (first, laid))
    darker, brighter = sorted(smooth, key=lambda image: image[within].mean())
    curve = tone_curve(darker[within][::7], brighter[within][::7])
    toned = np.polyval(curve.astype(np.float32), darker / 255 - 0.5)
    errors = brighter - toned
    errors = np.abs(errors - cv2.blur(errors, (_SPOT_SURROUNDINGS,) * 2))[within]
    # Resampling errs where both have an edge.
    square = np.ones((5, 5), np.uint8)
    steps = (cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square) for image in (toned, brighter))
    edges = np.minimum(*steps)[within]
    some_errors, some_edges = errors[::5], edges[::5]
    is_steep = some_edges >= np.percentile(some_edges, 90)
    by_edge = np.percentile(some_errors[is_steep] / (some_edges[is_steep] + 1), 60)
    usual = np.percentile(some_errors, 75) + by_edge * edges
    return bool((errors > _SPOT_LEVELS * leeway + _SPOT_FACTOR * usual).any())


class _Differences(NamedTuple):
    faint: float
    """Of the windows with any detail, those that differ."""
    changed: float
    """Of those with strong detail, those that differ."""
    replaced: float
    """Of those with strong detail, those that have other detail as strong, as other digits do."""
    evidence: float
    """Of all, those with strong detail that agrees, in the direction that has the fewest."""


def _differences(first: np.ndarray, laid: np.ndarray, within: np.ndarray) -> _Differences:
    cv2, sums = opencv.load(), []
    smooth = [cv2.GaussianBlur(image, (7, 7), 1) for image in (first, laid)]
    for order in ((2, 0), (0, 2), (1, 1)):
        one, other = (cv2.Sobel(image, -1, *order) for image in smooth)
        products = (one * one, other * other, one * other)
        sums.append([cv2.blur(p, (_WINDOW,) * 2)[::2, ::2][within[::2, ::2]] for p in products])
    own, theirs, shared = np.array(sums).transpose(1, 0, 2)
    more, less = np.maximum(own, theirs), np.minimum(own, theirs)
    differs = shared < _ALIKE * np.sqrt(np.abs(own * theirs))
    faint, strong = more > _FAINT, more > _STRONG
    return _Differences(
        (differs & faint).sum() / max(1, faint.sum()),
        (differs & strong).sum() / max(1, strong.sum()),
        (differs & strong & (more < _SIMILAR_ENERGY * less)).sum() / max(1, strong.sum()),
        (strong & ~differs).sum(axis=1).min() / max(1, strong.shape[1]),
    )
