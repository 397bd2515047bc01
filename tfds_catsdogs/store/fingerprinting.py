"""Each stored image's fingerprint, decoded only if no build or report has seen the same bytes."""

import hashlib
import itertools
from collections.abc import Collection, Container, Iterator, Mapping
from typing import NamedTuple

from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.base.names import image_and_object
from tfds_catsdogs.base.threads import chunks, thread_map
from tfds_catsdogs.duplicates import close_look, fingerprints
from tfds_catsdogs.duplicates.members import Annotations, Member, Viewer, annotations_key
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample
from tfds_catsdogs.store.memo import Memo

_CHUNKS_A_ROUND = 16


class Fingerprinted(NamedTuple):
    split: str
    example: StoredExample
    digest: str
    fingerprint: bytes

    @property
    def member(self) -> Member:
        return Member(image_and_object(self.example.name)[0], self.digest, self.fingerprint)


def memo_of(stored: StoredDataset) -> Memo:
    return Memo(stored.directory.root if stored.directory else None)


def fingerprinted(
    stored: StoredDataset, memo: Memo, only: Container[str] | None = None
) -> Iterator[Fingerprinted]:
    # Raw pixels do not hold their shape.
    kind = f"{fingerprints.KIND} {stored.shape}" if stored.is_raw else fingerprints.KIND
    examples = ((split, e) for split in stored.splits for e in stored.examples(split))
    wanted = (pair for pair in examples if only is None or pair[1].name in only)
    parts = chunks(wanted, lambda pair: len(pair[1].data))
    while pairs := list(itertools.chain.from_iterable(itertools.islice(parts, _CHUNKS_A_ROUND))):
        digests = [hashlib.sha256(example.data).hexdigest() for _, example in pairs]
        found = memo.recall_or_compute(kind, digests, [e for _, e in pairs], _fingerprints)
        for pair, digest, fingerprint in zip(pairs, digests, found, strict=True):
            yield Fingerprinted(*pair, digest, fingerprint)


def annotations_in(stored: StoredDataset, example: StoredExample) -> Annotations:
    """As a build compares them. It does not know the classes in a mask yet."""
    if stored.task.labels_pixels:
        return ()
    labels = (stored.class_names[label] for label in example.targets.labels)
    return annotations_key(labels, example.targets.numbers)


def stored_viewer(stored: StoredDataset, digests: Mapping[str, str]) -> Viewer:
    """`digests` has that of each example that may be asked for, by its name."""

    def found(wanted: Collection[str]) -> Iterator[tuple[str, StoredExample]]:
        left = set(digests.values()).intersection(wanted)
        for example in (e for split in stored.splits if left for e in stored.examples(split)):
            if (digest := digests.get(example.name, "")) in left:
                left.remove(digest)
                yield digest, example
            if not left:
                return

    return lambda wanted: thread_map(
        lambda pair: (pair[0], close_look.view_of(pair[1].content())),
        found(wanted),
        lambda pair: len(pair[1].data),
    )


def _fingerprints(examples: list[StoredExample]) -> Iterator[bytes]:
    return thread_map(
        lambda example: fingerprints.fingerprint_of(example.content(), TRUSTED),
        examples,
        lambda example: len(example.data),
    )
