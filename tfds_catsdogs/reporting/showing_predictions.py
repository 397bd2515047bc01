"""What `show` draws when it is given predictions."""

import functools
import itertools
import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.adapter.described import Legend
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.imaging.decoding import decode
from tfds_catsdogs.layouts.stated.loading import TARGETS
from tfds_catsdogs.loading.unlabelled_source import UnlabelledSource
from tfds_catsdogs.model.tasks.task import Targets, Task
from tfds_catsdogs.reporting import viewing
from tfds_catsdogs.reporting.drawing import SIDE, Tile
from tfds_catsdogs.reporting.mistakes import Painter
from tfds_catsdogs.reporting.viewing import Viewed
from tfds_catsdogs.scoring import model_outputs
from tfds_catsdogs.scoring.guesses import Guess, Kind, kind_of
from tfds_catsdogs.scoring.model_outputs import OutputReader
from tfds_catsdogs.scoring.pairing import Pairing
from tfds_catsdogs.scoring.predicted_rows import RowReader
from tfds_catsdogs.scoring.verdicts import Judge, Truth, checked_min_score, part_of


def of_pairing(pairing: Pairing, rows: Container[int], count: int) -> list[list[Tile]]:
    """On the stored images."""
    stored = pairing.stored
    every = zip(viewing.of_stored(stored, pairing.inputs.split), pairing.pairs, strict=True)
    cases = (
        (viewed, guess or Guess(), truth)
        for row, (viewed, (guess, truth)) in enumerate(every)
        if row in rows
    )
    return Painter(pairing.names, stored.manifest.target_names).worst(pairing.judge, cases, count)


def of_output(
    output: Any,
    shown: Iterable[tuple[int, Viewed]],
    painter: Painter,
    legend: Legend | None,
    *,
    count: int,
    min_score: float | None,
) -> list[list[Tile]]:
    """On what the model saw. `shown` has the rows of the output that are wanted, in order."""
    rest = iter(shown)
    if not (first := next(rest, None)):
        return []
    task = first[1].task
    kind, size = _kind(output, task, painter, legend), legend.size if legend else None
    if kind == "objects" and not legend:
        raise DatasetError(
            "Predicted boxes need the dataset that the model read, which knows their size and "
            "format: show(dataset, predictions=...)."
        )
    class_count = len(painter.class_names) or (kind == "mask" and max(2, output.shape[-1]))
    reader = OutputReader(kind, 0 if kind == "target" else class_count, size)
    if legend:
        reader.box_format = legend.reading.box_format
        reader.channels_first = legend.reading.channels_first
    guesses = enumerate(reader.guesses(model_outputs.in_batches(output)))

    def cases() -> Iterator[tuple[Viewed, Guess, Truth]]:
        for row, viewed in itertools.chain([first], rest):
            guess = next(one for number, one in guesses if number == row)
            yield viewed, guess, Truth(viewed.targets(), size or (1, 1))

    head = next(every := cases())
    part = part_of(head[1], task.part_columns if task else ())
    judge = Judge(kind, class_count, checked_min_score(min_score, kind), part, has_truth=bool(task))
    return painter.worst(judge, itertools.chain([head], every), count)


def _kind(output: Any, task: Task | None, painter: Painter, legend: Legend | None) -> Kind:
    if not isinstance(output, np.ndarray):
        return "objects"
    if output.ndim > 2:
        return "mask"
    if (task and not task.has_classes) or not painter.class_names:
        return "target"
    has_several = output[0].size > 1 or len(painter.class_names) == 1
    if not task and legend and legend.label_mode:
        return kind_of(legend.label_mode) if has_several else "label"
    return "labels" if task and not task.has_one_label and has_several else "label"


def of_rows(
    rows: Sequence[Mapping[str, Any]], count: int, min_score: float | None
) -> list[list[Tile]]:
    """On the images that they name or hold. Of those with a score, the least sure come first."""
    kind: Any = next((key for key in TARGETS if key in rows[0]), None)
    if not kind:
        raise DatasetError("These rows have no label, target, mask or objects to draw.")
    rows = sorted(rows, key=lambda row: row.get("score") or 1)[:count]
    reader = RowReader(rows, kind, None, min_score)
    source = UnlabelledSource(list(map(_image_of, rows)), {"on_error": "raise"}, None)
    names = reader.classes.names
    judge = Judge(kind, len(names), checked_min_score(min_score, kind), has_truth=False)
    guesses = list(reader.guesses(source.original_sizes))
    cases = []
    for number, (row, guess) in enumerate(zip(rows, guesses, strict=True)):
        image = functools.partial(decode, source.image(number), TRUSTED, at_least=(SIDE, SIDE))
        viewed = Viewed(str(row.get("file", "")), "", None, lambda: Targets([]), image)
        cases.append((viewed, guess or Guess(), Truth(Targets([]))))
    return Painter(names, ()).worst(judge, cases, count)


def _image_of(row: Mapping[str, Any]) -> object:
    image = row.get("image", row.get("file"))
    if isinstance(image, str | os.PathLike) and not os.path.isfile(os.path.expanduser(image)):
        raise DatasetError(
            f"{image} is no file here. For rows of a built dataset, call show(builder, "
            "predictions=rows); for those of an archive, show(prepare(archive, labels=rows))."
        )
    return image
