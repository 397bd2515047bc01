"""Writes and checks each version's checksums, in the form that `sha256sum -c` reads too."""

import hashlib
import pathlib

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.names import is_litter
from tfds_catsdogs.catalog.entries import CHECKSUM_FILE, versions_of


def file_digest(path: pathlib.Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write(folder: pathlib.Path, known: dict[str, str]) -> None:
    lines = [f"{known.get(p.name) or file_digest(p)}  {p.name}\n" for p in sorted(folder.iterdir())]
    (folder / CHECKSUM_FILE).write_text("".join(lines), "utf-8", newline="\n")


def problems_in(folder: pathlib.Path) -> list[str]:
    if not (folder / CHECKSUM_FILE).is_file():
        return [f"{folder / CHECKSUM_FILE} is missing"]
    lines = (folder / CHECKSUM_FILE).read_text("utf-8", "replace").splitlines()
    expected = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    present = {
        p.name: p for p in folder.iterdir() if p.name != CHECKSUM_FILE and not is_litter(p.name)
    }
    problems = [f"{folder / name} is missing" for name in expected.keys() - present.keys()]
    for name, path in present.items():
        if name not in expected:
            problems.append(f"{path} was not published")
        elif not path.is_file() or file_digest(path) != expected[name]:
            problems.append(f"{path} has changed: its checksum differs")
    return sorted(problems)


def verify(path: pathlib.Path) -> dict[pathlib.Path, list[str]]:
    """The problems of every version in a catalog, of one dataset, or of one version."""
    parents = [path, *sorted(child for child in path.glob("[!.]*") if child.is_dir())]
    folders = [parent / version for parent in parents for version in versions_of(parent)]
    folders = [path] if (path / CHECKSUM_FILE).exists() else folders
    # A catalog may also hold datasets that stock TFDS put there.
    ours = [
        f for f in folders if any((f / name).exists() for name in (CHECKSUM_FILE, "croissant.json"))
    ]
    if not ours:
        raise DatasetError(f"{path} holds no published dataset. Give a catalog directory.")
    return {folder: problems_in(folder) for folder in ours}
