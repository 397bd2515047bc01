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
from tfds_catsdogs.loading.patches import Crop, Patches
from tfds_catsdogs.loading.reading import Reading
from tfds_catsdogs.loading.resizing import Resize
from tfds_catsdogs.model.samples import Size

_CENTRE_ONLY = (
    "only the centre of each image is read, as a crop in training asks, so a score leaves out the "
    "rest. For all of it, pass patch_size or image_size, and augment=[]."
)


@dataclasses.dataclass
class Effects:
    """The names of the steps that do each of these things."""

    moves: list[str] = dataclasses.field(default_factory=list)
    mirrors: list[str] = dataclasses.field(default_factory=list)
    pads: list[str] = dataclasses.field(default_factory=list)
    crops: list[tuple[str, Size]] = dataclasses.field(default_factory=list)
    """With the size of each crop."""
    resizes: list[str] = dataclasses.field(default_factory=list)
    """Those that could have taken the stored images, had they come first."""
    blends: list[str] = dataclasses.field(default_factory=list)
    """The examples of a batch."""


def steps_in(augment: object) -> Iterator[Any]:
    keras = sys.modules.get("keras")  # Without it, none of its layers can have been made.
    if isinstance(augment, list | tuple):
        for step in augment:
            yield from steps_in(step)
    elif keras and isinstance(augment, keras.Sequential | keras.layers.Pipeline):
        yield from steps_in(list(augment.layers))
    elif isinstance(augment, type):
        raise DatasetError(
            f"augment: {augment.__name__} is a class. Write {augment.__name__}(...)."
        )
    elif callable(augment) or isinstance(augment, Crop):
        yield augment
    elif augment is not None:
        raise DatasetError(
            f"augment={augment!r} is not valid. Give Keras layers, transforms of Albumentations, "
            "per_example(function) or a function of tensors."
        )


def _is_from(library: str, step: object) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(step).__mro__)


def wants_stored_size(step: object) -> bool:
    """Whether it brings images of any size to one, and so should get them unresized."""
    if not _is_from("albumentations", step):
        return isinstance(step, Crop) and step.is_grid
    from tfds_catsdogs.augment import albumentations_kinds

    return albumentations_kinds.sets_size(step)


@dataclasses.dataclass(frozen=True)
class _OfOneShape:
    """Foreign code was tried on one example, and must give all the others that shape too."""

    step: Step
    name: str
    shape: tuple[int, ...]

    def __call__(self, batch: Batch, draws: Draws) -> None:
        if batch.is_probe and isinstance(self.step, NumpyFunction):
            if np.shape(batch.images[0])[:2] != self.shape[:2]:
                raise DatasetError(
                    f"augment: {self.name} changes the size of the images, so boxes and masks "
                    "cannot be put back. Use image_size, patch_size or a built-in transform "
                    "instead."
                )
            batch.images = np.zeros((len(batch), *self.shape), np.uint8)
            return
        self.step(batch, draws)
        if batch.images.shape[1:] != self.shape:
            raise unequal_sizes(self.name, self.shape, batch.images.shape[1:])


