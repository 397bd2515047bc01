"""The step that has Keras run a layer, so that targets follow the images.

Keras's own box support differs from layer to layer, it blends masks, and it has no points. So a
geometric layer's transformation is also applied to a grid of coordinates, which reveals where each
pixel came from.
"""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np

from tfds_catsdogs.augment.forking import require_unforked
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, warn
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.loading.reading import Reading

GEOMETRIC = {
    "RandomFlip", "RandomRotation", "RandomTranslation", "RandomZoom", "RandomShear", "RandomCrop",
    "RandomPerspective", "CenterCrop", "Resizing",
}  # fmt: skip
MIXING = {"MixUp", "CutMix", "Mosaic"}
UNTRACKABLE = {*MIXING, "RandAugment", "AugMix", "RandomElasticTransform"}
MOVING = GEOMETRIC | UNTRACKABLE
IN_PLACE = {
    "AutoContrast", "ContrastLimitedAdaptiveHistogramEqualization", "Equalization", "GaussianNoise",
    "Identity", "RandomBrightness", "RandomColorDegeneration", "RandomColorJitter",
    "RandomContrast", "RandomErasing", "RandomGaussianBlur", "RandomGrayscale", "RandomHue",
    "RandomInvert", "RandomPosterization", "RandomSaturation", "RandomSharpness", "Solarization",
    "Dropout", "GaussianDropout", "SpatialDropout2D", "MaxNumBoundingBoxes",
}  # fmt: skip
"""These move no pixel."""
MAY_PREPROCESS = {
    "AutoContrast", "ContrastLimitedAdaptiveHistogramEqualization", "Equalization", "Lambda",
}  # fmt: skip
"""These need not be random, so a model may depend on them."""

_GRID_POINTS = 32
# A layer's random state is set before each call, and several datasets may share a layer.
_one_at_a_time = threading.RLock()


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


def check(layer: keras.Layer, reading: Reading) -> None:
    name, kinds = type(layer).__name__, kinds_of(layer)
    if kinds & {"Rescaling", "Normalization"}:
        raise DatasetError(f"Take {name} out of augment: use normalize=, or put it in the model.")
    if reading.has_places and kinds & UNTRACKABLE:
        remedy = "Pass mosaic=0.5 instead." if kinds & MIXING else "Take it out of augment."
        raise DatasetError(f"Boxes and masks cannot follow {name}. {remedy}")
    if kinds & MIXING and reading.label_mode == "int":
        raise DatasetError(f"{name} blends labels, so it needs label_mode='categorical'.")
    if "fill_mode" in border_of(layer, reading):
        notice(
            f"augment: {name} gets a constant border, since fill_mode={layer.fill_mode!r} would "
            "show objects again without their boxes."
        )
    if reading.has_places and not kinds & (GEOMETRIC | IN_PLACE):
        warn(
            f"augment: {name} is not a layer that we know, so boxes and masks stay where they are. "
            "If it moves pixels, they will be wrong: use per_example, which can move both."
        )


def pads(layer: keras.Layer) -> bool:
    kinds = kinds_of(layer)
    if "Resizing" in kinds:
        return layer.pad_to_aspect_ratio
    is_constant = getattr(layer, "fill_mode", None) == "constant"
    return "RandomPerspective" in kinds or (is_constant and bool(kinds & GEOMETRIC))


