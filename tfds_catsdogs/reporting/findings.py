"""The report, as plain data."""

import collections
from typing import Any

import numpy as np

from tfds_catsdogs.core import similarity
from tfds_catsdogs.core.messages import progress
from tfds_catsdogs.core.parallel import thread_map
from tfds_catsdogs.core.stored import Stored
from tfds_catsdogs.preparing import open_dataset
from tfds_catsdogs.reporting.quality import Measured, measure

IMBALANCED_FROM = 3
_ODD_SIZE_FACTOR = 4
_ODD_ASPECT_FACTOR = 3
_TINY_BOX_PIXELS = 4


def report(builder: Any = None, **build_options: Any) -> dict[str, Any]:
    """Returns what could spoil results from a dataset, as data that is ready for JSON.

    `builder` is a builder, a source or the name of a built dataset. docs/report.md lists the keys.
    """
    return findings(open_dataset(builder, build_options))


def findings(stored: Stored) -> dict[str, Any]:
    examples = ((split, example) for split in stored.splits for example in stored.examples(split))
    work = thread_map(lambda pair: measure(*pair), examples, lambda pair: len(pair[1].data))
    total = stored.info.splits.total_num_examples
    pictures = sorted(progress(work, "Examining pictures", total, "pictures"), key=lambda p: p.name)
    files = stored.files()
    return {
        "name": stored.name,
        "task": stored.task.value,
        "class_names": stored.class_names,
        **_balance(stored),
        **{kind: files[kind] for kind in ("skipped", "repaired", "ignored")},
        "notes": list(stored.manifest["notes"]),
        **_copies(pictures),
        **{
            flaw: [p.name for p in pictures if p.flaw == flaw]
            for flaw in ("blank", "dark", "blurred")
        },
        **_sizes(pictures),
        "boxes": _box_statistics(pictures) if stored.task.has_objects else None,
    }


def _balance(stored: Stored) -> dict[str, Any]:
    splits = {
        split: {
            "examples": part["examples"],
            "unlabelled": part["unlabelled"],
            "class_counts": dict(zip(stored.class_names, part["class_counts"], strict=True)),
        }
        for split, part in stored.manifest["splits"].items()
    }
    totals = {
        name: sum(part["class_counts"][name] for part in splits.values())
        for name in stored.class_names
    }
    present = sorted((name for name in totals if totals[name]), key=lambda name: totals[name])
    imbalance = None
    if present and (ratio := totals[present[-1]] / totals[present[0]]) >= IMBALANCED_FROM:
        imbalance = {"ratio": round(ratio, 2), "largest": present[-1], "smallest": present[0]}
    missing = [
        {"split": split, "class": name}
        for split, part in splits.items()
        if part["unlabelled"] < part["examples"]
        for name, count in part["class_counts"].items()
        if not count
    ]
    return {"splits": splits, "imbalance": imbalance, "missing_classes": missing}


def _copies(pictures: list[Measured]) -> dict[str, list[list[str]]]:
    names = [p.name for p in pictures]
    found = similarity.find_copies(
        [p.digest for p in pictures], [p.signature for p in pictures], names
    )
    groups = [[pictures[i] for i in members] for members in found.members() if len(members) > 1]
    identical, namesakes = collections.defaultdict(list), collections.defaultdict(list)
    for number, picture in enumerate(pictures):
        identical[picture.digest].append(picture.name)
        if origin := similarity.roboflow_origin(picture.name):
            namesakes[origin].append(number)

    def listed(chosen: list[list[Measured]]) -> list[list[str]]:
        return [[picture.name for picture in group] for group in chosen]

    return {
        "duplicates": listed(groups),
        "exact_duplicates": [group for group in identical.values() if len(group) > 1],
        "leaks": listed([group for group in groups if len({p.split for p in group}) > 1]),
        "label_conflicts": listed(
            [group for group in groups if len({frozenset(p.labels) for p in group if p.labels}) > 1]
        ),
        "shared_names": [
            [names[i] for i in members]
            for members in namesakes.values()
            if len({pictures[i].split for i in members}) > 1
            and len(set(map(found.root, members))) > 1
        ],
    }


def _sizes(pictures: list[Measured]) -> dict[str, Any]:
    sizes = np.array([picture.size for picture in pictures], float)
    sides, aspects = np.log(sizes).mean(axis=1), np.log(sizes[:, 1] / sizes[:, 0])
    odd = np.abs(sides - np.median(sides)) > np.log(_ODD_SIZE_FACTOR)
    odd |= np.abs(aspects - np.median(aspects)) > np.log(_ODD_ASPECT_FACTOR)
    return {
        "sizes": {"height": _spread(sizes[:, 0]), "width": _spread(sizes[:, 1])},
        "odd_sizes": [pictures[i].name for i in np.flatnonzero(odd)],
    }


def _spread(values: Any) -> dict[str, float]:
    summary = np.percentile(values, [0, 50, 100]) if len(values) else [0, 0, 0]
    return {
        key: round(float(v), 5) for key, v in zip(("min", "median", "max"), summary, strict=True)
    }


def _box_statistics(pictures: list[Measured]) -> dict[str, Any]:
    boxes = [np.empty((0, 4)) if p.boxes is None else p.boxes for p in pictures]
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
            if (sides < _TINY_BOX_PIXELS).any()
        ],
        "repeated": [
            p.name
            for p, rows in zip(pictures, boxes, strict=True)
            if len({*map(bytes, rows)}) < len(rows)
        ],
    }
