"""A source as readers see it: relative paths, whatever holds the bytes."""

import collections
import contextlib
import copy
import dataclasses
import functools
import hashlib
import os
import posixpath
from collections.abc import Collection
from typing import Any

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import images
from tfds_catsdogs.model.samples import source_text
from tfds_catsdogs.source.archives import list_archive
from tfds_catsdogs.source.decoding import name_bytes
from tfds_catsdogs.source.listing import Listing
from tfds_catsdogs.source.own_output import OWN_OUTPUT, is_grid

# A grid among more PNG files than this is not worth reading them all for.
_FEW_FILES = 20


class Tree:
    def __init__(
        self,
        listing: Listing,
        limits: Limits,
        ledger: Ledger,
        scratch: str | None = None,
        encoding: str | None = None,
    ) -> None:
        content = list_archive(listing, limits, scratch, encoding)
        content = content or _with_decoded_names(_without_grids(listing), encoding)
        self.title = source_text(listing.source)
        self.rows = listing.rows
        self.encoding = encoding
        self.guessed_names = content.guessed_names
        self.guessed_text: dict[str, str] = {}
        """Files that are not Unicode, each with the encoding that was guessed."""
        self.workbooks: dict[str, Any] = {}
        """The sheets of each that was opened, since that is slow."""
        self.files = dict(sorted(content.files.items()))
        self.folders = content.folders
        self.named = content.named
        self._heads = content.heads
        self.limits = limits
        self.ledger = ledger
        self.scratch = scratch
        """A folder for unpacked data, which lasts as long as the build."""
        self.digests: dict[str, str] = {}
        """Of the bytes that `load` gave, which are what the dataset is made from."""
        for path, reason in content.ignored.items():
            ledger.ignore(path, reason)
        for path, reason in content.unreadable.items():
            ledger.fault(path, reason)

    def for_trial(self) -> "Tree":
        """The same files, for a reading that must leave no trace."""
        self.pictures  # noqa: B018 - found once, for both
        trial = copy.copy(self)
        trial.ledger, trial.digests, trial.files = Ledger(), {}, dict(self.files)
        return trial

    def hide(self, paths: Collection[str]) -> None:
        self.files = {path: file for path, file in self.files.items() if path not in paths}
        rest = Listing("", self.files, folders=set(self.folders))
        rest.forget_folders_above(paths)
        self.folders = rest.folders
        for found in ("pictures", "sidecars", "_lower_names"):
            vars(self).pop(found, None)

    @functools.cached_property
    def pictures(self) -> list[str]:
        """Files that are images by content, or claim to be by their extension."""
        return [path for path in self.files if self._is_picture(path)]

    def _is_picture(self, path: str) -> bool:
        if names.suffix(path) in images.SUFFIXES:
            return True
        if names.suffix(path) in images.RAW_SUFFIXES:
            return False  # Many begin like a TIFF, whose image is only a thumbnail.
        return images.sniff(self.head(path, 64)) is not None

    def load(self, path: str) -> bytes:
        """The whole of a file that is no image."""
        self.ledger.read.add(path)
        try:
            data = self.files[path].load()
        except Fault as fault:
            raise Fault(fault.cause, path) from fault
        digest = hashlib.sha256(data).hexdigest()
        if self.digests.setdefault(path, digest) != digest:
            raise DatasetError(f"{path} changed while it was being read. Run the build again.")
        return data

    def refuse_lone_text(self) -> None:
        """People give the label file, where its folder is wanted."""
        if len(self.named) == 1 and names.suffix(self.named[0]) in names.TEXT_SUFFIXES:
            raise DatasetError(
                f"{self.title} is a text file, and holds no images. If it has their labels, "
                f"give the folder that holds both, such as {os.path.dirname(self.title)}; or give "
                "the folder of the images, with this file as labels=."
            )

    @functools.cached_property
    def sidecars(self) -> set[str]:
        """Other files that are named like an image, as its own annotations are."""
        pictures = set(self.pictures)
        stems = {names.fold(names.stem(path)) for path in pictures}
        stems |= {names.fold(posixpath.basename(path)) for path in pictures}
        others = (path for path in self.files if path not in pictures)
        return {path for path in others if names.fold(names.stem(path)) in stems}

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
        found = some(f"{count} x {kind}" for kind, count in kinds.most_common())
        largest = sorted(self.files, key=lambda path: -self.files[path].size)[:2]
        return f"{found}, such as {' and '.join(largest)}" if found else "no files"


def _with_decoded_names(listing: Listing, encoding: str | None) -> Listing:
    """Unpacking a Windows zip on Linux leaves its names in the code page."""
    if not encoding:
        odd = (p for p in listing.files if "\\x" in p and name_bytes(p) != p.encode())
        return dataclasses.replace(listing, guessed_names=dict.fromkeys(odd, "escaped bytes"))
    renamed = dataclasses.replace(listing, guessed_names={})

    def decoded(path: str) -> str:
        steps = (name_bytes(step) for step in path.split("/"))
        return "/".join(renamed.name_of(step, encoding, "windows-1252") for step in steps)

    if not listing.rows and any(name_bytes(path) != path.encode() for path in listing.files):
        renamed.files = {decoded(path): file for path, file in listing.files.items()}
        renamed.folders = set(map(decoded, listing.folders))
    return renamed


def _without_grids(listing: Listing) -> Listing:
    """Our image grids are told by content, which listing does not read."""
    by_folder = collections.defaultdict(list)
    for path, file in listing.files.items():
        if path.endswith(".png") and not scheme(file.location):
            by_folder[path.rpartition("/")[0]].append(path)
    grids = set()
    for path in (p for paths in by_folder.values() if len(paths) <= _FEW_FILES for p in paths):
        with contextlib.suppress(Fault):  # The check will list it.
            grids.update([path] if is_grid(listing.files[path].head(256)) else [])
    if not grids:
        return listing
    rest = dataclasses.replace(
        listing,
        files={path: file for path, file in listing.files.items() if path not in grids},
        folders=set(listing.folders),
        ignored=listing.ignored | dict.fromkeys(grids, OWN_OUTPUT),
    )
    rest.forget_folders_above(grids)
    return rest
