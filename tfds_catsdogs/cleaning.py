"""Frees disk space, by deleting only what this package wrote."""

import os
from typing import Any

from tfds_catsdogs.core import freshness
from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.options import checked_source
from tfds_catsdogs.core.store import (
    CACHE_FOLDER,
    Store,
    remove_caches,
    stores_in,
    user_cache_folder,
)


def builds_of(targets: list[str], root: str) -> list[Store]:
    """The builds with these names, or made from these sources."""
    chosen: dict[str, Store] = {}
    for target in targets:
        source = checked_source(target)
        matches = [
            store
            for store in stores_in(root)
            if target in (store.name, store.folder.name, store.folder.parent.name)
            or source in _sources(store.origin())
        ]
        if not matches:
            raise DatasetError(
                f"Nothing in {root} is called {target}, or was built from it. "
                "`tfds-catsdogs list` shows what is there."
            )
        chosen.update({store.name: store for store in matches})
    return list(chosen.values())


def _sources(origin: dict[str, Any] | None) -> tuple[str, ...]:
    source = freshness.source_in(origin) if origin else ()
    return (source,) if isinstance(source, str) else source


def remove_spare_files(root: str) -> int:
    """Deletes the disk caches and what killed builds left. Returns the caches' bytes."""
    freed = remove_caches(user_cache_folder())
    for store in stores_in(root):
        store.recover_if_idle()
        freed += remove_caches(os.path.join(store.folder, CACHE_FOLDER))
    return freed
