"""What one read of a dataset asks for, checked before any work."""

import dataclasses
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, cast, get_args, runtime_checkable

import tensorflow_datasets as tfds

from tfds_catsdogs.adapter.inbox import Inbox
from tfds_catsdogs.adapter.normalizing import checked_normalize
from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import defaults_of
from tfds_catsdogs.base.messages import counted, notice, warn
from tfds_catsdogs.model.config import checked_color_mode, checked_size
from tfds_catsdogs.model.options import (
    BoxFormat,
    Interpolation,
    Normalize,
    OpenOptions,
    ReadOptions,
    TrainingOptions,
)
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.task import ONE_LABEL, ONE_LABEL_CHOICES, LabelMode
from tfds_catsdogs.preparing import Dataset, open_dataset
from tfds_catsdogs.store.dataset import Split, StoredDataset


@runtime_checkable
class InputContext(Protocol):
    """What is used of `tf.distribute.InputContext`."""

    @property
    def input_pipeline_id(self) -> int: ...

    @property
    def num_input_pipelines(self) -> int: ...


Readable = StoredDataset | Inbox
Worker = tuple[int, int] | InputContext
Augment = Callable[..., object] | Sequence[Callable[..., object]]
Cache = Literal["auto", "memory", "disk"] | bool


@dataclasses.dataclass(frozen=True)
class Reading:
    size: Size
    channels: int
    interpolation: Interpolation
    fit: Literal["stretch", "crop", "pad"]
    fast_decode: bool
    label_mode: LabelMode | None
    normalize: Normalize | None
    box_format: BoxFormat
    max_objects: int
    channels_first: bool

    def pixel_options(self) -> tuple[object, ...]:
        """All that a cache's content depends on."""
        target = "int" if self.label_mode in ONE_LABEL else self.label_mode
        return (
            self.size,
            self.channels,
            self.interpolation,
            self.fit,
            self.fast_decode,
            target,
            self.max_objects,
        )


@dataclasses.dataclass(frozen=True)
class Epochs:
    """How the examples are ordered, batched and varied."""

    batch_size: int = 32
    shuffle: bool = False
    seed: int | None = None
    order_seed: int | None = None
    """Takes the place of a missing `seed` in shuffling."""
    share: int = 0
    """Differs between workers, so that their draws do."""
    cache: Cache = False
    augment: object = None
    crop_areas: tuple[float, float] | None = None
    fuse: bool = True
    balance: bool = False
    drop_remainder: bool = False

    def batch_count(self, examples: int) -> int:
        return (
            examples // self.batch_size if self.drop_remainder else -(-examples // self.batch_size)
        )


def checked_epochs(
    stored: Readable, split: Split, options: Mapping[str, Any], **settled: Any
) -> Epochs:
    """Takes the keys of `TrainingOptions` from `options`."""
    given = defaults_of(TrainingOptions) | dict(options)
    cache = "auto" if settled["cache"] is True else settled["cache"]
    switches = {
        k: choice(k, given[k], [True, False]) for k in ("fuse", "balance", "drop_remainder")
    }
    epochs = Epochs(
        **{**settled, "cache": choice("cache", cache, ["auto", "memory", "disk", False])},
        **switches,
        share=zlib.crc32(str(split).encode()),
        crop_areas=_checked_areas(given["random_resized_crop"]),
    )
    if epochs.balance and (isinstance(stored, Inbox) or not stored.task.has_classes):
        raise DatasetError(f"{stored.name} has no classes to balance. Leave balance out.")
    if not epochs.batch_count(count := stored.count(split)):
        raise DatasetError(
            f"drop_remainder=True would leave no batch: {split} has {counted(count, 'example')}. "
            "Use a smaller batch_size."
        )
    return epochs


def _checked_areas(areas: Any) -> tuple[float, float] | None:
    if areas is None:
        return None
    try:
        least, most = map(float, areas)
    except (TypeError, ValueError):
        least = most = 0
    if not 0 < least <= most <= 1:
        raise DatasetError(
            f"random_resized_crop={areas!r} is not valid. Give the least and greatest share of "
            "the area, such as (0.35, 1.0)."
        )
    return least, most


def opened(
    dataset: Dataset, options: Mapping[str, object], model: StoredDataset | None = None
) -> tuple[Readable, ReadOptions]:
    """Opens the dataset with the build options, and returns the reading options in full.

    With `labels=None`, its pictures are made as those of `model` were.
    """
    read = {name: options.get(name, usual) for name, usual in defaults_of(ReadOptions).items()}
    build = {
        name: value
        for name, value in options.items()
        if name not in {*read, *defaults_of(TrainingOptions)}
    }
    if options.get("labels", "auto") is None:
        return Inbox(dataset, build, model), cast(ReadOptions, read)
    if build.get("storage") == "raw":  # Only raw storage needs the size in the build too.
        build["image_size"] = read["image_size"]
    return open_dataset(dataset, cast(OpenOptions, build)), cast(ReadOptions, read)


