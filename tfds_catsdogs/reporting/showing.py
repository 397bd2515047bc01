"""`show`."""

import dataclasses
import heapq
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Unpack

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from tfds_catsdogs.adapter.described import Described, Legend, lender
from tfds_catsdogs.base.choices import nearest_hint
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.build.fixes.matching import Names
from tfds_catsdogs.model.options import OpenOptions
from tfds_catsdogs.model.tasks.task import Targets, Task
from tfds_catsdogs.preparing import open_dataset
from tfds_catsdogs.reporting import drawing, viewing
from tfds_catsdogs.reporting.mistakes import Judge, Verdict
from tfds_catsdogs.reporting.viewing import Viewed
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
    count: int = 12,
    like: object = None,
    **options: Unpack[OpenOptions],
) -> Image.Image:
    """Returns a grid of pictures with their labels, boxes, masks or keypoints, as a Pillow image.

    Args:
      data: A builder, a source or the name of a built dataset, whose stored pictures are drawn; or
        a dataset or a batch, which is drawn as a model gets it, with its normalisation undone.
      split: For a builder. Default: all of them; with `predictions`, the one of their length.
      classes: Only pictures with one of these classes.
      files: Only these file names, folders or patterns such as "cat/1*".
      predictions: What `model.predict` gave for the unshuffled split or dataset. The worst mistakes
        then come first, or without labels the least sure predictions.
      count: The most pictures to draw.
      like: The dataset that a batch came from. Default: the latest that gives such batches.
      **options

    Example:
      >>> show("pets/", "test", classes="cat").save("cats.png")
    """
    if not isinstance(count, int) or count < 1:
        raise DatasetError(f"count={count!r} is not valid. Give 1 or more.")
    choice = Choice(_listed(classes), _listed(files), count)
    legend = None if like is None else lender(like)._legend
    is_path = isinstance(data, str | os.PathLike | tfds.core.DatasetBuilder | None)
    if is_path or (
        isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike)
    ):
        stored = open_dataset(data, options)
        return drawing.grid(stored_tiles(stored, split, choice, predictions, legend))
    if split is not None:
        raise DatasetError("split chooses from a builder. This is one split already; leave it out.")
    if isinstance(data, Described):
        return drawing.grid(_dataset_tiles(data, choice, predictions))
    return drawing.grid(_batch_tiles(data, choice, predictions, legend))


def _listed(given: Several) -> list[str]:
    if given is None:
        return []
    return [os.fspath(given)] if isinstance(given, str | os.PathLike) else list(map(str, given))


@dataclasses.dataclass(frozen=True)
class Choice:
    classes: Sequence[str] = ()
    files: Sequence[str] = ()
    count: int = 12

    def among(self, listed: Sequence[tuple[str, list[str]]], known: Sequence[str]) -> list[int]:
        """The rows that it leaves. A file may go by the end of its name."""
        for name in set(self.classes) - set(known):
            raise DatasetError(f"There is no class {name!r}. {nearest_hint(name, known)}")
        every, named = Names(name for name, _ in listed) if self.files else Names([]), set()
        for file in self.files:
            if not (found := every.matching(file) or every.matching(f"**/{file}")):
                raise DatasetError(
                    f"No picture is called {file}. The nearest is {every.nearest(file)}."
                )
            named.update(found)
        return [
            row
            for row, (name, classes) in enumerate(listed)
            if (name in named or not self.files)
            and (not self.classes or not set(self.classes).isdisjoint(classes))
        ]


@dataclasses.dataclass(frozen=True)
class _Painter:
    class_names: Sequence[str]
    target_names: Sequence[str]

    def name_of(self, label: int) -> str:
        return self.class_names[label] if 0 <= label < len(self.class_names) else str(label)

    def _drawn(self, viewed: Viewed, task: Task | None, targets: Targets) -> Image.Image:
        names = list(map(self.name_of, range(max(targets.labels, default=0) + 1)))
        return drawing.drawn(viewed.image(), task, targets, names)

    def tiles(self, viewed: Viewed, verdict: Verdict | None = None) -> list[drawing.Tile]:
        targets, task = viewed.targets(), viewed.task
        title = drawing.words_for(task, targets, self.name_of, self.target_names) if task else ""
        detail = " · ".join(filter(None, [viewed.split, viewed.name]))
        if verdict and verdict.drawn:
            guess = drawing.Tile(self._drawn(viewed, *verdict.drawn), verdict.words, detail)
            return [*(self.tiles(viewed) if task else []), guess]
        if verdict:
            title = f"{title}; {verdict.words}" if title else verdict.words
        return [drawing.Tile(self._drawn(viewed, task, targets), title, detail)]

    def first(self, viewed: Iterable[Viewed], count: int) -> list[drawing.Tile]:
        return _some([tile for one in itertools.islice(viewed, count) for tile in self.tiles(one)])

    def judge(self, predictions: object, legend: Legend | None) -> Judge:
        return Judge(predictions, self.name_of, len(self.class_names), legend)

    def worst(
        self, judge: Judge, rows: Iterable[tuple[int, Viewed]], count: int
    ) -> list[drawing.Tile]:
        judged = ((viewed, judge(row, viewed)) for row, viewed in rows)
        worst = heapq.nlargest(count, judged, key=lambda pair: pair[1].badness)
        return _some([tile for pair in worst for tile in self.tiles(*pair)])


