"""What is known of a split's examples without reading them, by their number in it."""

import itertools
import math
from typing import NamedTuple

from tfds_catsdogs.base.messages import warn
from tfds_catsdogs.imaging.images import MOST_DECODABLE_PIXELS
from tfds_catsdogs.model.changes import Contents, Row
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import Split, StoredDataset

_SAMPLED = 8


def is_in_listed_order(stored: StoredDataset, listed: Contents) -> bool:
    """False for what earlier releases built on Beam with TFDS's `nondeterministic_order`."""
    split = max(stored.splits, key=stored.count)
    read = itertools.islice(stored.examples(split), _SAMPLED)
    names = (row.name for row in listed.rows if row.split == split)
    return all(example.name == name for example, name in zip(read, names, strict=False))


class Listed(NamedTuple):
    """The build's list of all examples, with the numbers in it of one split's."""

    contents: Contents
    numbers: list[int]
    """In the order of reading."""

    @property
    def rows(self) -> list[Row]:
        return [self.contents.rows[number] for number in self.numbers]


def every_row(stored: StoredDataset) -> Contents:
    """Split by split, in the order of reading; from the build's list, where it has one."""
    listed = contents.listed(stored.folder)
    return listed if listed and is_in_listed_order(stored, listed) else contents.from_shards(stored)


def listed_in(stored: StoredDataset, split: Split, every: Contents | None = None) -> Listed:
    every = every or every_row(stored)
    counts = map(stored.count, stored.splits)
    starts = dict(zip(stored.splits, itertools.accumulate([0, *counts]), strict=False))
    numbers = [
        starts[name] + number
        for name, stretch in stored.stretches(split)
        for number in range(stretch.start, stretch.stop)
    ]
    return Listed(every, numbers)


def names_and_classes(stored: StoredDataset, split: Split) -> list[tuple[str, list[str]]]:
    return [
        (row.name, [label for label in row.answer if isinstance(label, str)])
        for row in listed_in(stored, split).rows
    ]


def model_labelled(stored: StoredDataset) -> set[str]:
    listed = stored.manifest.model_labelled_text and contents.listed(stored.folder)
    return {listed.rows[number].name for number in listed.model_labelled} if listed else set()


def stored_sizes(stored: StoredDataset, split: Split, listed: Listed) -> list[Size]:
    if stored.common_size:
        return [stored.common_size] * len(listed.numbers)
    if listed.contents.sizes:  # Only an image too large for TensorFlow is stored smaller.
        sizes = original_sizes(stored, split, listed)
        if max(map(math.prod, sizes)) <= MOST_DECODABLE_PIXELS:
            return sizes
    return [example.size() for example in stored.examples(split)]


def original_sizes(stored: StoredDataset, split: Split, listed: Listed) -> list[Size]:
    """Of the upright images in the source. Before format 4, only the stored ones are known."""
    if sizes := listed.contents.sizes:
        return [(sizes[number][0], sizes[number][1]) for number in listed.numbers]
    if stored.shape[0]:
        warn(
            f"{stored.name} was built by an earlier release, which did not record the original "
            f"sizes. Coordinates are therefore pixels of the stored {stored.shape[:2]}."
        )
    return stored_sizes(stored, split, listed)
