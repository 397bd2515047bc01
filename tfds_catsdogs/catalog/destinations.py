"""Where `publish` writes: a folder, or an object store through a temporary folder."""

import contextlib
import datetime
import pathlib
import re
import tempfile
import time
from collections.abc import Iterator
from typing import Any, Protocol

import filelock

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import failure_text, file_digest, scheme
from tfds_catsdogs.base.messages import notice, progress
from tfds_catsdogs.base.threads import ahead
from tfds_catsdogs.catalog import changed_images
from tfds_catsdogs.catalog.settings import SETTINGS_FILE
from tfds_catsdogs.downloads.addresses import checked_address, is_web
from tfds_catsdogs.downloads.remotes import (
    DATASET_NAME,
    FILE_NAME,
    TransferError,
    fresh_filesystem,
    store_errors,
)
from tfds_catsdogs.source.own_output import CATALOG_PAGES
from tfds_catsdogs.store.directory import EXAMPLES_FILE, INFO_FILE, LEDGER_FILE, VERSION_PATTERN
from tfds_catsdogs.store.integrity import CHECKSUM_FILE
from tfds_catsdogs.store.staging import put_in_place

_SHARD = re.compile(r".+-\d+-of-\d+")
_NOT_READ_FOR_PAGES = (
    EXAMPLES_FILE, LEDGER_FILE, changed_images.PICTURE_FILE, "examples.png", *CATALOG_PAGES
)  # fmt: skip
# Not the name of a folder's lock, whose file may have been copied to the store with the folder.
_STORE_LOCK = ".publishing.lock"
_LOCK_ATTEMPTS, _LOCK_PAUSE = 30, 2.0
_THREADS = 8


class Destination(Protocol):
    """`publish` reads and writes only `folder`, and holds the catalog's lock meanwhile."""

    folder: pathlib.Path
    location: str

    def fetch_for_comparing(self, version: pathlib.Path, *, needs_shards: bool) -> None:
        """Makes sure that a version in `folder` has what tells its examples."""

    def fetch_file(self, path: pathlib.Path) -> None:
        """Makes sure that a version's file is in `folder`, if the catalog has it."""

    def add_version(self, staged: pathlib.Path, target: pathlib.Path) -> None: ...


def checked_location(catalog: str) -> str:
    if not scheme(catalog):
        return str(pathlib.Path(catalog).expanduser().absolute())
    address = checked_address(catalog)
    if is_web(address):
        raise DatasetError(
            f"{address} cannot be written to. Publish to the folder or bucket that is served "
            "there, and give this address as public_url."
        )
    return address


def opened(location: str) -> contextlib.AbstractContextManager[Destination]:
    return _opened_store(location) if scheme(location) else _opened_folder(location)


class _Folder:
    def __init__(self, location: str) -> None:
        self.location, self.folder = location, pathlib.Path(location)

    def fetch_for_comparing(self, version: pathlib.Path, *, needs_shards: bool) -> None:
        """All of it is here."""

    def fetch_file(self, path: pathlib.Path) -> None:
        """It is here."""

    def add_version(self, staged: pathlib.Path, target: pathlib.Path) -> None:
        target.parent.mkdir(exist_ok=True)
        put_in_place(staged, target)


@contextlib.contextmanager
def _opened_folder(location: str) -> Iterator[Destination]:
    catalog = _Folder(location)
    try:
        catalog.folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(catalog.folder / ".publish.lock"):
            yield catalog
    except OSError as error:
        raise DatasetError(
            f"{location} cannot be written: {failure_text(error)}. Published versions are "
            "untouched. Free some space, or choose another catalog."
        ) from error


