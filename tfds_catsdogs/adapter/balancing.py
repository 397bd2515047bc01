"""An order of examples in which every class comes equally often."""

import collections
from collections.abc import Sequence

import numpy as np


class Balanced:
    """A picture of several classes counts for its rarest. One of none comes once an epoch."""

    def __init__(self, classes: Sequence[Sequence[str]]) -> None:
        pictures = collections.Counter(name for found in classes for name in set(found))
        members = collections.defaultdict(list)
        for row, found in enumerate(classes):
            members[min(found, key=lambda name: (pictures[name], name), default=None)].append(row)
        self._rest = np.array(members.pop(None, []), np.int64)
        self._members = [np.array(rows, np.int64) for rows in members.values()]

    def order(self, seed: int) -> np.ndarray:
        """No picture comes again before all of its class have come."""
        random = np.random.default_rng(abs(int(seed)))
        each, spare = divmod(sum(map(len, self._members)), len(self._members) or 1)
        counts = each + (random.permutation(len(self._members)) < spare)
        drawn = map(np.resize, map(random.permutation, self._members), counts)
        return random.permutation(np.concatenate([self._rest, *drawn]))
