"""One pass over a dataset's pictures, which all checks share."""

import dataclasses
import functools

import numpy as np

from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.names import upload_name
from tfds_catsdogs.duplicates.disjoint_sets import DisjointSets
from tfds_catsdogs.duplicates.search import find_copies
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.reporting.models.embedders import Embedder
from tfds_catsdogs.reporting.models.labels import Doubts, doubts
from tfds_catsdogs.reporting.models.vectors import Embedded, Subject, embedded
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.fingerprinting import Fingerprinted, fingerprinted, memo_of

_NEIGHBOURS = 24
_VOUCHED_NEIGHBOURS = 3
_VOUCHED_FROM = 0.8


@dataclasses.dataclass(frozen=True, slots=True)
class Measured:
    name: str
    split: str
    answer: frozenset[int] | tuple[float, ...]
    """What copies must agree on; empty for an unlabelled picture."""
    size: Size
    digest: str
    fingerprint: bytes
    relative_yxyx: np.ndarray | None


class Evidence:
    def __init__(self, stored: StoredDataset, embedder: Embedder | None = None) -> None:
        self.stored, self.embedder = stored, embedder
        self.outcomes = stored.outcomes()
        self._memo = memo_of(stored)
        total = stored.info.splits.total_num_examples
        seen = progress(fingerprinted(stored, self._memo), "Examining pictures", total, "pictures")
        self.pictures = sorted(map(_measure, seen), key=lambda picture: picture.name)

    @functools.cached_property
    def embedded(self) -> Embedded:
        assert self.embedder
        return embedded(self.stored, self.embedder, self._memo)

    @functools.cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """By the model: each picture's nearest, as rows of `pictures`, and their cosines."""
        return self.embedded.only(objects=False).nearest(_NEIGHBOURS)

    @functools.cached_property
    def _groups(self) -> DisjointSets:
        vouched = set()
        if self.embedder:
            rows, cosines = (part[:, :_VOUCHED_NEIGHBOURS] for part in self.neighbours)
            for row, place in np.argwhere(cosines >= _VOUCHED_FROM).tolist():
                vouched.add((min(row, other := int(rows[row, place])), max(row, other)))
        digests, seen, names = zip(
            *((p.digest, p.fingerprint, p.name) for p in self.pictures), strict=True
        )
        return find_copies(digests, seen, names, self._memo, sorted(vouched))

    @functools.cached_property
    def copies(self) -> list[list[Measured]]:
        """Groups of exact or near copies."""
        return [[self.pictures[n] for n in found] for found in self._groups.members() if found[1:]]

    @property
    def bridges(self) -> list[list[Measured]]:
        """Pairs of copies from two groups, as when a collage holds two pictures."""
        return [[self.pictures[n] for n in pair] for pair in self._groups.bridged()]

    @functools.cached_property
    def group_of(self) -> dict[str, str]:
        """The first of each picture's copies."""
        firsts = {picture.name: group[0].name for group in self.copies for picture in group}
        return {picture.name: firsts.get(picture.name, picture.name) for picture in self.pictures}

    @functools.cached_property
    def doubts(self) -> tuple[list[Subject], Doubts]:
        found = self.embedded.only(objects=self.stored.task.has_objects)
        rows = [row for row, subject in enumerate(found.subjects) if subject.label is not None]
        subjects = [found.subjects[row] for row in rows]
        labels = np.array([subject.label for subject in subjects], int)
        groups = [upload_name(s.name) or self.group_of[s.name] for s in subjects]
        return subjects, doubts(found.vectors[rows], labels, groups, self.stored.class_names)


def _measure(seen: Fingerprinted) -> Measured:
    example = seen.example
    return Measured(
        name=example.name,
        split=seen.split,
        answer=example.targets.numbers or frozenset(example.targets.labels),
        size=example.size(),
        digest=seen.digest,
        fingerprint=seen.fingerprint,
        relative_yxyx=example.targets.relative_yxyx,
    )
