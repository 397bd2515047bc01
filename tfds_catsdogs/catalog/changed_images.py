"""The images that a version changed, as a list and as a picture."""

import contextlib
import itertools
import pathlib

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import printable
from tfds_catsdogs.model import changes
from tfds_catsdogs.reporting import drawing
from tfds_catsdogs.store.dataset import StoredDataset

LIST_FILE = "changes.txt"
PICTURE_FILE = "changes.png"
_MOST_TILES = 12


def write(
    folder: pathlib.Path, found: changes.Changes, old: StoredDataset, new: StoredDataset
) -> None:
    if lines := changes.listed_changes(found):
        text = "".join(f"{printable(line)}\n" for line in lines)
        (folder / LIST_FILE).write_text(text, "utf-8", newline="\n")
    shown, removed = _chosen(found)
    tiles = _tiles(new, shown)
    with contextlib.suppress(DatasetError):  # Its shards lie in an object store, or are damaged.
        tiles += _tiles(old, removed)
    if tiles:
        drawing.grid(tiles).save(folder / PICTURE_FILE)


def _chosen(found: changes.Changes) -> tuple[dict[str, str], dict[str, str]]:
    """Titles by name, for the new version and for the old. The kinds of change take turns."""
    kinds = [
        [(name, "added") for name in found["added"]],
        [(name, "removed") for name in found["removed"]],
        [(name, "changed") for name in found["changed"]],
        [(c["path"], f"relabelled: {changes.change_words(c)}") for c in found["relabelled"]],
        [(c["path"], f"moved: {changes.change_words(c)}") for c in found["moved"]],
    ]
    turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*kinds)))
    chosen = list(itertools.islice(turns, _MOST_TILES))
    present = {name: title for name, title in chosen if title != "removed"}
    return present, {name: title for name, title in chosen if title == "removed"}


def _tiles(stored: StoredDataset, titles: dict[str, str]) -> list[drawing.Tile]:
    examples = itertools.chain.from_iterable(map(stored.examples, stored.splits))
    wanted = itertools.islice((one for one in examples if one.name in titles), len(titles))
    tiles = [
        drawing.Tile(
            drawing.annotated(stored, example),
            titles[example.name],
            example.name,
            legend=drawing.legend_of(example.targets, stored.class_names),
        )
        for example in wanted
    ]
    return sorted(tiles, key=lambda tile: (tile.title, tile.detail))
