"""`to_numpy`, `numpy_batches` and `load_data`."""

from collections.abc import Iterator, Sequence
from typing import Protocol, Unpack

import numpy as np

from tfds_catsdogs.adapter import memory
from tfds_catsdogs.adapter.described import follows_like, model_of, steps_like
from tfds_catsdogs.adapter.reading import (
    Augment,
    Cache,
    Epochs,
    Readable,
    Worker,
    checked_batch_size,
    checked_epochs,
    checked_reading,
    opened,
    warn_if_seed_splits,
    worker_share,
)
from tfds_catsdogs.base.errors import DatasetError, TooLargeError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import notice, size_text
from tfds_catsdogs.model.options import AdapterOptions, BatchOptions, Normalize, ReadOptions
from tfds_catsdogs.preparing import Dataset
from tfds_catsdogs.store import leaks
from tfds_catsdogs.store.dataset import Split, StoredDataset

Arrays = tuple[np.ndarray | dict[str, np.ndarray], ...] | np.ndarray
"""Images, targets and any file names; the images alone if nothing else is asked for."""


class Batches(Protocol):
    """One epoch for each loop."""

    class_names: list[str]

    @property
    def file_paths(self) -> list[str]: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Arrays]: ...

    def __next__(self) -> Arrays: ...


_BATCH_SIZE = 32
_MEMORY_SHARE = 0.9


@spelled_out
@follows_like
def to_numpy(
    builder: Dataset,
    split: Split = "train",
    *,
    with_filenames: bool = False,
    normalize: Normalize | None = None,
    seed: int | None = None,
    like: object = None,
    **options: Unpack[AdapterOptions],
) -> Arrays:
    """Returns a split as `(images, targets)`. Arrays that would not fit in memory are refused.

    Args:
      builder: A builder, a source or the name of a built dataset. The options from `data_dir` on
        say how a source is built.
      split: A split's name, or any TFDS slice such as "train[:10%]".
      with_filenames: Add the file names as a last array.
      normalize: None gives uint8. The others are as in `keras_dataset`.
      seed: Acts as `split_seed`, with a warning, since in `keras_dataset` it only shuffles.
      like: As in `keras_dataset`.
      **options

    Example:
      >>> images, labels = to_numpy("pets/", "test", image_size=(28, 28))
      >>> images.shape[1:], images.dtype.name
      ((28, 28, 3), 'uint8')
    """
    stored, read = opened(builder, {**options, "seed": seed}, model_of(like))
    warn_if_seed_splits("to_numpy", stored, {**options, "seed": seed})
    return _arrays(stored, [split], read, normalize, with_filenames, steps_like(like, None))[0]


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
) -> Batches:
    """Like `to_numpy`, but one batch at a time, for any framework and for `model.fit`.

    The result has a length, and each loop over it is a new epoch. `next()` takes one batch.

    Args:
      builder: A builder, a source or the name of a built dataset. The options from `data_dir` on
        say how a source is built.
      split: A split's name, or any TFDS slice such as "train[:10%]".
      batch_size: The last batch may be smaller.
      with_filenames: Add the file names as a last array.
      normalize: None gives uint8. The others are as in `keras_dataset`.
      shuffle: Read in a random order.
      seed: The seed of that order. It never chooses the split; `split_seed` does.
      augment: As in `keras_dataset`.
      cache: As in `keras_dataset`. "auto" makes later epochs fast.
      worker: `(index, count)` or a `tf.distribute.InputContext`, for that worker's share alone.
      like: As in `keras_dataset`.
      **options

    Example:
      >>> images, labels = next(numpy_batches("pets/", image_size=(64, 64), batch_size=8))
      >>> images.shape
      (8, 64, 64, 3)
    """
    size = checked_batch_size(batch_size)
    stored, read = opened(builder, options, model_of(like))
    split = stored.checked_split(split)
    reading = checked_reading(stored, split, read, normalize)
    share = worker_share(stored, split, worker)
    epochs = checked_epochs(
        stored,
        share,
        options,
        batch_size=size,
        shuffle=shuffle,
        seed=seed,
        cache=cache,
        augment=steps_like(like, augment),
    )

    from tfds_catsdogs.adapter.numpy_epochs import NumpyBatches
    from tfds_catsdogs.adapter.pipeline import Pipeline

    pipeline = Pipeline(stored, share, reading, epochs, with_names=with_filenames)
    if isinstance(stored, StoredDataset):
        leaks.note_read(stored, [share])
    return NumpyBatches(pipeline, with_names=with_filenames)


