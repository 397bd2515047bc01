"""Random changes of colour, each made in place on one uint8 picture. Grey ones have two axes."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from tfds_catsdogs.adapter.augmentation.geometry import Random, Range, Sampling, Warp, warp_into
from tfds_catsdogs.imaging import opencv

_GREY_WEIGHTS = np.array([0.2989, 0.5870, 0.1140])
_SMOOTHING = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13
_LEVELS = np.arange(256)
_EPSILON = 1e-7


@dataclasses.dataclass(frozen=True)
class Tone:
    draw: Callable[[Random, int], np.ndarray]
    """The parameters of that many pictures."""
    apply: Callable[..., object]
    """Takes a picture and its parameters."""


def _uniform(bounds: Range) -> Callable[[Random, int], np.ndarray]:
    return lambda random, count: random.uniform(*bounds, count)


def _chance(bounds: Range) -> Callable[[Random, int], np.ndarray]:
    return lambda random, count: random.random(count) < random.uniform(*bounds, count)


def _seeds(random: Random, count: int) -> np.ndarray:
    return random.integers(1 << 62, size=count)


def _planes(picture: np.ndarray) -> np.ndarray:
    return picture[..., None] if picture.ndim == 2 else picture


def _scale(picture: np.ndarray, gain: np.ndarray | float, offset: np.ndarray) -> None:
    """For each channel. A matrix is several times faster than a table."""
    matrix = np.column_stack([np.eye(len(offset)) * gain, offset])
    opencv.load().transform(picture, matrix, picture)


def _look_up(picture: np.ndarray, table: np.ndarray) -> None:
    opencv.load().LUT(picture, np.clip(np.rint(table), 0, 255).astype(np.uint8), picture)


def brightness(shifts: Range) -> Tone:
    def apply(picture: np.ndarray, shift: float) -> None:
        cv2 = opencv.load()  # Adding a negative number takes it 80 times as long.
        (cv2.add if shift > 0 else cv2.subtract)(picture, (round(abs(shift) * 255),) * 4, picture)

    return Tone(_uniform(shifts), apply)


def contrast(gains: Range) -> Tone:
    def apply(picture: np.ndarray, gain: float) -> None:
        means = np.array(opencv.load().mean(picture)[: _planes(picture).shape[2]])
        _scale(picture, gain, means * (1 - gain))

    return Tone(_uniform(gains), apply)


def _in_hsv(picture: np.ndarray, change: Callable[[np.ndarray], object]) -> None:
    """In floats, since 8 bits of hue would shift colours by several levels."""
    cv2 = opencv.load()
    values = picture.astype(np.float32)
    change(cv2.cvtColor(values, cv2.COLOR_RGB2HSV, values))
    cv2.convertScaleAbs(cv2.cvtColor(values, cv2.COLOR_HSV2RGB, values), picture)


def saturation(factors: Range, most: float) -> Tone:
    """Keras caps the saturation at the top of `value_range`, which only a top of 1 reaches."""

    def apply(picture: np.ndarray, factor: float) -> None:
        cv2, gain = opencv.load(), max(0, factor / (1 - factor + _EPSILON))
        if gain > 1 and most <= 1:
            _in_hsv(picture, lambda hsv: np.minimum(hsv[..., 1] * gain, most, out=hsv[..., 1]))
            return
        red, green, blue = cv2.split(picture)
        value = cv2.merge([cv2.max(cv2.max(red, green), blue)] * 3)
        gain = min(gain, 256)  # Enough to take any difference of one level to black.
        cv2.addWeighted(picture, gain, value, 1 - gain, 0, picture)

    return Tone(_uniform(factors), apply)


def hue(factors: Range) -> Tone:
    def apply(picture: np.ndarray, degrees: float) -> None:
        def turn(hsv: np.ndarray) -> None:
            angles = hsv[..., 0] + degrees % 360
            hsv[..., 0] = angles - np.float32(360) * (angles >= 360)

        _in_hsv(picture, turn)

    def draw(random: Random, count: int) -> np.ndarray:
        return random.choice([180, -180], count) * random.uniform(*factors, count)

    return Tone(draw, apply)


def _towards_grey(picture: np.ndarray, share: float) -> None:
    if share and picture.ndim == 3:
        opencv.load().transform(picture, np.eye(3) * (1 - share) + _GREY_WEIGHTS * share, picture)


def greyscale(chance: float) -> Tone:
    return Tone(_chance((chance, chance)), _towards_grey)


def degeneration(shares: Range) -> Tone:
    return Tone(_uniform(shares), _towards_grey)


def inversion(chance: Range) -> Tone:
    return Tone(_chance(chance), lambda picture, is_on: is_on and np.invert(picture, picture))


def erasing(chance: Range, areas: Range, fill: np.ndarray | None, value_range: Range) -> Tone:
    """`fill` is in levels. Without it the patch is noise, whose spread is the range's top."""
    low, high = value_range

    def draw(random: Random, count: int) -> np.ndarray:
        sides = np.sqrt(random.uniform(*areas, (2, count))) * _chance(chance)(random, count)
        starts = random.random((2, count)) * (1 - sides)
        return np.column_stack([*starts, *(starts + sides), random.integers(1 << 50, size=count)])

    def apply(picture: np.ndarray, values: list[float]) -> None:
        top, left, bottom, right = np.ceil(np.multiply(values[:4], picture.shape[:2] * 2)).astype(
            int
        )
        patch = _planes(picture)[top:bottom, left:right]
        levels = fill
        if levels is None:
            noise = np.random.default_rng(int(values[4])).standard_normal(patch.shape, np.float32)
            levels = (noise * high - low) * (255 / (high - low))
        patch[...] = np.clip(levels + 0.5, 0, 255)

    return Tone(draw, apply)


