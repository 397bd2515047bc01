"""Finds the image that an annotation names."""

import collections
import functools
import posixpath
from collections.abc import Callable, Iterable

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import MissingPicture
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import images


class PictureIndex:
    """It knows listed paths only, so none escapes."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(paths)
        self._exact = set(self.paths)

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """Built on first use, since most sources name no image."""
        return self._grouped(lambda name: name)

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        return self._grouped(names.stem)

    @functools.cached_property
    def _parents(self) -> set[str]:
        return {posixpath.basename(posixpath.dirname(names.fold(path))) for path in self.paths}

    def _grouped(self, key: Callable[[str], str]) -> dict[str, list[str]]:
        grouped = collections.defaultdict(list)
        for path in self.paths:
            grouped[key(_plain(names.fold(path).rpartition("/")[2]))].append(path)
        return grouped

    def find(self, reference: str, near: str = "") -> str:
        """Resolves any slash, letter case, normal form or stale prefix, with or without suffix."""
        reference = reference.strip().replace("\\", "/")
        for direct in (posixpath.join(near, reference), reference if "/" in reference else ""):
            if direct in self._exact:
                return direct
        candidates = self.candidates(reference)
        if not candidates:
            raise MissingPicture(f"the image {reference!r} is missing from the source", reference)
        ranked = sorted((_likeness(path, reference, near), path) for path in candidates)
        if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
            raise MissingPicture(f"{reference!r} could be any of {some(candidates)}", reference)
        return ranked[-1][1]

    def get(self, reference: str, near: str = "") -> str | None:
        try:
            return self.find(reference, near)
        except MissingPicture:
            return None

    def candidates(self, reference: str) -> list[str]:
        folder, name = posixpath.split(names.fold(_plain(reference).replace("\\", "/")))
        found = self._by_name.get(name) or self._by_stem.get(name)
        if not found and names.suffix(name) in images.SUFFIXES:
            found = self._by_stem.get(names.stem(name))
        parent = posixpath.basename(folder)
        if found and parent and parent in self._parents:
            # `test/1.jpg` must never stand for `train/1.jpg`.
            return [path for path in found if f"/{parent}/" in f"/{names.fold(path)}"]
        return found or []


def _plain(name: str) -> str:
    """Pasting from a page brings no-break spaces, which also keep a CSV's quotes in the cell."""
    return name.replace("\xa0", " ").replace("\u202f", " ").strip().strip('"').strip()


def _likeness(path: str, reference: str, near: str) -> tuple[int, bool, bool]:
    shared = 0
    folders = (reversed(names.fold(text).split("/")[:-1]) for text in (path, reference))
    for ours, theirs in zip(*folders, strict=False):
        if ours != theirs:
            break
        shared += 1
    same_spelling = posixpath.basename(reference) in (posixpath.basename(path), names.stem(path))
    return shared, posixpath.dirname(path) == near, same_spelling
