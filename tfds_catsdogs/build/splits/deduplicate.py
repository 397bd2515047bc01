"""Applies `duplicates=`, and speaks up about copies whose labels differ."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.duplicates.groups import Grouping, Member
from tfds_catsdogs.duplicates.keeper import labels_differ, preference
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.store.memo import Memo


def _keeper(group: Sequence[Item]) -> Item:
    return min(
        group, key=lambda i: preference(i.name, i.split, i.facts.size, is_labelled=bool(i.answer))
    )


def _labels_differ(group: Sequence[Item]) -> bool:
    return labels_differ(item.answer for item in group)


def _copies(items: Sequence[Item], grouping: Grouping) -> Iterator[list[Item]]:
    for group in grouping.copies(list(map(Member.of, items))):
        yield [items[position] for position in group]


def spare_copies(
    items: Sequence[Item], grouping: Grouping, to_predict: Container[str]
) -> dict[str, str]:
    """What "drop" takes, each with the copy that stays. Copies under different labels all stay.

    So does an unlabelled image named in `to_predict`, unless it is a leak.
    """
    spare = {}
    for group in _copies(items, grouping):
        keeper = _keeper(group)
        for item in () if _labels_differ(group) else group:
            is_wanted = item.name in to_predict and not item.answer and item.split == keeper.split
            if item is not keeper and not is_wanted:
                spare[item.name] = keeper.name
    return spare


def note_conflicts(items: Sequence[Item], grouping: Grouping, ledger: Ledger) -> None:
    groups = filter(_labels_differ, _copies(items, grouping))
    if conflicts := [" = ".join(item.name for item in group[:3]) for group in groups]:
        ledger.note(
            f"Label conflict: {counted(len(conflicts), 'picture')} under different labels, none "
            f"relabelled: {some(conflicts, 3)}. Exclude or relabel the wrong ones with fixes=."
        )


class Deduplicated(NamedTuple):
    items: list[Item]
    conflicts: list[list[str]]
    """The leaks whose labels differed, which the stored data no longer shows."""


def without_leaks(
    items: list[Item],
    members: Sequence[Member],
    grouping: Grouping | None,
    ledger: Ledger,
    memo: Memo,
) -> Deduplicated:
    """Leaves each group of copies in one split. `members` has what to compare of each item.

    The search is approximate, and depends on what it is given. So it is repeated until it finds
    nothing among just the images that stay: then the report finds nothing either.
    """
    kept, conflicts = sorted(zip(members, items, strict=True), key=lambda pair: pair[0]), []
    while True:
        members = [member for member, _ in kept]
        grouping = grouping or Grouping(members, None, memo)
        dropped = set()
        for positions in grouping.copies(members, with_bridges=True):
            group = [kept[position][1] for position in positions]
            keeper = _keeper(group)
            leaking = [i for i in group if i.split != keeper.split and i.name not in dropped]
            if leaking and _labels_differ(group):
                conflicts.append([item.name for item in group])
            for item in leaking:
                ledger.skip(item.name, f"a copy of {keeper.name}, which is in {keeper.split}")
                dropped.add(item.name)
        if not dropped and grouping.has_only(members):
            staying = {item.name for _, item in kept}
            return Deduplicated([item for item in items if item.name in staying], conflicts)
        kept, grouping = [pair for pair in kept if pair[1].name not in dropped], None
