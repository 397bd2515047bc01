"""Labels in file names, such as `cat.0.jpg` and `Bengal_12.jpg`."""

import collections
import re
from collections.abc import Sequence

from tfds_catsdogs.base import names

_LABEL_THEN_NUMBER = re.compile(
    r"(.*?[^\W\d_].*?)[ ._-]*\(?\d+\)?(?: \(\d+\)| - copy| copy)?", re.I
)
# What cameras and downloads call every picture.
_NOT_LABELS = re.compile(
    r"(img|images?|dsc[nf]?|pxl|p|dji|gopr|mvimg|vid|photos?|pic|pictures?|frames?|scan|file|"
    r"screen ?shot|whatsapp image|download|untitled|sample|train|test|val|valid)([\W\d_].*)?",
    re.I,
)


def label_in(path: str) -> str | None:
    found = _LABEL_THEN_NUMBER.fullmatch(names.stem(path))
    is_camera_name = (
        found and _NOT_LABELS.fullmatch(found[1]) and not re.fullmatch(r"\w+[_ ][^\W\d]+", found[1])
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
