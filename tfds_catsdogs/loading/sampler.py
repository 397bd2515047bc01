"""The order of an epoch, which is a function of one number."""

import collections
from collections.abc import Sequence

import numpy as np


class Sampler:
    """Orders the numbers below `count`. Unless one of the options is given, it keeps them."""

    def __init__(
        self,
        count: int,
        *,
        shuffle: bool = False,
        classes: Sequence[Sequence[str]] | None = None,
        shard_lengths: Sequence[int] | None = None,
        reach: int = 0,
    ) -> None:
        """
        Args:
          classes: Those of each row, which are then drawn equally often.
          shard_lengths: Shuffles the shards, and moves each row by at most `reach` within its own.
        """
        self.count, self.is_balanced = count, classes is not None
        self.is_shuffled = shuffle or self.is_balanced
        self._groups = None if classes is None else _by_rarest_class(classes)
        self._shard_lengths, self._reach = shard_lengths, reach
        self._latest: tuple[int | None, np.ndarray] = (None, np.arange(count))

    def order(self, key: int) -> np.ndarray:
        latest_key, order = self._latest
        if self.is_shuffled and key != latest_key:
            order = self._drawn(np.random.default_rng(key))
            self._latest = key, order
        return order

    def _drawn(self, random: np.random.Generator) -> np.ndarray:
        if self._groups:
            return _balanced(*self._groups, random)
        if not (lengths := self._shard_lengths):
            return random.permutation(self.count)
        starts = np.cumsum([0, *lengths])
        shards = [
            start + np.argsort(np.arange(length) + random.uniform(0, self._reach, length))
            for start, length in zip(starts, lengths, strict=False)
        ]
        return np.concatenate([shards[number] for number in random.permutation(len(shards))])


def _by_rarest_class(classes: Sequence[Sequence[str]]) -> tuple[list[np.ndarray], np.ndarray]:
    """The rows of each class, and those without any."""
    images = collections.Counter(name for found in classes for name in set(found))
    members = collections.defaultdict(list)
    for row, found in enumerate(classes):
        members[min(found, key=lambda name: (images[name], name), default=None)].append(row)
    rest = np.array(members.pop(None, []), np.int64)
    return [np.array(rows, np.int64) for rows in members.values()], rest


def _balanced(
    groups: list[np.ndarray], rest: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """No image comes again before all of its class have come. One without a class comes once."""
    each, spare = divmod(sum(map(len, groups)), len(groups) or 1)
    counts = each + (random.permutation(len(groups)) < spare)
    drawn = map(np.resize, map(random.permutation, groups), counts)
    return random.permutation(np.concatenate([rest, *drawn]))
