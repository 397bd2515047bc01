"""Reads predictions that another program saved: COCO results, a CSV, or rows as JSON."""

import collections
import json
import pathlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.files import failure_text
from tfds_catsdogs.base.messages import notice, some
from tfds_catsdogs.layouts.annotations import tfcsv
from tfds_catsdogs.layouts.tables import columns, finding
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.scoring.guesses import USUAL_MIN_SCORE, kind_of
from tfds_catsdogs.scoring.predicted_rows import FRAME, Predicted, Row
from tfds_catsdogs.source import text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.store.dataset import StoredDataset

_PREDICTED_TITLE = re.compile("y?pred.*|.*(pred|predicted|prediction)|output|yhat")
_TRUE_TITLE = re.compile("y?(true|truth|actual|groundtruth|gt).*")
_SCORE_TITLE = re.compile("(pred|predicted|prediction)?(score|conf|confidence|prob|probability)")
_TITLE_PREFIX = re.compile(r"^(pred(icted)?|prob(ability)?|p|score)[ _]", re.I)
_COCO_REMEDY = (
    "Give annotations= (--annotations) the COCO file that the results were made for, such as an "
    "export's test/_annotations.coco.json."
)


def read(
    path: Path, stored: StoredDataset, files: Sequence[str], annotations: Path | None
) -> Predicted:
    """`files` names every image of the dataset."""
    content, suffix = _text_of(path), names.suffix(str(path))
    try:
        if suffix not in (".json", ".jsonl"):
            return _Table(content, pathlib.Path(path), stored, PictureIndex(files)).predicted()
        if suffix == ".jsonl":
            entries = [json.loads(line) for _, line in text.lines(content)]
        else:
            entries = json.loads(content)
        if not isinstance(entries, list) or not all(isinstance(one, dict) for one in entries):
            raise Fault("it is no list of COCO results or of rows")
        if entries and "image_id" not in entries[0]:
            return Predicted(entries)
        return _coco(entries, stored, annotations)
    except (Fault, KeyError, TypeError, ValueError, RecursionError) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> DatasetError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else failure_text(error)
    return DatasetError(
        f"{path} cannot be read: {cause}. Give COCO results, or a CSV in UTF-8 with the columns "
        "file and predicted."
    )


def _text_of(path: Path) -> str:
    try:
        return text.unicode_text(pathlib.Path(path).expanduser().read_bytes())
    except (OSError, UnicodeError) as error:
        raise _unreadable(path, error) from None


def _coco(entries: Sequence[Row], stored: StoredDataset, annotations: Path | None) -> Predicted:
    images, classes = _coco_ids(annotations) if annotations else ({}, _numbering(entries, stored))
    found = collections.defaultdict(list)
    for entry in entries:
        if entry["category_id"] not in classes:
            raise DatasetError(
                f"{annotations} has no category {entry['category_id']}. {_COCO_REMEDY}"
            )
        one = {"label": classes[entry["category_id"]], "score": entry["score"]}
        if entry.get("bbox"):
            left, top, width, height = entry["bbox"]
            one["xyxy"] = left, top, left + width, top + height
        if outline := entry.get("segmentation"):
            one["mask" if isinstance(outline, dict) else "polygons"] = outline
        if entry.get("keypoints"):
            one["keypoints"] = entry["keypoints"]
        if entry.get("poly"):
            one["corners"] = entry["poly"]
        found[entry.get("file_name") or entry["image_id"]].append(one)
    by_name = {key: one for one in images.values() for key in (one[0], names.stem(one[0]))}
    rows = []
    for key, objects in sorted(found.items(), key=lambda pair: (isinstance(pair[0], str), pair[0])):
        known = images.get(key) or by_name.get(str(key))
        if not known and not isinstance(key, str):
            raise DatasetError(f"The results name the image {key} only by its id. {_COCO_REMEDY}")
        # Without annotations they come from an export, whose images have the stored size.
        file, frame = known or (key, None if annotations else stored.common_size)
        rows.append({"file": file, "objects": objects, FRAME: frame})
    return Predicted(rows, lists_only_finds=True)


def _coco_ids(path: Path) -> tuple[dict[object, tuple[str, Any]], dict[object, str]]:
    """The name and size of each image, and the name of each class."""
    try:
        document = json.loads(_text_of(path))
        images = {
            one["id"]: (one["file_name"], one.get("width") and (one["height"], one["width"]))
            for one in document["images"]
        }
        return images, {one["id"]: one["name"] for one in document["categories"]}
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        raise DatasetError(f"{path} lists no images and categories. {_COCO_REMEDY}") from None


def _numbering(entries: Sequence[Row], stored: StoredDataset) -> Mapping[object, str]:
    """Trainers that read a YOLO export count its classes from 0 or from 1."""
    used, classes = {entry["category_id"] for entry in entries}, stored.class_names
    starts = [start for start in (0, 1) if used <= set(range(start, start + len(classes)))]
    is_named = all(isinstance(e.get("file_name") or e["image_id"], str) for e in entries)
    if entries and (len(starts) != 1 or not is_named):
        raise DatasetError(f"The results name images or classes only by their ids. {_COCO_REMEDY}")
    if entries:
        notice(
            f"category_id {starts[0]} is read as {classes[0]}, and so on in the dataset's order."
        )
    return dict(enumerate(classes, starts[0]))


