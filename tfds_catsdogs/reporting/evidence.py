"""One pass over a dataset's images, which all checks share."""

import dataclasses
import functools
from collections.abc import Collection, Hashable, Iterable

import numpy as np

from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.duplicates import search
from tfds_catsdogs.duplicates.disjoint_sets import DisjointSets, joined_by
from tfds_catsdogs.duplicates.groups import Group, Grouping, Relation, held_out_leaks, stated_groups
from tfds_catsdogs.duplicates.members import Annotations, Member
from tfds_catsdogs.duplicates.twins import upload_keys
from tfds_catsdogs.model.changes import Contents
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.reporting.models.embedders import Embedder
from tfds_catsdogs.reporting.models.labels import Doubts, doubts
from tfds_catsdogs.reporting.models.vectors import Embedded, Subject, embedded
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.fingerprinting import (
    Fingerprinted,
    annotations_in,
    fingerprinted,
    memo_of,
    stored_viewer,
)

_NEIGHBOURS = 24
_VOUCHED_NEIGHBOURS = 3
_VOUCHED_FROM = 0.8
_NO_BOXES = np.empty((0, 4))


@dataclasses.dataclass(frozen=True, slots=True)
class Measured:
    name: str
    split: str
    labels: list[str]
    """The names of `Targets.labels`."""
    numbers: tuple[float, ...]
    annotations: Annotations
    """See `annotations_key`."""
    size: Size
    original_size: Size
    digest: str
    fingerprint: bytes
    relative_yxyx: np.ndarray
    empty_masks: list[int]
    """The places of those objects."""

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels))

    @property
    def answer(self) -> frozenset[str] | tuple[float, ...]:
        """What copies must agree on; empty for an unlabelled image."""
        return self.numbers or frozenset(self.labels)

    @property
    def original_box_sides(self) -> np.ndarray:
        """Rows of height and width, in pixels before any resizing."""
        return (self.relative_yxyx[:, 2:] - self.relative_yxyx[:, :2]) * self.original_size


