"""The one place that knows what earlier releases stored. Stored files are never rewritten."""

from collections.abc import Mapping
from typing import Any

from tfds_catsdogs.base.errors import DatasetError

FORMAT = 1
"""The version of what is stored beside the shards."""


def current_manifest(stored: Mapping[str, Any], place: str) -> dict[str, Any]:
    """The fields of a stored manifest, as this release would have written them."""
    fields = dict(stored)
    if fields.pop("format") > FORMAT:
        raise DatasetError(f"{place} was built by a newer tfds-catsdogs. Upgrade to open it.")
    if "publisher" not in fields["credit"] and any(fields["credit"].values()):
        fields["credit"] = {**fields["credit"], "publisher": "Roboflow"}  # Then the only one.
    return fields
