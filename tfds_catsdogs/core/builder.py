"""The base of every builder: never stale, and never half-built."""

import abc
import contextlib
import copy
import dataclasses
import json
import os
import tempfile
from collections.abc import Iterator
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.core import freshness, messages, summary
from tfds_catsdogs.core.building import Build, plan_build
from tfds_catsdogs.core.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.core.files import failure_text, open_zip, scheme
from tfds_catsdogs.core.freshness import Request
from tfds_catsdogs.core.items import Item
from tfds_catsdogs.core.ledger import Ledger
from tfds_catsdogs.core.limits import Limits
from tfds_catsdogs.core.listing import Listing, Source, list_source, source_text
from tfds_catsdogs.core.locations import (
    data_root,
    last_manual_source,
    list_without_output,
    sample_or_refusal,
)
from tfds_catsdogs.core.messages import notice
from tfds_catsdogs.core.options import DEFAULT_CONFIG, BuildConfig, checked_source, choice
from tfds_catsdogs.core.runners import BeamRunner, LocalRunner
from tfds_catsdogs.core.samples import Scan
from tfds_catsdogs.core.store import LEDGER_FILE, MANIFEST_KEY, VERSION, Store
from tfds_catsdogs.core.tfds_private import LocalInfo, ReplaceableBuilder
from tfds_catsdogs.core.tree import Tree

_FILE_FORMATS = ["tfrecord", "array_record", "parquet"]


