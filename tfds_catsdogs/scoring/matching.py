"""Pairs predicted objects with true ones, by the rules of COCO's evaluation."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.objects import Objects
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.keypoints import USUAL_SHARE_OF_BOX
from tfds_catsdogs.model.tasks.task import Targets
from tfds_catsdogs.scoring import run_lengths
from tfds_catsdogs.scoring.guesses import NO_CLASS

THRESHOLDS = np.linspace(0.5, 0.95, 10)
HIT, FALSE, IGNORED = 1, 0, -1
# How far COCO's annotators differ on each of a person's points.
_COCO_SIGMAS = (
    np.array([26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89]) / 1000
)
# Stored places are float32 fractions. Rounded, they are the annotation's own numbers again.
_STORED_DECIMALS, _GUESSED_DECIMALS = 3, 8


@dataclasses.dataclass(frozen=True)
class Matching:
    """Of one image, for the predicted objects in the order of their scores."""

    rows: np.ndarray
    """The numbers of those that count."""
    labels: np.ndarray
    scores: np.ndarray
    true_labels: np.ndarray
    is_counted: np.ndarray
    """For each true object: whether missing it is a fault."""
    overlaps: np.ndarray
    partners: np.ndarray
    """For each predicted object and threshold, the number of its true object, or -1."""
    position: int = 0
    """The guess's."""

    def outcomes(self) -> np.ndarray:
        of_partner = np.append(np.where(self.is_counted, HIT, IGNORED), FALSE).astype(np.int8)
        return of_partner[self.partners]

    def pairs(self, min_score: float) -> list[tuple[int, int, float]]:
        """True class, predicted class and overlap, at the first threshold.

        A spare box on a missed object is one confusion, and not two faults.
        """
        is_sure, partners = self.scores >= min_score, self.partners[:, 0]
        is_missed, pairs = self.is_counted.copy(), []
        for row in np.flatnonzero(is_sure & (partners >= 0)).tolist():
            if is_missed[partner := partners[row]]:
                is_missed[partner] = False
                pairs.append((self.labels[row], self.labels[row], self.overlaps[row, partner]))
        for row in np.flatnonzero(is_sure & (partners < 0)).tolist():
            overlaps, true = self.overlaps[row] * is_missed, NO_CLASS
            if overlaps.max(initial=0) >= THRESHOLDS[0]:
                true, is_missed[overlaps.argmax()] = self.true_labels[overlaps.argmax()], False
            pairs.append((true, self.labels[row], 0.0))
        pairs += [(label, NO_CLASS, 0.0) for label in self.true_labels[is_missed]]
        return [(int(true), int(guessed), float(overlap)) for true, guessed, overlap in pairs]


def matched(
    found: Objects,
    truth: Targets,
    part: str,
    size: Size,
    *,
    areas: Sequence[float] = (),
    most: int | None = None,
) -> Matching:
    """
    Args:
      part: The column that is compared: boxes, masks, keypoints or corners.
      areas: The share of the image that the source states for each true object.
      most: How many predicted objects of one class count.
    """
    rows = np.arange(len(found["labels"]))
    if most and len(rows) > most:
        order = np.argsort(found["labels"], kind="stable")
        is_among_best = objects.places({"owner": found["labels"][order]}) < most
        found = objects.chosen(found, rows := np.sort(order[is_among_best]))
    true_labels, nothing = np.array(truth.labels, int), [0] * len(truth.labels)
    is_crowd = np.array(truth.flags.get("is_crowd", nothing), bool)
    is_counted = ~is_crowd & ~np.array(truth.flags.get("is_difficult", nothing), bool)
    if part == "keypoints" and truth.keypoints is not None:
        is_counted &= (truth.keypoints[..., 2] > 0).any(1)
    overlaps = np.zeros((len(found["labels"]), len(true_labels)))
    if overlaps.size:
        overlaps = _overlaps(found, truth, part, size, is_crowd, areas)
    same_class = overlaps * (found["labels"][:, None] == true_labels)
    partners = _partners(same_class, is_crowd, is_counted)
    return Matching(
        rows, found["labels"], found["scores"], true_labels, is_counted, overlaps, partners
    )


