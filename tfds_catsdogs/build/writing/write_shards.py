"""Gets a plan's records into shards: through TFDS's generation, or by copying earlier ones."""

import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base import tfds_private
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import File, loaded, scheme
from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.tfds_private import ExampleWriter, ReplaceableBuilder
from tfds_catsdogs.build.build_job import Job
from tfds_catsdogs.build.plan import Plan
from tfds_catsdogs.build.runners import LocalRunner
from tfds_catsdogs.build.writing import reuse
from tfds_catsdogs.build.writing.reuse import Recipe
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.source import framing
from tfds_catsdogs.store.directory import Directory

_BUFFER_BYTES = 1 << 20

Splits = Mapping[str, Sequence[Item]]


class TfRecordWriter(ExampleWriter):
    """Writes the same bytes as TensorFlow's writer, which takes seconds to import."""

    def write(self, path: epath.PathLike, examples: Iterable[tuple[object, bytes]]) -> None:
        location = os.fspath(path)
        with (
            epath.Path(path).open("wb") if scheme(location) else open(location, "wb", _BUFFER_BYTES)
        ) as shard:
            framing.write_records(shard, (record for _, record in examples))


def write_shards(
    builder: ReplaceableBuilder,
    generate: Callable[[Splits], list[tfds.core.SplitInfo]],
    plan: Plan,
    job: Job,
    build_id: str,
    donors: Sequence[Directory],
) -> list[tfds.core.SplitInfo]:
    """In the plan's order of splits. `generate` runs TFDS's generation on some of them."""
    encoder = plan.encoder
    _require_enough_examples(plan, job.runner.download_config.num_shards)
    recipes = {
        split: [Recipe(i.name, encoder.picture_recipe(i), encoder.target_recipe(i)) for i in items]
        for split, items in plan.splits.items()
    }
    every = [recipe for found in recipes.values() for recipe in found]
    pairs = zip(every, plan.items, strict=True)
    converted = {recipe.picture for recipe, item in pairs if not encoder.keeps_bytes(item)}
    reusable = reuse.find(donors, job.memo, every, converted, job.scratch)

    def keyed(item: Item, recipe: Recipe, key: int) -> Item:
        earlier = None if encoder.keeps_bytes(item) else reusable.pictures.get(recipe.picture)
        return dataclasses.replace(item, key=key, earlier_record=earlier)

    written, rest = [], {}
    for split, items in plan.splits.items():
        records = [reusable.records.get(recipe) for recipe in recipes[split]]
        is_copied = isinstance(job.runner, LocalRunner) and 2 * records.count(None) < len(items)
        keys = tfds_private.ordering_keys(len(items))
        to_make = [
            keyed(item, recipe, key)
            for item, recipe, key, record in zip(items, recipes[split], keys, records, strict=True)
            if not (is_copied and record)
        ]
        if is_copied:
            made = _spooled(builder, to_make, job.scratch)
            files = [record or made[key] for key, record in zip(keys, records, strict=True)]
            sharding = job.runner.download_config.get_shard_config()
            count = sharding.get_number_shards(sum(file.size for file in files), len(files))
            written.append(builder._stream_split(split, loaded(files), len(files), count))
        else:
            rest[split] = to_make
    for splits in filter(None, job.runner.passes(list(rest))):
        written += generate({split: rest[split] for split in splits})
    reuse.remember(job.memo, build_id, recipes)
    return sorted(written, key=lambda info: list(plan.splits).index(info.name))


def _require_enough_examples(plan: Plan, shard_count: int | None) -> None:
    smallest = min(map(len, plan.splits.values()))
    if shard_count and shard_count > smallest:
        raise DatasetError(
            f"num_shards={shard_count} is more than the {smallest} examples of the smallest "
            "split. Ask for fewer shards."
        )


def _spooled(builder: ReplaceableBuilder, items: Sequence[Item], scratch: str) -> dict[int, File]:
    """Their records by key. They are made before any is copied, since sizes settle the shards."""
    records = tfds_private.serialized(builder.info.features, builder._generate_examples(items))
    made = {}
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as spool:
        for key, record in progress(records, "Converting", len(items), "images"):
            made[key] = File(spool.name, len(record), spool.tell())
            spool.write(record)
    return made
