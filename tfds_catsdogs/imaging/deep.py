"""Reads the true values of PNG, PGM and TIFF images with more than 8 bits.

Pillow keeps only the upper 8 bits of deep colour, and cannot open float colour at all.
"""

import dataclasses
import io
import struct
import sys
from typing import Any

import numpy as np
import tifffile

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import images
from tfds_catsdogs.model.samples import ValueRange

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_PREMULTIPLIED = 1
_SENSOR_DATA = (32803, 34892)
_ORIENTATION, _ICC_PROFILE, _DNG_VERSION = 274, 34675, 50706
_HEADER_ERRORS = (ValueError, LookupError, TypeError, ArithmeticError, OSError, struct.error)


@dataclasses.dataclass(frozen=True)
class Deep:
    values: np.ndarray
    """Upright, as (height, width, 1 or 3)."""
    opacity: np.ndarray | None
    """In 0..1."""
    orientation: int
    """The one that was applied."""
    profile: bytes | None
    white_is_zero: bool = False

    def extremes(self) -> tuple[float, float]:
        values = self.values
        values = values[np.isfinite(values)] if values.dtype.kind == "f" else values
        return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)

    def in_8_bits(self, value_range: ValueRange) -> np.ndarray:
        low, high = self.extremes() if isinstance(value_range, str) else value_range
        with np.errstate(all="ignore"):
            levels = (self.values.astype(np.float32) - low) * (255 / ((high - low) or 1))
        levels = np.nan_to_num(levels, copy=False).clip(0, 255, out=levels)
        if self.white_is_zero:
            levels = 255 - levels
        if self.opacity is not None:
            levels = 255 - (255 - levels) * self.opacity
        return np.rint(levels).astype(np.uint8)


def read(data: bytes, limits: Limits) -> Deep | None:
    """None for an ordinary image. Raises `Fault` for a camera RAW file that passes for a TIFF."""
    kind = images.sniff(data)
    if kind == "PNG" and data[24:25] == b"\x10":
        return _png(data, limits)
    if kind == "PPM" and data[1:2] in b"25":
        with images.opened(data, limits) as image:
            # Pillow has stretched the file's own maximum to 65535.
            is_deep = image.mode.startswith("I")
            return Deep(np.asarray(image, np.uint16)[..., None], None, 1, None) if is_deep else None
    if kind != "TIFF":
        return None
    try:
        page = _first_page(data)
    except Fault:
        raise
    except _HEADER_ERRORS:
        return None  # Pillow reads it, or says what is wrong.
    with images.decoding_errors(kind):
        is_deep = page.dtype is not None and page.dtype not in (np.uint8, np.bool_)
        is_plain = page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB)
        return _tiff(data, page, limits) if is_deep and is_plain else None


def _first_page(data: bytes) -> Any:
    file = tifffile.TiffFile(io.BytesIO(data))
    page = file.pages.first
    if data[8:11] == b"CR\x02" or _DNG_VERSION in page.tags or page.photometric in _SENSOR_DATA:
        raise Fault(images.RAW_CAUSE)
    if page.is_reduced and page.subifds:
        raise Fault(images.RAW_CAUSE)
    if page.is_reduced and len(file.pages) > 1:
        raise Fault("its first page is only a thumbnail (save the image alone)")
    return page


def _png(data: bytes, limits: Limits) -> Deep:
    values = _through_pillow(data, limits)
    with images.opened(data, limits) as image:
        orientation, info = images.orientation_of(image), image.info
    values = _upright(values, orientation)
    opacity = None
    if values.shape[-1] in (2, 4):
        values, opacity = values[..., :-1], values[..., -1:] / np.float32(65535)
    elif (clear := info.get("transparency")) is not None:
        opacity = (values != clear).any(axis=-1, keepdims=True)
    return Deep(values, opacity, orientation, info.get("icc_profile"))


