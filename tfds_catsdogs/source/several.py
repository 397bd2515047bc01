"""Tells several sources from one, and gives each a name."""

import collections
import contextlib
import glob
import os
import posixpath

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import remote_filesystem, scheme
from tfds_catsdogs.model.samples import Source
from tfds_catsdogs.source import rows_file

_RECORDS = "records"


def _wholes_and_files(source: Source) -> tuple[list[str], list[str]]:
    """The folders and archives that it names or matches, and its other patterns."""
    wholes: list[str] = []
    files: list[str] = []
    for pattern in [source] if isinstance(source, str) else source:
        matches = _expanded(pattern)
        if matches and all(map(_is_whole, matches)):
            wholes += matches
        else:
            files.append(pattern)
    return list(dict.fromkeys(wholes)), files


def _expanded(pattern: str) -> list[str]:
    is_glob = not scheme(pattern) and not os.path.exists(pattern) and "**" not in pattern
    return sorted(glob.glob(pattern)) if is_glob else [pattern]


def paths_in(source: Source) -> set[str]:
    """As given, and all that its globs match here and now. Stated rows go by their folder."""
    patterns = [source] if isinstance(source, str) else source
    roots = {f"rows in {root}" for root in map(rows_file.root_of, patterns) if root}
    return {*patterns, *roots, *(path for pattern in patterns for path in _expanded(pattern))}


def _is_one_path(source: Source) -> bool:
    return isinstance(source, str) and bool(scheme(source) or os.path.exists(source))


def sole_match(source: Source) -> Source:
    """A glob that matches one folder or archive means that one, as it would in a shell."""
    if _is_one_path(source):
        return source
    wholes, files = _wholes_and_files(source)
    return wholes[0] if len(wholes) == 1 and not files else source


def named_parts(source: Source) -> dict[str, Source]:
    """Each folder or archive, and any other files together. Empty for a single source."""
    if _is_one_path(source):
        return {}
    wholes, files = _wholes_and_files(source)
    if len(wholes) + bool(files) < 2:
        return {}
    _refuse_overlap(wholes)
    parts: dict[str, Source] = dict(zip(_distinct_names(wholes), wholes, strict=True))
    if files:
        parts[_RECORDS + "_" * (_RECORDS in parts)] = tuple(files) if files[1:] else files[0]
    return parts


def _is_whole(path: str) -> bool:
    if names.has_archive_suffix(path) or rows_file.is_rows_file(path):
        return True
    if not scheme(path):
        return os.path.isdir(path)
    with contextlib.suppress(Exception):  # Listing it will explain the store's error.
        return "*" not in path and remote_filesystem(path).isdir(path)
    return False


def _refuse_overlap(paths: list[str]) -> None:
    real = {path: path if scheme(path) else os.path.realpath(path) for path in paths}
    for inner in paths:
        for outer in paths:
            is_inside = (real[inner] + "/").startswith(real[outer] + "/")
            if inner != outer and is_inside and not names.has_archive_suffix(inner):
                raise DatasetError(
                    f"{inner} is part of {outer}, so its images would be read twice. Give one."
                )


def possible_names(source: Source) -> list[str]:
    """All that one source may be called among others, from the shortest.

    The first has no archive suffix, so that unpacking an archive renames nothing.
    """
    if not isinstance(source, str):
        return [_RECORDS]
    if rows_file.is_rows_file(source):
        return [rows_file.source_name(source)]
    steps = names.as_text(source).replace(os.sep, "/").split("/")
    endings = [end for end in names.ARCHIVE_SUFFIXES if source.lower().endswith(end)]
    bare = steps[-1][: -len(endings[0])] if endings else steps[-1]
    longer = [posixpath.join(*steps[-count:]) for count in range(2, len(steps) + 1)]
    return [bare or steps[-1], steps[-1], *longer]


def _distinct_names(paths: list[str]) -> list[str]:
    options = list(map(possible_names, paths))
    while True:
        counts = collections.Counter(found[0] for found in options)
        if not (clashing := [found for found in options if counts[found[0]] > 1 and found[1:]]):
            return [found[0] for found in options]
        for found in clashing:
            del found[0]
