"""Finds images of the same frame that look alike, also if one is mirrored or quarter-turned.

Each thumbnail's coarse structure gives likely pairs, whose edges and tones are then compared.
"""

import collections
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfds_catsdogs.duplicates import neighbours
from tfds_catsdogs.duplicates.disjoint_sets import DisjointSets

SIDE = 32
SIGNATURE_BYTES = SIDE * SIDE + 2
DECODE_AT_LEAST = (96, 96)
_FREQUENCIES = 8
_HINTED_NEIGHBOURS = 8
_DETAIL_MATCH = 0.9
_DETAIL_MATCH_WITH_HINT = 0.75
_TINT_TOLERANCE = 24
_FLAT_DEVIATION = 1.5
_BLOCK = 4096
_PAIR_BLOCK = 128  # Small enough for the processor's cache.


def signature(image: Image.Image) -> bytes:
    """A grey thumbnail, followed by the mean of the two colour differences."""
    small = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR).convert("YCbCr")
    planes = np.asarray(small)
    tint = planes[..., 1:].mean(axis=(0, 1)).round().astype(np.uint8)
    return planes[..., 0].tobytes() + tint.tobytes()


class Alike(NamedTuple):
    """The first, once turned, resembles the second."""

    first: int
    second: int
    turn: int


def alike_pairs(
    digests: Sequence[str], signatures: Sequence[bytes], uploads: Sequence[Hashable | None]
) -> list[Alike]:
    """The most alike first. `uploads` has what augmented twins share, by their names."""
    groups = DisjointSets(len(digests))
    groups.join_equal(digests)
    distinct = [item for item in range(len(digests)) if groups.root(item) == item]
    table = np.frombuffer(b"".join(signatures[item] for item in distinct), np.uint8)
    table = table.reshape(len(distinct), SIGNATURE_BYTES)
    # Flat images have no structure to compare; only identical files among them are copies.
    structured = np.flatnonzero(
        np.concatenate([block[:, :-2].std(axis=1) for block in _blocks(table)]) > _FLAT_DEVIATION
    )
    items = np.array(distinct, int)[structured]
    if len(items) < 2:
        return []
    table = table[structured]
    thumbnails, tints = table[:, :-2].reshape(-1, SIDE, SIDE), table[:, -2:].astype(int) - 128

    found: dict[Alike, float] = {}

    def join_alike(candidates: np.ndarray, *, hinted: bool = False) -> None:
        for block in _blocks(candidates, _PAIR_BLOCK):
            first, second, turns = block.T
            thumbs = thumbnails[first]
            for turn in range(1, 8):
                thumbs[turns == turn] = turned(thumbs[turns == turn], turn)
            match = _detail_match(thumbs, thumbnails[second])
            # An export's augmentations crop, tilt and blot, so a shared name lowers the bar.
            same = match >= (_DETAIL_MATCH_WITH_HINT if hinted else _DETAIL_MATCH)
            if not hinted:
                same[same] = _agree_everywhere(thumbs[same], thumbnails[second[same]])
            same &= _tints_agree(tints[first], tints[second])
            rows = np.stack([items[first], items[second], turns], 1)[same].tolist()
            for row, score in zip(rows, match[same].tolist(), strict=True):
                found[Alike(*row)] = score
                groups.join(*row[:2])

    vectors = np.stack([_coarse(turned(thumbnails, turn)) for turn in range(8)])
    pairs, crowded = neighbours.by_buckets(vectors)
    join_alike(pairs)
    join_alike(_hinted([uploads[item] for item in items]), hinted=True)
    # Copies may take up all of an image's nearest places, so each new group then looks again.
    present = np.ones(len(items), bool)
    asking, sizes = crowded, np.ones(len(digests), int)
    while asking.any():
        join_alike(neighbours.nearest(vectors, asking, crowded.any(axis=0) & present))
        roots = np.array([groups.root(item) for item in items.tolist()])
        before, sizes = sizes, np.bincount(roots, minlength=len(digests))
        present = roots == items
        asking = crowded & present & (sizes > before)[items]
    best: dict[frozenset[int], Alike] = {}
    for pair in sorted(found, key=lambda pair: -found[pair]):
        best.setdefault(frozenset(pair[:2]), pair)
    return list(best.values())


