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
    """Returns a split as a batched `tf.data.Dataset` that is ready for `model.fit`.

    Without `image_size`, images keep their size if they all have the same one. They are resized to
    256 x 256, as in Keras, if their sizes differ, or if a side is over 1,024 pixels and the dataset
    was built without `image_size`.

    Args:
      builder: The dataset: a builder from `prepare`, a source that `prepare` accepts (such as a
        folder), or the name of a built dataset. The options from `data_dir` on are passed to
        `prepare` when you give a source.
      split: The name of a split, or a TFDS slice such as `"train[:10%]"`.
      batch_size: The number of examples in a batch; the last batch may be smaller. `None` yields
        single examples.
      normalize: How to scale the pixel values. `"unit"` gives 0 to 1, `"pixels"` 0 to 255,
        `"centered"` -0.5 to 0.5, and `"symmetric"` -1 to 1. `"standardize"` uses the mean and
        standard deviation of each image, and `"imagenet"` those of ImageNet. You can also give your
        own `(mean, std)`, on a scale of 0 to 1. `None` returns uint8.
      shuffle: Whether to read the examples in a new order in every epoch. Default: only the train
        split is shuffled, but not a validation fold from `folds`.
      seed: The seed for shuffling and augmentation. It does not affect which images are in which
        split; `split_seed` does that. Without a seed, the order follows
        `keras.utils.set_random_seed` if you called it, and is otherwise the same in every run.
      augment: One augmentation step or a list of them: Keras layers, Albumentations transforms and
        `per_example` functions. Layers and transforms move boxes, masks and keypoints along with
        the image. The list may end with TensorFlow functions of `(images)` or `(images, targets)`,
        which receive normalised batches.
      cache: Where to keep the resized images after the first epoch: `"memory"` or `"disk"`.
        `"auto"` uses memory if they fit in half of it, and otherwise the disk. `False` decodes the
        images again in every epoch.
      worker: For distributed training, `(index, count)` or a `tf.distribute.InputContext`. Only the
        part of the split that belongs to this worker is read.
      like: A dataset from `keras_dataset`, `numpy_batches` or `data_source`, or a file from
        `save_preprocessing`. Its image size, colour mode, normalisation and class ids are reused,
        but its augmentation is not. Use it to read test images exactly as the training images were
        read. With `labels=None`, it reads a folder of new, unlabelled images that way, in the
        natural order of their names.
      **options

    Returns:
      A `tf.data.Dataset` of `(images, targets)`. Its attribute `class_names` lists the classes by
      id, and `target_names` names the values of a regression. If it is not shuffled, `file_paths`
      lists the images in the order of the output of `model.predict`.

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