@spelled_out
def load_data(
    source: Dataset = None,
    *,
    with_filenames: bool = False,
    normalize: Normalize | None = None,
    seed: int | None = None,
    **options: Unpack[AdapterOptions],
) -> tuple[Arrays, Arrays]:
    """Returns `(x_train, y_train), (x_test, y_test)`, like `keras.datasets`.

    For boxes it gives one label for each picture, unless `label_mode` says otherwise. Without a
    labelled test split it returns validation, or else the last 20% of train, and says so.

    Args:
      source: A source, a builder or the name of a built dataset. The options from `data_dir` on
        say how a source is built.
      with_filenames: Add the file names as a last array of each side.
      normalize: None gives uint8. The others are as in `keras_dataset`.
      seed: Acts as `split_seed`, where that is not given.
      **options

    Example:
      >>> (x_train, y_train), (x_test, y_test) = load_data("pets/", image_size=(28, 28))
      >>> x_train.shape[1:]
      (28, 28, 3)
    """
    stored, read = opened(source, {**options, "seed": seed})
    if not isinstance(stored, StoredDataset):
        raise DatasetError("labels=None makes no splits. Call to_numpy(source, labels=None).")
    if read["label_mode"] == "auto":
        read["label_mode"] = stored.task.simplest_label_mode
    train, test = _arrays(stored, _train_and_test(stored), read, normalize, with_filenames)
    return train, test


def _arrays(
    stored: Readable,
    splits: Sequence[Split],
    options: ReadOptions,
    normalize: Normalize | None,
    with_names: bool,
    steps: object = None,
) -> list[Arrays]:
    splits = [worker_share(stored, split, None) for split in splits]
    readings = [checked_reading(stored, split, options, normalize) for split in splits]

    import tensorflow as tf

    from tfds_catsdogs.adapter.decoding import explained
    from tfds_catsdogs.adapter.outputs import with_text
    from tfds_catsdogs.adapter.pipeline import Pipeline

    datasets = [
        Pipeline(
            stored, split, reading, Epochs(_BATCH_SIZE, augment=steps), with_names=with_names
        ).dataset
        for split, reading in zip(splits, readings, strict=True)
    ]
    specs = tf.nest.flatten(datasets[0].element_spec)
    example_bytes = sum(spec.shape[1:].num_elements() * spec.dtype.size for spec in specs)
    needed = example_bytes * sum(map(stored.count, splits))
    if needed > (room := memory.available_bytes()) * _MEMORY_SHARE:
        raise TooLargeError(
            f"The arrays would take {size_text(needed)} of memory, and {size_text(room)} is "
            "available. Use a smaller image_size, a slice such as 'train[:10%]', or read "
            "batch by batch with numpy_batches() or keras_dataset()."
        )
    if isinstance(stored, StoredDataset):
        leaks.note_read(stored, splits)
    results = []
    for dataset, split in zip(datasets, splits, strict=True):
        count = stored.count(split)
        wholes = [np.empty((count, *spec.shape[1:]), spec.dtype.as_numpy_dtype) for spec in specs]
        for number, batch in enumerate(explained(dataset, stored, split)):
            for whole, part in zip(wholes, tf.nest.flatten(batch), strict=True):
                whole[number * _BATCH_SIZE : (number + 1) * _BATCH_SIZE] = part
        parts = tf.nest.pack_sequence_as(dataset.element_spec, wholes)
        results.append(with_text(parts, with_names))
    return results


def _train_and_test(stored: StoredDataset) -> list[str]:
    statistics = stored.manifest.splits
    usable = [
        split
        for split, part in statistics.items()
        if not stored.task.may_be_unlabelled or part.unlabelled < part.examples
    ] or stored.splits
    held_out = [split for split in ("test", "validation") if split in usable]
    if "train" not in stored.splits:
        raise DatasetError(
            f"{stored.name} has no train split, only {', '.join(stored.splits)}. Read those with "
            "to_numpy(builder, split)."
        )
    if held_out:
        if held_out[0] != "test":
            notice("There is no labelled test split, so validation is returned in its place.")
        return ["train", held_out[0]]
    notice(
        "There is no labelled test split, so the last 20% of train is returned in its place. "
        "splits={'train': 0.8, 'test': 0.2} makes a stratified one."
    )
    return ["train[:80%]", "train[80%:]"]
