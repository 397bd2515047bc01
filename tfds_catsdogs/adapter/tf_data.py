"""A pipeline as a `tf.data.Dataset`, which only counts batches and asks Python for each."""

import atexit
import functools
import gc
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from etils import epy

from tfds_catsdogs.adapter.described import Described, Lender
from tfds_catsdogs.adapter.pipeline import Batching, Parts, Pipeline
from tfds_catsdogs.loading.outputs import flattened, map_arrays

with epy.lazy_imports():
    import tensorflow as tf

_UNBATCHED_SIZE = 32
_MOST_ITERATORS = 4
_KEEP_THE_ORDER = ("cache", "prefetch", "with_options")
_KEEP_THE_BATCHES = (*_KEEP_THE_ORDER, "repeat", "shuffle", "skip", "take")


class _Server:
    """Keeps the threads of the latest iterators at work. Any batch can be made without them."""

    def __init__(self, pipeline: Pipeline, batching: Batching) -> None:
        self._pipeline, self._batching = pipeline, batching
        self._waiting: dict[tuple[int, int, int], Iterator[Parts]] = {}
        self._lock = threading.Lock()

    def __call__(self, draw_seed: np.ndarray, epoch: np.ndarray, batch: np.ndarray) -> list[Any]:
        _end_iterators_at_exit()
        draws, epoch_number, number = int(draw_seed), int(epoch), int(batch)
        with self._lock:
            batches = self._waiting.pop((draws, epoch_number, number), None)
        if batches is None:
            keys = self._pipeline.seeds._replace(draws=draws).epoch(epoch_number)
            batches = self._pipeline.epoch_of_parts(keys, self._batching, number)
        parts = next(batches)
        if number + 1 < self._batching.batch_count:
            with self._lock:
                self._waiting[draws, epoch_number, number + 1] = batches
                if len(self._waiting) > _MOST_ITERATORS:
                    del self._waiting[next(iter(self._waiting))]
        return flattened(parts.present())


def dataset_of(
    pipeline: Pipeline, batch_size: int | None, drop_remainder: bool, *, is_share: bool
) -> "tf.data.Dataset":
    """`is_share` says that it holds one worker's examples already."""
    if batch_size is None:
        batching = pipeline.batching(_UNBATCHED_SIZE if pipeline.is_independent else 1)
    else:
        batching = pipeline.batching(batch_size, drop_remainder)
    server, first = _Server(pipeline, batching), pipeline.first()
    # Our graph code needs no AutoGraph, which is slow to start and warns about lambdas.
    traced = tf.autograph.experimental.do_not_convert

    def batches_of(draws: "tf.Tensor", epoch: "tf.Tensor") -> "tf.data.Dataset":
        numbers = tf.data.Dataset.range(batching.batch_count)
        # In here, prefetching cannot end the generator of epochs before a checkpoint has saved it.
        return numbers.map(traced(lambda number: fetched(draws, epoch, number))).prefetch(1)

    def fetched(*place: "tf.Tensor") -> Any:
        types = [tf.as_dtype(array.dtype) for array in flattened(first.present())]
        tensors = iter(tf.numpy_function(server, place, types, stateful=False))
        count = batching.size if drop_remainder and batch_size else None

        def shaped(array: np.ndarray | None) -> Any:
            if array is None:
                return None
            (tensor := next(tensors)).set_shape((count, *array.shape[1:]))
            return tensor

        images, targets = map_arrays(shaped, (first.images, first.targets))
        if pipeline.functions:
            images, targets = pipeline.functions.in_graph(images, targets)
        return Parts(images, targets).present()

    # tf.data's own generator gives each iteration another number, and checkpoints keep its place.
    epochs = tf.data.Dataset.random(pipeline.seeds.order, rerandomize_each_iteration=True).take(1)
    seeds = tf.data.Dataset.from_tensors(np.int64(pipeline.seeds.draws))
    dataset = tf.data.Dataset.zip(seeds, epochs).flat_map(traced(batches_of))
    length = batching.batch_count
    if batch_size is None:
        dataset, length = dataset.unbatch(), len(pipeline)
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(length))
    dataset = _mixed_in(dataset.with_options(_options(pipeline, is_share)), Described)
    shape = tf.nest.flatten(dataset.element_spec)[0].shape
    dimensions = (shape if batch_size is None else shape[1:]) if shape.rank else ()
    dataset._describe(pipeline, dimensions, batching.example_count)
    return dataset


def _options(pipeline: Pipeline, is_share: bool) -> "tf.data.Options":
    options, experimental = tf.data.Options(), tf.data.experimental
    # The tuner has nothing to tune here. It sleeps for 10 ms, 20 ms, 40 ms and so on, and an epoch
    # cannot end until it wakes, which can double a short one.
    options.autotune.enabled = False
    policy = experimental.AutoShardPolicy  # There are no files for tf.distribute to share out.
    options.experimental_distribute.auto_shard_policy = policy.OFF if is_share else policy.DATA
    if pipeline.functions:  # Else one that uses tf.random would make a checkpoint fail.
        options.experimental_external_state_policy = experimental.ExternalStatePolicy.WARN
    return options


def _mixed_in(dataset: Any, mixin: type) -> Any:
    """tf.data has no public way to wrap a dataset, and a property needs a class."""
    kind: type = type(dataset)
    dataset.__class__ = _mixed_kind(kind, mixin)
    return dataset


@functools.cache
def _mixed_kind(kind: type, mixin: type) -> type:
    """What its methods make of it can still be given to `like=`, if it has the same batches."""

    def lending(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def lent(self: Lender, *arguments: object, **keywords: object) -> Any:
            result = method(self, *arguments, **keywords)
            if not isinstance(result, Lender):
                _mixed_in(result, Lender)
                result._pipeline, result._legend = self._pipeline, self._legend
                result._is_whole = self._is_whole and method.__name__ in _KEEP_THE_ORDER
            return result

        return lent

    methods = {name: lending(getattr(kind, name)) for name in _KEEP_THE_BATCHES}
    return type("KerasDataset", (kind, mixin), methods)


@functools.cache
def _end_iterators_at_exit() -> None:
    atexit.register(_end_iterators)


def _end_iterators() -> None:
    """A prefetching thread of tf.data that calls into Python as it shuts down hangs or aborts it.

    An iterator has no `close`, but freeing its resource ends its threads and waits for them.
    """
    kinds = (tf.data.Iterator, tf.distribute.DistributedIterator)
    alive = gc.get_objects()
    # By their types, since `isinstance` would wake the lazy modules among them.
    found = {kind for kind in set(map(type, alive)) if not set(kind.__mro__).isdisjoint(kinds)}
    for iterator in [one for one in alive if type(one) in found]:
        vars(iterator).clear()
