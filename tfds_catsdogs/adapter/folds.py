"""`folds`."""

import itertools
from typing import Unpack

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.preparing import Dataset, open_dataset
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.rows import is_in_listed_order


@spelled_out
def folds(builder: Dataset, **options: Unpack[OpenOptions]) -> list[tuple[str, str]]:
    """Returns the splits for k-fold cross-validation of a dataset that was built with `folds=k`.

    Args:
      builder: The dataset: a builder from `prepare`, a source that `prepare` accepts (such as a
        folder), or the name of a built dataset. The other options are passed to `prepare` when you
        give a source.
      **options

    Returns:
      One `(train, validation)` pair for each fold. Both are TFDS slices of the train split, so you
      can pass them as `split` to any function here, or to plain TFDS. By default, `keras_dataset`
      shuffles the first and not the second.

    Raises:
      DatasetError: If the dataset was built without `folds`.

    Example:
      >>> folds(prepare("pets/", folds=4))[1]
      ('train[:4]+train[8:]', 'train[4:8]')
    """
    stored = open_dataset(builder, options)
    if not stored.manifest.folds:
        raise DatasetError(f"{stored.name} has no folds. Build it with folds=5.")
    if (listed := contents.listed(stored.folder)) and not is_in_listed_order(stored, listed):
        raise stored.damaged(f"The records of {stored.name} do not lie fold by fold")
    return pairs(stored.manifest)


def pairs(manifest: Manifest) -> list[tuple[str, str]]:
    """Only held-out sides name both ends, which tells them apart when there are two folds."""
    ends = [0, *itertools.accumulate(manifest.folds)]
    return [
        (
            "+".join([f"train[:{start}]"] * (start > 0) + [f"train[{end}:]"] * (end < ends[-1])),
            f"train[{start}:{end}]",
        )
        for start, end in itertools.pairwise(ends)
    ]
