"""A source as readers see it: relative paths, whatever holds the bytes."""

import collections
import functools
import posixpath
from collections.abc import Iterable

from tfds_catsdogs.core import images, names
from tfds_catsdogs.core.archives import list_archive
from tfds_catsdogs.core.errors import Fault
from tfds_catsdogs.core.ledger import Ledger
from tfds_catsdogs.core.limits import Limits
from tfds_catsdogs.core.listing import Listing, source_text
from tfds_catsdogs.core.messages import some


class Tree:
    def __init__(
        self, listing: Listing, limits: Limits, ledger: Ledger, scratch: str | None = None
    ) -> None:
        content = list_archive(listing, limits, scratch) or listing
        self.title = source_text(listing.source)
        self.files = dict(sorted(content.files.items()))
        self.folders = content.folders
        self.named = content.named
        self._heads = content.heads
        self.limits = limits
        self.ledger = ledger
        self.scratch = scratch
        """A folder for unpacked data, which lasts as long as the build."""
        for path, reason in content.ignored.items():
            ledger.ignore(path, reason)
        for path, reason in content.unreadable.items():
            ledger.fault(path, reason)

    @functools.cached_property
    def pictures(self) -> list[str]:
        """Files that are pictures by content, or claim to be by their extension."""
        return [path for path in self.files if self._is_picture(path)]

    def _is_picture(self, path: str) -> bool:
        if names.suffix(path) in images.SUFFIXES:
            return True
        return images.sniff(self.head(path, 64)) is not None

    def head(self, path: str, count: int) -> bytes:
        """The first bytes, for recognising a file; none if it cannot be read."""
        if self._heads is not None:
            return self._heads.get(path, b"")[:count]
        try:
            return self.files[path].head(count)
        except Fault:
            return b""

    @functools.cached_property
    def _lower_names(self) -> list[tuple[str, str]]:
        """Every format's detection searches these."""
        return [(path, path.rpartition("/")[2].lower()) for path in self.files]

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [path for path, name in self._lower_names if name.endswith(suffixes)]

    def with_name(self, *file_names: str) -> list[str]:
        return [path for path, name in self._lower_names if name in file_names]

    def contents(self) -> str:
        """What was found, for a message about a source that makes no sense."""
        kinds = collections.Counter(names.suffix(path) or "no extension" for path in self.files)
        return some(f"{count} x {kind}" for kind, count in kinds.most_common()) or "no files"


class PictureIndex:
    """Finds the picture that an annotation names. It knows listed paths only, so none escapes."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(paths)
        self._exact = set(self.paths)
        self._by_name = collections.defaultdict(list)
        self._by_stem = collections.defaultdict(list)
        self._parents = set()
        for path in self.paths:
            folded = names.fold(path)
            self._by_name[posixpath.basename(folded)].append(path)
            self._by_stem[names.stem(folded)].append(path)
            self._parents.add(posixpath.basename(posixpath.dirname(folded)))

    def find(self, reference: str, near: str = "") -> str:
        """Resolves any slash, letter case, normal form or stale prefix, with or without suffix."""
        reference = reference.strip().replace("\\", "/")
        if (direct := posixpath.join(near, reference)) in self._exact:
            return direct
        candidates = self.candidates(reference)
        if not candidates:
            raise Fault(f"the picture {reference!r} is missing from the source")
        ranked = sorted((_likeness(path, reference, near), path) for path in candidates)
        if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
            raise Fault(f"{reference!r} could be any of {some(candidates)}")
        return ranked[-1][1]

    def candidates(self, reference: str) -> list[str]:
        folder, name = posixpath.split(names.fold(reference.strip().replace("\\", "/")))
        found = self._by_name.get(name) or self._by_stem.get(name)
        if not found and names.suffix(name) in images.SUFFIXES:
            found = self._by_stem.get(names.stem(name))
        parent = posixpath.basename(folder)
        if found and parent and parent in self._parents:
            # `test/1.jpg` must never stand for `train/1.jpg`.
            return [path for path in found if f"/{parent}/" in f"/{names.fold(path)}"]
        return found or []


def _likeness(path: str, reference: str, near: str) -> tuple[int, bool, bool]:
    shared = 0
    folders = (reversed(names.fold(text).split("/")[:-1]) for text in (path, reference))
    for ours, theirs in zip(*folders, strict=False):
        if ours != theirs:
            break
        shared += 1
    same_spelling = posixpath.basename(reference) in (posixpath.basename(path), names.stem(path))
    return shared, posixpath.dirname(path) == near, same_spelling
