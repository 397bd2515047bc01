"""What differs between two datasets."""

import collections
import hashlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple, TypedDict

from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.base.names import image_and_object

ID_LENGTH = 16
Answer = Sequence[str | float]
ClassChange = TypedDict("ClassChange", {"class": str, "old": int | None, "new": int | None})


class Row(NamedTuple):
    """One example, without its pixels."""

    name: str
    split: str
    picture: str
    """The start of its image's digest."""
    answer: Answer
    """Its classes, sorted, or its numbers."""
    outline: str
    """A digest of where its objects, mask or crop lie."""


class Contents(NamedTuple):
    rows: Sequence[Row]
    class_names: Sequence[str]
    sources: Sequence[str] = ()
    """The names with which the rows' names begin, if several sources were merged."""
    predecessors: Mapping[str, str] = {}
    """For an image that `based_on` knew under other bytes, the `picture` that it had there."""
    sizes: Sequence[Sequence[int]] = ()
    """Each row's height and width before any resizing. Format 3 has none of what follows."""
    groups: Sequence[Sequence[int]] = ()
    """The numbers of rows that `group_by`, a stated group or the cropping of one image relates."""
    model_labelled: Sequence[int] = ()
    """The numbers of those rows."""
    areas: Mapping[str, Sequence[float]] = {}
    """By name, the share of the image that the source states for each object, where it does."""


class Change(TypedDict):
    path: str
    old: str | Answer
    new: str | Answer


class Changes(TypedDict):
    added: list[str]
    removed: list[str]
    changed: list[str]
    renamed: list[Change]
    relabelled: list[Change]
    moved: list[Change]
    classes: list[ClassChange]
    trained_on: list[str]
    """Held-out images that were in train, and only there."""


def outline_digest(parts: Iterable[object]) -> str:
    """The same in any order, and empty for none."""
    text = "".join(sorted(map(repr, parts)))
    return text and hashlib.sha256(text.encode()).hexdigest()[:ID_LENGTH]


def name_translation(old: Contents, new: Contents) -> Callable[[str], str]:
    """Gives an old image's name as the new dataset would spell it.

    `cat/1.jpg` becomes `pets/cat/1.jpg` when a second source joins `pets`. A source that changed
    its name is recognised by the images that it still holds.
    """
    old_prefixes, new_prefixes = ([f"{name}/" for name in c.sources] or [""] for c in (old, new))

    def parted(name: str, prefixes: list[str]) -> tuple[str, str]:
        prefix = max((p for p in prefixes if name.startswith(p)), key=len, default="")
        return prefix, name.removeprefix(prefix)

    if set(old_prefixes) <= set(new_prefixes):
        return lambda name: name
    holders = collections.defaultdict(list)
    for row in new.rows:
        prefix, rest = parted(row.name, new_prefixes)
        if prefix not in old_prefixes:
            holders[rest, row.picture].append(prefix)
    votes = collections.Counter[tuple[str, str]]()
    for row in old.rows:
        prefix, rest = parted(row.name, old_prefixes)
        if prefix not in new_prefixes:
            votes.update((prefix, holder) for holder in holders.get((rest, row.picture), ()))
    successors = dict(sorted(votes, key=lambda pair: (votes[pair], pair)))

    def translated(name: str) -> str:
        prefix, rest = parted(name, old_prefixes)
        return successors.get(prefix, prefix) + rest

    return translated


def _pairs(
    old: Contents, new: Contents, translated: Callable[[str], str]
) -> tuple[list[tuple[Row, Row]], list[Row], list[Row]]:
    """Content goes before names, since renumbering gives files each other's names."""

    def predecessor(row: Row) -> str | None:
        return new.predecessors.get(image_and_object(row.name)[0])

    Key = Callable[[Row], Hashable]
    keys: list[tuple[Key, Key]] = [
        (lambda row: (translated(row.name), row.picture), attrgetter("name", "picture")),
        (attrgetter("picture", "outline", "split"), attrgetter("picture", "outline", "split")),
        (attrgetter("picture"), attrgetter("picture")),
        (attrgetter("picture", "split"), lambda row: (predecessor(row), row.split)),
        (attrgetter("picture"), predecessor),
        (lambda row: translated(row.name), attrgetter("name")),
    ]
    pairs, before, after = [], sorted(old.rows), sorted(new.rows)
    for old_key, new_key in keys:
        waiting = collections.defaultdict(list)
        for row in reversed(before):
            waiting[old_key(row)].append(row)
        unpaired = []
        for row in after:
            if found := waiting.get(new_key(row)):
                pairs.append((found.pop(), row))
            else:
                unpaired.append(row)
        before, after = sorted(row for rows in waiting.values() for row in rows), unpaired
    return sorted(pairs, key=lambda pair: pair[1].name), before, after


