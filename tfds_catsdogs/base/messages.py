"""Text for people: notices, progress bars and safe names.

The level of the logger `tfds_catsdogs` is the one switch for all of it.
"""

import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import TypeVar

from tfds_catsdogs.base import heartbeat

T = TypeVar("T")
Spelling = Callable[[str], str]
"""How advice spells options: `str` keeps Python's keywords, and the command gives its flags."""

logger = logging.getLogger("tfds_catsdogs")
summary_logger = logger.getChild("summary")
"""For a build's summary, which the command prints to standard output instead."""

# Control codes, direction overrides and undecodable bytes would act on a terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LIBRARIES = ("tfds_catsdogs.", "tensorflow_datasets.")


def printable(text: str) -> str:
    """Returns `text` with anything that a terminal would obey spelled as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class _Console(logging.Handler):
    """Prints plain text to standard error, and hands records on to the root's other handlers.

    Plain propagation would print twice: TFDS's logging gives the root a console handler unasked.
    """

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)
        for handler in logging.getLogger().handlers:
            kind = type(handler)
            is_console = kind is logging.StreamHandler or kind.__module__.startswith("absl")
            if not is_console and record.levelno >= handler.level:
                handler.handle(record)


logger.addHandler(_Console())
logger.propagate = False
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def notice(text: str) -> None:
    """Tells the user of something that was decided for them."""
    logger.warning("%s", printable_lines(text))


def warn(text: str, category: type[Warning] = UserWarning) -> None:
    """For a call that probably gives a wrong result. It points at the user's own line."""
    if not logger.isEnabledFor(logging.WARNING):
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable_lines(text), category, stacklevel=level)


def shows_progress() -> bool:
    return logger.isEnabledFor(logging.INFO)


def progress(items: Iterable[T], description: str, total: int, unit: str) -> Iterable[T]:
    """Shows a bar, which `tfds.disable_progress_bar()` also turns off."""
    if not shows_progress():
        return items
    import tensorflow_datasets as tfds

    items = heartbeat.counting(items, description, total)
    return tfds.core.utils.tqdm(items, desc=description, total=total, unit=f" {unit}", leave=False)


def some(items: Iterable[object], most: int = 5) -> str:
    """Joins the first few items, and counts the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("s", "x")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TiB"
