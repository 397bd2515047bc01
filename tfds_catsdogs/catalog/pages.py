"""The static site: a page for each version, one for each dataset, and the index."""

import contextlib
import importlib.resources
import itertools
import pathlib
from typing import NamedTuple

from etils import epath

from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.catalog import changed_images, history
from tfds_catsdogs.catalog.entries import Entry, published_names
from tfds_catsdogs.catalog.load_calls import UNKNOWN_FOLDER, UNKNOWN_URL, load_calls
from tfds_catsdogs.model.fixes import changes_in_words
from tfds_catsdogs.reporting import drawing
from tfds_catsdogs.reporting.templating import render
from tfds_catsdogs.source.own_output import CATALOG_PAGES, PAGE_MARK
from tfds_catsdogs.store.directory import write_atomically
from tfds_catsdogs.store.finding import versions_of
from tfds_catsdogs.store.integrity import CHECKSUM_FILE, published_checksums

_KINDS = ("html", "md")
_MOST_CHANGES = 30


class Site(NamedTuple):
    """Where a catalog's readers find it."""

    place: str
    """Its address, or `UNKNOWN_FOLDER`: no local path is published."""
    is_stated: bool
    """Whether the publisher gave it. If not, a page prefers the place it was opened from."""


def _site_values(site: Site) -> dict[str, object]:
    script = (importlib.resources.files("tfds_catsdogs") / "templates/catalog.js").read_text(
        "utf-8"
    )
    return {
        "site": site,
        "unknown_folder": UNKNOWN_FOLDER,
        "unknown_url": UNKNOWN_URL,
        "script": script,
    }


def _entry_pages(
    entry: Entry, dataset: pathlib.Path, site: Site, *, up: str, files: str
) -> dict[str, str]:
    """By file name. `up` leads to the catalog's root, and `files` to the version's folder."""
    # A version that is still being written has no checksums yet.
    listed = published_checksums(entry.folder) or [path.name for path in entry.folder.iterdir()]
    file_names = sorted({*listed, CHECKSUM_FILE} - set(CATALOG_PAGES))
    changed, more_changed = _first_changes(entry)
    values = {
        **_site_values(site),
        "entry": entry,
        "manifest": entry.manifest,
        "releases": history.releases(entry, dataset),
        "fixes": changes_in_words(entry.manifest.fixes),
        "file_names": file_names,
        "changed": changed,
        "more_changed": more_changed,
        "calls": load_calls(entry, site.place),
        "folder_calls": load_calls(entry, UNKNOWN_FOLDER),
        "web_calls": load_calls(entry, UNKNOWN_URL),
    }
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


def _first_changes(entry: Entry) -> tuple[list[str], int]:
    """The first lines of the version's list of changes, and how many follow them."""
    path = entry.folder / changed_images.LIST_FILE
    if not path.exists():
        return [], 0
    with path.open(encoding="utf-8", errors="replace") as lines:
        first = [line.rstrip("\n") for line in itertools.islice(lines, _MOST_CHANGES)]
        return first, sum(1 for _ in lines)


def write_version_pages(entry: Entry, dataset: pathlib.Path, site: Site) -> None:
    drawing.grid(drawing.sample_tiles(entry.stored)).save(entry.folder / "examples.png")
    for file, page in _entry_pages(entry, dataset, site, up="../../", files="").items():
        (entry.folder / file).write_text(page, "utf-8")


def write_index(catalog: pathlib.Path, site: Site) -> None:
    """Derived wholly from the versions on disk, so an interrupted publish is mended by the next."""
    entries = []
    for name in published_names(catalog):
        versions = versions_of(catalog / name)
        try:
            entries.append(entry := Entry(catalog / name / versions[-1]))
        except DAMAGED_INFO as error:  # One damaged entry must not block the others.
            notice(f"{name} is left out of the index: {error}. Run `tfds-catsdogs verify`.")
            continue
        pages = _entry_pages(entry, catalog / name, site, up="../", files=f"{entry.version}/")
        # A version's own page never changes, so it shows this image to name the newest.
        pages["newest.svg"] = render("entry.svg", version=entry.version)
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
