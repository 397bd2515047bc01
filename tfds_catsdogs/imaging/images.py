"""Recognises, decodes and encodes pictures."""

import contextlib
import functools
import io
import struct
import threading
from collections.abc import Iterator

import numpy as np
import simplejpeg
from PIL import Image

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.files import LFS_CAUSE, is_lfs_pointer
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.model.samples import Size, upright_size

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .avif .heic .heif .tif .tiff .bmp .gif".split()
)
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What makes a picture upright, by EXIF orientation."""

# TensorFlow refuses to decode a picture of 2**29 bytes or more.
MOST_DECODABLE_PIXELS = (2**29 - 1) // 3

_ORIENTATION_TAG = 0x0112
_EXIF_ERRORS = (SyntaxError, ValueError, OSError, EOFError, TypeError, LookupError, struct.error)
END_OF_JPEG = b"\xff\xd9"
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
_BMP_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)
HUGE_PIXELS = 60_000_000
_huge_picture = threading.RLock()


def sniff(head: bytes) -> str | None:
    """Pillow's name for the format that the first bytes show."""
    if head.startswith(b"\xff\xd8\xff"):
        return "JPEG"
    if head.startswith(b"\x89PNG\r\n\x1a\n"):
        return "PNG"
    if head.startswith((b"GIF87a", b"GIF89a")):
        return "GIF"
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "WEBP"
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "TIFF"
    if head.startswith(b"BM") and int.from_bytes(head[14:18], "little") in _BMP_HEADER_SIZES:
        return "BMP"
    if head[4:8] == b"ftyp":
        brands = head[8 : min(64, int.from_bytes(head[:4]))]
        if b"avif" in brands or b"avis" in brands:
            return "AVIF"
        if head[8:12] in _HEIF_BRANDS:
            return "HEIF"
    return None


def kind_or_fault(data: bytes) -> str:
    if kind := sniff(data):
        return kind
    if not data:
        raise Fault("the file is empty")
    if is_lfs_pointer(data):
        raise Fault(LFS_CAUSE)
    if data[:200].lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise Fault("it is not a picture but a web page, perhaps from a failed download")
    raise Fault("it is not a picture (JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP or GIF)")


def orientation_of(image: Image.Image) -> int:
    if image.format == "PNG":
        image.load()  # Else `getexif` would, and a damaged picture would pass for broken EXIF.
    try:
        orientation = image.getexif().get(_ORIENTATION_TAG)
    except _EXIF_ERRORS:  # Viewers show a picture with broken EXIF as it is stored.
        return 1
    return int(orientation) if orientation in TURNS else 1


@functools.cache
def _register(kind: str) -> None:
    if kind == "HEIF":
        import pi_heif

        pi_heif.register_heif_opener()
    elif kind in ("WEBP", "AVIF", "TIFF"):
        Image.init()
    Image.preinit()


def open_as(data: bytes, kind: str) -> Image.Image:
    """Calls the one plugin directly: `Image.open` would apply Pillow's lower pixel limit."""
    _register(kind)
    return Image.OPEN[kind][0](io.BytesIO(data), "")


@contextlib.contextmanager
def _room_for(pixels: int) -> Iterator[None]:
    """Lets huge pictures through one at a time, past Pillow's own limit."""
    if pixels < HUGE_PIXELS:
        yield
        return
    with _huge_picture:
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = usual


@contextlib.contextmanager
def opened(data: bytes, limits: Limits) -> Iterator[Image.Image]:
    """Opens a picture within the limits. Any decoding error in the block becomes a `Fault`."""
    kind = kind_or_fault(data)
    try:
        image = open_as(data, kind)
        pixels = image.width * image.height
        if pixels > limits.max_pixels:
            raise Fault(f"its {pixels:,} pixels are {limits.exceeded('max_pixels')}")
        if not pixels:
            raise Fault("the picture has no pixels")
        with _room_for(pixels):
            yield image
    except Fault:
        raise
    except Exception as error:  # Decoders signal bad data with nearly every exception type.
        detail = " ".join(str(error).split()) or type(error).__name__
        raise Fault(f"the {kind} is truncated or damaged ({detail})") from error


def decode(
    data: bytes | np.ndarray,
    limits: Limits,
    *,
    size: Size | None = None,
    at_least: Size | None = None,
) -> Image.Image:
    """The picture as it looks: upright, and RGB or L.

    It is resized to `size`. A JPEG may be decoded at a smaller scale that still covers `at_least`.
    """
    if isinstance(data, np.ndarray):
        image = _flatten(Image.fromarray(data[..., 0] if data.shape[-1] == 1 else data))
        return _resized(image, size)
    if data.startswith(b"\xff\xd8") and not data.endswith(END_OF_JPEG):
        data += END_OF_JPEG
    with opened(data, limits) as image:
        if at_least:
            image.draft(image.mode, upright_size(at_least, orientation_of(image))[::-1])
        image.load()
        orientation = orientation_of(image)  # After `load`, so that a TIFF is not turned twice.
        image = _resized(_flatten(image), size and upright_size(size, orientation))
        return image.transpose(TURNS[orientation]) if orientation != 1 else image


def _resized(image: Image.Image, size: Size | None) -> Image.Image:
    if size is None or size == (image.height, image.width):
        return image
    return image.resize(size[::-1], Image.Resampling.BILINEAR)


def _flatten(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return _deep_grey_to_8_bits(image)
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        white = Image.new("RGB", image.size, "white")
        white.paste(layer, mask=layer)
        return white
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            screen = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, ImageCms.ImageCmsProfile(io.BytesIO(profile)), screen, outputMode="RGB"
            )
            return converted or image.convert("RGB")
    if image.mode in ("L", "RGB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _deep_grey_to_8_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns most 16-bit pictures white."""
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    top = float(values.max())
    if image.mode.startswith("I;16"):
        white = 65535.0
    else:
        white = next((usual for usual in (1.0, 255.0, 65535.0) if top <= usual), top)
    pixels = np.rint(np.clip(values / white, 0, 1) * 255).astype(np.uint8)
    if isinstance(clear := image.info.get("transparency"), int):
        pixels[values == clear] = 255
    return Image.fromarray(pixels)


def encode(image: Image.Image, *, lossy: bool) -> bytes:
    """Encodes pixels alone, so that no EXIF orientation can be applied a second time."""
    if lossy and max(image.size) <= 65500:
        pixels = np.asarray(image).reshape(image.height, image.width, -1)
        if image.mode == "L":
            return simplejpeg.encode_jpeg(pixels, 95, "GRAY", "Gray")
        return simplejpeg.encode_jpeg(pixels, 95, "RGB", "444")
    buffer = io.BytesIO()
    image.info = {}
    image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
