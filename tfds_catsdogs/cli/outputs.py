"""Tells the files that commands wrote from the user's own."""

import json
import pathlib
from collections.abc import Set

from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.source import own_output

# Every release's report has had these.
_REPORT_KEYS = {"name", "task", "class_names", "splits", "leaks", "exact_duplicates", "skipped"}
_SCORE_KEYS = {"name", "split", "intervals", "per_class", "without_leaks", "mistakes"}


def is_grid(path: pathlib.Path) -> bool:
    with path.open("rb") as file:
        return own_output.is_grid(file.read(256))


def _keys_in(path: pathlib.Path) -> Set[str]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return set()
    return content.keys() if isinstance(content, dict) else set()


def is_report(path: pathlib.Path) -> bool:
    """Not if somebody has added keys of their own."""
    return _REPORT_KEYS <= _keys_in(path) <= Report.__required_keys__


def is_scores(path: pathlib.Path) -> bool:
    return _keys_in(path) >= _SCORE_KEYS
