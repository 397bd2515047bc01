"""`to_numpy`, `numpy_batches` and `load_data`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from tfds_catsdogs.adapter import memory
from tfds_catsdogs.adapter.options import checked_batch_size, opened, reading, worker_share
from tfds_catsdogs.core.errors import DatasetError, TooLargeError
from tfds_catsdogs.core.messages import notice, size_text
from tfds_catsdogs.core.samples import Task
from tfds_catsdogs.core.stored import Stored

_BATCH_SIZE = 32
_MEMORY_SHARE = 0.9
_READING_DEFAULTS = {
    "color_mode": None,
    "interpolation": "bilinear",
    "crop_to_aspect_ratio": False,
    "pad_to_aspect_ratio": False,
    "label_mode": "auto",
    "normalize": None,
    "bounding_box_format": "yxyx",
    "max_boxes": None,
    "fast_decode": True,
}


class _Reader:
    """Separates the options of reading from those of building."""

    def __init__(self, builder: Any, image_size: Any, given: dict[str, Any]) -> None:
        self.settings = {key: given.pop(key, usual) for key, usual in _READING_DEFAULTS.items()}
        self.stored = opened(builder, image_size, given)
        self.settings["image_size"] = self.stored.common_size if image_size is None else image_size

    def dataset(self, split: Any, batch_size: int, worker: Any = None, **how: Any) -> Any:
        split = self.stored.checked_split(split)
        checked = reading(self.stored, split, **self.settings)
        share = worker_share(self.stored, split, worker)

        from tfds_catsdogs.adapter.pipeline import pipeline

        return pipeline(self.stored, share, checked, batch_size, **how)

    def arrays(self, splits: list[Any], with_names: bool) -> list[Any]:
        import tensorflow as tf

        datasets = [self.dataset(split, _BATCH_SIZE, with_names=with_names) for split in splits]
        counts = [
            self.stored.info.splits[self.stored.checked_split(s)].num_examples for s in splits
        ]
        specs = tf.nest.flatten(datasets[0].element_spec)
        needed = sum(counts) * sum(
            spec.shape[1:].num_elements() * spec.dtype.size for spec in specs
        )
        if needed > (room := memory.available_bytes()) * _MEMORY_SHARE:
            raise TooLargeError(
                f"The arrays would take {size_text(needed)} of memory, and {size_text(room)} is "
                "available. Use a smaller image_size, a slice such as 'train[:10%]', or read "
                "batch by batch with numpy_batches() or keras_dataset()."
            )
        results = []
        for dataset, count in zip(datasets, counts, strict=True):
            specs = tf.nest.flatten(dataset.element_spec)
            wholes = [
                np.empty((count, *spec.shape[1:]), spec.dtype.as_numpy_dtype) for spec in specs
            ]
            for number, batch in enumerate(tfds.as_numpy(dataset)):
                for whole, part in zip(wholes, tf.nest.flatten(batch), strict=True):
                    whole[number * _BATCH_SIZE : (number + 1) * _BATCH_SIZE] = part
            results.append(
                _with_text(tf.nest.pack_sequence_as(dataset.element_spec, wholes), with_names)
            )
        return results


def _with_text(parts: Any, with_names: bool) -> Any:
    return (*parts[:-1], np.array([name.decode() for name in parts[-1]])) if with_names else parts


def to_numpy(
    builder: Any,
    split: Any = "train",
    *,
    image_size: tuple[int, int] | None = None,
    with_filenames: bool = False,
    **options: Any,
) -> Any:
    """Returns a split as `(images, labels)`, followed by the file names if they are asked for.

    Images are uint8 unless `normalize` is given. `options` are the picture and label options of
    `keras_dataset`, and build options when `builder` is a source.
    """
    return _Reader(builder, image_size, options).arrays([split], with_filenames)[0]


def numpy_batches(
    builder: Any,
    split: Any = "train",
    *,
    image_size: tuple[int, int] | None = None,
    batch_size: int = 32,
    with_filenames: bool = False,
    shuffle: bool = False,
    seed: int | None = None,
    worker: Any = None,
    **options: Any,
) -> Iterator[Any]:
    """Like `to_numpy`, but one batch at a time, for data that does not fit in memory."""
    dataset = _Reader(builder, image_size, options).dataset(
        split,
        checked_batch_size(batch_size),
        worker,
        shuffle=shuffle,
        seed=seed,
        with_names=with_filenames,
    )
    return (_with_text(batch, with_filenames) for batch in tfds.as_numpy(dataset))


def load_data(
    source: Any = None,
    *,
    image_size: tuple[int, int] | None = None,
    with_filenames: bool = False,
    **options: Any,
) -> tuple[Any, Any]:
    """Returns `(x_train, y_train), (x_test, y_test)`, like `keras.datasets`.

    It takes the options of `to_numpy`. For boxes it gives one label for each picture, unless
    `label_mode` says otherwise.
    """
    reader = _Reader(source, image_size, options)
    if reader.settings["label_mode"] == "auto" and reader.stored.task == Task.DETECTION:
        reader.settings["label_mode"] = "int"
    train, test = reader.arrays(_train_and_test(reader.stored), with_filenames)
    return train, test


def _train_and_test(stored: Stored) -> list[str]:
    statistics = stored.manifest["splits"]
    usable = [
        split
        for split, part in statistics.items()
        if stored.task != Task.CLASSIFICATION or part["unlabelled"] < part["examples"]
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
