"""Writes and checks the checksums of a catalog's versions."""

import pathlib

from tfds_catsdogs.base.files import file_digest
from tfds_catsdogs.base.names import is_litter
from tfds_catsdogs.store import integrity
from tfds_catsdogs.store.finding import versions_of
from tfds_catsdogs.store.integrity import CHECKSUM_FILE


def write(folder: pathlib.Path, known: dict[str, str]) -> None:
    lines = [f"{known.get(p.name) or file_digest(p)}  {p.name}\n" for p in sorted(folder.iterdir())]
    (folder / CHECKSUM_FILE).write_text("".join(lines), "utf-8", newline="\n")


def problems_in(folder: pathlib.Path) -> list[str]:
    if not (folder / CHECKSUM_FILE).is_file():
        return [f"{folder / CHECKSUM_FILE} is missing"]
    expected = integrity.published_checksums(folder)
    strangers = [
        f"{path} was not published"
        for path in folder.iterdir()
        if path.name not in (CHECKSUM_FILE, *expected) and not is_litter(path.name)
    ]
    return sorted(integrity.problems_in(folder, expected) + strangers)


def published_versions(path: pathlib.Path) -> list[pathlib.Path]:
    """Of a catalog, of one dataset in it, or the one version that `path` is."""
    parents = [path, *sorted(child for child in path.glob("[!.]*") if child.is_dir())]
    folders = [parent / version for parent in parents for version in versions_of(parent)]
    folders = [path] if (path / CHECKSUM_FILE).exists() else folders
    # A catalog may also hold datasets that stock TFDS put there.
    return [
        f for f in folders if any((f / name).exists() for name in (CHECKSUM_FILE, "croissant.json"))
    ]
