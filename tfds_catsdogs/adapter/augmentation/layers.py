"""Runs a layer as Keras does, so that targets follow the pictures.

Keras's own box support differs from layer to layer, and it has none for points. So a geometric
layer's random transformation is also applied to a grid of coordinates, which reveals its matrix.
"""

import contextlib
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from tfds_catsdogs.adapter import spatial
from tfds_catsdogs.adapter.outputs import in_layout
from tfds_catsdogs.adapter.reading import Reading
from tfds_catsdogs.model.tasks.services import Columns

GEOMETRIC = {
    "RandomFlip", "RandomRotation", "RandomTranslation", "RandomZoom", "RandomShear", "RandomCrop",
    "RandomPerspective", "CenterCrop", "Resizing",
}  # fmt: skip
MIXING = {"MixUp", "CutMix", "Mosaic"}
_GRID_POINTS = 32


def kinds_of(layer: object) -> set[str]:
    return {kind.__name__ for kind in type(layer).__mro__}


def _white_for(layer: keras.Layer, reading: Reading) -> int:
    """The scale of a layer that states none. A `fill_value` above 1 is a level of 255."""
    is_level = np.abs(getattr(layer, "fill_value", None) or 0).max() > 1
    return 255 if is_level or reading.normalize in (None, "pixels") else 1


def border_of(layer: keras.Layer, reading: Reading) -> dict[str, object]:
    """The settings that a geometric layer needs on pixels in 0..255."""
    settings: dict[str, object] = {}
    if not kinds_of(layer) & GEOMETRIC:
        return settings
    if fill := getattr(layer, "fill_value", None):
        settings["fill_value"] = fill * 255 / _white_for(layer, reading)
    repeats = getattr(layer, "fill_mode", None) in ("reflect", "wrap", "mirror")
    if repeats and reading.label_mode == "boxes":
        settings["fill_mode"] = "constant"
    return settings


def run(layer: keras.Layer, reading: Reading, flips: tf.Tensor | None, columns: Columns) -> Columns:
    columns = {**columns, "image": tf.cast(columns["image"], tf.float32)}
    if reading.label_mode in ("boxes", "mask") and kinds_of(layer) & GEOMETRIC:
        return _warp(layer, columns, border_of(layer, reading), flips)
    low, high = getattr(layer, "value_range", None) or (0, _white_for(layer, reading))
    images = _as_layer_wants(layer, columns["image"] * ((high - low) / 255) + low)
    if kinds_of(layer) & MIXING and "target" in columns:
        mixed = layer({"images": images, "labels": columns["target"]}, training=True)
        columns["target"] = tf.ensure_shape(mixed["labels"], columns["target"].shape)
        result = mixed["images"]
    else:
        result = layer(images, training=True)
    result = _channels_last(layer, _with_known_shape(tf.cast(result, tf.float32), images))
    return {**columns, "image": (result - low) * (255 / (high - low))}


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


@contextlib.contextmanager
def _set_to(layer: keras.Layer, settings: dict[str, object]) -> Iterator[None]:
    """Only while the graph is traced. Half precision would blur the coordinates."""
    settings = {**settings, "dtype_policy": "float32"} if settings else {}
    usual = {name: getattr(layer, name) for name in settings if hasattr(layer, name)}
    try:
        for name in usual:
            setattr(layer, name, settings[name])
        yield
    finally:
        for name, value in usual.items():
            setattr(layer, name, value)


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
            values = _as_layer_wants(layer, tf.cast(values, tf.float32))
            with _set_to(layer, settings):
                moved = tf.cast(layer.transform_images(values, transformation, True), tf.float32)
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
