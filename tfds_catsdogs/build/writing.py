"""Writes one version folder: the shards, TFDS's info, the ledger and the manifest."""

import dataclasses
import json
import tempfile
from collections.abc import Sequence

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base import tfds_private
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import File, file_digest, loaded, size_of
from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.tfds_private import LocalInfo, ReplaceableBuilder
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.build.encoding import Encoder, in_source_order
from tfds_catsdogs.build.reuse import Reusable
from tfds_catsdogs.build.runners import LocalRunner, Runner
from tfds_catsdogs.build.stages import Build
from tfds_catsdogs.model.changes import ID_LENGTH
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.manifest import MANIFEST_KEY
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.directory import EXAMPLES_FILE, LEDGER_FILE, PICTURES_FILE


def write_version(
    builder: ReplaceableBuilder,
    build: Build,
    runner: Runner,
    folder: epath.Path,
    build_id: str,
    file_format: str | None,
    reusable: Reusable,
) -> None:
    shard_count = runner.download_config.num_shards
    smallest = min(map(len, build.plan.splits.values()))
    if shard_count and shard_count > smallest:
        raise DatasetError(
            f"num_shards={shard_count} is more than the {smallest} examples of the smallest "
            "split. Ask for fewer shards."
        )
    folder.mkdir()
    credit, metadata = build.scan.credit, builder.get_metadata()
    info = LocalInfo(
        builder=builder,
        description=credit.description() or metadata.description,
        features=build.encoder.features(),
        supervised_keys=("image", build.encoder.task.key),
        homepage=credit.url or None,
        citation=credit.citation() or metadata.citation,
        license=credit.license or None,
        metadata=tfds.core.MetadataDict(),
    )
    info.set_file_format(file_format)
    with builder._writing_into(info, folder, build_id):
        written = {split.name: split for split in _write_shards(builder, build, runner, reusable)}
        info.set_splits(tfds.core.SplitDict([written[split] for split in build.plan.splits]))
    (folder / LEDGER_FILE).write_text(json.dumps(build.ledger.outcomes()))
    ids = {
        split: [item.facts.digest[:ID_LENGTH] for item in items]
        for split, items in build.plan.splits.items()
    }
    (folder / PICTURES_FILE).write_text(json.dumps(ids))
    (folder / EXAMPLES_FILE).write_text(contents.to_json(build.contents))
    info.write_to_directory(folder)
    # TFDS's own tools rewrite these two, so their sizes prove nothing.
    rewritten = ("metadata.json", "dataset_info.json")
    paths = [path for path in sorted(folder.iterdir()) if path.name not in rewritten]
    files = {path.name: size_of(path) for path in paths}
    checksums = dict(zip(files, thread_map(file_digest, paths, size_of), strict=True))
    info.metadata[MANIFEST_KEY] = build.manifest(build_id, files, checksums).to_json()
    info.metadata.save_metadata(folder)


def _write_shards(
    builder: ReplaceableBuilder, build: Build, runner: Runner, reusable: Reusable
) -> list[tfds.core.SplitInfo]:
    config, encoder = runner.download_config, build.encoder
    written, rest = [], {}
    for split, planned in build.plan.splits.items():
        recipes = build.recipes[split]
        copies = [reusable.records.get(recipe) for recipe in recipes]
        items = [
            dataclasses.replace(item, earlier_record=record)
            if not encoder.keeps_bytes(item) and (record := reusable.pictures.get(recipe.picture))
            else item
            for item, recipe in zip(planned, recipes, strict=True)
        ]
        if not isinstance(runner, LocalRunner):
            rest[split] = items
        elif 2 * copies.count(None) < len(copies):
            files = _completed(builder, build, runner, items, copies)
            count = config.get_shard_config().get_number_shards(
                sum(f.size for f in files), len(files)
            )
            written.append(builder._stream_split(split, loaded(files), len(files), count))
        elif shard_count := _streamed_shards(encoder, items, config):
            records = tfds_private.serialized(
                builder.info.features, runner.examples(encoder, items)
            )
            written.append(builder._stream_split(split, records, len(items), shard_count))
        else:
            rest[split] = items
    for splits in filter(None, runner.passes(list(rest))):
        generators = {s: runner.examples(encoder, in_source_order(rest[s])) for s in splits}
        written += builder._generate(generators, config)
    return written


def _completed(
    builder: ReplaceableBuilder,
    build: Build,
    runner: LocalRunner,
    items: Sequence[Item],
    copies: Sequence[File | None],
) -> list[File]:
    """Every item's record. The new ones are made first, since their sizes settle the shards."""
    new = in_source_order(item for item, file in zip(items, copies, strict=True) if not file)
    made = {}
    with tempfile.NamedTemporaryFile(dir=build.scratch, delete=False) as spool:
        records = tfds_private.serialized(
            builder.info.features, runner.examples(build.encoder, new)
        )
        for item, record in zip(
            new, progress(records, "Converting", len(new), "pictures"), strict=True
        ):
            made[item.name] = File(spool.name, len(record), spool.tell())
            spool.write(record)
    return [file or made[item.name] for item, file in zip(items, copies, strict=True)]


def _streamed_shards(
    encoder: Encoder, items: Sequence[Item], config: tfds.download.DownloadConfig
) -> int | None:
    """TFDS's shard count for a split that is past its buffer, if the sizes leave no doubt of it."""
    bounds = [known for item in items if (known := encoder.record_bytes(item))]
    if len(bounds) < len(items):
        return None
    least, most = map(sum, zip(*bounds, strict=True))
    if least <= tfds_private.shuffle_buffer_bytes():
        return None
    sharding = config.get_shard_config()
    fewest = sharding.get_number_shards(least, len(items))
    return fewest if fewest == sharding.get_number_shards(most, len(items)) else None
