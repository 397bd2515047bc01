"""The builders of all installed packages."""

import functools
import importlib.metadata
from typing import Any

from tfds_catsdogs.layouts.protocol import LayoutSet


@functools.cache
def installed_builders() -> list[Any]:
    """Other packages' builders come through an entry point, so this one imports none of them.

    Ours come first, since a layout that several builders read goes to the first.
    """
    entries = importlib.metadata.entry_points(group="tfds_catsdogs.builders")
    ordered = sorted(entries, key=lambda e: (not e.value.startswith("tfds_catsdogs."), e.name))
    return [entry.load() for entry in ordered]


def layout_sets() -> list[LayoutSet]:
    return [builder._LAYOUTS for builder in installed_builders()]
