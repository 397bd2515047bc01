"""Random changes of colour, each made in place on one uint8 image. Grey ones have two axes."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from tfds_catsdogs.augment.geometry import Range
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading.batch import Batch, Step
from tfds_catsdogs.loading.draws import Draws

_GREY_WEIGHTS = np.array([0.2989, 0.5870, 0.1140])
_SMOOTHING = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13
_LEVELS = np.arange(256)
_EPSILON = 1e-7


@dataclasses.dataclass(frozen=True)
class ColourOp:
    draw: Callable[[Draws], np.ndarray]
    """The parameters of each image."""
    apply: Callable[..., object]
    """Takes an image and its parameters."""

    def __call__(self, batch: Batch, draws: Draws) -> None:
        images = batch.pixels()
        planes = images[..., 0] if images.shape[-1] == 1 else images
        for image, values in zip(planes, self.draw(draws).tolist(), strict=True):
            self.apply(image, values)


def _uniform(bounds: Range) -> Callable[[Draws], np.ndarray]:
    return lambda draws: draws.uniform(*bounds)


def _chance(bounds: Range) -> Callable[[Draws], np.ndarray]:
    return lambda draws: draws.uniform() < draws.uniform(*bounds)


def _nothing(draws: Draws) -> np.ndarray:
    return np.zeros(len(draws))


def _planes(image: np.ndarray) -> np.ndarray:
    return image[..., None] if image.ndim == 2 else image


def _scale(image: np.ndarray, gain: np.ndarray | float, offset: np.ndarray) -> None:
    """For each channel. A matrix is several times faster than a table."""
    matrix = np.column_stack([np.eye(len(offset)) * gain, offset])
    opencv.load().transform(image, matrix, image)


def _look_up(image: np.ndarray, table: np.ndarray) -> None:
    opencv.load().LUT(image, np.clip(np.rint(table), 0, 255).astype(np.uint8), image)


def brightness(shifts: Range) -> ColourOp:
    def apply(image: np.ndarray, shift: float) -> None:
        cv2 = opencv.load()  # Adding a negative number takes it 80 times as long.
        (cv2.add if shift > 0 else cv2.subtract)(image, (round(abs(shift) * 255),) * 4, image)

    return ColourOp(_uniform(shifts), apply)


def contrast(gains: Range) -> ColourOp:
    def apply(image: np.ndarray, gain: float) -> None:
        cv2 = opencv.load()
        share = (1 - gain) / (image.shape[0] * image.shape[1])
        red, green, blue, _ = cv2.sumElems(image)
        rows = [[gain, 0, 0, red * share], [0, gain, 0, green * share], [0, 0, gain, blue * share]]
        cv2.transform(image, np.array(rows if image.ndim == 3 else [rows[0][::3]]), image)

    return ColourOp(_uniform(gains), apply)


def _in_hsv(image: np.ndarray, change: Callable[[np.ndarray], object]) -> None:
    """In floats, since 8 bits of hue would shift colours by several levels."""
    cv2 = opencv.load()
    values = image.astype(np.float32)
    change(cv2.cvtColor(values, cv2.COLOR_RGB2HSV, values))
    cv2.convertScaleAbs(cv2.cvtColor(values, cv2.COLOR_HSV2RGB, values), image)


def saturation(factors: Range, most: float) -> ColourOp:
    """Keras caps the saturation at the top of `value_range`, which only a top of 1 reaches."""

    def apply(image: np.ndarray, factor: float) -> None:
        cv2, gain = opencv.load(), max(0, factor / (1 - factor + _EPSILON))
        if gain > 1 and most <= 1:
            _in_hsv(image, lambda hsv: np.minimum(hsv[..., 1] * gain, most, out=hsv[..., 1]))
            return
        red, green, blue = cv2.split(image)
        value = cv2.merge([cv2.max(cv2.max(red, green), blue)] * 3)
        gain = min(gain, 256)  # Enough to take any difference of one level to black.
        cv2.addWeighted(image, gain, value, 1 - gain, 0, image)

    return ColourOp(_uniform(factors), apply)


def hue(factors: Range) -> ColourOp:
    def apply(image: np.ndarray, degrees: float) -> None:
        def turn(hsv: np.ndarray) -> None:
            angles = hsv[..., 0] + degrees % 360
            hsv[..., 0] = angles - np.float32(360) * (angles >= 360)

        _in_hsv(image, turn)

    def draw(draws: Draws) -> np.ndarray:
        return 180 * draws.signs() * draws.uniform(*factors)

    return ColourOp(draw, apply)


def _towards_grey(image: np.ndarray, share: float) -> None:
    if share and image.ndim == 3:
        opencv.load().transform(image, np.eye(3) * (1 - share) + _GREY_WEIGHTS * share, image)


def greyscale(chance: float) -> ColourOp:
    return ColourOp(_chance((chance, chance)), _towards_grey)


def degeneration(shares: Range) -> ColourOp:
    return ColourOp(_uniform(shares), _towards_grey)


def inversion(chance: Range) -> ColourOp:
    return ColourOp(_chance(chance), lambda image, is_on: is_on and np.invert(image, image))


def erasing(chance: Range, areas: Range, fill: np.ndarray | None, value_range: Range) -> ColourOp:
    """`fill` is in levels. Without it the patch is noise, whose spread is the range's top."""
    low, high = value_range

    def draw(draws: Draws) -> np.ndarray:
        sides = np.sqrt([draws.uniform(*areas), draws.uniform(*areas)]) * _chance(chance)(draws)
        starts = np.array([draws.uniform(0, 1 - side) for side in sides])
        return np.column_stack([*starts, *(starts + sides), draws.below(1 << 50)])

    def apply(image: np.ndarray, values: list[float]) -> None:
        top, left, bottom, right = np.ceil(np.multiply(values[:4], image.shape[:2] * 2)).astype(int)
        patch = _planes(image)[top:bottom, left:right]
        levels = fill
        if levels is None:
            noise = np.random.default_rng(int(values[4])).standard_normal(patch.shape, np.float32)
            levels = (noise * high - low) * (255 / (high - low))
        patch[...] = np.clip(levels + 0.5, 0, 255)

    return ColourOp(draw, apply)


