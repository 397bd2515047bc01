"""An image as it looks: upright, in sRGB or grey, with 8 bits and no transparency."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import colour, deep
from tfds_catsdogs.imaging.images import END_OF_JPEG, TURNS, opened, orientation_of
from tfds_catsdogs.model.samples import Size, ValueRange, upright_size


def decode(
    data: bytes | np.ndarray,
    limits: Limits,
    *,
    size: Size | None = None,
    at_least: Size | None = None,
    value_range: ValueRange | None = None,
) -> Image.Image:
    """The image, resized to `size`, as RGB or L.

    A JPEG may be decoded at a smaller scale that still covers `at_least`. A deep image runs from
    black to white over `value_range`, or else over its own values.
    """
    if isinstance(data, np.ndarray):
        return _finished(_from_array(data), size, {})
    if found := deep.read(data, limits):
        image = _from_array(found.in_8_bits(value_range or "per_image"))
        return _finished(image, size, {"icc_profile": found.profile})
    if data.startswith(b"\xff\xd8") and not data.endswith(END_OF_JPEG):
        data += END_OF_JPEG
    with opened(data, limits) as image:
        if at_least:
            image.draft(image.mode, upright_size(at_least, orientation_of(image))[::-1])
        image.load()
        orientation = orientation_of(image)  # After `load`, so that a TIFF is not turned twice.
        image = _finished(image, size and upright_size(size, orientation), image.info)
        return image.transpose(TURNS[orientation]) if orientation != 1 else image


def _from_array(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _finished(image: Image.Image, size: Size | None, info: Mapping[Any, Any]) -> Image.Image:
    if image.mode.startswith("I;16"):  # Grey HEIC, whose decoder fills all 16 bits.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    elif image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    if size is not None and size != (image.height, image.width):
        image = image.resize(size[::-1], Image.Resampling.BILINEAR)
    # Last, when there are fewest pixels.
    return image if image.mode == "L" else colour.to_srgb(image, info)
