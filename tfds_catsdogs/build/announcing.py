"""Says what a rebuild changed."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base.messages import notice, warn
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.build.earlier import Earlier
from tfds_catsdogs.build.stages import Build
from tfds_catsdogs.model import changes
from tfds_catsdogs.model.origin import Request
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import Directory
from tfds_catsdogs.store.memo import Memo


class News(NamedTuple):
    since: str
    changes: changes.Changes
    has_base: bool


def news(
    build: Build,
    build_id: str,
    staged: epath.Path,
    own: Directory,
    request: Request,
    relatives: Sequence[Directory],
    earlier: Earlier | None,
) -> News | None:
    """Against its own last build, else its base, else the newest that differs only in fixes."""
    before = next((d for d in relatives if d is own or _differs_in_fixes(d, request)), None)
    if earlier and before is not own:
        since, folder, old_id = (
            earlier.title,
            earlier.stored.folder,
            earlier.stored.manifest.build_id,
        )
    elif before:
        since, folder, old_id = "the last build", before.current, before.build_id() or ""
    else:
        return None
    if old := contents.listed(folder):
        contents.remember_replaced(Memo(own.root), old_id, old, build_id)
        return News(since, changes.compare(old, build.contents), bool(earlier))
    with contextlib.suppress(*DAMAGED_INFO):  # Then there is nothing to compare with.
        pair = (StoredDataset(tfds.builder_from_directory(path)) for path in (folder, staged))
        return News(since, contents.between(*pair), bool(earlier))
    return None


def _differs_in_fixes(other: Directory, request: Request) -> bool:
    origin = other.origin()
    if origin is None or origin.request.options == request.options:
        return False
    return {**origin.request.options, "fixes": None} == {**request.options, "fixes": None}


def announce(found: News) -> None:
    notice(f"Since {found.since}: {changes.one_line(found.changes)}.")
    remedy = " based_on= a published version keeps class ids and splits." * (not found.has_base)
    for danger in changes.dangers(found.changes):
        warn(danger + remedy)
