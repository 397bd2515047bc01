"""Lines up predictions of any form with the images and classes of a split."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.adapter.folds import pairs as fold_pairs
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted, notice, some, warn
from tfds_catsdogs.loading.classes import void_names
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.model.samples import VOID, Size
from tfds_catsdogs.scoring import (
    model_outputs,
    predicted_rows,
    prediction_files,
    running,
)
from tfds_catsdogs.scoring.guesses import NO_CLASS, Guess, kind_of
from tfds_catsdogs.scoring.inputs import Inputs, held_out_split, inputs_of
from tfds_catsdogs.scoring.naming import ClassIds, FileNumbers
from tfds_catsdogs.scoring.predicted_rows import Predicted, RowReader
from tfds_catsdogs.scoring.truths import truths_of
from tfds_catsdogs.scoring.verdicts import Judge, Truth, checked_min_score, part_of
from tfds_catsdogs.store import rows
from tfds_catsdogs.store.dataset import Split, StoredDataset

# COCO counts this many objects of a class in an image.
_MOST_OBJECTS, _MOST_POSES = 100, 20


class _Given:
    """The predictions. A file can be read only once the dataset is open."""

    def __init__(self, predictions: Any, annotations: Path | None) -> None:
        self._predictions, self._annotations = predictions, annotations
        self._is_file = isinstance(predictions, str | os.PathLike)
        self.model = predictions if callable(predictions) else None
        self.every_row = functools.cache(rows.every_row)
        self.finder = functools.cache(lambda stored: FileNumbers(self.every_row(stored).rows))
        self.rows = functools.cache(self._read_rows)

    def _read_rows(self, stored: StoredDataset) -> Predicted | None:
        if self._is_file:
            index = self.finder(stored).index
            return prediction_files.read(self._predictions, stored, index, self._annotations)
        if self.model or not (found := predicted_rows.predicted_in(self._predictions)):
            return None
        return prediction_files.standardised(
            found, stored, self.finder(stored).index, self._annotations
        )

    @functools.cached_property
    def output(self) -> Any:
        return model_outputs.as_arrays(self._predictions)

    def split(self, stored: StoredDataset) -> str:
        """The one that the predictions are for, by their files or by their number."""
        if self.model:
            return held_out_split(stored)
        predicted, fitting = self.rows(stored), stored.splits
        if predicted and any(files := predicted.files()):
            if not (homes := self.finder(stored).splits_of(filter(None, files))):
                known = some((row.name for row in self.every_row(stored).rows), 2)
                raise DatasetError(
                    f"No predicted file, such as {some(files, 2)}, is in {stored.name}, which has "
                    f"{known}. Give the dataset that they are for."
                )
            fitting = [split for split in fitting if all(split in home for home in homes)]
            if not fitting:
                return held_out_split(stored, [*set().union(*homes)])
            count = len(homes)
            if fitting == ["train"] and (fold := self._fold_of(stored, files)):
                return fold
        else:
            count = len(predicted.rows) if predicted else model_outputs.length_of(self.output)
        fitting = [split for split in fitting if stored.count(split) == count] or fitting
        if len(fitting) > 1:
            sizes = some(f"{split} has {stored.count(split):,}" for split in fitting)
            raise DatasetError(f"Say which split the {count:,} predictions are for: {sizes}.")
        return fitting[0]

    def _fold_of(self, stored: StoredDataset, files: Sequence[str | None]) -> str | None:
        """The held-out fold that has all of them."""
        finder, every = self.finder(stored), self.every_row(stored)
        numbers = {number for file in files for number in finder.candidates(file or "")}
        held_out = (fold for _, fold in fold_pairs(stored.manifest))
        return next(
            (f for f in held_out if numbers <= {*rows.listed_in(stored, f, every).numbers}), None
        )


@dataclasses.dataclass
class Pairing:
    inputs: Inputs
    stored: StoredDataset
    listed: rows.Listed
    names: Sequence[str]
    """The dataset's classes, then any that only the model knows; or a regression's targets."""
    judge: Judge
    pairs: Iterator[tuple[Guess | None, Truth]]
    """For each image. The guess is None where there is no prediction."""


def paired(
    data: object,
    predictions: object,
    split: Split | None,
    options: Mapping[str, Any],
    *,
    min_score: float | None,
    annotations: Path | None = None,
) -> Pairing:
    given = _Given(predictions, annotations)
    inputs = inputs_of(data, split, options, given.split)
    if not isinstance(stored := inputs.stored, StoredDataset):
        raise DatasetError(
            "These images have no labels to compare with. Give a built dataset, or call predict."
        )
    split, listed = inputs.split, rows.listed_in(stored, inputs.split, given.every_row(stored))
    predicted = given.rows(stored)
    kind = predicted.kind(stored.task) if predicted else inputs.kind
    if kind not in map(kind_of, stored.task.label_modes):
        raise DatasetError(
            f"The model predicts {kind!r}, which cannot be compared with the {stored.task.title} "
            f"of {stored.name}. Build it with the model's task."
        )
    least, own = checked_min_score(min_score, kind), Learnt.of(stored)
    names = own.target_names if kind == "target" else own.output_names(kind == "mask")
    void = _void_classes(inputs, names) if kind == "mask" else []
    sizes = rows.original_sizes(stored, split, listed) if kind == "objects" else []
    guesses: Iterator[Guess | None]
    if predicted:
        what = f"{split} of {stored.name}"
        aligned = predicted_rows.aligned(predicted, given.finder(stored), listed.numbers, what)
        reader = RowReader(aligned, kind, names, min_score)
        if unknown := reader.classes.unknown:
            warn(f"The dataset has no class {some(map(repr, unknown))}, so those count as wrong.")
        if kind == "mask":
            sizes = rows.original_sizes(stored, split, listed)
        names, guesses = reader.classes.names, reader.guesses(sizes)
    else:
        frames = rows.stored_sizes(stored, split, listed) if kind == "mask" else sizes
        names, guesses = _of_model(given, inputs, names, frames)
    if void:
        guesses = _without_void(guesses, [names.index(name) for name in void])
    judge = Judge(kind, len(names), least)
    if kind == "objects":
        judge, guesses = _object_judge(judge, guesses, stored, split)
    truths = truths_of(stored, split, listed, kind, sizes, void)
    return Pairing(inputs, stored, listed, names, judge, zip(guesses, truths, strict=True))


def _void_classes(inputs: Inputs, names: Sequence[str]) -> list[str]:
    """An id is the model's, and a name may be one that only the model or the dataset has."""
    given = void_names(inputs.options.get("void_classes"), inputs.class_names, names)
    return [name for name in given if name in names]


