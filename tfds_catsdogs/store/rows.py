"""The names and classes of a split's examples, by their number in it."""

import itertools

from tfds_catsdogs.model.changes import Contents
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import Split, StoredDataset

_SAMPLED = 8


def is_in_listed_order(stored: StoredDataset, listed: Contents) -> bool:
    """False for what earlier releases built on Beam with TFDS's `nondeterministic_order`."""
    split = max(stored.splits, key=stored.count)
    read = itertools.islice(stored.examples(split), _SAMPLED)
    names = (row.name for row in listed.rows if row.split == split)
    return all(example.name == name for example, name in zip(read, names, strict=False))


def names_and_classes(stored: StoredDataset, split: Split) -> list[tuple[str, list[str]]]:
    """In the order of reading; from the build's list, where it has one."""
    if not (listed := contents.listed(stored.folder)) or not is_in_listed_order(stored, listed):
        return [
            (example.name, [stored.class_names[label] for label in example.targets.labels])
            for example in stored.examples(split)
        ]
    by_split = {
        name: list(rows) for name, rows in itertools.groupby(listed.rows, lambda r: r.split)
    }
    return [
        (row.name, [label for label in row.answer if isinstance(label, str)])
        for name, stretch in stored.stretches(split)
        for row in by_split[name][stretch]
    ]
