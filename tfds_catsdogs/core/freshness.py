"""Whether a stored build is what its source and options would give today."""

import contextlib
import dataclasses
from typing import Any

from tfds_catsdogs.core.building import Build
from tfds_catsdogs.core.listing import Listing, Source
from tfds_catsdogs.core.store import LEDGER_FILE, Store, read_json

# Raised when a release reads the same source differently, so that older builds are remade.
READER_REVISION = 1


@dataclasses.dataclass(frozen=True)
class Request:
    source: Source
    options: dict[str, Any]
    file_format: str | None = None
    """None accepts the stored format."""
    max_examples_per_split: int | None = None
    sharding: tuple[int | None, int | None] = (None, None)
    """The shard count and largest shard size; None accepts what is stored."""
    is_sample: bool = False

    def matches(self, origin: dict[str, Any]) -> bool:
        """Whether the build was made from the same source and options."""
        wanted = zip(self.sharding, origin["sharding"], strict=True)
        return (
            source_in(origin) == self.source
            and origin["options"] == self.options
            and self.file_format in (None, origin["file_format"])
            and all(asked in (None, stored) for asked, stored in wanted)
        )


def source_in(origin: dict[str, Any]) -> Source:
    source = origin["source"]
    return source if isinstance(source, str) else tuple(source)


def describe_origin(request: Request, listing: Listing, build: Build) -> dict[str, Any]:
    unused = {entry["path"] for entry in build.ledger.ignored}
    known = {path: digest for path, digest in build.digests.items() if path not in unused}
    return {
        **dataclasses.asdict(request),
        "revision": READER_REVISION,
        "stamps": listing.stamp_digest(),
        "sizes": listing.size_digest(),
        "content": listing.content_digest(unused, known),
    }


def is_fresh(store: Store, request: Request, listing: Listing) -> str | None:
    """The id of the stored build, if it is whole and up to date."""
    manifest, origin = store.manifest(), store.origin()
    if (
        not manifest
        or not origin
        or not request.matches(origin)
        or origin["revision"] != READER_REVISION
        or origin["max_examples_per_split"] != request.max_examples_per_split
        or not store.is_whole()
    ):
        return None
    stamps = listing.stamp_digest()
    if origin["stamps"] != stamps:
        if origin["sizes"] != listing.size_digest():
            return None
        ignored = (read_json(store.current / LEDGER_FILE) or {}).get("ignored", [])
        if origin["content"] != listing.content_digest({entry["path"] for entry in ignored}, {}):
            return None
        with contextlib.suppress(OSError):  # Read-only: the content is compared again next time.
            store.write_origin(manifest["build_id"], {**origin, "stamps": stamps})
    return manifest["build_id"] if store.manifest() == manifest else None
