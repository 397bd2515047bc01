"""What each transform of Albumentations does, as far as the chain and `like=` must know."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any

import albumentations
import numpy as np

from tfds_catsdogs.augment.tensor_functions import name_of
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading.patches import Crop
from tfds_catsdogs.loading.reading import Reading

NAME = "Albumentations"
MIRRORS = {"HorizontalFlip", "VerticalFlip", "Transpose", "D4", "SquareSymmetry"}
CROPS = {"RandomCrop", "CenterCrop", "CropNonEmptyMaskIfExists", "AtLeastOneBBoxRandomCrop"}
_SCALES = {"Resize", "LongestMaxSize", "SmallestMaxSize"}
_FIXED_SIZES = {*_SCALES, "PadIfNeeded", "Crop"}
_RANDOM_RESIZES = {"RandomResizedCrop", "RandomSizedCrop", "RandomSizedBBoxSafeCrop", "Mosaic"}
_FIXED_COLOURS = {"ToGray", "ToRGB", "InvertImg", "Equalize", "AutoContrast", "CLAHE"}


def repeatable_kind(name: str) -> type | None:
    """The library's class of that name, if `for_prediction` may keep such a transform."""
    is_kept = name in {*_FIXED_SIZES, *_FIXED_COLOURS, "CenterCrop"}
    return getattr(albumentations, name) if is_kept else None


def unrepeated(transform: Any) -> list[str]:
    """The names of those that `for_prediction` drops, though a model may well depend on them."""
    return [
        name_of(part)
        for part in always_applied(transform)
        if name_of(part) in ("Lambda", "Normalize", "ToFloat", "FromFloat", "Pad", "CropAndPad")
        or not type(part).__module__.startswith("albumentations.")
    ]


def every_transform(transform: Any) -> Iterator[Any]:
    if isinstance(transform, albumentations.BaseCompose):
        for part in transform.transforms:
            yield from every_transform(part)
    else:
        yield transform


def moves(transform: Any) -> bool:
    return (
        isinstance(transform, albumentations.DualTransform)
        and "Dropout" not in type(transform).__name__
    )


def pads(transform: Any) -> bool:
    is_constant = getattr(transform, "border_mode", 0) == opencv.load().BORDER_CONSTANT
    has_fill = getattr(transform, "fill_mask", None) == 0
    return has_fill and is_constant and getattr(transform, "pad_if_needed", True)


def without_output_steps(transform: Any, reading: Reading) -> tuple[Any, Reading]:
    """A last `Normalize`, `ToFloat` or `ToTensorV2` becomes an option, which `like=` passes on."""
    is_compose = isinstance(transform, albumentations.Compose)
    parts = list(transform.transforms) if is_compose else [transform]
    count, changes = len(parts), dict[str, Any]()
    while parts:
        name, last = type(parts[-1]).__name__, parts[-1]
        if name == "ToTensorV2":
            changes["channels_first"] = True
        elif name == "ToFloat" and last.max_value in (None, 255):
            changes["normalize"] = "unit"
        elif name == "Normalize" and last.normalization == "standard":
            changes["normalize"] = tuple(
                tuple((np.resize(part, reading.channels) * last.max_pixel_value / 255).tolist())
                for part in (last.mean, last.std)
            )
        else:
            break
        parts.pop()
    if len(parts) == count:
        return transform, reading
    if "normalize" in changes and reading.normalize not in (None, "unit", changes["normalize"]):
        raise DatasetError(
            f"augment: {NAME} normalises, and so does normalize={reading.normalize!r}. "
            "Leave one out."
        )
    shorter = copy.copy(transform) if is_compose else albumentations.Compose([])
    shorter.transforms = parts
    return shorter, dataclasses.replace(reading, **changes)


def always_applied(transform: Any) -> Iterator[Any]:
    if transform.p < 1:
        return
    if isinstance(transform, albumentations.Compose | albumentations.Sequential):
        for part in transform.transforms:
            yield from always_applied(part)
    elif not isinstance(transform, albumentations.BaseCompose):
        yield transform


def sets_size(transform: Any) -> bool:
    sizing = {*CROPS, *_FIXED_SIZES, *_RANDOM_RESIZES}
    return any(name_of(part) in sizing for part in always_applied(transform))


def has_crop(transform: Any) -> bool:
    return any(name_of(part) in CROPS for part in always_applied(transform))


def unscaled_crop(transform: Any) -> Any:
    """Its first crop, unless the transform has scaled the images itself by then."""
    for part in every_transform(transform):
        if name_of(part) in {*_SCALES, *_RANDOM_RESIZES}:
            break
        if name_of(part) in CROPS:
            return part
    return None


def is_random(transform: Any) -> bool:
    kept = [part for part in always_applied(transform) if repeatable_kind(name_of(part))]
    return len(kept) < len(list(every_transform(transform)))


def for_prediction(
    transform: Any, *, has_grids: bool, is_cropped: bool, is_mixed: bool
) -> list[Any]:
    """Its steps that set the size or always change the colours, without their randomness.

    Args:
      has_grids: Whether random crops become grids of patches.
      is_cropped: Whether it gets random crops, so that a central crop is in effect one too.
      is_mixed: Whether it gets images of several sizes. Once they are scaled, no grid is known.
    """
    steps: list[Any] = []
    group: list[Any] = []
    for part in always_applied(transform):
        name, is_scaled = name_of(part), any(name_of(one) in _SCALES for one in group)
        is_grid = name in CROPS and has_grids and (is_cropped or name != "CenterCrop")
        if is_grid and not (is_mixed and is_scaled):
            sizing = [one for one in group if name_of(one) in _FIXED_SIZES - {"PadIfNeeded"}]
            steps += [albumentations.Compose(sizing)] * bool(sizing)
            steps.append(Crop((part.height, part.width), is_grid=True))  # It pads by itself.
            group = [one for one in group if name_of(one) in _FIXED_COLOURS]
            is_cropped, is_mixed = True, False
        elif name in CROPS:
            group.append(albumentations.CenterCrop(part.height, part.width, pad_if_needed=True))
        elif name in _RANDOM_RESIZES:
            size = getattr(part, "size", None) or getattr(part, "target_size", None)
            group.append(albumentations.Resize(*(size or (part.height, part.width))))
        elif name == "CLAHE":
            limit = float(np.mean(part.clip_limit))
            group.append(albumentations.CLAHE((limit, limit), part.tile_grid_size, p=1))
        elif name == "PadIfNeeded" and part.position == "random":
            group.append(centred := copy.copy(part))
            centred.position = "center"
        elif name in _FIXED_SIZES | _FIXED_COLOURS:
            group.append(part)
        is_mixed &= name not in {"Resize", *_RANDOM_RESIZES}
    return steps + [albumentations.Compose(group)] * bool(group)
