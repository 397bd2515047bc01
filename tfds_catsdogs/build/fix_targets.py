"""Finds the pictures that a fix names."""

import difflib
import heapq
import re
import unicodedata
from collections.abc import Collection, Iterable

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_OBJECT = re.compile(r"(.+)#object(\d+)", re.S)
_SHORTLIST = 50


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def picture_and_object(name: str) -> tuple[str, int | None]:
    found = _OBJECT.fullmatch(name)
    return (found[1], int(found[2])) if found else (name, None)


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._by_plain: dict[str, list[str]] = {}
        self._folders: set[str] = set()
        for name in self._exact:
            self._by_plain.setdefault(plain := _plain(name), []).append(name)
            while (plain := plain.rpartition("/")[0]) and plain not in self._folders:
                self._folders.add(plain)

    def __contains__(self, target: str) -> bool:
        return target in self._exact or _plain(target) in self._by_plain

    def matching(self, target: str) -> list[str]:
        """A name as it is; else a folder, or a pattern. Brackets are letters, as in `a[1].jpg`."""
        if target in self._exact:
            return [target]
        if (plain := _plain(target)) in self._by_plain:
            return self._by_plain[plain]
        if plain.rstrip("/") in self._folders:
            pattern = re.escape(plain.rstrip("/")) + "/.*"
        elif re.search(r"[*?]", plain):
            parts = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"\*{3,}", "**", plain))
            pattern = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
        else:
            return []
        fits = re.compile(pattern, re.S).fullmatch
        return [name for key, found in self._by_plain.items() if fits(key) for name in found]

    def nearest(self, target: str) -> str:
        if re.search(r"[*?]|/$", target) and self._folders:
            return nearest(target, [f"{folder}/**" for folder in sorted(self._folders)])
        return nearest(target, self._exact)


def nearest(word: str, known: Collection[str]) -> str:
    """A shortlist by shared letter triples spares difflib most of a large dataset."""
    lower = word.lower()
    triples = {lower[at : at + 3] for at in range(len(lower) - 2)}

    def overlap(name: str) -> tuple[int, int]:
        return sum(map(name.lower().__contains__, triples)), -abs(len(name) - len(word))

    def likeness(name: str) -> float:
        return difflib.SequenceMatcher(None, lower, name.lower()).ratio()

    return max(heapq.nlargest(_SHORTLIST, known, overlap), key=likeness, default="")
