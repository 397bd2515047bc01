"""Union-find."""

import collections
from collections.abc import Hashable, Iterable


class DisjointSets:
    """Of the numbers below `count`."""

    def __init__(self, count: int) -> None:
        self._parent = list(range(count))
        self.bridges: list[tuple[int, int]] = []
        """Copies that lie in two sets, since joining those would chain unrelated pictures."""

    def root(self, item: int) -> int:
        while (parent := self._parent[item]) != item:
            self._parent[item] = item = self._parent[parent]
        return item

    def join(self, first: int, second: int) -> None:
        low, high = sorted((self.root(first), self.root(second)))
        self._parent[high] = low

    def join_equal(self, keys: Iterable[Hashable | None]) -> None:
        first_with: dict[Hashable, int] = {}
        for item, key in enumerate(keys):
            if key is not None and first_with.setdefault(key, item) != item:
                self.join(first_with[key], item)

    def bridged(self) -> list[list[int]]:
        """The bridges that still span two sets."""
        return [sorted(pair) for pair in self.bridges if self.root(pair[0]) != self.root(pair[1])]

    def members(self) -> list[list[int]]:
        groups = collections.defaultdict(list)
        for item in range(len(self._parent)):
            groups[self.root(item)].append(item)
        return list(groups.values())
