"""`to_numpy` and `load_data`."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from tfds_catsdogs.adapter.described import follows_like
from tfds_catsdogs.adapter.opening import Opened, opened, pipeline_of, warn_if_seed_splits
from tfds_catsdogs.adapter.pipeline import Arrays, Pipeline
from tfds_catsdogs.base.errors import DatasetError, TooLargeError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import notice, size_text
from tfds_catsdogs.loading import memory
from tfds_catsdogs.loading.outputs import flattened, map_arrays
from tfds_catsdogs.model.options import AdapterOptions, Normalize
from tfds_catsdogs.preparing import Dataset
from tfds_catsdogs.store import leaks
from tfds_catsdogs.store.dataset import Split, StoredDataset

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
    """Loads a whole split into memory as NumPy arrays.

    For a split that is too large for memory, use `numpy_batches`.

    Args:
      builder: The dataset: a builder from `prepare`, a source that `prepare` accepts (such as a
        folder), or the name of a built dataset. The options from `data_dir` on are passed to
        `prepare` when you give a source.
      split: The name of a split, or a TFDS slice such as `"train[:10%]"`.
      with_filenames: Whether to return the file names too, as a last array.
      normalize: How to scale the pixel values, such as `"unit"` for floats from 0 to 1. `None`
        returns uint8. `keras_dataset` lists all the choices.
      seed: Prefer `split_seed`. Here `seed` also chooses how a source is split, and gives a
        warning, because in `keras_dataset` the same name only controls shuffling.
      like: A dataset, or a file from `save_preprocessing`, whose preprocessing and class ids to
        reuse. See `keras_dataset`.
      **options

    Returns:
      `(images, targets)`. The images have the shape `(count, height, width, channels)`, and
      `label_mode` sets the form of the targets.

    Raises:
      DatasetError: If the arrays would not fit in memory, or if the images differ in size and you
        gave no `image_size`.

    Example:
      >>> images, labels = to_numpy("pets/", "test", image_size=(28, 28))
      >>> images.shape[1:], images.dtype.name
      ((28, 28, 3), 'uint8')
    """
    source = opened(builder, {**options, "seed": seed}, like)
    warn_if_seed_splits("to_numpy", source.stored, {**options, "seed": seed})
    return _arrays(source, [split], normalize, with_filenames)[0]


@spelled_out
def load_data(
    source: Dataset = None,
    *,
    with_filenames: bool = False,
    normalize: Normalize | None = None,
    seed: int | None = None,
    **options: Unpack[AdapterOptions],
) -> tuple[Arrays, Arrays]:
    """Loads the train and test splits as NumPy arrays, in the style of `keras.datasets`.

    If there is no labelled test split, the validation split is returned in its place, or else the
    last 20% of train. A notice tells you when that happens. A dataset with boxes gives one class
    label for each image, unless you pass `label_mode="boxes"`.

    Args:
      source: The dataset: a builder from `prepare`, a source that `prepare` accepts (such as a
        folder), or the name of a built dataset. The options from `data_dir` on are passed to
        `prepare` when you give a source.
      with_filenames: Whether to add the file names to each of the two tuples, as a last array.
      normalize: How to scale the pixel values, such as `"unit"` for floats from 0 to 1. `None`
        returns uint8. `keras_dataset` lists all the choices.
      seed: Another name for `split_seed`. It is used if `split_seed` is not given.
      **options

    Returns:
      `(x_train, y_train), (x_test, y_test)`.

    Example:
      >>> (x_train, y_train), (x_test, y_test) = load_data("pets/", image_size=(28, 28))
      >>> x_train.shape[1:]
      (28, 28, 3)
    """
    found = opened(source, {**options, "seed": seed})
    stored, read = found.stored, found.read
    if not isinstance(stored, StoredDataset):
        raise DatasetError("labels=None makes no splits. Call to_numpy(source, labels=None).")
    if read["label_mode"] == "auto":
        read["label_mode"] = stored.task.simplest_label_mode
    train, test = _arrays(found, _train_and_test(stored), normalize, with_filenames)
    return train, test


def _arrays(
    source: Opened, splits: Sequence[Split], normalize: Normalize | None, with_names: bool
) -> list[Arrays]:
    pipelines = [
        pipeline_of(source, split, normalize=normalize, augment=None, with_names=with_names)
        for split in splits
    ]
    firsts = [pipeline.finished(pipeline.first()) for pipeline in pipelines]
    needed = sum(
        len(pipeline) * sum(array.nbytes for array in flattened(first))
        for pipeline, first in zip(pipelines, firsts, strict=True)
    )
    if needed > (room := memory.available_bytes()) * _MEMORY_SHARE:
        raise TooLargeError(
            f"The arrays would take {size_text(needed)} of memory, and {size_text(room)} is "
            "available. Use a smaller image_size, a slice such as 'train[:10%]', or read "
            "batch by batch with numpy_batches() or keras_dataset()."
        )
    if isinstance(source.stored, StoredDataset):
        leaks.note_read(source.stored, [pipeline.decoded.split for pipeline in pipelines])
    return list(map(_whole, pipelines, firsts))


def _whole(pipeline: Pipeline, first: Arrays) -> Arrays:
    def room_for(one: np.ndarray) -> np.ndarray:
        is_text = one.dtype.kind == "U"  # Whose type depends on the longest.
        return np.empty((len(pipeline), *one.shape[1:]), object if is_text else one.dtype)

    wholes, batching = map_arrays(room_for, first), pipeline.batching(_BATCH_SIZE)
    for number, batch in enumerate(pipeline.epoch(pipeline.seeds.epoch(0), batching)):
        for whole, part in zip(flattened(wholes), flattened(batch), strict=True):
            whole[number * _BATCH_SIZE : (number + 1) * _BATCH_SIZE] = part
    return map_arrays(lambda whole: whole.astype(str) if whole.dtype == object else whole, wholes)


def _train_and_test(stored: StoredDataset) -> list[str]:
    usable = stored.labelled_splits or stored.splits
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