def _without_void(guesses: Iterator[Guess | None], void: Sequence[int]) -> Iterator[Guess | None]:
    """To predict such a class is to predict none."""
    for guess in guesses:
        if guess and guess.mask is not None:
            guess.mask = np.where(np.isin(guess.mask, void), np.uint8(VOID), guess.mask)
        yield guess


def _of_model(
    given: _Given, inputs: Inputs, names: Sequence[str], sizes: Sequence[Size]
) -> tuple[Sequence[str], Iterator[Guess]]:
    if given.model:
        guesses = running.of_model(given.model, inputs, sizes)
    else:
        guesses = running.of_outputs(given.output, inputs, sizes)
    known = inputs.learnt.target_names if inputs.kind == "target" else inputs.class_names
    if list(known) == list(names):
        return names, guesses
    if inputs.kind == "target":
        return names, _in_order(guesses, known, names)
    classes = ClassIds(names, known, may_be_ids=False)
    table = np.array([classes.of[name] for name in known])
    if lacking := [name for number, name in enumerate(names) if number not in table]:
        warn(f"The model does not know the class {some(map(repr, lacking))}, and always misses it.")
    if inputs.kind == "mask" and len(classes.names) > VOID:
        raise DatasetError("The model and the dataset have over 255 classes between them.")
    return classes.names, (_renumbered(one, table, len(classes.names)) for one in guesses)


def _in_order(
    guesses: Iterator[Guess], known: Sequence[str], names: Sequence[str]
) -> Iterator[Guess]:
    if len(known) <= 1 and len(names) <= 1:
        return guesses
    if lacking := [name for name in names if name not in known]:
        raise DatasetError(
            f"The model predicts {some(known)}, and not {some(lacking)}. Give the columns the "
            "same names, or choose them with label_column=."
        )
    order = list(map(known.index, names))
    return (Guess(numbers=[one.numbers[n] for n in order]) for one in guesses)


def _renumbered(guess: Guess, table: np.ndarray, count: int) -> Guess:
    if guess.objects:
        guess.objects["labels"] = table[guess.objects["labels"]]
    elif guess.mask is not None:
        guess.mask = np.append(table, [VOID] * 256).astype(np.uint8)[guess.mask]
    elif guess.label != NO_CLASS:
        return Guess(int(table[guess.label]), guess.score)
    else:
        shares = np.zeros(count)
        shares[table] = guess.shares
        guess.shares = shares
    return guess


def _object_judge(
    judge: Judge, guesses: Iterator[Guess | None], stored: StoredDataset, split: Split
) -> tuple[Judge, Iterator[Guess | None]]:
    """The first object that is predicted shows what can be compared."""
    seen, columns, part = [], stored.task.part_columns, "boxes"
    for guess in guesses:
        seen.append(guess)
        if guess and guess.objects and len(guess.objects["labels"]):
            part = part_of(guess, columns)
            for lacking in columns.keys() - {part}:
                notice(f"The predictions have no {lacking}, so their boxes are scored.")
            break
    most = _MOST_POSES if part == "keypoints" else _MOST_OBJECTS
    if (crowded := max(one.max_objects for one in stored.statistics(split))) > most:
        notice(
            f"An image has {counted(crowded, 'object')}, so {2 * crowded:,} predictions of a class "
            f"count in each, and not COCO's {most}."
        )
        most = 2 * crowded
    return dataclasses.replace(judge, part=part, most_objects=most), itertools.chain(seen, guesses)
