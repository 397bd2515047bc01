"""Where the per-picture work runs: on this machine's threads, or on Beam's workers."""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.tfds_private import KeyedExample
from tfds_catsdogs.base.threads import chunks, thread_map
from tfds_catsdogs.build.check import Checker
from tfds_catsdogs.build.encoding import Encoder
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import Sample, Source, source_text

_REMOTE_THREADS = 16
_DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"


class Runner(Protocol):
    download_config: tfds.download.DownloadConfig

    def passes(self, splits: list[str]) -> list[list[str]]:
        """The splits to write in each run of TFDS's generation."""

    def check(self, checker: Checker, samples: Sequence[Sample]) -> list[Facts]: ...

    def examples(self, encoder: Encoder, items: Sequence[Item]) -> object:
        """What TFDS takes from `_generate_examples`."""


def choose_runner(source: Source, config: tfds.download.DownloadConfig, scratch: str) -> Runner:
    config = copy.copy(config)
    config.max_examples_per_split = None  # The plan applies it, for Beam too.
    if config.beam_options is None and config.beam_runner is None:
        return LocalRunner(source, config)
    return BeamRunner(config, scratch)


class LocalRunner:
    def __init__(self, source: Source, download_config: tfds.download.DownloadConfig) -> None:
        self.download_config = download_config
        # Remote reads wait on the network, not on a core.
        self._threads = _REMOTE_THREADS if scheme(source_text(source)) else None

    def passes(self, splits: list[str]) -> list[list[str]]:
        return [splits]

    def check(self, checker: Checker, samples: Sequence[Sample]) -> list[Facts]:
        files = ((sample.picture, sample.mask) for sample in samples)
        facts = thread_map(checker, files, lambda pair: pair[0].size, self._threads)
        return list(progress(facts, "Checking pictures", len(samples), "pictures"))

    def examples(self, encoder: Encoder, items: Sequence[Item]) -> Iterator[KeyedExample]:
        only_copies = not encoder.raw and all(map(encoder.record_bytes, items))
        # Copying is bound by the GIL, so threads would only contend for it.
        if only_copies and not self._threads:
            return map(encoder.example, items)
        return thread_map(encoder.example, items, _item_weight, self._threads)


def _item_weight(item: Item) -> int:
    return max(item.picture.size, item.size[0] * item.size[1])


def _beam() -> Any:
    import apache_beam  # It takes a second or two, which a plain build should not wait for.

    return apache_beam


def pipeline_options(options: Any) -> Any:
    """Beam's options from flags, with or without their dashes."""
    kind = _beam().options.pipeline_options.PipelineOptions
    if options is None or isinstance(options, kind):
        return options or kind(flags=[])
    if isinstance(options, str) or not all(isinstance(flag, str) for flag in options):
        raise DatasetError(f"beam_options={options!r} must be a list such as ['--runner=...'].")
    flags = [f"--{flag}" if "=" in flag and flag[0] != "-" else flag for flag in options]
    return kind(flags=flags)


class BeamRunner:
    """Two pipelines, since the split depends on what the check finds. TFDS runs the second."""

    def __init__(self, download_config: tfds.download.DownloadConfig, scratch: str) -> None:
        self._scratch = epath.Path(scratch)
        self.download_config = download_config
        options = self.download_config.beam_options = pipeline_options(download_config.beam_options)
        standard = options.view_as(_beam().options.pipeline_options.StandardOptions)
        if download_config.beam_runner is None and standard.runner is None:
            standard.runner = "FnApiRunner"  # Beam's own default would download a program.
        elif standard.runner == "DaskRunner":
            standard.runner = _DASK_RUNNER  # Beam knows no short name for it.
        self._is_dask = "DaskRunner" in f"{standard.runner} {download_config.beam_runner}"

    def passes(self, splits: list[str]) -> list[list[str]]:
        """The Dask runner computes only a pipeline's last branch, so each split gets its own."""
        return [[split] for split in splits] if self._is_dask else [splits]

    def check(self, checker: Checker, samples: Sequence[Sample]) -> list[Facts]:
        beam = _beam()
        files = [(sample.picture, sample.mask) for sample in samples]
        batches = list(enumerate(chunks(files, lambda pair: pair[0].size)))
        config = self.download_config
        work = functools.partial(_check_batch, checker, str(self._scratch))
        with beam.Pipeline(runner=config.beam_runner, options=config.beam_options) as pipeline:
            _ = pipeline | "List" >> beam.Create(batches) | "Check" >> beam.Map(work)
        try:
            texts = [(self._scratch / f"facts-{number}").read_text() for number, _ in batches]
        except OSError as error:
            raise DatasetError(
                "Beam's workers left no results here. Use a data_dir that every worker can write."
            ) from error
        return [Facts.from_json(line) for text in texts for line in text.split("\n")]

    def examples(self, encoder: Encoder, items: Sequence[Item]) -> object:
        beam = _beam()
        batches = list(chunks(items, _item_weight))
        work = functools.partial(_example_batch, encoder)
        return "List" >> beam.Create(batches) | "Read" >> beam.FlatMap(work)


# Beam derives coders from annotations, and fails on ours; hence `Any`.
def _check_batch(checker: Checker, scratch: str, batch: Any) -> None:
    number, files = batch
    text = "\n".join(checker(pair).to_json() for pair in files)
    (epath.Path(scratch) / f"facts-{number}").write_text(text)


def _example_batch(encoder: Encoder, items: Any) -> Iterator[Any]:
    yield from map(encoder.example, items)
