"""`class_weights`."""

from typing import Unpack

import numpy as np

from tfds_catsdogs.adapter.reading import warn_if_seed_splits
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.preparing import Dataset, open_dataset
from tfds_catsdogs.store.dataset import Split


@spelled_out
def class_weights(
    builder: Dataset, split: Split = "train", **options: Unpack[OpenOptions]
) -> dict[int, float]:
    """Returns weights for `fit(class_weight=...)` that make every class count equally.

    The mean weight of an example, or for masks of a pixel, is 1. A class without any gets 1.

    Args:
      builder: A builder, a source or the name of a built dataset. The options say how a source is
        built.
      split: A split's name, or any TFDS slice such as "train[:10%]".
      **options

    Example:
      >>> class_weights("pets/")
      {0: 1.0, 1: 1.0}
    """
    stored = open_dataset(builder, options)
    warn_if_seed_splits("class_weights", stored, options)
    split = stored.checked_split(split)
    if not stored.task.has_classes:
        raise DatasetError(f"{stored.name} is for {stored.task}, and has no classes to weigh.")
    counts = np.zeros(len(stored.class_names), int)
    if isinstance(split, str) and split in stored.splits and not stored.task.labels_pixels:
        counts += stored.manifest.splits[split].class_counts
    else:
        for example in stored.examples(split):
            np.add.at(counts, example.targets.labels, example.targets.amounts or 1)
    if not counts.any():
        raise DatasetError(f"{split} has no labels to weigh. Choose a labelled split.")
    even = counts.sum() / np.count_nonzero(counts)
    return {label: float(even / count) if count else 1.0 for label, count in enumerate(counts)}
