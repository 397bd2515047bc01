"""Compares two datasets that both still exist."""

import hashlib
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.model.changes import Changes, compare, name_translation
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import StoredDataset

_SAME_PIXELS = 0.01
"""Formats round coordinates by less."""


def between(old: StoredDataset, new: StoredDataset) -> Changes:
    before, after = contents.listed(old.folder), contents.listed(new.folder)
    if not (before and after):
        before, after = contents.from_shards(old), contents.from_shards(new)
    changes = compare(before, after)
    # Outlines differ also where only the sources do, as with a polygon and the mask that it fills.
    old_names = {change["path"]: str(change["old"]) for change in changes["renamed"]}
    doubted = {change["path"] for change in changes["relabelled"] if change["old"] == change["new"]}
    if doubted and old.task is new.task:
        translated = name_translation(before, after)
        untranslated = {translated(row.name): row.name for row in before.rows}
        pairs = {name: old_names.get(name) or untranslated.get(name, name) for name in doubted}
        earlier, later = _shapes(old, set(pairs.values())), _shapes(new, doubted)
        same = {name for name, was in pairs.items() if _are_same(earlier[was], later[name])}
        changes["relabelled"] = [one for one in changes["relabelled"] if one["path"] not in same]
    return changes


class _Shapes(NamedTuple):
    exact: object
    pixels: np.ndarray
    """Every coordinate."""


def _shapes(stored: StoredDataset, wanted: Container[str]) -> dict[str, _Shapes]:
    found = {}
    for example in (one for split in stored.splits for one in stored.examples(split)):
        if example.name not in wanted:
            continue
        targets, (height, width) = example.targets, example.size()
        digest = hashlib.sha256(example.data)
        for mask in filter(lambda m: m is not None, [targets.class_mask, *targets.object_masks()]):
            digest.update(np.ascontiguousarray(mask).data)
        places = [np.zeros(0)]
        if targets.relative_yxyx is not None:
            places.append(targets.relative_yxyx * ([height, width] * 2))
        if targets.corners is not None:
            places.append(targets.corners * [width, height])
        if (points := targets.keypoints) is not None:
            places.append(points * [width, height, 1] * (points[..., 2:] > 0))
        labels = [stored.class_names[label] for label in targets.labels]
        flags = {flag: marks for flag, marks in targets.flags.items() if any(marks)}
        pixels = np.concatenate([part.ravel() for part in places])
        found[example.name] = _Shapes((digest.digest(), labels, flags), pixels)
    return found


def _are_same(one: _Shapes, other: _Shapes) -> bool:
    is_alike = one.exact == other.exact and one.pixels.shape == other.pixels.shape
    return is_alike and bool(np.abs(one.pixels - other.pixels).max(initial=0) <= _SAME_PIXELS)
