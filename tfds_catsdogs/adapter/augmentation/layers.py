"""Applies Keras layers and callables to batches, so that targets follow the pictures.

Keras's own box support differs from layer to layer, and it has none for points. So a geometric
layer's random transformation is also applied to a grid of coordinates, which reveals its matrix.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfds_catsdogs.adapter import spatial
from tfds_catsdogs.adapter.outputs import in_layout
from tfds_catsdogs.adapter.reading import Reading
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, warn
from tfds_catsdogs.model.tasks.services import Columns
from tfds_catsdogs.store.dataset import StoredDataset

_GEOMETRIC = {
    "RandomFlip", "RandomRotation", "RandomTranslation", "RandomZoom", "RandomShear", "RandomCrop",
    "RandomPerspective", "CenterCrop", "Resizing",
}  # fmt: skip
_MIXING = {"MixUp", "CutMix", "Mosaic"}
_UNTRACKABLE = {*_MIXING, "RandAugment", "AugMix", "RandomElasticTransform"}
_GRID_POINTS = 32


def _kinds(layer: object) -> set[str]:
    return {kind.__name__ for kind in type(layer).__mro__}


def _flattened(augment: object) -> Iterator[Any]:
    if isinstance(augment, list | tuple):
        for step in augment:
            yield from _flattened(step)
    elif isinstance(augment, keras.Sequential | keras.layers.Pipeline):
        yield from _flattened(list(augment.layers))
    elif callable(augment):
        yield augment
    elif augment is not None:
        raise DatasetError(f"augment={augment!r} is not valid. Give Keras layers or a callable.")


def _takes_targets(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) >= 2


class Augmenter:
    """Layers work on pixels, before normalisation; callables get what the model would."""

    def __init__(self, augment: object, reading: Reading, stored: StoredDataset) -> None:
        steps = list(_flattened(augment))
        self._reading = reading
        self._layers = [step for step in steps if isinstance(step, keras.layers.Layer)]
        self._functions = steps[len(self._layers) :]
        self._is_spatial = reading.label_mode in ("boxes", "mask")
        if any(isinstance(step, keras.layers.Layer) for step in self._functions):
            raise DatasetError("In augment, put the Keras layers before any plain callable.")
        self._flips = None
        if reading.label_mode == "boxes" and stored.task.has_sides:
            self._flips = _flips(stored)
            if self._flips is None and any("RandomFlip" in _kinds(step) for step in steps):
                warn(
                    f"RandomFlip cannot swap the left and right keypoints of {stored.name}, so a "
                    "left eye would keep its name on the right. If they have sides, give flip_idx "
                    "in data.yaml, or names such as left_eye and right_eye, or drop the flip."
                )
        for step in steps:
            self._check(step)

    def _check(self, step: Any) -> None:
        name, kinds = type(step).__name__, _kinds(step)
        if kinds & {"Rescaling", "Normalization"}:
            raise DatasetError(
                f"Take {name} out of augment: use normalize=, or put it in the model."
            )
        if self._is_spatial and kinds & _UNTRACKABLE:
            raise DatasetError(f"Boxes and masks cannot follow {name}. Take it out of augment.")
        if kinds & _MIXING and self._reading.label_mode == "int":
            raise DatasetError(f"{name} blends labels, so it needs label_mode='categorical'.")
        if kinds & _GEOMETRIC and "fill_mode" in self._border(step):
            notice(
                f"augment: {name} gets a constant border, since fill_mode={step.fill_mode!r} would "
                "show objects again without their boxes."
            )
        is_layer = isinstance(step, keras.layers.Layer)
        is_understood = (
            kinds & {"BaseImagePreprocessingLayer", "GaussianNoise"}
            if is_layer
            else _takes_targets(step)
        )
        if self._is_spatial and not is_understood:
            notice(
                f"augment: {getattr(step, '__name__', name)} gets the pictures alone, so it must "
                "not move anything. A callable of (images, targets) can move both."
            )

    def apply_layers(self, columns: Columns) -> Columns:
        for layer in self._layers:
            columns = {**columns, "image": tf.cast(columns["image"], tf.float32)}
            if self._is_spatial and _kinds(layer) & _GEOMETRIC:
                columns = _warp(layer, columns, self._border(layer), self._flips)
            else:
                columns = self._call(layer, columns)
        return columns

    def _white_for(self, layer: keras.Layer) -> int:
        """The scale of a layer that states none. A `fill_value` above 1 is a level of 255."""
        is_level = np.abs(getattr(layer, "fill_value", None) or 0).max() > 1
        return 255 if is_level or self._reading.normalize is None else 1

    def _border(self, layer: keras.Layer) -> dict[str, object]:
        """The settings that a geometric layer needs on pixels in 0..255."""
        settings: dict[str, object] = {}
        if fill := getattr(layer, "fill_value", None):
            settings["fill_value"] = fill * 255 / self._white_for(layer)
        repeats = getattr(layer, "fill_mode", None) in ("reflect", "wrap", "mirror")
        if repeats and self._reading.label_mode == "boxes":
            settings["fill_mode"] = "constant"
        return settings

    def _call(self, layer: keras.Layer, columns: Columns) -> Columns:
        low, high = getattr(layer, "value_range", None) or (0, self._white_for(layer))
        images = _as_layer_wants(layer, columns["image"] * ((high - low) / 255) + low)
        if _kinds(layer) & _MIXING and "target" in columns:
            mixed = layer({"images": images, "labels": columns["target"]}, training=True)
            columns = {
                **columns,
                "target": tf.ensure_shape(mixed["labels"], columns["target"].shape),
            }
            result = mixed["images"]
        else:
            result = layer(images, training=True)
        result = _channels_last(layer, _with_known_shape(tf.cast(result, tf.float32), images))
        return {**columns, "image": (result - low) * (255 / (high - low))}

    def apply_functions(self, images: tf.Tensor, targets: Any) -> tuple[tf.Tensor, Any]:
        for function in self._functions:
            if _takes_targets(function):
                images, targets = function(images, targets)
            else:
                images = function(images)
        return images, targets


def _flips(stored: StoredDataset) -> tf.Tensor | None:
    """For each class, the keypoint that each becomes in a mirror."""
    known = stored.manifest.keypoint_flips
    if not any(known):
        return None
    count = stored.info.features["objects"]["keypoints"].shape[0]
    unchanged = list(range(count))
    return tf.constant(
        [[*o, *unchanged[len(o) :]] if len(o) <= count else unchanged for o in known]
    )


def _wants_channels_first(layer: keras.Layer) -> bool:
    layout = getattr(layer, "data_format", None) or keras.config.image_data_format()
    return layout == "channels_first"


def _as_layer_wants(layer: keras.Layer, batch: tf.Tensor) -> tf.Tensor:
    return in_layout(batch, _wants_channels_first(layer))


def _channels_last(layer: keras.Layer, batch: tf.Tensor) -> tf.Tensor:
    return tf.transpose(batch, [0, 2, 3, 1]) if _wants_channels_first(layer) else batch


def _with_known_shape(result: tf.Tensor, original: tf.Tensor) -> tf.Tensor:
    """Some layers forget the static shape."""
    if result.shape.rank == 4 and result.shape[1:].is_fully_defined():
        return result
    return tf.ensure_shape(result, original.shape)


def _with_settings(layer: keras.Layer, settings: dict[str, object]) -> keras.Layer:
    """A shallow twin. `copy.copy` would rebuild the layer, and make new variables."""
    twin = object.__new__(type(layer))
    vars(twin).update(vars(layer), **settings)
    twin.dtype_policy = "float32"  # Half precision would blur the coordinates.
    return twin


def _warp(
    layer: keras.Layer, columns: Columns, border: dict[str, object], flips: tf.Tensor | None
) -> Columns:
    images = columns["image"]
    layer.backend.set_backend("tensorflow")  # As the layer itself does inside tf.data.
    try:
        transformation = layer.get_random_transformation(
            _as_layer_wants(layer, images), training=True
        )

        def apply(values: tf.Tensor, **settings: object) -> tf.Tensor:
            twin = _with_settings(layer, settings) if settings else layer
            values = _as_layer_wants(layer, tf.cast(values, tf.float32))
            moved = tf.cast(
                twin.transform_images(values, transformation, training=True), tf.float32
            )
            return _channels_last(layer, _with_known_shape(moved, values))

        columns = {**columns, "image": apply(images, **border)}
        exact = {"interpolation": "nearest", "fill_value": 0.0, "antialias": False}
        if "mask" in columns:
            columns["mask"] = tf.cast(apply(columns["mask"], **exact), tf.uint8)
        if "masks" in columns:
            planes = apply(
                tf.transpose(columns["masks"], [0, 2, 3, 1]), fill_mode="constant", **exact
            )
            columns["masks"] = tf.cast(tf.transpose(planes, [0, 3, 1, 2]), tf.uint8)
        if "boxes" in columns:
            grid = tf.repeat(_grid(*images.shape[1:3])[None], tf.shape(images)[0], axis=0)
            origins = apply(grid, **{**exact, "interpolation": "bilinear"}, fill_mode="constant")
            columns = spatial.move_objects(columns, _fitted_matrices(origins), flips)
        return columns
    finally:
        layer.backend.reset()


def _grid(height: int, width: int) -> tf.Tensor:
    """The relative x, y of each pixel's centre, and 1 for all but the border."""
    x, y = tf.meshgrid(
        *((tf.range(side, dtype=tf.float32) + 0.5) / side for side in (width, height))
    )
    # Interpolation clamps at the border, which bends the coordinates there.
    return tf.stack([x, y, tf.pad(tf.ones((height - 2, width - 2)), [[1, 1], [1, 1]])], -1)


