"""The versions that were downloaded from catalogs, as they lie in a data directory.

<data_dir>/.catalogs/<host>-<hash>/address.txt        the catalog's address
                                   <name>/<version>/  as published, without its pages
                                   .downloading/      a download in progress
"""

import contextlib
import hashlib
import os
import pathlib
import re
import urllib.parse
from collections.abc import Iterator
from typing import NamedTuple

import filelock
from etils import epath

from tfds_catsdogs.base.files import scheme, user_cache_folder
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.downloads.addresses import checked_address
from tfds_catsdogs.store.checksums import published_versions
from tfds_catsdogs.store.directory import write_atomically
from tfds_catsdogs.store.integrity import CHECKSUM_FILE, published_checksums
from tfds_catsdogs.store.staging import discard, staging_folder

_ADDRESS_FILE = "address.txt"
_STAGING = ".downloading"
_LOCK = ".lock"


def _all_catalogs(root: str) -> pathlib.Path:
    """A data directory in an object store has no locks, and would not work offline."""
    return pathlib.Path(user_cache_folder() if scheme(root) else root, ".catalogs")


def folder_for(address: str, root: str) -> pathlib.Path:
    """It is a catalog itself, which stock TFDS takes as its `data_dir`."""
    host = re.sub(r"[^a-z0-9]+", "-", urllib.parse.urlsplit(address).hostname or "")[:40]
    return _all_catalogs(root) / f"{host}-{hashlib.sha256(address.encode()).hexdigest()[:12]}"


def is_complete(version: pathlib.Path) -> bool:
    listed = published_checksums(version)
    return bool(listed) and all((version / name).is_file() for name in listed)


@contextlib.contextmanager
def locked(catalog: pathlib.Path) -> Iterator[None]:
    """Excludes other downloads from this catalog. A killed one frees the lock."""
    catalog.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(catalog / _LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        notice(f"Waiting for another process that is downloading into {catalog}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def staging(catalog: pathlib.Path, address: str) -> Iterator[pathlib.Path]:
    """A folder to fill. Call it with the lock held."""
    write_atomically(epath.Path(catalog / _ADDRESS_FILE), address)
    with staging_folder(catalog / _STAGING):
        yield catalog / _STAGING


class Download(NamedTuple):
    address: str
    """The catalog's."""
    folder: pathlib.Path

    @property
    def url(self) -> str:
        return f"{self.address}/{self.folder.parent.name}/{self.folder.name}"

    @property
    def data_dir(self) -> pathlib.Path:
        return self.folder.parents[3]

    def is_meant_by(self, target: str) -> bool:
        """By its folder, or by the address of its catalog, its dataset or itself."""
        urls = (self.address, self.url.rpartition("/")[0], self.url)
        if scheme(target):
            return checked_address(target) in urls
        return os.path.abspath(target) == os.fspath(self.folder)

    def remove(self) -> None:
        """Deletes the files that were downloaded, and the folders that this empties."""
        with locked(self.folder.parent.parent):
            for name in [*published_checksums(self.folder), CHECKSUM_FILE]:
                (self.folder / os.path.basename(name)).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self.folder.rmdir()
                self.folder.parent.rmdir()


def downloads_in(root: str) -> list[Download]:
    return [
        Download(path.read_text("utf-8", "replace"), version)
        for path in sorted(_all_catalogs(root).glob(f"*/{_ADDRESS_FILE}"))
        for version in published_versions(path.parent)
    ]


def clear_killed_downloads(root: str) -> None:
    for leftover in _all_catalogs(root).glob(f"*/{_STAGING}"):
        lock = filelock.FileLock(leftover.parent / _LOCK, blocking=False)
        with contextlib.suppress(OSError), lock:  # A download that still runs holds the lock.
            discard(epath.Path(leftover))
