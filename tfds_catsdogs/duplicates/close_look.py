"""Tells a copy from a second shot or a look-alike, at a higher resolution than the search uses.

A copy repeats even the faint blemishes of its original. Manufactured things share only their
strong edges, so curvature is compared in each direction on its own: a straight bar then vouches
for nothing that lies along it.
"""

import enum
import math
from typing import NamedTuple

import numpy as np
import simplejpeg

from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.duplicates import geometry
from tfds_catsdogs.duplicates.pixel_match import exposure_gap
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
_MOST_COARSE_FAINT = 0.1
# At the medium and the fine size. A form with other entries keeps its frame and is mostly blank.
_MOST_REPLACED_IN_A_FORM = (0.01, 0.016)
_MOST_REPLACED = (0.03, 0.1)
_MOST_EVIDENCE_IN_A_FORM = 0.25
_MOST_CHANGED_IF_EXACT = 0.005
_NOISY_FROM = 0.15
_MOST_CHANGED_IF_NOISY = 0.07
_MOST_REPLACED_IF_NOISY = 0.02
_LEAST_EVIDENCE_IF_NOISY = 0.5
# Shares of a side. Less is the same frame, and more is a crop.
_CAMERA_SHAKE = (0.004, 0.08)


class Verdict(enum.IntEnum):
    UNRELATED = 0
    RELATED = 1
    COPY = 2
    """It may be noisy, or bear a caption."""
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
    matrix = _fitted(first, second, matrix)
    laid, within = geometry.laid_over(first, second, matrix), geometry.common_part(first, matrix, 0)
    if min(first.shape) < _LEAST_SIDE or not within.any():  # The thumbnails showed all there is.
        return Verdict.EXACT
    is_re_exposed = exposure_gap(first[within], laid[within]) > 0
    offset = geometry.frame_offset(matrix)
    is_shaken = max(_CAMERA_SHAKE[0], 1 / min(first.shape)) < offset < _CAMERA_SHAKE[1]
    # Brightening a file leaves its frame where it was, and no camera mirrors its second shot.
    if is_re_exposed and is_shaken and np.linalg.det(matrix) > 0:
        return Verdict.RELATED

    def at(side: int) -> _Differences:
        scale = min(1, side / math.sqrt(first.size))
        one, other = (geometry.shrunk(image, scale, scale) for image in (first, laid))
        return _differences(one, other, geometry.common_part(one, matrix, _MARGIN))

    medium, coarse = at(_MEDIUM), at(min(_COARSE, math.isqrt(first.size) // 2))
    is_clean = medium.faint <= _MOST_FAINT or coarse.faint <= _MOST_COARSE_FAINT
    may_be_form = (
        first.size >= _MEDIUM**2
        and offset < _CAMERA_SHAKE[1]
        and medium.evidence < _MOST_EVIDENCE_IN_A_FORM
    )
    most = _MOST_REPLACED_IN_A_FORM if may_be_form and medium.changed else _MOST_REPLACED
    if is_clean and medium.replaced <= most[0] and at(_FINE).replaced <= most[1]:
        return Verdict.EXACT if medium.changed <= _MOST_CHANGED_IF_EXACT else Verdict.COPY
    is_noisy_copy = (
        not is_re_exposed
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