class Evidence:
    def __init__(self, stored: StoredDataset, embedder: Embedder | None = None) -> None:
        self.stored, self.embedder = stored, embedder
        self.outcomes = stored.outcomes()
        self._memo = memo_of(stored)
        listed = contents.listed(stored.folder) or Contents((), ())
        names = [row.name for row in listed.rows]
        sizes = {name: (h, w) for name, (h, w) in zip(names, listed.sizes, strict=False)}
        total = stored.info.splits.total_num_examples
        seen = progress(fingerprinted(stored, self._memo), "Examining images", total, "images")
        measured = (_measure(stored, one, sizes.get(one.example.name)) for one in seen)
        self.pictures = sorted(measured, key=lambda picture: picture.name)
        self._members = [Member(p.name, p.digest, p.fingerprint) for p in self.pictures]
        self.grouping = Grouping(
            {m: p.annotations for m, p in zip(self._members, self.pictures, strict=True)},
            self._memo,
            stored_viewer(stored, {picture.name: picture.digest for picture in self.pictures}),
            stated=stated_groups(names, listed.groups),
        )

    def object_number(self, name: str, place: int) -> int:
        """What fixes call the object at this place among an image's stored ones."""
        numbers = self.stored.manifest.object_numbers.get(name)
        return numbers[place] if numbers else place

    @functools.cached_property
    def embedded(self) -> Embedded:
        assert self.embedder
        return embedded(self.stored, self.embedder, self._memo)

    @functools.cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """By the model: each image's nearest, as rows of `pictures`, and their cosines."""
        return self.embedded.only(objects=False).nearest(_NEIGHBOURS)

    @functools.cached_property
    def _relations(self) -> list[tuple[Relation, Group]]:
        return list(self.grouping.relations(self._members))

    def _pictures_in(self, groups: Iterable[Iterable[int]]) -> list[list[Measured]]:
        return [[self.pictures[row] for row in sorted(group)] for group in groups]

    def _joined(self, relations: Collection[Relation]) -> DisjointSets:
        groups = (group for relation, group in self._relations if relation in relations)
        return joined_by(len(self.pictures), groups)

    def _roots(self, relations: Collection[Relation]) -> dict[str, int]:
        roots = self._joined(relations).roots()
        return {picture.name: root for picture, root in zip(self.pictures, roots, strict=True)}

    def chains_of(self, *relations: Relation) -> list[list[Measured]]:
        return self._pictures_in(group for group in self._joined(relations).members() if group[1:])

    def copies(self, *, with_bridges: bool = False) -> list[list[Measured]]:
        """Exact or near ones. A bridge is a pair from two groups, as with a collage of two."""
        return self._pictures_in(self.grouping.copies(self._members, with_bridges=with_bridges))

    @functools.cached_property
    def likely_copies(self) -> list[list[Measured]]:
        """Pairs that only the model's word relates."""
        rows, cosines = (part[:, :_VOUCHED_NEIGHBOURS] for part in self.neighbours)
        roots = self._joined(("near", "twins", "scene")).roots()
        close = (
            (row, int(rows[row, n])) for row, n in np.argwhere(cosines >= _VOUCHED_FROM).tolist()
        )
        alike = {(min(a, b), max(a, b)) for a, b in close if roots[a] != roots[b]}
        return self._pictures_in(search.vouched_copies(self._members, sorted(alike), self._memo))

    @functools.cached_property
    def _uploads(self) -> dict[str, Hashable | None]:
        names = [picture.name for picture in self.pictures]
        return dict(zip(names, upload_keys(names), strict=True))

    def are_own_twins(self, group: list[Measured]) -> bool:
        """An export made them of one photo on purpose, and kept them in one split."""
        kinds = {(self._uploads[picture.name], picture.split) for picture in group}
        is_distinct = len({picture.digest for picture in group}) == len(group)
        return len(kinds) == 1 and is_distinct and bool(self._uploads[group[0].name])

    @functools.cached_property
    def group_of(self) -> dict[str, int]:
        """The same for copies and twins, which would vouch for each other."""
        return self._roots(("near", "twins"))

    @functools.cached_property
    def unrelated(self) -> list[Measured]:
        """One of each group, since a relative would give an image's class away."""
        roots = self._roots({relation for relation, _ in self._relations})
        by_digest = sorted(self.pictures, key=lambda picture: picture.digest)
        return list({roots[picture.name]: picture for picture in by_digest}.values())

    @functools.cached_property
    def leaked(self) -> dict[str, Relation]:
        """The surest relation of each held-out image that has a relative in train."""
        found = held_out_leaks(self.stored.task, self.pictures, self._relations)
        return {self.pictures[row].name: relation for row, (relation, _) in found.items()}

    @functools.cached_property
    def doubts(self) -> tuple[list[Subject], Doubts]:
        found = self.embedded.only(objects=self.stored.task.has_objects)
        rows = [row for row, subject in enumerate(found.subjects) if subject.label is not None]
        subjects = [found.subjects[row] for row in rows]
        labels = np.array([subject.label for subject in subjects], int)
        groups = [self.pictures[self.group_of[subject.name]].name for subject in subjects]
        return subjects, doubts(found.vectors[rows], labels, groups, self.stored.class_names)


def _measure(stored: StoredDataset, seen: Fingerprinted, original_size: Size | None) -> Measured:
    example, targets, size = seen.example, seen.example.targets, seen.example.size()
    return Measured(
        name=example.name,
        split=seen.split,
        labels=[stored.class_names[label] for label in targets.labels],
        numbers=targets.numbers,
        annotations=annotations_in(stored, example),
        size=size,
        original_size=original_size or size,
        digest=seen.digest,
        fingerprint=seen.fingerprint,
        relative_yxyx=_NO_BOXES if targets.relative_yxyx is None else targets.relative_yxyx,
        empty_masks=[place for place, mask in enumerate(targets.object_masks()) if not mask.any()],
    )