def _partners(overlaps: np.ndarray, is_crowd: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Each takes the nearest object that is left, and an ignored one only if there is no other."""
    partners = np.full((len(overlaps), len(THRESHOLDS)), -1)
    is_left = np.ones((len(THRESHOLDS), overlaps.shape[1]), bool)
    for row in np.flatnonzero((overlaps >= THRESHOLDS[0]).any(1)).tolist():
        merits = (overlaps[row] + is_counted) * (is_left & (overlaps[row] >= THRESHOLDS[:, None]))
        levels = np.flatnonzero(merits.any(1))
        best = (
            merits.shape[1] - 1 - merits[levels, ::-1].argmax(1)
        )  # Of equals, COCO takes the last.
        partners[row, levels], is_left[levels, best] = best, is_crowd[best]
    return partners


def _overlaps(
    found: Objects,
    truth: Targets,
    part: str,
    size: Size,
    is_crowd: np.ndarray,
    areas: Sequence[float],
) -> np.ndarray:
    assert truth.relative_yxyx is not None
    sides = np.array(size[::-1], float)
    boxes = (truth.relative_yxyx[:, [1, 0, 3, 2]] * np.tile(sides, 2)).round(_STORED_DECIMALS)
    if part == "masks":
        true = list(map(run_lengths.encoded, truth.object_masks()))
        guessed = [run_lengths.fitted(one, tuple(true[0]["size"])) for one in found["masks"]]
        return run_lengths.overlaps(guessed, true, is_crowd)
    if part == "keypoints" and truth.keypoints is not None:
        stated = np.multiply(areas, sides.prod()) if len(areas) else 0
        sized = np.where(stated, stated, USUAL_SHARE_OF_BOX * (boxes[:, 2:] - boxes[:, :2]).prod(1))
        points = truth.keypoints * [*sides, 1]
        return _point_likeness(found["keypoints"][..., :2] * sides, points, boxes, sized)
    if part == "corners" and truth.corners is not None:
        return _corner_overlaps(found["corners"] * sides, truth.corners * sides)
    own = (found["boxes"] * np.tile(sides, 2)).round(_GUESSED_DECIMALS)
    return run_lengths.box_overlaps(own, boxes, is_crowd)


def _point_likeness(
    guessed: np.ndarray, true: np.ndarray, boxes: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """Object keypoint similarity. Without a visible point, by the distance from a tripled box."""
    count = true.shape[1]
    if guessed.shape[1] != count:
        raise DatasetError(
            f"A predicted object has {guessed.shape[1]} keypoints, and the dataset's have {count}. "
            "Give all of them, in the dataset's order."
        )
    sigmas = _COCO_SIGMAS if count == len(_COCO_SIGMAS) else np.full(count, 1 / count)
    is_seen, points = true[..., 2] > 0, guessed[:, None]
    has_points = is_seen.sum(1, keepdims=True) > 0
    low, high = boxes[:, None, :2], boxes[:, None, 2:]
    outside = np.maximum(2 * low - high - points, 0) + np.maximum(points - 2 * high + low, 0)
    distances = np.where(has_points[..., None], points - true[..., :2], outside)
    spreads = 2 * (2 * sigmas) ** 2 * (areas[:, None] + np.spacing(1))
    return np.exp(-(distances**2).sum(-1) / spreads).mean(-1, where=is_seen | ~has_points)


def _corner_overlaps(guessed: np.ndarray, true: np.ndarray) -> np.ndarray:
    cv2, overlaps = opencv.load(), np.zeros((len(guessed), len(true)))
    low = np.maximum(guessed.min(1)[:, None], true.min(1))
    high = np.minimum(guessed.max(1)[:, None], true.max(1))
    for row, column in np.argwhere((high > low).all(-1)).tolist():
        hulls = [cv2.convexHull(one.astype("f")) for one in (guessed[row], true[column])]
        own = list(map(cv2.contourArea, hulls))
        shared = min(cv2.intersectConvexConvex(*hulls)[0], *own)
        overlaps[row, column] = shared / max(sum(own) - shared, 1e-12)
    return overlaps
