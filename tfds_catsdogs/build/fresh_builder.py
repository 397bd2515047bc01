"""Decides whether to build, and opens what is stored: never stale, and never half-built."""

import abc
import dataclasses
import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeAlias, TypeVar, get_args

import tensorflow_datasets as tfds

from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.base.errors import DatasetError, LeakWarning
from tfds_catsdogs.base.files import write_errors
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import notice, warn
from tfds_catsdogs.base.tfds_private import (
    LocalInfo,
    ReplaceableBuilder,
)
from tfds_catsdogs.base.threads import without_full_collections
from tfds_catsdogs.build import input_digests
from tfds_catsdogs.build.check import needing_memory
from tfds_catsdogs.build.default_source import last_manual_source, sample_or_refusal
from tfds_catsdogs.downloads.addresses import is_downloaded
from tfds_catsdogs.downloads.version_address import local_copy
from tfds_catsdogs.layouts import resolver
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.protocol import LayoutSet
from tfds_catsdogs.model.config import DEFAULT_CONFIG, BuildConfig, checked_source
from tfds_catsdogs.model.manifest import MANIFEST_KEY
from tfds_catsdogs.model.options import FileFormat, Path
from tfds_catsdogs.model.origin import Request
from tfds_catsdogs.model.samples import Source, source_text
from tfds_catsdogs.source.listing import Listing, list_source
from tfds_catsdogs.source.stating import with_rows_written
from tfds_catsdogs.source.tree import Tree
from tfds_catsdogs.store import finding, freshness, leaks
from tfds_catsdogs.store.dataset import Split, StoredDataset
from tfds_catsdogs.store.directory import Directory
from tfds_catsdogs.store.freshness import State, Verdict
from tfds_catsdogs.store.locations import data_root

T = TypeVar("T")
DownloadConfig: TypeAlias = tfds.download.DownloadConfig


def _baseline_folder(based_on: object, root: str) -> object:
    local = local_copy(based_on, root)
    if isinstance(local, str | os.PathLike) and is_downloaded(os.fspath(local)):
        raise DatasetError(
            f"based_on: {local} is no published version, or cannot be reached. Give a version's "
            "address, such as https://example.org/datasets/pets/1.0.0."
        )
    return finding.folder_of(local, root)


