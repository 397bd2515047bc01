"""Brings an image's colours to sRGB, since what we encode carries no profile."""

import functools
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageCms

_DISPLAY_P3 = 12
"""Its number among the primaries of ITU-T H.273, which HEIC may give in place of a profile."""
# Between linear values. Both spaces have the same white point and tone curve.
_P3_TO_SRGB = np.array(
    [[1.22494, -0.22494, 0], [-0.04206, 1.04206, 0], [-0.01964, -0.07864, 1.09827]], np.float32
)


def to_srgb(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    """An RGB or CMYK image as RGB, by the profile in its file's `info`."""
    profile = info.get("icc_profile")
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    if not profile and (info.get("nclx_profile") or {}).get("color_primaries") == _DISPLAY_P3:
        return _from_display_p3(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@functools.lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a broken profile, which viewers also disregard."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (ImageCms.PyCMSError, OSError, ValueError):
        return None


def _from_display_p3(image: Image.Image) -> Image.Image:
    levels = np.arange(256, dtype=np.float32) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    converted = linear[np.asarray(image)] @ _P3_TO_SRGB.T
    return Image.fromarray(
        np.searchsorted((linear[1:] + linear[:-1]) / 2, converted).astype(np.uint8)
    )
