"""Finds pairs of similar unit vectors, with work that grows with their number, not its square.

`vectors[turn, image]` describes an image under one of its mirrorings and quarter turns. Results
are rows of (first, second, turn): `first`, once turned, resembles `second` as it is.
"""

from collections.abc import Iterator

import numpy as np

_TABLES = 40
_BUCKET_NEIGHBOURS = 8
_CLOSE = 0.85
_CROWD = 12
_NEAREST = 4
_TREES = 3
_LEAF = 1024


def by_buckets(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Close pairs, from random projections; and, by turn and image, who is in a crowd.

    Frames from a fixed camera are all close to each other. Their pairs are left to `nearest`.
    """
    turns, count, length = vectors.shape
    bits = max(10, count.bit_length() + 2)
    powers = 1 << np.arange(bits)
    random = np.random.RandomState(0)  # Its stream is frozen, so results never drift.
    found = np.empty(0, np.int64)
    crowded = np.zeros((turns, count), bool)
    for _ in range(_TABLES):
        planes = random.standard_normal((length, bits)).astype(np.float32)
        keys = [(turned @ planes > 0) @ powers for turned in vectors]
        # A full bucket offers only a few members, and others in each table.
        shuffled = random.permutation(count)
        order = shuffled[np.argsort(keys[0][shuffled], kind="stable")]
        sorted_keys = keys[0][order]
        codes = [found]
        for turn, wanted in enumerate(keys):
            first = np.flatnonzero(~crowded[turn])
            place = np.searchsorted(sorted_keys, wanted[first])
            for _ in range(_BUCKET_NEIGHBOURS):
                hit = (place < count) & (sorted_keys[place % count] == wanted[first])
                first, place = first[hit], place[hit]
                second = order[place]
                match = np.einsum("ij,ij->i", vectors[turn][first], vectors[0][second])
                close = (match >= _CLOSE) & (first != second)
                codes.append((turn * count + first[close]) * count + second[close])
                place = place + 1
        found = np.unique(np.concatenate(codes))
        partners = np.bincount(found // count, minlength=turns * count).reshape(turns, count)
        crowded |= partners > _CROWD
        in_crowd = crowded.max(axis=0)
        found = found[~(crowded.ravel()[found // count] & in_crowd[found % count])]
    return np.stack([found // count % count, found % count, found // count // count], 1), crowded


def nearest(vectors: np.ndarray, asking: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each turn and image in `asking`, its closest few of the images in `among`."""
    turns, firsts = np.nonzero(asking)
    seconds = np.flatnonzero(among)
    queries, targets = vectors[turns, firsts], vectors[0, seconds]
    random = np.random.RandomState(0)
    rows = [np.empty((0, 3), int)]
    for _ in range(_TREES if len(seconds) > _LEAF else 1):
        for some, others in _leaves(queries, targets, random):
            match = queries[some] @ targets[others].T
            match[firsts[some, None] == seconds[others]] = -1
            best = np.argpartition(-match, min(_NEAREST, len(others)) - 1, axis=1)[:, :_NEAREST]
            row, rank = np.nonzero(np.take_along_axis(match, best, 1) >= _CLOSE)
            pair = [firsts[some[row]], seconds[others[best[row, rank]]], turns[some[row]]]
            rows.append(np.stack(pair, 1))
    pairs = np.concatenate(rows)
    unturned = pairs[:, 2] == 0
    pairs[unturned, :2] = np.sort(pairs[unturned, :2])  # Either way round, they are one pair.
    return np.unique(pairs, axis=0)


def _leaves(
    queries: np.ndarray, targets: np.ndarray, random: np.random.RandomState
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halves the targets across a direction in which they vary, until all pairs are affordable."""
    pending = [(np.arange(len(queries)), np.arange(len(targets)))]
    while pending:
        some, others = pending.pop()
        if not (len(some) and len(others)):
            continue
        if len(others) <= _LEAF:
            yield from ((some[at : at + _LEAF], others) for at in range(0, len(some), _LEAF))
            continue
        direction = np.subtract(*targets[random.choice(others, 2, replace=False)])
        along = targets[others] @ direction
        order, half = np.argsort(along, kind="stable"), len(others) // 2
        is_low = queries[some] @ direction < along[order[half]]
        pending += [(some[is_low], others[order[:half]]), (some[~is_low], others[order[half:]])]
