"""Decoded columns in one buffer, in memory or in a mapped file, which TensorFlow reads in place."""

import contextlib
import hashlib
import mmap
import os
import shutil
import sys
from collections.abc import Callable

import filelock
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

_LAYOUT_VERSION = 1
_FILL_BATCH_BYTES = 4 << 20
# The model, its activations and another split's cache need room too.
_MEMORY_SHARE = 0.5
_DISK_SHARE = 0.8
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)


class _Table:
    """Where each column lies in the buffer."""

    def __init__(self, spec: dict[str, tf.TensorSpec], count: int) -> None:
        self.count = count
        self.columns = {}
        self.size = 0
        for key in sorted(spec):
            shape, dtype = (count, *spec[key].shape[1:]), np.dtype(spec[key].dtype.as_numpy_dtype)
            self.columns[key] = (shape, dtype, self.size)
            length = int(np.prod(shape)) * dtype.itemsize
            self.size += length + -length % mmap.PAGESIZE

    def fill(self, batches: tf.data.Dataset, write: Callable[[int, memoryview], object]) -> None:
        done = 0
        for batch in progress(batches, "Caching pixels", len(batches), "batches"):
            for key, (_, _, offset) in self.columns.items():
                values = np.asarray(batch[key])
                write(offset + done * values[0].nbytes, values.data.cast("B"))
            done += len(values)

    def tensors(self, buffer: mmap.mmap) -> Columns:
        """Through DLPack, because `tf.constant` would copy the pixels."""
        arrays = {
            key: np.ndarray(shape, dtype, buffer, at)
            for key, (shape, dtype, at) in self.columns.items()
        }
        return {
            key: tf.experimental.dlpack.from_dlpack(a.__dlpack__()) for key, a in arrays.items()
        }


def cached_columns(
    stored: StoredDataset, split: Split, reading: Reading, mode: Cache
) -> Columns | None:
    """Every example of the split, decoded; None when it is better streamed."""
    if mode is False:
        return None
    batch_size = max(1, min(64, _FILL_BATCH_BYTES // (reading.size[0] * reading.size[1] * 3)))
    batches = untuned(decoding.batches(stored, split, reading, batch_size))
    table = _Table(batches.element_spec, stored.count(split))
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
        table.fill(batches, lambda at, data: np.copyto(view[at : at + len(data)], np.asarray(data)))
        return table.tensors(buffer)
    too_large = f"The {size_text(table.size)} of pixels exceed half of the free memory"
    try:
        path = _cache_path(stored, split, reading)
        buffer = _on_disk(path, table, batches)
    except (OSError, ValueError) as error:
        if mode == "disk":
            raise DatasetError(
                f"The disk cache cannot be written: {failure_text(error)}. Use cache=False."
            ) from error
        notice(f"{too_large}, and no disk cache can be kept ({failure_text(error)}); streaming.")
        return None
    if mode == "auto":
        notice(f"{too_large}, so they are cached in {os.path.dirname(path)}.")
    return table.tensors(buffer)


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


def _on_disk(path: str, table: _Table, batches: tf.data.Dataset) -> mmap.mmap:
    def is_complete() -> bool:
        return os.path.exists(path) and os.path.getsize(path) == table.size

    if not is_complete():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with filelock.FileLock(f"{path}.lock"):
            if not is_complete():
                _write(path, table, batches)
    with open(path, "rb") as file:
        # DLPack wants a writable array. Nothing writes to it, so no swap need be reserved.
        if hasattr(mmap, "MAP_PRIVATE"):
            return mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE | _NO_RESERVE)
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _write(path: str, table: _Table, batches: tf.data.Dataset) -> None:
    partial = f"{path}.partial"
    try:
        with open(partial, "wb") as file:
            if table.size > (free := shutil.disk_usage(partial).free) * _DISK_SHARE:
                raise OSError(f"it needs {size_text(table.size)}, and {size_text(free)} is free")
            table.fill(batches, lambda at, data: (file.seek(at), file.write(data)))
            file.truncate(table.size)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)
