"""The one judge of whether a stored build is what its source and options would give today."""

import contextlib
import dataclasses
import enum
from collections.abc import Callable, Collection

from tfds_catsdogs.base.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.base.ledger import FileOutcomes
from tfds_catsdogs.model.origin import Origin, Request
from tfds_catsdogs.source.listing import Listing
from tfds_catsdogs.store.directory import Directory, read_outcomes

# Raised when a release reads the same source differently, so that older builds are remade.
READER_REVISION = 8


class State(enum.Enum):
    FRESH = enum.auto()
    ORPHANED = enum.auto()
    """Whole, and made as asked, but from a source that is gone."""
    OUTDATED = enum.auto()
    """Stale, damaged or never built."""


@dataclasses.dataclass(frozen=True)
class Verdict:
    state: State
    build_id: str | None
    """The build that was judged. Another process may replace it at any time."""
    listing: Listing | None


def judge(
    directory: Directory,
    request: Request,
    list_files: Callable[[], Listing],
    *,
    overwrite: bool = False,
) -> Verdict:
    """Lists the source, and reads it only if its files' times alone have changed."""
    build_id, origin = directory.build_id(), directory.origin()
    is_usable = not overwrite and origin and _answers(origin, request) and directory.is_whole()
    try:
        listing = list_files()
    except SourceNotFoundError:
        if not is_usable:
            raise
        return Verdict(State.ORPHANED, build_id, None)
    is_fresh = (
        is_usable
        and origin
        and build_id
        and origin.revision == READER_REVISION
        and all(now in (None, origin.request.inputs.get(k)) for k, now in request.inputs.items())
        and origin.request.max_examples_per_split == request.max_examples_per_split
        and _is_unchanged(directory, build_id, origin, listing)
    )
    return Verdict(State.FRESH if is_fresh else State.OUTDATED, build_id, listing)


def unused_files(outcomes: FileOutcomes) -> Collection[str]:
    """Their content is no part of a fingerprint, since it cannot change the dataset."""
    return {entry["path"] for entry in outcomes["ignored"]}


def _answers(origin: Origin, request: Request) -> bool:
    built = origin.request
    sharding = zip(request.sharding, built.sharding, strict=True)
    return (
        (built.source, built.options) == (request.source, request.options)
        and request.file_format in (None, built.file_format)
        and all(asked in (None, stored) for asked, stored in sharding)
    )


def _is_unchanged(directory: Directory, build_id: str, origin: Origin, listing: Listing) -> bool:
    stamps = listing.stamp_digest()
    if origin.stamps == stamps:
        return True
    if origin.sizes != listing.size_digest():
        return False
    try:
        unused = unused_files(read_outcomes(directory.current))
    except DatasetError:
        return False
    if origin.content != listing.content_digest(unused, {}):
        return False
    with contextlib.suppress(OSError):  # Read-only: the content is compared again next time.
        directory.write_origin(build_id, dataclasses.replace(origin, stamps=stamps))
    return True
