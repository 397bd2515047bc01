"""`keras_dataset` and `class_weights`."""

import re
from typing import Any

import numpy as np

from tfds_catsdogs.adapter import options
from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.options import choice
from tfds_catsdogs.core.samples import Task
from tfds_catsdogs.preparing import open_dataset

_KERAS_SIZE = (256, 256)
_LARGEST_IMPLIED_SIDE = 1024


def keras_dataset(
    builder: Any,
    split: Any = "train",
    *,
    image_size: tuple[int, int] | None = None,
    batch_size: int | None = 32,
    color_mode: str | None = None,
    interpolation: str = "bilinear",
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    label_mode: str | None = "auto",
    normalize: str | None = "unit",
    shuffle: bool | None = None,
    seed: int | None = None,
    augment: Any = None,
    cache: str | bool = "auto",
    bounding_box_format: str = "yxyx",
    max_boxes: int | None = None,
    fast_decode: bool = True,
    worker: Any = None,
    **build_options: Any,
) -> Any:
    """Returns a `tf.data.Dataset` for `model.fit`, with a `class_names` attribute.

    `builder` is a builder, a source or the name of a built dataset. With a source,
    `build_options` go to `prepare`. docs/options.md explains every option.
    """
    cache = "auto" if cache is True else choice("cache", cache, ["auto", "memory", "disk", False])
    choice("shuffle", shuffle, [None, True, False])
    size = 1 if batch_size is None else options.checked_batch_size(batch_size)
    stored = options.opened(builder, image_size, build_options)
    if image_size is None:
        common = stored.common_size
        is_usable = common and (stored.shape[0] or max(common) <= _LARGEST_IMPLIED_SIDE)
        image_size = common if is_usable else _KERAS_SIZE
    split = stored.checked_split(split)
    reading = options.reading(
        stored,
        split,
        image_size=image_size,
        color_mode=color_mode,
        interpolation=interpolation,
        crop_to_aspect_ratio=crop_to_aspect_ratio,
        pad_to_aspect_ratio=pad_to_aspect_ratio,
        label_mode=label_mode,
        normalize=normalize,
        bounding_box_format=bounding_box_format,
        max_boxes=max_boxes,
        fast_decode=fast_decode,
    )
    if shuffle is None:
        shuffle = bool(re.search(r"\btrain\b", str(split)))
    share = options.worker_share(stored, split, worker)

    import tensorflow as tf

    from tfds_catsdogs.adapter.pipeline import pipeline

    dataset = pipeline(
        stored, share, reading, size, shuffle=shuffle, seed=seed, cache=cache, augment=augment
    )
    if batch_size is None:
        count = stored.info.splits[share].num_examples
        dataset = dataset.unbatch().apply(tf.data.experimental.assert_cardinality(count))
    # A cached pipeline has no files for tf.distribute to share out.
    policy = tf.data.experimental.AutoShardPolicy
    settings = tf.data.Options()
    settings.experimental_distribute.auto_shard_policy = (
        policy.DATA if worker is None else policy.OFF
    )
    dataset = dataset.with_options(settings)
    has_background = reading.label_mode == "mask" and stored.task.has_objects
    dataset.class_names = ["background"] * has_background + stored.class_names
    return dataset


def class_weights(builder: Any, split: Any = "train", **build_options: Any) -> dict[int, float]:
    """Weights for `fit(class_weight=...)` that make every class count equally.

    The mean weight of an example is 1. A class without examples gets 1.
    """
    stored = open_dataset(builder, build_options)
    split = stored.checked_split(split)
    if stored.task == Task.SEMANTIC_SEGMENTATION:
        counts = sum(
            np.bincount(example.masks()[0].ravel(), minlength=len(stored.class_names))
            for example in stored.examples(split)
        )
    elif isinstance(split, str) and split in stored.splits:
        counts = np.array(stored.manifest["splits"][split]["class_counts"])
    else:
        labels = [label for example in stored.examples(split) for label in example.labels()]
        counts = np.bincount(np.array(labels, int), minlength=len(stored.class_names))
    counts = np.asarray(counts)
    if not counts.any():
        raise DatasetError(f"{split} has no labels to weigh. Choose a labelled split.")
    even = counts.sum() / np.count_nonzero(counts)
    return {label: float(even / count) if count else 1.0 for label, count in enumerate(counts)}
