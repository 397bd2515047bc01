"""Checks an image, and says whether its bytes can be stored as they are.

Only upright 8-bit RGB or grey JPEG and PNG decode the same in tf.data and in TFDS's NumPy path,
so only those keep their bytes.
"""

from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import deep
from tfds_catsdogs.imaging.images import (
    END_OF_JPEG,
    HUGE_PIXELS,
    check_pixels,
    kind_or_fault,
    open_as,
    opened,
    orientation_of,
)
from tfds_catsdogs.model.samples import Size, upright_size

_END_OF_PNG = b"\0\0\0\0IEND\xaeB`\x82"
_FLATTENED = "transparency laid over white"
_MODE_NAMES = {"P": "palette", "1": "1-bit", "I;16": "16-bit"}


class Examined(NamedTuple):
    kind: str
    stored_size: Size
    """Before EXIF orientation."""
    orientation: int
    is_grey: bool
    repairs: list[str]
    """Why the bytes cannot be kept; empty when they can."""
    deep_values: tuple[float, float] | None = None
    is_float: bool = False


def examine(data: bytes | np.ndarray, limits: Limits) -> Examined:
    """Decodes the whole image, and raises `Fault` if it is bad."""
    if isinstance(data, np.ndarray):
        check_pixels(data.shape[0] * data.shape[1], limits)
        is_clear = data.shape[-1] == 4 and data[..., 3].min() < 255
        size = (data.shape[0], data.shape[1])
        return Examined("pixels", size, 1, False, [_FLATTENED] if is_clear else [])
    kind = kind_or_fault(data)
    if kind == "JPEG" and (plain := _examine_plain_jpeg(data, limits)):
        return plain
    if found := deep.read(data, limits):
        return _examine_deep(kind, found)
    with opened(data, limits) as image:
        orientation = orientation_of(image)
        size = (image.height, image.width)
        repairs = _jpeg_repairs(data, image) if kind == "JPEG" else _other_repairs(data, image)
        if kind == "TIFF":
            # Pillow turns a TIFF itself, and may report its upright size from the start.
            size = upright_size((image.height, image.width), orientation)
        if image.mode in ("I", "F") or (image.mode.startswith("I;16") and kind != "HEIF"):
            raise Fault("the range of its deep pixels cannot be read (save it again)")
        if orientation != 1:
            repairs.append(f"turned upright (EXIF orientation {orientation})")
        if image.has_transparency_data:
            repairs.append(_FLATTENED)
        elif image.mode not in ("L", "RGB"):
            repairs.append(f"{_MODE_NAMES.get(image.mode, image.mode)} pixels made 8-bit")
        return Examined(kind, size, orientation, image.mode == "L", repairs)


def _examine_deep(kind: str, found: deep.Deep) -> Examined:
    height, width, channels = found.values.shape
    dtype = found.values.dtype
    repairs = [f"converted from {kind}"] if kind != "PNG" else []
    if found.orientation != 1:
        repairs.append(f"turned upright (EXIF orientation {found.orientation})")
    if found.opacity is not None:
        repairs.append(_FLATTENED)
    is_float = dtype.kind == "f"
    repairs.append(f"{'float' if is_float else f'{dtype.itemsize * 8}-bit'} pixels made 8-bit")
    size = upright_size((height, width), found.orientation)
    return Examined(
        kind, size, found.orientation, channels == 1, repairs, found.extremes(), is_float
    )


def _examine_plain_jpeg(data: bytes, limits: Limits) -> Examined | None:
    """The common case, without Pillow's header parser, which holds the GIL."""
    if _has_orientation_segment(data):
        return None
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):
        return None
    if colours not in ("YCbCr", "Gray") or height * width > min(limits.max_pixels, HUGE_PIXELS):
        return None
    if _jpeg_complaint(data):
        return None
    return Examined("JPEG", (height, width), 1, colours == "Gray", [])


def _has_orientation_segment(data: bytes) -> bool:
    """Whether an APP1 segment (EXIF or XMP) comes before the pixels, or the header is odd."""
    at = 2
    while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] not in (0xE1, 0xFF):
        if data[at + 1] == 0xDA:
            return False
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return True


def _jpeg_complaint(data: bytes, *, cmyk: bool = False) -> str:
    """What libjpeg would warn about. At 1/8 scale it still reads every coefficient."""
    try:
        simplejpeg.decode_jpeg(data, "CMYK" if cmyk else "GRAY", min_height=1, min_width=1)
    except (ValueError, KeyError) as error:
        return str(error)
    return ""


def _jpeg_repairs(data: bytes, image: Image.Image) -> list[str]:
    cmyk = image.mode == "CMYK"
    complaint = _jpeg_complaint(data, cmyk=cmyk)
    if not complaint:
        return []
    if "Premature end of JPEG file" in complaint:
        if _jpeg_complaint(data + END_OF_JPEG, cmyk=cmyk):
            raise Fault("the JPEG is truncated")
        return ["missing end marker added"]
    if "extraneous bytes" in complaint:
        # libjpeg stops at its first warning, which may hide real damage further on.
        complaint = _jpeg_complaint(_without_header_strays(data), cmyk=cmyk) or complaint
    harmless = "extraneous bytes" in complaint and _ends_properly(data)
    if not harmless and ("Corrupt JPEG data" in complaint or "Premature end" in complaint):
        raise Fault(f"the JPEG is truncated or damaged ({complaint})")
    image.draft(image.mode, (1, 1))
    image.load()
    return [f"{'stray bytes removed' if harmless else 'irregular JPEG rewritten'} ({complaint})"]


def _ends_properly(data: bytes) -> bool:
    return data.rfind(END_OF_JPEG) > data.rfind(b"\xff\xda")


def _without_header_strays(data: bytes) -> bytes:
    parts, at = [data[:2]], 2
    while (at := data.find(b"\xff", at)) >= 0 and at + 4 <= len(data):
        if data[at + 1] in (0x00, 0xFF):
            at += 1
        elif data[at + 1] == 0xDA:
            return b"".join([*parts, data[at:]])
        else:
            end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
            parts.append(data[at:end])
            at = end
    return data


def _other_repairs(data: bytes, image: Image.Image) -> list[str]:
    image.load()
    if image.format != "PNG":
        # A TIFF's pages are counted apart, since some are only thumbnails.
        is_animated = image.format != "TIFF" and getattr(image, "is_animated", False)
        frames = " (first frame)" if is_animated else ""
        return [f"converted from {image.format}{frames}"]
    repairs = []
    try:
        # `load` ignores checksums, on which TensorFlow's decoder fails.
        open_as(data, "PNG").verify()
        if data.rfind(_END_OF_PNG) < 0:
            raise EOFError
    except SyntaxError as error:
        raise Fault(f"the PNG is damaged ({error})") from error
    except (OSError, EOFError):
        repairs.append("missing end marker added")
    if image.mode in ("L", "RGB") and (depth := data[24]) != 8:
        repairs.append(f"{depth}-bit pixels made 8-bit")
    if getattr(image, "is_animated", False):
        repairs.append("first frame of an animation kept")
    return repairs
