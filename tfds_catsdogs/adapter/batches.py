"""`keras_dataset`."""

import re
from typing import Unpack

from etils import epy

from tfds_catsdogs.adapter import folds
from tfds_catsdogs.adapter.described import described, follows_like, model_of, steps_like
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
from tfds_catsdogs.store.dataset import Split, StoredDataset

with epy.lazy_imports():
    import tensorflow as tf


# tf.distribute shares out batches by position, so all its workers must shuffle alike. Nothing
# shows whether a dataset will be distributed.
_COMMON_SEED = 1_234_567
_KERAS_SIZE = (256, 256)
_LARGEST_IMPLIED_SIDE = 1024


@spelled_out
@follows_like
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
    like: object = None,
    **options: Unpack[BatchOptions],
) -> "tf.data.Dataset":
    """Returns a `tf.data.Dataset` for `model.fit`, with `class_names` and `target_names`.

    Unless it is shuffled it has `file_paths`, in the order of `model.predict`.

    Without `image_size`, pictures that differ in size, or that pass 1,024 pixels a side and were
    not resized by the build, come out at Keras's 256 x 256.

    Args:
      builder: A builder, a source or the name of a built dataset. The options from `data_dir` on
        say how a source is built.
      split: A split's name, or any TFDS slice such as "train[:10%]".
      batch_size: None gives single examples. The last batch may be smaller.
      normalize: "unit" gives 0..1, "pixels" 0..255, "centered" -0.5..0.5 and "symmetric" -1..1.
        "standardize" uses each picture's mean and deviation, "imagenet" ImageNet's, and
        `(mean, deviation)` your own, on 0..1. None gives uint8.
      shuffle: A new order for every epoch. Default: for train, except a held-out fold.
      seed: The seed of that order, and of augmentation. It never chooses the split; `split_seed`
        does. Without it the orders still follow `keras.utils.set_random_seed`, and are
        otherwise the same in every run.
      augment: Keras layers, which boxes, masks and keypoints follow; then any callables of
        `(images)` or `(images, targets)`, which get normalised batches.
      cache: Where the first epoch keeps the resized pixels. "auto" takes memory if half of it
        suffices, else the disk. False decodes in every epoch.
      worker: `(index, count)` or a `tf.distribute.InputContext`, for that worker's share alone.
      like: A result of `keras_dataset` or `numpy_batches`, whose size, colours and normalisation
        are taken, without its augmentation. With `labels=None`, new pictures are converted as its
        own were, and come in natural order.
      **options

    Example:
      >>> train = keras_dataset("pets/", "train", image_size=(128, 128))
      >>> train.class_names
      ['cat', 'dog']
    """
    choice("shuffle", shuffle, [None, True, False])
    size = 1 if batch_size is None else checked_batch_size(batch_size)
    stored, read = opened(builder, options, model_of(like))
    if read["image_size"] is None:
        common = stored.common_size
        is_usable = common and (stored.shape[0] or max(common) <= _LARGEST_IMPLIED_SIDE)
        read["image_size"] = common if is_usable else _KERAS_SIZE
    split = stored.checked_split(split)
    reading = checked_reading(stored, split, read, normalize)
    if shuffle is None:
        pairs = folds.pairs(stored.manifest) if isinstance(stored, StoredDataset) else []
        is_held_out = any(split == fold for _, fold in pairs)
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
        augment=steps_like(like, augment),
    )

    from tfds_catsdogs.adapter.pipeline import Pipeline

    pipeline = Pipeline(stored, share, reading, epochs)
    dataset = pipeline.dataset
    if batch_size is None:
        count = stored.count(share)
        dataset = dataset.unbatch().apply(tf.data.experimental.assert_cardinality(count))
    # A cached pipeline has no files for tf.distribute to share out.
    policy = tf.data.experimental.AutoShardPolicy
    settings = tf.data.Options()
    settings.experimental_distribute.auto_shard_policy = (
        policy.DATA if worker is None else policy.OFF
    )
    if isinstance(stored, StoredDataset):
        leaks.note_read(stored, [share])
    return described(dataset.with_options(settings), pipeline)
