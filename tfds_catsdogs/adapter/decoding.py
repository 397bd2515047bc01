"""From stored records to columns of fixed shape: uint8 pictures, and their targets.

Boxes are relative yxyx here, points are relative x, y, and absent objects have the label -1.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from tfds_catsdogs.adapter import spatial
from tfds_catsdogs.adapter.options import Reading
from tfds_catsdogs.core.parallel import core_count
from tfds_catsdogs.core.samples import Task
from tfds_catsdogs.core.stored import Stored

Columns = dict[str, tf.Tensor]

_SHUFFLE_BYTES = 32 << 20
_READ_BUFFER = 256 << 10
_FLOAT_RESIZE_UP_TO_PIXELS = 300_000
_SCALED_FROM_PIXELS = 1_000_000
# A scaled decode keeps at least this many source pixels for each output pixel, each way.
_SCALE_MARGIN = 1.5


def traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Our graph code needs no AutoGraph, which is slow to start and warns about lambdas."""
    return tf.autograph.experimental.do_not_convert(function)


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Prefetches, without tf.data's tuner.

    The tuner sleeps for 10 ms, 20 ms, 40 ms and so on, and an epoch cannot end until it wakes,
    which can double a short one. One call for each core leaves it nothing to tune.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(2).with_options(options)


def records(stored: Stored, split: Any, shuffle: bool, seed: int | None) -> tf.data.Dataset:
    """Serialised examples. They are shuffled here, while they are still small."""
    parts = stored.instructions(split)
    count = sum(part.take for part in parts)
    if stored.info.file_format == tfds.core.FileFormat.TFRECORD:
        table = tuple(zip(*((str(p.filename), p.skip, p.take) for p in parts), strict=True))
        shards = tf.data.Dataset.from_tensor_slices(
            (list(table[0]), tf.constant(table[1], tf.int64), tf.constant(table[2], tf.int64))
        )

        @traced
        def read(path: tf.Tensor, skip: tf.Tensor, take: tf.Tensor) -> tf.data.Dataset:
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


def batches(
    stored: Stored,
    split: Any,
    reading: Reading,
    batch_size: int,
    *,
    shuffle: bool = False,
    seed: int | None = None,
    with_names: bool = False,
) -> tf.data.Dataset:
    decoder = _Decoder(stored, reading, with_names)
    dataset = records(stored, split, shuffle, seed)
    as_stored = stored.is_raw and stored.shape == (*reading.size, reading.channels)
    if as_stored and (stored.task == Task.CLASSIFICATION or reading.label_mode is None):
        return dataset.batch(batch_size).map(traced(decoder.raw_batch), core_count())
    # Results keep their order, so spare calls keep the cores busy behind one slow picture.
    return dataset.map(traced(decoder.example), 2 * core_count()).batch(batch_size)


