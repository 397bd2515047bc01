"""Tells the files that commands wrote from the user's own."""

import json
import pathlib

from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.source import own_output

# Every release's report has had these.
_REPORT_KEYS = {"name", "task", "class_names", "splits", "leaks", "exact_duplicates", "skipped"}


def is_grid(path: pathlib.Path) -> bool:
    with path.open("rb") as file:
        return own_output.is_grid(file.read(256))


def is_report(path: pathlib.Path) -> bool:
    """Not if somebody has added keys of their own."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(content, dict) and _REPORT_KEYS <= content.keys() <= Report.__required_keys__
