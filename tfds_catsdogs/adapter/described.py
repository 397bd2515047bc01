"""What the result of each front knows about itself, and lends to `like=`."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar, cast

from tfds_catsdogs.adapter.pipeline import Pipeline
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Entry
from tfds_catsdogs.loading.reading import Reading
from tfds_catsdogs.loading.unlabelled_source import UnlabelledSource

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


RECENT: collections.deque[Legend] = collections.deque(maxlen=16)
"""A batch has no mark of where it came from, so `show` looks here."""


class Lender:
    """What `like=` takes: the result of a front, or a dataset with the same batches."""

    _pipeline: Pipeline
    _legend: Legend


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
        self._legend = Legend(
            reading, self.class_names, self.target_names, tuple(shape), bool(pipeline.functions)
        )
        RECENT.append(self._legend)
        pipeline.note_read()

    @property
    def file_paths(self) -> list[str]:
        """In the order of `model.predict`. An image's name stands once for each of its patches."""
        return self._pipeline.file_paths()[: self._example_count]


def lender(like: object) -> Lender:
    if not isinstance(like, Lender):
        raise DatasetError(
            "like= takes what keras_dataset, numpy_batches or data_source returned, before any "
            f"map(), and not a {type(like).__name__}."
        )
    return like


def follows_like(function: Callable[P, R]) -> Callable[P, R]:
    """Fills in the options that the call leaves out, and hands `like` on as a `Preprocessing`."""

    @functools.wraps(function)
    def following(*arguments: P.args, **keywords: P.kwargs) -> R:
        given = cast(dict, keywords)
        if given.get("like") is not None:
            like = lender(given["like"])._pipeline.preprocessing
            if given.get("augment", ()) is None or "patch_size" in given:
                like = like.without_grids()
            given.update(like.for_call(given), like=like)
        return function(*arguments, **keywords)

    return following
