"""`keras_dataset`."""

import re
from typing import Unpack

from etils import epy

from tfds_catsdogs.adapter import folds
from tfds_catsdogs.adapter.reading import (
    Augment,
    Cache,
    Worker,
    checked_batch_size,
    checked_epochs,
    checked_reading,
    opened,
    worker_share,
)
from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.model.options import BatchOptions, Normalize
from tfds_catsdogs.preparing import Dataset
from tfds_catsdogs.store import leaks
from tfds_catsdogs.store.dataset import Split

with epy.lazy_imports():
    import tensorflow as tf


# tf.distribute shares out batches by position, so all its workers must shuffle alike. Nothing
# shows whether a dataset will be distributed.
_COMMON_SEED = 1_234_567
_KERAS_SIZE = (256, 256)
_LARGEST_IMPLIED_SIDE = 1024


@spelled_out
def keras_dataset(
    builder: Dataset,
    split: Split = "train",
    *,
    batch_size: int | None = 32,
    normalize: Normalize | None = "unit",
    shuffle: bool | None = None,
    seed: int | None = None,
    augment: Augment | None = None,
    cache: Cache = "auto",
    worker: Worker | None = None,
    **options: Unpack[BatchOptions],
) -> "tf.data.Dataset":
    """Returns a `tf.data.Dataset` for `model.fit`, with `class_names` and `target_names`.

    Without `image_size`, pictures that differ in size, or that pass 1,024 pixels a side and were
    not resized by the build, come out at Keras's 256 x 256.

    Args:
      builder: A builder, a source or the name of a built dataset. The options from `data_dir` on
        say how a source is built.
      split: A split's name, or any TFDS slice such as "train[:10%]".
      batch_size: None gives single examples. The last batch may be smaller.
      normalize: "unit" gives 0..1, "centered" -0.5..0.5 and "symmetric" -1..1; "standardize" uses
        each picture's mean and deviation, and "imagenet" ImageNet's. None gives uint8.
      shuffle: A new order for every epoch. Default: for train, except a held-out fold.
      seed: The seed of that order, and of augmentation. It never chooses the split; `split_seed`
        does. Without it the orders still follow `keras.utils.set_random_seed`, and are
        otherwise the same in every run.
      augment: Keras layers, which boxes, masks and keypoints follow; then any callables of
        `(images)` or `(images, targets)`, which get normalised batches.
      cache: Where the first epoch keeps the resized pixels. "auto" takes memory if half of it
        suffices, else the disk. False decodes in every epoch.
      worker: `(index, count)` or a `tf.distribute.InputContext`, for that worker's share alone.
      **options

    Example:
      >>> train = keras_dataset("pets/", "train", image_size=(128, 128))
      >>> train.class_names
      ['cat', 'dog']
    """
    choice("shuffle", shuffle, [None, True, False])
    size = 1 if batch_size is None else checked_batch_size(batch_size)
    stored, read = opened(builder, options)
    if read["image_size"] is None:
        common = stored.manifest.common_size
        is_usable = common and (stored.shape[0] or max(common) <= _LARGEST_IMPLIED_SIDE)
        read["image_size"] = common if is_usable else _KERAS_SIZE
    split = stored.checked_split(split)
    reading = checked_reading(stored, split, read, normalize)
    if shuffle is None:
        is_held_out = any(split == fold for _, fold in folds.pairs(stored.manifest))
        shuffle = bool(re.search(r"\btrain\b", str(split))) and not is_held_out
    share = worker_share(stored, split, worker)
    epochs = checked_epochs(
        stored,
        share,
        options,
        batch_size=size,
        shuffle=shuffle,
        seed=seed,
        order_seed=_COMMON_SEED if worker is None else None,
        cache=cache,
        augment=augment,
    )

    from tfds_catsdogs.adapter.pipeline import Pipeline

    dataset = Pipeline(stored, share, reading, epochs).dataset
    if batch_size is None:
        count = stored.count(share)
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
    dataset.target_names = list(stored.manifest.target_names)
    leaks.note_read(stored, [share])
    return dataset
