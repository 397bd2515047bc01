"""From stored records to columns of fixed shape: uint8 pictures, and their targets.

Boxes are relative yxyx here, points are relative x, y, and absent objects have the label -1.
"""

import collections
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from tfds_catsdogs.adapter import spatial
from tfds_catsdogs.adapter.reading import Readable, Reading
from tfds_catsdogs.adapter.targets import TargetGraph, with_padded_masks
from tfds_catsdogs.adapter.tracing import traced
from tfds_catsdogs.base import tfds_private
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.base.tfds_private import Record
from tfds_catsdogs.base.threads import core_count
from tfds_catsdogs.model.tasks.services import Columns
from tfds_catsdogs.store.dataset import Split, StoredDataset

_SHUFFLE_BYTES = 32 << 20
_READ_BUFFER = 256 << 10
_FLOAT_RESIZE_UP_TO_PIXELS = 300_000
_SCALED_FROM_PIXELS = 1_000_000
# A scaled decode keeps at least this many source pixels for each output pixel, each way.
_SCALE_MARGIN = 1.5


def records(
    stored: StoredDataset, split: Split, shuffle: bool, seed: int | None
) -> tf.data.Dataset:
    """Serialised examples. They are shuffled here, while they are still small."""
    parts = stored.instructions(split)
    count = sum(part.take for part in parts)
    if stored.info.file_format == tfds.core.FileFormat.TFRECORD:
        table = tuple(zip(*((str(p.filename), p.skip, p.take) for p in parts), strict=True))
        shards = tf.data.Dataset.from_tensor_slices(
            (list(table[0]), tf.constant(table[1], tf.int64), tf.constant(table[2], tf.int64))
        )

        def checked(path: bytes) -> bytes:
            """As each shard is opened, which may be long after a rebuild."""
            stored.require_intact(os.fsdecode(path))
            return path

        @traced
        def read(path: tf.Tensor, skip: tf.Tensor, take: tf.Tensor) -> tf.data.Dataset:
            if not scheme(os.fspath(stored.folder)):  # There the check would double the download.
                path = tf.reshape(tf.numpy_function(checked, [path], tf.string, stateful=False), ())
            return tf.data.TFRecordDataset(path, buffer_size=_READ_BUFFER).skip(skip).take(take)

        if shuffle:
            dataset = shards.shuffle(len(parts), seed).interleave(read, min(len(parts), 16))
        else:
            dataset = shards.flat_map(read)
    else:
        dataset = tf.data.Dataset.from_generator(
            lambda: stored.serialized(split), output_signature=tf.TensorSpec((), tf.string)
        )
    if shuffle:
        record_bytes = stored.info.dataset_size / stored.info.splits.total_num_examples
        dataset = dataset.shuffle(max(256, min(count, int(_SHUFFLE_BYTES / record_bytes))), seed)
    return dataset.apply(tf.data.experimental.assert_cardinality(count))


def explained(dataset: tf.data.Dataset, stored: Readable, split: Split) -> Iterator[Any]:
    """Its elements. If reading fails, the error names the shard and the remedy."""
    try:
        yield from dataset
    except tf.errors.OpError:
        if isinstance(stored, StoredDataset):  # Raises, if a shard is the cause.
            collections.deque(stored.serialized(split), maxlen=0)
        raise


def batches(
    stored: StoredDataset,
    split: Split,
    reading: Reading,
    batch_size: int,
    *,
    shuffle: bool = False,
    seed: int | None = None,
    with_names: bool = False,
    packed_masks: bool = False,
    drop_remainder: bool = False,
) -> tf.data.Dataset:
    """With `packed_masks`, objects' masks are not padded; see `TargetGraph.objects`."""
    decoder = Decoder(stored, reading, with_names)
    dataset = records(stored, split, shuffle, seed)
    as_stored = stored.is_raw and stored.shape == (*reading.size, reading.channels)
    if as_stored and (stored.task.has_one_label or reading.label_mode is None):
        return dataset.batch(batch_size, drop_remainder).map(
            traced(decoder.raw_batch), core_count()
        )
    # Results keep their order, so spare calls keep the cores busy behind one slow picture.
    dataset = dataset.map(traced(decoder.example), 2 * core_count())
    if "masks" in dataset.element_spec and packed_masks:
        batch_size = 1  # Their number differs from picture to picture.
    elif "masks" in dataset.element_spec:
        dataset = dataset.map(traced(with_padded_masks))
    return dataset.batch(batch_size, drop_remainder)


