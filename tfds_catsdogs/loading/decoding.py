"""A stored image's bytes as uint8 pixels, equal to those that TensorFlow decodes."""

import struct

import numpy as np
import simplejpeg

from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.imaging import images, opencv
from tfds_catsdogs.model.samples import Size

_PNG = b"\x89PNG"
SCALED_FROM_PIXELS = 1_000_000
# A scaled decode keeps at least this many source pixels for each output pixel, each way.
_SCALE_MARGIN = 1.5


def size_of(data: bytes | np.ndarray) -> Size:
    if isinstance(data, np.ndarray):
        return data.shape[0], data.shape[1]
    if data.startswith(_PNG):
        width, height = struct.unpack_from(">II", data, 16)
        return height, width
    try:
        return simplejpeg.decode_jpeg_header(data, strict=False)[:2]
    except (ValueError, KeyError):  # As in `decode`.
        with images.opened(data, TRUSTED) as image:
            return image.height, image.width


def decode(data: bytes | np.ndarray, channels: int, scaled_for: Size | None = None) -> np.ndarray:
    """With `scaled_for`, a large JPEG may come at 1/2, 1/4 or 1/8 of its size."""
    cv2 = opencv.load()
    if isinstance(data, np.ndarray):
        if data.shape[-1] == channels:
            return data
        pixels = cv2.cvtColor(data, cv2.COLOR_RGB2GRAY if channels == 1 else cv2.COLOR_GRAY2RGB)
        return np.atleast_3d(pixels)
    if not data.startswith(_PNG):
        try:
            height, width = _scaled(size_of(data), scaled_for) if scaled_for else (0, 0)
            colours = "GRAY" if channels == 1 else "RGB"
            return simplejpeg.decode_jpeg(
                data, colours, fastdct=True, min_height=height, min_width=width, strict=False
            )
        except (ValueError, KeyError):
            pass  # It refuses unusual chroma subsampling, which OpenCV reads.
    flags = cv2.IMREAD_GRAYSCALE if channels == 1 else cv2.IMREAD_COLOR
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    return pixels[..., None] if channels == 1 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels)


def _scaled(size: Size, output: Size) -> Size:
    height, width = size
    spare = min(height / output[0], width / output[1]) / _SCALE_MARGIN
    ratio = next((ratio for ratio in (8, 4, 2) if spare >= ratio), 1)
    if height * width < SCALED_FROM_PIXELS:
        ratio = 1
    return -(-height // ratio), -(-width // ratio)


def decode_mask(png: bytes) -> np.ndarray:
    return decode(png, 1)[..., 0]
