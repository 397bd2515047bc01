"""A source as readers see it: relative paths, whatever holds the bytes."""

import collections
import functools

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import images
from tfds_catsdogs.model.samples import source_text
from tfds_catsdogs.source.archives import list_archive
from tfds_catsdogs.source.listing import Listing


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
