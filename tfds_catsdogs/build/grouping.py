"""Decides which pictures belong together, drops copies, and makes the missing splits."""

import collections
import dataclasses
import posixpath
import re

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.build import splits
from tfds_catsdogs.imaging import similarity
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.items import Item

_KEEP_FIRST = {"test": 0, "validation": 1}


def _copies(items: list[Item], config: BuildConfig) -> similarity.Groups:
    digests = [item.facts.digest for item in items]
    if config.duplicates == "keep":
        groups = similarity.Groups(len(items))
        groups.join_equal(digests)
        return groups
    signatures = [item.facts.signature for item in items]
    return similarity.find_copies(digests, signatures, [item.name for item in items])


def drop_copies(items: list[Item], config: BuildConfig, ledger: Ledger) -> list[Item]:
    """Applies `duplicates="drop"`, and speaks up about copies whose labels differ."""
    dropped: set[int] = set()
    conflicts = []
    for members in _copies(items, config).members():
        if len(members) == 1:
            continue
        if len({frozenset(items[i].classes) for i in members if items[i].classes}) > 1:
            conflicts.append(" = ".join(items[i].name for i in members[:3]))
        elif config.duplicates == "drop":
            keeper = items[min(members, key=lambda i: _preference(items[i]))]
            for i in members:
                # An unlabelled test picture still needs its prediction.
                if items[i] is not keeper and (items[i].classes or not items[i].split):
                    ledger.skip(items[i].name, f"a duplicate of {keeper.name}")
                    dropped.add(i)
    if conflicts:
        ledger.note(
            f"Label conflict: {counted(len(conflicts), 'picture')} under different labels, all "
            f"kept as they are: {some(conflicts, 3)}. Remove the wrong copies from the source."
        )
    return [item for i, item in enumerate(items) if i not in dropped]


def _preference(item: Item) -> tuple[bool, int, int, str]:
    """Labelled first; then evaluation data, so that a leak leaves train; then the largest."""
    height, width = item.facts.size
    rank = _KEEP_FIRST.get(item.split or "", 2)
    return not item.classes, rank, -height * width, item.name


def with_splits(items: list[Item], config: BuildConfig, ledger: Ledger) -> list[Item]:
    """Gives every item a split: the source's own where it has them."""
    own = {item.split for item in items} - {None}
    if own and (loose := [item for item in items if item.split is None]):
        ledger.note(f"Put {counted(len(loose), 'picture')} outside any split into train.")
        items = [item if item.split else dataclasses.replace(item, split="train") for item in items]
        own.add("train")
    fractions = config.splits or splits.DEFAULT_FRACTIONS
    if own:
        if not config.splits or "train" not in own or own & set(fractions) - {"train"}:
            unused = [name for name in ("splits", "group_by") if getattr(config, name)]
            unused += ["duplicates='group'"] * (config.duplicates == "group")
            if unused:
                ledger.note(
                    f"The source has its own splits, so {' and '.join(unused)} did nothing."
                )
            return items
        ledger.note(f"The source's train split was divided into {', '.join(fractions)}.")
    settled = [item for item in items if item.split not in (None, "train")]
    items = [item for item in items if item.split in (None, "train")]

    groups = _copies(items, config)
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
    return settled + [
        dataclasses.replace(item, split=split) for item, split in zip(items, made, strict=True)
    ]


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
