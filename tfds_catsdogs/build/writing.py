"""Writes one version folder: the shards, TFDS's info, the ledger and the manifest."""

import json
from collections.abc import Sequence

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base import tfds_private
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import file_digest, size_of
from tfds_catsdogs.base.tfds_private import LocalInfo, ReplaceableBuilder
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.build.encoding import Encoder
from tfds_catsdogs.build.runners import LocalRunner, Runner
from tfds_catsdogs.build.stages import Build
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.manifest import MANIFEST_KEY
from tfds_catsdogs.store.directory import LEDGER_FILE, PICTURES_FILE


def write_version(
    builder: ReplaceableBuilder,
    build: Build,
    runner: Runner,
    folder: epath.Path,
    build_id: str,
    file_format: str | None,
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
        written = {split.name: split for split in _write_shards(builder, build, runner)}
        info.set_splits(tfds.core.SplitDict([written[split] for split in build.plan.splits]))
    (folder / LEDGER_FILE).write_text(json.dumps(build.ledger.outcomes()))
    (folder / PICTURES_FILE).write_text(json.dumps(_picture_ids(build)))
    info.write_to_directory(folder)
    # TFDS's own tools rewrite these two, so their sizes prove nothing.
    rewritten = ("metadata.json", "dataset_info.json")
    paths = [path for path in sorted(folder.iterdir()) if path.name not in rewritten]
    files = {path.name: size_of(path) for path in paths}
    checksums = dict(zip(files, thread_map(file_digest, paths, size_of), strict=True))
    info.metadata[MANIFEST_KEY] = build.manifest(build_id, files, checksums).to_json()
    info.metadata.save_metadata(folder)


def _picture_ids(build: Build) -> dict[str, list[str]]:
    """The start of each source picture's digest, in stored order."""
    return {
        split: [
            item.facts.digest[:16]
            for item in tfds_private.shuffled(split, items, lambda item: item.name)
        ]
        for split, items in build.plan.splits.items()
    }


def _write_shards(
    builder: ReplaceableBuilder, build: Build, runner: Runner
) -> list[tfds.core.SplitInfo]:
    config, encoder = runner.download_config, build.encoder
    written, rest = [], []
    for split, items in build.plan.splits.items():
        if isinstance(runner, LocalRunner) and (count := _streamed_shards(encoder, items, config)):
            ordered = tfds_private.shuffled(split, items, lambda item: item.name)
            examples = runner.examples(encoder, ordered)
            written.append(builder._stream_split(split, examples, len(items), count))
        else:
            rest.append(split)
    for splits in filter(None, runner.passes(rest)):
        generators = {split: runner.examples(encoder, build.plan.splits[split]) for split in splits}
        written += builder._generate(generators, config)
    return written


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
