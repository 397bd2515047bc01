"""The marks by which our own output is known, so that it never becomes part of a source."""

import os
from collections.abc import Set

from tfds_catsdogs.base import names

OWN_OUTPUT = "written by tfds-catsdogs, so it is no part of the source"
PAGE_MARK = "<!-- Written by tfds-catsdogs; changes will be lost. -->"
"""Begins each page."""
CATALOG_PAGES = ("index.html", "index.md", "newest.svg")
GRID_MARK = "drawn by tfds-catsdogs"
"""A comment in each image grid."""
EXPORT_MARK = ".tfds-catsdogs-export"
"""An empty folder in each export. Other loaders see neither a file nor a class in it."""

_VERSION_FILES = {"dataset_info.json", "metadata.json", "files.json"}
_PAPERWORK = (".txt", ".md", ".pdf", ".html", ".json", ".csv", ".npz", ".py", ".ipynb")


def holds_builds(folder: str, present: Set[str]) -> bool:
    """Whether this is a builder's folder in a data directory."""
    return ".config" in present and folder.endswith("_local")


def is_written_out(present: Set[str]) -> bool:
    """Whether a folder with these names in it is an export or a catalog's version."""
    return EXPORT_MARK in present or _VERSION_FILES.issubset(present)


def starts_with_page_mark(path: str | os.PathLike[str]) -> bool:
    with open(path, "rb") as file:
        return file.read(len(PAGE_MARK)) == PAGE_MARK.encode()


def is_own_page(path: str, name: str) -> bool:
    is_readable_index = name in CATALOG_PAGES and os.access(path, os.R_OK)
    return is_readable_index and starts_with_page_mark(path)


def is_grid(head: bytes) -> bool:
    return head.startswith(b"\x89PNG") and f"tEXtComment\0{GRID_MARK}".encode() in head


def is_paperwork(path: str) -> bool:
    return names.suffix(path) in _PAPERWORK or names.stem(path).lower() in ("license", "readme")
