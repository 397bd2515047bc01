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

_RECORDS = "records"


def named_parts(source: Source) -> dict[str, Source]:
    """Each folder or archive, and any other files together. Empty for a single source."""
    if isinstance(source, str) and (scheme(source) or os.path.exists(source)):
        return {}
    wholes: list[str] = []
    files: list[str] = []
    for pattern in [source] if isinstance(source, str) else source:
        is_glob = not scheme(pattern) and not os.path.exists(pattern)
        matches = sorted(glob.glob(pattern)) if is_glob and "**" not in pattern else [pattern]
        if matches and all(map(_is_whole, matches)):
            wholes += matches
        else:
            files.append(pattern)
    wholes = list(dict.fromkeys(wholes))
    if len(wholes) + bool(files) < 2:
        return {}
    _refuse_overlap(wholes)
    parts: dict[str, Source] = dict(zip(_distinct_names(wholes), wholes, strict=True))
    if files:
        parts[_RECORDS + "_" * (_RECORDS in parts)] = tuple(files) if files[1:] else files[0]
    return parts


def _is_whole(path: str) -> bool:
    if names.has_archive_suffix(path):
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
                    f"{inner} is part of {outer}, so its pictures would be read twice. Give one."
                )


def _distinct_names(paths: list[str]) -> list[str]:
    """Without an archive's suffix, so that unpacking it renames nothing; longer where need be."""

    def spellings(path: str) -> list[str]:
        steps = names.as_text(path).replace(os.sep, "/").split("/")
        endings = [end for end in names.ARCHIVE_SUFFIXES if path.lower().endswith(end)]
        bare = steps[-1][: -len(endings[0])] if endings else steps[-1]
        longer = [posixpath.join(*steps[-count:]) for count in range(2, len(steps) + 1)]
        return [bare or steps[-1], steps[-1], *longer]

    options = list(map(spellings, paths))
    while True:
        counts = collections.Counter(found[0] for found in options)
        if not (clashing := [found for found in options if counts[found[0]] > 1 and found[1:]]):
            return [found[0] for found in options]
        for found in clashing:
            del found[0]
