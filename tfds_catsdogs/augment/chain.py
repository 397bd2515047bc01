"""Checks `augment`, and arranges it into one chain of steps."""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.augment import geometry
from tfds_catsdogs.augment.examples import unequal_sizes
from tfds_catsdogs.augment.mosaic import TILES, Mosaic
from tfds_catsdogs.augment.numpy_function import NumpyFunction, PerExample
from tfds_catsdogs.augment.tensor_functions import is_preprocessing, name_of, takes_targets
from tfds_catsdogs.augment.warping import Warp
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, warn
from tfds_catsdogs.loading.batch import Batch, Step
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.loading.patches import Patches
from tfds_catsdogs.loading.reading import Reading
from tfds_catsdogs.loading.resizing import Resize
from tfds_catsdogs.model.samples import Size


@dataclasses.dataclass(frozen=True)
class Crop:
    """What `like=` keeps of a crop: its centre, or a grid of such patches."""

    size: Size
    covers: bool
    """Boxes and masks are scored and predicted on the whole image."""


@dataclasses.dataclass
class Effects:
    """The names of the steps that do each of these things."""

    moves: list[str] = dataclasses.field(default_factory=list)
    mirrors: list[str] = dataclasses.field(default_factory=list)
    pads: list[str] = dataclasses.field(default_factory=list)
    crops: list[tuple[str, Size]] = dataclasses.field(default_factory=list)
    """With the size of each crop."""
    blends: list[str] = dataclasses.field(default_factory=list)
    """The examples of a batch."""


def flattened(augment: object) -> Iterator[Any]:
    keras = sys.modules.get("keras")  # Without it, none of its layers can have been made.
    if isinstance(augment, list | tuple):
        for step in augment:
            yield from flattened(step)
    elif keras and isinstance(augment, keras.Sequential | keras.layers.Pipeline):
        yield from flattened(list(augment.layers))
    elif callable(augment) or isinstance(augment, Crop):
        yield augment
    elif augment is not None:
        raise DatasetError(
            f"augment={augment!r} is not valid. Give Keras layers, transforms of Albumentations, "
            "per_example(function) or a function of tensors."
        )


def _is_from(library: str, step: object) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(step).__mro__)


@dataclasses.dataclass(frozen=True)
class _OfOneShape:
    """Foreign code was tried on one example, and must give all the others that shape too."""

    step: Step
    name: str
    shape: tuple[int, ...]

    def __call__(self, batch: Batch, draws: Draws) -> None:
        self.step(batch, draws)
        if batch.images.shape[1:] != self.shape:
            raise unequal_sizes(self.name, self.shape, batch.images.shape[1:])


