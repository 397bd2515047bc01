"""Reads a stock Keras layer's public config, and gives the steps that do the same."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from tfds_catsdogs.adapter.augmentation import geometry, tones
from tfds_catsdogs.adapter.augmentation.geometry import Range, Sampling, Warp
from tfds_catsdogs.adapter.augmentation.tones import Tone
from tfds_catsdogs.model.samples import Size

Config = Mapping[str, Any]
Steps = list[Warp | Tone]


class Shape(NamedTuple):
    size: Size
    channels: int


def is_stock(layer: object) -> bool:
    """A subclass may do anything, so it is not."""
    return type(layer) is getattr(keras.layers, type(layer).__name__, None)


def steps_of(layer: keras.Layer, settings: Config, shape: Shape) -> Steps | None:
    """None if Keras must run it. `settings` override its config."""
    read = _READERS.get(type(layer).__name__) if is_stock(layer) else None
    return read({**layer.get_config(), **settings}, shape) if read else None


def _range(factor: Any, least: float = -1) -> Range:
    low, high = sorted(factor) if np.ndim(factor) else (max(-abs(factor), least), abs(factor))
    return float(low), float(high)


def _warp(draw: geometry.Draw, config: Config, fill_mode: str = "reflect") -> Steps:
    mode = config.get("fill_mode", fill_mode)
    level = config.get("fill_value", 0) if mode == "constant" else 0
    return [Warp(draw, Sampling(mode, level, config["interpolation"] == "nearest"))]


def _zoom(config: Config, shape: Shape) -> Steps:
    across = None if config["width_factor"] is None else _range(config["width_factor"])
    return _warp(geometry.zoom(_range(config["height_factor"]), across), config)


def _crop(config: Config, shape: Shape, *, is_central: bool) -> Steps | None:
    """Keras resizes a picture that leaves no room, in ways of its own."""
    size = (config["height"], config["width"])
    room = min(np.subtract(shape.size, size))
    if room < (0 if is_central else 1):
        return None
    return [Warp(geometry.crop(size, is_central=is_central), size=size)]


def _resizing(config: Config, shape: Shape) -> Steps | None:
    options = ("crop_to_aspect_ratio", "pad_to_aspect_ratio", "antialias")
    if config["interpolation"] != "bilinear" or any(map(config.get, options)):
        return None
    size = (config["height"], config["width"])
    return [Warp(geometry.resizing(size), size=size)]


def _contrast(factor: Any) -> Tone:
    less, more = _range(factor, 0)
    return tones.contrast((1 - less, 1 + more))


def _jitter(config: Config, shape: Shape) -> Steps | None:
    keys = ("brightness_factor", "contrast_factor", "saturation_factor", "hue_factor")
    bright, contrast, saturated, hue = map(config.get, keys)
    low, high = config["value_range"]
    # Keras takes a range that starts below 0 for colours, and has no hue for grey.
    if (saturated is not None and low) or (
        shape.channels == 1 and (saturated, hue) != (None, None)
    ):
        return None
    steps: Steps = [] if bright is None else [tones.brightness(_range(bright))]
    steps += [] if contrast is None else [_contrast(contrast)]
    steps += [] if saturated is None else [tones.saturation(_range(saturated), high)]
    return steps + ([] if hue is None else [tones.hue(_range(hue, 0))])


def _one_jitter(name: str) -> Callable[[Config, Shape], Steps | None]:
    return lambda config, shape: _jitter({**config, f"{name}_factor": config["factor"]}, shape)


def _erasing(config: Config, shape: Shape) -> Steps:
    (low, high), fill = config["value_range"], config["fill_value"]
    levels = None if fill is None else (np.array(fill, float) - low) * 255 / (high - low)
    return [
        tones.erasing(_range(config["factor"], 0), _range(config["scale"], 0), levels, (low, high))
    ]


def _rand_augment(config: Config, shape: Shape) -> Steps:
    factor = _range(config["factor"], 0)
    warps = geometry.shear(factor, factor), geometry.translation(factor, factor)
    choices = [step for draw in (*warps, geometry.rotation(factor)) for step in _warp(draw, config)]
    choices += [
        tones.brightness(factor),
        tones.degeneration(factor),
        _contrast(factor),
        tones.sharpness(factor),
        tones.posterization((1, max(1, int(8 * factor[1])))),
        tones.solarization(factor, factor),
        tones.auto_contrast(),
        tones.equalization(),
    ]
    return [tones.some_of(choices, config["num_ops"])]


_READERS: dict[str, Callable[[Config, Shape], Steps | None]] = {
    "RandomFlip": lambda c, _: [
        Warp(geometry.flip("horizontal" in c["mode"], "vertical" in c["mode"]))
    ],
    "RandomRotation": lambda c, _: _warp(geometry.rotation(_range(c["factor"])), c),
    "RandomZoom": _zoom,
    "RandomTranslation": lambda c, _: _warp(
        geometry.translation(_range(c["height_factor"]), _range(c["width_factor"])), c
    ),
    "RandomShear": lambda c, _: _warp(
        geometry.shear(_range(c["x_factor"]), _range(c["y_factor"])), c
    ),
    "RandomPerspective": lambda c, _: _warp(
        geometry.perspective(_range(c["factor"], 0), c["scale"]), c, "constant"
    ),
    "RandomCrop": lambda c, shape: _crop(c, shape, is_central=False),
    "CenterCrop": lambda c, shape: _crop(c, shape, is_central=True),
    "Resizing": _resizing,
    "RandomBrightness": _one_jitter("brightness"),
    "RandomContrast": _one_jitter("contrast"),
    "RandomSaturation": _one_jitter("saturation"),
    "RandomHue": _one_jitter("hue"),
    "RandomColorJitter": _jitter,
    "RandomGrayscale": lambda c, _: [tones.greyscale(c["factor"])],
    "RandomColorDegeneration": lambda c, _: [tones.degeneration(_range(c["factor"]))],
    "RandomInvert": lambda c, _: (
        None if c["value_range"][0] else [tones.inversion(_range(c["factor"], 0))]
    ),
    "RandomErasing": _erasing,
    "RandomSharpness": lambda c, _: (
        None if c["value_range"][0] else [tones.sharpness(_range(c["factor"], 0))]
    ),
    "RandomPosterization": lambda c, _: [tones.posterization(_range(c["factor"], 1))],
    "Solarization": lambda c, _: [
        tones.solarization(_range(c["addition_factor"], 0), _range(c["threshold_factor"], 0))
    ],
    "AutoContrast": lambda c, _: [tones.auto_contrast()],
    "RandAugment": _rand_augment,
}