class LocalBuilder(ReplaceableBuilder):
    """A subclass declares its options, and how to recognise and read a source."""

    VERSION = tfds.core.Version(VERSION)
    RELEASE_NOTES: ClassVar = {"1.0.0": "Initial release."}
    _SAMPLE: ClassVar[str | None] = None

    def __init__(
        self,
        *,
        data_dir: Any = None,
        config: Any = None,
        version: Any = None,
        file_format: Any = None,
        **options: Any,
    ) -> None:
        self._root = data_root(data_dir)
        self._file_format = _format_name(file_format)
        self._opened_id: str | None = None
        self._build: Build | None = None
        self._splits_to_write: list[str] = []
        self._listing: Listing | None = None
        """From `prepare`, which has just listed the source; used once."""
        config = self._make_config(config, options)
        super().__init__(data_dir=self._root, config=config, version=version)
        self._remember_for_pickling(file_format=self._file_format)
        self._store = Store(self.data_path.parent)

    @classmethod
    @abc.abstractmethod
    def _recognise(cls, tree: Tree) -> int:
        """How surely this builder should read the source: 0 for not at all, up to 3."""

    @abc.abstractmethod
    def _read(self, tree: Tree) -> Scan:
        """Finds the samples, without decoding them."""

    def _make_config(self, config: Any, options: dict[str, Any]) -> BuildConfig:
        if isinstance(config, BuildConfig):
            is_named = config.name not in (
                config.derived_name(),
                config.derived_name(self._file_format),
            )
            options = {**config.options(), **options}
            config = config.name if is_named else None
        elif config not in (None, DEFAULT_CONFIG) and not options:
            origin = Store(os.path.join(self._root, self.name, str(config))).origin()
            options = origin["options"] if origin else {}
        made = self.builder_config_cls.of(options)
        name = made.derived_name(self._file_format) if config in (None, DEFAULT_CONFIG) else config
        if name == DEFAULT_CONFIG:
            return self.BUILDER_CONFIGS[0]
        return dataclasses.replace(made, name=name)

    def _info(self) -> LocalInfo:
        """Before a build there are no features; after one, all comes from disk."""
        if (self.data_path / "dataset_info.json").exists():
            return LocalInfo(builder=self)
        metadata = self.get_metadata()
        return LocalInfo(builder=self, description=metadata.description, citation=metadata.citation)

    def is_prepared(self) -> bool:
        """False until the source is checked. Else `tfds.load` would skip the check, and
        `tfds build --overwrite` would delete the last build before making the next."""
        return self._opened_id is not None

    def download_and_prepare(
        self,
        *,
        download_dir: Any = None,
        download_config: Any = None,
        file_format: Any = None,
        permissions: Any = None,
    ) -> None:
        """Builds the dataset, unless the stored build still matches its source and options."""
        config = download_config or tfds.download.DownloadConfig()
        self._store.recover_if_idle()
        request = self._request(download_dir, config, _format_name(file_format))
        overwrite = config.download_mode.overwrite_dataset
        if request is None:
            self._open()
            return
        if request.is_sample:
            notice(
                "No source was given, so this is the bundled sample of drawn cats and dogs. For "
                "your own pictures give their folder; in tfds.load, as builder_kwargs={'source': "
                "...}."
            )
        listing = self._list_or_open_last(request, may_open=not overwrite)
        if listing is None or (not overwrite and self._open_if_fresh(request, listing)):
            return
        with self._write_errors(), self._store.locked() as waited:
            self._store.recover()
            # Another process may have built it, or the source changed, while this one waited.
            if waited:
                listing = list_without_output(request.source, self._root)
            if overwrite or not self._open_if_fresh(request, listing):
                self._rebuild(request, listing, config, permissions)

    def _request(self, download_dir: Any, config: Any, file_format: str | None) -> Request | None:
        """What to build; None for a stored build that has no source on this machine."""
        source = self.builder_config.source
        if source is None and config.manual_dir:
            source = checked_source(config.manual_dir)
        if source is None and self._store.holds_users_data() and not self._store.origin():
            return None
        source = (
            source or last_manual_source(self._store) or self._manual_source(download_dir, config)
        )
        default_size = tfds.download.DownloadConfig().max_shard_size
        return Request(
            source=source or sample_or_refusal(self.name, self._root, self._SAMPLE),
            options=self.builder_config.options(),
            file_format=file_format or self._file_format,
            max_examples_per_split=config.max_examples_per_split,
            sharding=(
                config.num_shards,
                None if config.max_shard_size == default_size else config.max_shard_size,
            ),
            is_sample=source is None,
        )

    def _manual_source(self, download_dir: Any, config: Any) -> Source | None:
        """TFDS's standard manual directory, which may hold other datasets' downloads instead."""
        folder = self._standard_manual_dir(download_dir, config)
        if folder and self._recognise(Tree(list_source(folder), Limits(), Ledger())):
            return checked_source(folder)
        return None

    def _list_or_open_last(self, request: Request, *, may_open: bool) -> Listing | None:
        listing, self._listing = self._listing, None
        try:
            return listing or list_without_output(request.source, self._root)
        except SourceNotFoundError:
            origin = self._store.origin()
            if not (may_open and origin and request.matches(origin) and self._store.is_whole()):
                raise
            cap = origin["max_examples_per_split"]
            notice(
                f"The source {source_text(request.source)} is gone, so its last build is used."
                + (f" That was a trial build of at most {cap} examples a split." if cap else "")
            )
            self._open()
            return None

    def _open_if_fresh(self, request: Request, listing: Listing) -> bool:
        build_id = freshness.is_fresh(self._store, request, listing)
        try:
            return build_id is not None and self._open() == build_id
        except DatasetError:
            return False

    def _open(self) -> str:
        """Reads the stored build's info, again if another process replaces it meanwhile."""
        while True:
            manifest = self._store.manifest()
            info = LocalInfo(builder=self)
            info.read_from_directory(self.data_dir)
            loaded = info.initialized and (info.metadata or {}).get(MANIFEST_KEY)
            if self._store.manifest() == manifest:
                break
        if not manifest or not loaded:
            raise DatasetError(f"{self.data_dir} is missing or damaged. Build it from its source.")
        self._replace_info(info, in_place=self._opened_id is None)
        self._opened_id = manifest["build_id"]
        return manifest["build_id"]

    @contextlib.contextmanager
    def _write_errors(self) -> Iterator[None]:
        try:
            yield
        except DatasetError:
            raise
        except Exception as error:
            # TFDS wraps the errors of TensorFlow's writer in others.
            chain = filter(None, [error, error.__cause__, error.__context__])
            failures = [e for e in chain if isinstance(e, OSError) or hasattr(e, "error_code")]
            if not failures:
                raise
            raise DatasetError(
                f"The dataset could not be written to {self._root}: {failure_text(failures[-1])}. "
                "Any earlier build is untouched. Free some space, or choose a writable data_dir."
            ) from error

    def _rebuild(self, request: Request, listing: Listing, config: Any, permissions: Any) -> None:
        stored = self._store.origin() or {}
        request = dataclasses.replace(
            request, file_format=request.file_format or stored.get("file_format", "tfrecord")
        )
        with self._store.staging() as (build_id, staged), _scratch(staged) as (local, shared):
            runner: LocalRunner | BeamRunner = LocalRunner(source_text(request.source))
            if config.beam_options is not None or config.beam_runner is not None:
                runner = BeamRunner(config, shared)
                config = runner.download_config
            try:
                cap = request.max_examples_per_split
                build = plan_build(self._read, listing, self.builder_config, runner, local, cap)
                if cap == 0:  # TFDS's flag for checking a source without writing.
                    return
                self._write(build, build_id, staged / VERSION, request, config)
            finally:
                self._build = None
                open_zip.cache_clear()
            origin = freshness.describe_origin(request, listing, build)
            derived = self.builder_config.derived_name(self._file_format)
            origin["config_name"] = derived != self.builder_config.name
            origin["config_format"] = self._file_format
            if getattr(permissions, "mode", None) and not scheme(self._root):
                os.chmod(staged / VERSION, permissions.mode)
            self._store.commit(build_id, staged / VERSION, origin)
        self._open()
        if messages.announce_builds:
            notice(summary.build_summary(self._store))

    def _write(
        self, build: Build, build_id: str, folder: epath.Path, request: Request, config: Any
    ) -> None:
        folder.mkdir()
        credit, metadata = build.scan.credit, self.get_metadata()
        info = LocalInfo(
            builder=self,
            description=credit.description() or metadata.description,
            features=build.schema.features(),
            supervised_keys=build.schema.supervised_keys(),
            homepage=credit.url or None,
            citation=credit.citation() or metadata.citation,
            license=credit.license or None,
            metadata=tfds.core.MetadataDict(),
        )
        info.set_file_format(request.file_format)
        config = copy.copy(config)
        config.max_examples_per_split = None  # The plan has applied it, for Beam too.
        smallest = min(map(len, build.plan.splits.values()))
        if config.num_shards and config.num_shards > smallest:
            raise DatasetError(
                f"num_shards={config.num_shards} is more than the {smallest} examples of the "
                "smallest split. Ask for fewer shards."
            )
        self._build = build
        written = []
        for splits in build.runner.passes(list(build.plan.splits)):
            self._splits_to_write = splits
            self._write_shards(info, folder, build_id, config)
            written += info.splits.values()
        info.set_splits(tfds.core.SplitDict(written))
        (folder / LEDGER_FILE).write_text(json.dumps(build.ledger.as_json()))
        info.write_to_directory(folder)
        # TFDS's own tools rewrite these two, so their sizes prove nothing.
        rewritten = ("metadata.json", "dataset_info.json")
        files = {p.name: p.stat().length for p in folder.iterdir() if p.name not in rewritten}
        info.metadata[MANIFEST_KEY] = {**build.manifest(build_id), "files": files}
        info.metadata.save_metadata(folder)

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        assert self._build is not None
        splits = self._build.plan.splits
        return {
            split: self._generate_examples(split, splits[split]) for split in self._splits_to_write
        }

    def _generate_examples(self, split: str, items: list[Item]) -> Any:
        assert self._build is not None
        return self._build.runner.examples(self._build.schema, split, items)

    def as_dataset(self, *args: Any, **kwargs: Any) -> Any:
        self._require_current()
        return super().as_dataset(*args, **kwargs)

    def as_data_source(self, *args: Any, **kwargs: Any) -> Any:
        self._require_current()
        return super().as_data_source(*args, **kwargs)

    def _require_current(self) -> None:
        """Guards reads that skipped `download_and_prepare`, as with `download=False`."""
        if self._opened_id is not None:
            if (self._store.manifest() or {}).get("build_id") != self._opened_id:
                raise DatasetError(
                    f"{self._store.name} was rebuilt or removed after this builder opened it. "
                    "Call download_and_prepare() on it, or prepare(), again."
                )
            return
        self._store.recover_if_idle()
        if self._store.manifest():
            request = self._request(None, tfds.download.DownloadConfig(), None)
            if request is None:
                self._open()
                return
            listing = self._list_or_open_last(request, may_open=True)
            if listing is None or self._open_if_fresh(request, listing):
                return
        state = (
            "is stale: its source or options changed" if self._store.manifest() else "is not built"
        )
        raise DatasetError(
            f"{self._store.name} {state}. Call download_and_prepare(), or load with download=True."
        )


def _format_name(file_format: Any) -> str | None:
    return choice("file_format", getattr(file_format, "value", file_format), [None, *_FILE_FORMATS])


@contextlib.contextmanager
def _scratch(staged: epath.Path) -> Iterator[tuple[str, str]]:
    """A folder on this machine, and one that Beam's workers share: the same unless remote."""
    if scheme(os.fspath(staged)):
        with tempfile.TemporaryDirectory() as local:
            yield local, os.fspath(staged)
    else:
        yield os.fspath(staged), os.fspath(staged)
