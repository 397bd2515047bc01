"""Images and masks that a program holds: arrays, tensors, Pillow images and encoded bytes."""

import dataclasses
import io
from typing import Any

import numpy as np
import tifffile
from PIL import Image, ImageOps

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.imaging import images, masks
from tfds_catsdogs.model.samples import VOID

_CHANNELS = (1, 3, 4)


@dataclasses.dataclass(frozen=True, eq=False)
class HeldImage:
    """A `Picture` that is converted only when it is read."""

    value: Any

    @property
    def size(self) -> int:
        return (
            len(self.value) if isinstance(self.value, bytes) else getattr(self.value, "nbytes", 1)
        )

    def load(self) -> bytes | np.ndarray:
        return image_of(self.value)


def is_image(value: object) -> bool:
    """Or a mask, or a stack of either."""
    if isinstance(value, bytes | bytearray):
        return images.sniff(bytes(value[:64])) is not None
    is_table = hasattr(value, "columns")
    return isinstance(value, Image.Image) or (
        len(getattr(value, "shape", ())) >= 2 and not is_table
    )


def is_one_image(value: object) -> bool:
    shape: tuple[int, ...] = getattr(value, "shape", ())
    return is_image(value) and (len(shape) < 3 or (len(shape) == 3 and shape[-1] in _CHANNELS))


def image_of(value: Any) -> bytes | np.ndarray:
    """As `Picture.load` gives it. More than 8 bits become a TIFF, and are scaled like any other."""
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, Image.Image):
        with images.decoding_errors("image"):
            value = ImageOps.exif_transpose(value)
            if value.mode not in ("L", "RGB", "F") and not value.mode.startswith("I"):
                value = value.convert("RGBA" if value.has_transparency_data else "RGB")
    pixels = _numbers(value)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[-1] not in _CHANNELS or not pixels.size:
        raise Fault(
            f"its shape {pixels.shape} is not (height, width) or (height, width, 1, 3 or 4)"
        )
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    is_wide_integer = pixels.dtype.kind in "iu" and pixels.dtype.itemsize > 2
    if pixels.dtype == np.uint8 or (is_wide_integer and 0 <= pixels.min() <= pixels.max() <= 255):
        return np.ascontiguousarray(pixels, np.uint8)
    return _as_tiff(pixels if pixels.dtype in (np.uint16, np.int16) else pixels.astype(np.float32))


def mask_of(value: Any) -> bytes:
    """Encoded. Negative ids, by which many losses mean no class, become void."""
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, Image.Image):
        with images.decoding_errors("mask"):
            value.save(stream := io.BytesIO(), "TIFF" if value.mode in ("I", "F") else "PNG")
        return stream.getvalue()
    ids = _numbers(value)
    if ids.ndim == 3 and ids.shape[-1] == 3 and ids.dtype == np.uint8:
        return masks.encode(ids)
    if ids.ndim == 3 and ids.shape[-1] == 1:
        ids = ids[..., 0]
    if ids.ndim != 2 or not ids.size:
        raise Fault(f"its shape {ids.shape} is not (height, width); take the argmax of scores")
    if ids.dtype.kind == "f" and (ids != np.round(ids)).any():
        raise Fault("it holds fractions, not class ids")
    if ids.max() > np.iinfo(np.uint16).max:
        raise Fault(f"it holds {ids.max()}, which is no class id")
    ids = np.where(ids < 0, VOID, ids.astype(np.int32))
    return masks.encode(ids.astype(np.uint8 if ids.max() <= VOID else np.uint16))


def _numbers(value: object) -> np.ndarray:
    try:
        found = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Fault(f"it cannot be made an array ({error})") from error
    if found.dtype.kind not in "buif" or not found.ndim:
        raise Fault(f"it is a {type(value).__name__}, not an array, a Pillow image or bytes")
    return found


def _as_tiff(pixels: np.ndarray) -> bytes:
    is_grey = pixels.shape[-1] == 1
    tifffile.imwrite(
        stream := io.BytesIO(),
        pixels[..., 0] if is_grey else pixels,
        photometric="minisblack" if is_grey else "rgb",
        metadata=None,
        software=False,
    )
    return stream.getvalue()
