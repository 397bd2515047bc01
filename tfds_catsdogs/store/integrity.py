"""Tells whether stored files still hold the bytes that were written."""

import functools
import os
from collections.abc import Mapping

from etils import epath

from tfds_catsdogs.base.files import file_digest, scheme

CHECKSUM_FILE = "SHA256SUMS"
"""Of a catalog entry, in the form that `sha256sum -c` reads too."""


def published_checksums(folder: epath.PathLike) -> dict[str, str]:
    path = epath.Path(folder) / CHECKSUM_FILE
    lines = path.read_bytes().decode(errors="replace").splitlines() if path.exists() else []
    return {name: digest for digest, _, name in (line.partition("  ") for line in lines)}


def damage_to(path: epath.Path, checksum: str | None) -> str:
    """What is wrong with a file; empty if nothing is, or if no checksum can tell."""
    if not path.exists():
        return "is missing"
    if checksum and (path.is_dir() or _digest(path, state_of(path)) != checksum):
        return "has changed: its checksum differs"
    return ""


def problems_in(folder: epath.PathLike, checksums: Mapping[str, str]) -> list[str]:
    paths = {epath.Path(folder) / name: checksum for name, checksum in checksums.items()}
    found = {path: damage_to(path, checksum) for path, checksum in paths.items()}
    return sorted(f"{path} {damage}" for path, damage in found.items() if damage)


def state_of(path: epath.Path) -> tuple[int, ...]:
    if scheme(os.fspath(path)):
        return (path.stat().length, path.stat().mtime)
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.lru_cache(maxsize=4096)
def _digest(path: epath.Path, state: tuple[int, ...]) -> str:
    """Once for each state of a file, however many epochs read it."""
    return file_digest(path)
