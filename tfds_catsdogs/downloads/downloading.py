"""Downloads one version of a catalog's dataset, checks it, and puts it in place whole."""

import collections
import hashlib
import json
import os
import pathlib
import re
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import tensorflow_datasets as tfds

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import failure_text
from tfds_catsdogs.base.messages import logger, notice, progress, size_text, some
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.downloads import download_cache
from tfds_catsdogs.downloads.addresses import is_web
from tfds_catsdogs.downloads.remotes import (
    DATASET_NAME,
    FILE_NAME,
    MissingError,
    Remote,
    TransferError,
    read_listing,
    remote_at,
)
from tfds_catsdogs.source.own_output import CATALOG_PAGES
from tfds_catsdogs.store import checksums, integrity
from tfds_catsdogs.store.directory import INFO_FILE, VERSION_PATTERN
from tfds_catsdogs.store.finding import versions_of
from tfds_catsdogs.store.integrity import CHECKSUM_FILE
from tfds_catsdogs.store.staging import put_in_place

T = TypeVar("T")

_PAUSES = (0.5, 2.0)
"""The seconds before each further attempt."""
_MIB = 1 << 20
_ANY_VERSION = "*.*.*"
_WANTED_VERSION = re.compile(r"(\d+|\*)\.(\d+|\*)\.(\d+|\*)")


def download(
    address: str, name: str, version: str | None, root: str, *, repair: bool = False
) -> pathlib.Path:
    """Returns the version's folder in the data directory, and downloads it unless it is there.

    Args:
      version: Such as "1.0.0" or "1.*.*". None is the newest.
      repair: Whether to check the bytes of a version that is there, and replace it if they differ.
    """
    wanted = version or _ANY_VERSION
    if not DATASET_NAME.fullmatch(name) or not _WANTED_VERSION.fullmatch(wanted):
        asked = f"{name}:{version}" if version else name
        raise DatasetError(
            f"{asked!r} names no dataset of a catalog. Give a name such as 'pets', 'pets:1.0.0' "
            "or 'pets:1.*.*'."
        )
    remote, catalog = remote_at(address), download_cache.folder_for(address, root)
    if not VERSION_PATTERN.fullmatch(wanted):
        wanted = _newest(remote, catalog / name, wanted)
    target = catalog / name / wanted

    def is_there() -> bool:
        if repair and integrity.problems_in(target, integrity.published_checksums(target)):
            return False
        return download_cache.is_complete(target)

    if is_there():
        return target
    try:
        with download_cache.locked(catalog):
            if not is_there():  # Another process may have fetched it meanwhile.
                with download_cache.staging(catalog, address) as staging:
                    _fill(staging, remote, name, wanted)
                    target.parent.mkdir(exist_ok=True)
                    put_in_place(staging, target)
    except TransferError as error:
        raise DatasetError(
            f"{error}. Nothing of {name} {wanted} was kept. Check the connection and try again; "
            "if it fails in the same way, ask the publisher to run `tfds-catsdogs verify`."
        ) from error
    except OSError as error:
        raise DatasetError(
            f"{target} cannot be written: {failure_text(error)}. Nothing of it was kept. Free "
            "some space, or give another data_dir."
        ) from error
    return target


def _newest(remote: Remote, dataset: pathlib.Path, wanted: str) -> str:
    name = dataset.name
    complete = [v for v in versions_of(dataset) if download_cache.is_complete(dataset / v)]
    held = _newest_match(complete, wanted)
    try:
        # Whoever works offline should not wait for further attempts.
        listed = remote.versions(name) if held else _retried(lambda: remote.versions(name))
    except MissingError as error:
        if not held:
            raise _not_in_catalog(remote, name, wanted) from error
        cause = str(error)
    except TransferError as error:
        if not held:
            raise DatasetError(
                f"{error}. So the versions of {name} cannot be listed, and none that fits was "
                f"downloaded to {dataset}. Check the address, the connection and your access."
            ) from error
        cause = str(error)
    else:
        if newest := _newest_match(listed, wanted):
            return newest
        if not held:
            raise _not_in_catalog(remote, name, wanted)
        cause = f"{remote.address} lists no such version of {name}"
    notice(f"{cause}. Using {name} {held}, which was downloaded before and may not be the newest.")
    return held


def _newest_match(versions: Iterable[str], wanted: str) -> str | None:
    fitting = [version for version in versions if tfds.core.Version(version).match(wanted)]
    return max(fitting, key=tfds.core.Version, default=None)


def _not_in_catalog(remote: Remote, name: str, wanted: str) -> DatasetError:
    def listed(listing: Callable[[], list[str]]) -> list[str]:
        try:
            return listing()
        except TransferError:
            return []

    if versions := listed(lambda: remote.versions(name)):
        versions.sort(key=tfds.core.Version, reverse=True)
        if wanted in versions:
            return DatasetError(
                f"{remote.address}/{name}/{wanted}/{CHECKSUM_FILE} is missing, so the version "
                "cannot be checked. Ask the publisher to run `tfds-catsdogs verify`."
            )
        return DatasetError(
            f"{remote.address} has no version {wanted} of {name}. Use one of {some(versions)}."
        )
    if (names := listed(remote.names)) and name not in names:
        return DatasetError(
            f"{remote.address} has no dataset {name}. Use one of {some(names, 20)}."
        )
    remedy = "Check the name, and that the address is that of the catalog's top folder."
    if wanted == _ANY_VERSION and is_web(remote.address):
        remedy += f" If the catalog is served without its pages, name a version: '{name}:1.0.0'."
    return DatasetError(f"{remote.address}/{name} was not found. {remedy}")