class _Mirror(_Folder):
    """The small files of a catalog in an object store, from which its pages are made."""

    def __init__(self, address: str, folder: str) -> None:
        super().__init__(folder)
        self.location = address
        with store_errors(address):
            self._store = fresh_filesystem(address)
            keys = self._store.find(address, maxdepth=3)
        prefix = address.partition("://")[2] + "/"
        self._paths = {key.removeprefix(prefix) for key in keys}
        self._fetch([path for path in self._paths if self._is_read_for_pages(path)])
        self._fetched_pages = self._pages()

    def _is_read_for_pages(self, path: str) -> bool:
        """A key may be any text, so only those that are plain names become files here."""
        match path.split("/"):
            case [file]:
                return file in (*CATALOG_PAGES, SETTINGS_FILE)
            case [name, file] if DATASET_NAME.fullmatch(name):
                return file in CATALOG_PAGES
            case [name, version, file] if DATASET_NAME.fullmatch(name):
                return bool(
                    VERSION_PATTERN.fullmatch(version)
                    and f"{name}/{version}/{INFO_FILE}" in self._paths  # Its upload finished.
                    and FILE_NAME.fullmatch(file)
                    and not _SHARD.fullmatch(file)
                    and file not in _NOT_READ_FOR_PAGES
                )
        return False

    def _files_of(self, version: pathlib.Path) -> list[str]:
        """Their names, as the store listed them when the lock was taken."""
        prefix = f"{version.parent.name}/{version.name}/"
        files = [path.removeprefix(prefix) for path in self._paths if path.startswith(prefix)]
        return list(filter(FILE_NAME.fullmatch, files))

    def _url_of(self, path: pathlib.Path) -> str:
        return f"{self.location}/{path.relative_to(self.folder).as_posix()}"

    def _fetch(self, paths: list[str]) -> None:
        def fetch(path: pathlib.Path) -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with store_errors(self._url_of(path)):
                self._store.get_file(self._url_of(path), str(path))

        list(ahead(fetch, [self.folder / path for path in paths], _THREADS, _THREADS))

    def _upload(self, path: pathlib.Path) -> None:
        with store_errors(self._url_of(path)):
            self._store.put_file(str(path), self._url_of(path))

    def fetch_for_comparing(self, version: pathlib.Path, *, needs_shards: bool) -> None:
        files = self._files_of(version)
        if needs_shards or EXAMPLES_FILE not in files:
            wanted = [file for file in files if not (version / file).exists()]
        else:
            wanted = [EXAMPLES_FILE]
        self._fetch([f"{version.parent.name}/{version.name}/{file}" for file in wanted])

    def fetch_file(self, path: pathlib.Path) -> None:
        if path.name in self._files_of(path.parent) and not path.exists():
            self._fetch([f"{path.parent.parent.name}/{path.parent.name}/{path.name}"])

    def add_version(self, staged: pathlib.Path, target: pathlib.Path) -> None:
        """A store cannot rename a folder, so the files by which readers find a version go last."""
        super().add_version(staged, target)
        for file in self._files_of(target):  # They are from an upload that did not finish.
            is_optional = file in (changed_images.LIST_FILE, changed_images.PICTURE_FILE)
            if file == CHECKSUM_FILE or is_optional or _SHARD.fullmatch(file):
                with store_errors(self._url_of(target / file)):
                    self._store.rm_file(self._url_of(target / file))
        files = sorted(
            target.iterdir(), key=lambda p: (p.name == INFO_FILE, p.name == CHECKSUM_FILE)
        )
        for path in progress(files, f"Uploading {target.parent.name}", len(files), "files"):
            self._upload(path)

    def _pages(self) -> dict[pathlib.Path, str]:
        """The digests of the files outside the versions, which a publish may replace."""
        paths = [*self.folder.glob("*/*"), *self.folder.glob("*")]
        return {path: file_digest(path) for path in paths if path.is_file()}

    def upload_changed_pages(self) -> None:
        for path, digest in self._pages().items():
            if digest != self._fetched_pages.get(path):
                self._upload(path)


@contextlib.contextmanager
def _opened_store(address: str) -> Iterator[Destination]:
    try:
        with _store_lock(address), tempfile.TemporaryDirectory() as folder:
            mirror = _Mirror(address, folder)
            yield mirror
            mirror.upload_changed_pages()
    except TransferError as error:
        raise DatasetError(
            f"{error}. Published versions are untouched. Check the bucket, the endpoint and the "
            "keys, and publish again."
        ) from error
    except OSError as error:
        raise DatasetError(
            f"The version cannot be put together in {tempfile.gettempdir()}: "
            f"{failure_text(error)}. Free some space, or set TMPDIR to a folder that has room."
        ) from error


def _created(store: Any, url: str, content: bytes) -> bool:
    """False if the object exists."""
    try:
        store.pipe_file(url, content, mode="create")
    except FileExistsError:
        return False
    except OSError as error:
        # s3fs gives FileExistsError only for Amazon's own wording of this answer.
        answer = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
        if answer in ("PreconditionFailed", "ConditionalRequestConflict"):
            return False
        raise
    return True


@contextlib.contextmanager
def _store_lock(address: str) -> Iterator[None]:
    """An object that only one publisher can create. A killed publisher leaves it behind."""
    url = f"{address}/{_STORE_LOCK}"
    for attempt in range(_LOCK_ATTEMPTS):
        now = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M} UTC"
        with store_errors(url):
            store = fresh_filesystem(address)
            if _created(store, url, now.encode()):
                break
        if not attempt:
            notice(f"Waiting for another process that is publishing to {address}.")
        time.sleep(_LOCK_PAUSE)
    else:
        with store_errors(url):
            since = store.cat_file(url)[:40].decode(errors="replace")
        raise DatasetError(
            f"{url} says that another process has been publishing since {since}. Publish again "
            "when it has finished. If it was killed, delete that object first."
        )
    try:
        yield
    finally:
        try:
            with store_errors(url):
                store.rm_file(url)
        except TransferError as error:  # It must not hide the error that led here.
            notice(f"{error}. Delete that object before the next publish.")
