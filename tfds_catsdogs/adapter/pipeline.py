"""Assembles the tf.data pipeline: decode or cache, shuffle, batch, augment, normalise."""

import tensorflow as tf

from tfds_catsdogs.adapter import decoding, outputs
from tfds_catsdogs.adapter.cache import cached_columns
from tfds_catsdogs.adapter.reading import Cache, Reading
from tfds_catsdogs.adapter.tracing import traced, untuned
from tfds_catsdogs.base.threads import core_count
from tfds_catsdogs.model.tasks.services import Columns
from tfds_catsdogs.store.dataset import Split, StoredDataset


def pipeline(
    stored: StoredDataset,
    split: Split,
    reading: Reading,
    batch_size: int,
    *,
    shuffle: bool = False,
    seed: int | None = None,
    cache: Cache = False,
    augment: object = None,
    with_names: bool = False,
) -> tf.data.Dataset:
    augmenter = None
    if augment is not None:
        from tfds_catsdogs.adapter.augmentation import Augmenter  # Imports Keras.

        augmenter = Augmenter(augment, reading, stored)

    @traced
    def finish(columns: Columns) -> object:
        columns = outputs.encoded_labels(columns, reading, len(stored.class_names))
        if augmenter:
            columns = augmenter.apply_layers(columns)
        images = outputs.normalized(columns["image"], reading.normalize)
        images = outputs.in_layout(images, reading.channels_first)
        targets = outputs.targets(columns, reading)
        if augmenter:
            images, targets = augmenter.apply_functions(images, targets)
        parts = [part for part in (images, targets, columns.get("name")) if part is not None]
        return tuple(parts) if len(parts) > 1 else images

    # Layers draw from one stateful generator, which parallel batches would race for.
    parallel = None if augmenter else core_count()
    table = cached_columns(stored, split, reading, cache)
    if table is None:
        batches = decoding.batches(
            stored, split, reading, batch_size, shuffle=shuffle, seed=seed, with_names=with_names
        )
        return untuned(batches.map(finish, parallel))

    # Shuffling indices, not pictures, makes every epoch a full permutation at no cost.
    count = stored.count(split)
    indices = tf.data.Dataset.range(count)
    if shuffle:
        indices = indices.shuffle(count, seed)
    gather = traced(lambda rows: finish(table.gather(rows)))
    return untuned(indices.batch(batch_size).map(gather, parallel))
