"""Which images belong on one side of a split: copies, augmented twins and `group_by` groups."""

import collections
import functools
import posixpath
import re
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.base.names import upload_name
from tfds_catsdogs.duplicates.disjoint_sets import DisjointSets
from tfds_catsdogs.duplicates.search import Memory, find_copies
from tfds_catsdogs.model.items import Item

Relation = Literal["identical", "near", "twins", "group", "stated"]
Group = list[int]
"""Two or more positions in the members that were asked about."""

# Augmenting makes at most this many images of one. Past it, or past this share of a source that
# is not tiny, a name such as `image_jpg` belongs to many photos.
_MOST_TWINS = 50
_MOST_TWIN_SHARE = 0.25
_FEW_TWINS = 10


class Member(NamedTuple):
    name: str
    digest: str
    fingerprint: bytes
    """Empty in a build that does not search for near duplicates."""

    @classmethod
    def of(cls, item: Item) -> "Member":
        return cls(item.image_name, item.facts.digest, item.facts.fingerprint)


def twin_key(answer: Iterable[object], *, has_one_label: bool, is_crop: bool) -> Hashable:
    """Unrelated uploads share names such as `1_jpg`, but augmenting keeps an image's class."""
    return frozenset(answer) if has_one_label and not is_crop else None


def leaks_in(
    related: Iterable[tuple[Relation, Group]], trained: Container[int], keys: Sequence[Hashable]
) -> Iterator[tuple[Relation, int, int]]:
    """Each other member of a group, with a relative in `trained`. Each has its `twin_key`."""
    for relation, group in related:
        relatives = {keys[n]: n for n in reversed(group) if n in trained}
        for position in group if relatives else ():
            if position in trained:
                continue
            if relation != "twins":
                yield relation, position, next(iter(relatives.values()))
            elif keys[position] in relatives:
                yield relation, position, relatives[keys[position]]


class Grouping:
    """Relates all of a build's images once. Each stage then asks about those that it still has."""

    def __init__(
        self,
        members: Sequence[Member],
        group_by: str | None,
        memory: Memory,
        stated: Mapping[str, str] | None = None,
    ) -> None:
        """`stated` has the group that its row gives an image, by the image's name."""
        # In the report's order, since the search is approximate and the two must agree.
        self._members = sorted(set(members))
        self._rows = {member: row for row, member in enumerate(self._members)}
        self._group_by, self._memory = group_by, memory
        self._stated = [(stated or {}).get(member.name) for member in self._members]

    def has_only(self, members: Sequence[Member]) -> bool:
        return set(members) == self._rows.keys()

    def copies(self, members: Sequence[Member], *, with_bridges: bool = False) -> list[Group]:
        """Identical and near ones. A bridge is a pair of copies that spans two of the groups."""
        if not self._near:
            return self._sharing(self._digests, members)
        found = self._sharing(self._near_roots, members)
        if with_bridges and (bridges := self._near.bridged()):
            positions = collections.defaultdict(list)
            for position, member in enumerate(members):
                positions[self._rows[member]].append(position)
            found += [
                positions[a] + positions[b] for a, b in bridges if positions[a] and positions[b]
            ]
        return found

    def related(
        self, members: Sequence[Member], *, near: bool = True
    ) -> Iterator[tuple[Relation, Group]]:
        """Every group of every kind, the surest kind first. They may overlap."""
        for group in self._sharing(self._digests, members):
            yield "identical", group
        if near and self._near:
            for group in self.copies(members, with_bridges=True):
                yield "near", group
        for group in self._sharing(self._uploads, members):
            yield "twins", group
        for group in self._sharing(self._captures, members):
            yield "group", group
        for group in self._sharing(self._stated, members):
            yield "stated", group

    def keys(
        self, members: Sequence[Member], *, near: bool = True, spare: Container[str] = ()
    ) -> list[str]:
        """The same for images that any chain of relations joins: the least digest among them.

        Those named in `spare` will not be stored, so they give a group its key only if alone.
        """
        joined = DisjointSets(len(members))
        for _, (first, *others) in self.related(members, near=near):
            for other in others:
                joined.join(first, other)
        keys = [""] * len(members)
        for group in joined.members():
            _, key = min((members[n].name in spare, members[n].digest) for n in group)
            for position in group:
                keys[position] = key
        return keys

    def notes(self) -> list[str]:
        """What a user should know once a split has followed these groups."""
        found = []
        counts = collections.Counter(filter(None, self._uploads))
        if twins := sum(count for count in counts.values() if count > 1):
            found.append(
                f"Kept {twins:,} pictures beside their twins, whose names match before '.rf.'."
            )
        pairs = zip(self._members, self._uploads, strict=True)
        if common := {upload_name(member.name) for member, key in pairs if not key} - {None}:
            found.append(
                "These names are too common to mean one photo, so their pictures were split "
                f"freely: {some(sorted(map(str, common)))}. group_by= would keep them together."
            )
        if self._group_by and (unmatched := self._captures.count(None)):
            found.append(
                f"group_by does not match {counted(unmatched, 'name')}; each stands alone."
            )
        return found

    def require_matches(self) -> None:
        if self._group_by and not any(self._captures):
            raise DatasetError(
                f"group_by={self._group_by!r} matches no file name, such as "
                f"{self._members[0].name!r}. Give a regular expression that captures the name of "
                "the recording."
            )

    def _sharing(self, keys: Sequence[Hashable | None], members: Sequence[Member]) -> list[Group]:
        """`keys` has one for each row, or None for an image that stands alone."""
        groups = collections.defaultdict(list)
        if keys.count(None) < len(keys):
            for position, member in enumerate(members):
                if (key := keys[self._rows[member]]) is not None:
                    groups[key].append(position)
        return [group for group in groups.values() if len(group) > 1]

    @functools.cached_property
    def _digests(self) -> list[str]:
        return [member.digest for member in self._members]

    @functools.cached_property
    def _near(self) -> DisjointSets | None:
        if not any(member.fingerprint for member in self._members):
            return None
        names, digests, fingerprints = zip(*self._members, strict=True)
        return find_copies(digests, fingerprints, names, self._memory)

    @functools.cached_property
    def _near_roots(self) -> list[int]:
        assert self._near
        return list(map(self._near.root, range(len(self._members))))

    @functools.cached_property
    def _uploads(self) -> list[Hashable | None]:
        """What the augmented twins of a photo share: its upload's name, else that in one folder."""
        uploads = [upload_name(member.name) for member in self._members]
        if not any(uploads):
            return [None] * len(uploads)
        most = min(_MOST_TWINS, max(_FEW_TWINS, _MOST_TWIN_SHARE * len(uploads)))
        folders = (posixpath.dirname(member.name) for member in self._members)
        in_folders = list(zip(folders, uploads, strict=True))
        counts = collections.Counter[Hashable]([*uploads, *in_folders])
        keys: list[Hashable | None] = []
        for upload, in_folder in zip(uploads, in_folders, strict=True):
            fitting = (key for key in (upload, in_folder) if upload and counts[key] <= most)
            keys.append(next(fitting, None))
        return keys

    @functools.cached_property
    def _captures(self) -> list[tuple[str, ...] | None]:
        """What `group_by` captures in each file name; in the whole path if it holds a slash."""
        if not (pattern := self._group_by):
            return [None] * len(self._members)
        keys: list[tuple[str, ...] | None] = []
        for name, *_ in self._members:
            found = re.search(pattern, name if "/" in pattern else posixpath.basename(name))
            found = found or re.search(pattern, name)
            keys.append((found.groups() or (found[0],)) if found else None)
        return keys
