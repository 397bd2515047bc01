"""`numpy_batches`."""

import functools
import operator
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

from tfds_catsdogs.adapter.described import Described, follows_like
from tfds_catsdogs.adapter.opening import Augment, Worker, opened, pipeline_of
from tfds_catsdogs.adapter.pipeline import Arrays, Batching, Pipeline, Seeds
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.loading.cache import Cache
from tfds_catsdogs.model.options import BatchOptions, Normalize
from tfds_catsdogs.preparing import Dataset
from tfds_catsdogs.store.dataset import Split

_STATE_KEYS = ("epoch", "batch", "order_seed", "draw_seed", "batch_size", "examples")


@spelled_out
@follows_like
def numpy_batches(
    builder: Dataset,
    split: Split = "train",
    *,
    batch_size: int = 32,
    with_filenames: bool = False,
    normalize: Normalize | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    augment: Augment | None = None,
    cache: Cache = False,
    worker: Worker | None = None,
    like: object = None,
    **options: Unpack[BatchOptions],
) -> "NumpyBatches":
    """Returns a split as batches of NumPy arrays, for JAX, PyTorch, Keras or your own loop.

    Unlike `keras_dataset`, it does not shuffle, normalise or cache unless you ask it to.

    Args:
      builder: The dataset: a builder from `prepare`, a source that `prepare` accepts (such as a
        folder), or the name of a built dataset. The options from `data_dir` on are passed to
        `prepare` when you give a source.
      split: The name of a split, or a TFDS slice such as `"train[:10%]"`.
      batch_size: The number of examples in a batch; the last batch may be smaller.
      with_filenames: Whether to add the file names to each batch, as a last array.
      normalize: How to scale the pixel values, such as `"unit"` for floats from 0 to 1. `None`
        returns uint8. `keras_dataset` lists all the choices.
      shuffle: Whether to read the examples in a new order in every epoch.
      seed: The seed for shuffling and augmentation. It does not affect which images are in which
        split; `split_seed` does that.
      augment: The augmentation steps: Keras layers, Albumentations transforms or `per_example`
        functions. See `keras_dataset`.
      cache: Where to keep the resized images, as in `keras_dataset`. Pass `"auto"` to make every
        epoch after the first faster.
      worker: For distributed training, `(index, count)` or a `tf.distribute.InputContext`. Only the
        part of the split that belongs to this worker is read.
      like: A dataset, or a file from `save_preprocessing`, whose preprocessing and class ids to
        reuse. See `keras_dataset`.
      **options

    Returns:
      An iterable of `(images, targets)` batches, which `model.fit` also accepts. Each loop over it
      is a new epoch, `len()` is the number of batches, and `next()` returns one batch. To resume
      training, even in another process, save the result of its `get_state()` and pass that to
      `set_state()`. It has `class_names` and `file_paths`, as in `keras_dataset`.

    Example:
      >>> images, labels = next(numpy_batches("pets/", image_size=(64, 64), batch_size=8))
      >>> images.shape
      (8, 64, 64, 3)
    """
    pipeline = pipeline_of(
        opened(builder, options, like),
        split,
        normalize=normalize,
        augment=augment,
        shuffle=shuffle,
        seed=seed,
        cache=cache,
        worker=worker,
        batch_size=batch_size,
        with_names=with_filenames,
    )
    return NumpyBatches(
        pipeline, pipeline.batching(batch_size, options.get("drop_remainder", False))
    )


class _Pass:
    """One epoch. It starts its threads again in a process that it was forked or pickled into."""

    def __init__(
        self, pipeline: Pipeline, batching: Batching, seeds: Seeds, epoch: int, given: int = 0
    ) -> None:
        self.epoch, self.given, self.has_ended = epoch, given, False
        self._start = functools.partial(pipeline.epoch, seeds.epoch(epoch), batching)
        self._running: dict[int, Iterator[Arrays]] = {}

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_running": {}}

    def __iter__(self) -> Iterator[Arrays]:
        return self

    def __next__(self) -> Arrays:
        # Taken out meanwhile, so that after an error the same batch is tried again.
        batches = self._running.pop(os.getpid(), None) or self._start(self.given)
        try:
            batch = next(batches)
        except StopIteration:
            self.has_ended = True
            raise
        self._running[os.getpid()] = batches
        self.given += 1
        return batch


