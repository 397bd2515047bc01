"""Finds the images that a fix names."""

import collections
import difflib
import functools
import heapq
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from tfds_catsdogs.source import several
from tfds_catsdogs.source.listing import Listing

_WILDCARD = re.compile(r"(\*\*/|\*\*|\*|\?)")
_SHORTLIST = 50
_END = "\0"

Prefixes = Mapping[str, Sequence[str]]
"""For each source, what its images' names begin with in this build, and would in other builds."""


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def prefixes_of(listing: Listing) -> Prefixes:
    sources = {f"{name}/": part for name, part in listing.parts.items()} or {"": listing}
    return {
        prefix: ["", *(f"{_plain(name)}/" for name in several.possible_names(part.source))]
        for prefix, part in sources.items()
    }


def respellings(target: str, prefixes: Prefixes) -> Iterator[str]:
    """What it would be called now, had it been written when the build had other sources."""
    plain = _plain(target)
    for prefix, others in prefixes.items():
        for other in dict.fromkeys(others):
            if other != prefix and plain.startswith(other):
                yield prefix + plain.removeprefix(other)


def _triples(text: str) -> set[str]:
    return {text[at : at + 3] for at in range(len(text) - 2)}


def _fits(tokens: Sequence[str], name: str) -> bool:
    """Follows all ways to match at once. A regular expression would try each, which never ends."""
    ends = {0}
    for token in tokens:
        if token == "**":
            ends = set(range(min(ends), len(name) + 1))
        elif token == "**/":
            ends |= {at + 1 for at in range(min(ends), len(name)) if name[at] == "/"}
        elif token == "*":
            for at in range(min(ends), len(name)):
                if at in ends and name[at] != "/":
                    ends.add(at + 1)
        elif token == "?":
            ends = {at + 1 for at in ends if name[at : at + 1] not in ("", "/")}
        else:
            ends = {at + len(token) for at in ends if name.startswith(token, at)}
        if not ends:
            return False
    return len(name) in ends


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._by_plain: dict[str, list[str]] = {}
        self._folders: set[str] = set()
        self.matching = functools.cache(self._matching)
        for name in self._exact:
            self._by_plain.setdefault(plain := _plain(name), []).append(name)
            while (plain := plain.rpartition("/")[0]) and plain not in self._folders:
                self._folders.add(plain)

    def __contains__(self, target: str) -> bool:
        return target in self._exact or _plain(target) in self._by_plain

    def _matching(self, target: str) -> list[str]:
        """A name as it is; else a folder, or a pattern. Brackets are letters, as in `a[1].jpg`."""
        if target in self._exact:
            return [target]
        if (plain := _plain(target)) in self._by_plain:
            return self._by_plain[plain]
        if (folder := plain.rstrip("/")) in self._folders:
            found = [key for key in self._holding([f"{folder}/"]) if key.startswith(f"{folder}/")]
        elif _WILDCARD.search(plain):
            tokens = _WILDCARD.split(re.sub(r"\*{3,}", "**", plain))
            literals = tokens[::2]
            literals[0], literals[-1] = _END + literals[0], literals[-1] + _END
            tokens = list(filter(None, tokens))
            found = [key for key in self._holding(literals) if _fits(tokens, key)]
        else:
            found = []
        return [name for key in found for name in self._by_plain[key]]

    def _holding(self, literals: list[str]) -> Iterable[str]:
        """The names that hold all of them, so that a pattern is not tried on every image."""
        triples = set().union(*map(_triples, literals))
        lists = (self._by_triple.get(triple, ()) for triple in triples)
        found: Collection[str] = min(lists, key=len, default=self._by_plain)
        for literal in filter(None, (literal.strip(_END) for literal in literals)):
            found = [key for key in found if literal in key]
        return found

    @functools.cached_property
    def _by_triple(self) -> Mapping[str, Collection[str]]:
        index = collections.defaultdict(list)
        for key in self._by_plain:
            for triple in _triples(_END + key + _END):
                index[triple].append(key)
        return index

    def nearest(self, target: str) -> str:
        if re.search(r"[*?]|/$", target) and self._folders:
            return nearest(target, [f"{folder}/**" for folder in sorted(self._folders)])
        return nearest(target, self._exact)


def nearest(word: str, known: Collection[str]) -> str:
    """A shortlist by shared letter triples spares difflib most of a large dataset."""
    lower = word.lower()
    triples = _triples(lower)

    def overlap(name: str) -> tuple[int, int]:
        return sum(map(name.lower().__contains__, triples)), -abs(len(name) - len(word))

    def likeness(name: str) -> float:
        return difflib.SequenceMatcher(None, lower, name.lower()).ratio()

    return max(heapq.nlargest(_SHORTLIST, known, overlap), key=likeness, default="")
