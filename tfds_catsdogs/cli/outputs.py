"""The files that commands write. Our own earlier output may be replaced; nothing else is."""

import json
import pathlib
from collections.abc import Callable

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.source import own_output

# Every release's report has had these.
_REPORT_KEYS = {"name", "task", "class_names", "splits", "leaks", "exact_duplicates", "skipped"}


def writable(name: str, is_ours: Callable[[pathlib.Path], bool]) -> pathlib.Path:
    path = pathlib.Path(name)
    if path.is_dir() or (path.is_file() and path.stat().st_size and not is_ours(path)):
        raise DatasetError(f"{path} exists and is not ours to overwrite. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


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
