"""What the result of each front knows about itself, and lends to `like=`."""

import collections
import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

from tfds_catsdogs.adapter import preprocessing_file
from tfds_catsdogs.adapter.like import Preprocessing
from tfds_catsdogs.adapter.pipeline import Pipeline
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Entry
from tfds_catsdogs.loading.reading import Reading
from tfds_catsdogs.loading.unlabelled_source import UnlabelledSource
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.task import LabelMode

P = ParamSpec("P")
R = TypeVar("R")


@dataclasses.dataclass(frozen=True)
class Legend:
    """What it takes to understand a batch. It holds no cache."""

    reading: Reading
    class_names: Sequence[str]
    target_names: Sequence[str]
    shape: tuple[int, ...]
    """Of one image."""
    is_preprocessed: bool
    label_mode: LabelMode | None
    """Of the model, even where this batch has no targets."""

    @property
    def size(self) -> Size | None:
        sides = self.shape[1:] if self.reading.channels_first else self.shape[:2]
        return (sides[0], sides[1]) if len(sides) == 2 else None


RECENT: collections.deque[Legend] = collections.deque(maxlen=16)
"""A batch has no mark of where it came from, so `show` looks here."""


class Lender:
    """What `like=` takes: the result of a front, or a dataset with the same batches."""

    _pipeline: Pipeline
    _legend: Legend
    _is_whole = True
    """Whether it still gives all of those batches, once and in their order."""


class Described(Lender):
    """Mixed into what `keras_dataset`, `numpy_batches` and `data_source` return."""

    class_names: list[str]
    target_names: list[str]
    skipped: list[Entry]

    def _describe(self, pipeline: Pipeline, shape: Sequence[int], example_count: int) -> None:
        reading, stored = pipeline.loader.reading, pipeline.decoded.stored
        self.class_names = list(reading.classes.names)
        self.target_names = list(reading.classes.target_names)
        if isinstance(stored, UnlabelledSource):
            self.skipped = stored.outcomes["skipped"]
        self._pipeline, self._example_count = pipeline, example_count
        mode: Any = pipeline.preprocessing.options.get("label_mode")
        self._legend = Legend(
            reading,
            self.class_names,
            self.target_names,
            tuple(shape),
            bool(pipeline.functions),
            mode,
        )
        RECENT.append(self._legend)
        pipeline.note_read()

    @property
    def file_paths(self) -> list[str]:
        """The file names in the order of `model.predict`, repeated for each patch of an image."""
        return self._pipeline.file_paths()[: self._example_count]


def lender(like: object) -> Lender:
    if not isinstance(like, Lender):
        raise DatasetError(
            "like= takes what keras_dataset, numpy_batches or data_source returned, before any "
            f"map(), and not a {type(like).__name__}."
        )
    return like


def preprocessing_of(like: object) -> Preprocessing:
    if isinstance(like, Preprocessing):
        return like
    if isinstance(like, str | os.PathLike):
        return preprocessing_file.read(like)
    return lender(like)._pipeline.preprocessing


def with_like(given: Mapping[str, Any]) -> dict[str, Any]:
    """A call's keywords, with those that it leaves out, and with `like` as a `Preprocessing`."""
    if given.get("like") is None:
        return dict(given)
    like = preprocessing_of(given["like"])
    if given.get("augment", ()) is None or "patch_size" in given:
        like = like.without_grids()
    return {**given, **like.for_call(given), "like": like}


def follows_like(function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def following(*arguments: P.args, **keywords: P.kwargs) -> R:
        return function(*arguments, **with_like(keywords))

    return following
