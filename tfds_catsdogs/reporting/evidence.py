"""One pass over a dataset's pictures, which all checks share."""

import dataclasses
import functools

import numpy as np

from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.looking import Seen, copy_groups, looked_at, memo_of


@dataclasses.dataclass(frozen=True, slots=True)
class Measured:
    name: str
    split: str
    answer: frozenset[int] | tuple[float, ...]
    """What copies must agree on; empty for an unlabelled picture."""
    size: Size
    digest: str
    look: bytes
    relative_yxyx: np.ndarray | None


class Evidence:
    def __init__(self, stored: StoredDataset) -> None:
        self.stored = stored
        self.outcomes = stored.outcomes()
        self._memo = memo_of(stored)
        total = stored.info.splits.total_num_examples
        seen = progress(looked_at(stored, self._memo), "Examining pictures", total, "pictures")
        self.pictures = sorted(map(_measure, seen), key=lambda picture: picture.name)

    @functools.cached_property
    def copies(self) -> list[list[Measured]]:
        """Groups of exact or near copies."""
        pictures = self.pictures
        digests, seen, names = zip(*((p.digest, p.look, p.name) for p in pictures), strict=True)
        groups = copy_groups(digests, seen, names, self._memo)
        return [[pictures[i] for i in members] for members in groups.members() if len(members) > 1]


def _measure(seen: Seen) -> Measured:
    example = seen.example
    return Measured(
        name=example.name,
        split=seen.split,
        answer=example.targets.numbers or frozenset(example.targets.labels),
        size=example.size(),
        digest=seen.digest,
        look=seen.look,
        relative_yxyx=example.targets.relative_yxyx,
    )
