"""Decoded columns in one buffer, in memory or in a mapped file, which TensorFlow reads in place."""

import contextlib
import hashlib
import mmap
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from typing import BinaryIO

import filelock
import google_crc32c
import numpy as np
import tensorflow as tf

from tfds_catsdogs.adapter import decoding, memory
from tfds_catsdogs.adapter.reading import Cache, Reading
from tfds_catsdogs.adapter.tracing import untuned
from tfds_catsdogs.base.errors import DatasetError, TooLargeError
from tfds_catsdogs.base.files import failure_text, scheme
from tfds_catsdogs.base.messages import notice, progress, size_text
from tfds_catsdogs.model.tasks.services import Columns
from tfds_catsdogs.store.caches import CACHE_FOLDER, user_cache_folder
from tfds_catsdogs.store.dataset import Split, StoredDataset

_LAYOUT_VERSION = 2
# TensorFlow's name for a resource that has one owner, and is freed with it.
_UNSHARED = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
_CHECKSUM_BYTES = 4
_FILL_BATCH_BYTES = 4 << 20
# The model, its activations and another split's cache need room too.
_MEMORY_SHARE = 0.5
_DISK_SHARE = 0.8
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)


class _Table:
    """Where each column lies in the buffer. Masks take a row for each object that exists."""

    def __init__(self, spec: dict[str, tf.TensorSpec], count: int, object_count: int) -> None:
        self.columns = {}
        self.size = 0
        for key in sorted(spec):
            shape = (count, *spec[key].shape[1:])
            if key == "masks":
                shape = (1 + object_count, *shape[2:])  # Row 0 stays blank, and serves as padding.
            dtype = np.dtype(spec[key].dtype.as_numpy_dtype)
            self.columns[key] = (shape, dtype, self.size)
            length = int(np.prod(shape)) * dtype.itemsize
            self.size += length + -length % mmap.PAGESIZE

    def fill(self, batches: Iterable[Columns], write: Callable[[int, memoryview], object]) -> None:
        filled = {key: int(key == "masks") for key in self.columns}
        for batch in batches:
            arrays = {key: np.asarray(values) for key, values in batch.items()}
            if "masks" in arrays:
                rows = arrays["mask_rows"]
                arrays["mask_rows"] = np.where(rows > 0, rows + (filled["masks"] - 1), rows)
                arrays["masks"] = arrays["masks"][0]
            for key, values in arrays.items():
                if len(values):
                    start = self.columns[key][2] + filled[key] * values[0].nbytes
                    write(start, values.data.cast("B"))
                    filled[key] += len(values)


class Cached:
    """The columns of a filled buffer, which TensorFlow reads in place."""

    def __init__(self, table: _Table, buffer: mmap.mmap) -> None:
        self._columns = {}
        for key, (shape, dtype, at) in table.columns.items():
            # Through DLPack, because `tf.constant` would copy the pixels.
            array = np.ndarray(shape, dtype, buffer, at)
            tensor = tf.experimental.dlpack.from_dlpack(array.__dlpack__())
            # Behind a handle, because tf.data's optimiser and tf.distribute copy any tensor that a
            # pipeline captures. Not `tf.Variable`, which a strategy would mirror to its devices.
            with tf.device("CPU"):
                handle = tf.raw_ops.VarHandleOp(
                    dtype=tensor.dtype, shape=shape, shared_name=_UNSHARED
                )
                tf.raw_ops.AssignVariableOp(resource=handle, value=tensor)
            self._columns[key] = (handle, tf.TensorSpec(shape, tensor.dtype))

    def gather(self, rows: tf.Tensor) -> Columns:
        whole = {
            key: tf.ensure_shape(
                tf.raw_ops.ReadVariableOp(resource=handle, dtype=spec.dtype), spec.shape
            )
            for key, (handle, spec) in self._columns.items()
        }
        batch = {key: tf.gather(column, rows) for key, column in whole.items() if key != "masks"}
        if "masks" in whole:
            batch["masks"] = tf.gather(whole["masks"], batch.pop("mask_rows"))
        return batch


