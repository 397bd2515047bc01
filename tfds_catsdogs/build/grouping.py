"""Decides which pictures belong together, and makes the missing splits."""

import collections
import dataclasses
import posixpath
import re
from collections.abc import Hashable

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.base.names import upload_name
from tfds_catsdogs.build import splits
from tfds_catsdogs.build.copies import copies_among
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.items import Item

# Augmenting makes at most this many pictures of one. Past it, or past this share of a source that
# is not tiny, a name such as `image_jpg` belongs to many photos.
_MOST_TWINS = 50
_MOST_TWIN_SHARE = 0.25
_FEW_TWINS = 10


def with_splits(
    items: list[Item], config: BuildConfig, ledger: Ledger
) -> tuple[list[Item], list[str]]:
    """Gives every item a split, the source's own where it has them; and names those it made."""
    own = {item.split for item in items} - {None}
    if own and (loose := [item for item in items if item.split is None]):
        ledger.note(f"Put {counted(len(loose), 'picture')} outside any split into train.")
        items = [item if item.split else dataclasses.replace(item, split="train") for item in items]
        own.add("train")
    fractions = config.splits or splits.DEFAULT_FRACTIONS
    if own:
        if not config.splits or "train" not in own or own & set(fractions) - {"train"}:
            unused = ["splits"] * bool(config.splits) + ["group_by"] * bool(config.group_by)
            unused += ["duplicates='group'"] * (config.duplicates == "group")
            unused += ["split_seed"] * bool(config.seed)
            if unused:
                ledger.note(
                    f"The source has its own splits, so {' and '.join(unused)} did nothing."
                )
            return items, []
        ledger.note(f"The source's train split was divided into {', '.join(fractions)}.")
    settled = [item for item in items if item.split not in (None, "train")]
    items = [item for item in items if item.split in (None, "train")]

    groups = copies_among(items, near=config.duplicates in ("group", "drop"))
    groups.join_equal(_uploads(items, ledger))
    if config.group_by:
        groups.join_equal(_recordings(items, config.group_by, ledger))
    keys = [""] * len(items)
    for members in groups.members():
        key = min(items[i].facts.digest for i in members)
        for i in members:
            keys[i] = key
    strata = [min(item.classes, default="") for item in items]
    made = splits.assign(strata, keys, fractions, config.seed)
    counts = collections.Counter(made)
    if empty := [split for split in fractions if not counts[split]]:
        ledger.note(f"There are too few pictures, or groups of them, to make {some(empty)}.")
    divided = [dataclasses.replace(item, split=s) for item, s in zip(items, made, strict=True)]
    return settled + divided, [split for split in fractions if counts[split]]


def _uploads(items: list[Item], ledger: Ledger) -> list[Hashable | None]:
    """What the augmented twins of a photo share: its upload's name, else that in one folder."""
    uploads = [upload_name(item.name) for item in items]
    if not any(uploads):
        return [None] * len(items)
    most = min(_MOST_TWINS, max(_FEW_TWINS, _MOST_TWIN_SHARE * len(items)))
    in_folders = [(posixpath.dirname(i.name), u) for i, u in zip(items, uploads, strict=True)]
    counts = collections.Counter[Hashable]([*uploads, *in_folders])
    keys: list[Hashable | None] = []
    too_common = set()
    for upload, in_folder in zip(uploads, in_folders, strict=True):
        fitting = (key for key in (upload, in_folder) if upload and counts[key] <= most)
        keys.append(next(fitting, None))
        too_common.update([upload] if upload and keys[-1] is None else [])
    if twins := sum(counts[key] > 1 for key in keys if key):
        ledger.note(f"Kept {twins:,} pictures beside their twins, whose names match before '.rf.'.")
    if too_common:
        ledger.note(
            f"These names are too common to mean one photo, so their pictures were split freely: "
            f"{some(sorted(too_common))}. group_by= would keep them together."
        )
    return keys


def _recordings(items: list[Item], pattern: str, ledger: Ledger) -> list[tuple[str, ...] | None]:
    """What the pattern captures in each file name; in the whole path if it holds a slash."""
    keys: list[tuple[str, ...] | None] = []
    for item in items:
        name = item.name
        found = re.search(pattern, name if "/" in pattern else posixpath.basename(name))
        found = found or re.search(pattern, name)
        keys.append((found.groups() or (found[0],)) if found else None)
    if not any(keys):
        raise DatasetError(
            f"group_by={pattern!r} matches no file name, such as {items[0].name!r}. "
            "Give a regular expression that captures the name of the recording."
        )
    if unmatched := keys.count(None):
        ledger.note(f"group_by does not match {counted(unmatched, 'name')}; each stands alone.")
    return keys
