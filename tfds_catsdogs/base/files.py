"""A handle on some bytes: a file, a stretch of one or an archive member, here or remote."""

import contextlib
import dataclasses
import errno
import functools
import hashlib
import io
import lzma
import os
import pathlib
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from etils import epath

from tfds_catsdogs.base.errors import DatasetError, Fault

# zipfile signals a password with RuntimeError, and an unknown method with its subclass.
READ_ERRORS = (
    OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile,
    tarfile.TarError, UnicodeDecodeError,
)  # fmt: skip
LFS_CAUSE = "it is a Git LFS pointer, not the file itself (run `git lfs pull`)"

# These describe the file, and a change in them shows in its stamp. Any other may pass.
_LASTING_ERRNOS = (None, errno.EACCES, errno.EPERM, errno.ENOENT, errno.EISDIR, errno.ENAMETOOLONG)
_FULL_DISK = re.compile("No space left on device|File too large|Disk quota exceeded")
_MOST_OPEN_FILES = 128
_REMOTE_PACKAGES = {"s3": "s3fs", "gs": "gcsfs", "az": "adlfs", "hf": "huggingface_hub"}
STORE_SCHEMES = tuple(_REMOTE_PACKAGES)


def scheme(location: str) -> str | None:
    found = re.match(r"([a-z][a-z0-9+]+)://", location)
    return found[1] if found else None


def remote_filesystem(location: str) -> Any:
    """epath's fsspec backend. `epath.Path` would pick TensorFlow's, which cannot read S3."""
    from etils.epath import backend

    kind = scheme(location)
    if kind not in _REMOTE_PACKAGES:
        raise DatasetError(
            f"{location}: {kind}:// sources cannot be read. Download it first, or use one of "
            + ", ".join(f"{name}://" for name in _REMOTE_PACKAGES)
        )
    try:
        return backend.fsspec_backend.fs(location)
    except ImportError as error:
        package = _REMOTE_PACKAGES[kind]
        raise DatasetError(f"{location} needs {package}. Run `pip install {package}`.") from error


def open_location(location: str) -> IO[bytes]:
    if "://" in location and scheme(location):
        return remote_filesystem(location).open(location, "rb")
    return open(location, "rb")


def size_of(path: os.PathLike[str]) -> int:
    """epath's `stat` looks up the owner's name, which a container's user may not have."""
    return epath.Path(path).stat().length if scheme(os.fspath(path)) else os.path.getsize(path)


