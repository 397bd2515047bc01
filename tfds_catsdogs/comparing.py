"""`diff`."""

from typing import Unpack

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.model.changes import Changes, compare
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.preparing import Dataset, is_built, open_dataset
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import StoredDataset


@spelled_out
def diff(old: Dataset, new: Dataset, **options: Unpack[OpenOptions]) -> Changes:
    """Returns what changed from one dataset to another, as a dict that is ready for JSON.

    Args:
      old: A builder, a source, a catalog entry or the name of a built dataset. A builder may have
        been rebuilt since. None is the build that `new` replaced.
      new: Likewise. The options say how each source is built.
      **options

    Returns:
      Lists, in which images go by their `image/filename`. All are empty if nothing changed.
        added, removed: Images that only one side has.
        changed: Those with the same name and other content.
        renamed, relabelled, moved: `{"path", "old", "new"}`, with names, labels or splits.
        classes: `{"class", "old", "new"}`, with ids, or None on the side that lacks the class.
        trained_on: Held-out images that were in train before.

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
        return contents.between(opened(old), after)
    elif after.directory:
        before = contents.of_replaced(after.directory)
    else:
        raise DatasetError(f"Name the version with which to compare {after.name}.")
    if listed := contents.listed(after.folder):
        return compare(before, listed)
    raise DatasetError(f"{after.name} was stored by an earlier release. Compare two that exist.")