class NumpyBatches(Described):
    """The batches that `numpy_batches` returns. Each loop over this object is one epoch."""

    def __init__(self, pipeline: Pipeline, batching: Batching) -> None:
        self._describe(pipeline, pipeline.image_shape(), batching.example_count)
        self._batching, self._seeds = batching, pipeline.seeds
        self._next_epoch = 0
        self._latest: _Pass | None = None
        self._is_begun = False
        """Whether the next loop finishes the latest epoch, rather than start one."""
        self.workers = 1 if pipeline.functions else pipeline.thread_count
        self.use_multiprocessing, self.max_queue_size = False, 10

    def __len__(self) -> int:
        return self._batching.batch_count

    def _current(self) -> _Pass:
        if not (self._is_begun and self._latest and not self._latest.has_ended):
            self._latest = _Pass(self._pipeline, self._batching, self._seeds, self._next_epoch)
            self._next_epoch += 1
        return self._latest

    def __iter__(self) -> Iterator[Arrays]:
        """Starts an epoch, or continues the one that `next()` or `set_state()` has begun."""
        epoch, self._is_begun = self._current(), False
        return epoch

    def __next__(self) -> Arrays:
        epoch, self._is_begun = self._current(), True
        return next(epoch)

    def close(self) -> None:
        """Abandons the current epoch, and frees the batches that were prefetched for it."""
        self._latest = None

    def get_state(self) -> dict[str, int]:
        """Returns the current position, for a checkpoint.

        Returns:
          A dict of integers that can be saved as JSON. It holds the epoch, the number of batches
          already read in it, and the seeds.
        """
        place = (self._next_epoch, 0)
        if self._latest and not self._latest.has_ended:
            place = (self._latest.epoch, self._latest.given)
        values = (*place, *self._seeds, self._batching.size, len(self._pipeline))
        return dict(zip(_STATE_KEYS, values, strict=True))

    def set_state(self, state: Mapping[str, int]) -> None:
        """Resumes from a saved position.

        The next loop finishes the interrupted epoch. It and all later epochs yield the same batches
        as the original run would have.

        Args:
          state: The result of `get_state()`, from the same dataset and options.
        """
        try:
            epoch, given, order, draws, *sizes = (operator.index(state[key]) for key in _STATE_KEYS)
        except (KeyError, TypeError, IndexError):
            raise DatasetError("set_state takes what get_state() returned.") from None
        if sizes != [self._batching.size, len(self._pipeline)] or not 0 <= given <= len(self):
            raise DatasetError(
                f"This state is for {sizes[1]:,} examples in batches of {sizes[0]}, but there are "
                f"{len(self._pipeline):,} in batches of {self._batching.size}. Call numpy_batches "
                "with the dataset and options of the run that saved it."
            )
        self._seeds, self._next_epoch, self._latest = Seeds(order, draws), epoch, None
        if given:
            self._current().given, self._is_begun = given, True

    def __getitem__(self, index: int) -> Arrays:
        """Returns a batch of the next epoch by its index, which is how Keras's `fit` reads."""
        number, pipeline = range(len(self))[operator.index(index)], self._pipeline
        pipeline.allow_any_order()
        epoch = self._seeds.epoch(self._next_epoch)
        return pipeline.finished(pipeline.parts_at(epoch, self._batching.positions(number)))

    @property
    def num_batches(self) -> int:
        return len(self)

    def on_epoch_begin(self) -> None:
        """Does nothing. Keras calls it before each epoch."""

    def on_epoch_end(self) -> None:
        """Moves on to the next epoch. Keras calls it after each epoch."""
        self._next_epoch, self._latest = self._next_epoch + 1, None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`fit` takes only a `PyDataset`, but to inherit from it would import TensorFlow."""
        keras = sys.modules.get("keras")
        return keras.utils.PyDataset if keras else NumpyBatches

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (), vars(self)


def _blank() -> NumpyBatches:
    return object.__new__(NumpyBatches)