def compare(old: Contents, new: Contents) -> Changes:
    translated = name_translation(old, new)
    pairs, removed, added = _pairs(old, new, translated)
    trained = {row.picture for row in old.rows if row.split == "train"}
    trained -= {row.picture for row in old.rows if row.split != "train"}
    left_train = {b.name for a, b in pairs if a.split == "train" and b.split != "train"}
    old_ids, new_ids = ({name: n for n, name in enumerate(c.class_names)} for c in (old, new))
    return {
        "added": [row.name for row in added],
        "removed": [row.name for row in removed],
        "changed": [b.name for a, b in pairs if a.picture != b.picture],
        "renamed": [
            Change(path=b.name, old=a.name, new=b.name)
            for a, b in pairs
            if translated(a.name) != b.name
        ],
        "relabelled": [
            Change(path=b.name, old=a.answer, new=b.answer)
            for a, b in pairs
            if (a.answer, a.outline) != (b.answer, b.outline)
        ],
        "moved": [
            Change(path=b.name, old=a.split, new=b.split) for a, b in pairs if a.split != b.split
        ],
        "classes": [
            {"class": name, "old": old_ids.get(name), "new": new_ids.get(name)}
            for name in old_ids | new_ids
            if old_ids.get(name) != new_ids.get(name)
        ],
        "trained_on": sorted(
            row.name
            for row in new.rows
            if row.split != "train" and (row.picture in trained or row.name in left_train)
        ),
    }


def class_words(change: ClassChange) -> str:
    name, old, new = change["class"], change["old"], change["new"]
    if old is None:
        return f"{name} added as id {new}"
    return f"{name} removed" if new is None else f"{name} from id {old} to {new}"


def one_line(changes: Changes) -> str:
    kinds = ("added", "removed", "changed", "renamed", "relabelled", "moved")
    counts = [(len(found), kind) for kind in kinds if (found := changes[kind])]  # type: ignore[literal-required]
    parts = [f"{counted(count, 'image')} {kind}" for count, kind in counts[:1]]
    parts += [f"{count:,} {kind}" for count, kind in counts[1:]]
    text = ", ".join(parts) or "no image changed"
    if changes["classes"]:
        text += f"; classes: {some(map(class_words, changes['classes']))}"
    return text


def change_words(change: Change) -> str:
    def words(value: str | Answer) -> str:
        return value if isinstance(value, str) else some(value) or "none"

    old, new = words(change["old"]), words(change["new"])
    return "its annotations differ" if old == new else f"{old} to {new}"


def lines(changes: Changes) -> list[str]:
    """All of it, with a summary."""
    return [*listed_changes(changes), f"In all: {one_line(changes)}.", *dangers(changes)]


def listed_changes(changes: Changes) -> list[str]:
    """One change a line."""
    found = [f"added       {name}" for name in changes["added"]]
    found += [f"removed     {name}" for name in changes["removed"]]
    found += [f"changed     {name}" for name in changes["changed"]]
    found += [f"renamed     {c['old']} to {c['new']}" for c in changes["renamed"]]
    for kind, listed in (("relabelled", changes["relabelled"]), ("moved", changes["moved"])):
        found += [f"{kind:<12}{change['path']}: {change_words(change)}" for change in listed]
    return found + [f"class       {class_words(change)}" for change in changes["classes"]]


def dangers(changes: Changes) -> list[str]:
    """What makes a model that was trained on the old dataset, or its score, wrong on the new."""
    found = []
    if shifted := [c for c in changes["classes"] if None not in (c["old"], c["new"])]:
        found.append(
            f"Class ids shifted ({some(map(class_words, shifted), 3)}), so a model that was "
            "trained before gives wrong names."
        )
    if seen := changes["trained_on"]:
        found.append(
            f"{counted(len(seen), 'held-out image')} ({some(seen, 3)}) "
            f"{'was' if len(seen) == 1 else 'were'} in train before, so a model that was trained "
            "then scores too well."
        )
    return found
