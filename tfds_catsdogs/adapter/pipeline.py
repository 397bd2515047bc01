"""Assembles the tf.data pipeline: order, decode or cache, batch, augment, normalise."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfds_catsdogs.adapter import decoding, outputs, spatial
from tfds_catsdogs.adapter.augmentation.augmenter import Augmenter, Stage
from tfds_catsdogs.adapter.augmentation.stock import Shape
from tfds_catsdogs.adapter.balancing import Balanced
from tfds_catsdogs.adapter.cache import cached_columns
from tfds_catsdogs.adapter.inbox import Inbox
from tfds_catsdogs.adapter.reading import Epochs, Readable, Reading
from tfds_catsdogs.adapter.tracing import traced, untuned
from tfds_catsdogs.base.errors import NoOrderError
from tfds_catsdogs.base.threads import core_count
from tfds_catsdogs.model.tasks.services import Columns
from tfds_catsdogs.store.dataset import Split, StoredDataset
from tfds_catsdogs.store.rows import RecordReader, names_and_classes


class Pipeline:
    """`dataset` gives whole epochs. `batch` gives any one batch, by the same steps."""

    def __init__(
        self,
        stored: Readable,
        split: Split,
        reading: Reading,
        epochs: Epochs,
        *,
        with_names: bool = False,
    ) -> None:
        self.stored, self.split, self.epochs = stored, split, epochs
        self._with_names, self.reading = with_names, reading
        self._decoding = _large_enough(stored, reading, epochs)
        is_varied = epochs.augment is not None or epochs.crop_areas
        self.augmenter = Augmenter(epochs, reading, stored) if is_varied else None
        self._cache = None
        if isinstance(stored, StoredDataset):
            self._cache = cached_columns(stored, split, self._decoding, epochs.cache)
        self._stages: list[Stage] = []
        self.dataset = untuned(self._assembled())

    @property
    def is_parallel(self) -> bool:
        return all(stage.is_parallel for stage in self._stages)

    @functools.cached_property
    def listed(self) -> list[tuple[str, list[str]]]:
        """The name and classes of each row."""
        if isinstance(self.stored, Inbox):
            return [(name, []) for name in self.stored.names]
        return names_and_classes(self.stored, self.split)

    @functools.cached_property
    def _balanced(self) -> Balanced:
        return Balanced([classes for _, classes in self.listed])

    @functools.cached_property
    def _fetch(self) -> Callable[[tf.Tensor], Columns]:
        if not (cache := self._cache):
            decoder = decoding.Decoder(self.stored, self._decoding, self._with_names)
            stored = self.stored
            read = (stored if isinstance(stored, Inbox) else RecordReader(stored, self.split)).read
            return lambda rows: decoder.batch(decoding.records_at(read, rows))
        if not self._with_names:
            return cache.gather
        names = tf.constant([name for name, _ in self.listed])
        return lambda rows: {**cache.gather(rows), "name": tf.gather(names, rows)}

    def _assembled(self) -> tf.data.Dataset:
        epochs = self.epochs
        seed = epochs.order_seed if epochs.seed is None else epochs.seed
        first: Callable[[Any], Columns] = dict
        if self._cache or epochs.balance or isinstance(self.stored, Inbox):
            dataset = self._rows(seed).batch(epochs.batch_size, epochs.drop_remainder)
            first = self._fetch
        else:
            dataset = decoding.batches(
                self.stored,
                self.split,
                self._decoding,
                epochs.batch_size,
                shuffle=epochs.shuffle,
                seed=seed,
                with_names=self._with_names,
                drop_remainder=epochs.drop_remainder,
            )
        if not (augmenter := self.augmenter):
            self._stages = [Stage(self._finish, True)]
            return dataset.map(traced(lambda x: self._finish(self._start(first(x)))), core_count())
        # Each batch brings its seed, so that the draws do not depend on which thread comes first.
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).batch(1)
        begin = traced(lambda x, seeds: {**self._start(first(x)), "seed": seeds})
        dataset = tf.data.Dataset.zip(dataset, seeds).map(begin, core_count())

        def shape_now() -> Shape:
            height, width, channels = dataset.element_spec["image"].shape[1:]
            return Shape((height, width), channels)

        last = Stage(self._finish, not augmenter.functions)
        for stage in itertools.chain(augmenter.stages(shape_now, self.reading.size), [last]):
            apply = traced(lambda columns, stage=stage: stage.apply(columns))
            dataset = dataset.map(apply, core_count() if stage.is_parallel else None)
            self._stages.append(stage)
        return dataset

    def _rows(self, seed: int | None) -> tf.data.Dataset:
        count = self.stored.count(self.split)
        if not self.epochs.balance:
            # Shuffling numbers, not pictures, makes every epoch a full permutation at no cost.
            rows = tf.data.Dataset.range(count)
            return rows.shuffle(count, seed) if self.epochs.shuffle else rows
        order = self._balanced.order
        draw = traced(lambda seed: tf.reshape(tf.numpy_function(order, [seed], tf.int64), [count]))
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
        return seeds.map(draw).unbatch().apply(tf.data.experimental.assert_cardinality(count))

    def _start(self, columns: Columns) -> Columns:
        columns = outputs.encoded_labels(columns, self.reading, len(self.stored.class_names))
        return spatial.with_mask_rows(columns) if self.augmenter else columns

    def _finish(self, columns: Columns) -> object:
        reading, augmenter = self.reading, self.augmenter
        columns = spatial.with_masks_in_order(columns) if augmenter else columns
        if (images := columns.get(outputs.NORMALIZED)) is None:
            images = outputs.normalized(columns["image"], reading.normalize)
        images = outputs.in_layout(images, reading.channels_first)
        targets = outputs.targets(columns, reading)
        if augmenter:
            images, targets = augmenter.apply_functions(images, targets)
        parts = [part for part in (images, targets, columns.get("name")) if part is not None]
        return tuple(parts) if len(parts) > 1 else images

    def file_paths(self) -> list[str]:
        epochs = self.epochs
        if epochs.shuffle or epochs.balance:
            raise NoOrderError(
                "This dataset has another order in every epoch, so no list of names would match "
                f"its predictions. Pass shuffle=False{' and balance=False' * epochs.balance}."
            )
        count = epochs.batch_count(len(self.listed)) * epochs.batch_size
        return [name for name, _ in self.listed[:count]]

    def order(self, seed: int) -> np.ndarray:
        """The rows of one epoch."""
        if self.epochs.balance:
            return self._balanced.order(seed)
        rows = np.arange(self.stored.count(self.split))
        return np.random.default_rng(seed).permutation(rows) if self.epochs.shuffle else rows

    @functools.cached_property
    def batch(self) -> Callable[[np.ndarray, np.ndarray], Any]:
        """Takes rows, and one seed in an array."""
        fetch = self._fetch

        def made(rows: tf.Tensor, seeds: tf.Tensor) -> Any:
            with tf.device("CPU"):
                columns = {**self._start(fetch(rows)), "seed": seeds}
                return functools.reduce(lambda x, stage: stage.apply(x), self._stages, columns)

        return tf.function(made, [tf.TensorSpec([None], tf.int64)] * 2, autograph=False)


def _large_enough(stored: Readable, reading: Reading, epochs: Epochs) -> Reading:
    """For random crops: so that the least one has the output's size, if the pictures allow."""
    if not epochs.crop_areas:
        return reading
    height, width = reading.size
    most = math.sqrt(stored.max_pixels / (height * width))
    if common := stored.common_size:
        most = max(common[0] / height, common[1] / width)
    scale = max(1, min(most, 1 / math.sqrt(epochs.crop_areas[0])))
    return dataclasses.replace(reading, size=(round(height * scale), round(width * scale)))
