"""The disk cache's files. One has a name only when it is complete, and ends in its checksum."""

import contextlib
import hashlib
import os
import pathlib
import shutil

import filelock
import google_crc32c

from tfds_catsdogs.base.files import scheme, user_cache_folder
from tfds_catsdogs.base.messages import notice, size_text
from tfds_catsdogs.base.shared_file import SharedFile, read_at, write_at
from tfds_catsdogs.store.caches import CACHE_FOLDER
from tfds_catsdogs.store.dataset import Split, StoredDataset

_LAYOUT_VERSION = 4
_CHECKSUM_BYTES = 4
_BLOCK = 4 << 20
_DISK_SHARE = 0.8


def path_for(stored: StoredDataset, split: Split, options: object) -> str:
    parts = [(os.path.basename(p.filename), p.skip, p.take) for p in stored.instructions(split)]
    identity = (_LAYOUT_VERSION, stored.manifest.build_id, parts, options)
    name = hashlib.sha256(repr(identity).encode()).hexdigest()[:32] + ".pixels"
    beside = os.path.join(stored.folder.parent, CACHE_FOLDER)
    # A catalog is shared, and must not fill up with one reader's caches.
    is_own = stored.directory and not scheme(beside)
    if is_own and (
        os.access(stored.folder.parent, os.W_OK) or os.path.exists(os.path.join(beside, name))
    ):
        return os.path.join(beside, name)
    return os.path.join(user_cache_folder(), name)


def complete(path: str, size: int) -> SharedFile | None:
    """What an earlier run left, if it is intact."""
    with contextlib.suppress(FileNotFoundError):
        file = SharedFile(open(path, "rb", buffering=0))  # noqa: SIM115
        if _checksum(file, size) == read_at(file.stream, size, _CHECKSUM_BYTES + 1):
            return file
        notice(f"The disk cache {path} is damaged, so it is made again.")
    return None


def _checksum(file: SharedFile, size: int) -> bytes:
    """Of the first `size` bytes."""
    checksum = google_crc32c.Checksum()
    for start in range(0, size, _BLOCK):
        checksum.update(read_at(file.stream, start, min(_BLOCK, size - start)))
    return checksum.digest()


def unfinished(path: str, size: int) -> SharedFile:
    os.makedirs(folder := os.path.dirname(path), exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free) * _DISK_SHARE:
        raise OSError(f"it needs {size_text(size)}, and {size_text(free)} is free")
    file = SharedFile.on_disk(folder)
    # A write to a mapped file that finds the disk full would kill the process.
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.stream.fileno(), 0, size)
    file.stream.truncate(size)
    return file


def finish(file: SharedFile, path: str, size: int) -> None:
    """Several workers may call it. If it fails, only later runs lose: they decode again."""
    partial = pathlib.Path(f"{path}.partial")
    with contextlib.suppress(OSError), filelock.FileLock(f"{path}.lock"):
        if read_at(file.stream, size, _CHECKSUM_BYTES):
            return
        write_at(file.stream, size, _checksum(file, size))
        try:
            partial.unlink(missing_ok=True)
            _name(file, partial)
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def _name(file: SharedFile, path: pathlib.Path) -> None:
    try:
        # A directory's descriptor, though unused, makes Python follow the link in /proc.
        os.link(file.path, path, src_dir_fd=file.stream.fileno())
    except (OSError, NotImplementedError):
        file.stream.seek(0)
        with open(path, "wb") as copy:
            shutil.copyfileobj(file.stream, copy, _BLOCK)
