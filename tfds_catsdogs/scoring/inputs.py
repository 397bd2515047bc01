"""The images that are predicted on, read as the model needs them."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from tfds_catsdogs.adapter.described import Lender, with_like
from tfds_catsdogs.adapter.like import Preprocessing
from tfds_catsdogs.adapter.opening import Opened, opened, pipeline_of
from tfds_catsdogs.adapter.pipeline import Pipeline, checked_batch_size
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.loading.reading import Readable
from tfds_catsdogs.model.tasks.task import LabelMode
from tfds_catsdogs.scoring.guesses import Kind, kind_of
from tfds_catsdogs.store.dataset import Split, StoredDataset

_BATCHING = ("like", "batch_size", "normalize", "augment")


@dataclasses.dataclass
class Inputs:
    stored: Readable
    split: Split
    like: Preprocessing | None
    """None for a dataset that is only compared with predictions."""
    options: Mapping[str, Any]
    read: Callable[[], Pipeline]
    is_shuffled: bool = False
    """Whether the user's own dataset has no order. The pipeline here always has one."""

    @functools.cached_property
    def pipeline(self) -> Pipeline:
        return self.read()

    @functools.cached_property
    def learnt(self) -> Learnt:
        if self.like and self.like.model:
            return self.like.model
        if isinstance(self.stored, StoredDataset):
            return Learnt.of(self.stored)
        raise _needs_like()

    @property
    def kind(self) -> Kind:
        mode = self.options.get("label_mode") or "auto"
        modes = self.learnt.task.label_modes
        if mode not in ("auto", *modes):
            raise DatasetError(
                f"label_mode={mode!r} does not suit {self.learnt.task} data. Choose from "
                f"{some(modes, 9)}."
            )
        return kind_of(modes[0] if mode == "auto" else cast(LabelMode, mode))

    @property
    def class_names(self) -> list[str]:
        """By the model's ids."""
        return self.learnt.output_names(self.kind == "mask")

    @property
    def batch_size(self) -> int:
        if (given := self.options.get("batch_size")) is not None:
            return checked_batch_size(given)
        assert self.like
        usual = self.like.batch_size
        # A detector that was traced for one size of batch may fail on any other.
        return usual if self.kind == "objects" else min(usual, len(self.pipeline))


def _needs_like() -> DatasetError:
    return DatasetError(
        "Say how the model reads images: pass like= the dataset that it was trained on, or the "
        "file of save_preprocessing."
    )


def inputs_of(
    data: Any,
    split: Split | None,
    given: Mapping[str, Any],
    choose_split: Callable[[StoredDataset], Split],
) -> Inputs:
    """`given` has only the keywords that the user wrote."""
    given = {key: one for key, one in given.items() if not (key == "like" and one is None)}
    if isinstance(data, Lender):
        return _of_dataset(data, split, given)
    if isinstance(getattr(data, "dataset", None), Lender):
        raise DatasetError("A DataLoader does not tell its order. Give its `dataset` instead.")
    if hasattr(data, "element_spec"):
        raise DatasetError(
            "This tf.data.Dataset does not know its files. Give what keras_dataset returned, "
            "before any map(), and put such steps into augment= or the model."
        )
    options = with_like(given)
    source = opened(data, _without_targets(options), options.get("like"))
    stored = source.stored
    if split is None:
        split = choose_split(stored) if isinstance(stored, StoredDataset) else "all"
    return _read_anew(source, stored.checked_split(split), options)


def _without_targets(options: Mapping[str, Any]) -> dict[str, Any]:
    """The model gets only images, so the dataset may have classes that it lacks."""
    own = {key: value for key, value in options.items() if key not in _BATCHING}
    return {**own, "label_mode": None, "void_classes": None, "mask_fill": None}


def _read_anew(source: Opened, split: Split, options: Mapping[str, Any]) -> Inputs:
    def read() -> Pipeline:
        if not source.like:
            raise _needs_like()
        normalize, augment = options.get("normalize"), options.get("augment")
        return pipeline_of(source, split, normalize=normalize, augment=augment)

    return Inputs(source.stored, split, source.like, options, read)


def refuse_split(split: Split | None) -> None:
    if split is not None:
        raise DatasetError("split chooses from a builder. This is one split already; leave it out.")


def _of_dataset(data: Lender, split: Split | None, given: Mapping[str, Any]) -> Inputs:
    refuse_split(split)
    if not data._is_whole:
        raise DatasetError(
            "After take, skip, shuffle or repeat, a dataset no longer knows its files. Give it as "
            "keras_dataset returned it; a slice such as 'test[:100]' reads a part."
        )
    pipeline = data._pipeline
    own, rows = pipeline.preprocessing, pipeline.decoded
    is_shuffled = pipeline.loader.sampler.is_shuffled
    if not is_shuffled and given.keys() <= {"batch_size", "data_dir", "label_mode", "void_classes"}:
        stated = {key: one for key, one in given.items() if one is not None}
        return Inputs(rows.stored, rows.split, own, {**own.options, **stated}, lambda: pipeline)
    options = with_like({"like": own, **given})
    source = opened(rows.stored, _without_targets(options), options["like"])
    inputs = _read_anew(source, rows.split, options)
    return dataclasses.replace(inputs, is_shuffled=is_shuffled)


def held_out_split(stored: StoredDataset, among: Sequence[str] = ()) -> str:
    """Test, or else validation; one with labels if there is one."""
    if len(stored.splits) == 1:
        return stored.splits[0]
    if held_out := [one for one in ("test", "validation") if one in (among or stored.splits)]:
        return next((one for one in held_out if one in stored.labelled_splits), held_out[0])
    raise DatasetError(f"Say which split of {stored.name} is meant: {some(stored.splits, 9)}.")
