"""Decoded columns in one buffer, in memory or in a mapped file, which TensorFlow reads in place.

A batch decodes those of its rows that are not there yet. A row is written once, and marked only
then, so any number of iterators may start and stop at any time.
"""

import contextlib
import mmap
import os
import threading
import weakref
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfds_catsdogs.adapter import cache_files, decoding, memory
from tfds_catsdogs.adapter.reading import Cache, Reading
from tfds_catsdogs.adapter.tracing import traced, untuned
from tfds_catsdogs.base.errors import DatasetError, TooLargeError
from tfds_catsdogs.base.files import failure_text
from tfds_catsdogs.base.messages import notice, progress, size_text
from tfds_catsdogs.model.tasks.services import Columns
from tfds_catsdogs.store.dataset import Split, StoredDataset
from tfds_catsdogs.store.rows import RecordReader

# TensorFlow's name for a resource that has one owner, and is freed with it.
_UNSHARED = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
# The model, its activations and another split's cache need room too.
_MEMORY_SHARE = 0.5
_IS_FILLED = "is_filled"


class _Table:
    """Where each column lies in the buffer. Masks take a row for each object that exists."""

    def __init__(self, spec: dict[str, tf.TensorSpec], count: int, object_count: int) -> None:
        self.columns = {}
        self.size = 0
        for key, one in sorted({**spec, _IS_FILLED: tf.TensorSpec((), tf.uint8)}.items()):
            # Of masks, row 0 stays blank, and serves as padding.
            shape = (1 + object_count, *one.shape[1:]) if key == "masks" else (count, *one.shape)
            dtype = np.dtype(one.dtype.as_numpy_dtype)
            self.columns[key] = (shape, dtype, self.size)
            length = int(np.prod(shape)) * dtype.itemsize
            self.size += length + -length % mmap.PAGESIZE


class _Buffer:
    """The side of the cache that Python writes."""

    def __init__(
        self, table: _Table, memory: mmap.mmap, on_full: Callable[[], None] | None
    ) -> None:
        self.arrays = {
            key: np.ndarray(shape, dtype, memory, at)
            for key, (shape, dtype, at) in table.columns.items()
        }
        self.keys = sorted(self.arrays.keys() - {_IS_FILLED})
        self.missing = int((self.arrays[_IS_FILLED] == 0).sum())
        self._on_full, self._masks_used, self._lock = on_full, 0, threading.Lock()

    def store(self, rows: np.ndarray, *values: np.ndarray) -> np.ndarray:
        """Objects' masks come one picture at a time, since their number differs."""
        given, arrays = dict(zip(self.keys, values, strict=True)), self.arrays
        with self._lock:
            for number, row in enumerate(rows.tolist()):
                if arrays[_IS_FILLED][row]:
                    continue
                for key in given.keys() - {"masks"}:
                    arrays[key][row] = given[key][number]
                if "masks" in given:
                    start, masks = self._masks_used, given["masks"][number]
                    arrays["masks"][1 + start : 1 + start + len(masks)] = masks
                    arrays["mask_rows"][row][arrays["mask_rows"][row] > 0] += start
                    self._masks_used += len(masks)
                arrays[_IS_FILLED][row] = 1
                self.missing -= 1
                if not self.missing and self._on_full:
                    self._on_full()
        return np.int32(1)  # type: ignore[return-value]


def _handle_to(array: np.ndarray) -> tf.Tensor:
    # Through DLPack, because `tf.constant` would copy the pixels.
    tensor = tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    # Behind a handle, because tf.data's optimiser and tf.distribute copy any tensor that a pipeline
    # captures. Not `tf.Variable`, which a strategy would mirror to its devices.
    with tf.device("CPU"):
        handle = tf.raw_ops.VarHandleOp(
            dtype=tensor.dtype, shape=array.shape, shared_name=_UNSHARED
        )
        tf.raw_ops.AssignVariableOp(resource=handle, value=tensor)
    return handle


