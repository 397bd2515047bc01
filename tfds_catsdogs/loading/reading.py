"""What the arrays of one read hold, checked before any work."""

import dataclasses
import json
import os
import sys
from typing import Literal, get_args

from tfds_catsdogs.base.choices import choice, share, whole_numbers
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted, notice
from tfds_catsdogs.loading.classes import Classes, classes_of
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.loading.normalizing import checked_normalize
from tfds_catsdogs.loading.resizing import Fit, Resize
from tfds_catsdogs.loading.unlabelled_source import UnlabelledSource
from tfds_catsdogs.model.config import checked_color_mode, checked_size
from tfds_catsdogs.model.options import BoxFormat, Interpolation, Normalize, ReadOptions
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.task import ONE_LABEL, ONE_LABEL_CHOICES, LabelMode
from tfds_catsdogs.store.dataset import Split, StoredDataset

Readable = StoredDataset | UnlabelledSource


@dataclasses.dataclass(frozen=True)
class Reading:
    size: Size | None
    """Of the images before any step of `augment`; None where its first step sets it."""
    patch_size: Size | None
    channels: int
    interpolation: Interpolation
    fit: Fit
    fast_decode: bool
    label_mode: LabelMode | None
    classes: Classes
    normalize: Normalize | None
    box_format: BoxFormat
    max_objects: int
    min_visibility: float
    channels_first: bool

    @property
    def has_places(self) -> bool:
        """Whether the targets must follow when the image moves."""
        return self.label_mode in ("boxes", "mask")

    def resize(self, size: Size) -> Resize:
        return Resize(size, self.fit, self.interpolation, self.classes.fill)


def checked_reading(
    stored: Readable,
    split: Split,
    options: ReadOptions,
    normalize: Normalize | None,
    model: Learnt | None,
    *,
    needs_size: bool,
) -> Reading:
    """`model` is the dataset whose class ids the output has, if `like=` names one."""
    crops, pads = options["crop_to_aspect_ratio"], options["pad_to_aspect_ratio"]
    if crops and pads:
        raise DatasetError("Choose crop_to_aspect_ratio or pad_to_aspect_ratio, not both.")
    patch_size = None
    if (given := options["patch_size"]) is not None:
        height, width = whole_numbers("patch_size", given, [2], "(height, width)")
        patch_size = height, width
    size = (
        (patch_size or stored.common_size)
        if options["image_size"] is None
        else options["image_size"]
    )
    if size is None and needs_size:
        raise DatasetError(
            f"The images of {stored.name} differ in size. Give image_size=(height, width), or "
            "patch_size to crop them."
        )
    channels = stored.shape[-1]
    if options["color_mode"] is not None:
        channels = 1 if checked_color_mode(options["color_mode"]) == "grayscale" else 3
    mode, most, is_inherited = None, 0, model is not None
    if isinstance(stored, StoredDataset):
        model = model or Learnt.of(stored)
        mode = _checked_label_mode(stored, split, options["label_mode"], model)
        most = _max_objects(stored, split, options["max_boxes"]) if mode == "boxes" else 0
    if mode and model and isinstance(stored, StoredDataset):
        are_idle = is_inherited and mode != "mask"  # `like=` may have passed on those for masks.
        classes = classes_of(
            stored,
            split,
            model,
            is_mask=mode == "mask",
            void_classes=None if are_idle else options["void_classes"],
            mask_fill=None if are_idle else options["mask_fill"],
        )
    elif model:
        names = model.output_names(options["label_mode"] == "mask")
        classes = Classes(tuple(names), target_names=tuple(model.target_names))
    else:
        classes = Classes()
    box_format = options["bounding_box_format"]
    return Reading(
        size=None if size is None else checked_size(size),
        patch_size=patch_size,
        channels=channels,
        interpolation=choice("interpolation", options["interpolation"], get_args(Interpolation)),
        fit="crop" if crops else "pad" if pads else "stretch",
        fast_decode=bool(options["fast_decode"]),
        label_mode=mode,
        classes=classes,
        normalize=checked_normalize(normalize, channels),
        box_format=choice("bounding_box_format", box_format, get_args(BoxFormat)),
        max_objects=most,
        min_visibility=share("min_visibility", options["min_visibility"]),
        channels_first=_keras_data_format() == "channels_first",
    )


def _keras_data_format() -> str | None:
    """Importing Keras would import TensorFlow. Until it is imported, its file decides."""
    if keras := sys.modules.get("keras"):
        return keras.config.image_data_format()
    home = os.environ.get("KERAS_HOME") or os.path.expanduser("~/.keras")
    try:
        with open(os.path.join(home, "keras.json"), "rb") as file:
            return json.load(file).get("image_data_format")
    except (OSError, ValueError):
        return None


def _max_objects(stored: StoredDataset, split: Split, wanted: int | None) -> int:
    """By default the most in any split, so that one compiled model serves them all."""
    if wanted is None:
        return max(1, *(part.max_objects for part in stored.manifest.splits.values()))
    needed = max(1, *(part.max_objects for part in stored.statistics(split)))
    if not isinstance(wanted, int) or wanted < needed:
        raise DatasetError(
            f"max_boxes={wanted!r} would lose objects: an image has {needed}. Give at least that."
        )
    return wanted


def _checked_label_mode(
    stored: StoredDataset,
    split: Split,
    mode: LabelMode | Literal["auto"] | None,
    model: Learnt,
) -> LabelMode | None:
    task = stored.task
    possible = task.label_modes
    choice("label_mode", mode, ["auto", *get_args(LabelMode), None])
    if mode is None:
        return None
    if mode == "auto":
        mode = possible[0]
    elif mode not in possible:
        raise DatasetError(
            f"label_mode={mode!r} does not suit {task} data. Choose from {', '.join(possible)}."
        )
    class_count = len(model.class_names or stored.class_names)
    if mode == "binary" and class_count != 2:
        raise DatasetError(f"label_mode='binary' needs 2 classes, not {class_count}. Use 'int'.")
    if mode == "mask" and task.has_objects and class_count > 255:
        raise DatasetError("label_mode='mask' holds at most 255 classes. Use 'boxes'.")
    statistics = stored.statistics(split)
    mixed = sum(part.mixed for part in statistics)
    empty = sum(part.unlabelled for part in statistics)
    if task.may_be_unlabelled and empty:
        if mode != possible[0]:
            raise DatasetError(
                f"{split} has {counted(empty, 'unlabelled image')}. Use label_mode=None, or "
                f"{possible[0]!r}, with images {task.unlabelled_as}."
            )
        notice(f"{split} has {counted(empty, 'unlabelled image')}, {task.unlabelled_as}.")
    elif mode in ONE_LABEL and (mixed or empty):
        raise DatasetError(
            f"One label for each image is not possible: in {split}, {mixed} images hold "
            f"several classes and {empty} hold none. "
            + (ONE_LABEL_CHOICES if task.has_objects else "Use label_mode='multi_hot'.")
        )
    return mode