def sharpness(factors: Range) -> ColourOp:
    def apply(image: np.ndarray, factor: float) -> None:
        cv2, kernel = opencv.load(), _SMOOTHING * (1 - 2 * factor)
        kernel[1, 1] += 2 * factor
        image[...] = cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_CONSTANT)

    return ColourOp(_uniform(factors), apply)


def posterization(bits: Range) -> ColourOp:
    least, most = map(int, bits)
    return ColourOp(
        lambda draws: least + draws.below(max(most - least, 1)),
        lambda image, kept: np.bitwise_and(image, 0xFF00 >> kept & 0xFF, image),
    )


def solarization(additions: Range, thresholds: Range) -> ColourOp:
    """Keras takes only the upper bounds as shares of 255."""

    def draw(draws: Draws) -> np.ndarray:
        return np.column_stack([draws.uniform(a, b * 255) for a, b in (additions, thresholds)])

    def apply(image: np.ndarray, values: list[float]) -> None:
        levels = np.clip(_LEVELS + values[0], 0, 255)
        _look_up(image, np.where(levels < values[1], levels, 255 - levels))

    return ColourOp(draw, apply)


def auto_contrast() -> ColourOp:
    def apply(image: np.ndarray, _: object) -> None:
        cv2 = opencv.load()
        low, high = np.array([cv2.minMaxLoc(plane)[:2] for plane in cv2.split(image)]).T
        gain = np.where(high > low, 255 / np.maximum(high - low, 1), 1)
        _scale(image, gain, -low * gain * (high > low))

    return ColourOp(_nothing, apply)


def equalization() -> ColourOp:
    def apply(image: np.ndarray, _: object) -> None:
        cv2 = opencv.load()
        image[...] = cv2.merge(list(map(cv2.equalizeHist, cv2.split(image))))

    return ColourOp(_nothing, apply)


def some_of(choices: Sequence[Step], count: int) -> Step:
    """That many, drawn with replacement for each image. No target follows the warps."""

    def step(batch: Batch, draws: Draws) -> None:
        images = batch.pixels()
        for _ in range(count):
            drawn = draws.below(len(choices))
            for number, choice in enumerate(choices):
                own = draws.of_their_own(chosen := drawn == number)
                if len(own):
                    choice(part := Batch(images[chosen]), own)
                    images[chosen] = part.images

    return step
