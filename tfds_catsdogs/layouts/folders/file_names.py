"""Labels in file names, such as `cat.0.jpg` and `Bengal_12.jpg`."""

import collections
import re
from collections.abc import Collection, Sequence

from tfds_catsdogs.base import names, vocabulary

_LABEL_THEN_NUMBER = re.compile(
    r"(.*?[^\W\d_].*?)[ ._-]*\(?\d+\)?(?: \(\d+\)| - copy| copy)?", re.I
)


def label_in(path: str) -> str | None:
    found = _LABEL_THEN_NUMBER.fullmatch(names.stem(path))
    is_camera_name = (
        found
        and vocabulary.CAMERA_NAME.fullmatch(found[1])
        and not re.fullmatch(r"\w+[_ ][^\W\d]+", found[1])
    )
    return names.class_name(found[1]) if found and not is_camera_name else None


def leading_number(path: str) -> str | None:
    """As in `0_17.jpg`. Dates and ids begin so too, so it is a label only when asked for."""
    found = re.match(r"(-?\d{1,9})[ ._-]+\S", names.stem(path))
    return found[1] if found else None


def are_labelled(paths: Sequence[str]) -> bool:
    """Whether the names convincingly hold classes: several, repeated, and on nearly every file."""
    counts = collections.Counter(filter(None, map(label_in, paths)))
    return len(counts) >= 2 and counts.total() >= max(0.8 * len(paths), 2 * len(counts))


def timestamp_objection(classes: Collection[str]) -> str:
    """Cameras and loggers name files and folders by the time, which then passes for a class.

    Bare numbers may as well be the ids of people or products.
    """
    stamps = sorted(
        name for name in classes if vocabulary.TIMESTAMP.search(name) and not name.isdecimal()
    )
    if len(stamps) < max(2, 0.8 * len(classes)):
        return ""
    return f"That would give {len(classes):,} classes that are dates or times, such as {stamps[0]}."
