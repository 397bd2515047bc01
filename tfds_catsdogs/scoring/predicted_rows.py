"""Reads predictions that come as rows, whether `predict` made them or anything else."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.files import failure_text
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import counted, notice, some, warn
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.stated import values
from tfds_catsdogs.layouts.stated.loading import TARGETS
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.objects import Objects
from tfds_catsdogs.model.samples import VOID, Size
from tfds_catsdogs.model.tasks.task import Task
from tfds_catsdogs.scoring import run_lengths
from tfds_catsdogs.scoring.guesses import (
    Guess,
    Kind,
    by_score,
    is_white_on_black,
    kind_of,
    no_objects,
)
from tfds_catsdogs.scoring.naming import ClassIds, FileNumbers
from tfds_catsdogs.source import stating, text
from tfds_catsdogs.source.rows_file import ANSWER

Row = Mapping[str, Any]
FRAME = "$frame"
"""The key of the size whose pixels a row's places are, if that is not the original's."""
_POSITION = "$position"
_MOST_OUTSIDE = 0.1


@dataclasses.dataclass(frozen=True)
class Predicted:
    rows: Sequence[Row]
    lists_only_finds: bool = False
    """Whether an image without a row is one in which nothing was found."""
    image_count: int | None = None
    """How many images they were made for, where their annotations say so."""

    def files(self) -> list[str | None]:
        given = (row.get("file", row.get("image")) for row in self.rows)
        return [
            text.spelled(one) if isinstance(one, str | int | os.PathLike) else None for one in given
        ]

    def kind(self, task: Task) -> Kind:
        """The first that the task allows."""
        keys = set().union(*self.rows)
        kinds = list(dict.fromkeys(map(kind_of, task.label_modes)))
        if ANSWER in keys or not self.rows or (kinds == ["labels"] and "label" in keys):
            return kinds[0]
        if found := [kind for kind in kinds if kind in keys]:
            return found[0]
        raise DatasetError(
            f"The predicted rows have {some(sorted(map(str, keys & {*TARGETS} or keys)), 8)}, and "
            f"{task.title} needs the key {kinds[0]!r}. Give the dataset that they are for."
        )


def predicted_in(predictions: Any) -> Predicted | None:
    """None for a model's raw output."""
    if isinstance(predictions, Iterator):
        predictions = list(predictions)
    if isinstance(predictions, Mapping):
        is_rows = "file" in predictions or all(map(stating.names_an_image, predictions))
    elif isinstance(predictions, list | tuple) or getattr(predictions, "dtype", int) in ("O", "U"):
        first: object = next(iter(predictions), {})
        if isinstance(first, str):
            return Predicted([{ANSWER: name} for name in predictions])
        is_rows = isinstance(first, Mapping) and "boxes" not in first
    elif getattr(getattr(predictions, "dtype", None), "kind", "") == "U":
        return predicted_in(predictions.tolist())
    else:
        is_rows = any(isinstance(title, str) for title in getattr(predictions, "columns", ()))
    if not is_rows:
        return None
    rows: list[Any] = list(stating.rows_in(predictions))
    if not all(isinstance(row, Mapping) for row in rows):
        raise DatasetError("Each predicted row must be a dict, such as those that predict returns.")
    return Predicted(rows)


def aligned(
    predicted: Predicted, finder: FileNumbers, numbers: Sequence[int], what: str
) -> list[Row | None]:
    """A row for each of the dataset's `numbers`, or None. Without files, they go by order."""
    files, count = predicted.files(), len(numbers)
    places = {number: place for place, number in enumerate(numbers)}
    if predicted.rows and not any(files):
        if len(files) != count:
            raise DatasetError(
                f"There are {len(files):,} predictions without a 'file', and {what} has "
                f"{counted(count, 'image')}. Give each row its file, or one row for each image."
            )
        return list(predicted.rows)
    found: list[Row | None] = [None] * count
    strangers = []
    for position, (row, file) in enumerate(zip(predicted.rows, files, strict=True)):
        fitting = [places[n] for n in finder.candidates(file or "") if n in places]
        if not fitting:
            strangers.append(file)
        elif fitting[1:]:
            raise DatasetError(f"{file} could be in several splits. Name it with its folder.")
        elif (first := found[number := fitting[0]]) is None:
            found[number] = {**row, _POSITION: position} if "objects" in row else row
        elif predicted.lists_only_finds:
            found[number] = {**first, "objects": [*first["objects"], *row["objects"]]}
        else:
            raise DatasetError(
                f"Several predictions are for {file}. Give one row for each image, and name each "
                "file with its folder."
            )
    if strangers and len(strangers) == len(files):
        raise DatasetError(
            f"No predicted file, such as {some(strangers, 2)}, is in {what}. Give the split that "
            "they are for."
        )
    if predicted.image_count is not None and predicted.image_count < len(found):
        warn(
            f"The annotations list {counted(predicted.image_count, 'image')}, but {what} has "
            f"{len(found):,}, so every object in the others counts as missed. If the results are "
            "for a slice, give it as split=."
        )
    if strangers:
        say = warn if predicted.lists_only_finds else notice
        say(
            f"Left out {counted(len(strangers), 'prediction')} for files that are not in {what}, "
            f"such as {strangers[0]}."
        )
    return [row or {"objects": []} for row in found] if predicted.lists_only_finds else found


