"""Spots of an image that a crop keeps, each with a code of its surroundings, at several scales.

A code is the signs of a patch's lowest circular harmonics, turned to face its brighter side, so
that a rotation leaves it as it is. A mirror flips just the sines, so one code serves for both, and
its bits are independent enough to sort by.
"""

import math
import struct
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from tfds_catsdogs.imaging import opencv

_LEAST_SIDE = 48
_AREA = 18_000
_MOST_ENLARGEMENT = 1.5
_STEP = 2 ** (1 / 3)
_PATCH = 19
_MARGIN = 6
_SPOTS_A_SIDE = 0.42
_FAINTEST = 1.0
_TINT_SIDE = 12
_HEADER = struct.Struct("<HHH")
_BITS = 64
_ORDERS_TRIED = 8
_RINGS = 5
_ROWS_AT_ONCE = 8


def _harmonics() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bessel's waves on a disc, slowest first, and the order of each. The first gives a direction.

    Last come the parts that make the bits: twice a wave's number for its cosine, one more for its
    sine. Those that a blob or its direction all but settle are left out.
    """
    y, x = (np.indices((_PATCH, _PATCH)).reshape(2, -1) - _PATCH // 2) / (_PATCH / 2 + 1)
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    window = np.sqrt(np.cos(np.minimum(radius, 1) * np.pi / 2).clip(0))
    turn = np.linspace(0, 2 * np.pi, 64, endpoint=False)[:, None]
    rates = [(ring + m / 2 + 0.25, m) for m in range(1, _ORDERS_TRIED) for ring in range(_RINGS)]
    waves, orders, parts = [], [], []
    for number, (rate, order) in enumerate(sorted([*rates, (1.25, 0)])):
        bessel = np.cos(order * turn - rate * np.pi * radius * np.sin(turn)).mean(axis=0)
        wave = window * bessel * np.exp(1j * order * angle)
        waves.append(wave - window * wave.sum() / window.sum())  # Blind to brightness.
        orders.append(order)
        if order != 1:
            parts.append(2 * number)
        if order != 0 and number != 0:
            parts.append(2 * number + 1)
    return np.array(waves, np.complex64).T.copy(), np.array(orders), np.array(parts[:_BITS])


_WAVES, _ORDERS, _PARTS = _harmonics()
MIRROR = np.uint64(sum(int(part & 1) << bit for bit, part in enumerate(_PARTS)))


class Landmarks(NamedTuple):
    codes: np.ndarray
    places: np.ndarray
    """Rows of x, y in the thumbnail."""
    thumbnail: np.ndarray
    tints: np.ndarray
    """A coarse map of the two colour differences."""


def _codes(patches: np.ndarray) -> bytes:
    """A few rows at a time, since a larger product would wake the threads of BLAS."""
    if not len(patches):
        return b""
    rows = patches.reshape(len(patches), -1)
    starts = range(0, len(rows), _ROWS_AT_ONCE)
    parts = [rows[at : at + _ROWS_AT_ONCE] @ _WAVES.view(np.float32) for at in starts]
    spectra = np.concatenate(parts).view(np.complex64)
    turned = spectra * np.exp(-1j * np.angle(spectra[:, :1]) * _ORDERS).astype(np.complex64)
    signs = turned.view(np.float32)[:, _PARTS] > 0
    return np.packbits(signs, axis=1, bitorder="little").tobytes()


def describe(image: Image.Image) -> bytes:
    """Empty for an image that is too small to have any."""
    scale = min(_MOST_ENLARGEMENT, math.sqrt(_AREA / (image.width * image.height)))
    size = (round(image.width * scale), round(image.height * scale))
    if min(*image.size, *size) < _LEAST_SIDE:
        return b""
    cv2, pixels = opencv.load(), np.asarray(image)
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    grey, tints = small, np.full((_TINT_SIDE, _TINT_SIDE, 2), 128, np.uint8)
    if small.ndim == 3:
        planes = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb)
        grey = planes[..., 0].copy()
        tints = cv2.resize(planes, tints.shape[:2], interpolation=cv2.INTER_AREA)[..., 1:]
    level, found = grey.astype(np.float32), []
    while min(level.shape) >= _PATCH + 2 * _MARGIN:
        found.append(_spots(level))
        level = cv2.resize(level, [round(side / _STEP ** len(found)) for side in size])
    patches, places = map(np.concatenate, zip(*found, strict=True))
    parts = [_codes(patches), np.rint(places * 65535).astype("<u2").tobytes(), tints.tobytes()]
    jpeg = simplejpeg.encode_jpeg(grey[..., None], 70, "GRAY", "Gray")
    return b"".join([_HEADER.pack(len(places), *size), *parts, jpeg])


def _spots(level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The patches around the strongest blobs at one scale, and their places in fractions."""
    cv2, half, (height, width) = opencv.load(), _PATCH // 2, level.shape
    level = cv2.GaussianBlur(level, (5, 5), 0.9)
    smooth = cv2.GaussianBlur(level, (7, 7), 1.4)
    across, down, both = (cv2.Sobel(smooth, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    # The Hessian's determinant, which edges do not raise.
    strength = (across * down - both * both)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    peaks = np.flatnonzero(strength >= np.maximum(cv2.dilate(strength, None), _FAINTEST))
    count = int(_SPOTS_A_SIDE * math.sqrt(height * width))
    best = peaks[np.argsort(-strength.ravel()[peaks], kind="stable")[:count]]
    y, x = np.add(np.divmod(best, strength.shape[1]), _MARGIN)
    padded = cv2.copyMakeBorder(level, half, half, half, half, cv2.BORDER_REPLICATE)
    patches = np.ndarray(
        (height, width, _PATCH, _PATCH), np.float32, padded, 0, padded.strides * 2
    )[y, x]
    return patches, np.stack([(x + 0.5) / width, (y + 0.5) / height], 1)


def codes_in(described: bytes | memoryview) -> np.ndarray:
    count = _HEADER.unpack_from(described)[0] if described else 0
    return np.frombuffer(described[_HEADER.size : _HEADER.size + 8 * count], "<u8")


def unpacked(described: bytes | memoryview, *, mirrored: bool = False) -> Landmarks:
    count, width, height = _HEADER.unpack_from(described)
    start, end = _HEADER.size + 8 * count, _HEADER.size + 12 * count
    places = np.frombuffer(described[start:end], "<u2").reshape(-1, 2) / 65535
    tints = np.frombuffer(described, np.uint8, 2 * _TINT_SIDE**2, end).reshape(_TINT_SIDE, -1, 2)
    thumbnail = simplejpeg.decode_jpeg(described[end + tints.size :], "GRAY")[..., 0]
    codes = codes_in(described)
    if mirrored:
        codes, places = codes ^ MIRROR, np.abs([1, 0] - places)
        thumbnail, tints = thumbnail[:, ::-1].copy(), tints[:, ::-1]
    places = (places * (width, height) - 0.5).astype(np.float32)
    return Landmarks(codes, places, thumbnail, tints.astype(np.float32) - 128)
