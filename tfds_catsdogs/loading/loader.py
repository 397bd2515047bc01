"""The one path from positions in an epoch to a batch: sampler, row source, steps."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.loading import outputs
from tfds_catsdogs.loading.batch import Batch, Step
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.loading.reading import Reading
from tfds_catsdogs.loading.rows import RowSource
from tfds_catsdogs.loading.sampler import Sampler


class Epoch(NamedTuple):
    """All the randomness of one pass over the data."""

    order_key: int
    draw_key: int


@dataclasses.dataclass(frozen=True)
class Loader:
    """A batch is a pure function of the arguments, so any thread or process may ask for any."""

    source: RowSource
    reading: Reading
    sampler: Sampler
    steps: Sequence[Step]
    patch_starts: np.ndarray | None = None
    """With a grid of patches, the number of each row's first one."""

    def rows(self, examples: np.ndarray) -> np.ndarray:
        if self.patch_starts is None:
            return examples
        return np.searchsorted(self.patch_starts, examples, "right") - 1

    def examples_at(self, epoch: Epoch, positions: np.ndarray) -> np.ndarray:
        return self.sampler.order(epoch.order_key)[positions]

    def batch(self, epoch: Epoch, examples: np.ndarray, positions: np.ndarray) -> Batch:
        draws = Draws.at(epoch.draw_key, positions)
        return self._after(len(self.steps), epoch, examples, draws)

    def first(self, count: int) -> Batch:
        """That many of the first example, which also stands in for any others that a step reads."""
        alone = dataclasses.replace(self, sampler=Sampler(1))
        return alone.batch(Epoch(0, 0), np.zeros(count, np.int64), np.arange(count))

    def _after(self, step_count: int, epoch: Epoch, examples: np.ndarray, draws: Draws) -> Batch:
        batch = self.source.read(rows := self.rows(examples))
        batch.patches = examples - (rows if self.patch_starts is None else self.patch_starts[rows])
        outputs.encode_labels(batch, self.reading)
        for number, step in enumerate(self.steps[:step_count]):
            batch.others = functools.partial(self._others, number, epoch)
            step(batch, draws)
        return batch

    def _others(self, step_count: int, epoch: Epoch, draws: Draws) -> Batch:
        """From the epoch's order, so that a balanced one stays balanced."""
        examples = self.examples_at(epoch, draws.below(self.sampler.count))
        return self._after(step_count, epoch, examples, draws)
