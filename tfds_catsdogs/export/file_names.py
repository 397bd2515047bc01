"""Names that exported files can have and hold."""

import collections
import re

from tfds_catsdogs.base import names

_DEVICE_NAMES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.I)


def safe(name: str) -> str:
    """One visible path component that every file system accepts."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[.~]|[. ]$', "_", name)
    name = name.encode()[:200].decode(errors="ignore") or "_"
    return f"_{name}" if _DEVICE_NAMES.fullmatch(name) or names.is_litter(name) else name


def without_controls(name: str) -> str:
    """XML cannot hold them, and YAML only as escapes."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ufeff\ufffe\uffff]", "_", name)


class Namer:
    """Gives each name once, in any letter case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._counts: collections.Counter[tuple[str, str]] = collections.Counter()

    def unused(self, start: str, end: str = "") -> str:
        key = (names.fold(start), end)
        while True:
            self._counts[key] += 1  # Goes on from the last time, so repeats cost no search.
            count = self._counts[key]
            name = f"{start} ({count}){end}" if count > 1 else start + end
            if names.fold(name) not in self._taken:
                self._taken.add(names.fold(name))
                return name
