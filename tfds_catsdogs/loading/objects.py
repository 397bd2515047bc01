"""The objects of a batch, and how they follow its images."""

from collections.abc import Iterable, Sequence

import numpy as np

from tfds_catsdogs.model.options import BoxFormat
from tfds_catsdogs.model.samples import Size

Objects = dict[str, np.ndarray]
"""Columns with a row for each object, without padding. Places are fractions of the image.

owner       the example that it belongs to; sorted
labels
boxes       left, top, right, bottom
outline     four corners that bound it, so that its box does not grow with each turn
visibility  the share of its box that is still in view
keypoints   rows of x, y and visibility
corners     of an oriented box
masks       an array of Python objects, each of which `np.asarray` makes a mask of
"""

_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])
_LEAST_SIDE = 1e-5
_SLACK = 1e-4


def made(owner: int, labels: np.ndarray, boxes: np.ndarray, **parts: np.ndarray) -> Objects:
    """Those of one example."""
    return {
        "owner": np.full(len(labels), owner),
        "labels": labels.astype(np.int32),
        "boxes": boxes,
        "outline": parts.get("corners", boxes[:, _CORNERS]),
        "visibility": np.ones(len(labels), np.float32),
        **parts,
    }


def boxed(masks: Iterable[object]) -> np.ndarray:
    """A column of masks. NumPy would stack those of one size."""
    return np.fromiter(masks, object)


def chosen(objects: Objects, which: np.ndarray) -> Objects:
    return {key: column[which] for key, column in objects.items()}


def joined(parts: Sequence[Objects]) -> Objects:
    objects = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    return chosen(objects, np.argsort(objects["owner"], kind="stable"))


def places(objects: Objects) -> np.ndarray:
    """The number of each among those of its example."""
    owner = objects["owner"]
    return np.arange(len(owner)) - np.searchsorted(owner, owner)


def _projected(points: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    moved = points @ matrices[:, :, :2].swapaxes(1, 2) + matrices[:, None, :, 2]
    return moved[..., :2] / moved[..., 2:]


def in_view(keypoints: np.ndarray) -> np.ndarray:
    """Those that have left the image become invisible."""
    points = keypoints[..., :2]
    is_inside = ((points >= -_SLACK) & (points <= 1 + _SLACK)).all(-1, keepdims=True)
    return np.concatenate([points, keypoints[..., 2:] * is_inside], -1)


def mirrored(objects: Objects, is_mirrored: np.ndarray, flips: np.ndarray) -> np.ndarray:
    """Their keypoints. `flips` has, for each class, the keypoint that each becomes in a mirror."""
    keypoints = objects["keypoints"]
    swapped = np.take_along_axis(keypoints, flips[objects["labels"]][..., None], 1)
    return np.where(is_mirrored[:, None, None], swapped, keypoints)


def moved(objects: Objects, matrices: np.ndarray, flips: np.ndarray | None = None) -> Objects:
    """By each example's matrix. Those that leave the image go. The caller moves their masks."""
    objects, matrices = dict(objects), matrices[objects["owner"]]
    outline = objects["outline"] = _projected(objects["outline"], matrices)
    # The last box bounds it too, since what one frame has cut off does not come back.
    box = _projected(objects["boxes"][:, _CORNERS], matrices)
    low, high = np.maximum(outline.min(1), box.min(1)), np.minimum(outline.max(1), box.max(1))
    whole = (high - low).prod(1)
    low, high = low.clip(0, 1), high.clip(0, 1)
    objects["boxes"] = np.concatenate([low, high], 1)
    shown = (high - low).prod(1) / np.maximum(whole, _LEAST_SIDE**2)
    objects["visibility"] = objects["visibility"] * shown
    if "corners" in objects:
        objects["corners"] = outline
    if (keypoints := objects.get("keypoints")) is not None:
        points = _projected(keypoints[..., :2], matrices)
        objects["keypoints"] = in_view(np.concatenate([points, keypoints[..., 2:]], -1))
        if flips is not None:
            objects["keypoints"] = mirrored(objects, np.linalg.det(matrices) < 0, flips)
    return chosen(objects, (high - low > _LEAST_SIDE).all(1))


def onto_corners(corners: np.ndarray) -> np.ndarray:
    """Matrices for `moved` that take the image's corners, clockwise from the top left, to these."""
    matrices = np.zeros((len(corners), 3, 3))
    first = corners[:, 0]
    matrices[:, :2] = np.stack([corners[:, 1] - first, corners[:, 3] - first, first], -1)
    matrices[:, 2, 2] = 1
    return matrices


def scaling(scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Matrices for `moved`, from rows of (down, across)."""
    matrices = np.zeros((len(shift), 3, 3))
    matrices[:, [1, 0], [1, 0]] = scale
    matrices[:, [1, 0], 2] = shift
    matrices[:, 2, 2] = 1
    return matrices


_FORMATS = {
    "xyxy": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]],
    "yxyx": [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]],
    "xywh": [[1, 0, 0, 0], [0, 1, 0, 0], [-1, 0, 1, 0], [0, -1, 0, 1]],
    "center_xywh": [[0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [-1, 0, 1, 0], [0, -1, 0, 1]],
    "center_yxhw": [[0, 0.5, 0, 0.5], [0.5, 0, 0.5, 0], [0, -1, 0, 1], [-1, 0, 1, 0]],
}
"""Each number of a box, as a sum of left, top, right and bottom."""


def _conversions(box_format: BoxFormat, size: Size) -> dict[str, np.ndarray]:
    height, width = (1, 1) if box_format.startswith("rel_") else size
    sums = np.array(_FORMATS[box_format.removeprefix("rel_")]) * [width, height, width, height]
    return {
        "boxes": sums.T,
        "keypoints": np.diag([width, height, 1]),
        "corners": np.diag([width, height]),
    }


def in_format(objects: Objects, box_format: BoxFormat, size: Size) -> dict[str, np.ndarray]:
    """The labels, boxes, keypoints and corners as the user gets them."""
    return {"labels": objects["labels"]} | {
        key: (objects[key] @ matrix).astype(np.float32)
        for key, matrix in _conversions(box_format, size).items()
        if key in objects
    }


def from_format(given: Objects, box_format: BoxFormat, size: Size) -> dict[str, np.ndarray]:
    """The reverse of `in_format`, for the boxes, keypoints and corners."""
    return {
        key: given[key] @ np.linalg.inv(matrix)
        for key, matrix in _conversions(box_format, size).items()
        if key in given
    }
