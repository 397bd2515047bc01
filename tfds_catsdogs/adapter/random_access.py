"""`data_source`."""

import functools
import mmap
import operator
import os
from collections.abc import Iterator, Sequence
from typing import Unpack

import numpy as np

from tfds_catsdogs.adapter.described import Described, follows_like
from tfds_catsdogs.adapter.opening import COMMON_SEED, Augment, opened, pipeline_of
from tfds_catsdogs.adapter.pipeline import Arrays, Pipeline
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import notice, warn
from tfds_catsdogs.base.shared_file import START, SharedFile
from tfds_catsdogs.loading.cache import Cache
from tfds_catsdogs.loading.outputs import map_arrays
from tfds_catsdogs.model.options import ExampleOptions, Normalize
from tfds_catsdogs.preparing import Dataset
from tfds_catsdogs.store.dataset import Split

_EPOCH, _READS, _HAS_WARNED = range(3)
# Looking at a few examples, or at each of them twice, is no sign of a forgotten `set_epoch`.
_HARMLESS_PASSES, _HARMLESS_READS = 2, 16


@spelled_out
@follows_like
def data_source(
    builder: Dataset,
    split: Split = "train",
    *,
    with_filenames: bool = False,
    normalize: Normalize | None = None,
    shuffle: bool | None = None,
    seed: int | None = None,
    augment: Augment | None = None,
    cache: Cache = "auto",
    like: object = None,
    **options: Unpack[ExampleOptions],
) -> "DataSource":
    """Returns a split as a map-style dataset, for PyTorch's `DataLoader` or for Grain.

    Call its `set_epoch(n)` before each epoch. The augmentation of an example depends only on the
    seed, the index and the epoch, so without that call every epoch is augmented the same way.

    Args:
      builder: The dataset: a builder from `prepare`, a source that `prepare` accepts (such as a
        folder), or the name of a built dataset. The options from `data_dir` on are passed to
        `prepare` when you give a source.
      split: The name of a split, or a TFDS slice such as `"train[:10%]"`.
      with_filenames: Whether to add the file name to each example, as a last element.
      normalize: How to scale the pixel values, such as `"unit"` for floats from 0 to 1. `None`
        returns uint8. `keras_dataset` lists all the choices.
      shuffle: Whether to reorder the examples in each epoch. With `patch_size`, it also makes the
        patches random crops instead of a fixed grid. Default: no shuffling.
      seed: The seed for shuffling and augmentation. It does not affect which images are in which
        split; `split_seed` does that.
      augment: The augmentation steps: Keras layers, Albumentations transforms or `per_example`
        functions. See `keras_dataset`.
      cache: Where to keep the resized images, as in `keras_dataset`.
      like: A dataset, or a file from `save_preprocessing`, whose preprocessing and class ids to
        reuse. See `keras_dataset`.
      **options

    Returns:
      An object with a `len()`, whose item `[i]` is `(image, target)` as NumPy arrays. It can be
      pickled, and worker processes share its cache. It has `class_names` and `file_paths`, as in
      `keras_dataset`.

    Example:
      >>> examples = data_source("pets/", "train", image_size=(64, 64))
      >>> len(examples), examples[0][0].shape
      (16, (64, 64, 3))
    """
    pipeline = pipeline_of(
        opened(builder, options, like),
        split,
        normalize=normalize,
        augment=augment,
        shuffle=bool(shuffle),
        seed=seed,
        unseeded_order=COMMON_SEED,
        cache=cache,
        with_names=with_filenames,
        has_batches=False,
    )
    if (
        shuffle is None
        and like is None
        and options.get("patch_size")
        and not pipeline.loader.sampler.is_shuffled
        and "train" in str(split)
    ):
        notice(
            "data_source: the patches are one fixed grid, however a DataLoader orders them. For "
            "random patches, as in training, pass shuffle=True here; for the grid, shuffle=False."
        )
    return DataSource(pipeline)


class _Counters:
    """In shared memory, so that workers which outlive an epoch learn of the next one."""

    def __init__(
        self, values: Sequence[int], file: SharedFile | None = None, owner: int = 0
    ) -> None:
        is_shared = file is not None and owner != os.getpid()  # A copy in one process is no worker.
        self._file = file if file and is_shared else SharedFile.in_memory()
        self.owner = owner if is_shared else os.getpid()
        size = START + 8 * len(values)
        if not is_shared:
            self._file.stream.truncate(size)
        buffer = mmap.mmap(self._file.stream.fileno(), size)
        self.values = np.ndarray(len(values), np.int64, buffer, START)
        if not is_shared:
            self.values[:] = values

    def __reduce__(self) -> tuple[object, ...]:
        return _Counters, (self.values.tolist(), self._file, self.owner)


class DataSource(Described):
    """The examples that `data_source` returns. Item `[i]` is `(image, target)` in NumPy."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._describe(pipeline, pipeline.image_shape(), len(pipeline))
        self._counters = _Counters([0, 0, False])

    def __repr__(self) -> str:
        """Grain compares it with that in a checkpoint, so it is the same in every process."""
        rows = self._pipeline.decoded
        return f"data_source({rows.stored.name!r}, {str(rows.split)!r}, {len(self)} examples)"

    def __len__(self) -> int:
        return len(self._pipeline)

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch, which determines the random augmentation and any shuffling.

        Call it before each epoch. It also takes effect in the workers of a `DataLoader`.

        Args:
          epoch: The number of the epoch, from 0.
        """
        if not hasattr(epoch, "__index__") or not 0 <= epoch < 1 << 63:
            raise DatasetError(f"set_epoch({epoch!r}) is not valid. Give 0 or more.")
        if self._counters.owner != os.getpid():  # Such as one of several training processes.
            self._counters = _Counters([0, 0, False])
        self._counters.values[[_EPOCH, _READS]] = epoch, 0

    def __getitem__(self, index: int) -> Arrays:
        return self.__getitems__([index])[0]

    def __iter__(self) -> Iterator[Arrays]:
        return map(self.__getitem__, range(len(self)))

    def __getitems__(self, indices: Sequence[int]) -> list[Arrays]:
        """The same as one by one, but faster. `DataLoader` uses it."""
        pipeline = self._pipeline
        if len(indices) != 1 and not (len(indices) and pipeline.is_independent):
            return list(map(self.__getitem__, indices))
        numbers = range(len(self))
        try:
            positions = np.array([numbers[operator.index(index)] for index in indices])
        except IndexError:
            raise IndexError(f"There are only {len(self):,} examples.") from None
        self._count_reads(len(positions))
        epoch = pipeline.seeds.epoch(int(self._counters.values[_EPOCH]))
        batch = pipeline.finished(pipeline.parts_at(epoch, positions))
        return [map_arrays(functools.partial(_row, n), batch) for n in range(len(positions))]

    def _count_reads(self, count: int) -> None:
        """Workers may overwrite each other's counts, which only delays the warning."""
        values = self._counters.values
        values[_READS] += count
        is_repeating = values[_READS] > _HARMLESS_PASSES * len(self) + _HARMLESS_READS
        if is_repeating and self._pipeline.is_random and not values[_HAS_WARNED]:
            values[_HAS_WARNED] = True
            warn(
                "data_source has been read more than twice over in one epoch, and an example gets "
                "the same augmentation each time. Call its set_epoch(n) before each pass."
            )


def _row(number: int, array: np.ndarray) -> object:
    """PyTorch cannot collate NumPy's strings."""
    return str(array[number]) if array.dtype.kind == "U" else array[number]
