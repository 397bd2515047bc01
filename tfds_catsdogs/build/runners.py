"""Where the per-picture work runs: on this machine's threads, or on Beam's workers."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base import heartbeat
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.threads import chunks, thread_map
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.samples import Source, source_text

T = TypeVar("T")
R = TypeVar("R")
Work = Callable[[T], list[Facts]]
Weight = Callable[[T], int]
"""About the bytes that a part takes in memory."""

_REMOTE_THREADS = 16
_DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"


class Runner(Protocol):
    download_config: tfds.download.DownloadConfig

    def passes(self, splits: list[str]) -> list[list[str]]:
        """The splits to write in each run of TFDS's generation."""

    def gather(
        self, title: str, work: Work[T], parts: Sequence[T], weight: Weight[T]
    ) -> list[Facts]:
        """The facts that `work` gives for the parts, in order."""

    def flat_map(
        self, work: Callable[[T], list[R]], parts: Sequence[T], weight: Weight[T], *, is_light: bool
    ) -> Any:
        """All that `work` gives for the parts, in a form that TFDS takes as a split's examples.

        Args:
          is_light: Whether the work only copies bytes.
        """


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

    def gather(
        self, title: str, work: Work[T], parts: Sequence[T], weight: Weight[T]
    ) -> list[Facts]:
        found = progress(
            thread_map(work, parts, weight, self._threads), title, len(parts), "images"
        )
        return list(itertools.chain.from_iterable(found))

    def flat_map(
        self, work: Callable[[T], list[R]], parts: Sequence[T], weight: Weight[T], *, is_light: bool
    ) -> Iterator[R]:
        # Copying is bound by the GIL, so threads would only contend for it.
        if is_light and not self._threads:
            made: Iterator[list[R]] = map(work, parts)
        else:
            made = thread_map(work, parts, weight, self._threads)
        return itertools.chain.from_iterable(heartbeat.counting(made, "Writing", len(parts)))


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
    """Separate pipelines, since the split depends on what the check finds. TFDS runs the last."""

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

    def gather(
        self, title: str, work: Work[T], parts: Sequence[T], weight: Weight[T]
    ) -> list[Facts]:
        beam = _beam()
        start = str(self._scratch / title.replace(" ", "-"))
        batches = list(enumerate(chunks(parts, weight)))
        config = self.download_config
        task = functools.partial(_gather_batch, work, start)
        with beam.Pipeline(runner=config.beam_runner, options=config.beam_options) as pipeline:
            _ = pipeline | "List" >> beam.Create(batches) | "Check" >> beam.Map(task)
        try:
            texts = [epath.Path(f"{start}-{number}").read_text() for number, _ in batches]
        except OSError as error:
            raise DatasetError(
                "Beam's workers left no results here. Use a data_dir that every worker can write."
            ) from error
        return [Facts.from_json(line) for text in texts for line in text.split("\n")]

    def flat_map(
        self, work: Callable[[T], list[R]], parts: Sequence[T], weight: Weight[T], *, is_light: bool
    ) -> Any:
        beam = _beam()
        batches = list(chunks(parts, weight))
        task = functools.partial(_flat_map_batch, work)
        return "List" >> beam.Create(batches) | "Read" >> beam.FlatMap(task)


# Beam derives coders from annotations, and fails on ours; hence `Any`.
def _gather_batch(work: Any, start: str, batch: Any) -> None:
    number, parts = batch
    text = "\n".join(facts.to_json() for part in parts for facts in work(part))
    epath.Path(f"{start}-{number}").write_text(text)


def _flat_map_batch(work: Any, parts: Any) -> Iterator[Any]:
    for part in parts:
        yield from work(part)
