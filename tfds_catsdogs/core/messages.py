"""Text for people: notices, progress bars and safe names."""

import re
import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

announce_builds = True
"""Whether a build prints its summary. The command prints it itself, to standard output."""

# Control codes, direction overrides and undecodable bytes would act on a terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Returns `text` with anything that a terminal would obey spelled as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def notice(text: str) -> None:
    """Tells the user something on standard error, which leaves standard output to them."""
    print("\n".join(printable(line) for line in text.split("\n")), file=sys.stderr, flush=True)


def progress(items: Iterable[T], description: str, total: int, unit: str) -> Iterable[T]:
    """Shows a bar that `tfds.disable_progress_bar()` turns off."""
    import tensorflow_datasets as tfds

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