def _some(tiles: list[drawing.Tile]) -> list[drawing.Tile]:
    if not tiles:
        raise DatasetError("No picture is left to show. Choose another split, class or file.")
    return tiles


def _require_length(judge: Judge, count: int) -> None:
    if len(judge) != count:
        raise DatasetError(
            f"There are {len(judge):,} predictions for {count:,} pictures. Predict on the whole of "
            "this split or dataset, unshuffled."
        )


def stored_tiles(
    stored: StoredDataset,
    split: Split | None,
    choice: Choice,
    predictions: object = None,
    legend: Legend | None = None,
) -> list[drawing.Tile]:
    painter = _Painter(stored.class_names, stored.manifest.target_names)
    splits = stored.splits if split is None else [stored.checked_split(split)]
    if predictions is None and not (choice.classes or choice.files):
        return _some(drawing.sample_tiles(stored, choice.count, splits))
    judge = None if predictions is None else painter.judge(predictions, legend)
    if judge is not None:
        fitting = [one for one in splits if stored.count(one) == len(judge)]
        if split is None and len(fitting) != 1:
            sizes = some(f"{one} has {stored.count(one):,}" for one in splits)
            raise DatasetError(f"Say which split the {len(judge):,} predictions are for: {sizes}.")
        _require_length(judge, stored.count((splits := fitting or splits)[0]))
    listed = [row for one in splits for row in names_and_classes(stored, one)]
    rows = set(choice.among(listed, stored.class_names))
    every = itertools.chain.from_iterable(viewing.of_stored(stored, one) for one in splits)
    chosen = ((row, viewed) for row, viewed in enumerate(every) if row in rows)
    if judge is not None:
        return painter.worst(judge, chosen, choice.count)
    return painter.first((viewed for _, viewed in chosen), min(choice.count, len(rows)))


def _dataset_tiles(data: Described, choice: Choice, predictions: object) -> list[drawing.Tile]:
    pipeline, painter = data._pipeline, _Painter(data.class_names, data.target_names)
    rows, random = choice.among(pipeline.listed(), data.class_names), np.random.default_rng()

    def viewed(rows: Sequence[int]) -> Iterator[Viewed]:
        for part in (rows[at : at + _BATCH] for at in range(0, len(rows), _BATCH)):
            epoch, examples = pipeline.seeds.epoch(int(random.integers(1 << 40))), np.array(part)
            batch = pipeline.finished(pipeline.parts(epoch, examples, examples))
            yield from viewing.of_batch(
                batch, data._legend, [pipeline.listed()[r][0] for r in part]
            )

    if predictions is None:
        if pipeline.loader.sampler.is_shuffled:
            random.shuffle(rows)
        return painter.first(viewed(rows[: choice.count]), choice.count)
    judge = painter.judge(predictions, data._legend)
    _require_length(judge, len(data.file_paths))
    rows = [row for row in rows if row < len(judge)]
    return painter.worst(judge, zip(rows, viewed(rows), strict=True), choice.count)


def _batch_tiles(
    data: Any, choice: Choice, predictions: object, legend: Legend | None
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
    painter = _Painter(legend.class_names, legend.target_names) if legend else _Painter((), ())
    rest = itertools.islice(batches, _MOST_BATCHES if predictions is None else None)
    every = (v for batch in itertools.chain([first], rest) for v in viewing.of_batch(batch, legend))
    if choice.files and not any(viewing.parts_of(first)[2]):
        raise DatasetError("These batches have no file names. Give what keras_dataset returned.")

    def is_chosen(viewed: Viewed) -> bool:
        classes = set(map(painter.name_of, viewed.targets().labels))
        is_named = any(Names([viewed.name]).matching(f"**/{file}") for file in choice.files)
        has_class = not choice.classes or not classes.isdisjoint(choice.classes)
        return has_class and (is_named or not choice.files)

    if predictions is None:
        return painter.first(filter(is_chosen, every), choice.count)
    judge = painter.judge(predictions, legend)
    held = list(itertools.islice(every, len(judge) + 1))
    _require_length(judge, len(held))
    return painter.worst(judge, ((n, v) for n, v in enumerate(held) if is_chosen(v)), choice.count)
