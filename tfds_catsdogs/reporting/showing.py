"""`show`."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from tfds_catsdogs.adapter.described import Described, Legend, lender
from tfds_catsdogs.adapter.numpy_front import numpy_batches
from tfds_catsdogs.base.choices import nearest_hint
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.build.fixes.matching import Names
from tfds_catsdogs.loading.learnt import Learnt
from tfds_catsdogs.loading.unlabelled_source import UnlabelledSource
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.preparing import open_dataset
from tfds_catsdogs.reporting import drawing, viewing
from tfds_catsdogs.reporting.mistakes import Painter
from tfds_catsdogs.reporting.showing_predictions import of_output, of_pairing, of_rows
from tfds_catsdogs.reporting.viewing import Viewed
from tfds_catsdogs.scoring.inputs import refuse_split
from tfds_catsdogs.scoring.model_outputs import as_arrays, length_of
from tfds_catsdogs.scoring.pairing import paired
from tfds_catsdogs.scoring.predicted_rows import predicted_in
from tfds_catsdogs.scoring.running import require_length
from tfds_catsdogs.store.dataset import Split, StoredDataset
from tfds_catsdogs.store.rows import names_and_classes

Several = str | os.PathLike[str] | Sequence[str] | None
_BATCH = 32
_MOST_BATCHES = 100


@spelled_out
def show(
    data: object = None,
    split: Split | None = None,
    *,
    classes: Several = None,
    files: Several = None,
    predictions: object = None,
    min_score: float | None = None,
    count: int = 12,
    like: object = None,
    **options: Unpack[OpenOptions],
) -> Image.Image:
    """Draws a grid of images with their labels, boxes, masks or keypoints.

    Args:
      data: What to draw. For a builder, a source or the name of a built dataset, the stored images
        are drawn. For a dataset such as that of `keras_dataset`, or one batch of it, the images are
        drawn as the model receives them, with the normalisation undone. It can also be the rows
        that `predict` returned for files or arrays.
      split: The split to draw, if `data` is a builder or a source. Default: all splits, or with
        `predictions` the split that they are for.
      classes: Draw only images that have one of these classes.
      files: Draw only these files, folders or patterns, such as `"cat/1*"`.
      predictions: Predictions to draw, in any form that `evaluate` accepts. The worst mistakes come
        first. If the images have no labels, the least confident predictions come first.
      min_score: The confidence at which a predicted object, or a label in a multi-label task, is
        drawn. Default: 0.5.
      count: The largest number of images to draw.
      like: If `data` is a batch, the dataset that it came from. Default: the most recent dataset
        that yields such batches. With `predictions` and a builder, it is the dataset that the model
        was trained on, as in `evaluate`.
      **options

    Returns:
      A Pillow image. A notebook displays it, and its `save(path)` writes it to a file.

    Example:
      >>> show("pets/", "test", classes="cat").save("cats.png")
    """
    if not isinstance(count, int) or count < 1:
        raise DatasetError(f"count={count!r} is not valid. Give 1 or more.")
    choice = Choice(_listed(classes), _listed(files), count, min_score)
    return drawing.grid(_tiles(data, split, choice, predictions, like, options))


def _listed(given: Several) -> list[str]:
    if given is None:
        return []
    return [os.fspath(given)] if isinstance(given, str | os.PathLike) else list(map(str, given))


@dataclasses.dataclass(frozen=True)
class Choice:
    classes: Sequence[str] = ()
    files: Sequence[str] = ()
    count: int = 12
    min_score: float | None = None

    def among(self, listed: Sequence[tuple[str, list[str]]], known: Sequence[str]) -> list[int]:
        """The rows that it leaves. A file may go by the end of its name."""
        for name in set(self.classes) - set(known):
            raise DatasetError(f"There is no class {name!r}. {nearest_hint(name, known)}")
        every, named = Names(name for name, _ in listed) if self.files else Names([]), set()
        for file in self.files:
            if not (found := every.matching(file) or every.matching(f"**/{file}")):
                raise DatasetError(
                    f"No image is called {file}. The nearest is {every.nearest(file)}."
                )
            named.update(found)
        return [
            row
            for row, (name, classes) in enumerate(listed)
            if (name in named or not self.files)
            and (not self.classes or not set(self.classes).isdisjoint(classes))
        ]


def _tiles(
    data: Any,
    split: Split | None,
    choice: Choice,
    predictions: Any,
    like: object,
    options: OpenOptions,
) -> list[drawing.Tile]:
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(data, list) and isinstance(first, Mapping) and predictions is None:
        return _row_tiles(data, choice)
    if predictions is None and choice.min_score is not None:
        raise DatasetError("min_score chooses among predictions. Give those, or leave it out.")
    is_stored = isinstance(first, str | os.PathLike | tfds.core.DatasetBuilder | None)
    if not is_stored:
        refuse_split(split)
    rows = None if predictions is None else predicted_in(predictions)
    if (
        rows
        and isinstance(data, Described)
        and isinstance(data._pipeline.decoded.stored, UnlabelledSource)
    ):
        return _row_tiles(rows.rows, choice)
    is_placed = rows or callable(predictions) or isinstance(predictions, str | os.PathLike)
    if is_placed or (is_stored and like is not None and predictions is not None):
        given = rows.rows if rows else predictions
        return _paired_tiles(data, split, choice, given, {**options, "like": like})
    output = None if predictions is None else as_arrays(predictions)
    if is_stored:
        stored = open_dataset(data, options)
        if output is None:
            return stored_tiles(stored, split, choice)
        return _stretched_tiles(stored, split, choice, output)
    if isinstance(data, Described):
        return _dataset_tiles(data, choice, output)
    if isinstance(like, str | os.PathLike):  # Any image will do to learn what its batches mean.
        like = numpy_batches(np.zeros((8, 8, 3), np.uint8), labels=None, like=like)
    return _batch_tiles(data, choice, output, None if like is None else lender(like)._legend)


def _first(painter: Painter, viewed: Iterable[Viewed], count: int) -> list[drawing.Tile]:
    return _some([[painter.tile(one)] for one in itertools.islice(viewed, count)])


def _some(groups: Iterable[list[drawing.Tile]]) -> list[drawing.Tile]:
    if not (tiles := list(itertools.chain.from_iterable(groups))):
        raise DatasetError("No image is left to show. Choose another split, class or file.")
    return tiles


def stored_tiles(stored: StoredDataset, split: Split | None, choice: Choice) -> list[drawing.Tile]:
    splits = stored.splits if split is None else [stored.checked_split(split)]
    if not (choice.classes or choice.files):
        return _some([drawing.sample_tiles(stored, choice.count, splits)])
    chosen = (viewed for _, viewed in _chosen(stored, splits, choice))
    return _first(Painter(stored.class_names, stored.manifest.target_names), chosen, choice.count)


def _chosen(
    stored: StoredDataset, splits: Sequence[Split], choice: Choice
) -> Iterator[tuple[int, Viewed]]:
    listed = [row for one in splits for row in names_and_classes(stored, one)]
    rows = set(choice.among(listed, stored.class_names))
    every = itertools.chain.from_iterable(viewing.of_stored(stored, one) for one in splits)
    return itertools.islice((pair for pair in enumerate(every) if pair[0] in rows), len(rows))


def _stretched_tiles(
    stored: StoredDataset, split: Split | None, choice: Choice, output: Any
) -> list[drawing.Tile]:
    """Of a model's output, where nothing says how the model read the images."""
    splits, length = (
        stored.splits if split is None else [stored.checked_split(split)],
        length_of(output),
    )
    fitting = [one for one in splits if stored.count(one) == length]
    if split is None and len(fitting) != 1:
        sizes = some(f"{one} has {stored.count(one):,}" for one in splits)
        raise DatasetError(f"Say which split the {length:,} predictions are for: {sizes}.")
    require_length(length, stored.count((splits := fitting or splits)[0]))
    is_mask = getattr(output, "ndim", 0) > 2
    painter = Painter(Learnt.of(stored).output_names(is_mask), stored.manifest.target_names)
    return _output_tiles(output, _chosen(stored, splits, choice), painter, None, choice)


