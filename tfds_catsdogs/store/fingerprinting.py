"""Each stored image's fingerprint, decoded only if no build or report has seen the same bytes."""

import hashlib
import itertools
from collections.abc import Container, Iterator
from typing import NamedTuple

from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.base.threads import chunks, thread_map
from tfds_catsdogs.duplicates import fingerprints
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample
from tfds_catsdogs.store.memo import Memo

_CHUNKS_A_ROUND = 16


class Fingerprinted(NamedTuple):
    split: str
    example: StoredExample
    digest: str
    fingerprint: bytes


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


def _fingerprints(examples: list[StoredExample]) -> Iterator[bytes]:
    return thread_map(
        lambda example: fingerprints.fingerprint_of(example.content(), TRUSTED),
        examples,
        lambda example: len(example.data),
    )
