"""Recognises, opens and encodes images."""

import contextlib
import functools
import io
import re
import struct
import threading
from collections.abc import Iterator

import numpy as np
import simplejpeg
import tifffile
from PIL import Image

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.files import LFS_CAUSE, is_lfs_pointer
from tfds_catsdogs.base.limits import Limits

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .avif .heic .heif .tif .tiff .bmp .gif "
    ".ppm .pgm .pbm .pnm".split()
)
RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef "
    ".raf .rw2 .rwl .sr2 .srf .srw .x3f".split()
)
RAW_CAUSE = "it is a camera RAW file, which must be developed first (export it as JPEG or TIFF)"
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What makes an image upright, by EXIF orientation."""

# TensorFlow refuses to decode an image of 2**29 bytes or more.
MOST_DECODABLE_PIXELS = (2**29 - 1) // 3

_ORIENTATION_TAG = 0x0112
_EXIF_ERRORS = (SyntaxError, ValueError, OSError, EOFError, TypeError, LookupError, struct.error)
END_OF_JPEG = b"\xff\xd9"
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
_BMP_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)
_NETPBM = re.compile(rb"P[1-6]\s+(#|\d+\s+\d+\s)")
_LACK_OF_MEMORY = re.compile("out of memory|insufficient memory", re.IGNORECASE)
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
    if _NETPBM.match(head):
        return "PPM"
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
        raise Fault("it is not an image but a web page, perhaps from a failed download")
    raise Fault("it is not an image (JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, GIF or PPM)")


def orientation_of(image: Image.Image) -> int:
    if image.format == "PNG":
        image.load()  # Else `getexif` would, and a damaged image would pass for broken EXIF.
    try:
        orientation = image.getexif().get(_ORIENTATION_TAG)
    except _EXIF_ERRORS:  # Viewers show an image with broken EXIF as it is stored.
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
    try:
        return Image.OPEN[kind][0](io.BytesIO(data), "")
    except SyntaxError:
        if kind == "TIFF" and (mended := _three_greys_as_rgb(data)):
            return open_as(mended, kind)
        raise


def _three_greys_as_rgb(data: bytes) -> bytes | None:
    """Some writers mark an RGB TIFF as grey, which Pillow refuses."""
    page = tifffile.TiffFile(io.BytesIO(data)).pages.first
    if (page.photometric, page.samplesperpixel, page.bitspersample, page.extrasamples) != (
        1,
        3,
        8,
        (),
    ):
        return None
    at = page.tags["PhotometricInterpretation"].valueoffset
    return data[:at] + struct.pack(f"{page.parent.byteorder}H", 2) + data[at + 2 :]


def as_rgb(image: Image.Image) -> Image.Image:
    """Without any transparency, of which Pillow would warn in a palette."""
    return (image.convert("RGBA") if image.has_transparency_data else image).convert("RGB")


@contextlib.contextmanager
def _room_for(pixels: int) -> Iterator[None]:
    """Lets huge images through one at a time, past Pillow's own limit."""
    if pixels < HUGE_PIXELS:
        yield
        return
    with _huge_picture:
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def check_pixels(pixels: int, limits: Limits) -> None:
    if pixels > limits.max_pixels:
        raise Fault(f"its {pixels:,} pixels are {limits.exceeded('max_pixels')}")
    if not pixels:
        raise Fault("the image has no pixels")


@contextlib.contextmanager
def decoding_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except (Fault, MemoryError):
        raise
    except Exception as error:  # Decoders signal bad data with nearly every exception type.
        detail = " ".join(str(error).split()) or type(error).__name__
        if _LACK_OF_MEMORY.search(detail):  # The machine's state, and no fault of the file.
            raise MemoryError(detail) from error
        raise Fault(f"the {kind} is truncated or damaged ({detail})") from error


@contextlib.contextmanager
def opened(data: bytes, limits: Limits) -> Iterator[Image.Image]:
    """Opens an image within the limits. Any decoding error in the block becomes a `Fault`."""
    kind = kind_or_fault(data)
    with decoding_errors(kind):
        image = open_as(data, kind)
        check_pixels(image.width * image.height, limits)
        with _room_for(image.width * image.height):
            yield image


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
