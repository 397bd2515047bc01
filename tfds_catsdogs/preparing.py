"""From whatever the user names to a prepared dataset."""

import functools
import os
from collections.abc import Mapping
from typing import TypeAlias, Unpack, cast

import tensorflow_datasets as tfds

from tfds_catsdogs.base.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.manual import defaults_of, spelled_out
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.build.registry import installed_builders
from tfds_catsdogs.build.rows_builder import own_builders
from tfds_catsdogs.build.runners import pipeline_options
from tfds_catsdogs.downloads.addresses import is_downloaded
from tfds_catsdogs.downloads.version_address import local_copy
from tfds_catsdogs.layouts import resolver
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.model.config import checked_source
from tfds_catsdogs.model.options import BuildOptions, OpenOptions, Path, Rows
from tfds_catsdogs.records.records_dataset_builder import TfrecordLocal
from tfds_catsdogs.source.listing import Listing, list_source
from tfds_catsdogs.source.stating import with_rows_written
from tfds_catsdogs.source.tree import Tree
from tfds_catsdogs.store import finding
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import Directory
from tfds_catsdogs.store.locations import data_root
from tfds_catsdogs.tfds_catsdogs_dataset_builder import CatsdogsLocal

Sources = Path | Rows
Dataset: TypeAlias = tfds.core.DatasetBuilder | Sources | None
"""A builder, a source, the name of a built dataset, or its version folder."""

_NOT_FOR_THE_CONFIG = ("beam_options", "overwrite", "num_shards", "file_format")


@functools.cache
def builder_classes() -> dict[str, type[LocalBuilder]]:
    return {kind.name: kind for kind in (CatsdogsLocal, TfrecordLocal, *installed_builders())}


@spelled_out
def prepare(
    source: Sources | tfds.core.DatasetBuilder | None = None,
    data_dir: Path | None = None,
    **options: Unpack[BuildOptions],
) -> tfds.core.DatasetBuilder:
    """Builds a TFDS dataset from your images and labels, and returns its builder.

    The layout of the source (class folders, a label table, COCO, YOLO, TFRecords and so on) is
    detected, and every image is checked. The dataset is stored under `data_dir`. A later call
    reuses it, and builds again only if the source has changed. Each combination of source and
    options is stored as a dataset of its own.

    Args:
      source: A folder, an archive or TFRecord files. It can also be the data itself: a DataFrame,
        an iterable of rows such as `{"file": "1.jpg", "label": "cat"}`, a dict from path to label,
        or `(images, labels)` arrays. A list or glob of sources is merged into one dataset. An
        instance of your own `Builder` is built with the options that it already has. `None` uses
        TFDS's `manual_dir` or the bundled sample, as `tfds.load("catsdogs_local")` does.
      data_dir: The folder where built datasets are stored. Default: TFDS's data directory, usually
        `~/tensorflow_datasets`.
      **options

    Returns:
      A `tfds.core.DatasetBuilder` that is ready to read. Pass it to `keras_dataset`, `to_numpy` or
      `report`, or call its `as_dataset()`.

    Raises:
      DatasetError: If the source or an option cannot be used. The message names the file, the cause
        and the remedy.

    Example:
      >>> builder = prepare("pets/", splits={"train": 0.7, "validation": 0.1, "test": 0.2})
      >>> builder.info.features["label"].names
      ['cat', 'dog']
    """
    config = _download_config(options)
    if isinstance(source, LocalBuilder):
        given = _without_defaults({**options, "data_dir": data_dir}).keys() - {
            "beam_options",
            "overwrite",
            "num_shards",
        }
        if given:
            raise DatasetError(f"Give {some(sorted(given))} to the builder itself, as you make it.")
        source._prepare(config)
        return source
    builders = candidates(source, data_dir, options)
    listing = listing_for(builders[0]) if builders[1:] else None
    # Recognising an archive means reading it, so an existing build goes first.
    built = [builder for builder in builders if builder._directory.manifest()]
    if builders[1:] and (len(built) == 1 or not listing):
        for builder in built:
            if builder._open_if_usable(config, listing):
                return builder
    builder = surest(builders, listing)
    builder._prepare(config, listing)
    return builder


