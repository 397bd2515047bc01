"""An ordered, bounded thread map. Decoders and hashes release the GIL."""

import collections
import contextlib
import functools
import gc
import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_NEVER = 1 << 30
_CHUNK_ITEMS = 32
_CHUNK_BYTES = 8 << 20


def core_count() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 16)


@contextlib.contextmanager
def without_full_collections() -> Iterator[None]:
    """Each walks all of TensorFlow's objects, and a large build would set off a dozen."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0], usual[1], _NEVER)
    try:
        yield
    finally:
        if usual[2] != _NEVER:  # Else another thread's build will restore it.
            gc.set_threshold(*usual)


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

    def of_chunk(chunk: list[T]) -> list[R]:
        return list(map(function, chunk))

    threads = threads or core_count()
    for results in ahead(of_chunk, chunks(items, weight), threads, 2 * threads):
        yield from results


def ahead(
    function: Callable[[T], R], items: Iterable[T], threads: int, depth: int, *, waits: bool = True
) -> Generator[R, None, None]:
    """Like `map`, but threads work on the next `depth` items meanwhile.

    Args:
      waits: Whether closing it waits for the calls that are running.
    """
    pending: collections.deque[Callable[[], R]] = collections.deque()
    pool, is_finalizing = ThreadPoolExecutor(threads), sys.is_finalizing
    try:
        for item in items:
            try:
                pending.append(pool.submit(function, item).result)
            except RuntimeError:  # The main thread has ended, and with it every pool.
                pending.append(functools.partial(function, item))
            if len(pending) > depth:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()
    finally:
        if not is_finalizing():  # By then its threads have ended, and modules are being emptied.
            pool.shutdown(waits, cancel_futures=True)
