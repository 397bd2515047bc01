"""An ordered, bounded thread map. Decoders and hashes release the GIL."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_CHUNK_ITEMS = 32
_CHUNK_BYTES = 8 << 20


def core_count() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 16)


def chunks(items: Iterable[T], weight: Callable[[T], int]) -> Iterator[list[T]]:
    chunk: list[T] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += weight(item)
        if len(chunk) == _CHUNK_ITEMS or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def thread_map(
    function: Callable[[T], R],
    items: Iterable[T],
    weight: Callable[[T], int],
    threads: int | None = None,
) -> Iterator[R]:
    """Like `map`, with only a few chunks in flight, so memory does not grow with the input."""
    threads = threads or core_count()
    pending: collections.deque[Future[list[R]]] = collections.deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for chunk in chunks(items, weight):
            pending.append(pool.submit(list, map(function, chunk)))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
