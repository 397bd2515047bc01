"""Results that are costly to compute again, by key. Losing any of them costs only time.

One SQLite file serves a whole data directory, since other options make another build of the same
images. Each value has a checksum, which SQLite's own pages lack.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import google_crc32c

from tfds_catsdogs.base.files import scheme, user_cache_folder

T = TypeVar("T")

MEMO_FOLDER = ".picture-facts"
# Raised when the same image would give other facts, or be stored with other bytes.
_REVISION = 4
_LIBRARIES = ("pillow", "simplejpeg", "pi-heif", "tifffile", "tensorflow-datasets")
_FILES = ("facts.sqlite", "facts.sqlite-journal")
_KEYS_A_QUERY = 500
_WAIT_SECONDS = 20


@functools.cache
def _versions() -> str:
    found = []
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found.append(importlib.metadata.version(name))
    return f"{_REVISION} {found}"


def _checksum(key: bytes, value: bytes) -> int:
    return google_crc32c.extend(google_crc32c.value(key), value)


class Memo:
    def __init__(self, data_dir: str | None, *, recalls: bool = True) -> None:
        """Without a data directory that can be written, it lies in the user's cache folder."""
        is_usable = data_dir and not scheme(data_dir) and os.access(data_dir, os.W_OK)
        self._folder = os.path.join(
            str(data_dir) if is_usable else user_cache_folder(), MEMO_FOLDER
        )
        self.recalls = recalls

    def _hashed(self, kind: str, keys: Iterable[str]) -> dict[bytes, str]:
        start = f"{_versions()}\0{kind}\0"
        return {
            hashlib.sha256((start + key).encode(errors="surrogatepass")).digest()[:16]: key
            for key in keys
        }

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        os.makedirs(self._folder, exist_ok=True)
        path = os.path.join(self._folder, _FILES[0])
        try:
            with (
                contextlib.closing(sqlite3.connect(path, timeout=_WAIT_SECONDS)) as database,
                database,
            ):
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS memo (key PRIMARY KEY, sum, value)")
                yield database
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) != sqlite3.SQLITE_BUSY:
                self.remove()  # Damaged, or on a full disk that the build needs more.
            raise

    def recall_or_compute(
        self,
        kind: str,
        keys: Sequence[str],
        inputs: Sequence[T],
        compute: Callable[[list[T]], Iterable[bytes]],
        is_lasting: Callable[[bytes], bool] = lambda value: True,
    ) -> list[bytes]:
        """A value for each input. `compute` is called at most once, with those that have none yet.

        Args:
          keys: One for each input. An empty key is never remembered.
          is_lasting: Whether a computed value may be remembered.
        """
        known: dict[str | int, bytes] = {**self.recall(kind, filter(None, keys))}  # type: ignore[dict-item]
        slots = [key or number for number, key in enumerate(keys)]
        if new := {s: given for s, given in zip(slots, inputs, strict=True) if s not in known}:
            computed = dict(zip(new, compute(list(new.values())), strict=True))
            lasting = {k: v for k, v in computed.items() if isinstance(k, str) and is_lasting(v)}
            self.keep(kind, lasting)
            known |= computed
        return [known[slot] for slot in slots]

    def recall(self, kind: str, keys: Iterable[str]) -> dict[str, bytes]:
        if not self.recalls or not os.path.isdir(self._folder):
            return {}
        wanted, found = self._hashed(kind, keys), {}
        hashes = sorted(wanted)
        with contextlib.suppress(OSError, ValueError, sqlite3.Error), self._database() as database:
            for start in range(0, len(hashes), _KEYS_A_QUERY):
                some = hashes[start : start + _KEYS_A_QUERY]
                query = (
                    f"SELECT key, sum, value FROM memo WHERE key IN ({','.join('?' * len(some))})"
                )
                for key, checksum, value in database.execute(query, some):
                    is_whole = key in wanted and isinstance(value, bytes)
                    if is_whole and checksum == _checksum(key, value):
                        found[wanted[key]] = value
        return found

    def keep(self, kind: str, values: Mapping[str, bytes]) -> None:
        if not values:
            return
        keys = sorted(self._hashed(kind, values).items())
        rows = ((hashed, _checksum(hashed, values[key]), values[key]) for hashed, key in keys)
        with contextlib.suppress(OSError, ValueError, sqlite3.Error), self._database() as database:
            database.executemany("INSERT OR REPLACE INTO memo VALUES (?, ?, ?)", rows)

    def remove(self) -> int:
        """Returns the bytes that this frees."""
        freed = 0
        for path in (os.path.join(self._folder, name) for name in _FILES):
            with contextlib.suppress(OSError):
                size = os.path.getsize(path)
                os.unlink(path)
                freed += size
        with contextlib.suppress(OSError):
            os.rmdir(self._folder)
        return freed