class _Decoder:
    def __init__(self, stored: Stored, reading: Reading, with_names: bool) -> None:
        self._stored = stored
        self._reading = reading
        task, mode = stored.task, reading.label_mode
        listed = functools.partial(tf.io.FixedLenSequenceFeature, allow_missing=True)
        self._spec = {"image": tf.io.FixedLenFeature((), tf.string)}
        if with_names:
            self._spec["image/filename"] = tf.io.FixedLenFeature((), tf.string)
        if mode is None:
            return
        if task == Task.CLASSIFICATION:
            self._spec["label"] = tf.io.FixedLenFeature((), tf.int64)
        elif task == Task.SEMANTIC_SEGMENTATION:
            self._spec["segmentation_mask"] = tf.io.FixedLenFeature((), tf.string)
        else:
            self._spec["objects/label" if task.has_objects else "labels"] = listed((), tf.int64)
        if mode in ("boxes", "mask") and task == Task.INSTANCE_SEGMENTATION:
            self._spec["objects/segmentation"] = listed((), tf.string)
        if mode == "boxes":
            for key, feature in stored.info.features["objects"].feature.items():
                if key in ("bbox", "keypoints", "corners"):
                    self._spec[f"objects/{key}"] = listed(feature.shape, tf.float32)

    def raw_batch(self, serialized: tf.Tensor) -> Columns:
        parsed = tf.io.parse_example(serialized, self._spec)
        pixels = tf.io.decode_raw(parsed["image"], tf.uint8)
        columns = {"image": tf.reshape(pixels, (-1, *self._stored.shape))}
        return {**columns, **self._plain_columns(parsed)}

    def _plain_columns(self, parsed: Columns) -> Columns:
        columns = {"name": parsed["image/filename"]} if "image/filename" in parsed else {}
        if "label" in parsed:
            columns["label"] = tf.cast(parsed["label"], tf.int32)
        return columns

    def example(self, serialized: tf.Tensor) -> Columns:
        parsed = tf.io.parse_single_example(serialized, self._spec)
        pixels = self._pixels(parsed["image"])
        is_small = self._stored.manifest["max_pixels"] < _FLOAT_RESIZE_UP_TO_PIXELS
        if is_small and self._reading.interpolation == "bilinear":
            pixels = tf.cast(pixels, tf.float32)  # Only the float kernel is vectorised.
        fit = spatial.Fit(pixels, self._reading)
        columns = {"image": fit.image, **self._plain_columns(parsed)}
        mode = self._reading.label_mode
        if mode is None or "label" in columns:
            return columns
        if "segmentation_mask" in parsed:
            mask = tf.io.decode_png(parsed["segmentation_mask"], channels=1)
            if mode == "mask":
                return {**columns, "mask": fit.mask(mask)}
            labels = tf.unique(tf.cast(tf.reshape(mask, [-1]), tf.int32)).y
        else:
            labels = tf.cast(parsed.get("labels", parsed.get("objects/label")), tf.int32)
        if mode == "boxes":
            columns.update(self._objects(parsed, labels, fit))
        elif mode == "mask":
            columns["mask"] = self._merged_mask(parsed["objects/segmentation"], labels, fit)
        elif mode == "multi_hot":
            marks = tf.one_hot(labels, len(self._stored.class_names))
            columns["multi_hot"] = tf.minimum(tf.reduce_sum(marks, axis=0), 1)
        else:
            columns["label"] = labels[0]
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

        if (
            not self._reading.fast_decode
            or self._stored.manifest["max_pixels"] < _SCALED_FROM_PIXELS
        ):
            return decode(1)

        def halvings() -> tf.Tensor:
            size = tf.cast(tf.io.extract_jpeg_shape(data)[:2], tf.float32)
            spare = tf.reduce_min(size / self._reading.size) / _SCALE_MARGIN
            is_large = tf.reduce_prod(size) >= _SCALED_FROM_PIXELS
            return tf.reduce_sum(tf.cast(is_large & (spare >= [2.0, 4.0, 8.0]), tf.int32))

        branch = tf.cond(tf.io.is_jpeg(data), halvings, lambda: 0)
        return tf.switch_case(branch, [functools.partial(decode, ratio) for ratio in (1, 2, 4, 8)])

    def _object_masks(self, encoded: tf.Tensor, fit: spatial.Fit) -> tf.Tensor:
        one = traced(lambda data: fit.mask(tf.io.decode_png(data, channels=1))[..., 0])
        return tf.map_fn(
            one, encoded, fn_output_signature=tf.TensorSpec(self._reading.size, tf.uint8)
        )

    def _merged_mask(self, encoded: tf.Tensor, labels: tf.Tensor, fit: spatial.Fit) -> tf.Tensor:
        """0 is the background, so classes count from 1. Later objects lie on top."""
        order = tf.range(1, tf.size(labels) + 1)[:, None, None]
        top = tf.reduce_max(tf.cast(self._object_masks(encoded, fit), tf.int32) * order, axis=0)
        ids = tf.gather(tf.concat([[0], labels + 1], 0), tf.maximum(top, 0))
        return tf.ensure_shape(tf.cast(ids, tf.uint8)[..., None], (*self._reading.size, 1))

    def _objects(self, parsed: Columns, labels: tf.Tensor, fit: spatial.Fit) -> Columns:
        objects = {"labels": labels, "boxes": parsed["objects/bbox"]}
        for key in ("keypoints", "corners"):
            if f"objects/{key}" in parsed:
                objects[key] = parsed[f"objects/{key}"]
        if "objects/segmentation" in parsed:
            objects["masks"] = self._object_masks(parsed["objects/segmentation"], fit)
        count = self._reading.max_objects
        for key, values in objects.items():
            padding = [[0, count - tf.size(labels)]] + [[0, 0]] * (values.shape.rank - 1)
            padded = tf.pad(values, padding, constant_values=-1 if key == "labels" else 0)
            objects[key] = tf.ensure_shape(padded, (count, *values.shape[1:]))[None]
        if self._reading.fit != "stretch":
            objects = spatial.move_objects(objects, fit.matrix()[None])
        return {key: values[0] for key, values in objects.items()}
