"""Reads a stock Keras layer's public config, and gives our steps that do the same."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from tfds_catsdogs.augment import colour_ops, geometry
from tfds_catsdogs.augment.colour_ops import ColourOp
from tfds_catsdogs.augment.geometry import Range
from tfds_catsdogs.augment.warping import Sampling, Warp
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.loading.batch import Step
from tfds_catsdogs.loading.resizing import Resize
from tfds_catsdogs.model.samples import Size

Config = Mapping[str, Any]
Steps = list[Step]

_COMMON_FIELDS = {"name", "dtype", "trainable", "data_format", "seed", "bounding_box_format"}
_BORDER = "fill_mode fill_value interpolation"


class Shape(NamedTuple):
    size: Size
    channels: int


class _Reader(NamedTuple):
    fields: str
    """Those of the config that it knows, with spaces between."""
    read: Callable[[Config, Shape], Steps | None]


def is_stock(layer: object) -> bool:
    """A subclass may do anything, so it is not."""
    return type(layer) is getattr(keras.layers, type(layer).__name__, None)


def steps_of(layer: keras.Layer, settings: Config, shape: Shape) -> Steps | None:
    """None if Keras must run it. `settings` override its config."""
    if not is_stock(layer) or not (reader := READERS.get(type(layer).__name__)):
        return None
    config = layer.get_config()
    if unknown := sorted(config.keys() - {*_COMMON_FIELDS, *reader.fields.split()}):
        notice(
            f"augment: {type(layer).__name__} has the setting {unknown[0]!r}, which this release "
            "does not know. So Keras runs it, which is slower."
        )
        return None
    return reader.read({**config, **settings}, shape)


def _range(factor: Any, least: float = -1) -> Range:
    low, high = sorted(factor) if np.ndim(factor) else (max(-abs(factor), least), abs(factor))
    return float(low), float(high)


def _warp(draw: geometry.Matrices, config: Config, fill_mode: str = "reflect") -> Warp:
    mode = config.get("fill_mode", fill_mode)
    level = config.get("fill_value", 0) if mode == "constant" else 0
    return Warp(draw, Sampling(mode, level, config["interpolation"] == "nearest"))


def _zoom(config: Config, shape: Shape) -> Steps:
    across = None if config["width_factor"] is None else _range(config["width_factor"])
    down = _range(config["height_factor"])
    factors = [*down, *(across or ())]
    warp = _warp(geometry.zoom(down, across), config)
    return [dataclasses.replace(warp, shrinks=max(factors) > 0, enlarges=min(factors) < 0)]


def _crop(config: Config, shape: Shape, *, is_central: bool) -> Steps | None:
    """Keras resizes an image that leaves no room, in ways of its own."""
    size = (config["height"], config["width"])
    room = min(np.subtract(shape.size, size))
    if room < (0 if is_central else 1):
        return None
    return [Warp(geometry.crop(size, is_central=is_central), size=size)]


def _resizing(config: Config, shape: Shape) -> Steps | None:
    options = ("crop_to_aspect_ratio", "pad_to_aspect_ratio", "antialias")
    if config["interpolation"] != "bilinear" or any(map(config.get, options)):
        return None
    return [Resize((config["height"], config["width"]))]


def _contrast(factor: Any) -> ColourOp:
    less, more = _range(factor, 0)
    return colour_ops.contrast((1 - less, 1 + more))


def _jitter(config: Config, shape: Shape) -> Steps | None:
    keys = ("brightness_factor", "contrast_factor", "saturation_factor", "hue_factor")
    bright, contrast, saturated, hue = map(config.get, keys)
    low, high = config["value_range"]
    # Keras takes a range that starts below 0 for colours, and has no hue for grey.
    if (saturated is not None and low) or (
        shape.channels == 1 and (saturated, hue) != (None, None)
    ):
        return None
    steps: Steps = [] if bright is None else [colour_ops.brightness(_range(bright))]
    steps += [] if contrast is None else [_contrast(contrast)]
    steps += [] if saturated is None else [colour_ops.saturation(_range(saturated), high)]
    return steps + ([] if hue is None else [colour_ops.hue(_range(hue, 0))])


def _one_jitter(name: str) -> _Reader:
    def read(config: Config, shape: Shape) -> Steps | None:
        return _jitter({**config, f"{name}_factor": config["factor"]}, shape)

    return _Reader("factor value_range", read)


def _erasing(config: Config, shape: Shape) -> Steps:
    (low, high), fill = config["value_range"], config["fill_value"]
    levels = None if fill is None else (np.array(fill, float) - low) * 255 / (high - low)
    return [
        colour_ops.erasing(
            _range(config["factor"], 0), _range(config["scale"], 0), levels, (low, high)
        )
    ]


def _rand_augment(config: Config, shape: Shape) -> Steps:
    factor = _range(config["factor"], 0)
    warps = geometry.shear(factor, factor), geometry.translation(factor, factor)
    choices: Steps = [_warp(draw, config) for draw in (*warps, geometry.rotation(factor))]
    choices += [
        colour_ops.brightness(factor),
        colour_ops.degeneration(factor),
        _contrast(factor),
        colour_ops.sharpness(factor),
        colour_ops.posterization((1, max(1, int(8 * factor[1])))),
        colour_ops.solarization(factor, factor),
        colour_ops.auto_contrast(),
        colour_ops.equalization(),
    ]
    return [colour_ops.some_of(choices, config["num_ops"])]


def _flip(config: Config, shape: Shape) -> Steps:
    return [Warp(geometry.flip("horizontal" in config["mode"], "vertical" in config["mode"]))]


def _translation(config: Config, shape: Shape) -> Steps:
    down, across = _range(config["height_factor"]), _range(config["width_factor"])
    return [_warp(geometry.translation(down, across), config)]


def _shear(config: Config, shape: Shape) -> Steps:
    return [_warp(geometry.shear(_range(config["x_factor"]), _range(config["y_factor"])), config)]


def _perspective(config: Config, shape: Shape) -> Steps:
    draw = geometry.perspective(_range(config["factor"], 0), config["scale"])
    return [dataclasses.replace(_warp(draw, config, "constant"), shrinks=True, enlarges=True)]


def _solarization(config: Config, shape: Shape) -> Steps:
    factors = _range(config["addition_factor"], 0), _range(config["threshold_factor"], 0)
    return [colour_ops.solarization(*factors)]


def _by_factor(
    operation: Callable[[Range], Step], least: float, *, from_0: bool = False
) -> _Reader:
    """With `from_0`, Keras's layer does something else for a range that starts below 0."""

    def read(config: Config, shape: Shape) -> Steps | None:
        if from_0 and config["value_range"][0]:
            return None
        return [operation(_range(config["factor"], least))]

    return _Reader("factor value_range", read)