class Chain:
    """Steps work on pixels, before normalisation. Plain callables come last, and after it."""

    def __init__(
        self,
        reading: Reading,
        size: Size | None,
        attempt: Callable[[Sequence[Step], bool], Batch],
        *,
        fuses: bool,
        keypoint_flips: np.ndarray | None,
        has_parts: bool,
    ) -> None:
        """
        Args:
          size: Of the images from the row source; None at the stored resolution.
          attempt: Runs steps on the first example; if asked, on a whole batch of it.
          has_parts: Whether the objects have more than boxes.
        """
        self.reading, self.steps, self.effects = reading, list[Step](), Effects()
        self.functions: list[Callable[..., Any]] = []
        self.for_prediction: list[object] = []
        """What a model needs of `augment`: whatever sets the size, and its preprocessing."""
        self.left_out: list[str] = []
        """The user's own functions, which `like=` takes for augmentation."""
        self.doubts: list[str] = []
        """Where `like=` cannot be sure to give the model its usual scale and all of the image."""
        self.grids: list[tuple[Patches, Size | None]] = []
        """Each step that cuts patches, with the size that it gets."""
        self.objects_factor = 1
        """How many times the objects of one image an example may have."""
        self.reads_others = False
        self.is_random = False
        self.is_independent = True
        """Whether no example depends on the others in its batch."""
        self.is_ordered = False
        """Whether a step may hold a state of its own, and must get the batches in order."""
        self._size, self._channels, self._attempt = size, reading.channels, attempt
        self._fuses = fuses
        self._flips, self._has_parts = keypoint_flips, has_parts

    def add_patches(self, size: Size, *, is_random: bool) -> None:
        covered = self._size
        if self.steps and isinstance(self.steps[-1], Patches):  # Patches of patches would overlap.
            self.steps.pop()
            covered = self.grids.pop()[1]
        self.steps.append(patches := Patches(size, is_random, self.reading.classes.fill))
        self.grids.append((patches, covered))
        self.is_random |= is_random
        self._size = size

    def add_resize(self, size: Size) -> None:
        if size != self._size:
            self._add(self.reading.resize(size))

    def add_resized_crop(self, areas: geometry.Range, size: Size) -> None:
        keeps_aspect = self.reading.fit != "stretch"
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
        made, before = self._attempt([*self.steps, step], not self.is_independent), self._size
        self.steps.append(_OfOneShape(step, name, made.images.shape[1:]))
        self._size, self._channels = made.size, made.images.shape[-1]
        return made.size != before

    @property
    def _is_cropped(self) -> bool:
        """Whether the images are random parts by now, so that even a central crop sees them all."""
        return bool(self.grids) or any(
            isinstance(step, Crop) and step.is_grid for step in self.for_prediction
        )

    def _note_crop(self, name: str, size: Size) -> None:
        self.effects.crops.append((name, size))
        if self._size and not self._fits(size):
            warn(
                f"augment: {name}{size} gets images of only {self._size}, so it enlarges or pads "
                f"them. To crop at the stored resolution, pass patch_size={size} instead."
            )

    def _fits(self, crop: Size) -> bool:
        return bool(np.all(np.less_equal(crop, self._size or 0)))

    def _add_sizing(self, step: Resize) -> None:
        if step.size != self._size:
            self._add(step)
        self.for_prediction.append(step)

    def _add_crop(self, crop: Crop) -> None:
        self.for_prediction.append(crop)
        if crop.is_grid:
            self.add_patches(crop.size, is_random=False)
        elif self._fits(crop.size):
            self._add(Warp(geometry.crop(crop.size, is_central=True), size=crop.size))
        else:
            self._add(Resize(crop.size, "crop"))

    def _guess_resize(self, name: str) -> None:
        """After foreign code that set the size in a way that `like=` cannot repeat."""
        assert self._size
        self.for_prediction.append(Resize(self._size))
        self.doubts.append(
            f"{name} changed the size of the training images, so these are resized to "
            f"{self._size} without keeping the aspect ratio. If it cropped them, pass "
            f"patch_size={self._size} and augment=[]."
        )

    def _add_numpy_function(self, step: PerExample) -> None:
        self.left_out.append(name := name_of(step.function))
        self.is_random = True
        if self._add_foreign(NumpyFunction(step.function, self.reading), name):
            self._guess_resize(name)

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
            return
        self.left_out.append(name_of(function))
        if self.reading.has_places and not takes_targets(function):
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
            self._note_crop(name, size)
            is_grid = reading.has_places and ("RandomCrop" in kinds or self._is_cropped)
            crop = Crop(size, is_grid) if self._fits(size) else Resize(size, "crop")
            self.for_prediction.append(crop)
            self.doubts += [_CENTRE_ONLY] * (
                reading.has_places and not is_grid and size != self._size
            )
        elif "Resizing" in kinds:
            self.for_prediction.append(layer)
        elif kinds & keras_layers.MAY_PREPROCESS or not keras_configs.is_stock(layer):
            self.left_out.append(name)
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
        self.is_ordered |= not keras_configs.is_stock(layer) or "Lambda" in kinds
        is_resized = self._add_foreign(keras_layers.KerasLayer(layer, reading, self._flips), name)
        if is_resized and not kinds & keras_layers.GEOMETRIC:
            if reading.has_places:
                raise DatasetError(
                    f"augment: {name} changes the size of the images, and boxes and masks cannot "
                    "follow it. Use a built-in Keras layer, or per_example to move both."
                )
            self._guess_resize(name)

    def _add_albumentations(self, transform: Any) -> None:
        from tfds_catsdogs.augment import albumentations_kinds as kinds
        from tfds_catsdogs.augment.albumentations_step import Albumentations

        transform, reading = kinds.without_output_steps(transform, self.reading)
        self.reading, effects = reading, self.effects
        self.is_random |= kinds.is_random(transform)
        for part in kinds.every_transform(transform):
            name = name_of(part)
            effects.moves += [name] * (kinds.moves(part) and name != "Resize")
            effects.mirrors += [name] * (name in kinds.MIRRORS)
            effects.pads += [name] * kinds.pads(part)
            if name == "Mosaic":
                self._note_mosaic(name, int(np.prod(part.grid_yx)))
        effects.resizes += [kinds.NAME] * kinds.sets_size(transform)
        if crop := kinds.unscaled_crop(transform):
            self._note_crop(name_of(crop), (crop.height, crop.width))
        kept = kinds.for_prediction(
            transform,
            has_grids=reading.has_places,
            is_cropped=self._is_cropped,
            is_mixed=self._size is None,
        )
        step = Albumentations(transform, reading, self._flips, has_parts=self._has_parts)
        is_resized = self._add_foreign(step, kinds.NAME)
        self.for_prediction += kept
        self.left_out += kinds.unrepeated(transform)
        if is_resized and not kinds.sets_size(transform):
            self._guess_resize(kinds.NAME)
        elif is_resized and self._size:
            self.for_prediction.append(Resize(self._size))  # Usually they have it already.
        crops_last = kept and not isinstance(kept[-1], Crop) and kinds.has_crop(kept[-1])
        if reading.has_places and crops_last:
            self.doubts.append(_CENTRE_ONLY)
