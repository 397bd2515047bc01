"""Ends leaks without deleting an image: each leaking group moves into one split."""

from collections.abc import Container, Sequence

from tfds_catsdogs.build.splits import stratify
from tfds_catsdogs.duplicates.disjoint_sets import joined_by
from tfds_catsdogs.model.changes import Row
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.reporting.data import Groups


def new_splits(
    manifest: Manifest, rows: Sequence[Row], groups: Groups, pinned: Container[str]
) -> dict[str, str]:
    """By name, for whole groups whose splits the build made. The splits keep their shares.

    A group follows any image named in `pinned`, which itself stays where it is.
    """
    numbers = {row.name: number for number, row in enumerate(rows)}
    joined = joined_by(len(rows), ([numbers[name] for name in group] for group in groups))
    made = set(manifest.drawn_splits)
    counting, keys, settled, free = [], [], {split: split for split in made}, set()
    for group in ([rows[number] for number in found] for found in joined.members()):
        splits, key = {row.split for row in group}, min(row.picture for row in group)
        if not splits <= made:
            continue
        counting += group
        keys += [key if len(splits) > 1 else group[0].split] * len(group)
        if len(splits) > 1:
            free.add(key)
            for row in group:
                if row.name in pinned:
                    settled[key] = row.split
    if not free:
        return {}
    shares = {split: manifest.fractions[split] for split in sorted(made)}
    fractions = {split: share / sum(shares.values()) for split, share in shares.items()}
    classes = [set(map(str, row.answer)) if manifest.task.has_classes else () for row in counting]
    drawn = stratify.assign(classes, keys, fractions, 0, settled)
    return {
        row.name: split
        for row, key, split in zip(counting, keys, drawn, strict=True)
        if key in free and row.name not in pinned
    }
