"""Which images belong on one side of a split: copies, related images and groups by name."""

import collections
import functools
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, get_args

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.base.names import image_and_object, upload_name
from tfds_catsdogs.duplicates import fingerprints, name_patterns, similarity
from tfds_catsdogs.duplicates.disjoint_sets import joined_by
from tfds_catsdogs.duplicates.members import Annotations, Member, Memory, Viewer, classes_in
from tfds_catsdogs.duplicates.search import Matches, find_matches
from tfds_catsdogs.duplicates.twins import Labelled, twin_key, upload_keys
from tfds_catsdogs.model.manifest import UNLABELLED
from tfds_catsdogs.model.tasks.task import Task

Relation = Literal["identical", "near", "twins", "group", "stated", "scene", "named"]
"""Only the first two are copies. "named" is by `Grouping.suggested_pattern`."""
COPIES: tuple[Relation, ...] = ("identical", "near")
Group = list[int]
"""Two or more positions in the members that were asked about."""

_SMALL_GROUP = 10


def is_most_of(size: int, total: int) -> bool:
    """Such a group of related images is how the dataset looks. No split can keep it whole."""
    return size > max(_SMALL_GROUP, total / 2)


def leaks_in(
    relations: Iterable[tuple[Relation, Group]], trained: Container[int], keys: Sequence[Hashable]
) -> Iterator[tuple[Relation, int, int]]:
    """Each other member of a group, with a relative in `trained`. Each has its `twin_key`."""
    for relation, group in relations:
        relatives = {keys[n]: n for n in reversed(group) if n in trained}
        for position in group if relatives else ():
            if position in trained:
                continue
            if relation != "twins":
                yield relation, position, next(iter(relatives.values()))
            elif keys[position] in relatives:
                yield relation, position, relatives[keys[position]]


def held_out_leaks(
    task: Task, images: Sequence[Labelled], relations: Iterable[tuple[Relation, Group]]
) -> dict[int, tuple[Relation, int]]:
    """Each held-out image that has a relative in train, with its surest relation and that one."""
    trained = {number for number, image in enumerate(images) if image.split == "train"}
    keys = [twin_key(task, image) for image in images]
    found: dict[int, tuple[Relation, int]] = {}
    for relation, number, relative in leaks_in(relations, trained, keys):
        if images[number].split != UNLABELLED:
            found.setdefault(number, (relation, relative))
    return found


def stated_groups(names: Sequence[str], groups: Sequence[Sequence[int]]) -> dict[str, int]:
    """For `Grouping`, from the `Contents.groups` of a stored dataset."""
    joined = joined_by(len(names), groups)
    return {names[n]: joined.root(n) for group in groups for n in group}


