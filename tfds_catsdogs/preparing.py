"""From whatever the user names to a prepared dataset."""

import functools
import importlib.metadata
import os
import re
from collections.abc import Sequence
from typing import Any

import tensorflow_datasets as tfds

from tfds_catsdogs.core import freshness
from tfds_catsdogs.core.builder import LocalBuilder
from tfds_catsdogs.core.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.core.ledger import Ledger
from tfds_catsdogs.core.limits import Limits
from tfds_catsdogs.core.listing import Listing, Source
from tfds_catsdogs.core.locations import data_root, list_without_output
from tfds_catsdogs.core.options import checked_source
from tfds_catsdogs.core.runners import pipeline_options
from tfds_catsdogs.core.store import Store, read_json
from tfds_catsdogs.core.stored import Stored
from tfds_catsdogs.core.tree import Tree
from tfds_catsdogs.records.records_dataset_builder import TfrecordLocal
from tfds_catsdogs.tfds_catsdogs_dataset_builder import CatsdogsLocal

_NAME = re.compile(r"([\w-]+:)?([A-Za-z]\w*)(/[\w+.-]+)?(:[\d*]+\.[\d*]+\.[\d*]+)?")


@functools.cache
def builder_classes() -> dict[str, type[LocalBuilder]]:
    """Other packages' builders come through an entry point, so this one imports none of them."""
    found = [
        entry.load() for entry in importlib.metadata.entry_points(group="tfds_catsdogs.builders")
    ]
    return {kind.name: kind for kind in (CatsdogsLocal, TfrecordLocal, *found)}


def prepare(
    source: Any = None,
    data_dir: Any = None,
    *,
    beam_options: Sequence[str] | None = None,
    overwrite: bool = False,
    file_format: str | None = None,
    num_shards: int | None = None,
    **options: Any,
) -> tfds.core.DatasetBuilder:
    """Returns a prepared TFDS builder for `source`, building it if it is new or has changed.

    Args:
      source: A folder, archive or TFRecord files. None acts as a bare `tfds.load` would.
      data_dir: Where datasets are stored. Default: TFDS's own directory.
      beam_options: Beam flags; the pictures are then read and written by Beam's workers.
      overwrite: Rebuild even if nothing has changed.
      file_format: "tfrecord", "array_record" or "parquet".
      num_shards: Files for each split. Default: TFDS decides.
      **options: Build options; see docs/options.md.
    """
    root = data_root(data_dir)
    config = tfds.download.DownloadConfig(num_shards=num_shards, try_download_gcs=False)
    if num_shards is not None and (not isinstance(num_shards, int) or num_shards < 1):
        raise DatasetError(f"num_shards={num_shards!r} is not valid. Give 1 or more.")
    if beam_options is not None:
        config.beam_options = pipeline_options(beam_options)
    if overwrite:
        config.download_mode = tfds.GenerateMode.REUSE_CACHE_IF_EXISTS
    kind: type[LocalBuilder] = CatsdogsLocal
    listing = None
    if source is not None:
        options["source"] = checked_source(source)
        kind, listing = choose_builder(options["source"], root, options, file_format)
    builder = kind(data_dir=root, file_format=file_format, **options)
    builder._listing = listing
    builder.download_and_prepare(download_config=config)
    return builder


def choose_builder(
    source: Source, root: str, options: dict[str, Any], file_format: str | None = None
) -> tuple[type[LocalBuilder], Listing | None]:
    """The builder for a source, and the listing if choosing it took one."""
    kinds = list(builder_classes().values())
    unknown = {kind: options.keys() - set(kind.builder_config_cls.option_names()) for kind in kinds}
    able = [kind for kind in kinds if not unknown[kind]]
    if len(able) <= 1:
        # With none, the nearest builder's constructor names the bad option.
        return min(kinds, key=lambda kind: len(unknown[kind])), None
    stores = {
        kind: Store(os.path.join(root, kind.name, config.derived_name(file_format)))
        for kind in able
        if (config := kind.builder_config_cls.of(options))
    }
    built = [kind for kind in able if stores[kind].manifest()]
    try:
        listing = list_without_output(source, root)
    except SourceNotFoundError:
        if built:
            return built[0], None
        raise
    if len(built) == 1:
        # Recognising an archive would mean reading it again.
        config = built[0].builder_config_cls.of(options)
        request = freshness.Request(source, config.options())
        if freshness.is_fresh(stores[built[0]], request, listing):
            return built[0], listing
    tree = Tree(listing, Limits.of(options.get("limits")), Ledger())
    return max(able, key=lambda kind: kind._recognise(tree)), listing


def open_dataset(dataset: Any, options: dict[str, Any]) -> Stored:
    """Opens a builder, a source, the name of a built dataset, or its version folder."""
    options = dict(options)
    data_dir = options.pop("data_dir", None)
    if isinstance(dataset, tfds.core.DatasetBuilder):
        builder = dataset
    elif (builder := _already_built(dataset, data_dir)) is None:
        return Stored(prepare(dataset, data_dir, **options))
    if options:
        raise DatasetError(
            f"{', '.join(options)}: no such option here. Build options need a source path, not a "
            "dataset that is already built."
        )
    if isinstance(builder, LocalBuilder):
        if not builder.is_prepared():
            builder.download_and_prepare()
        builder._require_current()
    return Stored(builder)


def _already_built(name: Any, data_dir: Any) -> tfds.core.DatasetBuilder | None:
    if not isinstance(name, str | os.PathLike):
        return None
    if os.path.isfile(os.path.join(name, "dataset_info.json")) and read_json(
        tfds.core.Path(name) / "features.json"
    ):
        return tfds.builder_from_directory(os.fspath(name))
    parts = _NAME.fullmatch(name) if isinstance(name, str) else None
    if not parts or os.path.exists(name):
        return None
    namespace, dataset, config, version = parts.groups()
    root = data_root(data_dir)
    kind = builder_classes().get(dataset)
    if kind and not version and not namespace:
        if config and not Store(os.path.join(root, name)).manifest():
            raise DatasetError(
                f"{name} is not built in {root}. `tfds-catsdogs list` shows what is."
            )
        return kind(data_dir=root, config=config and config[1:])
    if not namespace and not tfds.core.Path(root, dataset).is_dir():
        return None
    try:
        if namespace:
            return tfds.builder(name)
        return tfds.core.read_only_builder.builder_from_files(name, data_dir=root)
    except tfds.core.DatasetNotFoundError:
        return None
