"""Build options as one TFDS `BuilderConfig`, checked when it is made."""

import codecs
import dataclasses
import hashlib
import json
import math
import operator
import os
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import ClassVar, Self, get_args

import numpy as np
import tensorflow_datasets as tfds

from tfds_catsdogs.base import names
from tfds_catsdogs.base.choices import choice, nearest_hint, whole_numbers
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.model.options import (
    AnnotationFormat,
    AnnotationFrame,
    ChannelOrder,
    ColorMode,
    Dtype,
    Duplicates,
    LabelFrom,
    LabelPlace,
    NewImages,
    OnError,
    Storage,
)
from tfds_catsdogs.model.samples import Size, Source, TaskName, ValueRange
from tfds_catsdogs.model.tasks import TASKS

DEFAULT_CONFIG = "default"
_TFDS_FIELDS = {field.name for field in dataclasses.fields(tfds.core.BuilderConfig)}
TABLE_OPTIONS = ("labels", "label_column")
RECORD_OPTIONS = ("image_key", "label_key", "shape", "dtype", "channels_first", "channel_order")
LAYOUT_OPTIONS = (*TABLE_OPTIONS, *RECORD_OPTIONS, "salvage", "format")
_OTHER_FORMAT_NAMES = {
    "folders": "folder", "masks": "mask", "pngmasksemantic": "mask", "pascalvoc": "voc",
    "multilabel": "multiclass", "multilabelcsv": "multiclass", "tensorflow": "tfcsv",
    "tensorflowcsv": "tfcsv", "retinanetcsv": "retinanet", "kerastext": "keras",
    "cocosegmentation": "coco", "tfrecords": "tfrecord",
}  # fmt: skip


def checked_size(value: str | Iterable[int]) -> Size:
    height, width = whole_numbers("image_size", value, [2], "(height, width)")
    return height, width


def checked_color_mode(value: object) -> ColorMode:
    value = "grayscale" if value in ("grey", "gray", "greyscale") else value
    return choice("color_mode", value, get_args(ColorMode))


