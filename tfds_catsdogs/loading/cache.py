"""The row source that decodes each row once, and keeps it in memory or in a mapped file.

Each row has a place of its own, and is marked only when it is written. Whoever writes it writes
the same bytes. So any threads and processes may fill one cache, without a lock.
"""

import math
import mmap
import os
import weakref
from typing import Any, Literal

import numpy as np

from tfds_catsdogs.base.errors import DatasetError, TooLargeError
from tfds_catsdogs.base.files import failure_text
from tfds_catsdogs.base.messages import notice, progress, size_text
from tfds_catsdogs.base.shared_file import START, SharedFile, write_at
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading import cache_files, memory, objects
from tfds_catsdogs.loading.batch import ALIGNMENT, Batch, blank
from tfds_catsdogs.loading.rows import DecodedRows, RowSource
from tfds_catsdogs.store.dataset import StoredDataset

Cache = Literal["auto", "memory", "disk"] | bool

# The model, its activations and another split's cache need room too.
_MEMORY_SHARE = 0.5


class _Layout:
    """Where each column lies in the buffer. The pixels of all rows lie end to end."""

    def __init__(self, decoded: DecodedRows, stored: StoredDataset) -> None:
        first, count = decoded.read(np.arange(1)), decoded.count
        self.sizes = np.broadcast_to(decoded.size, (count, 2)) if decoded.size else decoded.sizes()
        areas = self.sizes.prod(1)
        self.starts = np.append(0, areas.cumsum())
        pixels = int(self.starts[-1])
        columns: dict[str, tuple[tuple[int, ...], Any]] = {
            "is_filled": ((count,), np.bool_),
            "images": ((pixels, decoded.reading.channels), np.uint8),
        }
        if first.masks is not None:
            columns["class_masks"] = ((pixels,), np.uint8)
        if first.targets is not None:
            columns["targets"] = ((count, *first.targets.shape[1:]), first.targets.dtype)
        self.object_keys = sorted((first.objects or {}).keys() - {"owner", "masks"})
        if first.objects:
            most = max(part.max_objects for part in stored.statistics(decoded.split))
            columns["object_counts"] = ((count,), np.int64)
            for key in self.object_keys:
                dtype = np.int32 if key == "labels" else np.float32
                columns[key] = ((count, most, *first.objects[key].shape[1:]), dtype)
        if first.objects and "masks" in first.objects:  # Too large to pad.
            self.mask_starts = np.append(0, (areas * decoded.object_counts()).cumsum())
            columns["masks"] = ((int(self.mask_starts[-1]),), np.uint8)
        self.columns, self.size = {}, START
        for key, (shape, dtype) in columns.items():
            self.columns[key] = (shape, dtype, self.size)
            length = math.prod(shape) * np.dtype(dtype).itemsize
            self.size += length + -length % ALIGNMENT