def _output_tiles(
    output: Any,
    shown: Iterable[tuple[int, Viewed]],
    painter: Painter,
    legend: Legend | None,
    choice: Choice,
) -> list[drawing.Tile]:
    return _some(
        of_output(output, shown, painter, legend, count=choice.count, min_score=choice.min_score)
    )


def _paired_tiles(
    data: object,
    split: Split | None,
    choice: Choice,
    predictions: object,
    options: Mapping[str, Any],
) -> list[drawing.Tile]:
    pairing = paired(data, predictions, split, options, min_score=choice.min_score)
    listed = names_and_classes(pairing.stored, pairing.inputs.split)
    return _some(of_pairing(pairing, set(choice.among(listed, pairing.names)), choice.count))


def _row_tiles(rows: Sequence[Mapping[str, Any]], choice: Choice) -> list[drawing.Tile]:
    listed = []
    for row in rows:
        labels = [row.get("label"), *(row.get("labels") or ())]
        labels += [one.get("label") for one in row.get("objects") or ()]
        listed.append((str(row.get("file", "")), [str(one) for one in labels if one is not None]))
    known = sorted({name for _, classes in listed for name in classes})
    chosen = [rows[number] for number in choice.among(listed, known)]
    return _some(of_rows(chosen, choice.count, choice.min_score) if chosen else [])


