"""Divides train into folds that keep every group whole."""

import dataclasses
from collections.abc import Container, Sequence

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.build.splits import stratify
from tfds_catsdogs.duplicates.groups import Grouping
from tfds_catsdogs.duplicates.members import Member
from tfds_catsdogs.model.items import Item


def assign_folds(
    items: Sequence[Item], counting: Container[str], grouping: Grouping, count: int, seed: int
) -> list[int]:
    """The fold of each item, balanced over those named in `counting`.

    The others get one too, in case a fix brings them into train.
    """
    grouping.require_matches()
    spare = {item.image_name for item in items if item.name not in counting}
    keys = grouping.keys(list(map(Member.of, items)), spare=spare)
    groups: list[str] = []
    classes: list[set[str]] = []
    for item, key in zip(items, keys, strict=True):
        if item.name in counting:
            # An image with labels and objects is yet to be cut into a crop of each object.
            crops = [{found.label} for found in item.objects] if item.labels else []
            examples = crops or [set(item.classes)]
            classes += examples
            groups += [key] * len(examples)
    folds = stratify.into_folds(stratify.rarest(classes), groups, count, seed)
    fold_of = dict(zip(groups, folds, strict=True))
    return [fold_of[key] if key in fold_of else stratify.rank_of(key, seed) % count for key in keys]


def with_no_fold_empty(items: list[Item], grouping: Grouping, count: int, seed: int) -> list[Item]:
    """Draws the folds again if what was left out, as in a trial build, emptied one."""
    train = {item.name for item in items if item.split == "train"}
    if len({item.fold for item in items if item.name in train}) == count:
        return items
    folds = assign_folds(items, train, grouping, count, seed)
    items = [dataclasses.replace(item, fold=fold) for item, fold in zip(items, folds, strict=True)]
    if (filled := len({item.fold for item in items if item.name in train})) < count:
        remedy = "Ask for fewer folds." if filled > 1 else "Add images, or leave out folds."
        raise DatasetError(
            f"folds={count} is more than the {counted(filled, 'separate image')}, or groups of "
            f"them, in train. {remedy}"
        )
    return items