@dataclasses.dataclass(frozen=True)
class KerasLayer:
    layer: keras.Layer
    reading: Reading
    keypoint_flips: np.ndarray | None

    def __call__(self, batch: Batch, draws: Draws) -> None:
        if keras.backend.backend() != "torch":
            require_unforked(type(self.layer).__name__)
        seed = int(draws.below(1 << 30)[0])
        with _one_at_a_time, keras.device("cpu"):
            states = [one for one in self.layer.variables if one.name == "seed_generator_state"]
            for number, state in enumerate(states):
                state.assign(np.array([seed + number, 0], state.dtype))
            if (self.reading.has_places or batch.is_probe) and kinds_of(self.layer) & GEOMETRIC:
                self._warp(batch)
            else:
                self._run(batch)

    @property
    def _wants_channels_first(self) -> bool:
        layout = getattr(self.layer, "data_format", None) or keras.config.image_data_format()
        return layout == "channels_first"

    def _tensor(self, images: np.ndarray) -> Any:
        images = images.transpose(0, 3, 1, 2) if self._wants_channels_first else images
        return keras.ops.convert_to_tensor(images.astype(np.float32, copy=False))

    def _array(self, images: Any) -> np.ndarray:
        array = keras.ops.convert_to_numpy(images)
        array = array.transpose(0, 2, 3, 1) if self._wants_channels_first else array
        return np.require(array, np.float32, ["C", "W"])

    def _run(self, batch: Batch) -> None:
        layer = self.layer
        low, high = getattr(layer, "value_range", None) or (0, _white_for(layer, self.reading))
        gain, is_scaled = np.float32((high - low) / 255), (low, high) != (0, 255)
        images = self._tensor(batch.images * gain + low if is_scaled else batch.images)
        if kinds_of(layer) & MIXING and batch.targets is not None:
            labels = keras.ops.convert_to_tensor(batch.targets)
            mixed = layer({"images": images, "labels": labels}, training=True)
            batch.targets = np.array(keras.ops.convert_to_numpy(mixed["labels"]), np.float32)
            result = self._array(mixed["images"])
        else:
            result = self._array(layer(images, training=True))
        batch.images = (result - low) / gain if is_scaled else result

    def _warp(self, batch: Batch) -> None:
        layer, (height, width) = self.layer, batch.size
        transformation = layer.get_random_transformation(self._tensor(batch.images), training=True)

        def apply(values: np.ndarray, **settings: object) -> np.ndarray:
            with _set_to(layer, settings):
                return self._array(
                    layer.transform_images(self._tensor(values), transformation, True)
                )

        batch.images = apply(batch.images, **border_of(layer, self.reading))
        exact = {"fill_value": 0.0, "antialias": False}
        grid = np.broadcast_to(_grid(height, width), (len(batch), height, width, 3))
        if batch.objects:
            # Interpolation clamps at the border, which bends the coordinates there.
            inner = grid * np.pad(
                np.ones((height - 2, width - 2, 1), "f"), [(1, 1), (1, 1), (0, 0)]
            )
            origins = apply(inner, interpolation="bilinear", fill_mode="constant", **exact)
            batch.objects = objects.moved(batch.objects, _matrices(origins), self.keypoint_flips)
        if batch.masks is not None:
            follow = _lookup(apply(grid, interpolation="nearest", **exact), height, width)
            fill = self.reading.classes.fill
            batch.masks = np.stack([follow(n, mask, fill) for n, mask in enumerate(batch.masks)])
        elif batch.objects and "masks" in batch.objects:
            origins = apply(grid, interpolation="nearest", fill_mode="constant", **exact)
            follow, found = _lookup(origins, height, width), batch.objects
            pairs = zip(found["owner"], found["masks"], strict=True)
            found["masks"] = objects.boxed(follow(owner, mask, 0) for owner, mask in pairs)


@contextlib.contextmanager
def _set_to(layer: keras.Layer, settings: dict[str, object]) -> Iterator[None]:
    """Half precision would blur the coordinates."""
    settings = {**settings, "dtype_policy": "float32"} if settings else {}
    usual = {name: getattr(layer, name) for name in settings if hasattr(layer, name)}
    try:
        for name in usual:
            setattr(layer, name, settings[name])
        yield
    finally:
        for name, value in usual.items():
            setattr(layer, name, value)


def _grid(height: int, width: int) -> np.ndarray:
    """The relative x and y of each pixel's centre, and 1."""
    x, y = np.meshgrid(*((np.arange(side, dtype="f") + 0.5) / side for side in (width, height)))
    return np.stack([x, y, np.ones_like(x)], -1)


def _lookup(
    origins: np.ndarray, height: int, width: int
) -> Callable[[int, np.ndarray, int], np.ndarray]:
    """Each pixel copies the one that it came from, so no id is blended, whatever the layer does."""
    is_inside = origins[..., 2] > 0.5
    places = origins[..., :2] / np.maximum(origins[..., 2:], 0.5) * [width, height]
    columns, rows = np.moveaxis(places.astype(int).clip(0, [width - 1, height - 1]), -1, 0)
    return lambda n, mask, fill: np.where(is_inside[n], mask[rows[n], columns[n]], np.uint8(fill))


def _matrices(origins: np.ndarray) -> np.ndarray:
    """The projective maps, by least squares, given where each output pixel came from."""
    height, width = origins.shape[1:3]
    rows, columns = (slice(None, None, max(1, side // _GRID_POINTS)) for side in (height, width))
    places = _grid(height, width)[rows, columns].astype(float)
    matrices = np.ones((len(origins), 9))
    for matrix, sampled in zip(matrices, origins[:, rows, columns].astype(float), strict=True):
        is_inside = sampled[..., 2] > 0.9999
        (x, y, _), (u, v, one) = sampled[is_inside].T, places[is_inside].T
        for_u = np.stack([x, y, one, 0 * x, 0 * x, 0 * x, -u * x, -u * y], 1)
        for_v = np.stack([0 * x, 0 * x, 0 * x, x, y, one, -v * x, -v * y], 1)
        # With nothing left in view the solution is zero, which drops every object.
        matrix[:8] = np.linalg.lstsq(np.vstack([for_u, for_v]), np.append(u, v), rcond=None)[0]
    return matrices.reshape(-1, 3, 3)
