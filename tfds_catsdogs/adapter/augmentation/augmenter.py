"""Checks `augment`, and arranges it into stages."""

import functools
import inspect
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfds_catsdogs.adapter.augmentation import geometry, layers, stock
from tfds_catsdogs.adapter.augmentation.fused import Fused
from tfds_catsdogs.adapter.augmentation.layers import MIXING, kinds_of
from tfds_catsdogs.adapter.normalizing import RANGES
from tfds_catsdogs.adapter.reading import Epochs, Readable, Reading
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, warn
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.store.dataset import StoredDataset

_UNTRACKABLE = {*MIXING, "RandAugment", "AugMix", "RandomElasticTransform"}


class Stage(NamedTuple):
    apply: Callable[[Any], Any]
    is_parallel: bool
    """Keras's layers draw from one stateful generator, which parallel batches would race for."""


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


def is_preprocessing(step: object) -> bool:
    return getattr(step, "__name__", "") == "preprocess_input" and "keras" in step.__module__


class Augmenter:
    """Layers work on pixels, before normalisation; callables get what the model would."""

    def __init__(self, epochs: Epochs, reading: Reading, stored: Readable) -> None:
        steps = list(_flattened(epochs.augment))
        self._reading, self._epochs = reading, epochs
        self._layers = [step for step in steps if isinstance(step, keras.layers.Layer)]
        self.functions = steps[len(self._layers) :]
        self._is_spatial = reading.label_mode in ("boxes", "mask")
        if any(isinstance(step, keras.layers.Layer) for step in self.functions):
            raise DatasetError("In augment, put the Keras layers before any plain callable.")
        self._flips = None
        if (
            isinstance(stored, StoredDataset)
            and reading.label_mode == "boxes"
            and stored.task.has_sides
        ):
            self._flips = _flips(stored)
            if self._flips is None and any("RandomFlip" in kinds_of(step) for step in steps):
                warn(
                    f"RandomFlip cannot swap the left and right keypoints of {stored.name}, so a "
                    "left eye would keep its name on the right. If they have sides, give flip_idx "
                    "in data.yaml, or names such as left_eye and right_eye, or drop the flip."
                )
        for step in steps:
            self._check(step)

    def _check(self, step: Any) -> None:
        name, kinds = type(step).__name__, kinds_of(step)
        if kinds & {"Rescaling", "Normalization"}:
            raise DatasetError(
                f"Take {name} out of augment: use normalize=, or put it in the model."
            )
        if self._is_spatial and kinds & _UNTRACKABLE:
            raise DatasetError(f"Boxes and masks cannot follow {name}. Take it out of augment.")
        if kinds & MIXING and self._reading.label_mode == "int":
            raise DatasetError(f"{name} blends labels, so it needs label_mode='categorical'.")
        if "fill_mode" in layers.border_of(step, self._reading):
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
        if is_preprocessing(step) and self._reading.normalize != "pixels":
            warn(
                f"{step.__module__.rpartition('.')[2]}.preprocess_input expects floats in 0..255, "
                f"and gives nonsense on normalize={self._reading.normalize!r}. Pass "
                "normalize='pixels'."
            )
        if self._is_spatial and not (is_understood or is_preprocessing(step)):
            notice(
                f"augment: {getattr(step, '__name__', name)} gets the pictures alone, so it must "
                "not move anything. A callable of (images, targets) can move both."
            )

    def for_prediction(self) -> list[Any]:
        """The steps that set the size, without their randomness, and a model's preprocessing."""
        kept = []
        for layer in self._layers:
            if "RandomCrop" in kinds_of(layer):
                kept.append(keras.layers.CenterCrop(layer.height, layer.width))
            elif kinds_of(layer) & {"CenterCrop", "Resizing"}:
                kept.append(layer)
        return kept + list(filter(is_preprocessing, self.functions))

    def _entropy(self) -> list[int]:
        """From `seed`; else from the layers' own seeds; else as Keras seeds a layer."""
        if (seed := self._epochs.seed) is not None:
            return [abs(seed), self._epochs.share]
        seeds = [getattr(layer, "seed", None) for layer in self._layers]
        return [*(abs(s) for s in seeds if isinstance(s, int))] or [random.getrandbits(62)]

    def _seeded(self, layer: keras.Layer, number: int) -> keras.Layer:
        """A stock layer without a seed follows `seed`, as a copy."""
        config = layer.get_config() if stock.is_stock(layer) else {}
        if self._epochs.seed is None or config.get("seed", 0) is not None:
            return layer
        seed = random.Random(str([*self._entropy(), number])).randrange(1, 1 << 30)
        return type(layer).from_config({**config, "seed": seed})

    def stages(self, shape_now: Callable[[], stock.Shape], output: Size) -> Iterator[Stage]:
        """Each must be applied before the next is taken, since only that shows a layer's size."""
        epochs, shape, entropy = self._epochs, shape_now(), self._entropy()
        start = shape.size
        pending: stock.Steps = []
        if epochs.crop_areas:
            keeps_aspect = self._reading.fit != "stretch"
            draw = geometry.resized_crop(epochs.crop_areas, output, keeps_aspect=keeps_aspect)
            pending, shape = [geometry.Warp(draw, size=output)], shape._replace(size=output)

        def fused(number: int, value_range: tuple[float, float] | None = None) -> Iterator[Stage]:
            if pending:
                opencv.load()  # Here its error is not wrapped in one of TensorFlow's.
                yield Stage(
                    Fused(pending, start, [*entropy, number], self._flips, value_range), True
                )

        for number, layer in enumerate(self._layers):
            settings = layers.border_of(layer, self._reading)
            if epochs.fuse and (steps := stock.steps_of(layer, settings, shape)) is not None:
                pending += steps
                for size in (s.size for s in steps if isinstance(s, geometry.Warp) and s.size):
                    shape = shape._replace(size=size)
                continue
            yield from fused(number)
            own = self._seeded(layer, number)
            yield Stage(functools.partial(layers.run, own, self._reading, self._flips), False)
            pending, shape = [], shape_now()
            start = shape.size
        yield from fused(len(self._layers), RANGES.get(str(self._reading.normalize)))

    def apply_functions(self, images: tf.Tensor, targets: Any) -> tuple[tf.Tensor, Any]:
        for function in self.functions:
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