class FreshBuilder(ReplaceableBuilder):
    """Names a build by its options, and checks its source before anything is read."""

    _LAYOUTS: ClassVar[LayoutSet]
    _SAMPLES: ClassVar[Mapping[str, str]] = {}
    """By the name of the builder, so that a subclass never serves one as its own data."""

    def __init__(
        self,
        *,
        data_dir: Path | None = None,
        config: str | BuildConfig | None = None,
        version: str | tfds.core.Version | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
        **options: object,
    ) -> None:
        self._root = data_root(data_dir)
        self._file_format = _format_name(file_format)
        self._opened_id: str | None = None
        config = self._make_config(config, options)
        super().__init__(data_dir=self._root, config=config, version=version)
        self._remember_for_pickling(file_format=self._file_format)
        self._directory = Directory(self.data_path.parent, self.data_path.name)

    @abc.abstractmethod
    def _rebuild(
        self, request: Request, listing: Listing, config: DownloadConfig, mode: int | None
    ) -> None:
        """Makes the build, puts it in place and opens it. The lock is held."""

    def _make_config(
        self, config: str | BuildConfig | None, options: dict[str, object]
    ) -> BuildConfig:
        if isinstance(config, BuildConfig):
            is_named = config.name not in (
                config.derived_name(),
                config.derived_name(self._file_format),
            )
            options = {**config.options(), **options}
            config = config.name if is_named else None
        elif config not in (None, DEFAULT_CONFIG) and not options:
            folder = os.path.join(self._root, self.name, str(config))
            origin = Directory(folder, str(self.VERSION)).origin()
            options = dict(origin.request.options) if origin else {}
        if options.get("based_on") is not None:
            options = {**options, "based_on": _baseline_folder(options["based_on"], self._root)}
        made = self.builder_config_cls.of(with_rows_written(options, self._root))
        name = (
            made.derived_name(self._file_format)
            if config in (None, DEFAULT_CONFIG)
            else str(config)
        )
        if name == DEFAULT_CONFIG:
            return self.BUILDER_CONFIGS[0]
        return dataclasses.replace(made, name=name)

    def is_prepared(self) -> bool:
        """False until the source is checked. Else `tfds.load` would skip the check, and
        `tfds build --overwrite` would delete the last build before making the next."""
        return self._opened_id is not None

    def download_and_prepare(
        self,
        *,
        download_dir: Path | None = None,
        download_config: DownloadConfig | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
        permissions: tfds.core.utils.file_utils.Permissions | None = None,
    ) -> None:
        """Builds the dataset, unless the stored build still matches its source and options."""
        self._prepare(
            download_config or DownloadConfig(),
            download_dir=download_dir,
            file_format=_format_name(file_format),
            mode=permissions and permissions.mode,
        )

    def _prepare(
        self,
        config: DownloadConfig,
        listing: Listing | None = None,
        *,
        download_dir: Path | None = None,
        file_format: str | None = None,
        mode: int | None = None,
    ) -> None:
        """`listing` is of the source, if the caller has just made one."""
        self._directory.recover_if_idle()
        request = self._request(config, download_dir, file_format)
        if request is None:
            self._open()
            return
        if request.is_sample:
            notice(
                "No source was given, so this is the bundled sample of drawn cats and dogs. For "
                "your own images give their folder; in tfds.load, as builder_kwargs={'source': "
                "...}."
            )
        overwrite = config.download_mode.overwrite_dataset
        verdict = self._open_unless_outdated(request, overwrite=overwrite, listing=listing)
        if verdict.state != State.OUTDATED:
            return
        with (
            write_errors(
                f"The dataset could not be written to {self._root}",
                "Any earlier build is untouched. Free some space, or choose a writable data_dir.",
            ),
            needing_memory(source_text(request.source)),
            self._directory.locked() as waited,
            without_full_collections(),
        ):
            self._directory.recover()
            # Another process may have built it, or the source changed, in the meantime.
            if waited or self._directory.build_id() != verdict.build_id:
                verdict = self._open_unless_outdated(request, overwrite=overwrite)
            if verdict.state == State.OUTDATED and verdict.listing:
                self._rebuild(request, verdict.listing, config, mode)

    def _request(
        self,
        config: DownloadConfig,
        download_dir: Path | None = None,
        file_format: str | None = None,
    ) -> Request | None:
        """What to build; None for a stored build that has no source on this machine."""
        source = self.builder_config.source
        if source is None and config.manual_dir:
            source = checked_source(config.manual_dir)
        if source is None and self._directory.holds_users_data() and not self._directory.origin():
            return None
        source = source or last_manual_source(self._directory)
        source = source or self._manual_source(download_dir, config)
        is_usual_size = config.max_shard_size == DownloadConfig().max_shard_size
        return Request(
            source=source or sample_or_refusal(self.name, self._root, self._SAMPLES.get(self.name)),
            options=self.builder_config.options(),
            file_format=file_format or self._file_format,
            max_examples_per_split=config.max_examples_per_split,
            sharding=(config.num_shards, None if is_usual_size else config.max_shard_size),
            is_sample=source is None,
            inputs=input_digests.current(self.builder_config, self._directory),
        )

    def _manual_source(self, download_dir: Path | None, config: DownloadConfig) -> Source | None:
        """TFDS's standard manual directory, which may hold other datasets' downloads instead."""
        folder = self._standard_manual_dir(download_dir, config)
        if not folder:
            return None
        evidence = Evidence(Tree(list_source(folder), Limits(), Ledger()), self.builder_config)
        return checked_source(folder) if resolver.weigh_all(evidence, [self._LAYOUTS]) else None

    def _list(self, source: Source) -> Listing:
        return list_source(source, self._root)

    def _open_unless_outdated(
        self, request: Request, *, overwrite: bool = False, listing: Listing | None = None
    ) -> Verdict:
        verdict = freshness.judge(
            self._directory,
            request,
            lambda: listing or self._list(request.source),
            overwrite=overwrite,
        )
        if verdict.state == State.ORPHANED:
            origin = self._directory.origin()
            cap = origin and origin.request.max_examples_per_split
            notice(
                f"The source {source_text(request.source)} is gone, so its last build is used."
                + (f" That was a trial build of at most {cap} examples a split." if cap else "")
            )
            self._open()
        elif verdict.state == State.FRESH:
            if not self._try_to_open(verdict.build_id):
                return dataclasses.replace(verdict, state=State.OUTDATED)
            input_digests.mention_missing(request, self.builder_config)
        # The script that trains is often not the one that built.
        if verdict.state != State.OUTDATED and (origin := self._directory.origin()):
            for text in origin.leaks:
                warn(text, LeakWarning)
        return verdict

    def _open_if_usable(self, config: DownloadConfig, listing: Listing | None = None) -> bool:
        """Opens the stored build if that needs no building."""
        self._directory.recover_if_idle()
        if not self._directory.manifest():
            return False
        if (request := self._request(config)) is None:
            self._open()
            return True
        overwrite = config.download_mode.overwrite_dataset
        verdict = self._open_unless_outdated(request, overwrite=overwrite, listing=listing)
        return verdict.state != State.OUTDATED

    def _try_to_open(self, build_id: str | None) -> bool:
        info = LocalInfo(builder=self)
        info.read_from_directory(self.data_dir)
        # TFDS reads the metadata on first use, which may be after a rebuild.
        is_read = not info.damage and info.metadata.get(MANIFEST_KEY)
        if not (build_id and is_read and self._directory.build_id() == build_id):
            return False
        self._replace_info(info, in_place=self._opened_id is None)
        self._opened_id = build_id
        return True

    def _open(self) -> None:
        """Reads the stored build's info, again if another process replaces it meanwhile."""
        while not self._try_to_open(build_id := self._directory.build_id()):
            if self._directory.build_id() == build_id:
                raise DatasetError(
                    f"{self.data_dir} is missing or damaged. Build it from its source."
                )

    def as_dataset(self, split: Any = None, **kwargs: Any) -> Any:
        return self._guarded(super().as_dataset, split, kwargs)

    def as_data_source(self, split: Any = None, **kwargs: Any) -> Any:
        return self._guarded(super().as_data_source, split, kwargs)

    def _guarded(self, read: Callable[..., T], split: Any, options: dict[str, object]) -> T:
        self._require_current()
        result = read(split, **options)  # First, so that TFDS itself explains a bad split.
        stored = StoredDataset(self)
        splits = stored.splits if split is None else _leaves(split)
        if self.info.file_format == tfds.core.FileFormat.PARQUET:  # Its reader checks nothing.
            for part in (part for one in splits for part in stored.instructions(one)):
                stored.require_intact(part.filename)
        leaks.note_read(stored, splits)
        return result

    def _require_current(self) -> None:
        """Guards reads that skipped `download_and_prepare`, as with `download=False`."""
        directory = self._directory
        if self._opened_id is None and not self._open_if_usable(DownloadConfig()):
            is_built = directory.manifest()
            state = "is stale: its source or options changed" if is_built else "is not built"
            raise DatasetError(
                f"{directory.name} {state}. Call download_and_prepare(), or load with "
                "download=True."
            )
        if directory.build_id() != self._opened_id:
            raise DatasetError(
                f"{directory.name} was rebuilt or removed after this builder opened it. "
                "Call download_and_prepare() on it, or prepare(), again."
            )


def _leaves(splits: Any) -> list[Split]:
    """TFDS takes one split, or any nesting of lists and dicts of them."""
    if isinstance(splits, dict):
        return _leaves(list(splits.values()))
    is_nested = isinstance(splits, list | tuple)
    return [leaf for part in splits for leaf in _leaves(part)] if is_nested else [splits]


def _format_name(file_format: str | tfds.core.FileFormat | None) -> str | None:
    name = file_format.value if isinstance(file_format, tfds.core.FileFormat) else file_format
    return choice("file_format", name, [None, *get_args(FileFormat)])
