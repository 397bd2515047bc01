"""`class_weights`."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from tfds_catsdogs.adapter.described import Lender
from tfds_catsdogs.adapter.opening import warn_if_seed_splits
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.loading.classes import Classes, classes_of
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.loading.rows import stored_mask
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.model.samples import VOID
from tfds_catsdogs.preparing import Dataset, open_dataset
from tfds_catsdogs.store.dataset import Split, StoredDataset


@spelled_out
def class_weights(
    builder: Dataset | object,
    split: Split = "train",
    *,
    void_classes: Sequence[int | str] | int | str | None = None,
    **options: Unpack[OpenOptions],
) -> dict[int, float]:
    """Returns weights for `model.fit(class_weight=...)` that make every class count equally.

    The weights are scaled so that the average example (for masks, the average pixel) has a weight
    of 1. A class with no examples gets 1. If masks have void pixels, which the loss should ignore,
    or if padding may add some, the void id 255 gets a weight of 0.

    Args:
      builder: The dataset: a builder from `prepare`, a source that `prepare` accepts (such as a
        folder), or the name of a built dataset. The options from `class_names` on are passed to
        `prepare` when you give a source. You can also give a dataset from `keras_dataset`, whose
        split, class ids and void pixels are then used.
      split: The name of a split, or a TFDS slice such as `"train[:10%]"`.
      void_classes: The classes, by id or name, to treat as void in masks.
      **options

    Returns:
      A dict from class id to weight.

    Example:
      >>> class_weights("pets/")
      {0: 1.0, 1: 1.0}
    """
    if isinstance(builder, Lender):
        pipeline = builder._pipeline
        stored, reading = pipeline.decoded.stored, pipeline.loader.reading
        if options or void_classes is not None or split != "train":
            raise DatasetError("A dataset brings its own split and options. Give it alone.")
        if not isinstance(stored, StoredDataset) or not reading.label_mode:
            raise DatasetError(f"{stored.name} is read without labels, so it has none to weigh.")
        is_mask, split = reading.label_mode == "mask", pipeline.decoded.split
        return _weights(stored, split, reading.classes, is_mask, may_gain_void=True)
    stored = open_dataset(builder, options)
    warn_if_seed_splits("class_weights", stored, options)
    split, is_mask = stored.checked_split(split), stored.task.labels_pixels
    classes = classes_of(
        stored, split, Learnt.of(stored), is_mask=is_mask, void_classes=void_classes
    )
    return _weights(stored, split, classes, is_mask, may_gain_void=False)


def _weights(
    stored: StoredDataset, split: Split, classes: Classes, is_mask: bool, *, may_gain_void: bool
) -> dict[int, float]:
    if not stored.task.has_classes:
        raise DatasetError(f"{stored.name} is for {stored.task}, and has no classes to weigh.")
    every = (_pixel_counts if is_mask else _label_counts)(stored, split, classes)
    counts = every[: len(classes.names)]
    if not counts.any():
        raise DatasetError(f"{split} has no labels to weigh. Choose a labelled split.")
    even = counts.sum() / np.count_nonzero(counts)
    weights = {label: float(even / count) if count else 1.0 for label, count in enumerate(counts)}
    if is_mask and len(counts) <= VOID and (every[VOID] or classes.void or may_gain_void):
        weights[VOID] = 0.0  # Keras looks up every id, also one that the loss ignores.
    return weights


def _pixel_counts(stored: StoredDataset, split: Split, classes: Classes) -> np.ndarray:
    def counted(data: bytes) -> np.ndarray:
        return np.bincount(stored_mask(stored, stored.parse(data), classes).ravel(), minlength=256)

    counts = thread_map(counted, stored.serialized(split), len)
    return sum(
        progress(counts, "Counting pixels", stored.count(split), "masks"), np.zeros(256, int)
    )


def _label_counts(stored: StoredDataset, split: Split, classes: Classes) -> np.ndarray:
    own = np.zeros(len(stored.class_names), int)
    if isinstance(split, str) and split in stored.splits:
        own += stored.manifest.splits[split].class_counts
    else:
        for example in stored.examples(split):
            np.add.at(own, example.targets.labels, 1)
    return np.bincount(classes.ids, own, len(classes.names))
