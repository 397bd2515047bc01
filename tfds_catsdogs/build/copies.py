"""Applies `duplicates=`, and speaks up about copies whose labels differ."""

import dataclasses
from collections.abc import Iterator, Sequence

from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.imaging import similarity
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.options import Duplicates
from tfds_catsdogs.model.tasks.task import Task

# A leak is taken from the later split. Any other name comes before train.
_SPLIT_RANKS = {"test": 0, "validation": 1, "train": 3, None: 3}


def copies_among(items: Sequence[Item], *, near: bool) -> similarity.Groups:
    if near:
        return _near_copies(items, [item.facts for item in items])
    groups = similarity.Groups(len(items))
    groups.join_equal(item.facts.digest for item in items)
    return groups


def _near_copies(items: Sequence[Item], facts: Sequence[Facts]) -> similarity.Groups:
    digests, signatures = [f.digest for f in facts], [f.signature for f in facts]
    return similarity.find_copies(digests, signatures, [item.name for item in items])


def _several(items: Sequence[Item], groups: similarity.Groups) -> Iterator[list[Item]]:
    return ([items[i] for i in members] for members in groups.members() if len(members) > 1)


def _rank(item: Item) -> tuple[int, str]:
    return _SPLIT_RANKS.get(item.split, 2), item.split or "train"


def _labels_differ(group: list[Item]) -> bool:
    return len({item.answer for item in group if item.answer}) > 1


def without_copies(items: list[Item], mode: Duplicates, task: Task, ledger: Ledger) -> list[Item]:
    """With "drop", one of each group stays. Copies under different labels all do."""
    dropped, conflicts = set(), []
    for group in _several(items, copies_among(items, near=mode != "keep")):
        if _labels_differ(group):
            conflicts.append(" = ".join(item.name for item in group[:3]))
        elif mode == "drop":
            keeper = min(group, key=_preference)
            for item in group:
                needs_prediction = task.may_be_unlabelled and item.split and not item.answer
                if item is not keeper and not (needs_prediction and item.split == keeper.split):
                    ledger.skip(item.name, f"a duplicate of {keeper.name}")
                    dropped.add(item.name)
    if conflicts:
        ledger.note(
            f"Label conflict: {counted(len(conflicts), 'picture')} under different labels, none "
            f"relabelled: {some(conflicts, 3)}. Remove the wrong copies from the source."
        )
    return [item for item in items if item.name not in dropped]


def _preference(item: Item) -> tuple[tuple[int, str], bool, int, str]:
    """Held-out data first, so that a leak leaves train; then labelled; then the largest."""
    height, width = item.facts.size
    return _rank(item), not item.answer, -height * width, item.name


@dataclasses.dataclass(frozen=True)
class Sealed:
    items: list[Item]
    conflicts: list[list[str]]
    """The leaks whose labels differed, which the stored data no longer shows."""


def without_leaks(items: list[Item], facts: Sequence[Facts], ledger: Ledger) -> Sealed:
    """Leaves each group of copies, as `facts` show them, in one split.

    The search is approximate, and depends on what it is given. So it is repeated, in the report's
    order, until it finds nothing: then the report finds nothing either.
    """
    facts_of = {item.name: found for item, found in zip(items, facts, strict=True)}
    kept, conflicts = sorted(items, key=lambda item: item.name), []
    while True:
        dropped = set()
        for group in _several(kept, _near_copies(kept, [facts_of[item.name] for item in kept])):
            keeper = min(group, key=_preference)
            leaking = [item for item in group if item.split != keeper.split]
            if leaking and _labels_differ(group):
                conflicts.append([item.name for item in group])
            for item in leaking:
                ledger.skip(item.name, f"a copy of {keeper.name}, which is in {keeper.split}")
                dropped.add(item.name)
        if not dropped:
            staying = {item.name for item in kept}
            return Sealed([item for item in items if item.name in staying], conflicts)
        kept = [item for item in kept if item.name not in dropped]
