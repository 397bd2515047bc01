"""Finds images that share landmarks, with work that grows with their number, not its square."""

from collections.abc import Sequence

import numpy as np

from tfds_catsdogs.duplicates.landmarks import MIRROR

_TABLES = 6
# Keys draw on this many of the lowest frequencies, which are the steadiest.
_STEADY_BITS = 36
_SPARE_BITS = 4
_LEAST_BITS = 20
_BUCKET_NEIGHBOURS = 3
_LEAST_VOTES = 3
# An image's first few are tried, and a few more if they have many votes.
_FEW, _MORE, _MANY_VOTES = 2, 4, 10


def voted_pairs(codes: Sequence[np.ndarray]) -> np.ndarray:
    """Rows of first, second, 1 if one is mirrored, and their votes; those with most first."""
    count, every = len(codes), np.concatenate(codes)
    owners = np.repeat(np.arange(count, dtype=np.uint64), list(map(len, codes)))
    bits = min(_STEADY_BITS - 6, max(_LEAST_BITS, len(every).bit_length() + _SPARE_BITS))
    odd = [bit for bit in range(_STEADY_BITS) if int(MIRROR) >> bit & 1]
    random, ballots = np.random.RandomState(0), []  # Its stream is frozen, so results never drift.
    for table in range(_TABLES):
        # Each code is mirrored, or not, so that this bit is 0.
        pivot, chosen = odd[table % 4], random.choice(_STEADY_BITS, bits, replace=False)
        is_flipped = every >> np.uint64(pivot) & np.uint64(1)
        keys = (every ^ is_flipped * MIRROR) & np.uint64(sum(1 << int(bit) for bit in chosen))
        rows = np.sort(keys << np.uint64(28) | owners << np.uint64(1) | is_flipped)
        rows = rows[np.diff(rows, prepend=~rows[:1]) != 0]
        ballots.append(_votes(rows, count))
    pairs, votes = np.unique(np.concatenate(ballots), return_counts=True)
    order = np.argsort(-votes, kind="stable")[: int((votes >= _LEAST_VOTES).sum())]
    first, second = np.divmod(pairs[order] >> 1, count)
    return np.stack([first, second, pairs[order] & 1, votes[order]], 1)


def are_among_best(voted: np.ndarray) -> np.ndarray:
    """Marks the rows of `voted_pairs` that are worth trying."""
    ranks = repeats_before(voted[:, :2].ravel()).reshape(-1, 2)
    return ranks.min(axis=1) < np.where(voted[:, 3] >= _MANY_VOTES, _MORE, _FEW)


def _votes(rows: np.ndarray, count: int) -> np.ndarray:
    """Each row votes with the next few of its key, so a crowded key costs no more than another."""
    keys, rest = rows >> np.uint64(28), (rows & np.uint64((1 << 28) - 1)).astype(np.int32)
    found = []
    for gap in range(1, _BUCKET_NEIGHBOURS + 1):
        at = np.flatnonzero(keys[gap:] == keys[:-gap])
        one, other = rest[at].astype(np.int64), rest[at + gap]
        ballots = ((one >> 1) * count + (other >> 1)) << 1 | (one ^ other) & 1
        found.append(ballots[one >> 1 != other >> 1])
    return np.concatenate(found)


def repeats_before(values: np.ndarray) -> np.ndarray:
    """How often each value has come before."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values), int)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks
