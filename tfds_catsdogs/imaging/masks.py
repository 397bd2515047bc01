"""Masks: read from PNG, painted from polygons, or unpacked from run lengths."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_masks

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import images
from tfds_catsdogs.model.items import PlacedObject
from tfds_catsdogs.model.samples import VOID, MaskStyle, RunLengths, Size, corners_of

_FURTHEST_POINT = 10
"""In sides of the image."""


def read_ids(data: bytes, limits: Limits, style: MaskStyle = "ids") -> np.ndarray:
    """The values of a mask file.

    As ids, a palette's colours are decoration. As colours, each is one number: 0xRRGGBB. A binary
    mask is cut at half, which undoes JPEG's noise and soft edges. "nonzero" makes one class of all
    ids but 0. The alpha styles read the opacity in place of the image.
    """
    with images.opened(data, limits) as image:
        if style in ("alpha_ids", "alpha_binary"):
            image = opacity_of(image)
        if style in ("binary", "alpha_binary"):
            grey = np.asarray(image.convert("L"))
            if grey.max() < 128 and _is_0_and_1(image):
                return np.atleast_3d(np.asarray(image))[..., 0].astype(np.uint16) * 255
            return (grey >= 128).astype(np.uint16) * 255
        if image.format == "JPEG":
            raise Fault("the mask is a JPEG, which blurs class ids (save it as PNG)")
        if style == "colours":
            return packed(np.asarray(images.as_rgb(image)))
        values = np.asarray(image)
    if values.ndim == 3:
        colours = values[..., : 3 if values.shape[-1] >= 3 else 1]
        if (colours != colours[..., :1]).any():
            raise Fault("the mask holds colours, not class ids (save it as 8-bit grey)")
        values = values[..., 0]
    if style == "nonzero":
        # 255 is an object's number only where the count gets that far.
        is_void = values.dtype == np.uint8 and not (values == VOID - 1).any()
        return np.where(is_void & (values == VOID), VOID, values != 0).astype(np.uint16)
    if values.dtype.kind == "f" or values.min() < 0 or values.max() > 65535:
        raise Fault("the mask's values are not class ids (save it as 8-bit grey)")
    return (values > 0 if values.dtype == bool else values).astype(np.uint16)


def opacity_of(image: Image.Image) -> Image.Image:
    """As a grey image. One that cannot be transparent stands for itself."""
    return image.convert("RGBA").getchannel("A") if image.has_transparency_data else image


def _is_0_and_1(image: Image.Image) -> bool:
    return image.format != "JPEG" and np.atleast_3d(np.asarray(image))[..., 0].max() == 1


def read_values(data: bytes, limits: Limits) -> np.ndarray:
    """Its ids, or else its colours, where it only matters which pixels are alike or 0."""
    try:
        return read_ids(data, limits)
    except Fault:
        return read_ids(data, limits, "colours")


def packed(colours: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(colours.astype(np.uint32), -1, 0)
    return red << 16 | green << 8 | blue


def areas_in(mask: np.ndarray) -> dict[int, int]:
    """The pixels of each value, in order. It goes by runs, since masks are mostly long runs."""
    flat = mask.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    values, kinds = np.unique(flat[starts], return_inverse=True)
    areas = np.bincount(kinds, np.diff(starts, append=flat.size))
    return dict(zip(values.tolist(), areas.astype(int).tolist(), strict=True))


def values_in(mask: np.ndarray) -> list[int]:
    return list(areas_in(mask))


def renumbered(mask: np.ndarray, ids: Mapping[int, int]) -> np.ndarray:
    """As uint8. `ids` holds every value of the mask."""
    values = sorted(ids)
    new = np.array([ids[value] for value in values], np.uint8)
    if mask.dtype == np.uint16:
        return new[np.searchsorted(values, np.arange(int(mask.max()) + 1))][mask]
    return new[np.searchsorted(values, mask)]


def fitted(mask: np.ndarray, orientation: int, size: Size) -> np.ndarray:
    """Turns and resizes a uint8 mask without blending ids."""
    image = Image.fromarray(mask)
    if orientation != 1:
        image = image.transpose(images.TURNS[orientation])
    return np.asarray(image.resize(size[::-1], Image.Resampling.NEAREST))


def encode(mask: np.ndarray) -> bytes:
    return images.encode(Image.fromarray(mask), lossy=False)


def decode(png: bytes) -> np.ndarray:
    """A mask that a build stored."""
    return np.asarray(images.open_as(png, "PNG"))


def object_mask(found: PlacedObject, orientation: int, size: Size) -> np.ndarray:
    """1 on a placed object. One without an outline fills its corners or its box."""
    if found.run_lengths:
        return fitted(unpack(found.run_lengths), orientation, size)
    outline = corners_of(found.relative_xyxy) if found.corners is None else found.corners
    return filled([ring * size[::-1] for ring in found.polygons or [outline]], size)


def filled(rings: Sequence[np.ndarray], size: Size) -> np.ndarray:
    """1 within any of these rings of x, y in pixels.

    pycocotools draws them, because any other rule at the border moves a mask's average precision.
    """
    reach = _FURTHEST_POINT * max(size)  # It walks along every edge, however long.
    # Rounded, so that fractions of the size become the annotation's own numbers again.
    flat = [ring.clip(-reach, reach).round(6).ravel().tolist() for ring in rings if len(ring) > 2]
    if not flat:
        return np.zeros(size, np.uint8)
    return from_coco(coco_masks.merge(coco_masks.frPyObjects(flat, *size)))


def from_coco(runs: Mapping[str, Any]) -> np.ndarray:
    """Of what pycocotools encoded."""
    return np.ascontiguousarray(coco_masks.decode(runs))


def unpack(runs: RunLengths) -> np.ndarray:
    values = (np.arange(len(runs.counts)) % 2).astype(np.uint8)
    return np.ascontiguousarray(np.repeat(values, runs.counts).reshape(runs.size[::-1]).T)


def bounds(mask: np.ndarray) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of what is not 0; zeros for an empty mask."""
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return 0, 0, 0, 0
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def extremes(runs: RunLengths) -> np.ndarray:
    """Rows of x, y whose hull is the mask's box."""
    return np.reshape(bounds(unpack(runs)), (2, 2))
