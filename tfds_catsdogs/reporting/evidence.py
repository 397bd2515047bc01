"""One pass over a dataset's pictures, which all checks share."""

import dataclasses
import functools
import hashlib

import numpy as np

from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.imaging import quality, similarity
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample


@dataclasses.dataclass(frozen=True, slots=True)
class Measured:
    name: str
    split: str
    answer: frozenset[int] | tuple[float, ...]
    """What copies must agree on; empty for an unlabelled picture."""
    size: Size
    digest: str
    signature: bytes
    flaw: quality.Flaw | None
    relative_yxyx: np.ndarray | None


class Evidence:
    def __init__(self, stored: StoredDataset) -> None:
        self.stored = stored
        self.outcomes = stored.outcomes()
        examples = ((split, e) for split in stored.splits for e in stored.examples(split))
        work = thread_map(lambda pair: _measure(*pair), examples, lambda pair: len(pair[1].data))
        total = stored.info.splits.total_num_examples
        measured = progress(work, "Examining pictures", total, "pictures")
        self.pictures = sorted(measured, key=lambda picture: picture.name)

    @functools.cached_property
    def copies(self) -> list[list[Measured]]:
        """Groups of exact or near copies."""
        pictures = self.pictures
        groups = similarity.find_copies(
            [p.digest for p in pictures],
            [p.signature for p in pictures],
            [p.name for p in pictures],
        )
        return [[pictures[i] for i in members] for members in groups.members() if len(members) > 1]


def _measure(split: str, example: StoredExample) -> Measured:
    image = example.image(at_least=similarity.DECODE_AT_LEAST)
    return Measured(
        name=example.name,
        split=split,
        answer=example.targets.numbers or frozenset(example.targets.labels),
        size=example.size(),
        digest=hashlib.sha256(example.data).hexdigest(),
        signature=similarity.signature(image),
        flaw=quality.flaw_of(image),
        relative_yxyx=example.targets.relative_yxyx,
    )
