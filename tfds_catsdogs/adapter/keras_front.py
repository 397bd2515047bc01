"""`keras_dataset`."""

import re
from typing import Unpack

from etils import epy

from tfds_catsdogs.adapter import folds, tf_data
from tfds_catsdogs.adapter.described import follows_like
from tfds_catsdogs.adapter.opening import COMMON_SEED, Augment, Worker, opened, pipeline_of
from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.loading.cache import Cache
from tfds_catsdogs.model.options import BatchOptions, Normalize
from tfds_catsdogs.preparing import Dataset
from tfds_catsdogs.store.dataset import Split, StoredDataset

with epy.lazy_imports():
    import tensorflow as tf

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

    Without `image_size`, images that differ in size, or that pass 1,024 pixels a side and were
    not resized by the build, come out at Keras's 256 x 256.

    Args:
      builder: A builder, a source or the name of a built dataset. The options from `data_dir` on
        say how a source is built.
      split: A split's name, or any TFDS slice such as "train[:10%]".
      batch_size: None gives single examples. The last batch may be smaller.
      normalize: "unit" gives 0..1, "pixels" 0..255, "centered" -0.5..0.5 and "symmetric" -1..1.
        "standardize" uses each image's mean and deviation, "imagenet" ImageNet's, and
        `(mean, deviation)` your own, on 0..1. None gives uint8.
      shuffle: A new order for every epoch. Default: for train, except a held-out fold.
      seed: The seed of that order, and of augmentation. It never chooses the split; `split_seed`
        does. Without it the orders still follow `keras.utils.set_random_seed`, and are
        otherwise the same in every run.
      augment: Keras layers and transforms of Albumentations, which boxes, masks and keypoints
        follow, and `per_example` functions. After them, any TensorFlow functions of `(images)` or
        `(images, targets)`, which get normalised batches.
      cache: Where the first epoch keeps the resized pixels. "auto" takes memory if half of it
        suffices, else the disk. False decodes in every epoch.
      worker: `(index, count)` or a `tf.distribute.InputContext`, for that worker's share alone.
      like: A result of `keras_dataset`, `numpy_batches` or `data_source`, or the file of
        `save_preprocessing`. Its size, colours, normalisation and class ids are taken, without its
        augmentation. With `labels=None`, new images are converted as its own were, and come in
        natural order.
      **options

    Example:
      >>> train = keras_dataset("pets/", "train", image_size=(128, 128))
      >>> train.class_names
      ['cat', 'dog']
    """
    choice("shuffle", shuffle, [None, True, False])
    source = opened(builder, options, like)
    stored, common = source.stored, source.stored.common_size
    is_usable = common and (stored.shape[0] or max(common) <= _LARGEST_IMPLIED_SIDE)
    split = stored.checked_split(split)
    if shuffle is None:
        pairs = folds.pairs(stored.manifest) if isinstance(stored, StoredDataset) else []
        is_held_out = any(split == fold for _, fold in pairs)
        shuffle = bool(re.search(r"\btrain\b", str(split))) and not is_held_out
    pipeline = pipeline_of(
        source,
        split,
        normalize=normalize,
        augment=augment,
        shuffle=shuffle,
        seed=seed,
        unseeded_order=COMMON_SEED,
        cache=cache,
        worker=worker,
        batch_size=1 if batch_size is None else batch_size,
        default_size=None if is_usable or like else _KERAS_SIZE,
    )
    drop_remainder = options.get("drop_remainder", False)
    return tf_data.dataset_of(pipeline, batch_size, drop_remainder, is_share=worker is not None)