class Cached:
    def __init__(
        self, buffer: _Buffer, stored: StoredDataset, split: Split, reading: Reading
    ) -> None:
        self._buffer, self._decoder = buffer, decoding.Decoder(stored, reading, with_names=False)
        self._reader = RecordReader(stored, split)
        self._handles = {key: _handle_to(array) for key, array in buffer.arrays.items()}
        if buffer.missing and not (self._reader.is_direct and self._sees_writes()):
            self._fill_now(stored, split, reading)
            self._handles = {key: _handle_to(array) for key, array in buffer.arrays.items()}

    def _whole(self, key: str) -> tf.Tensor:
        array = self._buffer.arrays[key]
        column = tf.raw_ops.ReadVariableOp(resource=self._handles[key], dtype=array.dtype)
        return tf.ensure_shape(column, array.shape)

    def _sees_writes(self) -> bool:
        """TensorFlow does not promise to share the memory, and a copy would stay blank."""
        with tf.device("CPU"):
            return all(
                np.may_share_memory(np.asarray(memoryview(self._whole(key))), array)
                for key, array in self._buffer.arrays.items()
            )

    def _fill_now(self, stored: StoredDataset, split: Split, reading: Reading) -> None:
        """For shards that can only be read from start to end."""
        dataset = untuned(decoding.batches(stored, split, reading, 1, packed_masks=True))
        made = decoding.explained(dataset, stored, split)
        for row, batch in enumerate(progress(made, "Caching pixels", len(dataset), "pictures")):
            self._buffer.store(np.array([row]), *(batch[key].numpy() for key in self._buffer.keys))

    def _fill(self, rows: tf.Tensor) -> tf.Tensor:
        records, buffer = decoding.records_at(self._reader.read, rows), self._buffer

        def stored(rows: tf.Tensor, columns: Columns) -> tf.Tensor:
            values = [rows, *(columns[key] for key in buffer.keys)]
            return tf.reshape(tf.numpy_function(buffer.store, values, tf.int32), ())

        if "masks" not in buffer.keys:
            return stored(rows, self._decoder.batch(records))

        @traced
        def one(pair: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
            columns = self._decoder.example(pair[1])
            return stored(pair[0][None], {key: value[None] for key, value in columns.items()})

        return tf.reduce_min(tf.map_fn(one, (rows, records), fn_output_signature=tf.int32))

    def gather(self, rows: tf.Tensor) -> Columns:
        if self._buffer.missing:
            absent = tf.boolean_mask(rows, tf.gather(self._whole(_IS_FILLED), rows) == 0)
            one = tf.cond(tf.size(absent) > 0, lambda: self._fill(absent), lambda: tf.constant(1))
            rows *= tf.cast(one, rows.dtype)  # So that nothing is read before it is written.
        keys = set(self._buffer.keys)
        batch = {key: tf.gather(self._whole(key), rows) for key in sorted(keys - {"masks"})}
        if "masks" in keys:
            batch["masks"] = tf.gather(self._whole("masks"), batch.pop("mask_rows"))
        return batch


def cached_columns(
    stored: StoredDataset, split: Split, reading: Reading, mode: Cache
) -> Cached | None:
    """None when the split is better streamed."""
    if mode is False:
        return None
    count = stored.count(split)
    objects = sum(sum(part.class_counts) for part in stored.statistics(split))
    spec = decoding.specs_of(decoding.Decoder(stored, reading, with_names=False).example)
    table = _Table(spec, count, min(objects, count * reading.max_objects))
    room = memory.available_bytes() - _promised_bytes()
    if mode == "memory" and table.size > room:
        raise TooLargeError(
            f"cache='memory' needs {size_text(table.size)}, and {size_text(room)} is available. "
            "Use cache='disk' or False, or a smaller image_size."
        )
    if mode == "memory" or (mode == "auto" and table.size <= room * _MEMORY_SHARE):
        buffer = mmap.mmap(-1, table.size, access=mmap.ACCESS_COPY)
        with contextlib.suppress(AttributeError, OSError):
            buffer.madvise(mmap.MADV_HUGEPAGE)  # Far fewer page faults while it fills.
        _in_memory[held := _Buffer(table, buffer, None)] = table.size / count
        return Cached(held, stored, split, reading)
    too_large = f"The {size_text(table.size)} of pixels exceed half of the free memory"
    try:
        path = cache_files.path_for(stored, split, reading)
        if found := cache_files.complete(path, table.size):
            held = _Buffer(table, found, None)
        else:
            file = cache_files.Unfinished(path, table.size)
            held = _Buffer(table, file.buffer, file.finish)
    except DatasetError:
        raise
    except (OSError, ValueError) as error:
        if mode == "disk":
            raise DatasetError(
                f"The disk cache cannot be written: {failure_text(error)}. Use cache=False."
            ) from error
        notice(f"{too_large}, and no disk cache can be kept ({failure_text(error)}); streaming.")
        return None
    if mode == "auto":
        notice(f"{too_large}, so they are cached in {os.path.dirname(path)}.")
    return Cached(held, stored, split, reading)


_in_memory: weakref.WeakKeyDictionary[_Buffer, float] = weakref.WeakKeyDictionary()
"""The bytes of a row in each."""


def _promised_bytes() -> int:
    """What other caches have yet to fill, which the system still counts as free."""
    return int(sum(buffer.missing * size for buffer, size in list(_in_memory.items())))
