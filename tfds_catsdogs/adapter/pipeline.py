"""What every front reads from: a loader, with its seeds and all that is known of its output."""

import dataclasses
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from tfds_catsdogs.adapter.like import Preprocessing
from tfds_catsdogs.augment.tensor_functions import TensorFunctions
from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.base.errors import DatasetError, NoOrderError
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.base.threads import ahead, core_count
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading import outputs
from tfds_catsdogs.loading.batch import Batch
from tfds_catsdogs.loading.draws import key_of
from tfds_catsdogs.loading.loader import Epoch, Loader
from tfds_catsdogs.loading.rows import DecodedRows
from tfds_catsdogs.loading.unlabelled_source import UnlabelledSource
from tfds_catsdogs.store import leaks
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.rows import names_and_classes

Arrays = tuple[np.ndarray | dict[str, np.ndarray], ...] | np.ndarray
"""Images, targets and any file names; the images alone if nothing else is asked for."""


class Seeds(NamedTuple):
    order: int
    draws: int

    def epoch(self, number: int) -> Epoch:
        return Epoch(key_of(self.order, number, 0), key_of(self.draws, number, 1))


class Parts(NamedTuple):
    images: Any
    targets: Any
    names: np.ndarray | None = None

    def present(self) -> Any:
        """The images alone, if there is nothing else."""
        parts = tuple(part for part in self if part is not None)
        return parts if len(parts) > 1 else self.images


def checked_batch_size(size: Any) -> int:
    if not hasattr(size, "__index__") or size < 1:
        raise DatasetError(f"batch_size={size!r} is not valid. Give 1 or more.")
    return int(size)


class Batching(NamedTuple):
    size: int
    batch_count: int
    example_count: int
    """Without a remainder that is dropped."""

    def positions(self, number: int) -> np.ndarray:
        return np.arange(number * self.size, min((number + 1) * self.size, self.example_count))


@dataclasses.dataclass
class Pipeline:
    decoded: DecodedRows
    loader: Loader
    functions: TensorFunctions | None
    seeds: Seeds
    preprocessing: Preprocessing
    with_names: bool
    is_random: bool
    is_independent: bool
    """Whether no example depends on the others in its batch."""
    is_ordered: bool
    """Whether its batches must be made one after another."""
    trial_size: int
    """Foreign code may count on the size of a batch, so it is tried on a whole one."""
    _listed: list[tuple[str, list[str]]] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """Steps are closures, and so are many of the functions that users give."""
        return _unpickled, (cloudpickle.dumps(vars(self)),)

    def __len__(self) -> int:
        return self.loader.sampler.count

    def note_read(self) -> None:
        if isinstance(self.decoded.stored, StoredDataset):
            leaks.note_read(self.decoded.stored, [self.decoded.split])

    def allow_any_order(self) -> None:
        if self.loader.source is self.decoded and (records := self.decoded.sequential):
            records.allow_any_order()

    def batching(self, size: Any, drop_remainder: object = False) -> Batching:
        size, count = checked_batch_size(size), len(self)
        if not choice("drop_remainder", drop_remainder, [True, False]):
            return Batching(size, -(-count // size), count)
        if count < size:
            raise DatasetError(
                f"drop_remainder=True would leave no batch: {self.decoded.split} has "
                f"{counted(count, 'example')}. Use a smaller batch_size."
            )
        return Batching(size, count // size, count - count % size)

    def listed(self) -> list[tuple[str, list[str]]]:
        """The name and classes of each example's image."""
        if self._listed is None:
            stored = self.decoded.stored
            rows = self.loader.rows(np.arange(len(self))).tolist()
            if isinstance(stored, UnlabelledSource):
                self._listed = [(stored.names[row], []) for row in rows]
            else:
                listed = names_and_classes(stored, self.decoded.split)
                self._listed = [listed[row] for row in rows]
        return self._listed

    def file_paths(self) -> list[str]:
        sampler = self.loader.sampler
        if sampler.is_shuffled:
            raise NoOrderError(
                "This dataset has another order in every epoch, so no list of names would match "
                f"its predictions. Pass shuffle=False{' and balance=False' * sampler.is_balanced}."
            )
        return [name for name, _ in self.listed()]

    def parts(self, epoch: Epoch, examples: np.ndarray, positions: np.ndarray) -> Parts:
        with opencv.one_thread:
            return self._parts_of(self.loader.batch(epoch, examples, positions), examples)

    def _parts_of(self, batch: Batch, examples: np.ndarray) -> Parts:
        names = None
        if self.with_names:
            names = np.array(batch.names or [self.listed()[one][0] for one in examples.tolist()])
        return Parts(*outputs.arrays(batch, self.loader.reading), names)

    def parts_at(self, epoch: Epoch, positions: np.ndarray) -> Parts:
        return self.parts(epoch, self.loader.examples_at(epoch, positions), positions)

    def epoch_of_parts(
        self, epoch: Epoch, batching: Batching, start: int
    ) -> Generator[Parts, None, None]:
        """From the batch numbered `start`. Every core works on one that is yet to come."""
        order = self.loader.sampler.order(epoch.order_key)

        def made(positions: np.ndarray) -> Parts:
            return self.parts(epoch, order[positions], positions)

        batches = map(batching.positions, range(start, batching.batch_count))
        return ahead(made, batches, self.thread_count, self.thread_count + 1, waits=False)

    def finished(self, parts: Parts) -> Any:
        """What the NumPy fronts give."""
        images, targets, names = parts
        if self.functions:
            images, targets = self.functions.on_arrays(images, targets)
        return Parts(images, targets, names).present()

    def epoch(self, epoch: Epoch, batching: Batching, start: int = 0) -> Iterator[Any]:
        batches = self.epoch_of_parts(epoch, batching, start)
        if self.functions:  # In order, since they may hold state.
            return ahead(self.finished, batches, 1, 1, waits=False)
        return map(self.finished, batches)

    def first(self) -> Parts:
        """A batch that shows the shapes and types of all."""
        count = 1 if self.is_independent else self.trial_size
        return self._parts_of(self.loader.first(count), np.zeros(count, np.int64))

    def image_shape(self) -> tuple[int, ...]:
        """As the NumPy fronts give it."""
        return outputs.flattened(self.finished(self.first()))[0].shape[1:]

    @property
    def thread_count(self) -> int:
        return 1 if self.is_ordered else core_count()


def _unpickled(fields: bytes) -> Pipeline:
    return Pipeline(**cloudpickle.loads(fields))
