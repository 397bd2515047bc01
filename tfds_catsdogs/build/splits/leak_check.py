"""The last check on the splits, which every build passes.

Splits that the build makes keep each group whole. What is still apart here was put there by a
source, a baseline or a fix, so it is the user's to decide.
"""

import collections
from collections.abc import Container, Sequence

from tfds_catsdogs.base.errors import LeakWarning
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.duplicates.groups import COPIES, Grouping, Relation, held_out_leaks, is_most_of
from tfds_catsdogs.duplicates.members import Member
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.manifest import options_to_regroup
from tfds_catsdogs.model.tasks.task import Task

_RELATIVES: dict[Relation, str] = {
    "identical": "an identical file",
    "near": "a near duplicate",
    "twins": "a likely augmented copy (same name before '.rf.')",
    "group": "an image of the same group_by group",
    "stated": "an image of the same group",
    "scene": "a related image, of the same subject or scene,",
    "named": "a likely related image, which shares part of its name,",
}


def warn_of_leaks(
    items: Sequence[Item],
    grouping: Grouping,
    task: Task,
    config: BuildConfig,
    ledger: Ledger,
    moved: Container[str],
    drawn: Container[str],
) -> None:
    """`moved` names the images that a fix gave their split, and `drawn` is `Division.drawn`."""
    relations = list(grouping.relations(list(map(Member.of, items))))
    scene_sizes = {items[n].name: len(g) for kind, g in relations if kind == "scene" for n in g}
    by_relation = collections.defaultdict(list)
    for number, (relation, other) in held_out_leaks(task, items, relations).items():
        by_relation[relation].append((items[number], items[other]))
    for relation, pairs in by_relation.items():
        item, relative = min(pairs, key=lambda pair: pair[0].name)
        is_moved = any(i.name in moved or i.image_name in moved for pair in pairs for i in pair)
        count = f"{counted(len(pairs), 'held-out image')} {'has' if len(pairs) == 1 else 'have'}"
        is_one_image = item.image_name == relative.image_name
        what = "another crop of the same image" if is_one_image else _RELATIVES[relation]
        # Dropping compares whole images before a crop is moved.
        can_drop = relation in COPIES and not is_one_image
        remedy = _remedy(config, is_moved=is_moved, can_drop=can_drop)
        if relation == "scene" and is_most_of(scene_sizes[item.name], len(items)):
            remedy = (
                "Most of the images look alike, so no split can keep them apart. If they come from "
                "several recordings, name those with group_by=."
            )
        if relation == "named":
            more = options_to_regroup(item.split in drawn, bool(config.based_on))
            remedy = f"To keep them together, pass group_by=r'{grouping.suggested_pattern}'{more}."
        ledger.warn(
            f"{count} {what} in train. This leak inflates scores. For example, {item.name} "
            f"is in {item.split}, and {relative.name} is in train. {remedy}",
            LeakWarning,
        )


def _remedy(config: BuildConfig, *, is_moved: bool, can_drop: bool) -> str:
    if is_moved:
        remedy = "You can move all of them together in fixes="
    else:
        more = options_to_regroup(True, bool(config.based_on))
        remedy = f"You can split again with resplit=True{more}"
    if can_drop and config.duplicates in ("keep", "group"):
        return f"{remedy}, or take the copies out of train with duplicates='drop_leaks'."
    return f"{remedy}, or exclude those in train with fixes=."
