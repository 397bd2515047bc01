"""Where the per-picture work runs: on this machine's threads, or on Beam's workers."""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from etils import epath

from tfds_catsdogs.core.checking import Checker, Facts
from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.examples import Schema
from tfds_catsdogs.core.files import scheme
from tfds_catsdogs.core.items import Item
from tfds_catsdogs.core.messages import progress
from tfds_catsdogs.core.parallel import chunks, thread_map
from tfds_catsdogs.core.samples import Sample
from tfds_catsdogs.core.tfds_private import OrderedExamples, shuffled

_REMOTE_THREADS = 16
_DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"


class LocalRunner:
    def __init__(self, source: str) -> None:
        # Remote reads wait on the network, not on a core.
        self._threads = _REMOTE_THREADS if scheme(source) else None

    def passes(self, splits: list[str]) -> list[list[str]]:
        """The splits to write in each run of TFDS's generation."""
        return [splits]

    def check(self, checker: Checker, samples: Sequence[Sample]) -> list[Facts]:
        files = ((sample.picture, sample.mask) for sample in samples)
        facts = thread_map(checker, files, lambda pair: pair[0].size, self._threads)
        return list(progress(facts, "Checking pictures", len(samples), "pictures"))

    def examples(self, schema: Schema, split: str, items: Sequence[Item]) -> Any:
        items = shuffled(split, items, lambda item: item.sample.name)
        only_copies = not schema.task.endswith("segmentation") and all(
            map(schema.keeps_bytes, items)
        )
        # Copying is bound by the GIL, so threads would only contend for it.
        examples: Iterator[Any] = map(schema.example, items)
        if self._threads or not only_copies:
            examples = thread_map(schema.example, items, _item_weight, self._threads)
        return OrderedExamples(examples, len(items), sum(map(schema.estimated_bytes, items)))


def _item_weight(item: Item) -> int:
    return max(item.sample.picture.size, item.size[0] * item.size[1])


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

    def __init__(self, download_config: Any, scratch: str) -> None:
        self._scratch = epath.Path(scratch)
        self.download_config = copy.copy(download_config)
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

    def examples(self, schema: Schema, split: str, items: Sequence[Item]) -> Any:
        beam = _beam()
        batches = list(chunks(items, _item_weight))
        work = functools.partial(_example_batch, schema)
        return "List" >> beam.Create(batches) | "Read" >> beam.FlatMap(work)


# Beam derives coders from annotations, and fails on ours; hence `Any`.
def _check_batch(checker: Checker, scratch: str, batch: Any) -> None:
    number, files = batch
    text = "\n".join(checker(pair).to_json() for pair in files)
    (epath.Path(scratch) / f"facts-{number}").write_text(text)


def _example_batch(schema: Schema, items: Any) -> Iterator[Any]:
    yield from map(schema.example, items)
