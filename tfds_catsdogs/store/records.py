"""A split's serialised records by their number in it, for any thread or worker process."""

import itertools
import os
import threading
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from tfds_catsdogs.base.files import File, scheme
from tfds_catsdogs.base.shared_file import START, SharedFile, read_at, write_at
from tfds_catsdogs.base.tfds_private import FileInstruction
from tfds_catsdogs.source import framing
from tfds_catsdogs.store.dataset import Split, StoredDataset

_MOST_OPEN_SHARDS = 64
_LEAST_COPIES = 3
_MOST_COPIED_BYTES = 1 << 30


class LocalRecords:
    """Local TFRecord shards, which are read in place."""

    def __init__(self, stored: StoredDataset, parts: list[FileInstruction]) -> None:
        self._stored, self._paths = stored, [part.filename for part in parts]
        self._open()
        places = (place for number, part in enumerate(parts) for place in self._in(number, part))
        self._places = np.fromiter(places, np.dtype((np.int64, 3)))

    def _open(self) -> None:
        """They stay open, so that a rebuild cannot take them away in the middle of an epoch."""
        self._streams: list[IO[bytes]] = []
        for path in self._paths[:_MOST_OPEN_SHARDS]:
            self._stored.require_present(path)
            self._streams.append(open(path, "rb", buffering=0))  # noqa: SIM115
            weakref.finalize(self, self._streams[-1].close).atexit = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_streams": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    def _in(self, shard: int, part: FileInstruction) -> Iterator[tuple[int, int, int]]:
        """The shard, offset and length of each record with its checksum."""
        offset = 0
        for number in range(part.skip + part.take):
            length = framing.length_in(self._bytes(shard, offset, framing.HEADER))
            if length is None:
                raise self._stored.damaged(f"{part.filename} cannot be read (record {number + 1})")
            if number >= part.skip:
                yield shard, offset + framing.HEADER, length + framing.FOOTER
            offset += framing.HEADER + length + framing.FOOTER

    def _bytes(self, shard: int, offset: int, count: int) -> bytes:
        if shard < len(self._streams):
            return read_at(self._streams[shard], offset, count)
        self._stored.require_present(self._paths[shard])
        return File(self._paths[shard], count, offset).load()

    def read(self, row: int) -> bytes:
        shard, offset, count = self._places[row].tolist()
        if (data := framing.without_footer(self._bytes(shard, offset, count))) is None:
            path = self._paths[shard]
            raise self._stored.damaged(f"{path} cannot be read (a record has a bad checksum)")
        return data


class _Copy:
    """Records that are copied to a temporary file as far as they are asked for."""

    def __init__(self, records: Iterator[bytes]) -> None:
        self.file, self.offsets = SharedFile.on_disk(), [START]
        self._records, self._lock = records, threading.Lock()
        self.failure: BaseException | None = None

    def read(self, number: int) -> bytes:
        with self._lock:
            if self.failure:
                raise self.failure
            try:
                while len(self.offsets) < number + 2:
                    self._append(next(self._records))
            except BaseException as failure:
                self.failure = failure
                raise
            start, end = self.offsets[number : number + 2]
            return read_at(self.file.stream, start, end - start)

    def _append(self, record: bytes) -> None:
        write_at(self.file.stream, self.offsets[-1], record)
        self.offsets.append(self.offsets[-1] + len(record))


class SequentialRecords:
    """Remote, Parquet and ArrayRecord shards, each of which is read from its start to its end.

    Only the latest shards are kept, so rows must come shard by shard until `allow_any_order`.
    """

    def __init__(self, stored: StoredDataset, parts: list[FileInstruction]) -> None:
        self._stored, self._parts = stored, parts
        self.shard_lengths = [part.take for part in parts]
        self._starts = np.cumsum([0, *self.shard_lengths])
        self._whole: SharedFile | None = None
        self._offsets: list[int] = []
        self._by_process: dict[int, tuple[threading.Lock, dict[int, _Copy]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_by_process": {}}

    def _own(self) -> "tuple[threading.Lock, dict[int, _Copy]]":
        """A forked process can neither go on with a download nor wait for its parent's threads."""
        return self._by_process.setdefault(os.getpid(), (threading.Lock(), {}))

    def allow_any_order(self) -> None:
        """Copies all the records to a temporary file, which worker processes then share."""
        with self._own()[0]:
            if not self._whole:
                parts = map(self._stored.serialized_part, self._parts)
                copy = _Copy(itertools.chain.from_iterable(parts))
                copy.read(int(self._starts[-1]) - 1)
                self._offsets, self._whole = copy.offsets, copy.file
        self.forget_shards()

    def forget_shards(self) -> None:
        lock, copies = self._own()
        with lock:
            copies.clear()

    def read(self, row: int) -> bytes:
        if self._offsets and not self._whole:  # It was unpickled where the file is out of reach.
            self.allow_any_order()
        if self._whole:
            start, end = self._offsets[row : row + 2]
            return read_at(self._whole.stream, start, end - start)
        shard = int(np.searchsorted(self._starts, row, "right")) - 1
        return self._copy_of(shard).read(row - int(self._starts[shard]))

    def _copy_of(self, shard: int) -> _Copy:
        lock, copies = self._own()
        with lock:
            copy = copies.pop(shard, None)
            if copy is None or copy.failure:
                copy = _Copy(self._stored.serialized_part(self._parts[shard]))
                while len(copies) >= _MOST_OPEN_SHARDS or (
                    len(copies) >= _LEAST_COPIES
                    and sum(kept.offsets[-1] for kept in copies.values()) > _MOST_COPIED_BYTES
                ):
                    del copies[next(iter(copies))]
            copies[shard] = copy  # Last, so the first is the one that was used longest ago.
            return copy


def records_of(stored: StoredDataset, split: Split) -> LocalRecords | SequentialRecords:
    is_local = stored.file_format == "tfrecord" and not scheme(os.fspath(stored.folder))
    return (LocalRecords if is_local else SequentialRecords)(stored, stored.instructions(split))