def _retried(attempt: Callable[[], T]) -> T:
    for pause in _PAUSES:
        try:
            return attempt()
        except TransferError as error:
            if not error.may_pass:
                raise
        time.sleep(pause)
    return attempt()


def _fill(staging: pathlib.Path, remote: Remote, name: str, version: str) -> None:
    folder = f"{name}/{version}"
    url = f"{remote.address}/{folder}"
    try:
        listing = _retried(lambda: read_listing(remote, f"{folder}/{CHECKSUM_FILE}"))
    except MissingError as error:
        raise _not_in_catalog(remote, name, version) from error
    digests = _checked_listing(listing, f"{url}/{CHECKSUM_FILE}")

    def fetched(file: str) -> Iterator[int]:
        return _fetch(remote, f"{folder}/{file}", staging / file, digests[file])

    collections.deque(fetched(INFO_FILE), maxlen=0)
    size = _stated_size(staging / INFO_FILE, url)
    logger.info("Downloading %s %s (%s) from %s", name, version, size_text(size), remote.address)
    received = (count for file in digests if file != INFO_FILE for count in fetched(file))
    total = size // _MIB + 1
    ticks = progress(_mebibytes(received, total), f"Downloading {name}", total, "MiB")
    collections.deque(ticks, maxlen=0)
    _require_shards(staging, digests, url)
    checksums.write(staging, digests)


def _unusable(url: str, cause: str) -> DatasetError:
    return DatasetError(
        f"{url} {cause}. Nothing was kept. Check that the address is a catalog's and needs no "
        "sign-in, or ask the publisher to run `tfds-catsdogs verify`."
    )


def _checked_listing(listing: str, url: str) -> dict[str, str]:
    """The digest of each file to download, by its name."""
    digests = {}
    for number, line in enumerate(listing.splitlines(), 1):
        digest, _, file = line.partition("  ")
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise _unusable(url, f"is no list of checksums (line {number})")
        if not FILE_NAME.fullmatch(file) or file.upper() == CHECKSUM_FILE:
            raise _unusable(url, f"lists {file[:100]!r}, which is not a file of its own folder")
        # Hosts add scripts to pages or turn Markdown into HTML, so their checksums need not hold.
        if file not in CATALOG_PAGES:
            digests[file] = digest
    if INFO_FILE not in digests:
        raise _unusable(url, f"does not list {INFO_FILE}")
    return digests


def _fetch(remote: Remote, path: str, target: pathlib.Path, expected: str) -> Iterator[int]:
    """Yields the size of each block as it arrives."""
    for pause in (*_PAUSES, None):
        digest = hashlib.sha256()
        try:
            with target.open("wb") as file:
                for block in remote.blocks(path):
                    digest.update(block)
                    yield file.write(block)
            if digest.hexdigest() == expected:
                return
            cause = f"it is damaged, since its checksum is not the one in {CHECKSUM_FILE}"
            raise TransferError(f"{remote.address}/{path}", cause, may_pass=True)
        except TransferError as error:
            if pause is None or not error.may_pass:
                raise
            time.sleep(pause)


def _mebibytes(sizes: Iterable[int], most: int) -> Iterator[int]:
    """One step for each. The side files and further attempts do not take the bar past its end."""
    received = shown = 0
    for size in sizes:
        received += size
        reached = min(received // _MIB, most)
        yield from range(shown, reached)
        shown = reached


def _stated_size(info: pathlib.Path, url: str) -> int:
    try:
        splits = json.loads(info.read_bytes())["splits"]
        return sum(int(split.get("numBytes", 0)) for split in splits)
    except (*DAMAGED_INFO, AttributeError) as error:
        raise _unusable(f"{url}/{INFO_FILE}", f"cannot be read ({error})") from error


def _require_shards(staging: pathlib.Path, digests: dict[str, str], url: str) -> None:
    """The info has a template for the shards' paths, which could lead to any file here."""
    try:
        splits = tfds.builder_from_directory(staging).info.splits.values()
        shards = [os.fspath(path) for split in splits for path in split.filepaths]
    except DAMAGED_INFO as error:
        raise _unusable(url, f"cannot be opened by TFDS ({error})") from error
    checked = {os.fspath(staging / file) for file in digests}
    for shard in shards:
        if shard not in checked:
            shown = shard.removeprefix(f"{staging}{os.sep}")
            raise _unusable(
                f"{url}/{INFO_FILE}", f"names {shown}, which {CHECKSUM_FILE} does not list"
            )
