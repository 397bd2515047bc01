"""Each stored picture's look, decoded only if no build or report has seen the same bytes."""

import hashlib
import itertools
from collections.abc import Container, Iterator
from typing import NamedTuple

from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.base.threads import chunks, thread_map
from tfds_catsdogs.imaging import looks
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample
from tfds_catsdogs.store.memo import Memo

_CHUNKS_A_ROUND = 16


class Seen(NamedTuple):
    split: str
    example: StoredExample
    digest: str
    look: bytes


def memo_of(stored: StoredDataset) -> Memo:
    return Memo(stored.directory.root if stored.directory else None)


def looked_at(
    stored: StoredDataset, memo: Memo, only: Container[str] | None = None
) -> Iterator[Seen]:
    # Raw pixels do not hold their shape.
    kind = f"{looks.KIND} {stored.shape}" if stored.is_raw else looks.KIND
    examples = ((split, e) for split in stored.splits for e in stored.examples(split))
    wanted = (pair for pair in examples if only is None or pair[1].name in only)
    parts = chunks(wanted, lambda pair: len(pair[1].data))
    while pairs := list(itertools.chain.from_iterable(itertools.islice(parts, _CHUNKS_A_ROUND))):
        digests = [hashlib.sha256(example.data).hexdigest() for _, example in pairs]
        known = memo.recall(kind, digests)
        new = {d: example for d, (_, example) in zip(digests, pairs, strict=True) if d not in known}
        made = thread_map(
            lambda e: looks.look_at(e.content(), TRUSTED), new.values(), lambda e: len(e.data)
        )
        learnt = dict(zip(new, made, strict=True))
        memo.keep(kind, learnt)
        known |= learnt
        yield from (Seen(*pair, d, known[d]) for pair, d in zip(pairs, digests, strict=True))
