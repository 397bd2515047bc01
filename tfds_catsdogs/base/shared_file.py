"""A scratch file that worker processes reach too, whether they were forked or spawned."""

import contextlib
import os
import tempfile
import threading
import weakref
from typing import IO, Self

START = 64
"""Where the content begins. Before it lies a random mark, by which the file is recognised."""

_HAS_PROC = os.path.isdir("/proc/self/fd")
_seeking = threading.Lock()


def read_at(stream: IO[bytes], offset: int, count: int) -> bytes:
    """Threads and forked processes share a file's position, so it is not used."""
    if hasattr(os, "pread"):
        return os.pread(stream.fileno(), count, offset)
    with _seeking:  # Windows, which does not fork.
        stream.seek(offset)
        return stream.read(count)


def write_at(stream: IO[bytes], offset: int, data: bytes | memoryview) -> None:
    unwritten = memoryview(data).cast("B")
    while unwritten:  # A disk that is filling up takes a part, and raises only then.
        if hasattr(os, "pwrite"):
            count = os.pwrite(stream.fileno(), unwritten, offset)
        else:
            with _seeking:
                stream.seek(offset)
                count = stream.write(unwritten)
        unwritten, offset = unwritten[count:], offset + count


class SharedFile:
    """It pickles as a reference, which gives None once the file is closed or out of reach."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        weakref.finalize(self, stream.close).atexit = False  # Threads may still be reading.

    @classmethod
    def in_memory(cls) -> Self:
        """Not in /dev/shm, which holds only 64 MB in a container."""
        if not (_HAS_PROC and hasattr(os, "memfd_create")):
            return cls.on_disk()
        return cls._marked(os.fdopen(os.memfd_create("tfds-catsdogs"), "r+b", buffering=0))

    @classmethod
    def on_disk(cls, folder: str | None = None) -> Self:
        """On Linux it has no name, so that a killed run leaves nothing behind."""
        folder = folder or tempfile.gettempdir()
        if not _HAS_PROC:
            return cls._marked(tempfile.NamedTemporaryFile(buffering=0, dir=folder))
        try:  # Unlike TemporaryFile's, this one may be given a name later.
            stream = os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b", buffering=0)
        except OSError:
            return cls._marked(tempfile.TemporaryFile(buffering=0, dir=folder))
        return cls._marked(stream)

    @classmethod
    def _marked(cls, stream: IO[bytes]) -> Self:
        stream.write(os.urandom(START))
        return cls(stream)

    @property
    def path(self) -> str:
        if _HAS_PROC:
            return f"/proc/{os.getpid()}/fd/{self.stream.fileno()}"
        return str(self.stream.name)

    def __reduce__(self) -> tuple[object, ...]:
        return _reopened, (self.path, self.stream.mode, read_at(self.stream, 0, START))


def _reopened(path: str, mode: str, mark: bytes) -> SharedFile | None:
    def opener(path: str, flags: int) -> int:
        return os.open(path, flags | (getattr(os, "O_TEMPORARY", 0) if "+" in mode else 0))

    with contextlib.suppress(OSError):
        if os.path.isfile(path):  # By now the number may belong to anything.
            file = SharedFile(open(path, mode, buffering=0, opener=opener))  # noqa: SIM115
            if read_at(file.stream, 0, START) == mark:
                return file
    return None
