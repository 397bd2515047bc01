"""A seeded, stratified split that depends on content, not on names, order or machine."""

import collections
import hashlib
import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence

DEFAULT_FRACTIONS = {"train": 0.8, "test": 0.2}
_SLACK = 1e-9


def assign(
    classes: Sequence[Collection[str]],
    groups: Sequence[str],
    fractions: Mapping[str, float],
    seed: int,
    settled: Mapping[str, str] | None = None,
) -> list[str]:
    """The split of each item. Items with the same entry in `groups` stay together.

    Each class is ranked by a hash and cut at the fractions, so one more item shifts each cut by
    at most one place. Groups in `settled` have their split, and count towards its share. If items
    have several classes, the rarest class is cut first, while all of its items are still free.
    """
    counts = collections.Counter(itertools.chain.from_iterable(classes))
    overlap = any(len(names) > 1 for names in classes)
    sizes: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for names, group in zip(classes, groups, strict=True):
        # A tag on one item cannot be divided, and would only keep that item in the large split.
        for name in [name for name in names if counts[name] > 1 or not overlap] or [""]:
            sizes[name][group] += 1
    order = sorted(sizes)
    if overlap:
        order.sort(key=lambda name: (not name, sizes[name].total()))
    # Small splits choose first, while single items are still there to make up their count.
    fractions = dict(sorted(fractions.items(), key=lambda pair: pair[1]))
    shares = list(itertools.accumulate(fractions.values()))
    placed, group_sizes = dict(settled or {}), collections.Counter(groups)
    totals = collections.Counter(placed[group] for group in groups if group in placed)
    for name in order:
        size = sizes[name]
        free = _ranked((group for group in size if group not in placed), seed)
        # A group that spans classes was placed with an earlier one.
        held = collections.Counter[str]()
        for group in size.keys() - free:
            held[placed[group]] += size[group]
        cuts = [_rounded(share * size.total()) for share in shares]
        if overlap:
            # Many rare classes that all round down would leave a small split nothing. So each
            # rounds in the direction that the whole dataset needs.
            after = totals.total() + sum(group_sizes[group] for group in free)
            elsewhere = itertools.accumulate(totals[split] - held[split] for split in fractions)
            cuts = [
                _next_to(share * size.total(), share * after - others)
                for share, others in zip(shares, elsewhere, strict=True)
            ]
        if len(cuts) == 2 and size.total() >= 2 and (not overlap or name == order[-1]):
            cuts[0] = max(cuts[0], 1)  # Still within one, and neither side is empty.
        filled = 0
        for split, cut in zip(fractions, cuts, strict=True):
            filled += held[split]
            taken = free if split == list(fractions)[-1] else _take(free, size, cut - filled)
            filled += sum(size[group] for group in taken)
            totals[split] += sum(group_sizes[group] for group in taken)
            placed.update(dict.fromkeys(taken, split))
            free = [group for group in free if group not in placed]
    return [placed[group] for group in groups]


def rarest(classes: Sequence[Collection[str]]) -> list[str]:
    """Each item's rarest class; empty if it has none."""
    counts = collections.Counter(itertools.chain.from_iterable(classes))
    return [min(names, key=lambda name: (counts[name], name), default="") for names in classes]


def into_folds(strata: Sequence[str], groups: Sequence[str], count: int, seed: int) -> list[int]:
    """The fold of each item. Each group, largest first, goes where its strata are scarcest."""
    sizes: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for stratum, group in zip(strata, groups, strict=True):
        sizes[group][stratum] += 1
    held = [collections.Counter[str]() for _ in range(count)]
    totals, placed = [0] * count, {}
    for group in sorted(_ranked(sizes, seed), key=lambda group: -sizes[group].total()):
        size = sizes[group]
        crowding = [sum(fold[stratum] * n for stratum, n in size.items()) for fold in held]
        placed[group] = best = min(range(count), key=lambda n: (crowding[n], totals[n]))
        held[best].update(size)
        totals[best] += size.total()
    return [placed[group] for group in groups]


def rank_of(group: str, seed: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}:{group}".encode()).digest())


def _ranked(groups: Iterable[str], seed: int) -> list[str]:
    return sorted(groups, key=lambda group: rank_of(group, seed))


def _rounded(number: float) -> int:
    """A half goes down."""
    return math.floor(number + 0.5 - _SLACK)


def _next_to(exact: float, wanted: float) -> int:
    """`exact` rounded up or down, whichever is nearer to `wanted`."""
    return min(max(_rounded(wanted), math.floor(exact + _SLACK)), math.ceil(exact - _SLACK))


def _take(ranked: list[str], size: Mapping[str, int], room: int) -> list[str]:
    """The first groups that fit, topped up as near to `room` as their sizes allow."""
    taken, passed = [], []
    for group in ranked:
        if size[group] <= room:
            taken.append(group)
            room -= size[group]
        else:
            passed.append(group)
    if room <= 0 or not passed:
        return taken
    smallest = min(passed, key=lambda group: size[group])
    excess = size[smallest] - room
    returned = set()
    for group in reversed(taken):
        if size[group] <= excess:
            returned.add(group)
            excess -= size[group]
    if excess >= room:
        return taken
    return [group for group in taken if group not in returned] + [smallest]