def cached_columns(
    stored: StoredDataset, split: Split, reading: Reading, mode: Cache
) -> Cached | None:
    """Every example of the split, decoded; None when it is better streamed."""
    if mode is False:
        return None
    batch_size = max(1, min(64, _FILL_BATCH_BYTES // (reading.size[0] * reading.size[1] * 3)))
    dataset = untuned(decoding.batches(stored, split, reading, batch_size, packed_masks=True))
    count = stored.count(split)
    objects = sum(sum(part.class_counts) for part in stored.statistics(split))
    table = _Table(dataset.element_spec, count, min(objects, count * reading.max_objects))

    def batches() -> Iterable[Columns]:
        made = decoding.explained(dataset, stored, split)
        return progress(made, "Caching pixels", len(dataset), "batches")

    room = memory.available_bytes()
    if mode == "memory" and table.size > room:
        raise TooLargeError(
            f"cache='memory' needs {size_text(table.size)}, and {size_text(room)} is available. "
            "Use cache='disk' or False, or a smaller image_size."
        )
    if mode == "memory" or (mode == "auto" and table.size <= room * _MEMORY_SHARE):
        buffer = mmap.mmap(-1, table.size, access=mmap.ACCESS_COPY)
        with contextlib.suppress(AttributeError, OSError):
            buffer.madvise(mmap.MADV_HUGEPAGE)  # Far fewer page faults while it fills.
        view = np.frombuffer(buffer, np.uint8)
        table.fill(
            batches(), lambda at, data: np.copyto(view[at : at + len(data)], np.asarray(data))
        )
        return Cached(table, buffer)
    too_large = f"The {size_text(table.size)} of pixels exceed half of the free memory"
    try:
        path = _cache_path(stored, split, reading)
        buffer = _on_disk(path, table, batches)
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
    return Cached(table, buffer)


def _cache_path(stored: StoredDataset, split: Split, reading: Reading) -> str:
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


def _on_disk(path: str, table: _Table, batches: Callable[[], Iterable[Columns]]) -> mmap.mmap:
    if not _is_intact(path, table.size):
        if os.path.exists(path):
            notice(f"The disk cache {path} is damaged, so it is made again.")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with filelock.FileLock(f"{path}.lock"):
            if not _is_intact(path, table.size):  # Another process may have been writing it.
                _write(path, table, batches)
    with open(path, "rb") as file:
        # DLPack wants a writable array. Nothing writes to it, so no swap need be reserved.
        if hasattr(mmap, "MAP_PRIVATE"):
            return mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE | _NO_RESERVE)
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _checksum(file: BinaryIO, size: int) -> bytes:
    """Of the first `size` bytes. It leaves the file just after them."""
    file.seek(0)
    checksum = google_crc32c.Checksum()
    for start in range(0, size, _FILL_BATCH_BYTES):
        checksum.update(file.read(min(_FILL_BATCH_BYTES, size - start)))
    return checksum.digest()


def _is_intact(path: str, size: int) -> bool:
    if not os.path.exists(path) or os.path.getsize(path) != size + _CHECKSUM_BYTES:
        return False
    with open(path, "rb") as file:
        return _checksum(file, size) == file.read()


def _write(path: str, table: _Table, batches: Callable[[], Iterable[Columns]]) -> None:
    partial = f"{path}.partial"
    try:
        with open(partial, "w+b") as file:
            if table.size > (free := shutil.disk_usage(partial).free) * _DISK_SHARE:
                raise OSError(f"it needs {size_text(table.size)}, and {size_text(free)} is free")
            table.fill(batches(), lambda at, data: (file.seek(at), file.write(data)))
            file.truncate(table.size)
            file.write(_checksum(file, table.size))
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)
