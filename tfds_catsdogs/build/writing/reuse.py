"""Finds, in earlier builds of the same source, the records and converted images to copy."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import tensorflow_datasets as tfds

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import File, scheme
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO, Example
from tfds_catsdogs.source import framing
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import Directory
from tfds_catsdogs.store.memo import Memo

_KIND = "names and recipes of a build"
_MOST_DONORS = 4


class Recipe(NamedTuple):
    """An example's name, and digests of all that its image and its target depend on."""

    name: str
    picture: str
    target: str


@dataclasses.dataclass
class Reusable:
    records: dict[Recipe, File] = dataclasses.field(default_factory=dict)
    pictures: dict[str, File] = dataclasses.field(default_factory=dict)


def remember(memo: Memo, build_id: str, recipes: Mapping[str, Sequence[Recipe]]) -> None:
    """`recipes` has each split's, in stored order."""
    memo.keep(_KIND, {build_id: json.dumps(recipes).encode()})


def find(
    donors: Sequence[Directory],
    memo: Memo,
    records: Iterable[Recipe],
    pictures: Iterable[str],
    scratch: str,
) -> Reusable:
    found, wanted, converted = Reusable(), set(records), set(pictures)
    with open(os.path.join(scratch, "reused"), "wb") as spool:
        for donor in donors[:_MOST_DONORS]:
            build_id = donor.build_id() or ""
            text = memo.recall(_KIND, [build_id]).get(build_id)
            # A damaged donor gives what came before the damage.
            with contextlib.suppress(DatasetError, RuntimeError, *DAMAGED_INFO):
                for split, listed in json.loads(text or "{}").items():
                    recipes = list(map(Recipe._make, listed))
                    if not any(r in wanted or r.picture in converted for r in recipes):
                        continue
                    files = _records(donor, build_id, split, spool)
                    for recipe, (data, file) in zip(recipes, files, strict=True):
                        if _name_in(data) != recipe.name:
                            raise DatasetError("Its records are not in the order that it listed.")
                        found.records[recipe] = found.pictures[recipe.picture] = file
                        wanted.discard(recipe)
                        converted.discard(recipe.picture)
    return found


def _name_in(record: bytes) -> str:
    feature = Example.FromString(record).features.feature["image/filename"]
    return feature.bytes_list.value[0].decode()


def _records(
    donor: Directory, build_id: str, split: str, spool: IO[bytes]
) -> Iterator[tuple[bytes, File]]:
    """Each record, checked, and where another process's rebuild cannot take it away."""
    stored = StoredDataset(tfds.builder_from_directory(donor.current))
    if stored.manifest.build_id != build_id:
        raise DatasetError("It was rebuilt meanwhile.")
    links = _linked_shards(stored, split, os.path.dirname(spool.name))
    for link in links:
        with open(link, "rb", buffering=1 << 20) as shard:
            for record in framing.read_records(shard, os.path.getsize(link)):
                if record.damage:
                    raise DatasetError(record.damage)
                yield record.data, File(link, len(record.data), record.offset + framing.HEADER)
    for data in () if links else stored.serialized(split):
        spool.write(data)
        yield data, File(spool.name, len(data), spool.tell() - len(data))


def _linked_shards(stored: StoredDataset, split: str, folder: str) -> list[str]:
    """Empty unless they are TFRecord files on a file system with hard links."""
    if stored.file_format != "tfrecord" or scheme(os.fspath(stored.folder)):
        return []
    links = {p: os.path.join(folder, p.name) for p in stored.info.splits[split].filepaths}
    try:
        for path, link in links.items():
            os.link(path, link)
    except OSError:
        return []
    return list(links.values())
