"""Whether two thumbnails seem cuts of one image, by laying one over the other.

Shared landmarks alone would also join images that only share a background, frame or watermark.
"""

import math

import numpy as np

from tfds_catsdogs.duplicates import geometry
from tfds_catsdogs.duplicates.landmarks import Landmarks
from tfds_catsdogs.duplicates.pixel_match import PixelMatch, exposure_gap
from tfds_catsdogs.imaging import opencv

_MOST_WRONG_BITS = 14
_PLACE_TOLERANCE = 2.5
LEAST_INLIERS = 9
_MOST_STRETCH = 1.8
_MOST_ZOOM = 5
_LEAST_OF_SMALLER = 0.5
_LEAST_OF_LARGER = 0.15
_SAME_FRAME = 0.025
_OTHER_CUT_BELOW = 0.78
_COMPARED_AREA = 9000
_LEAST_SIDE = 24
_EDGE = 2
_GREY_TINT = 3
_MOST_GAIN = 1.5
_RETINTED_FROM = 6
_MOST_RETINTING_IF_BRIGHTENED = 12
_MOST_RETINTING = 28


def overlay(one: Landmarks, other: Landmarks, *, is_vouched: bool = False) -> np.ndarray | None:
    """If they seem copies, the matrix from fractions of the first to fractions of the second.

    Where a model vouches that they show the same, two different cuts need agree only in part.
    """
    matrix = _fitted(one, other)
    if matrix is None:
        return None
    if (retinting := _retinting(one.tints, other.tints, matrix)) > _MOST_RETINTING:
        return None
    is_retinted = retinting > _RETINTED_FROM
    # A tilted copy may differ along its rim, so its colours must agree.
    if is_retinted and geometry.is_tilted(matrix):
        first, laid, within = geometry.overlaid(one.thumbnail, other.thumbnail, matrix, 0)
        is_brightened = within.any() and exposure_gap(first[within], laid[within])
        if not (is_brightened and retinting <= _MOST_RETINTING_IF_BRIGHTENED):
            return None
    agree = _agree(one.thumbnail, other.thumbnail, matrix, is_vouched, is_retinted)
    return matrix if agree else None


def same_frame(one: np.ndarray, other: np.ndarray) -> PixelMatch:
    """Of two thumbnails that are alike at a glance."""
    height, width = min(one.shape, other.shape, key=math.prod)
    scale = min(0.66, math.sqrt(_COMPARED_AREA / (height * width)))
    first, second = (
        geometry.shrunk(p, scale * width / p.shape[1], scale * height / p.shape[0])
        for p in (one, other)
    )
    return PixelMatch(first, second, np.ones(first.shape, bool))


def _retinting(one: np.ndarray, other: np.ndarray, matrix: np.ndarray) -> float:
    """In levels. The same shape in another colour is another image; a greyed copy is not."""
    if min(np.abs(one).max(), np.abs(other).max()) <= _GREY_TINT:
        return 0
    if not (within := geometry.common_part(one, matrix, 0)).any():
        return 0
    own, laid = one[within], geometry.laid_over(one, other, matrix)[within]
    # Brightening strengthens all colours alike.
    gain = np.clip((own * laid).sum() / max((laid * laid).sum(), 1), 1 / _MOST_GAIN, _MOST_GAIN)
    return float(np.sort(np.abs(gain * laid - own).max(axis=-1))[len(own) * 4 // 5])


def _fitted(one: Landmarks, other: Landmarks) -> np.ndarray | None:
    cv2 = opencv.load()
    if min(len(one.codes), len(other.codes)) < LEAST_INLIERS:
        return None
    as_bytes = (found.codes.view(np.uint8).reshape(-1, 8) for found in (one, other))
    wrong, nearest = cv2.batchDistance(*as_bytes, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=1)
    close = wrong[:, 0] <= _MOST_WRONG_BITS
    if close.sum() < LEAST_INLIERS:
        return None
    starts, ends = one.places[close], other.places[nearest[close, 0]]
    rows, is_inlier = cv2.estimateAffine2D(
        starts, ends, ransacReprojThreshold=_PLACE_TOLERANCE, maxIters=80
    )
    if rows is None or is_inlier.sum() < LEAST_INLIERS or not np.isfinite(rows).all():
        return None
    most, least = np.linalg.svd(rows[:, :2], compute_uv=False)
    if not 1 / _MOST_ZOOM < least <= most < min(_MOST_ZOOM, least * _MOST_STRETCH):
        return None
    return geometry.in_fractions(np.vstack([rows, [0, 0, 1]]), one.thumbnail, other.thumbnail)


def _agree(
    one: np.ndarray, other: np.ndarray, matrix: np.ndarray, is_vouched: bool, is_retinted: bool
) -> bool:
    frames = (geometry.outline(m).astype(np.float32) for m in (np.eye(3), np.linalg.inv(matrix)))
    common = opencv.load().intersectConvexConvex(*frames)[0]
    shares = sorted([common, common * abs(np.linalg.det(matrix))])
    if shares[0] < _LEAST_OF_LARGER or shares[1] < _LEAST_OF_SMALLER:
        return False
    is_same_frame, is_tilted = (
        geometry.frame_offset(matrix) < _SAME_FRAME,
        geometry.is_tilted(matrix),
    )
    first, second, matrix = geometry.at_one_scale(one, other, matrix, _COMPARED_AREA / shares[1])
    for attempt in range(2):
        parts = geometry.overlaid(first, second, matrix, _EDGE)
        if min(parts[0].shape) < _LEAST_SIDE:
            break
        found = PixelMatch(*parts)
        allows_marks = shares[0] < _OTHER_CUT_BELOW and not is_retinted
        if found.is_proof(
            allows_marks=allows_marks, allows_fill=is_tilted, is_retinted=is_retinted
        ):
            return True
        if is_vouched and not (is_same_frame or is_retinted) and found.is_exact_in_part():
            return True
        # Frames of a fixed camera lie on each other already.
        if attempt or (is_same_frame and found.is_close()):
            break
        if (better := geometry.refined(first, second, matrix, _EDGE)) is None:
            break
        matrix = better
    return False
