"""What one read of a dataset asks for, checked before any work."""

import dataclasses
from typing import Any

import tensorflow_datasets as tfds

from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.labels import ONE_LABEL_CHOICES
from tfds_catsdogs.core.messages import counted, notice
from tfds_catsdogs.core.options import checked_color_mode, checked_size, choice
from tfds_catsdogs.core.samples import Size, Task
from tfds_catsdogs.core.stored import Stored
from tfds_catsdogs.preparing import open_dataset

_INTERPOLATIONS = [
    "bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic",
]  # fmt: skip
_NORMALIZATIONS = ["unit", "centered", "symmetric", "standardize", "imagenet", None]
_BOX_FORMATS = ["yxyx", "xyxy", "xywh", "center_xywh", "center_yxhw"]
_ONE_LABEL = ("int", "categorical", "binary")


@dataclasses.dataclass(frozen=True)
class Reading:
    size: Size
    channels: int
    interpolation: str
    fit: str
    """ "stretch", "crop" or "pad"."""
    fast_decode: bool
    label_mode: str | None
    normalize: str | None
    box_format: str
    max_objects: int

    def pixel_options(self) -> tuple[Any, ...]:
        """All that a cache's content depends on."""
        target = "int" if self.label_mode in _ONE_LABEL else self.label_mode
        return (
            self.size,
            self.channels,
            self.interpolation,
            self.fit,
            self.fast_decode,
            target,
            self.max_objects,
        )


def opened(dataset: Any, image_size: Any, build_options: dict[str, Any]) -> Stored:
    """`image_size` sizes what is read; only raw storage needs it in the build too."""
    if build_options.get("storage") == "raw":
        build_options = {**build_options, "image_size": image_size}
    return open_dataset(dataset, build_options)


def reading(
    stored: Stored,
    split: Any,
    *,
    image_size: Any,
    color_mode: str | None,
    interpolation: str,
    crop_to_aspect_ratio: bool,
    pad_to_aspect_ratio: bool,
    label_mode: str | None,
    normalize: str | None,
    bounding_box_format: str,
    max_boxes: int | None,
    fast_decode: bool,
) -> Reading:
    if crop_to_aspect_ratio and pad_to_aspect_ratio:
        raise DatasetError("Choose crop_to_aspect_ratio or pad_to_aspect_ratio, not both.")
    if image_size is None:
        raise DatasetError(
            f"The pictures of {stored.name} differ in size. Give image_size=(height, width)."
        )
    channels = stored.shape[-1]
    if color_mode is not None:
        channels = 1 if checked_color_mode(color_mode) == "grayscale" else 3
    if choice("normalize", normalize, _NORMALIZATIONS) == "imagenet" and channels == 1:
        raise DatasetError("normalize='imagenet' needs color_mode='rgb'.")
    formats = _BOX_FORMATS + [f"rel_{name}" for name in _BOX_FORMATS]
    label_mode = _checked_label_mode(stored, split, label_mode)
    return Reading(
        size=checked_size(image_size),
        channels=channels,
        interpolation=choice("interpolation", interpolation, _INTERPOLATIONS),
        fit="crop" if crop_to_aspect_ratio else "pad" if pad_to_aspect_ratio else "stretch",
        fast_decode=bool(fast_decode),
        label_mode=label_mode,
        normalize=normalize,
        box_format=choice("bounding_box_format", bounding_box_format, formats),
        max_objects=_max_objects(stored, split, max_boxes) if label_mode == "boxes" else 0,
    )


def _max_objects(stored: Stored, split: Any, wanted: int | None) -> int:
    """By default the most in any split, so that one compiled model serves them all."""
    if wanted is None:
        return max(1, *(part["max_objects"] for part in stored.manifest["splits"].values()))
    needed = max(1, *(part["max_objects"] for part in stored.statistics(split)))
    if not isinstance(wanted, int) or wanted < needed:
        raise DatasetError(
            f"max_boxes={wanted!r} would lose objects: a picture has {needed}. Give at least that."
        )
    return wanted


def _checked_label_mode(stored: Stored, split: Any, mode: str | None) -> str | None:
    task = stored.task
    possible = [*_ONE_LABEL, "multi_hot"]
    if task == Task.MULTI_LABEL:
        possible = ["multi_hot", *_ONE_LABEL]
    elif task == Task.SEMANTIC_SEGMENTATION:
        possible = ["mask", "multi_hot"]
    elif task.has_objects:
        possible = ["boxes", *possible, *["mask"] * (task == Task.INSTANCE_SEGMENTATION)]
    choice("label_mode", mode, ["auto", *_ONE_LABEL, "multi_hot", "boxes", "mask", None])
    if mode is None or mode == "auto":
        mode = mode and possible[0]
    elif mode not in possible:
        raise DatasetError(
            f"label_mode={mode!r} does not suit {task} data. Choose from {', '.join(possible)}."
        )
    if mode == "binary" and len(stored.class_names) != 2:
        raise DatasetError(
            f"label_mode='binary' needs 2 classes, not {len(stored.class_names)}. Use 'int'."
        )
    if mode == "mask" and task.has_objects and len(stored.class_names) > 255:
        raise DatasetError("label_mode='mask' holds at most 255 classes. Use 'boxes'.")
    statistics = stored.statistics(split)
    mixed, empty = (sum(part[key] for part in statistics) for key in ("mixed", "unlabelled"))
    if task == Task.CLASSIFICATION and empty and mode is not None:
        if mode != "int":
            raise DatasetError(
                f"{split} has {counted(empty, 'unlabelled picture')}. Use label_mode=None, or "
                "'int', which gives -1 for them."
            )
        notice(f"{split} has {counted(empty, 'unlabelled picture')}, whose label is -1.")
    elif mode in _ONE_LABEL and (mixed or empty):
        raise DatasetError(
            f"One label for each picture is not possible: in {split}, {mixed} pictures hold "
            "several "
            f"classes and {empty} hold none. "
            + (ONE_LABEL_CHOICES if task.has_objects else "Use label_mode='multi_hot'.")
        )
    return mode


def checked_batch_size(batch_size: Any) -> int:
    if not hasattr(batch_size, "__index__") or batch_size < 1:
        raise DatasetError(f"batch_size={batch_size!r} is not valid. Give 1 or more.")
    return int(batch_size)


def worker_share(stored: Stored, split: Any, worker: Any) -> Any:
    """The split, or one worker's disjoint part of it. Parts differ by at most one example."""
    split = stored.checked_split(split)
    if worker is not None:
        if hasattr(worker, "input_pipeline_id"):
            worker = (worker.input_pipeline_id, worker.num_input_pipelines)
        is_pair = isinstance(worker, tuple | list) and [type(n) for n in worker] == [int, int]
        if not is_pair or not 0 <= worker[0] < worker[1]:
            raise DatasetError(
                f"worker={worker!r} is not valid. Give (index, count), from index 0."
            )
        split = tfds.even_splits(split, worker[1])[worker[0]]
    if not stored.info.splits[split].num_examples:
        raise DatasetError(f"{split} holds no example. Take a wider slice, or fewer workers.")
    return split
