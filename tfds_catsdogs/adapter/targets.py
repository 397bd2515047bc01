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
        order = tf.range(1, tf.size(labels) + 1)[:, None, None]
        top = tf.reduce_max(tf.cast(self._object_masks(pngs), tf.int32) * order, axis=0)
        ids = tf.gather(tf.concat([[0], labels + 1], 0), tf.maximum(top, 0))
        return {
            "mask": tf.ensure_shape(tf.cast(ids, tf.uint8)[..., None], (*self._reading.size, 1))
        }

    def objects(self, parts: Columns) -> Columns:
        assert self._fit is not None
        objects = {**parts, "labels": tf.cast(parts["labels"], tf.int32)}
        if "masks" in objects:
            objects["masks"] = self._object_masks(objects["masks"])
        count = self._reading.max_objects
        for key, values in objects.items():
            padding = [[0, count - tf.size(parts["labels"])]] + [[0, 0]] * (values.shape.rank - 1)
            padded = tf.pad(values, padding, constant_values=-1 if key == "labels" else 0)
            objects[key] = tf.ensure_shape(padded, (count, *values.shape[1:]))[None]
        if self._reading.fit != "stretch":
            objects = spatial.move_objects(objects, self._fit.matrix()[None])
        return {key: values[0] for key, values in objects.items()}

    def _fitted(self, png: tf.Tensor) -> tf.Tensor:
        assert self._fit is not None
        return self._fit.mask(tf.io.decode_png(png, channels=1))

    def _object_masks(self, pngs: tf.Tensor) -> tf.Tensor:
        one = traced(lambda png: self._fitted(png)[..., 0])
        return tf.map_fn(one, pngs, fn_output_signature=tf.TensorSpec(self._reading.size, tf.uint8))
