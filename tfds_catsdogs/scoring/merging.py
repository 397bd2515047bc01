"""Takes predicted objects back to their image, and merges those that a seam has cut or doubled."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from tfds_catsdogs.duplicates.disjoint_sets import DisjointSets
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.objects import Objects
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.scoring import run_lengths, stitching
from tfds_catsdogs.scoring.guesses import by_score, no_objects
from tfds_catsdogs.scoring.run_lengths import Runs

# A box that ends within this share of a patch from its edge may go on beyond it.
_MARGIN = 0.03
_SAME_FROM = 0.5
# A whole view of an object outweighs its fragments, unless they are twice as sure.
_WHOLE_WEIGHT = 2
_OUTWARDS = np.array([-1, -1, 1, 1])


def merged_objects(patches: Iterable[stitching.Placed], size: Size) -> Objects:
    parts, tiles = [], []
    for guess, matrix in patches:
        parts.append(_in_image(guess.objects or no_objects(), matrix, size))
        tiles.append(stitching.extent(matrix))
    if len(parts) == 1:
        return parts[0]
    # Only an image without objects may lack a column.
    found = [part for part in parts if len(part["labels"])] or parts[:1]
    every = {key: np.concatenate([part[key] for part in found]) for key in found[0]}
    owners = np.repeat(np.arange(len(parts)), [len(part["labels"]) for part in parts])
    groups, is_cut = _same_objects(every, owners, np.array(tiles))
    kept = objects.chosen(every, np.array([group[0] for group in groups], int))
    for number, group in enumerate(groups):
        if len(group) > 1:
            for key, value in _joined(objects.chosen(every, group), is_cut[group], size).items():
                kept[key][number] = value
    return by_score(kept)


def _in_image(found: Objects, matrix: np.ndarray, size: Size) -> Objects:
    """Objects that lie wholly in the padding go."""
    parts = {key: found[key] for key in found.keys() - {"labels", "boxes"}}
    moved = objects.moved(objects.made(0, found["labels"], found["boxes"], **parts), matrix[None])
    if "masks" in moved:
        moved["masks"] = objects.boxed(_mask_in_image(one, matrix, size) for one in moved["masks"])
    return {key: moved[key] for key in found}


def _mask_in_image(runs: Runs, matrix: np.ndarray, size: Size) -> Runs:
    whole = np.zeros(size, bool, order="F")
    shares = stitching.warped(run_lengths.decoded(runs), matrix, size)
    whole[stitching.window_of(matrix, size)] = shares > 0.5
    return run_lengths.encoded(whole)


def _same_objects(
    found: Objects, owners: np.ndarray, tiles: np.ndarray
) -> tuple[Sequence[np.ndarray], np.ndarray]:
    """Groups of rows, and whether a seam cuts each row.

    Two boxes are one object if they agree where their patches meet. There, a box that is cut is
    taken to go on.
    """
    margins = np.tile(tiles[:, 2:] - tiles[:, :2], 2) * _MARGIN
    grown = tiles + margins * _OUTWARDS
    is_seam = np.concatenate([tiles[:, :2] > 1e-6, tiles[:, 2:] < 1 - 1e-6], 1)
    is_cut = is_seam[owners] & ((tiles[owners] - found["boxes"]) * _OUTWARDS <= margins[owners])
    continued = np.where(is_cut, np.array([0.0, 0, 1, 1]), found["boxes"])
    rows = [np.flatnonzero(owners == tile) for tile in range(len(tiles))]
    same = DisjointSets(len(owners))
    for one, other in itertools.combinations(np.unique(owners).tolist(), 2):
        low = np.maximum(grown[one, :2], grown[other, :2])
        high = np.minimum(grown[one, 2:], grown[other, 2:])
        if (high <= low).any():
            continue
        here, there = rows[one], rows[other]
        zone = np.tile(low, 2), np.tile(high, 2)
        within = continued[here].clip(*zone), continued[there].clip(*zone)
        overlaps = run_lengths.box_overlaps(*within, np.zeros(len(there)))
        overlaps *= found["labels"][here, None] == found["labels"][there]
        weights = overlaps * (found["scores"][here, None] + found["scores"][there] + 1e-9)
        weights[overlaps < _SAME_FROM] = 0
        while weights.any():  # Each is the same as at most one in the other patch.
            row, column = np.unravel_index(weights.argmax(), weights.shape)
            same.join(int(here[row]), int(there[column]))
            weights[row], weights[:, column] = 0, 0
    return list(map(np.array, same.members())), is_cut.any(1)


def _joined(views: Objects, is_cut: np.ndarray, size: Size) -> dict[str, object]:
    scores, boxes = views["scores"], views["boxes"]
    best = (scores * np.where(is_cut, 1, _WHOLE_WEIGHT)).argmax()
    one = {key: column[best] for key, column in views.items()} | {"scores": scores.max()}
    if not is_cut[best]:
        return one
    one["boxes"] = np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])
    if "masks" in views:
        one["masks"] = run_lengths.united(list(views["masks"]))
    if (points := views.get("keypoints")) is not None:
        one["keypoints"] = points[points[..., 2].argmax(0), np.arange(points.shape[1])]
    if "corners" in views:
        cv2, pixels = opencv.load(), views["corners"].reshape(-1, 2) * size[::-1]
        one["corners"] = cv2.boxPoints(cv2.minAreaRect(pixels.astype("f"))) / size[::-1]
    return one