def _fitted_matrices(origins: tf.Tensor) -> tf.Tensor:
    """The projective maps, by least squares, given where each output pixel came from."""
    height, width = origins.shape[1:3]
    rows, columns = (slice(None, None, max(1, side // _GRID_POINTS)) for side in (height, width))
    places = tf.cast(tf.reshape(_grid(height, width)[rows, columns], (-1, 3)), tf.float64)
    sampled = tf.reshape(origins[:, rows, columns], (-1, places.shape[0], 3))
    x, y, inside = tf.unstack(tf.cast(sampled, tf.float64), axis=-1)
    one, zero = tf.ones_like(x), tf.zeros_like(x)
    u, v = places[:, 0] * one, places[:, 1] * one
    for_u = tf.stack([x, y, one, zero, zero, zero, -u * x, -u * y, u], -1)
    for_v = tf.stack([zero, zero, zero, x, y, one, -v * x, -v * y, v], -1)
    weight = tf.cast(inside > 0.9999, tf.float64)[..., None]
    system = tf.concat([for_u * weight, for_v * weight], 1)
    # With nothing left in view the solution is zero, which drops every object.
    solution = tf.linalg.lstsq(system[..., :8], system[..., 8:], l2_regularizer=1e-10)[..., 0]
    return tf.cast(tf.reshape(tf.concat([solution, one[:, :1]], -1), (-1, 3, 3)), tf.float32)