def specs_of(decode: Callable[[tf.Tensor], Columns]) -> dict[str, tf.TensorSpec]:
    """Of one example's columns."""
    with tf.init_scope():
        function = tf.function(decode, autograph=False)
        made = function.get_concrete_function(tf.TensorSpec((), tf.string)).structured_outputs
    return {key: tf.TensorSpec(value.shape, value.dtype) for key, value in made.items()}


def records_at(read: Callable[[list[int]], list[bytes]], rows: tf.Tensor) -> tf.Tensor:
    found = tf.numpy_function(lambda at: np.array(read(at.tolist()), object), [rows], tf.string)
    return tf.ensure_shape(found, rows.shape)


class Decoder:
    def __init__(self, stored: Readable, reading: Reading, with_names: bool) -> None:
        self._stored = stored
        self._reading = reading
        keys = ["image", *["image/filename"] * with_names]
        keys += [stored.task.key] if reading.label_mode else []
        self._parser = tfds_private.graph_parser(stored.features, keys)

    def raw_batch(self, serialized: tf.Tensor) -> Columns:
        record = tf.io.parse_example(serialized, self._parser.flat_feature_specs)
        pixels = tf.reshape(tf.io.decode_raw(record["image"], tf.uint8), (-1, *self._stored.shape))
        return self._columns(pixels, record, None)

    def example(self, serialized: tf.Tensor) -> Columns:
        record = self._parser.parse_example(serialized)
        pixels = self._pixels(record["image"])
        is_small = self._stored.max_pixels < _FLOAT_RESIZE_UP_TO_PIXELS
        if is_small and self._reading.interpolation == "bilinear":
            pixels = tf.cast(pixels, tf.float32)  # Only the float kernel is vectorised.
        fit = spatial.Fit(pixels, self._reading)
        return self._columns(fit.image, record, fit)

    def batch(self, serialized: tf.Tensor) -> Columns:
        """With padded masks."""

        @traced
        def padded(record: tf.Tensor) -> Columns:
            columns = self.example(record)
            return with_padded_masks(columns) if "masks" in columns else columns

        return tf.map_fn(padded, serialized, fn_output_signature=specs_of(padded))

    def _columns(self, image: tf.Tensor, record: Record, fit: spatial.Fit | None) -> Columns:
        columns = {"image": image}
        if "image/filename" in record:
            columns["name"] = record["image/filename"]
        if mode := self._reading.label_mode:
            graph = TargetGraph(self._reading, len(self._stored.class_names), fit)
            columns |= self._stored.task.columns(record, mode, graph)
        return columns

    def _pixels(self, data: tf.Tensor) -> tf.Tensor:
        channels = self._reading.channels
        if self._stored.is_raw:
            pixels = tf.reshape(tf.io.decode_raw(data, tf.uint8), self._stored.shape)
            if channels == self._stored.shape[-1]:
                return pixels
            return (tf.image.rgb_to_grayscale if channels == 1 else tf.image.grayscale_to_rgb)(
                pixels
            )

        def decode(ratio: int) -> tf.Tensor:
            return tf.io.decode_jpeg(data, channels, ratio)  # The kernel reads PNG too.

        if not self._reading.fast_decode or self._stored.max_pixels < _SCALED_FROM_PIXELS:
            return decode(1)

        def halvings() -> tf.Tensor:
            size = tf.cast(tf.io.extract_jpeg_shape(data)[:2], tf.float32)
            spare = tf.reduce_min(size / self._reading.size) / _SCALE_MARGIN
            is_large = tf.reduce_prod(size) >= _SCALED_FROM_PIXELS
            return tf.reduce_sum(tf.cast(is_large & (spare >= [2.0, 4.0, 8.0]), tf.int32))

        branch = tf.cond(tf.io.is_jpeg(data), halvings, lambda: 0)
        return tf.switch_case(branch, [functools.partial(decode, ratio) for ratio in (1, 2, 4, 8)])
