"""The static site: a page for each version, one for each dataset, and the index."""

import contextlib
import pathlib

from etils import epath

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.catalog.entries import Entry, published_names
from tfds_catsdogs.model.fixes import in_words
from tfds_catsdogs.reporting import drawing
from tfds_catsdogs.reporting.templating import render
from tfds_catsdogs.source.own_output import PAGE_MARK
from tfds_catsdogs.store.directory import read_manifest, write_atomically
from tfds_catsdogs.store.finding import versions_of

_KINDS = ("html", "md")


def _history(entry: Entry, dataset: pathlib.Path) -> dict[str, str]:
    """What each version changed, newest first; empty where that was not recorded."""
    history = {}
    for version in [*versions_of(dataset), entry.version]:
        with contextlib.suppress(DatasetError):  # It is from a newer release.
            is_own = version == entry.version
            manifest = entry.manifest if is_own else read_manifest(epath.Path(dataset / version))
            known = manifest.published if manifest else None
            history[version] = (
                f"Since {known.since}: {' '.join(known.changes)}" if known and known.since else ""
            )
    return dict(reversed(history.items()))


def _entry_pages(entry: Entry, dataset: pathlib.Path, *, up: str, files: str) -> dict[str, str]:
    """By file name. `up` leads to the catalog's root, and `files` to the version's folder."""
    values = {"entry": entry, "manifest": entry.manifest, "versions": _history(entry, dataset)}
    values["fixes"] = [in_words(fix) for fix in entry.manifest.fixes if fix["matches"]]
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


def write_version_pages(entry: Entry, folder: pathlib.Path, dataset: pathlib.Path) -> None:
    drawing.grid(drawing.sample_tiles(entry.stored)).save(folder / "examples.png")
    for file, page in _entry_pages(entry, dataset, up="../../", files="").items():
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
        pages = _entry_pages(entry, catalog / name, up="../", files=f"{entry.version}/")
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
