"""The one place that knows what earlier releases stored. Stored files are never rewritten."""

from collections.abc import Mapping
from typing import Any

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.names import mirrored_order

FORMAT = 4
"""The version of what is stored beside the shards."""


def current_manifest(stored: Mapping[str, Any], place: str) -> dict[str, Any]:
    """The fields of a stored manifest, as this release would have written them."""
    fields = dict(stored)
    version = fields.pop("format")
    if version > FORMAT:
        raise DatasetError(f"{place} was built by a newer tfds-catsdogs. Upgrade to open it.")
    # Format 4 only added fields that have defaults.
    fields = _from_format_1(fields) if version == 1 else fields
    return _from_format_2(fields) if version <= 2 else fields


def _from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    """It had one source, and no fixes or folds."""
    added: dict[str, object] = {
        "fixes": [],
        "folds": [],
        "fractions": {},
        "object_numbers": {},
        "value_ranges": {},
    }
    return {**fields, **added}


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """It had no checksums, and only one service gave credit."""
    credit = fields["credit"]
    return {
        **fields,
        "credit": {**credit, "publisher": "Roboflow" if any(credit.values()) else ""},
        "checksums": {},
        "made_splits": [],
        "keypoint_flips": [mirrored_order(fields["keypoint_names"])] * len(fields["class_names"]),
        "dropped_conflicts": [],
        "target_names": [],
        "labels_from": "",
        "splits_from": "",
    }
