"""Union-find."""

import collections
from collections.abc import Hashable, Iterable, Sequence


class DisjointSets:
    """Of the numbers below `count`."""

    def __init__(self, count: int) -> None:
        self._parent = list(range(count))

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

    def is_joined(self, first: int, second: int) -> bool:
        return self.root(first) == self.root(second)

    def copy(self) -> "DisjointSets":
        other = DisjointSets(0)
        other._parent = self._parent.copy()
        return other

    def roots(self) -> list[int]:
        return list(map(self.root, range(len(self._parent))))

    def members(self) -> list[list[int]]:
        groups = collections.defaultdict(list)
        for item in range(len(self._parent)):
            groups[self.root(item)].append(item)
        return list(groups.values())


def joined_by(count: int, groups: Iterable[Sequence[int]]) -> DisjointSets:
    joined = DisjointSets(count)
    for group in groups:
        for other in group[1:]:
            joined.join(group[0], other)
    return joined
