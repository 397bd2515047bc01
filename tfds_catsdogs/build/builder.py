"""The base of every builder: TFDS's three methods, and the build that they are part of."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base.errors import LeakWarning
from tfds_catsdogs.base.files import open_zip, scheme
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import summary_logger
from tfds_catsdogs.base.tfds_private import (
    ExampleWriter,
    KeyedExample,
    LocalInfo,
)
from tfds_catsdogs.build import change_notice, input_digests, pipeline
from tfds_catsdogs.build.build_job import Job
from tfds_catsdogs.build.fresh_builder import DownloadConfig, FreshBuilder
from tfds_catsdogs.build.plan import Plan
from tfds_catsdogs.build.registry import layout_sets
from tfds_catsdogs.build.runners import LocalRunner, Runner, choose_runner
from tfds_catsdogs.build.splits.baseline import Baseline
from tfds_catsdogs.build.writing.encoding import by_picture, in_source_order, weight
from tfds_catsdogs.build.writing.side_files import write_side_files
from tfds_catsdogs.build.writing.write_shards import Splits, TfRecordWriter, write_shards
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.origin import Origin, Request
from tfds_catsdogs.source.fixes_file import read_fixes
from tfds_catsdogs.source.listing import Listing
from tfds_catsdogs.store import freshness, summary
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import INFO_FILE, VERSION
from tfds_catsdogs.store.memo import Memo


@dataclasses.dataclass
class _Writing:
    """What TFDS's three methods work from while it writes."""

    plan: Plan
    runner: Runner
    splits: Splits = dataclasses.field(default_factory=dict)
    """Those to generate now, with their keys. Others may be copied from an earlier build."""


class LocalBuilder(FreshBuilder):
    """A subclass declares its options and its layouts."""

    VERSION = tfds.core.Version(VERSION)
    RELEASE_NOTES: ClassVar = {"1.0.0": "Initial release."}
    _writing: _Writing | None = None

    def _info(self) -> LocalInfo:
        """The features depend on the data. So a build has them, and afterwards they are on disk."""
        if not self._writing and (self.data_path / INFO_FILE).exists():
            return LocalInfo(builder=self)
        about = self.get_metadata()
        if not self._writing:
            return LocalInfo(builder=self, description=about.description, citation=about.citation)
        credit, encoder = self._writing.plan.scan.credit, self._writing.plan.encoder
        return LocalInfo(
            builder=self,
            description=credit.description() or about.description,
            features=encoder.features(),
            supervised_keys=("image", encoder.task.key),
            homepage=credit.url or None,
            citation=credit.citation() or about.citation,
            license=credit.license or None,
            metadata=tfds.core.MetadataDict(),
        )

    def _split_generators(self, dl_manager: object) -> dict[str, object]:
        """`pipeline.build` has planned the splits, since the features depend on that work too."""
        assert self._writing
        return {
            name: self._generate_examples(items) for name, items in self._writing.splits.items()
        }

    def _generate_examples(self, items: Sequence[Item]) -> Iterable[KeyedExample]:
        """On threads, or as a Beam transform. The keys give the stored order."""
        assert self._writing
        encoder, runner = self._writing.plan.encoder, self._writing.runner
        pictures = list(by_picture(in_source_order(items)))
        return runner.flat_map(
            encoder.examples, pictures, weight, is_light=encoder.only_copies(items)
        )

    def _example_writer(self) -> ExampleWriter:
        if self.info.file_format == tfds.core.FileFormat.TFRECORD:
            return TfRecordWriter(self.info.file_format)
        return super()._example_writer()

    def _rebuild(
        self, request: Request, listing: Listing, config: DownloadConfig, mode: int | None
    ) -> None:
        directory, options = self._directory, self.builder_config
        last = directory.origin()
        fixes = read_fixes(options.fixes, Limits.of(options.limits))
        baseline = Baseline(options.based_on) if options.based_on else None
        request = dataclasses.replace(
            request,
            file_format=request.file_format or (last.request.file_format if last else "tfrecord"),
            inputs={**request.inputs, **input_digests.of_used(fixes, baseline, directory)},
        )
        with directory.staging() as (build_id, staged), _scratch(staged) as (local, shared):
            job = Job(
                config=options,
                listing=listing,
                layouts=self._LAYOUTS,
                all_layouts=layout_sets(),
                runner=choose_runner(request.source, config, shared),
                memo=Memo(self._root, recalls=not config.download_mode.overwrite_dataset),
                scratch=local,
                fixes=fixes,
                baseline=baseline,
                earlier_builds=change_notice.earlier_builds(directory, request.source),
                most_per_split=request.max_examples_per_split,
            )
            if job.most_per_split == 0:  # TFDS's flag for checking a source without writing.
                pipeline.build(job, write=lambda plan: None).ledger.raise_warnings()
                return
            folder = staged / directory.current.name
            plan = pipeline.build(
                job, lambda plan: self._write(plan, job, folder, build_id, request.file_format)
            )
            if mode and not scheme(self._root):
                os.chmod(folder, mode)
            unused = freshness.unused_files(plan.ledger.outcomes())
            origin = Origin(
                request,
                freshness.READER_REVISION,
                stamps=listing.stamp_digest(),
                sizes=listing.size_digest(),
                content=listing.content_digest(unused, plan.digests),
                config_name=options.derived_name(self._file_format) != options.name,
                config_format=self._file_format,
                leaks=[text for text, kind in plan.ledger.warnings if kind is LeakWarning],
            )
            plan.unfixed.remember(job.memo, build_id, {item.name for item in plan.items})
            changes = change_notice.compared(job, request, directory, plan, folder, build_id)
            directory.commit(build_id, folder, origin)
        self._open()
        summary_logger.info("%s", summary.build_summary(StoredDataset(self)))
        if changes:
            change_notice.announce(changes)
        plan.ledger.raise_warnings()

    def _write(
        self, plan: Plan, job: Job, folder: epath.Path, build_id: str, file_format: str | None
    ) -> None:
        writing = _Writing(plan, job.runner)

        def generate(splits: Splits) -> list[tfds.core.SplitInfo]:
            writing.splits = splits
            return self._generate_in_key_order(job.runner.download_config)

        # Beam's workers cannot read this machine's copies of a remote build's records.
        is_shared = isinstance(job.runner, LocalRunner) or not scheme(self._root)
        donors = job.earlier_builds if is_shared else []
        folder.mkdir()
        self._writing = writing
        try:
            with self._writing_into(folder, build_id):
                self.info.set_file_format(file_format)
                written = write_shards(self, generate, plan, job, build_id, donors)
                self.info.set_splits(tfds.core.SplitDict(written))
                info = self.info
        finally:
            self._writing = None
        write_side_files(plan, info, folder, build_id)

    def _repr_html_(self) -> str | None:
        from tfds_catsdogs.reporting.notebook import builder_html  # It imports this module.

        return builder_html(self)


@contextlib.contextmanager
def _scratch(staged: epath.Path) -> Iterator[tuple[str, str]]:
    """A folder on this machine, and one that Beam's workers share: the same unless remote."""
    try:
        if scheme(os.fspath(staged)):
            with tempfile.TemporaryDirectory() as local:
                yield local, os.fspath(staged)
        else:
            yield os.fspath(staged), os.fspath(staged)
    finally:
        open_zip.cache_clear()