def _tiff(data: bytes, page: Any, limits: Limits) -> Deep:
    images.check_pixels(page.imagewidth * page.imagelength * page.imagedepth, limits)
    has_alpha = any(page.extrasamples[:1])
    colours = 3 if page.photometric == _RGB else page.samplesperpixel - has_alpha
    if colours not in (1, 3) or page.dtype.kind not in "uif":
        raise Fault(f"it has {colours} bands of {page.dtype}, not grey or RGB (save those alone)")
    orientation = page.tags.valueof(_ORIENTATION, 1)
    orientation = int(orientation) if orientation in images.TURNS else 1
    try:
        # Planes, depth, height, width and interleaved samples.
        planes = page.asarray(maxworkers=1).reshape(page.shaped)[:, 0]
        values = _upright(np.concatenate(list(planes), axis=-1), orientation)
        is_premultiplied = page.extrasamples[:1] == (_PREMULTIPLIED,)
    except (ValueError, NotImplementedError, ImportError) as error:
        if "imagecodecs" not in str(error):
            raise
        values, is_premultiplied = _without_codecs(data, page, limits), False
    opacity = None
    if has_alpha:
        opaque = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        opacity = np.nan_to_num(values[..., colours : colours + 1] / np.float32(opaque)).clip(0, 1)
        if is_premultiplied:
            straight = values[..., :colours] / np.maximum(opacity, 1e-6)
            values = straight.clip(max=opaque).astype(values.dtype)
    profile = page.tags.valueof(_ICC_PROFILE)
    return Deep(
        values[..., :colours], opacity, orientation, profile, page.photometric == _WHITE_IS_ZERO
    )


def _without_codecs(data: bytes, page: Any, limits: Limits) -> np.ndarray:
    """tifffile needs a large extra package for LZW and the like, which Pillow has built in."""
    is_grey = page.samplesperpixel == 1 and page.dtype.itemsize <= 4 and page.dtype != np.float16
    # Pillow swaps the bytes of compressed big-endian values, other than 16-bit ones.
    is_in_order = page.parent.byteorder == "<" or page.dtype == np.uint16
    is_interleaved = page.dtype == np.uint16 and page.planarconfig == 1
    if is_in_order and (is_grey or is_interleaved):
        return _through_pillow(data, limits).astype(page.dtype)
    if page.dtype == np.uint16:
        with images.opened(data, limits) as image:
            upper = np.asarray(image)  # Of separate planes, Pillow gives only these bytes.
        if upper[..., :3].max() >= 128:
            return upper.astype(np.uint16) * 257
    raise Fault(f"its {page.dtype} pixels need another decoder (run `pip install imagecodecs`)")


def _through_pillow(data: bytes, limits: Limits) -> np.ndarray:
    """Deep colour is decoded twice: in the opposite byte order, Pillow keeps the lower bytes."""
    with images.opened(data, limits) as image:
        tiles = list(image.tile)  # type: ignore[attr-defined]
        upper = np.atleast_3d(np.asarray(image))
    if upper.dtype != np.uint8:
        return upper
    arguments = tiles[0].args
    layout = arguments if isinstance(arguments, str) else arguments[0]
    order = {"N": sys.byteorder[0].upper()}.get(layout[-1], layout[-1])
    swapped = "RGBA" if layout == "LA;16B" else layout[:-1] + {"B": "L", "L": "B"}[order]
    with images.opened(data, limits) as image:
        image.tile = [  # type: ignore[attr-defined]
            tile._replace(args=swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:]))
            for tile in tiles
        ]
        lower = np.asarray(image)
    if layout == "LA;16B":  # Its four bytes came as they lie.
        upper, lower = lower[..., ::2], lower[..., 1::2]
    return upper.astype(np.uint16) << 8 | lower


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    values = values.swapaxes(0, 1) if orientation >= 5 else values
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return values[:: -1 if orientation in (3, 4, 7, 8) else 1, ::across]