def file_digest(path: os.PathLike[str]) -> str:
    digest = hashlib.sha256()
    with epath.Path(path).open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def writable(name: str | os.PathLike[str], is_ours: Callable[[pathlib.Path], bool]) -> pathlib.Path:
    """Our own earlier output may be replaced; nothing else is."""
    path = pathlib.Path(name).expanduser()
    if path.is_dir() or (path.is_file() and path.stat().st_size and not is_ours(path)):
        raise DatasetError(f"{path} exists and is not ours to overwrite. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def is_lfs_pointer(head: bytes) -> bool:
    return head.startswith(b"version https://git-lfs")


def failure_text(error: BaseException) -> str:
    """The cause without the absolute path, which must not reach a stored report."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


@dataclasses.dataclass(frozen=True, slots=True)
class File:
    """Small and picklable, so that Beam can send it to a worker."""

    location: str
    size: int
    offset: int | None = None
    """Set for a stretch of `location`."""
    member: str | None = None
    """Set for a member of the archive at `location`."""
    zip_stamp: str | None = None
    """Set for zip members. It changes with the archive, so no outdated index is reused."""

    def load(self) -> bytes:
        return self.head(self.size + 1)

    def head(self, count: int) -> bytes:
        try:
            if self.member is None and "://" in self.location and scheme(self.location):
                # One ranged request; an opened remote file would read far ahead.
                start, length = self.offset or 0, min(count, self.size)
                remote = remote_filesystem(self.location)
                end = start + length
                data = remote.cat_file(self.location, start=start, end=end) if length else b""
                if len(data) != length:
                    raise OSError(f"{len(data):,} of {length:,} bytes came")
                return data
            if self.member is None and self.offset is None and count > self.size:
                with open(self.location, "rb", buffering=0) as whole:
                    return whole.readall()
            with self.open() as stream:
                return stream.read(count)
        except DatasetError:
            raise
        except Exception as error:  # Each store's client has errors of its own.
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> DatasetError:
        """A `Fault` if the file is to blame. Skipping it for a passing error would last."""
        is_remote = scheme(self.location)
        if isinstance(error, OSError):
            is_lasting = not is_remote and error.errno in _LASTING_ERRNOS
        else:
            is_lasting = isinstance(error, READ_ERRORS) and self.member is not None
        if is_lasting:
            return Fault(f"it cannot be read ({failure_text(error)})")
        return DatasetError(
            f"{self.location} could not be read: {failure_text(error)}. Any earlier build is "
            "untouched. Check the connection or the disk, and run it again."
        )

    def open(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        if self.member is not None and self.zip_stamp is not None:
            return open_zip(self.location, self.zip_stamp, os.getpid()).open(self.member)
        if self.member is not None:
            return self._open_tar_member(self.member)
        stream = open_location(self.location)
        return stream if self.offset is None else _Stretch(stream, self.offset, self.size)  # type: ignore[return-value]

    @contextlib.contextmanager
    def _open_tar_member(self, member: str) -> Iterator[IO[bytes]]:
        """Slow, but only sparse members need it: a build unpacks compressed archives once."""
        with open_location(self.location) as raw, tarfile.open(fileobj=raw) as archive:
            yield archive.extractfile(member) or io.BytesIO()


def loaded(stretches: Iterable[File]) -> Iterator[bytes]:
    """The bytes of many stretches of a few local files, each of which is opened once."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def opened(location: str) -> IO[bytes]:
            return stack.enter_context(open(location, "rb", buffering=0))

        for file in stretches:
            stream = opened(file.location)
            stream.seek(file.offset or 0)
            yield stream.read(file.size)
            if opened.cache_info().currsize > _MOST_OPEN_FILES:
                opened.cache_clear()
                stack.close()


@functools.lru_cache(maxsize=4)
def open_zip(location: str, stamp: str, process: int) -> zipfile.ZipFile:
    """One parsed index for each archive state and process; forks must not share an offset."""
    return zipfile.ZipFile(open_location(location) if scheme(location) else location)


class _Stretch(contextlib.AbstractContextManager["_Stretch"]):
    def __init__(self, stream: IO[bytes], offset: int, size: int) -> None:
        stream.seek(offset)
        self._stream = stream
        self._left = size

    def read(self, count: int = -1) -> bytes:
        data = self._stream.read(self._left if count < 0 else min(count, self._left))
        self._left -= len(data)
        return data

    def __exit__(self, *details: object) -> None:
        self._stream.close()


@contextlib.contextmanager
def write_errors(what: str, remedy: str) -> Iterator[None]:
    """Explains a full or read-only disk, whichever library met it."""
    try:
        yield
    except DatasetError:
        raise
    except Exception as error:
        # TFDS wraps the errors of TensorFlow's writer in others.
        chain = filter(None, [error, error.__cause__, error.__context__])
        failures = [
            e
            for e in chain
            # TensorFlow's errors have a code, and ArrayRecord's only their text.
            if isinstance(e, OSError) or hasattr(e, "error_code") or _FULL_DISK.search(str(e))
        ]
        if not failures:
            raise
        raise DatasetError(f"{what}: {failure_text(failures[-1])}. {remedy}") from error


def user_cache_folder() -> str:
    """For the caches of catalog entries and of read-only data directories."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(home, "tfds-catsdogs")
