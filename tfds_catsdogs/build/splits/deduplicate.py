"""Applies `duplicates=`, and speaks up about copies whose labels differ."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.duplicates.groups import Grouping
from tfds_catsdogs.duplicates.keeper import labels_differ, preference
from tfds_catsdogs.duplicates.members import Member, annotated
from tfds_catsdogs.duplicates.twins import twins_in_train
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.tasks.task import Task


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


def twins_of_leaks(items: Sequence[Item], leaks: Container[str], task: Task) -> dict[str, str]:
    """Each with the reason to drop it."""
    found = twins_in_train(task, items, leaks)
    return {name: f"an augmented copy of {leak}, which leaked" for name, leak in found.items()}


def note_conflicts(items: Sequence[Item], grouping: Grouping, ledger: Ledger) -> None:
    groups = filter(_labels_differ, _copies(items, grouping))
    if conflicts := [" = ".join(item.name for item in group[:3]) for group in groups]:
        ledger.note(
            f"Label conflict: {counted(len(conflicts), 'image')} under different labels, none "
            f"relabelled: {some(conflicts, 3)}. Exclude or relabel the wrong ones with fixes=."
        )


class Deduplicated(NamedTuple):
    items: list[Item]
    conflicts: list[list[str]]
    """The leaks whose labels differed, which the stored data no longer shows."""


def without_leaks(
    items: list[Item], members: Sequence[Member], grouping: Grouping, task: Task, ledger: Ledger
) -> Deduplicated:
    """Leaves each group of copies in one split. `members` has what to compare of each item.

    The search is approximate, and depends on what it is given. So it is repeated until it finds
    nothing among just the images that stay: then the report finds nothing either.
    """
    kept, conflicts = sorted(zip(members, items, strict=True), key=lambda pair: pair[0]), []
    while kept:
        members, staying = [member for member, _ in kept], [item for _, item in kept]
        reasons: dict[str, str] = {}
        for positions in grouping.copies(members, with_bridges=True):
            keeper = _keeper(group := [staying[position] for position in positions])
            leaking = [i.name for i in group if i.split != keeper.split and i.name not in reasons]
            if leaking and _labels_differ(group):
                conflicts.append([item.name for item in group])
            reasons |= dict.fromkeys(
                leaking, f"a copy of {keeper.name}, which is in {keeper.split}"
            )
        reasons |= twins_of_leaks(staying, reasons, task)
        for name, reason in reasons.items():
            ledger.skip(name, reason)
        kept = [(member, item) for member, item in kept if item.name not in reasons]
        rest = grouping.of_only(annotated([item for _, item in kept], [m for m, _ in kept]))
        if rest is grouping:
            break
        grouping = rest
    left = {item.name for _, item in kept}
    return Deduplicated([item for item in items if item.name in left], conflicts)
