"""The builders of all installed packages."""

import functools
import importlib.metadata
from typing import Any


@functools.cache
def installed_builders() -> list[Any]:
    """Other packages' builders come through an entry point, so this one imports none of them."""
    entries = importlib.metadata.entry_points(group="tfds_catsdogs.builders")
    return [entry.load() for entry in sorted(entries, key=lambda entry: entry.name)]
