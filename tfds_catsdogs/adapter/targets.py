"""Makes the columns of one example's targets, as its task asks."""

import tensorflow as tf

from tfds_catsdogs.adapter import spatial
from tfds_catsdogs.adapter.reading import Reading
from tfds_catsdogs.adapter.tracing import traced
from tfds_catsdogs.model.tasks.services import Columns


class TargetGraph:
    """Implements `services.Graph`. Without `fit`, it serves only targets that have no place."""

    def __init__(self, reading: Reading, class_count: int, fit: spatial.Fit | None) -> None:
        self._reading = reading
        self._class_count = class_count
        self._fit = fit

    def label(self, label: tf.Tensor) -> Columns:
        return {"label": tf.cast(label, tf.int32)}

    def numbers(self, values: tf.Tensor) -> Columns:
        return {"target": values}

    def classes(self, labels: tf.Tensor) -> Columns:
        if self._reading.label_mode != "multi_hot":
            return self.label(labels[0])
        marks = tf.one_hot(labels, self._class_count)
        return {"multi_hot": tf.minimum(tf.reduce_sum(marks, axis=0), 1)}

    def classes_in_mask(self, png: tf.Tensor) -> Columns:
        ids = tf.reshape(tf.io.decode_png(png, channels=1), [-1])
        return self.classes(tf.unique(tf.cast(ids, tf.int32)).y)

    def class_mask(self, png: tf.Tensor) -> Columns:
        return {"mask": self._fitted(png)}

    def merged_mask(self, pngs: tf.Tensor, labels: tf.Tensor) -> Columns:
        """Classes count from 1, and later objects lie on top."""

        @traced
        def paint(number: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            label = tf.cast(labels[number] + 1, tf.uint8)
            return number + 1, tf.where(self._fitted(pngs[number]) > 0, label, ids)

        start = (0, tf.zeros((*self._reading.size, 1), tf.uint8))
        is_left = traced(lambda number, _: number < tf.size(labels))
        return {"mask": tf.while_loop(is_left, paint, start, parallel_iterations=1)[1]}

    def objects(self, parts: Columns) -> Columns:
        """All are padded but `masks`, into which `mask_rows` points from 1; 0 means none."""
        assert self._fit is not None
        objects = {**parts, "labels": tf.cast(parts["labels"], tf.int32)}
        packed = {}
        if "masks" in objects:
            packed["masks"] = self._object_masks(objects.pop("masks"))
            objects["mask_rows"] = tf.range(tf.size(parts["labels"])) + 1
        count = self._reading.max_objects
        for key, values in objects.items():
            padding = [[0, count - tf.size(parts["labels"])]] + [[0, 0]] * (values.shape.rank - 1)
            padded = tf.pad(values, padding, constant_values=-1 if key == "labels" else 0)
            objects[key] = tf.ensure_shape(padded, (count, *values.shape[1:]))[None]
        if self._reading.fit != "stretch":
            objects = spatial.move_objects(objects, self._fit.matrix()[None])
            objects.pop("outline", None)
        return {key: values[0] for key, values in objects.items()} | packed

    def _fitted(self, png: tf.Tensor) -> tf.Tensor:
        assert self._fit is not None
        return self._fit.mask(tf.io.decode_png(png, channels=1))

    def _object_masks(self, pngs: tf.Tensor) -> tf.Tensor:
        one = traced(lambda png: self._fitted(png)[..., 0])
        spec = tf.TensorSpec(self._reading.size, tf.uint8)
        # One at a time, since each is decoded at the picture's full size.
        return tf.map_fn(one, pngs, fn_output_signature=spec, parallel_iterations=1)


def with_padded_masks(example: Columns) -> Columns:
    columns = dict(example)
    masks = tf.pad(columns["masks"], [[1, 0], [0, 0], [0, 0]])
    columns["masks"] = tf.gather(masks, columns.pop("mask_rows"))
    return columns