class _Table:
    def __init__(
        self, content: str, path: pathlib.Path, stored: StoredDataset, index: PictureIndex
    ) -> None:
        lines, _ = text.table(
            content, str(path), lambda cells: len(cells) > 1 and any(map(index.candidates, cells))
        )
        lines = [line for line in lines if line.cells]
        if not lines:
            raise Fault("it is empty")
        header = lines[0].cells
        if any(map(finding.has_image_suffix, header)):
            header = [f"column {number}" for number in range(1, len(header) + 1)]
        else:
            lines = lines[1:]
        if long := [line.line for line in lines if len(line.cells) > len(header)]:
            raise Fault(f"line {long[0]} has more cells than there are titles (quote commas)")
        self._path, self._stored, self._header = path, stored, header
        self._rows = [[*line.cells, *[""] * (len(header) - len(line.cells))] for line in lines]
        self._file = finding.file_column(header, lines, index)
        self._keys = {
            n: text.column_key(title) for n, title in enumerate(header) if n != self._file
        }
        self._score = next(iter(self._titled(_SCORE_TITLE)), None)
        self._kind = kind_of(stored.task.label_modes[0])

    def _titled(self, pattern: re.Pattern[str]) -> list[int]:
        return [number for number, key in self._keys.items() if pattern.fullmatch(key)]

    def predicted(self) -> Predicted:
        has_boxes = {*tfcsv.SIDES} <= set(tfcsv.standard_keys(self._header))
        if self._kind == "objects" and not has_boxes:
            raise Fault(f"boxes need the columns {some(tfcsv.SIDES)}")
        answers = self._boxes() if has_boxes else self._by_class() or self._in_one_column()
        pairs = zip(self._rows, answers, strict=True)
        rows = [{"file": cells[self._file], **answer} for cells, answer in pairs]
        return Predicted(rows, lists_only_finds=has_boxes)

    def _answer_column(self, taken: Sequence[int] = ()) -> int:
        """A table often holds the true labels too, and those must never be scored."""
        true = self._titled(_TRUE_TITLE)
        free = [n for n in self._keys if n not in (*taken, *true)]
        others = [n for n in free if n != self._score] or free
        predicted = [n for n in self._titled(_PREDICTED_TITLE) if n in others]
        telling = [n for n in others if not vocabulary.HOUSEKEEPING_COLUMN.fullmatch(self._keys[n])]
        if len(found := predicted or telling or others) != 1:
            titles = some(repr(self._header[n]) for n in found or self._keys)
            raise DatasetError(
                f"It is not clear which column of {self._path} holds the predictions: {titles}. "
                "Title that one, and no other, 'predicted'."
            )
        notice(f"Reading the predictions from the column {self._header[found[0]]!r}.")
        return found[0]

    def _scored(self, cells: Sequence[str]) -> dict[str, float]:
        cell = "" if self._score is None else cells[self._score]
        return {"score": text.number(cell)} if cell else {}

    def _boxes(self) -> Iterator[Row]:
        keys = tfcsv.standard_keys(self._header)
        sides = list(map(keys.index, tfcsv.SIDES))
        is_alone = self._keys.keys() <= {*sides, self._score} and not self._stored.class_names[1:]
        column = None if is_alone else self._answer_column(sides)
        for cells in self._rows:
            if not any(cells[side] for side in sides):
                yield {"objects": []}
                continue
            label = self._stored.class_names[0] if column is None else cells[column]
            box = [text.number(cells[side]) for side in sides]
            yield {"objects": [{"label": label, "xyxy": box, **self._scored(cells)}]}

    def _by_class(self) -> list[Row]:
        """Where each class, or each target of a regression, has a column."""
        stored = self._stored
        wanted = stored.class_names or stored.manifest.target_names
        titles = {names.likeness_key(self._header[n]): n for n in self._keys}
        titles |= {
            names.likeness_key(_TITLE_PREFIX.sub("", self._header[n])): n
            for n in self._keys
            if _TITLE_PREFIX.match(self._header[n])
        }
        found = [titles[key] for key in map(names.likeness_key, wanted) if key in titles]
        if not 1 < len(found) == len(wanted) or self._kind == "mask":
            return []
        return [self._of_numbers([text.number(cells[n]) for n in found]) for cells in self._rows]

    def _of_numbers(self, numbers: Sequence[float]) -> Row:
        if self._kind == "target":
            return {"target": numbers}
        scores = dict(zip(self._stored.class_names, numbers, strict=True))
        are_shares = 0 <= min(numbers) <= max(numbers) <= 1
        if self._kind == "label":
            best = max(scores, key=scores.__getitem__)
            return {"label": best, "score": scores[best] if are_shares else None}
        if not are_shares:
            raise Fault("a tag's score lies outside 0..1")
        tags = [name for name, score in scores.items() if score >= USUAL_MIN_SCORE]
        return {"labels": tags, "scores": scores}

    def _in_one_column(self) -> Iterator[Row]:
        column, classes = self._answer_column(), self._stored.class_names
        given = {cells[column] for cells in self._rows} - {""}
        are_numbers = all(map(text.is_number, given)) and not given <= set(classes)
        is_share = len(classes) == 2 and are_numbers and any(text.number(n) % 1 for n in given)
        if is_share and self._kind == "label":
            notice(f"Its numbers are read as the probability of {classes[1]}.")
        for cells in self._rows:
            cell = cells[column]
            if self._kind == "labels":
                yield {"labels": [cell] if cell in classes else _tags_in(cell, classes)}
            elif columns.is_blank(cell) and cell not in classes:
                yield {self._kind: None}
            elif self._kind == "mask":
                yield {"mask": self._path.parent / cell.replace("\\", "/")}
            elif self._kind == "target":
                yield {"target": text.number(cell)}
            elif is_share:
                yield self._of_numbers([1 - text.number(cell), text.number(cell)])
            else:
                yield {"label": text.number(cell) if are_numbers else cell, **self._scored(cells)}


def _tags_in(cell: str, classes: Sequence[str]) -> list[str]:
    parts = (part.strip(" '\"") for part in re.split("[,;|]", cell.strip("[]")))
    return [tag for part in parts for tag in ([part] if part in classes else part.split())]
