"""Proves that two pictures are cuts of one, by laying one over the other.

Shared landmarks alone would also join pictures that only share a background, frame or watermark.
"""

import math

import numpy as np

from tfds_catsdogs.duplicates.landmarks import Landmarks
from tfds_catsdogs.duplicates.pixel_match import PixelMatch
from tfds_catsdogs.imaging import opencv

_MOST_WRONG_BITS = 12
_PLACE_TOLERANCE = 2.5
LEAST_INLIERS = 9
_MOST_TILT = 0.12
_MOST_STRETCH = 1.8
_LEAST_OF_SMALLER = 0.5
_LEAST_OF_LARGER = 0.15
_SAME_FRAME = 0.025
_OTHER_CUT_BELOW = 0.78
_COMPARED_AREA = 9000
_EDGE = 2
_GREY_TINT = 3
_RETINTED_FROM = 6
_MOST_RETINTING = 28
_FAR = 1e6


def overlay(one: Landmarks, other: Landmarks, *, is_vouched: bool = False) -> np.ndarray | None:
    """If they are copies, the matrix from fractions of the first to fractions of the second.

    Where a model vouches that they show the same, two different cuts need agree only in part.
    """
    matrix = _fitted(one, other)
    if matrix is None:
        return None
    # The one that shows the common part smaller sets the detail that can be compared.
    is_swapped = abs(np.linalg.det(matrix)) < 1
    small, large = (
        (other.thumbnail, one.thumbnail) if is_swapped else (one.thumbnail, other.thumbnail)
    )
    relative = np.linalg.inv(_to_pixels(other.thumbnail)) @ matrix @ _to_pixels(one.thumbnail)
    if (retinting := _retinting(one.tints, other.tints, relative)) > _MOST_RETINTING:
        return None
    onto_large = np.linalg.inv(matrix) if is_swapped else matrix
    is_proven = _proven(small, large, onto_large, is_vouched, retinting > _RETINTED_FROM)
    return relative if is_proven else None


def contradict(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two thumbnails of the same frame, alike at a glance, differ in their detail."""
    height, width = min(one.shape, other.shape, key=math.prod)
    scale = min(0.66, math.sqrt(_COMPARED_AREA / (height * width)))
    pair = (
        _shrunk(p, scale * width / p.shape[1], scale * height / p.shape[0]) for p in (one, other)
    )
    return PixelMatch(*pair).is_contradicted()


def _retinting(one: np.ndarray, other: np.ndarray, matrix: np.ndarray) -> float:
    """In levels. The same shape in another colour is another picture; a greyed copy is not."""
    if min(np.abs(one).max(), np.abs(other).max()) <= _GREY_TINT:
        return 0
    cv2 = opencv.load()
    rows = (_to_pixels(other) @ matrix @ np.linalg.inv(_to_pixels(one)))[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(
        other, rows, one.shape[1::-1], None, flags, cv2.BORDER_CONSTANT, (_FAR,) * 2
    )
    differences = np.abs(laid - one).max(axis=-1)
    common = differences[differences < 256]
    return float(np.sort(common)[len(common) * 4 // 5]) if common.size else 0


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
    if rows is None or is_inlier.sum() < LEAST_INLIERS:
        return None
    matrix = np.vstack([rows, [0, 0, 1]])
    return matrix if _is_a_cut(matrix) else None


def _is_a_cut(matrix: np.ndarray) -> bool:
    (across, xy), (yx, down) = matrix[:2, :2]
    least, most = sorted([across, down])
    return (
        bool(0.2 < least <= most < min(5, least * _MOST_STRETCH))
        and max(abs(xy), abs(yx)) < _MOST_TILT * least
    )


def _to_pixels(picture: np.ndarray) -> np.ndarray:
    return np.array([[picture.shape[1], 0, -0.5], [0, picture.shape[0], -0.5], [0, 0, 1]])


def _shrunk(picture: np.ndarray, across: float, down: float) -> np.ndarray:
    cv2 = opencv.load()
    size = (max(8, round(picture.shape[1] * across)), max(8, round(picture.shape[0] * down)))
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA).astype(np.float32)


def _proven(
    small: np.ndarray, large: np.ndarray, matrix: np.ndarray, is_vouched: bool, is_retinted: bool
) -> bool:
    cv2 = opencv.load()
    relative = np.linalg.inv(_to_pixels(large)) @ matrix @ _to_pixels(small)
    corners = np.linalg.solve(relative, [[0, 1], [0, 1], [1, 1]])[:2].T
    low, high = corners.clip(0, 1)
    common, other_area = (high - low).prod(), np.diff(corners, axis=0).prod()
    shares = sorted([common, common / other_area])
    if shares[0] < _LEAST_OF_LARGER or shares[1] < _LEAST_OF_SMALLER:
        return False
    scale = min(1, np.sqrt(_COMPARED_AREA / (common * small.size)))
    first = _shrunk(small, scale, scale)
    second = _shrunk(large, *np.minimum(1, scale / np.diag(matrix)[:2]))
    (left, top), (right, bottom) = np.rint(np.array([low, high]) * first.shape[::-1]).astype(int)
    cut = np.array([[1, 0, left + _EDGE], [0, 1, top + _EDGE], [0, 0, 1]])
    rows = (_to_pixels(second) @ relative @ np.linalg.inv(_to_pixels(first)) @ cut)[:2]
    first = first[top + _EDGE : bottom - _EDGE, left + _EDGE : right - _EDGE]
    if min(first.shape) < 24:
        return False
    is_same_frame = np.abs(corners - [[0, 0], [1, 1]]).max() < _SAME_FRAME
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for attempt in range(2):
        laid = cv2.warpAffine(second, rows, first.shape[::-1], None, flags, cv2.BORDER_REPLICATE)
        found = PixelMatch(first, laid)
        if found.is_proof(allows_marks=shares[0] < _OTHER_CUT_BELOW, is_retinted=is_retinted):
            return True
        if is_vouched and not (is_same_frame or is_retinted) and found.is_exact_in_part():
            return True
        # Frames of a fixed camera lie on each other already.
        if attempt or (is_same_frame and found.is_close()):
            break
        try:
            stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 4, 1e-3)
            rows = cv2.findTransformECC(
                first, second, rows.astype(np.float32), cv2.MOTION_AFFINE, stop, None, 3
            )[1]
        except cv2.error:  # It does not converge.
            break
    return False