READERS = {
    "RandomFlip": _Reader("mode", _flip),
    "RandomRotation": _Reader(
        f"factor {_BORDER}", lambda c, _: [_warp(geometry.rotation(_range(c["factor"])), c)]
    ),
    "RandomZoom": _Reader(f"height_factor width_factor {_BORDER}", _zoom),
    "RandomTranslation": _Reader(f"height_factor width_factor {_BORDER}", _translation),
    "RandomShear": _Reader(f"x_factor y_factor {_BORDER}", _shear),
    "RandomPerspective": _Reader("factor scale fill_value interpolation", _perspective),
    "RandomCrop": _Reader("height width", lambda c, shape: _crop(c, shape, is_central=False)),
    "CenterCrop": _Reader("height width", lambda c, shape: _crop(c, shape, is_central=True)),
    "Resizing": _Reader(
        f"height width crop_to_aspect_ratio pad_to_aspect_ratio antialias {_BORDER}", _resizing
    ),
    "RandomBrightness": _one_jitter("brightness"),
    "RandomContrast": _one_jitter("contrast"),
    "RandomSaturation": _one_jitter("saturation"),
    "RandomHue": _one_jitter("hue"),
    "RandomColorJitter": _Reader(
        "brightness_factor contrast_factor saturation_factor hue_factor value_range", _jitter
    ),
    "RandomGrayscale": _Reader("factor", lambda c, _: [colour_ops.greyscale(c["factor"])]),
    "RandomColorDegeneration": _by_factor(colour_ops.degeneration, -1),
    "RandomInvert": _by_factor(colour_ops.inversion, 0, from_0=True),
    "RandomErasing": _Reader("factor scale fill_value value_range", _erasing),
    "RandomSharpness": _by_factor(colour_ops.sharpness, 0, from_0=True),
    "RandomPosterization": _by_factor(colour_ops.posterization, 1),
    "Solarization": _Reader("addition_factor threshold_factor value_range", _solarization),
    "AutoContrast": _Reader("value_range", lambda c, _: [colour_ops.auto_contrast()]),
    "RandAugment": _Reader("factor num_ops interpolation value_range", _rand_augment),
}
