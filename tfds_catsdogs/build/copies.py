"""Applies `duplicates=`, and speaks up about copies whose labels differ."""

import dataclasses
from collections.abc import Iterator, Sequence

from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.imaging import similarity
from tfds_catsdogs.imaging.copies import find_copies
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.options import Duplicates
from tfds_catsdogs.model.tasks.task import Task
from tfds_catsdogs.store.memo import Memo

# A leak is taken from the later split. Any other name comes before train.
_SPLIT_RANKS = {"test": 0, "validation": 1, "train": 3, None: 3}


def groups_of(
    digests: Sequence[str], seen: Sequence[bytes] | None, names: Sequence[str], memo: Memo
) -> similarity.Groups:
    """Without looks, only identical pictures are copies."""
    if seen is not None:
        return find_copies(digests, seen, names, memo)
    groups = similarity.Groups(len(digests))
    groups.join_equal(digests)
    return groups


def _copies(
    items: Sequence[Item],
    facts: Sequence[Facts],
    memo: Memo,
    *,
    near: bool,
    with_bridges: bool = False,
) -> Iterator[list[Item]]:
    seen = [found.look for found in facts] if near else None
    groups = groups_of([f.digest for f in facts], seen, [item.name for item in items], memo)
    found = [*groups.members(), *(groups.bridged() if with_bridges else ())]
    return ([items[i] for i in members] for members in found if len(members) > 1)


def _rank(item: Item) -> tuple[int, str]:
    return _SPLIT_RANKS.get(item.split, 2), item.split or "train"


def _labels_differ(group: list[Item]) -> bool:
    return len({item.answer for item in group if item.answer}) > 1


def without_copies(
    items: list[Item], mode: Duplicates, task: Task, ledger: Ledger, memo: Memo
) -> tuple[list[Item], dict[str, Item]]:
    """With "drop", one of each group stays. Copies under different labels all do.

    Also returns, by name, what stays in place of each dropped one.
    """
    dropped, conflicts = {}, []
    for group in _copies(items, [item.facts for item in items], memo, near=mode != "keep"):
        if _labels_differ(group):
            conflicts.append(" = ".join(item.name for item in group[:3]))
        elif mode == "drop":
            keeper = min(group, key=_preference)
            for item in group:
                needs_prediction = task.may_be_unlabelled and item.split and not item.answer
                if item is not keeper and not (needs_prediction and item.split == keeper.split):
                    ledger.skip(item.name, f"a duplicate of {keeper.name}")
                    dropped[item.name] = keeper
    if conflicts:
        ledger.note(
            f"Label conflict: {counted(len(conflicts), 'picture')} under different labels, none "
            f"relabelled: {some(conflicts, 3)}. Exclude or relabel the wrong ones with fixes=."
        )
    return [item for item in items if item.name not in dropped], dropped


def _preference(item: Item) -> tuple[tuple[int, str], bool, int, str]:
    """Held-out data first, so that a leak leaves train; then labelled; then the largest."""
    height, width = item.facts.size
    return _rank(item), not item.answer, -height * width, item.name


@dataclasses.dataclass(frozen=True)
class Sealed:
    items: list[Item]
    conflicts: list[list[str]]
    """The leaks whose labels differed, which the stored data no longer shows."""


def without_leaks(items: list[Item], facts: Sequence[Facts], ledger: Ledger, memo: Memo) -> Sealed:
    """Leaves each group of copies, as `facts` show them, in one split.

    The search is approximate, and depends on what it is given. So it is repeated, in the report's
    order, until it finds nothing: then the report finds nothing either.
    """
    facts_of = {item.name: found for item, found in zip(items, facts, strict=True)}
    kept, conflicts = sorted(items, key=lambda item: item.name), []
    while True:
        dropped = set()
        for group in _copies(
            kept, [facts_of[item.name] for item in kept], memo, near=True, with_bridges=True
        ):
            keeper = min(group, key=_preference)
            leaking = [
                item for item in group if item.split != keeper.split and item.name not in dropped
            ]
            if leaking and _labels_differ(group):
                conflicts.append([item.name for item in group])
            for item in leaking:
                ledger.skip(item.name, f"a copy of {keeper.name}, which is in {keeper.split}")
                dropped.add(item.name)
        if not dropped:
            staying = {item.name for item in kept}
            return Sealed([item for item in items if item.name in staying], conflicts)
        kept = [item for item in kept if item.name not in dropped]