class Grouping:
    """Relates all of a build's images once. Each stage then asks about those that it still has."""

    def __init__(
        self,
        annotations: Mapping[Member, Annotations],
        memory: Memory,
        viewer: Viewer,
        group_by: str | None = None,
        stated: Mapping[str, Hashable] | None = None,
    ) -> None:
        """Takes each member's `annotations_key`, and by name the group that its row states."""
        # In the report's order, since the search is approximate and the two must agree.
        self._members = sorted(annotations)
        self._rows = {member: row for row, member in enumerate(self._members)}
        self._annotations, self._memory, self._viewer = annotations, memory, viewer
        self._group_by, self._stated_by_name = group_by, stated or {}
        self._stated = [self._stated_by_name.get(member.name) for member in self._members]

    def of_only(self, annotations: Mapping[Member, Annotations]) -> "Grouping":
        if annotations == self._annotations:
            return self
        return Grouping(
            annotations, self._memory, self._viewer, self._group_by, self._stated_by_name
        )

    def relabelled(self, annotations: Mapping[Member, Annotations]) -> "Grouping":
        return self.of_only({**self._annotations, **annotations})

    def copies(self, members: Sequence[Member], *, with_bridges: bool = False) -> list[Group]:
        """Identical and near ones. A bridge is a pair of copies that spans two of the groups."""
        if not self._matches:
            return self._sharing(self._digests, members)
        found = self._sharing(self._copy_roots, members)
        if with_bridges and (bridges := self._matches.bridges):
            positions = collections.defaultdict(list)
            for position, member in enumerate(members):
                positions[self._rows[member]].append(position)
            found += [
                positions[a] + positions[b] for a, b in bridges if positions[a] and positions[b]
            ]
        return found

    def relations(
        self, members: Sequence[Member], without: Container[Relation] = ()
    ) -> Iterator[tuple[Relation, Group]]:
        """Every group of every kind, the surest kind first. They may overlap."""
        for relation in get_args(Relation):
            if relation not in without:
                yield from ((relation, group) for group in self.groups(relation, members))

    def groups(self, relation: Relation, members: Sequence[Member]) -> list[Group]:
        match relation:
            case "identical":
                return self._sharing(self._digests, members)
            case "near":
                return self.copies(members, with_bridges=True) if self._matches else []
            case "twins":
                return self._sharing(self._uploads, members)
            case "group":
                return self._sharing(self._captures, members)
            case "stated":
                return self._sharing(self._stated, members)
            case "scene":
                return self._sharing(self._scenes, members)
            case "named":
                return self._sharing(self._captured_by(self.suggested_pattern), members)

    def keys(
        self, members: Sequence[Member], *, near: bool = True, spare: Container[str] = ()
    ) -> list[str]:
        """The same for images that any chain of relations joins: the least digest among them.

        Those named in `spare` will not be stored, so they give a group its key only if alone.
        A suggested pattern joins nothing until the user passes it.
        """
        relations = self.relations(members, ("named",) if near else ("named", "near"))
        keys = [""] * len(members)
        groups = (
            group
            for relation, group in relations
            if relation != "scene" or not is_most_of(len(group), len(members))
        )
        for group in joined_by(len(members), groups).members():
            _, key = min((members[n].name in spare, members[n].digest) for n in group)
            for position in group:
                keys[position] = key
        return keys

    @functools.cached_property
    def suggested_pattern(self) -> str | None:
        """For `group_by=`, if names show groups of alike images that nothing holds together."""
        if not self._matches:
            return None
        relations = self.relations(self._members, ("near", "scene", "named"))
        known = joined_by(len(self._members), (group for _, group in relations))
        likeness = name_patterns.Likeness(
            similarity.outlines([fingerprints.signature_in(m.fingerprint) for m in self._members]),
            self._matches.scenes,
            [classes_in(self._annotations[member]) for member in self._members],
        )
        return name_patterns.suggested_pattern(self._image_names, likeness, known.roots())

    def notes(self) -> list[str]:
        """What a user should know once a split has followed these groups."""
        found = []
        counts = collections.Counter(filter(None, self._uploads))
        if twins := sum(count for count in counts.values() if count > 1):
            found.append(
                f"Kept {twins:,} images in the same split as their augmented copies, whose names "
                "match before '.rf.'."
            )
        pairs = zip(self._members, self._uploads, strict=True)
        if common := {upload_name(member.name) for member, key in pairs if not key} - {None}:
            found.append(
                "These names are too common to mean one photo, so their images were split "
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
    def _matches(self) -> Matches | None:
        if not any(member.fingerprint for member in self._members):
            return None
        annotations = [self._annotations[member] for member in self._members]
        return find_matches(self._members, annotations, self._uploads, self._memory, self._viewer)

    @functools.cached_property
    def _copy_roots(self) -> list[int]:
        assert self._matches
        return self._matches.copies.roots()

    @functools.cached_property
    def _scenes(self) -> list[int | None]:
        """What a chain of related pairs joins, with the copies of each."""
        if not self._matches:
            return [None] * len(self._members)
        mixed = self._matches.mixed_scenes
        return [scene if scene in mixed else None for scene in self._matches.scenes]

    @functools.cached_property
    def _uploads(self) -> list[Hashable | None]:
        return upload_keys([member.name for member in self._members])

    @functools.cached_property
    def _captures(self) -> list[tuple[str, ...] | None]:
        return self._captured_by(self._group_by)

    def _captured_by(self, pattern: str | None) -> list[tuple[str, ...] | None]:
        names = self._image_names
        return name_patterns.captures(pattern, names) if pattern else [None] * len(names)

    @functools.cached_property
    def _image_names(self) -> list[str]:
        """A crop has that of its image, which is what `group_by` sees."""
        return [image_and_object(member.name)[0] for member in self._members]