class Chain:
    """Steps work on pixels, before normalisation. Plain callables come last, and after it."""

    def __init__(
        self,
        reading: Reading,
        size: Size | None,
        attempt: Callable[[Sequence[Step]], Batch],
        *,
        is_shuffled: bool,
        fuses: bool,
        keypoint_flips: np.ndarray | None,
        has_parts: bool,
    ) -> None:
        """
        Args:
          size: Of the images from the row source; None at the stored resolution.
          attempt: Runs steps on one example.
          has_parts: Whether the objects have more than boxes.
        """
        self.reading, self.steps, self.effects = reading, list[Step](), Effects()
        self.functions: list[Callable[..., Any]] = []
        self.for_prediction: list[object] = []
        """What a model needs of `augment`: whatever sets the size, and its preprocessing."""
        self.grids: list[tuple[Patches, Size | None]] = []
        """Each grid of patches, with the size that it covers."""
        self.objects_factor = 1
        """How many times the objects of one image an example may have."""
        self.reads_others = False
        self.is_random = False
        self.is_independent = True
        """Whether no example depends on the others in its batch."""
        self._size, self._channels, self._attempt = size, reading.channels, attempt
        self._is_shuffled, self._fuses = is_shuffled, fuses
        self._flips, self._has_parts = keypoint_flips, has_parts

    def add_patches(self, size: Size) -> None:
        covered = self._size
        if self.steps and isinstance(self.steps[-1], Patches):  # Patches of patches would overlap.
            self.steps.pop()
            covered = self.grids.pop()[1]
        self.steps.append(patches := Patches(size, self._is_shuffled, self.reading.classes.fill))
        self.grids.append((patches, covered))
        self.is_random |= self._is_shuffled
        self._size = size

    def add_resize(self, size: Size) -> None:
        if size != self._size:
            self._add(self.reading.resize(size))

    def add_resized_crop(self, areas: geometry.Range) -> None:
        size, keeps_aspect = self.reading.size, self.reading.fit != "stretch"
        self._add(Warp(geometry.resized_crop(areas, size, keeps_aspect=keeps_aspect), size=size))
        self.effects.moves.append("random_resized_crop")
        self.is_random = True

    def add_mosaic(self, chance: float) -> None:
        self._note_mosaic("mosaic", TILES)
        self.steps.append(Mosaic(chance))
        self.is_random = True

    def _note_mosaic(self, name: str, tiles: int) -> None:
        if self.reading.label_mode and not self.reading.has_places:
            raise DatasetError(
                f"{name} tiles several images, so it needs boxes or masks, and not "
                f"label_mode={self.reading.label_mode!r}. For classes, use Keras's CutMix."
            )
        self.objects_factor *= tiles
        self.reads_others = True

    def add(self, step: Any) -> None:
        """One element of `augment`."""
        add: Callable[[Any], None]
        if isinstance(step, Crop):
            add = self._add_crop
        elif isinstance(step, Resize):
            add = self._add_sizing
        elif isinstance(step, PerExample):
            add = self._add_numpy_function
        elif _is_from("albumentations", step):
            add = self._add_albumentations
        elif _is_from("keras", step) and isinstance(step, sys.modules["keras"].layers.Layer):
            add = self._add_layer
        else:
            self._add_function(step)
            return
        if self.functions:
            raise DatasetError(
                f"In augment, put {name_of(step)} before the plain callable "
                f"{name_of(self.functions[0])}, which gets the finished batch."
            )
        add(step)

    def _add(self, step: Step) -> None:
        """One of our own."""
        if isinstance(step, Warp):
            fill, last = self.reading.classes.fill, self.steps[-1] if self.steps else None
            step = dataclasses.replace(step, mask_fill=fill, keypoint_flips=self._flips)
            self._size = step.size or self._size
            if isinstance(last, Warp) and last.suits(step):
                self.steps[-1] = last.then(step)
                return
        elif isinstance(step, Resize):
            self._size = step.size
        self.steps.append(step)

    def _add_foreign(self, step: Step, name: str) -> bool:
        """Returns whether it changes the size."""
        made, before = self._attempt([*self.steps, step]), self._size
        self.steps.append(_OfOneShape(step, name, made.images.shape[1:]))
        self._size, self._channels = made.size, made.images.shape[-1]
        return made.size != before

    def _fits(self, crop: Size) -> bool:
        return bool(np.all(np.less_equal(crop, self._size or 0)))

    def _add_sizing(self, step: Resize) -> None:
        if step.size != self._size:
            self._add(step)
        self.for_prediction.append(step)

    def _add_crop(self, crop: Crop) -> None:
        self.for_prediction.append(crop)
        if crop.covers:
            self.add_patches(crop.size)
        elif self._fits(crop.size):
            self._add(Warp(geometry.crop(crop.size, is_central=True), size=crop.size))
        else:
            self._add(Resize(crop.size, "crop"))

    def _keep_size(self) -> None:
        """After foreign code that set a size in a way that `like=` cannot repeat."""
        assert self._size
        self.for_prediction.append(Resize(self._size))

    def _add_numpy_function(self, step: PerExample) -> None:
        name = name_of(step.function)
        self.is_random = True
        if self._add_foreign(NumpyFunction(step.function, self.reading), name):
            self._keep_size()

    def _add_function(self, function: Callable[..., Any]) -> None:
        self.functions.append(function)
        self.is_independent = False
        if is_preprocessing(function):
            self.for_prediction.append(function)
            if self.reading.normalize != "pixels":
                warn(
                    f"{function.__module__.rpartition('.')[2]}.preprocess_input expects floats in "
                    f"0..255, and gives nonsense on normalize={self.reading.normalize!r}. Pass "
                    "normalize='pixels'."
                )
        elif self.reading.has_places and not takes_targets(function):
            notice(
                f"augment: {name_of(function)} gets the images alone, so it must not move "
                "anything. A callable of (images, targets) can move both."
            )

    def _add_layer(self, layer: Any) -> None:
        from tfds_catsdogs.augment import keras_configs, keras_layers

        name, kinds, reading = name_of(layer), keras_layers.kinds_of(layer), self.reading
        keras_layers.check(layer, reading)
        effects = self.effects
        effects.moves += [name] * bool(kinds & keras_layers.MOVING - {"Resizing"})
        effects.mirrors += [name] * ("RandomFlip" in kinds)
        effects.pads += [name] * keras_layers.pads(layer)
        effects.blends += [name] * bool(kinds & keras_layers.MIXING)
        if kinds & {"RandomCrop", "CenterCrop"}:
            size = layer.height, layer.width
            effects.crops.append((name, size))
            if not self._fits(size):
                warn(
                    f"augment: {name}{size} gets images of only {self._size}, so Keras enlarges "
                    f"them. To crop at the stored resolution, pass patch_size={size} instead."
                )
            self.for_prediction.append(
                Crop(size, reading.has_places) if self._fits(size) else Resize(size, "crop")
            )
        elif "Resizing" in kinds:
            self.for_prediction.append(layer)
        self.is_random |= not kinds & {"Resizing", "CenterCrop"}
        assert self._size
        shape, border = (
            keras_configs.Shape(self._size, self._channels),
            keras_layers.border_of(layer, reading),
        )
        steps = keras_configs.steps_of(layer, border, shape) if self._fuses else None
        for step in steps or ():
            self._add(step)
        if steps is not None:
            return
        self.is_independent = False
        is_resized = self._add_foreign(keras_layers.KerasLayer(layer, reading, self._flips), name)
        if is_resized and not kinds & keras_layers.GEOMETRIC:
            if reading.has_places:
                raise DatasetError(
                    f"augment: {name} changes the size of the images, and boxes and masks cannot "
                    "follow it. Use a stock layer, or per_example to move both."
                )
            self._keep_size()

    def _add_albumentations(self, transform: Any) -> None:
        from tfds_catsdogs.augment import albumentations_step as library

        transform, self.reading = library.without_output_steps(transform, self.reading)
        kept: list[object] = []
        for part in library.every_transform(transform):
            name = name_of(part)
            self.effects.moves += [name] * (library.moves(part) and name != "Resize")
            self.effects.mirrors += [name] * (name in library.MIRRORS)
            self.effects.pads += [name] * library.pads(part)
            self.is_random |= name not in {*library.SIZING, "CenterCrop"}
            if name == "Mosaic":
                self._note_mosaic(name, int(np.prod(part.grid_yx)))
            elif name in library.CROPS and part.p == 1:
                self.effects.crops += [(name, (part.height, part.width))]
                kept.append(Crop((part.height, part.width), self.reading.has_places))
            elif name in library.SIZING and part.p == 1:
                kept.append(part)
        step = library.Albumentations(
            transform, self.reading, self._flips, has_parts=self._has_parts
        )
        is_resized = self._add_foreign(step, library.NAME)
        self.for_prediction += kept
        if is_resized or kept:
            self._keep_size()
