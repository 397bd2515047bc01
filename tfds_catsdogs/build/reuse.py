"""Finds, in earlier builds of the same source, the records and converted pictures to copy."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import tensorflow_datasets as tfds

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import File, scheme
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.model.samples import Source
from tfds_catsdogs.source import framing
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import Directory, directories_in
from tfds_catsdogs.store.memo import Memo

_KIND = "recipes of a build"
_MOST_DONORS = 4


class Recipe(NamedTuple):
    picture: str
    target: str


@dataclasses.dataclass
class Reusable:
    records: dict[Recipe, File] = dataclasses.field(default_factory=dict)
    pictures: dict[str, File] = dataclasses.field(default_factory=dict)


def relatives(own: Directory, source: Source) -> list[Directory]:
    """The builds that share a source with this one: itself, and then the newest first."""

    def paths(source: Source) -> set[str]:
        return {source} if isinstance(source, str) else set(source)

    others = []
    for directory in directories_in(own.root):
        with contextlib.suppress(DatasetError, OSError):  # From a newer release, or just removed.
            origin = directory.origin()
            if (
                directory.name != own.name
                and origin
                and paths(origin.request.source) & paths(source)
            ):
                others.append((directory.age(), directory))
    others.sort(key=lambda pair: pair[0])
    return [own] * bool(own.manifest()) + [directory for _, directory in others]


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
                    for recipe, file in zip(recipes, files, strict=True):
                        found.records[recipe] = found.pictures[recipe.picture] = file
                        wanted.discard(recipe)
                        converted.discard(recipe.picture)
    return found


def _records(donor: Directory, build_id: str, split: str, spool: IO[bytes]) -> Iterator[File]:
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
                yield File(link, len(record.data), record.offset + framing.HEADER)
    for data in () if links else stored.serialized(split):
        spool.write(data)
        yield File(spool.name, len(data), spool.tell() - len(data))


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
