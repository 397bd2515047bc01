"""`diff`."""

from typing import Unpack

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.model.changes import Changes, compare
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.preparing import Dataset, is_built, open_dataset
from tfds_catsdogs.store import contents, differences
from tfds_catsdogs.store.dataset import StoredDataset


@spelled_out
def diff(old: Dataset, new: Dataset, **options: Unpack[OpenOptions]) -> Changes:
    """Compares two datasets, and returns which images, labels, splits and classes changed.

    Args:
      old: The earlier dataset: a builder, a source, a version folder in a catalog, or the name of a
        built dataset. A builder stands for the data that it had when you got it, even if the
        dataset was rebuilt since. `None` means the previous build of `new`.
      new: The later dataset, in any of the same forms. The other options are passed to `prepare`
        for each of the two that is a source.
      **options

    Returns:
      A dict of lists that can be saved as JSON. Images are identified by their `image/filename`.
      All the lists are empty if nothing changed.

      - `added`, `removed`: Images that are only in `new`, or only in `old`.
      - `changed`: Images that have the same name but different content.
      - `renamed`, `relabelled`, `moved`: A dict of `path`, `old` and `new` for each image whose
        name, label or split changed.
      - `classes`: A dict of `class`, `old` and `new` for each class whose id changed. The id is
        `None` in a dataset that lacks the class.
      - `trained_on`: Images that were in train and are now held out (in validation or test).

    Example:
      >>> fixed = prepare("pets/", fixes={"exclude": ["cat/1.jpg"]})
      >>> diff("pets/", fixed)["removed"]
      ['cat/1.jpg']
    """
    data_dir = options.get("data_dir")
    are_built = [is_built(side, data_dir) for side in (old, new) if side is not None]

    def opened(side: Dataset) -> StoredDataset:
        is_exempt = is_built(side, data_dir) and not all(are_built)
        return open_dataset(side, {"data_dir": data_dir} if is_exempt else options)

    after = opened(new)  # First, since building it may replace `old`.
    if isinstance(old, LocalBuilder) and old._opened_id not in (None, old._directory.build_id()):
        before = contents.of_replaced(old._directory, old._opened_id)
    elif old is not None:
        return differences.between(opened(old), after)
    elif after.directory:
        before = contents.of_replaced(after.directory)
    else:
        raise DatasetError(f"Name the version with which to compare {after.name}.")
    if listed := contents.listed(after.folder):
        return compare(before, listed)
    raise DatasetError(f"{after.name} was stored by an earlier release. Compare two that exist.")