class RowReader:
    def __init__(
        self,
        rows: Sequence[Row | None],
        kind: Kind,
        names: Sequence[str] | None,
        min_score: float | None,
    ) -> None:
        """`names` are the dataset's classes or targets. Without a dataset, the rows' own hold."""
        self._rows, self._kind, self._own_names = rows, kind, names or ()
        self._uses_tag_scores = min_score is not None
        self._columns: set[str] = set()
        self._are_fractions, self._top_score = True, 0.0
        self._stretched = self._outside = self._object_count = 0
        named: dict[object, None] = {}
        for row in filter(None, rows):
            try:
                named.update(dict.fromkeys(self._classes_in(row)))
            except (KeyError, TypeError, AttributeError) as error:
                raise self._unreadable(row, error) from None
        spelled = {value: text.spelled(value) for value in named}
        if names is None:
            names = list(dict.fromkeys(spelled.values()))
        self.classes = ClassIds(names, spelled.values(), may_be_ids=True)
        self._ids = {value: self.classes.of[name] for value, name in spelled.items()}

    def _value(self, row: Row) -> Any:
        value = row.get(self._kind, row.get(ANSWER))
        if self._kind == "labels":
            value = row.get("label") if value is None else value
            return [value] if isinstance(value, str | int) else value
        return None if isinstance(value, float) and value != value else value

    def _classes_in(self, row: Row) -> Sequence[object]:
        if (value := self._value(row)) is None or self._kind == "target":
            return ()
        if self._kind == "label":
            return (value,)
        if self._kind == "labels":
            return [*value, *(row.get("scores") or ())]
        if self._kind == "mask":
            return row.get("class_names") or ()
        self._columns.update(*value)
        return [one["label"] for one in value]

    def _unreadable(self, row: Row, error: Exception) -> DatasetError:
        cause = f"{error} is missing" if isinstance(error, KeyError) else failure_text(error)
        return DatasetError(
            f"The {self._kind!r} predicted for {row.get('file', 'an image')} cannot be read: "
            f"{cause}. Give rows like those of predict."
        )

    def guesses(self, sizes: Sequence[Size]) -> Iterator[Guess | None]:
        """`sizes` are those of the original images. Only masks and objects need them."""
        for number, row in enumerate(self._rows):
            if row is None or (value := self._value(row)) is None:
                yield None
                continue
            try:
                guess = self._guess(row, value, sizes[number] if sizes else (1, 1))
            except (Fault, KeyError, TypeError, ValueError, IndexError, OSError) as error:
                raise self._unreadable(row, error) from None
            yield guess
        if self._columns and self._are_fractions:
            warn("Every predicted box lies within one pixel. Give pixels, and not fractions.")
        if self._outside > _MOST_OUTSIDE * self._object_count:
            warn(
                f"{self._outside:,} of {self._object_count:,} predicted objects lie outside their "
                "image, so they are probably in the pixels of another size. Give the original's, "
                "or for COCO results give annotations=."
            )
        if self._top_score > 1:
            warn(f"The scores go up to {self._top_score:g}, and min_score needs them in 0..1.")
        if self._stretched:
            warn(
                f"{counted(self._stretched, 'predicted mask')} had another shape than the image, "
                "and were resized to it without keeping the aspect ratio. If the model saw padding "
                "or a crop, use predict."
            )

    def _guess(self, row: Row, value: Any, size: Size) -> Guess:
        if self._kind == "label":
            score = row.get("score")
            return Guess(self._ids[value], None if score is None else text.number(score))
        if self._kind == "labels":
            return Guess(shares=self._tags(value, row.get("scores") or {}))
        if self._kind == "target":
            return Guess(numbers=self._numbers(value, row.get("target_names") or ()))
        if self._kind == "mask":
            return Guess(mask=self._class_mask(value, row.get("class_names"), size))
        found = self._objects(value, row.get(FRAME) or size) if len(value) else no_objects()
        return Guess(objects=found, position=row.get(_POSITION, 0))

    def _tags(self, tags: Sequence[object], scores: Mapping[str, float]) -> np.ndarray:
        """The stated tags hold, whatever threshold chose them, unless the call gives another."""
        shares, stated = np.zeros((2, len(self.classes.names)))
        shares[[self._ids[name] for name in scores]] = list(scores.values())
        stated[[self._ids[name] for name in tags]] = 1
        agree = np.array_equal(shares.round(), stated)
        return shares if scores and (agree or self._uses_tag_scores) else stated

    def _numbers(self, value: Any, titles: Sequence[str]) -> Sequence[float]:
        numbers, wanted = values.numbers_of(np.ravel(value).tolist()), self._own_names
        if len(numbers) > 1 and titles and wanted:
            by_title = dict(zip(titles, numbers, strict=True))
            return [by_title[title] for title in wanted]
        return numbers

    def _class_mask(self, value: Any, names: Sequence[str] | None, size: Size) -> np.ndarray:
        ids = _pixels(value)
        self._stretched += abs(ids.shape[0] * size[1] - ids.shape[1] * size[0]) > sum(size)
        own = [self._ids[name] for name in names] if names else range(len(self._own_names) or VOID)
        table = {VOID: VOID} | dict(enumerate(own))
        present = masks.values_in(ids)
        if not names and is_white_on_black(present, len(own)):
            table[VOID] = 1
        if odd := [one for one in present if one not in table]:
            raise ValueError(f"it holds {odd[0]}, and the class ids go from 0 to {len(own) - 1}")
        return masks.renumbered(ids, {one: table[one] for one in present})

    def _objects(self, listed: Sequence[Row], size: Size) -> Objects:
        sides, count = np.array(size[::-1], float), len(listed)
        found = {
            "labels": np.array([self._ids[one["label"]] for one in listed]),
            "scores": np.array([one.get("score", 1) for one in listed], float),
        }
        if self._columns & {"mask", "polygons"}:
            found["masks"] = objects.boxed(_object_mask(one, size) for one in listed)
        if "keypoints" in self._columns:
            points = np.array([one["keypoints"] for one in listed], float)
            points = points.reshape(count, -1, 3) if points.ndim == 2 else points
            seen = np.full((*points.shape[:2], 1), 2)
            found["keypoints"] = np.concatenate([points[..., :2] / sides, seen], -1)
        if "corners" in self._columns:
            corners = np.array([one["corners"] for one in listed], float)
            found["corners"] = corners.reshape(count, 4, 2) / sides
        if all("xyxy" in one for one in listed) or len(found) == 2:
            pixels = np.array([one["xyxy"] for one in listed], float).reshape(count, 4)
            found["boxes"] = pixels / np.tile(sides, 2)
        else:
            found["boxes"] = _hulls(found)
        if not all(np.isfinite(one).all() for key, one in found.items() if key != "masks"):
            raise ValueError("a place or score is not a number")
        if (found["boxes"][:, 2:] < found["boxes"][:, :2]).any():
            raise ValueError("a box is not (left, top, right, bottom)")
        self._are_fractions &= bool((found["boxes"] * np.tile(sides, 2)).max() <= 1.5)
        centres = (found["boxes"][:, :2] + found["boxes"][:, 2:]) / 2
        self._outside += int((centres > 1).any(1).sum())
        self._object_count += count
        self._top_score = max(self._top_score, found["scores"].max())
        return by_score(found)


def _hulls(found: Objects) -> np.ndarray:
    if "masks" in found:
        return np.stack(list(map(run_lengths.relative_box, found["masks"])))
    points = found["corners" if "corners" in found else "keypoints"][..., :2]
    return np.concatenate([points.min(1), points.max(1)], 1)


def _object_mask(given: Row, size: Size) -> run_lengths.Runs:
    mask = given.get("mask")
    if isinstance(mask, Mapping):
        return run_lengths.stated(mask)
    if mask is not None:
        return run_lengths.encoded(_pixels(mask))
    polygons = [np.asarray(part).tolist() for part in given["polygons"]]
    return run_lengths.encoded(masks.filled(values.rings_of(polygons), size))


def _pixels(value: Any) -> np.ndarray:
    if isinstance(value, str | os.PathLike):
        with open(value, "rb") as file:
            return masks.read_ids(file.read(), Limits())
    ids = np.asarray(value)
    ids = ids[..., 0] if ids.shape[2:] == (1,) else ids
    if ids.ndim != 2 or not ids.size or (ids.dtype.kind == "f" and (ids % 1).any()):
        raise ValueError("a mask is not (height, width) class ids; take the argmax of scores")
    return ids if ids.dtype == np.uint8 else ids.astype(np.int64)
