"""Names for exported files."""

import itertools
import re

from tfds_catsdogs.base import names

_DEVICE_NAMES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.I)


def safe(name: str) -> str:
    """One visible path component that every file system accepts."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[.~]|[. ]$', "_", name)
    name = name.encode()[:200].decode(errors="ignore") or "_"
    return f"_{name}" if _DEVICE_NAMES.fullmatch(name) or names.is_litter(name) else name


def unused(start: str, end: str, taken: set[str]) -> str:
    options = (f"{start}{f' ({n})' if n > 1 else ''}{end}" for n in itertools.count(1))
    name = next(option for option in options if names.fold(option) not in taken)
    taken.add(names.fold(name))
    return name