class CachedRows:
    def __init__(
        self, decoded: DecodedRows, mode: Cache, layout: _Layout, file: SharedFile, path: str | None
    ) -> None:
        """`path` is the name that the file gets once it is full."""
        self._decoded, self._mode, self._layout = decoded, mode, layout
        self._file, self._path = file, path
        access = mmap.ACCESS_WRITE if "+" in file.stream.mode else mmap.ACCESS_READ
        buffer = mmap.mmap(file.stream.fileno(), layout.size, access=access)
        self._address = np.frombuffer(buffer, np.uint8, 1).ctypes.data
        self._columns = {
            key: np.ndarray(shape, dtype, buffer, offset)
            for key, (shape, dtype, offset) in layout.columns.items()
        }

    def __reduce__(self) -> tuple[object, ...]:
        return _reopened, (self._decoded, self._mode, self._layout, self._file, self._path)

    def missing_bytes(self) -> int:
        return int(self._layout.size * (1 - self._columns["is_filled"].mean()))

    def fill(self) -> None:
        """In the stored order, for shards that can only be read from start to end."""

        def fill_row(row: int) -> None:
            self._store(rows := np.array([row]), self._decoded.read(rows))

        missing = np.flatnonzero(~self._columns["is_filled"]).tolist()
        with opencv.one_thread:
            filled = thread_map(fill_row, missing, lambda row: 0)
            for _ in progress(filled, "Caching pixels", len(missing), "images"):
                pass

    def read(self, rows: np.ndarray) -> Batch:
        columns = self._columns
        if len(missing := rows[~columns["is_filled"][rows]]):
            is_all_new = self._decoded.size and len(missing) == len(rows)
            missing = rows if is_all_new else np.unique(missing)
            self._store(missing, batch := self._decoded.read(missing))
            if is_all_new:
                return batch
        return Batch(
            self._planes(columns["images"], rows),
            self._planes(columns["class_masks"], rows) if "class_masks" in columns else None,
            self._objects(rows) if "object_counts" in columns else None,
            columns["targets"][rows] if "targets" in columns else None,
        )

    def _plane(self, column: np.ndarray, row: int) -> np.ndarray:
        start, end = self._layout.starts[row : row + 2].tolist()
        return column[start:end].reshape(*self._layout.sizes[row], *column.shape[1:])

    def _planes(self, column: np.ndarray, rows: np.ndarray) -> Any:
        if not (size := self._decoded.size):
            return [self._plane(column, row) for row in rows.tolist()]
        shape = (*size, *column.shape[1:])
        # Only with a mode that cannot fail does NumPy write straight to `out`.
        return column.reshape(-1, *shape).take(rows, 0, blank((len(rows), *shape)), "clip")

    def _object_mask(self, row: int, place: int) -> np.ndarray:
        height, width = self._layout.sizes[row].tolist()
        start = self._layout.mask_starts[row] + place * height * width
        return self._columns["masks"][start : start + height * width].reshape(height, width)

    def _objects(self, rows: np.ndarray) -> objects.Objects:
        found = {"owner": np.repeat(np.arange(len(rows)), self._columns["object_counts"][rows])}
        where = rows[found["owner"]], objects.places(found)
        found |= {key: self._columns[key][where] for key in self._layout.object_keys}
        if "masks" in self._columns:
            found["masks"] = objects.boxed(map(self._object_mask, *where))
        return found

    def _write(self, place: np.ndarray, pixels: Any) -> None:
        """Through the file, which takes under half the time of faulting its pages in."""
        offset = place.ctypes.data - self._address
        write_at(self._file.stream, offset, np.ascontiguousarray(pixels).reshape(place.shape).data)

    def _store(self, rows: np.ndarray, batch: Batch) -> None:
        columns = self._columns
        for number, row in enumerate(rows.tolist()):
            self._write(self._plane(columns["images"], row), batch.images[number])
            if batch.masks is not None:
                self._write(self._plane(columns["class_masks"], row), batch.masks[number])
        if batch.targets is not None:
            columns["targets"][rows] = batch.targets
        if found := batch.objects:
            columns["object_counts"][rows] = np.bincount(found["owner"], minlength=len(rows))
            where = rows[found["owner"]], objects.places(found)
            for key in self._layout.object_keys:
                columns[key][where] = found[key]
            for mask, row, place in zip(found.get("masks", ()), *where, strict=False):
                self._write(self._object_mask(row, place), mask)
        columns["is_filled"][rows] = True
        if self._path and columns["is_filled"].all():
            cache_files.finish(self._file, self._path, self._layout.size)


def _reopened(
    decoded: DecodedRows, mode: Cache, layout: _Layout, file: SharedFile | None, path: str | None
) -> RowSource:
    """Where the original is out of reach, a cache of its own."""
    return CachedRows(decoded, mode, layout, file, path) if file else cached(decoded, mode)


def cached(decoded: DecodedRows, mode: Cache) -> RowSource:
    """`decoded` itself where no cache is wanted, or none can be had."""
    stored = decoded.stored
    if mode is False or not isinstance(stored, StoredDataset):
        return decoded
    rows = _opened(decoded, stored, mode)
    if rows and (records := decoded.sequential):
        rows.fill()
        records.forget_shards()
    return rows or decoded


def _opened(decoded: DecodedRows, stored: StoredDataset, mode: Cache) -> CachedRows | None:
    layout = _Layout(decoded, stored)
    # The system still counts as free what other caches have yet to fill.
    room = memory.available_bytes() - sum(other.missing_bytes() for other in list(_in_memory))
    if mode == "memory" and layout.size > room:
        raise TooLargeError(
            f"cache='memory' needs {size_text(layout.size)}, and {size_text(room)} is available. "
            "Use cache='disk' or False, or a smaller image_size."
        )
    if mode == "memory" or (mode == "auto" and layout.size <= room * _MEMORY_SHARE):
        (file := SharedFile.in_memory()).stream.truncate(layout.size)
        _in_memory.add(rows := CachedRows(decoded, mode, layout, file, None))
        return rows
    too_large = f"The {size_text(layout.size)} of pixels exceed half of the free memory"
    path = cache_files.path_for(stored, decoded.split, decoded.identity())
    try:
        found = cache_files.complete(path, layout.size)
        file = found or cache_files.unfinished(path, layout.size)
        rows = CachedRows(decoded, mode, layout, file, None if found else path)
    except (OSError, ValueError) as error:
        if mode == "disk":
            raise DatasetError(
                f"The disk cache cannot be written: {failure_text(error)}. Use cache=False."
            ) from error
        notice(f"{too_large}, and no disk cache can be kept ({failure_text(error)}); streaming.")
        return None
    if mode == "auto":
        notice(f"{too_large}, so they are cached in {os.path.dirname(path)}.")
    return rows


_in_memory: weakref.WeakSet[CachedRows] = weakref.WeakSet()
