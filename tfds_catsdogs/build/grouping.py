"""Decides which pictures belong on one side of a split."""

import collections
import posixpath
import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.base.names import upload_name
from tfds_catsdogs.build import copies
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.store.memo import Memo

# Augmenting makes at most this many pictures of one. Past it, or past this share of a source that
# is not tiny, a name such as `image_jpg` belongs to many photos.
_MOST_TWINS = 50
_MOST_TWIN_SHARE = 0.25
_FEW_TWINS = 10


class Member(NamedTuple):
    """A picture of this build, or one that only an earlier build has."""

    name: str
    digest: str
    look: bytes

    @classmethod
    def of(cls, item: Item) -> "Member":
        return cls(item.name, item.facts.digest, item.facts.look)


def group_keys(
    members: Sequence[Member], group_by: str | None, ledger: Ledger, memo: Memo, *, near: bool
) -> list[str]:
    """The same for copies, twins and one recording: the least digest among them."""
    if not members:
        return []
    names, digests, seen = zip(*members, strict=True)
    groups = copies.groups_of(digests, seen if near else None, names, memo)
    for pair in groups.bridges:  # On one side, a chain does no harm.
        groups.join(*pair)
    groups.join_equal(_uploads(names, ledger))
    if group_by:
        groups.join_equal(_recordings(names, group_by, ledger))
    keys = [""] * len(members)
    for group in groups.members():
        key = min(digests[i] for i in group)
        for i in group:
            keys[i] = key
    return keys


def _uploads(names: Sequence[str], ledger: Ledger) -> list[Hashable | None]:
    """What the augmented twins of a photo share: its upload's name, else that in one folder."""
    uploads = list(map(upload_name, names))
    if not any(uploads):
        return [None] * len(names)
    most = min(_MOST_TWINS, max(_FEW_TWINS, _MOST_TWIN_SHARE * len(names)))
    in_folders = [(posixpath.dirname(n), u) for n, u in zip(names, uploads, strict=True)]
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


def _recordings(names: Sequence[str], pattern: str, ledger: Ledger) -> list[tuple[str, ...] | None]:
    """What the pattern captures in each file name; in the whole path if it holds a slash."""
    keys: list[tuple[str, ...] | None] = []
    for name in names:
        found = re.search(pattern, name if "/" in pattern else posixpath.basename(name))
        found = found or re.search(pattern, name)
        keys.append((found.groups() or (found[0],)) if found else None)
    if not any(keys):
        raise DatasetError(
            f"group_by={pattern!r} matches no file name, such as {names[0]!r}. "
            "Give a regular expression that captures the name of the recording."
        )
    if unmatched := keys.count(None):
        ledger.note(f"group_by does not match {counted(unmatched, 'name')}; each stands alone.")
    return keys
