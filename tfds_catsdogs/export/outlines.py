"""Polygons that cover exactly the pixels of a mask."""

from collections.abc import Sequence

import numpy as np

from tfds_catsdogs.export.job import Job
from tfds_catsdogs.imaging import masks, opencv

JOINED = "the mask's parts or holes are joined into one polygon, by lines of no width"
# A mask is painted on whole pixels, so its edges lie about this far from those of its box.
_PAINTING_PIXELS = 2


def rings_around(mask: np.ndarray) -> list[np.ndarray]:
    """Rings of x, y along the edges of the pixels, around each part and each hole."""
    left, top, right, bottom = masks.bounds(mask)
    if not right:
        return []
    cv2 = opencv.load()
    # OpenCV goes through the pixels' centres. At twice the size, those round to the corners.
    doubled = mask[top:bottom, left:right].repeat(2, axis=0).repeat(2, axis=1)
    found = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    rings = ((contour[:, 0] + 1) // 2 + (left, top) for contour in found)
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


def count_other_box(job: Job, mask: np.ndarray, xyxy: np.ndarray) -> None:
    """For formats that hold the mask alone."""
    if mask.any() and np.abs(masks.bounds(mask) - xyxy).max() > _PAINTING_PIXELS:
        job.lose("object", "the box differs from that around the mask, which alone is written")
