"""Finds a pattern for `group_by=`: a part of the name that images which look alike share.

Each candidate is tested by how often an image's nearest other has the same part.
"""

import posixpath
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

_QUERIES = 200
_LEAST_GROUPS = 6
# The share of hits must lead chance by the first, or by the second while being many times it.
_CLEAR_LEAD, _LEAST_LEAD, _MANY_TIMES = 0.45, 0.25, 15
_LEAST_HITS = 12
_AS_GOOD = 0.9
_WORD, _GAP = r"[^_. -]+", r"[_. -]+"


def captures(pattern: str, names: Sequence[str]) -> list[tuple[str, ...] | None]:
    """What `group_by` captures in each file name; in the whole path if it holds a slash."""
    search, is_of_path = re.compile(pattern).search, "/" in pattern
    found = (search(n if is_of_path else posixpath.basename(n)) or search(n) for n in names)
    return [(one.groups() or (one[0],)) if one else None for one in found]


def _candidates(names: Sequence[str]) -> Iterator[str]:
    """The plainest first. Without a slash, a pattern is tried on the file name alone."""
    end = r"_[A-Za-z]+\.rf\." if all(".rf." in name for name in names) else r"\.\w+$"
    parts = [
        rf"(.*\D)\d+\D*{end}",  # All before the last number.
        rf"(.*\D)\d+\D+\d+\D*{end}",
        f"(.*){_GAP}{_WORD}{end}",  # All but the last word.
        f"({_WORD})",
        f"({_WORD}{_GAP}{_WORD})",
        f"({_WORD}{_GAP}{_WORD}{_GAP}{_WORD})",
        f"{_WORD}{_GAP}({_WORD})",
        f"{_WORD}{_GAP}{_WORD}{_GAP}({_WORD})",
        f"{_WORD}{_GAP}(.+){end}",  # All but the first word.
        f".*{_GAP}({_WORD}){end}",
    ]
    yield from (f"^{part}" for part in parts)
    yield from (f"([^/]*)/(?!.*/){part}" for part in parts)  # Within its folder.
    yield "^(.*)/"


class _Trial(NamedTuple):
    pattern: str
    keys: np.ndarray
    explained: float
    """The share of all images whose nearest is in their group, beyond chance."""


class Likeness:
    def __init__(
        self, vectors: np.ndarray, scenes: Sequence[int], classes: Sequence[Hashable]
    ) -> None:
        """Each has a unit vector, and a scene that it shares with its copies and relatives."""
        self._vectors, self._scenes, self._classes = vectors, np.array(scenes), _numbered(classes)

    def explained(self, keys: np.ndarray, known: np.ndarray) -> float:
        """0 unless `keys` clearly tell more than the class, and the groups in `known`, do."""
        pairs = np.unique(np.stack([keys, known], 1), axis=0)
        joins = np.bincount(pairs[:, 0]) > 1
        if joins.sum() < _LEAST_GROUPS:
            return 0
        with_mates = np.flatnonzero(joins[keys])
        # Its stream is frozen, so results never drift.
        queries = np.random.RandomState(0).permutation(with_mates)[:_QUERIES]
        hits, chance = 0, 0.0
        for query in queries:
            is_other = known != known[query]
            # A turned copy is the nearest, whatever its vector.
            is_alike = self._scenes == self._scenes[query]
            likeness = self._vectors @ self._vectors[query] + 2 * is_alike
            nearest = np.where(is_other, likeness, -2).argmax()
            is_mate = keys == keys[query]
            hits += is_mate[nearest]
            chance += is_mate[is_other & (self._classes == self._classes[nearest])].mean()
        lead = (hits - chance) / len(queries)
        is_clear = lead >= _CLEAR_LEAD or (lead >= _LEAST_LEAD and hits >= _MANY_TIMES * chance)
        return lead * len(with_mates) / len(keys) if is_clear and hits >= _LEAST_HITS else 0


def suggested_pattern(names: Sequence[str], images: Likeness, known: Sequence[int]) -> str | None:
    """`known` has the group that holds each image already."""
    trials, seen = [], set()
    for pattern in _candidates(names):
        keys = _numbered([key or n for n, key in enumerate(captures(pattern, names))])
        if (spelled := hash(keys.tobytes())) not in seen:
            seen.add(spelled)
            if explained := images.explained(keys, np.array(known)):
                trials.append(_Trial(pattern, keys, explained))
    if not trials:
        return None
    trials.sort(key=lambda trial: -trial.keys.max())
    most = max(trial.explained for trial in trials)
    best = next(trial for trial in trials if trial.explained >= _AS_GOOD * most)
    # Larger groups are better only if they hold alike images that the smaller ones leave apart.
    for trial in trials:
        if trial.keys.max() < best.keys.max() and images.explained(trial.keys, best.keys):
            best = trial
    return best.pattern


def _numbered(keys: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