def _download_config(options: BuildOptions) -> tfds.download.DownloadConfig:
    shards, flags = options.get("num_shards"), options.get("beam_options")
    if shards is not None and (not isinstance(shards, int) or shards < 1):
        raise DatasetError(f"num_shards={shards!r} is not valid. Give 1 or more.")
    config = tfds.download.DownloadConfig(num_shards=shards, try_download_gcs=False)
    if flags is not None:
        config.beam_options = pipeline_options(flags)
    if options.get("overwrite"):
        config.download_mode = tfds.GenerateMode.REUSE_CACHE_IF_EXISTS
    return config


def _without_defaults(options: Mapping[str, object]) -> dict[str, object]:
    """Passing a default is the same as leaving it out."""
    usual = defaults_of(OpenOptions)
    return {
        name: value
        for name, value in options.items()
        if name not in usual or type(value) is not type(usual[name]) or value != usual[name]
    }


def candidates(
    source: Sources | None, data_dir: Path | None, options: BuildOptions
) -> list[LocalBuilder]:
    """A builder of each kind that takes these options."""
    given = {k: v for k, v in _without_defaults(options).items() if k not in _NOT_FOR_THE_CONFIG}
    kinds: list[type[LocalBuilder]] = [CatsdogsLocal]
    if source is not None:
        given = with_rows_written({**given, "source": source}, data_root(data_dir))
        given["source"] = checked_source(given["source"])
        unknown = {
            kind: given.keys() - set(kind.builder_config_cls.option_names())
            for kind in builder_classes().values()
        }
        # With none, the nearest builder's constructor names the bad option.
        nearest = min(unknown, key=lambda kind: len(unknown[kind]))
        kinds = [kind for kind in unknown if not unknown[kind]] or [nearest]
    given.update(data_dir=data_root(data_dir), file_format=options.get("file_format"))
    return [kind(**given) for kind in kinds]  # type: ignore[arg-type]  # Configs validate them.


def listing_for(builder: LocalBuilder) -> Listing | None:
    try:
        return list_source(builder.builder_config.source, builder._root)
    except SourceNotFoundError:
        return None


def surest(builders: list[LocalBuilder], listing: Listing | None = None) -> LocalBuilder:
    """The one that recognises their source best."""
    if len(builders) == 1:
        return builders[0]
    config = builders[0].builder_config
    listing = listing or list_source(config.source, builders[0]._root)
    if listing.parts:  # Each is then read by the builder that suits it.
        return builders[0]
    tree = Tree(listing, Limits.of(config.limits), Ledger(), encoding=config.encoding)
    sets = [builder._LAYOUTS for builder in builders]
    return builders[sets.index(resolver.suitable_set(Evidence(tree, config), sets))]


def open_dataset(dataset: Dataset, options: OpenOptions) -> StoredDataset:
    building = _without_defaults(options)
    building.pop("data_dir", None)
    data_dir = options.get("data_dir")
    if isinstance(dataset, tfds.core.DatasetBuilder):
        builder = dataset
    elif (builder := _already_built(dataset, data_dir)) is None:
        return StoredDataset(prepare(dataset, data_dir, **cast(BuildOptions, building)))
    if building:
        raise DatasetError(
            f"{', '.join(building)}: no such option here. Build options need a source path, not a "
            "dataset that is already built."
        )
    if isinstance(builder, LocalBuilder):
        if not builder.is_prepared():
            builder.download_and_prepare()
        builder._require_current()
    return StoredDataset(builder)


def _already_built(name: Sources | None, data_dir: Path | None) -> tfds.core.DatasetBuilder | None:
    if not isinstance(name, str | os.PathLike):
        return None
    name = local_copy(name, data_root(data_dir))
    if is_downloaded(os.fspath(name)):  # A remote source.
        return None
    if folder := finding.version_folder(name):
        return tfds.builder_from_directory(folder)
    parts = finding.NAME.fullmatch(name) if isinstance(name, str) else None
    if not parts or os.path.exists(name):
        return None
    namespace, dataset, config, version = parts.groups()
    root = data_root(data_dir)
    kind = builder_classes().get(dataset) or own_builders().get(dataset)
    if kind and not version and not namespace:
        if config and not Directory(os.path.join(root, name), str(kind.VERSION)).manifest():
            raise DatasetError(
                f"{name} is not built in {root}. `tfds-catsdogs list` shows what is."
            )
        return kind(data_dir=root, config=config and config[1:])
    return finding.by_name(parts[0], root)


def is_built(dataset: Dataset, data_dir: Path | None) -> bool:
    """Whether it names a built dataset rather than a source."""
    return isinstance(dataset, tfds.core.DatasetBuilder) or bool(_already_built(dataset, data_dir))
