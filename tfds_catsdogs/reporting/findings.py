"""`report`: the findings, as plain data."""

from typing import Unpack, cast

from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.preparing import Dataset, open_dataset
from tfds_catsdogs.reporting import statistics
from tfds_catsdogs.reporting.checks import CHECKS
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.reporting.evidence import Evidence
from tfds_catsdogs.store.dataset import StoredDataset


@spelled_out
def report(builder: Dataset = None, **options: Unpack[OpenOptions]) -> Report:
    """Returns what could spoil results from a dataset, as a dict that is ready for JSON.

    Args:
      builder: A builder, a source or the name of a built dataset. The options say how a source is
        built.
      **options

    Returns:
      Pictures go by their `image/filename`. The keys are:
        name, task, class_names, splits, notes, sizes, boxes, targets: What the dataset holds.
        labels_from, splits_from: Where the build found them.
        duplicates, exact_duplicates: Groups of near or identical copies.
        leaks, label_conflicts: Groups of copies that span splits, or differ in class.
        shared_names: Pictures in different splits that may be augmented from one photo.
        imbalance, missing_classes: Classes that are rare, or absent from a split.
        blank, dark, blurred, odd_sizes: Pictures to look at.
        skipped, repaired, ignored: The source's files, each with its reason.

    Example:
      >>> report("pets/")["leaks"]
      []
    """
    return findings(open_dataset(builder, options))


def findings(stored: StoredDataset) -> Report:
    evidence = Evidence(stored)
    pictures = evidence.pictures
    found = {
        "name": stored.name,
        "task": stored.task.name,
        "class_names": stored.class_names,
        "splits": statistics.split_counts(stored.manifest),
        "notes": list(stored.manifest.notes),
        **{key: check.find(evidence) for key, check in CHECKS.items()},
        "exact_duplicates": statistics.identical(pictures),
        "sizes": statistics.sizes(pictures),
        "boxes": statistics.box_statistics(pictures) if stored.task.has_objects else None,
        "targets": statistics.targets(stored.manifest),
        "labels_from": stored.manifest.labels_from,
        "splits_from": stored.manifest.splits_from,
    }
    return cast(Report, found)