def _dataset_tiles(data: Described, choice: Choice, output: Any) -> list[drawing.Tile]:
    pipeline, painter = data._pipeline, Painter(data.class_names, data.target_names)
    rows, random = choice.among(pipeline.listed(), data.class_names), np.random.default_rng()

    def viewed(rows: Sequence[int]) -> Iterator[Viewed]:
        for part in (rows[at : at + _BATCH] for at in range(0, len(rows), _BATCH)):
            epoch, examples = pipeline.seeds.epoch(int(random.integers(1 << 40))), np.array(part)
            batch = pipeline.finished(pipeline.parts(epoch, examples, examples))
            yield from viewing.of_batch(
                batch, data._legend, [pipeline.listed()[r][0] for r in part]
            )

    if output is None:
        if pipeline.loader.sampler.is_shuffled:
            random.shuffle(rows)
        return _first(painter, viewed(rows[: choice.count]), choice.count)
    require_length(length := length_of(output), len(data.file_paths))
    rows = [row for row in rows if row < length]
    return _output_tiles(
        output, zip(rows, viewed(rows), strict=True), painter, data._legend, choice
    )


def _batch_tiles(
    data: Any, choice: Choice, output: Any, legend: Legend | None
) -> list[drawing.Tile]:
    """A batch, or a dataset that steps of the user's have made of ours."""
    is_one = isinstance(data, tuple | list | dict) or hasattr(data, "shape")
    if not (is_one or isinstance(data, Iterable)):
        raise DatasetError(
            f"show cannot draw a {type(data).__name__}. Give a builder or a dataset."
        )
    batches = iter([tuple(data) if isinstance(data, list) else data] if is_one else data)
    first = next(batches, None)
    legend = legend or viewing.legend_for(*viewing.parts_of(first)[:2])
    painter = Painter(legend.class_names, legend.target_names) if legend else Painter((), ())
    rest = itertools.islice(batches, _MOST_BATCHES if output is None else None)
    every = (v for batch in itertools.chain([first], rest) for v in viewing.of_batch(batch, legend))
    if choice.files and not any(viewing.parts_of(first)[2]):
        raise DatasetError("These batches have no file names. Give what keras_dataset returned.")

    def is_chosen(viewed: Viewed) -> bool:
        classes = set(map(painter.name_of, viewed.targets().labels))
        is_named = any(Names([viewed.name]).matching(f"**/{file}") for file in choice.files)
        has_class = not choice.classes or not classes.isdisjoint(choice.classes)
        return has_class and (is_named or not choice.files)

    if output is None:
        return _first(painter, filter(is_chosen, every), choice.count)
    held = list(itertools.islice(every, length_of(output) + 1))
    require_length(length_of(output), len(held))
    shown = ((row, viewed) for row, viewed in enumerate(held) if is_chosen(viewed))
    return _output_tiles(output, shown, painter, legend, choice)
