"""The static site: a page for each version, one for each dataset, and the index."""

import contextlib
import pathlib

from etils import epath

from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.catalog.entries import Entry, published_names, versions_of
from tfds_catsdogs.reporting import drawing
from tfds_catsdogs.reporting.templating import render
from tfds_catsdogs.source.own_output import PAGE_MARK
from tfds_catsdogs.store.directory import write_atomically

_KINDS = ("html", "md")


def _entry_pages(entry: Entry, versions: list[str], *, up: str, files: str) -> dict[str, str]:
    """By file name. `up` leads to the catalog's root, and `files` to the version's folder."""
    values = {"entry": entry, "manifest": entry.manifest, "versions": versions}
    values["json_ld"] = entry.json_ld and {
        **entry.json_ld,
        # Its addresses are relative to the version's folder.
        "distribution": [
            {**shard, "contentUrl": files + shard["contentUrl"]}
            for shard in entry.json_ld["distribution"]
        ],
    }
    return {
        f"index.{kind}": render(f"entry.{kind}", up=up, files=files, **values) for kind in _KINDS
    }


def write_version_pages(entry: Entry, folder: pathlib.Path, versions: list[str]) -> None:
    drawing.grid(drawing.sample_tiles(entry.stored)).save(folder / "examples.png")
    for file, page in _entry_pages(entry, versions, up="../../", files="").items():
        (folder / file).write_text(page, "utf-8")


def write_index(catalog: pathlib.Path) -> None:
    """Derived wholly from the versions on disk, so an interrupted publish is mended by the next."""
    entries = []
    for name in published_names(catalog):
        versions = versions_of(catalog / name)
        try:
            entries.append(entry := Entry(catalog / name / versions[-1]))
        except DAMAGED_INFO as error:  # One damaged entry must not block the others.
            notice(f"{name} is left out of the index: {error}. Run `tfds-catsdogs verify`.")
            continue
        pages = _entry_pages(entry, versions, up="../", files=f"{entry.version}/")
        for file, page in pages.items():
            _replace_own(catalog / name / file, page)
    for kind in _KINDS:
        _replace_own(catalog / f"index.{kind}", render(f"catalog.{kind}", entries=entries))


def _replace_own(path: pathlib.Path, page: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        present = path.read_text("utf-8", "replace")
        if present == page:
            return
        if not present.startswith(PAGE_MARK):
            notice(f"{path} is not ours, so it was left as it is.")
            return
    write_atomically(epath.Path(path), page)
