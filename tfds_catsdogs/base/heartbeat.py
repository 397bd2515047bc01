"""Lets the command say what it is doing, so that it is never silent for long, even when piped."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_SECONDS = 1.5
_ERASE_LINE = "\r\x1b[K"


class _Activity:
    title = "Starting"
    count: tuple[str, int, int] | None = None


def doing(title: str) -> None:
    _Activity.title = title


def counting(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    try:
        for done, item in enumerate(items):
            _Activity.count = title, done, total
            yield item
    finally:
        _Activity.count = None


@contextlib.contextmanager
def beating() -> Iterator[None]:
    """Prints a line to standard error at intervals, unless a terminal shows a progress bar."""
    stop, start, is_terminal = threading.Event(), time.monotonic(), sys.stderr.isatty()

    def beat() -> None:
        while not stop.wait(_SECONDS):
            count = _Activity.count
            if count and is_terminal:
                continue
            text = "{}: {:,} of {:,}".format(*count) if count else _Activity.title
            line = f"{text} ({time.monotonic() - start:.0f} s)\n"
            with contextlib.suppress(OSError):  # The reader of the pipe has gone.
                sys.stderr.write(_ERASE_LINE + line if is_terminal else line)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
