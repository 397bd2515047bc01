"""Lists and reads a catalog on a web server or in an object store."""

import contextlib
import html.parser
import posixpath
import re
import sys
import urllib.parse
from collections.abc import Iterator
from typing import Any, Protocol

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import failure_text, remote_filesystem
from tfds_catsdogs.base.messages import size_text
from tfds_catsdogs.downloads.addresses import is_web
from tfds_catsdogs.store.directory import INFO_FILE, VERSION_PATTERN
from tfds_catsdogs.store.integrity import CHECKSUM_FILE

DATASET_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)
FILE_NAME = re.compile(r"\w[\w.+-]{0,250}")
"""It has no separator, drive or leading dot, so the file lies in its version's folder."""

_BLOCK_BYTES = 1 << 18
_MOST_LISTING_BYTES = 32 << 20
_CONNECT_SECONDS, _SILENT_SECONDS = 5.0, 20.0
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)


class TransferError(Exception):
    """A file did not arrive whole."""

    def __init__(self, url: str, cause: str, *, may_pass: bool = False) -> None:
        super().__init__(f"{url}: {cause}")
        self.may_pass = may_pass


class MissingError(TransferError):
    """The catalog answered, and has no such file."""


class Remote(Protocol):
    """Paths are relative to the catalog's address. Each method may raise `TransferError`."""

    address: str

    def blocks(self, path: str) -> Iterator[bytes]: ...

    def names(self) -> list[str]: ...

    def versions(self, name: str) -> list[str]: ...


def remote_at(address: str) -> Remote:
    return _WebServer(address) if is_web(address) else _ObjectStore(address)


def read_listing(remote: Remote, path: str) -> str:
    """A page or a list of checksums, which is held in memory and so must be small."""
    data = bytearray()
    for block in remote.blocks(path):
        data += block
        if len(data) > _MOST_LISTING_BYTES:
            cause = f"it is larger than {size_text(_MOST_LISTING_BYTES)}, so it is no listing"
            raise TransferError(f"{remote.address}/{path}", cause)
    return data.decode(errors="replace")


class _Links(html.parser.HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.targets: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (target := dict(attrs).get("href")):
            self.targets.append(target)


class _WebServer:
    """HTTP cannot list a folder, so the links of its page serve as the listing."""

    def __init__(self, address: str) -> None:
        self.address = address

    def blocks(self, path: str) -> Iterator[bytes]:
        import requests  # Slow to import.

        url = f"{self.address}/{urllib.parse.quote(path)}"
        # A proxy's copy of a page would hide the newest version.
        is_page = path.endswith(("index.html", "/"))
        headers = {"Cache-Control": "no-cache"} if is_page else {}
        timeout = _CONNECT_SECONDS, _SILENT_SECONDS
        unrelated = sys.exception()
        try:
            with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
                status = response.status_code
                if status == 200:
                    yield from response.iter_content(_BLOCK_BYTES)
                    return
        except requests.RequestException as error:
            raise TransferError(url, _first_cause(error, unrelated), may_pass=True) from error
        cause = f"the server answered {status} {response.reason}"
        if status in (404, 410):
            raise MissingError(url, cause)
        raise TransferError(url, cause, may_pass=status in _PASSING_STATUSES)

    def names(self) -> list[str]:
        return sorted(filter(DATASET_NAME.fullmatch, self._linked_folders("")))

    def versions(self, name: str) -> list[str]:
        return list(filter(VERSION_PATTERN.fullmatch, self._linked_folders(f"{name}/")))

    def _linked_folders(self, folder: str) -> set[str]:
        try:
            page = read_listing(self, f"{folder}index.html")
        except MissingError:  # The server may list the folder itself.
            page = read_listing(self, folder)
        base = f"{self.address}/{folder}"
        found = set()
        for target in _Links(page).targets:
            with contextlib.suppress(ValueError):  # It is no address.
                url = urllib.parse.urljoin(base, target)
                child, slash, _ = url.removeprefix(base).partition("/")
                if url.startswith(base) and slash:
                    found.add(child)
        return found


def _first_cause(error: BaseException, unrelated: BaseException | None) -> str:
    """`requests` wraps the system's few words in several layers of its own.

    Args:
      unrelated: What the caller was handling at the time, with which the chain goes on.
    """
    while (earlier := error.__cause__ or error.__context__) and earlier is not unrelated:
        error = earlier
    if isinstance(error, TimeoutError):
        return "the server stopped answering"
    if type(error).__name__ == "IncompleteRead":
        return "the connection closed before the end of the file"
    return failure_text(error)


@contextlib.contextmanager
def store_errors(url: str) -> Iterator[None]:
    """Each store's client has errors of its own, and has tried again already."""
    try:
        yield
    except DatasetError:
        raise
    except FileNotFoundError as error:
        raise MissingError(url, "it does not exist") from error
    except Exception as error:
        raise TransferError(url, failure_text(error).rstrip(".")) from error


def fresh_filesystem(address: str) -> Any:
    """A client remembers its listings, which another publisher may have outdated."""
    store = remote_filesystem(address)
    store.invalidate_cache()
    return store


class _ObjectStore:
    def __init__(self, address: str) -> None:
        self.address = address

    def blocks(self, path: str) -> Iterator[bytes]:
        url = f"{self.address}/{path}"
        with store_errors(url), fresh_filesystem(url).open(url, "rb") as file:
            while block := file.read(_BLOCK_BYTES):
                yield block

    def names(self) -> list[str]:
        with store_errors(self.address):
            found = fresh_filesystem(self.address).ls(self.address, detail=True)
        folders = [one["name"].rstrip("/") for one in found if one["type"] == "directory"]
        return sorted(filter(DATASET_NAME.fullmatch, map(posixpath.basename, folders)))

    def versions(self, name: str) -> list[str]:
        """Without one whose upload has not finished."""
        url = f"{self.address}/{name}"
        with store_errors(url):
            keys = fresh_filesystem(url).find(url, maxdepth=2)
        files = {tuple(key.split("/")[-2:]) for key in keys}
        return [
            version
            for version, file in files
            if file == INFO_FILE
            and (version, CHECKSUM_FILE) in files
            and VERSION_PATTERN.fullmatch(version)
        ]
