"""What `numpy_batches` returns."""

import functools
import operator
import random
import types
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfds_catsdogs.adapter.decoding import explained
from tfds_catsdogs.adapter.described import Described
from tfds_catsdogs.adapter.outputs import with_text
from tfds_catsdogs.adapter.pipeline import Pipeline
from tfds_catsdogs.base.threads import core_count


class NumpyBatches(Described, keras.utils.PyDataset):
    """Each loop over it is an epoch. `fit` asks for batches by number, which is why it is this."""

    def __init__(self, pipeline: Pipeline, *, with_names: bool) -> None:
        super().__init__(workers=core_count() if pipeline.is_parallel else 1)
        self._describe(pipeline)
        self._with_names = with_names
        self._begun: Iterator[Any] | None = None
        seed = pipeline.epochs.seed
        self._seeds = random.Random(
            random.getrandbits(62) if seed is None else operator.index(seed)
        )
        self.on_epoch_end()

    def __len__(self) -> int:
        pipeline = self._pipeline
        return pipeline.epochs.batch_count(pipeline.stored.count(pipeline.split))

    def _as_arrays(self, batch: Any) -> Any:
        return with_text(tf.nest.map_structure(_writable, batch), self._with_names)

    def _epoch(self) -> Iterator[Any]:
        pipeline = self._pipeline
        return map(self._as_arrays, explained(pipeline.dataset, pipeline.stored, pipeline.split))

    def __iter__(self) -> Iterator[Any]:
        """It finishes an epoch that `next` has begun, as a generator would."""
        epoch, self._begun = self._begun or self._epoch(), None
        return epoch

    def __next__(self) -> Any:
        self._begun = self._begun or self._epoch()
        try:
            return next(self._begun)
        except StopIteration:
            self._begun = None
            raise

    def close(self) -> None:
        self._begun = None

    def on_epoch_end(self) -> None:
        self._seed = self._seeds.getrandbits(40)
        self._order = functools.cache(functools.partial(self._pipeline.order, self._seed))

    def __getitem__(self, index: int) -> Any:
        number, size = range(len(self))[operator.index(index)], self._pipeline.epochs.batch_size
        rows = self._order()[number * size : (number + 1) * size]
        return self._as_arrays(self._pipeline.batch(rows, np.array([self._seed + number])))


def _writable(tensor: tf.Tensor) -> np.ndarray:
    """`numpy()` copies, which for pictures costs as much as augmenting. Nobody else has them."""
    if (
        tensor.shape.rank != 4
        or tensor.dtype not in (tf.float32, tf.uint8)
        or "CPU" not in tensor.device
    ):
        return tensor.numpy()
    view = np.asarray(memoryview(tensor))
    layout = {**view.__array_interface__, "data": (view.ctypes.data, False)}
    return np.asarray(types.SimpleNamespace(__array_interface__=layout, owner=view))
