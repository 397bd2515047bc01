"""The images that a version changed, as a list and as a grid."""

import contextlib
import hashlib
import itertools
import pathlib

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import printable
from tfds_catsdogs.model import changes
from tfds_catsdogs.reporting import drawing
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample

LIST_FILE = "changes.txt"
PICTURE_FILE = "changes.png"
_MOST_TILES = 12


def write(folder: pathlib.Path, found: changes.Changes, new: StoredDataset) -> None:
    if lines := changes.listed_changes(found):
        text = "".join(f"{printable(line)}\n" for line in lines)
        (folder / LIST_FILE).write_text(text, "utf-8", newline="\n")
    if tiles := _tiles(new, _chosen(found)):
        drawing.grid(tiles).save(folder / PICTURE_FILE)


def are_re_encoded(found: changes.Changes, old: StoredDataset, new: StoredDataset) -> bool:
    """Whether images with the same source and shape have other bytes, judged by one old shard."""
    if (old.shape, old.is_raw) != (new.shape, new.is_raw):
        return False
    digests = {}
    with contextlib.suppress(DatasetError):  # The shard is gone or damaged.
        for data in old.serialized_part(old.first_shard):
            example = StoredExample(old, data)
            digests[example.name] = hashlib.sha256(example.data).digest()
    for name in [*found["changed"], *(change["path"] for change in found["renamed"])]:
        digests.pop(name, None)
    examples = (one for split in new.splits for one in new.examples(split) if one.name in digests)
    return any(hashlib.sha256(one.data).digest() != digests[one.name] for one in examples)


def _chosen(found: changes.Changes) -> dict[str, str]:
    """Titles by name, taking turns among the kinds. A removed image must not be published again."""
    kinds = [
        [(name, "added") for name in found["added"]],
        [(name, "changed") for name in found["changed"]],
        [(c["path"], f"relabelled: {changes.change_words(c)}") for c in found["relabelled"]],
        [(c["path"], f"moved: {changes.change_words(c)}") for c in found["moved"]],
    ]
    turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*kinds)))
    return dict(itertools.islice(turns, _MOST_TILES))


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