def outlines(signatures: Sequence[bytes]) -> np.ndarray:
    """A unit vector of each one's coarse structure."""
    table = np.frombuffer(b"".join(signatures), np.uint8).reshape(-1, SIGNATURE_BYTES)
    return _coarse(table[:, :-2].reshape(-1, SIDE, SIDE))


def _blocks(array: np.ndarray, size: int = _BLOCK) -> Iterator[np.ndarray]:
    for start in range(0, max(len(array), 1), size):
        yield array[start : start + size]


def turned(pictures: np.ndarray, turn: int) -> np.ndarray:
    """One of the eight mirrorings and quarter turns."""
    pictures = pictures[:, :: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1]
    return pictures.transpose(0, 2, 1) if turn & 4 else pictures


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def _coarse(thumbnails: np.ndarray) -> np.ndarray:
    """Low cosine frequencies, weighted to even out the fall-off of natural images."""
    frequency = np.arange(_FREQUENCIES)
    basis = np.cos(np.outer(frequency, np.arange(SIDE) + 0.5) * np.pi / SIDE).astype(np.float32)
    weights = np.hypot(frequency[:, None], frequency).astype(np.float32)
    spectra = [
        basis @ block.astype(np.float32) @ basis.T * weights for block in _blocks(thumbnails)
    ]
    return _unit(np.concatenate(spectra).reshape(len(thumbnails), -1))


def _hinted(uploads: Sequence[Hashable | None]) -> np.ndarray:
    sharing = collections.defaultdict(list)
    for item, upload in enumerate(uploads):
        if upload:
            sharing[upload].append(item)
    rows = [
        (first, second, turn)
        for items in sharing.values()
        for place, first in enumerate(items)
        for second in items[place + 1 : place + 1 + _HINTED_NEIGHBOURS]
        for turn in range(8)
    ]
    return np.array(rows, int).reshape(-1, 3)


def _detail_match(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How well the edges agree, away from highlights that brightening has clipped."""
    # White in both is background, whose outline counts; white in one is clipping.
    usable = ~((np.maximum(first, second) >= 245) & (np.minimum(first, second) < 235))
    across, down = usable[:, :, 1:] & usable[:, :, :-1], usable[:, 1:] & usable[:, :-1]

    def edges(pictures: np.ndarray) -> np.ndarray:
        values = pictures.astype(np.float32)
        parts = []
        for axis, weight in ((2, across), (1, down)):
            steps = np.diff(values, axis=axis)
            # An even slope is shared by unrelated images.
            steps -= steps.mean(axis=(1, 2), keepdims=True)
            parts.append((steps * weight).reshape(len(values), SIDE * (SIDE - 1)))
        return _unit(np.concatenate(parts, axis=1))

    match = np.einsum("ij,ij->i", edges(first), edges(second))
    return np.where(usable.mean(axis=(1, 2)) >= 0.3, match, 0)


def _agree_everywhere(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One tone curve must explain every spot: a chessboard with another piece is no copy."""
    pair = np.stack([first, second]).reshape(2, len(first), SIDE * SIDE) / 255
    darker, brighter = np.where((pair[0].mean(1) < pair[1].mean(1))[:, None], pair, pair[::-1])
    powers = darker[..., None] ** np.arange(4)
    across = powers.transpose(0, 2, 1)
    curve = np.linalg.solve(across @ powers + 1e-9 * np.eye(4), across @ brighter[..., None])
    worst = np.abs((powers @ curve)[..., 0] - brighter).max(axis=1)
    # Resampling errs more where contrast is high, and brightening clips single colours.
    gain = brighter.mean(1) / np.maximum(darker.mean(1), 1e-3) - 1
    return worst <= 0.06 + 0.45 * brighter.std(1) + 0.3 * np.minimum(gain, 1)


def _tints_agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The same shape in another colour is another image; a greyed copy is not."""
    greyed = (np.abs(first).max(axis=1) <= 1) | (np.abs(second).max(axis=1) <= 1)
    return greyed | (np.abs(first - second).max(axis=1) <= _TINT_TOLERANCE)
