"""What a dataset of ours knows about itself, and how `like=` passes that on."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

from tfds_catsdogs.adapter.inbox import Inbox
from tfds_catsdogs.adapter.reading import Reading
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Entry
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.store.dataset import StoredDataset

if TYPE_CHECKING:
    from tfds_catsdogs.adapter.pipeline import Pipeline

P = ParamSpec("P")
R = TypeVar("R")

_HARMLESS = ("Prefetch", "Cache", "Repeat", "Shuffle", "Take", "Skip", "Options")


@dataclasses.dataclass(frozen=True)
class Legend:
    """What it takes to understand a batch. It holds no cache."""

    reading: Reading
    class_names: Sequence[str]
    target_names: Sequence[str]
    shape: tuple[int, ...]
    """Of one picture."""
    is_preprocessed: bool


RECENT: collections.deque[Legend] = collections.deque(maxlen=16)
"""A batch has no mark of where it came from, so `show` looks here."""


class Described:
    """Mixed into what `keras_dataset` and `numpy_batches` return."""

    class_names: list[str]
    target_names: list[str]
    skipped: list[Entry]
    _pipeline: "Pipeline"
    _legend: Legend

    def _describe(self, pipeline: "Pipeline") -> None:
        stored, reading = pipeline.stored, pipeline.reading
        owner = stored.model if isinstance(stored, Inbox) else stored
        has_background = reading.label_mode == "mask" and stored.task.has_objects
        self.class_names = ["background"] * has_background + stored.class_names
        self.target_names = list(owner.manifest.target_names) if owner else []
        if isinstance(stored, Inbox):
            self.skipped = stored.outcomes["skipped"]
        spec = pipeline.dataset.element_spec
        shape = (spec[0] if isinstance(spec, tuple) else spec).shape
        has_functions = bool(pipeline.augmenter and pipeline.augmenter.functions)
        self._pipeline = pipeline
        self._legend = Legend(
            reading,
            self.class_names,
            self.target_names,
            tuple(shape[1:]) if shape.rank else (),
            has_functions,
        )
        RECENT.append(self._legend)

    @property
    def file_paths(self) -> list[str]:
        """In the order of `model.predict`."""
        return self._pipeline.file_paths()


@functools.cache
def _described_kind(kind: type) -> type:
    return type("KerasDataset", (kind, Described), {})


def described(dataset: Any, pipeline: "Pipeline") -> Any:
    """tf.data has no public way to wrap a dataset, and a property needs a class."""
    kind: type = type(dataset)
    dataset.__class__ = _described_kind(kind)
    dataset._describe(pipeline)
    return dataset


def original(like: object) -> Described:
    """Also through steps that leave the pictures as they are."""
    found: Any = like
    while type(found).__name__.strip("_").removesuffix("Dataset") in _HARMLESS:
        found = getattr(found, "_input_dataset", None)
    if not isinstance(found, Described):
        raise DatasetError(
            "like= takes what keras_dataset or numpy_batches returned, before any map(), "
            f"and not a {type(like).__name__}."
        )
    return found


def model_of(like: object) -> StoredDataset | None:
    stored = None if like is None else original(like)._pipeline.stored
    return stored.model if isinstance(stored, Inbox) else stored


def follows_like(function: Callable[P, R]) -> Callable[P, R]:
    """Takes from `like=` each reading option that the call itself leaves out."""

    @functools.wraps(function)
    def following(*arguments: P.args, **keywords: P.kwargs) -> R:
        if keywords.get("like") is not None:
            pipeline = original(keywords["like"])._pipeline
            fits = {"crop_to_aspect_ratio", "pad_to_aspect_ratio"}
            chosen = keywords.keys() | (fits if fits & keywords.keys() else set())
            taken = {k: v for k, v in _options_of(pipeline).items() if k not in chosen}
            cast(dict, keywords).update(taken)
        return function(*arguments, **keywords)

    return following


def _options_of(pipeline: "Pipeline") -> dict[str, object]:
    reading = pipeline.reading
    options = {
        "image_size": reading.size,
        "color_mode": "rgb" if reading.channels == 3 else "grayscale",
        "interpolation": reading.interpolation,
        "crop_to_aspect_ratio": reading.fit == "crop",
        "pad_to_aspect_ratio": reading.fit == "pad",
        "fast_decode": reading.fast_decode,
        "normalize": reading.normalize,
        "bounding_box_format": reading.box_format,
    }
    return options | ({"label_mode": reading.label_mode} if reading.label_mode else {})


def steps_like(like: object, augment: object) -> object:
    """`augment` if it is given; else what a model needs of the steps of `like`."""
    augmenter = None if like is None else original(like)._pipeline.augmenter
    if augment is not None or not augmenter:
        return augment
    kept = augmenter.for_prediction()
    if left := [f for f in augmenter.functions if f not in kept]:
        name = getattr(left[0], "__name__", type(left[0]).__name__)
        notice(f"like: {name} is taken for augmentation, and left out. If not, give it in augment.")
    return kept or None
