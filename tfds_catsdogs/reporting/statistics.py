"""The parts of a report that describe the dataset rather than fault it."""

import collections
from collections.abc import Sequence

import numpy as np

from tfds_catsdogs.duplicates.groups import COPIES
from tfds_catsdogs.model.manifest import UNLABELLED, Manifest
from tfds_catsdogs.reporting.data import BoxStatistics, Groups, Leaked, SplitCounts, Spread
from tfds_catsdogs.reporting.evidence import Evidence, Measured

TINY_BOX_PIXELS = 4


def split_counts(manifest: Manifest) -> dict[str, SplitCounts]:
    found: dict[str, SplitCounts] = {}
    for split, part in manifest.splits.items():
        found[split] = {
            "examples": part.examples,
            "unlabelled": part.unlabelled,
            "class_counts": dict(zip(manifest.class_names, part.class_counts, strict=True)),
        }
        if pixels := part.class_pixels:
            found[split]["class_pixels"] = dict(zip(manifest.class_names, pixels, strict=True))
    return found


def targets(manifest: Manifest) -> dict[str, dict[str, Spread]]:
    ranges = {split: part.target_ranges for split, part in manifest.splits.items()}
    return {
        name: {split: _spread(found[number]) for split, found in ranges.items() if found}
        for number, name in enumerate(manifest.target_names)
    }


def identical(pictures: list[Measured]) -> Groups:
    by_digest = collections.defaultdict(list)
    for picture in pictures:
        by_digest[picture.digest].append(picture.name)
    return [group for group in by_digest.values() if len(group) > 1]


def leaked(evidence: Evidence) -> dict[str, Leaked]:
    held_out = (split for split in evidence.stored.splits if split not in ("train", UNLABELLED))
    found = {split: Leaked(copies=0, relatives=0) for split in held_out}
    for picture in evidence.pictures:
        if relation := evidence.leaked.get(picture.name):
            found[picture.split]["copies"] += relation in COPIES
            found[picture.split]["relatives"] += 1
    return found


def sizes(pictures: list[Measured]) -> dict[str, Spread]:
    heights, widths = np.array([picture.size for picture in pictures]).T
    return {"height": _spread(heights), "width": _spread(widths)}


def box_statistics(pictures: list[Measured]) -> BoxStatistics:
    boxes = [p.relative_yxyx for p in pictures]
    relative = [rows[:, 2:] - rows[:, :2] for rows in boxes]
    pixels = [sides * picture.size for sides, picture in zip(relative, pictures, strict=True)]
    every = np.maximum(np.concatenate(pixels), 1e-6)
    return {
        "count": len(every),
        "per_image": _spread([len(rows) for rows in boxes]),
        "images_without_objects": sum(not len(rows) for rows in boxes),
        "relative_area": _spread(np.concatenate(relative).prod(axis=1)),
        "aspect_ratio": _spread(every[:, 1] / every[:, 0]),
        "tiny": [
            p.name
            for p, sides in zip(pictures, pixels, strict=True)
            if (sides < TINY_BOX_PIXELS).any()
        ],
        "repeated": [
            p.name
            for p, rows in zip(pictures, boxes, strict=True)
            if len({*map(bytes, rows)}) < len(rows)
        ],
    }


def _spread(values: Sequence[float] | np.ndarray) -> Spread:
    summary = np.percentile(values, [0, 50, 100]) if len(values) else [0, 0, 0]
    least, median, most = (round(float(value), 5) for value in summary)
    return {"min": least, "median": median, "max": most}
