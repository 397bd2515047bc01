"""Frees disk space, by deleting only what this package wrote."""

import os

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import user_cache_folder
from tfds_catsdogs.model.config import checked_source
from tfds_catsdogs.model.origin import Origin
from tfds_catsdogs.source import rows_file
from tfds_catsdogs.store.caches import CACHE_FOLDER, remove_caches
from tfds_catsdogs.store.directory import Directory, directories_in
from tfds_catsdogs.store.memo import Memo


def builds_matching(target: str, root: str) -> list[Directory]:
    """The builds with this name, or made from this source."""
    source = checked_source(target)
    return [
        directory
        for directory in directories_in(root)
        if target in (directory.name, directory.folder.name, directory.folder.parent.name)
        or source in _sources(directory.origin())
    ]


def builds_of(targets: list[str], root: str) -> list[Directory]:
    chosen: dict[str, Directory] = {}
    for target in targets:
        matches = builds_matching(target, root)
        if not matches:
            raise DatasetError(
                f"Nothing in {root} is called {target}, or was built from it. "
                "`tfds-catsdogs list` shows what is there."
            )
        chosen.update({directory.name: directory for directory in matches})
    return list(chosen.values())


def _sources(origin: Origin | None) -> tuple[str, ...]:
    source = origin.request.source if origin else ()
    return (source,) if isinstance(source, str) else source


def remove_spare_files(root: str) -> int:
    """Deletes caches, remembered facts, stated rows and leftovers. Returns the bytes freed."""
    freed = Memo(root).remove() + Memo(None).remove() + remove_caches(user_cache_folder())
    freed += rows_file.remove_all(root)
    for directory in directories_in(root):
        directory.recover_if_idle()
        freed += remove_caches(os.path.join(directory.folder, CACHE_FOLDER))
    return freed
