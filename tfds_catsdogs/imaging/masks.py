"""Masks: read from PNG, painted from polygons, or unpacked from run lengths."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import images, opencv
from tfds_catsdogs.model.items import PlacedObject
from tfds_catsdogs.model.samples import VOID, MaskStyle, RunLengths, Size, corners_of


def read_ids(data: bytes, limits: Limits, style: MaskStyle = "ids") -> np.ndarray:
    """The values of a mask file.

    As ids, a palette's colours are decoration. As colours, each is one number: 0xRRGGBB. A binary
    mask is cut at half, which undoes JPEG's noise and soft edges. "nonzero" makes one class of all
    ids but 0. The alpha styles read the opacity in place of the picture.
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
    """As a grey picture. One that cannot be transparent stands for itself."""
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


def values_in(mask: np.ndarray) -> list[int]:
    """Sorted. Only the start of each run is looked at, since masks are mostly long runs."""
    flat = mask.ravel()
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()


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
    mask = np.zeros(size, np.uint8)
    for ring in found.polygons or [outline]:
        _fill(mask, ring * size[::-1])
    return mask


def _fill(mask: np.ndarray, ring: np.ndarray) -> None:
    """Sets the pixels whose centres lie inside. Pillow would add the border, inflating areas."""
    height, width = mask.shape
    first, last = np.clip(np.ceil([ring[:, 1].min() - 0.5, ring[:, 1].max() - 0.5]), 0, height)
    centres = np.arange(first, last)[:, None] + 0.5
    (x0, y0), (x1, y1) = ring.T, np.roll(ring, -1, axis=0).T
    rows, edges = np.nonzero((y0 <= centres) != (y1 <= centres))
    along = (centres[rows, 0] - y0[edges]) / (y1 - y0)[edges]
    columns = np.ceil(x0[edges] + along * (x1 - x0)[edges] - 0.5).clip(0, width).astype(int)
    crossings = np.zeros((len(centres), width + 1), np.uint8)
    np.add.at(crossings, (rows, columns), 1)
    mask[int(first) : int(last)] |= np.cumsum(crossings[:, :width], axis=1, dtype=np.uint8) & 1


def unpack(runs: RunLengths) -> np.ndarray:
    values = (np.arange(len(runs.counts)) % 2).astype(np.uint8)
    return np.ascontiguousarray(np.repeat(values, runs.counts).reshape(runs.size[::-1]).T)


def extremes(runs: RunLengths) -> np.ndarray:
    """Rows of x, y whose hull is the mask's box."""
    mask = unpack(runs)
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return np.zeros((1, 2))
    return np.array([[columns[0], rows[0]], [columns[-1] + 1, rows[-1] + 1]])


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """Rings of x, y along the edges of the pixels, around each part and each hole."""
    cv2 = opencv.load()
    # OpenCV goes through the pixels' centres. At twice the size, those round to the corners.
    doubled = mask.repeat(2, axis=0).repeat(2, axis=1)
    found = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    rings = ((contour[:, 0] + 1) // 2 for contour in found)
    return [ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)] for ring in rings]


def joined(rings: Sequence[np.ndarray]) -> np.ndarray:
    """One ring that fills the same pixels: it goes to each other ring, and back the same way."""
    whole, *rest = sorted(rings, key=len, reverse=True)
    for ring in rest:
        start = int(np.abs(ring - whole.mean(axis=0)).sum(axis=1).argmin())
        for _ in range(2):  # Near enough to the closest pair, without comparing all pairs.
            near = int(np.abs(whole - ring[start]).sum(axis=1).argmin())
            start = int(np.abs(ring - whole[near]).sum(axis=1).argmin())
        whole = np.vstack([whole[: near + 1], ring[start:], ring[: start + 1], whole[near:]])
    return whole