def _location(option: str, path: object, wanted: str) -> str:
    """Absolute, so that it still names the same place from another working directory."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise DatasetError(f"{option}={path!r} is not valid. Give {wanted}.")
    text = os.fsdecode(path).removeprefix("file://")
    return text.rstrip("/") if scheme(text) else os.path.abspath(os.path.expanduser(text))


def checked_source(source: object) -> Source:
    def absolute(path: object) -> str:
        return _location("source", path, "a path, or a list of paths")

    if isinstance(source, str | bytes | os.PathLike) or not isinstance(source, Iterable):
        return absolute(source)
    paths = sorted({absolute(path) for path in source}) or [absolute("")]
    return paths[0] if len(paths) == 1 else tuple(paths)


@dataclasses.dataclass(eq=False, kw_only=True)
class BuildConfig(tfds.core.BuilderConfig):
    """The options of every builder; `model.options` explains each."""

    TAKES: ClassVar[tuple[str, ...]] = LAYOUT_OPTIONS
    """A builder's own config takes only the options of that builder's layouts."""

    name: str = ""
    source: Source | None = None
    class_names: Sequence[str] | None = None
    splits: Mapping[str, float] | None = None
    seed: int = 0
    split_seed: int | None = None
    image_size: Size | None = None
    color_mode: ColorMode = "rgb"
    storage: Storage = "encoded"
    on_error: OnError = "skip"
    duplicates: Duplicates = "keep"
    group_by: str | None = None
    fast_decode: bool = True
    limits: Mapping[str, float] | None = None
    value_range: ValueRange | None = None
    task: TaskName | None = None
    label_from: LabelFrom | None = None
    annotation_frame: AnnotationFrame = "auto"
    fixes: str | Mapping[str, object] | None = None
    based_on: str | None = None
    new_images: NewImages = "split"
    resplit: bool = False
    folds: int | None = None
    encoding: str | None = None
    labels: str = "auto"
    """A `LabelPlace`, or the path of a table or of stated rows."""
    label_column: str | None = None
    format: AnnotationFormat | None = None
    image_key: str | None = None
    label_key: str | None = None
    """The empty string means that there are no labels."""
    shape: tuple[int, ...] | None = None
    dtype: Dtype | None = None
    channels_first: bool | None = None
    channel_order: ChannelOrder = "rgb"
    salvage: bool = False

    def __post_init__(self) -> None:
        self.check()
        if not self.name:
            self.name = self.derived_name()
        elif not re.fullmatch(r"\w[\w.+-]*", str(self.name)):
            raise DatasetError(f"The config name {self.name!r} is not valid. Use a plain word.")

    def check(self) -> None:
        """Validates, and gives equal options one spelling."""
        if self.source is not None:
            self.source = checked_source(self.source)
        if self.class_names is not None:
            self.class_names = _checked_class_names(self.class_names)
        if self.splits is not None:
            self.splits = _checked_fractions(self.splits)
        if self.image_size is not None:
            self.image_size = checked_size(self.image_size)
        # Kept as `seed`, so that both spellings, and older builds, have one name.
        option, seed = (
            ("seed", self.seed) if self.split_seed is None else ("split_seed", self.split_seed)
        )
        try:
            self.seed, self.split_seed = operator.index(0 if seed is None else seed), None
        except TypeError:
            raise DatasetError(f"{option}={seed!r} is not valid. Give a whole number.") from None
        if self.value_range is not None and self.value_range != "per_image":
            self.value_range = _checked_range(self.value_range)
        self.color_mode = checked_color_mode(self.color_mode)
        choice("storage", self.storage, get_args(Storage))
        choice("on_error", self.on_error, get_args(OnError))
        choice("duplicates", self.duplicates, get_args(Duplicates))
        choice("fast_decode", self.fast_decode, [True, False])
        if self.storage == "raw" and self.image_size is None:
            raise DatasetError("storage='raw' needs a fixed size, such as image_size=(128, 128).")
        if self.group_by is not None:
            try:
                self.group_by = re.compile(self.group_by).pattern
            except (re.error, TypeError) as error:
                raise DatasetError(
                    f"group_by={self.group_by!r} is not a regular expression ({error}). "
                    r"Try one such as '(.+)_frame\d+'."
                ) from None
        Limits.of(self.limits)
        self.limits = dict(sorted(self.limits.items())) if self.limits else None
        self._check_task()
        self._check_changes()
        self._check_layout()
        self._check_records()
        self._refuse_unknown(self.options())

    def _check_layout(self) -> None:
        if self.encoding is not None:
            self.encoding = _checked_encoding(self.encoding)
        self.labels = _checked_labels(self.labels)
        if isinstance(self.label_column, list | tuple):
            self.label_column = ",".join(map(str, self.label_column))
        elif self.label_column is not None:
            self.label_column = str(self.label_column)
        if self.format is not None:
            key = re.sub(r"[\W_]", "", str(self.format).lower())
            key = "yolo" if re.fullmatch(r"yolov?\d+\w*", key) else key
            key = _OTHER_FORMAT_NAMES.get(key, key)
            self.format = choice("format", key, get_args(AnnotationFormat))

    def _check_records(self) -> None:
        if self.shape is not None:
            self.shape = whole_numbers("shape", self.shape, [2, 3], "(height, width, channels)")
        if self.dtype is not None:
            try:
                name = np.dtype(getattr(self.dtype, "as_numpy_dtype", self.dtype)).name
            except TypeError:
                name = str(self.dtype)
            self.dtype = choice("dtype", name, get_args(Dtype))
        choice("channels_first", self.channels_first, [None, True, False])
        choice("salvage", self.salvage, [True, False])
        order = str(self.channel_order).lower()
        self.channel_order = choice("channel_order", order, get_args(ChannelOrder))

    def _check_changes(self) -> None:
        self.fixes = _checked_fixes(self.fixes)
        if self.based_on is not None:
            self.based_on = _location("based_on", self.based_on, "a built dataset or its folder")
        choice("new_images", self.new_images, get_args(NewImages))
        if self.new_images == "train" and self.based_on is None:
            raise DatasetError(
                "new_images='train' needs based_on=, the dataset that tells which images are new."
            )
        choice("resplit", self.resplit, [True, False])
        if self.folds is not None:
            if not hasattr(self.folds, "__index__") or self.folds < 2:
                raise DatasetError(f"folds={self.folds!r} is not valid. Give 2 or more.")
            self.folds = int(self.folds)

    def _check_task(self) -> None:
        if self.task is not None:
            spelled = re.sub("[ -]", "_", str(self.task)).replace("multilabel", "multi_label")
            self.task = choice("task", spelled, TASKS)
        choice("label_from", self.label_from, [None, *get_args(LabelFrom)])
        choice("annotation_frame", self.annotation_frame, get_args(AnnotationFrame))
        if self.label_from and self.task not in (None, "classification"):
            raise DatasetError(f"label_from gives a classification set. Drop task={self.task!r}.")

    @property
    def labels_file(self) -> str | None:
        return None if self.labels in get_args(LabelPlace) else self.labels

    @classmethod
    def option_names(cls) -> list[str]:
        others = {*_TFDS_FIELDS, *LAYOUT_OPTIONS} - {*cls.TAKES}
        return [field.name for field in dataclasses.fields(cls) if field.name not in others]

    @classmethod
    def _refuse_unknown(cls, options: Iterable[str]) -> None:
        known = cls.option_names()
        for option in set(options) - {*known, "name"}:
            hint = nearest_hint(option, known)
            raise DatasetError(f"There is no option {option!r} for this source. {hint}")

    @classmethod
    def of(cls, options: Mapping[str, object]) -> Self:
        cls._refuse_unknown(options)
        return cls(**options)  # type: ignore[arg-type]  # `check` validates them.

    def changed(self, options: Mapping[str, object]) -> "BuildConfig":
        """With these options too, whichever builder takes them."""
        return BuildConfig.of({**self.options(), **options})

    def options(self) -> dict[str, object]:
        """The options that differ from the defaults, as JSON data.

        Leaving defaults out keeps every stored name valid when a release adds an option.
        """
        changed = {
            field.name: vars(self)[field.name]
            for field in dataclasses.fields(self)
            if field.name not in _TFDS_FIELDS and vars(self)[field.name] != field.default
        }
        return json.loads(json.dumps(changed))

    def derived_name(self, file_format: str | None = None) -> str:
        options = self.options()
        if self.source is not None and file_format not in (None, "tfrecord"):
            options["file_format"] = file_format  # So `load` and `data_source` each keep a build.
        if not options:
            return DEFAULT_CONFIG
        digest = hashlib.sha256(json.dumps(options, sort_keys=True).encode()).hexdigest()[:10]
        first = self.source[0] if isinstance(self.source, tuple) else self.source
        words = re.findall(r"[a-z0-9]+", os.path.basename(first or DEFAULT_CONFIG).lower())
        return f"{'_'.join(words)[:32] or 'source'}-{digest}"


def _checked_encoding(value: object) -> str:
    try:
        "a".encode(str(value))  # Refuses codecs that are not for text, such as "hex".
        return codecs.lookup(str(value)).name
    except (LookupError, ValueError):
        raise DatasetError(
            f"encoding={value!r} is not known. Give one of Python's codecs, such as 'gbk', "
            "'cp932', 'cp949', 'cp1251' or 'cp1252'."
        ) from None


def _checked_labels(value: object) -> str:
    if value is None:
        raise DatasetError(
            "labels=None stores nothing. To predict, call keras_dataset(source, labels=None)."
        )
    if value == "inferred":  # Keras's word.
        return "auto"
    if value in get_args(LabelPlace):
        return str(value)
    if isinstance(value, str) and not re.search(r"[./\\]", value):
        raise DatasetError(
            f"labels={value!r} is not known. Choose from 'auto', 'folders', 'names' and 'csv', or "
            "give a table's path, a DataFrame or rows. A column's name goes in label_column=."
        )
    return _location("labels", value, "a table's path, a DataFrame or rows")


def _checked_class_names(value: object) -> list[str]:
    if isinstance(value, str | set | Mapping) or not isinstance(value, Iterable):
        raise DatasetError(f"class_names={value!r} is not valid. Give a list: ['cat', 'dog'].")
    cleaned = [names.class_name(str(name)) for name in value]
    if not cleaned or not all(cleaned) or len(set(cleaned)) < len(cleaned):
        raise DatasetError(f"class_names={value!r} is not valid. Name each class once.")
    return cleaned


def _checked_fractions(value: Mapping[str, float]) -> dict[str, float]:
    try:
        fractions = {names.standard_split(name): float(share) for name, share in value.items()}
    except (AttributeError, TypeError, ValueError):
        fractions = {}
    if (
        not math.isclose(sum(fractions.values()), 1, abs_tol=1e-6)
        or min(fractions.values()) < 0
        or not all(map(names.is_split_name, fractions))
    ):
        raise DatasetError(
            f"splits={value!r} is not valid. Give split names with fractions that add up to 1, "
            "such as {'train': 0.8, 'test': 0.2}."
        )
    return {name: fractions[name] for name in names.in_split_order(fractions) if fractions[name]}


def _checked_range(value: tuple[float, float] | str) -> tuple[float, float]:
    try:
        low, high = map(float, value.split(",") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        low = high = 0.0
    if not (low < high and math.isfinite(high - low)):
        raise DatasetError(
            f"value_range={value!r} is not valid. Give (black, white), or 'per_image'."
        )
    return low, high


def _checked_fixes(value: object) -> str | dict[str, object] | None:
    if value is None or not isinstance(value, Mapping):
        return None if value is None else _location("fixes", value, "a file or a dict")
    return {str(key): _as_text(part) for key, part in value.items()} or None


def _as_text(value: object) -> object:
    """JSON data whose leaves are text or None, from paths, sets, numbers and arrays too."""
    if isinstance(value, Mapping):
        return {str(key): _as_text(part) for key, part in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(map(_as_text, sorted(value, key=str) if isinstance(value, Set) else value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else str(value)