def sharpness(factors: Range) -> Tone:
    def apply(picture: np.ndarray, factor: float) -> None:
        cv2, kernel = opencv.load(), _SMOOTHING * (1 - 2 * factor)
        kernel[1, 1] += 2 * factor
        picture[...] = cv2.filter2D(picture, -1, kernel, borderType=cv2.BORDER_CONSTANT)

    return Tone(_uniform(factors), apply)


def posterization(bits: Range) -> Tone:
    least, most = map(int, bits)
    return Tone(
        lambda random, count: random.integers(least, max(most, least + 1), count),
        lambda picture, kept: np.bitwise_and(picture, 0xFF00 >> kept & 0xFF, picture),
    )


def solarization(additions: Range, thresholds: Range) -> Tone:
    """Keras takes only the upper bounds as shares of 255."""

    def draw(random: Random, count: int) -> np.ndarray:
        return np.column_stack(
            [random.uniform(a, b * 255, count) for a, b in (additions, thresholds)]
        )

    def apply(picture: np.ndarray, values: list[float]) -> None:
        levels = np.clip(_LEVELS + values[0], 0, 255)
        _look_up(picture, np.where(levels < values[1], levels, 255 - levels))

    return Tone(draw, apply)


def auto_contrast() -> Tone:
    def apply(picture: np.ndarray, _: object) -> None:
        cv2 = opencv.load()
        low, high = np.array([cv2.minMaxLoc(plane)[:2] for plane in cv2.split(picture)]).T
        gain = np.where(high > low, 255 / np.maximum(high - low, 1), 1)
        _scale(picture, gain, -low * gain * (high > low))

    return Tone(_seeds, apply)


def equalization() -> Tone:
    def apply(picture: np.ndarray, _: object) -> None:
        cv2 = opencv.load()
        picture[...] = cv2.merge(list(map(cv2.equalizeHist, cv2.split(picture))))

    return Tone(_seeds, apply)


def some_of(choices: Sequence[Tone | Warp], count: int) -> Tone:
    """That many, drawn with replacement for each picture. No target follows the warps."""

    def apply(picture: np.ndarray, seed: int) -> None:
        random = np.random.default_rng(seed)
        for step in (choices[n] for n in random.integers(len(choices), size=count)):
            if isinstance(step, Tone):
                step.apply(picture, step.draw(random, 1).tolist()[0])
            else:
                matrix = step.draw(random, 1, (picture.shape[0], picture.shape[1]))[0]
                warp_into(picture, picture.copy(), matrix, step.sampling or Sampling())

    return Tone(_seeds, apply)