def checked_reading(
    stored: Readable, split: Split, options: ReadOptions, normalize: Normalize | None
) -> Reading:
    crops, pads = options["crop_to_aspect_ratio"], options["pad_to_aspect_ratio"]
    if crops and pads:
        raise DatasetError("Choose crop_to_aspect_ratio or pad_to_aspect_ratio, not both.")
    size = stored.common_size if options["image_size"] is None else options["image_size"]
    if size is None:
        raise DatasetError(
            f"The pictures of {stored.name} differ in size. Give image_size=(height, width)."
        )
    channels = stored.shape[-1]
    if options["color_mode"] is not None:
        channels = 1 if checked_color_mode(options["color_mode"]) == "grayscale" else 3
    mode, most = None, 0
    if isinstance(stored, StoredDataset):
        mode = _checked_label_mode(stored, split, options["label_mode"])
        most = _max_objects(stored, split, options["max_boxes"]) if mode == "boxes" else 0
    box_format = options["bounding_box_format"]
    return Reading(
        size=checked_size(size),
        channels=channels,
        interpolation=choice("interpolation", options["interpolation"], get_args(Interpolation)),
        fit="crop" if crops else "pad" if pads else "stretch",
        fast_decode=bool(options["fast_decode"]),
        label_mode=mode,
        normalize=checked_normalize(normalize, channels),
        box_format=choice("bounding_box_format", box_format, get_args(BoxFormat)),
        max_objects=most,
        channels_first=_keras_puts_channels_first(),
    )


def _keras_puts_channels_first() -> bool:
    import keras

    return keras.config.image_data_format() == "channels_first"


def warn_if_seed_splits(function: str, stored: Readable, options: Mapping[str, object]) -> None:
    """For functions that read one split: `keras_dataset` reads the other with another meaning."""
    seed = options.get("seed")
    is_split = isinstance(stored, StoredDataset) and stored.manifest.made_splits
    if seed is not None and options.get("split_seed") is None and is_split:
        warn(
            f"In {function}, seed={seed!r} chooses the split, while in keras_dataset and "
            "numpy_batches it only shuffles. Mixing them puts test pictures into training. Pass "
            f"split_seed={seed!r} to every call instead."
        )


def _max_objects(stored: StoredDataset, split: Split, wanted: int | None) -> int:
    """By default the most in any split, so that one compiled model serves them all."""
    if wanted is None:
        return max(1, *(part.max_objects for part in stored.manifest.splits.values()))
    needed = max(1, *(part.max_objects for part in stored.statistics(split)))
    if not isinstance(wanted, int) or wanted < needed:
        raise DatasetError(
            f"max_boxes={wanted!r} would lose objects: a picture has {needed}. Give at least that."
        )
    return wanted


def _checked_label_mode(
    stored: StoredDataset, split: Split, mode: LabelMode | Literal["auto"] | None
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
    if mode == "binary" and len(stored.class_names) != 2:
        raise DatasetError(
            f"label_mode='binary' needs 2 classes, not {len(stored.class_names)}. Use 'int'."
        )
    if mode == "mask" and task.has_objects and len(stored.class_names) > 255:
        raise DatasetError("label_mode='mask' holds at most 255 classes. Use 'boxes'.")
    statistics = stored.statistics(split)
    mixed = sum(part.mixed for part in statistics)
    empty = sum(part.unlabelled for part in statistics)
    if task.may_be_unlabelled and empty:
        if mode != possible[0]:
            raise DatasetError(
                f"{split} has {counted(empty, 'unlabelled picture')}. Use label_mode=None, or "
                f"{possible[0]!r}, with pictures {task.unlabelled_as}."
            )
        notice(f"{split} has {counted(empty, 'unlabelled picture')}, {task.unlabelled_as}.")
    elif mode in ONE_LABEL and (mixed or empty):
        raise DatasetError(
            f"One label for each picture is not possible: in {split}, {mixed} pictures hold "
            f"several classes and {empty} hold none. "
            + (ONE_LABEL_CHOICES if task.has_objects else "Use label_mode='multi_hot'.")
        )
    return mode


def checked_batch_size(batch_size: int) -> int:
    if not hasattr(batch_size, "__index__") or batch_size < 1:
        raise DatasetError(f"batch_size={batch_size!r} is not valid. Give 1 or more.")
    return int(batch_size)


def worker_share(stored: Readable, split: Split, worker: Worker | None) -> Split:
    """The split, or one worker's disjoint part of it. Parts differ by at most one example."""
    split = stored.checked_split(split)
    if worker is not None:
        if isinstance(stored, Inbox):
            raise DatasetError("worker= needs a built dataset. Give each worker its own list.")
        if isinstance(worker, InputContext):
            worker = (worker.input_pipeline_id, worker.num_input_pipelines)
        is_pair = isinstance(worker, tuple | list) and [type(n) for n in worker] == [int, int]
        if not is_pair or not 0 <= worker[0] < worker[1]:
            raise DatasetError(
                f"worker={worker!r} is not valid. Give (index, count), from index 0."
            )
        split = tfds.even_splits(split, worker[1])[worker[0]]
    if not stored.count(split):
        raise DatasetError(f"{split} holds no example. Take a wider slice, or fewer workers.")
    return split
