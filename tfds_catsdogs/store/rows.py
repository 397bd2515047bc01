"""A split's examples by their number in it."""

import functools
import itertools
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from tfds_catsdogs.base.files import File, scheme
from tfds_catsdogs.base.tfds_private import FileInstruction
from tfds_catsdogs.source import framing
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import Split, StoredDataset

_MOST_OPEN_SHARDS = 64


def names_and_classes(stored: StoredDataset, split: Split) -> list[tuple[str, list[str]]]:
    """In the order of reading; from the build's list, where it has one."""
    if not (listed := contents.listed(stored.folder)):
        return [
            (example.name, [stored.class_names[label] for label in example.targets.labels])
            for example in stored.examples(split)
        ]
    by_split = {
        name: list(rows) for name, rows in itertools.groupby(listed.rows, lambda r: r.split)
    }
    return [
        (row.name, [label for label in row.answer if isinstance(label, str)])
        for name, stretch in stored.stretches(split)
        for row in by_split[name][stretch]
    ]


class RecordReader:
    """Local TFRecord shards are read in place. Others are first copied to a temporary file."""

    def __init__(self, stored: StoredDataset, split: Split) -> None:
        self._stored, self._split, self._parts = stored, split, stored.instructions(split)
        is_local = not scheme(os.fspath(stored.folder))
        self.is_direct = is_local and stored.info.file_format.value == "tfrecord"
        self._lock = threading.Lock()
        # Held open, so that a rebuild cannot take them away in the middle of an epoch.
        self._open: dict[str, IO[bytes]] = {}
        weakref.finalize(self, _close, self._open.values())
        for part in self._parts[:_MOST_OPEN_SHARDS] if self.is_direct else ():
            if part.filename not in self._open:
                self._open[part.filename] = open(part.filename, "rb", buffering=0)  # noqa: SIM115

    @functools.cached_property
    def _places(self) -> np.ndarray:
        """Rows of the part, the offset and the length."""
        if self.is_direct:
            found = (
                (number, *place)
                for number, part in enumerate(self._parts)
                for place in self._in(part)
            )
        else:
            spool = self._open[""] = tempfile.TemporaryFile()  # noqa: SIM115
            records = self._stored.serialized(self._split)
            found = ((0, spool.tell(), spool.write(record)) for record in records)
        return np.fromiter(found, np.dtype((np.int64, 3)))

    def _in(self, part: FileInstruction) -> Iterator[tuple[int, int]]:
        offset = 0
        for number in range(part.skip + part.take):
            length = framing.length_in(self._bytes(part.filename, offset, framing.HEADER))
            if length is None:
                raise self._stored.damaged(f"{part.filename} cannot be read (record {number + 1})")
            if number >= part.skip:
                yield offset + framing.HEADER, length + framing.FOOTER
            offset += framing.HEADER + length + framing.FOOTER

    def _bytes(self, shard: str, offset: int, count: int) -> bytes:
        if stream := self._open.get(shard):
            stream.seek(offset)
            return stream.read(count)
        self._stored.require_present(shard)
        return File(shard, count, offset).load()

    def read(self, rows: Iterable[int]) -> list[bytes]:
        with self._lock:
            places = self._places[list(rows)].tolist()
            shards = [self._parts[part].filename if self.is_direct else "" for part, _, _ in places]
            found = [self._bytes(s, *place[1:]) for s, place in zip(shards, places, strict=True)]
        return list(map(self._checked, shards, found)) if self.is_direct else found

    def _checked(self, shard: str, framed: bytes) -> bytes:
        if (data := framing.without_footer(framed)) is None:
            raise self._stored.damaged(f"{shard} cannot be read (a record has a bad checksum)")
        return data


def _close(streams: Iterable[IO[bytes]]) -> None:
    for stream in streams:
        stream.close()
