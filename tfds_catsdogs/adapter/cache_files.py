"""The disk cache's files. One has a name only when it is complete, and ends in its checksum."""

import contextlib
import hashlib
import mmap
import os
import pathlib
import shutil
import sys
import tempfile
import weakref
from typing import IO

import filelock
import google_crc32c

from tfds_catsdogs.adapter.reading import Reading
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.base.messages import notice, size_text
from tfds_catsdogs.store.caches import CACHE_FOLDER, user_cache_folder
from tfds_catsdogs.store.dataset import Split, StoredDataset

_LAYOUT_VERSION = 3
_CHECKSUM_BYTES = 4
_BLOCK = 4 << 20
_DISK_SHARE = 0.8
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)


def path_for(stored: StoredDataset, split: Split, reading: Reading) -> str:
    parts = [(os.path.basename(p.filename), p.skip, p.take) for p in stored.instructions(split)]
    identity = (_LAYOUT_VERSION, stored.manifest.build_id, parts, reading.pixel_options())
    name = hashlib.sha256(repr(identity).encode()).hexdigest()[:32] + ".pixels"
    beside = os.path.join(stored.folder.parent, CACHE_FOLDER)
    # A catalog is shared, and must not fill up with one reader's caches.
    is_own = stored.info.config_name and not scheme(beside)
    if is_own and (
        os.access(stored.folder.parent, os.W_OK) or os.path.exists(os.path.join(beside, name))
    ):
        return os.path.join(beside, name)
    return os.path.join(user_cache_folder(), name)


def complete(path: str, size: int) -> mmap.mmap | None:
    """What an earlier run left, if it is intact."""
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        if os.path.getsize(path) != size + _CHECKSUM_BYTES or _checksum(file, size) != file.read():
            notice(f"The disk cache {path} is damaged, so it is made again.")
        # DLPack wants a writable array. Nothing writes to it, so no swap need be reserved.
        elif hasattr(mmap, "MAP_PRIVATE"):
            return mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE | _NO_RESERVE)
        else:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return None


def _checksum(file: IO[bytes], size: int) -> bytes:
    """Of the first `size` bytes. It leaves the file just after them."""
    file.seek(0)
    checksum = google_crc32c.Checksum()
    for start in range(0, size, _BLOCK):
        checksum.update(file.read(min(_BLOCK, size - start)))
    return checksum.digest()


class Unfinished:
    """A mapped file without a name, so that an abandoned or killed run leaves nothing behind."""

    def __init__(self, path: str, size: int) -> None:
        self._path, self._size = path, size
        os.makedirs(folder := os.path.dirname(path), exist_ok=True)
        if size > (free := shutil.disk_usage(folder).free) * _DISK_SHARE:
            raise OSError(f"it needs {size_text(size)}, and {size_text(free)} is free")
        try:
            self._file: IO[bytes] = os.fdopen(
                os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b"
            )
        except (AttributeError, OSError):
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # A write to a mapped file that finds the disk full would kill the process.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(self._file.fileno(), 0, size)
        self._file.truncate(size)
        self.buffer = mmap.mmap(self._file.fileno(), size)

    def finish(self) -> None:
        """If it cannot be named, only later runs lose: they decode again."""
        file, partial = self._file, f"{self._path}.partial"
        with contextlib.suppress(OSError):
            self.buffer.flush()
            checksum = _checksum(file, self._size)
            file.seek(self._size)
            file.write(checksum)
            file.flush()
            with filelock.FileLock(f"{self._path}.lock"):
                try:
                    self._name(partial)
                    os.replace(partial, self._path)
                finally:
                    pathlib.Path(partial).unlink(missing_ok=True)

    def _name(self, path: str) -> None:
        pathlib.Path(path).unlink(missing_ok=True)
        number = self._file.fileno()
        try:
            # A directory's descriptor, though unused, makes Python follow the link in /proc.
            os.link(f"/proc/self/fd/{number}", path, src_dir_fd=number)
        except (OSError, NotImplementedError):
            self._file.seek(0)
            with open(path, "wb") as copy:
                shutil.copyfileobj(self._file, copy, _BLOCK)
