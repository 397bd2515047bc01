"""Finds the predictions among the columns of a CSV or a DataFrame."""

import itertools
import math
import pathlib
import re
from collections.abc import Iterator, Sequence

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.messages import notice, some
from tfds_catsdogs.imaging.in_memory import is_image
from tfds_catsdogs.layouts.annotations import tfcsv
from tfds_catsdogs.layouts.stated.loading import KEYS
from tfds_catsdogs.layouts.tables import columns, finding
from tfds_catsdogs.scoring.guesses import USUAL_MIN_SCORE, kind_of
from tfds_catsdogs.scoring.predicted_rows import Predicted, Row
from tfds_catsdogs.source import text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.rows_file import ANSWER
from tfds_catsdogs.store.dataset import StoredDataset

_PREDICTED_TITLE = re.compile("y?pred.*|.*(pred|predicted|prediction)|output|yhat")
_TRUE_TITLE = re.compile("y?(true|truth|actual|groundtruth|gt).*")
_SCORE_TITLE = re.compile("(pred|predicted|prediction)?(score|conf|confidence|prob|probability)")
_INDEX_TITLE = re.compile(r"(unnamed\d*|index)?")
_AFFIX = "(pred(icted|iction)?|prob(a|ability)?|p|score|hat)"
_TITLE_AFFIX = re.compile(f"^{_AFFIX}[ _.-]|[ _.-]{_AFFIX}$", re.I)
_BESIDE_THE_ANSWER = ("model_labelled", "scores", "class_names", "target_names")


def of_text(
    content: str, path: pathlib.Path, stored: StoredDataset, index: PictureIndex
) -> Predicted:
    lines, _ = text.table(
        content, str(path), lambda cells: len(cells) > 1 and any(map(index.candidates, cells))
    )
    if not (lines := [line for line in lines if line.cells]):
        raise Fault("it is empty")
    header = lines[0].cells
    if any(map(finding.has_image_suffix, header)):
        header = [f"column {number}" for number in range(1, len(header) + 1)]
    else:
        lines = lines[1:]
    if long := [line.line for line in lines if len(line.cells) > len(header)]:
        raise Fault(f"line {long[0]} has more cells than there are titles (quote commas)")
    return _Table(header, lines, path.parent, stored, index).predicted()


def standardised(predicted: Predicted, stored: StoredDataset, index: PictureIndex) -> Predicted:
    """Rows with other keys than those of the row format are a table, which may hold the truth."""
    keys = list(dict.fromkeys(key for row in predicted.rows for key in row))
    others = [str(key) for key in keys if key not in (*KEYS, *_BESIDE_THE_ANSWER, "score", ANSWER)]
    if "model_labelled" in keys:
        others = [key for key in others if _PREDICTED_TITLE.fullmatch(text.column_key(key))]
    if not others or "objects" in keys or any(is_image(one) for one in predicted.rows[0].values()):
        return predicted
    lines = [
        text.Row(number, [_as_cell(row.get(key)) for key in keys])
        for number, row in enumerate(predicted.rows)
    ]
    try:
        return _Table(list(map(str, keys)), lines, pathlib.Path(), stored, index).predicted()
    except Fault as fault:
        raise DatasetError(
            f"The predictions cannot be read: {fault.cause}. Give the columns file and predicted."
        ) from None


def _as_cell(value: object) -> str:
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if is_missing else text.spelled(value).strip()


class _Table:
    def __init__(
        self,
        header: list[str],
        lines: list[text.Row],
        folder: pathlib.Path,
        stored: StoredDataset,
        index: PictureIndex,
    ) -> None:
        """The paths of masks start at `folder`."""
        self._folder, self._stored, self._header = folder, stored, header
        self._rows = [[*line.cells, *[""] * (len(header) - len(line.cells))] for line in lines]
        column = finding.file_column(header, lines, index)
        is_named = text.column_key(header[column]) in vocabulary.FILE_COLUMNS or any(
            finding.has_image_suffix(cells[column]) or index.candidates(cells[column])
            for cells in self._rows[:100]
        )
        self._file = column if is_named and header[1:] else None
        self._keys = {
            n: text.column_key(title)
            for n, title in enumerate(header)
            if n != self._file and title not in _BESIDE_THE_ANSWER
        }
        self._kind = kind_of(stored.task.label_modes[0])
        # In a regression, a column of that name may well be the prediction.
        scores = [] if self._kind == "target" else self._titled(_SCORE_TITLE)
        self._score = next(iter(scores), None)

    def _titled(self, pattern: re.Pattern[str]) -> list[int]:
        return [number for number, key in self._keys.items() if pattern.fullmatch(key)]

    def predicted(self) -> Predicted:
        has_boxes = {*tfcsv.SIDES} <= set(tfcsv.standard_keys(self._header))
        if self._kind == "objects" and not has_boxes:
            raise Fault(f"boxes need the columns {some(tfcsv.SIDES)}")
        answers = self._boxes() if has_boxes else self._by_class() or self._in_one_column()
        pairs = zip(self._rows, answers, strict=True)
        rows = [
            {"file": None if self._file is None else cells[self._file], **answer}
            for cells, answer in pairs
        ]
        return Predicted(rows, lists_only_finds=has_boxes)

    def _answer_column(self, taken: Sequence[int] = ()) -> int:
        """A table often holds the true labels too, and those must never be scored."""
        true = self._titled(_TRUE_TITLE)
        free = [n for n in self._keys if n not in (*taken, *true, *self._titled(_INDEX_TITLE))]
        others = [n for n in free if n != self._score] or free
        predicted = [n for n in self._titled(_PREDICTED_TITLE) if n in others]
        if len(predicted) > 1:  # An id often stands beside its name.
            named = [n for n in predicted if not all(text.is_number(r[n]) for r in self._rows)]
            predicted = named or predicted
        telling = [n for n in others if not vocabulary.HOUSEKEEPING_COLUMN.fullmatch(self._keys[n])]
        if len(found := predicted or telling or others) != 1:
            titles = some(repr(self._header[n]) for n in found or self._keys)
            raise DatasetError(
                f"It is not clear which column holds the predictions: {titles}. "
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
        titled = {number for number, key in self._keys.items() if not _INDEX_TITLE.fullmatch(key)}
        is_alone = titled <= {*sides, self._score} and not self._stored.class_names[1:]
        column = None if is_alone else self._answer_column(sides)
        for cells in self._rows:
            if not any(cells[side] for side in sides):
                yield {"objects": []}
                continue
            label = self._stored.class_names[0] if column is None else cells[column]
            box = [text.number(cells[side]) for side in sides]
            yield {"objects": [{"label": label, "xyxy": box, **self._scored(cells)}]}

    def _class_in_title(self, column: int) -> str:
        return names.likeness_key(_TITLE_AFFIX.sub("", self._header[column]))

    def _by_class(self) -> list[Row]:
        """Where each class, or each target of a regression, has a column."""
        stored = self._stored
        wanted = list(map(names.likeness_key, stored.class_names or stored.manifest.target_names))
        marked = [n for n in self._keys if _TITLE_AFFIX.search(self._header[n])]
        ids = list(map(str, range(len(wanted))))
        for keys, among in itertools.product((wanted, ids), (marked, self._keys)):
            titles = {self._class_in_title(n): n for n in among}
            if len(keys) > 1 and titles.keys() >= set(keys) and self._kind != "mask":
                found = [titles[key] for key in keys]
                break
        else:
            return []
        rest = self._keys.keys() - {*found, *self._titled(_TRUE_TITLE)}
        alike = [n for n in rest if not {*names.words(self._header[n])}.isdisjoint(wanted)]
        if among is not marked and alike:
            raise DatasetError(
                f"It is not clear whether {self._header[found[0]]!r} or "
                f"{self._header[min(alike)]!r} holds predictions. Begin the titles of those that "
                "do with 'pred_'."
            )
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

    def _refuse_true_labels(self, column: int) -> None:
        """Of two classes, a predicted one has a score from 0.5, or follows from the score."""
        if self._score in (None, column) or column in self._titled(_PREDICTED_TITLE):
            return
        scores = ((cells[column], self._scored(cells).get("score", 1)) for cells in self._rows)
        pairs = {(label, score < USUAL_MIN_SCORE) for label, score in scores}
        labels, sides = ({pair[n] for pair in pairs} for n in range(2))
        if True in sides and not len(pairs) == len(labels) == len(sides):
            raise DatasetError(
                f"The column {self._header[column]!r} seems to hold the true labels, since its "
                "scores do not follow it. Title the column of the predictions 'predicted'."
            )

    def _in_one_column(self) -> Iterator[Row]:
        column, classes = self._answer_column(), self._stored.class_names
        given = {cells[column] for cells in self._rows} - {""}
        are_numbers = all(map(text.is_number, given)) and not given <= set(classes)
        is_share = len(classes) == 2 and are_numbers and any(text.number(n) % 1 for n in given)
        are_logits = is_share and not all(0 <= text.number(cell) <= 1 for cell in given)
        title = self._class_in_title(column)
        of_class = int(is_share and title != names.likeness_key(classes[0]))
        if is_share and self._kind == "label":
            what = "logit" if are_logits else "probability"
            notice(f"Its numbers are read as the {what} of {classes[of_class]}.")
        elif len(classes) == 2 and self._kind == "label":
            self._refuse_true_labels(column)
        for cells in self._rows:
            cell = cells[column]
            if self._kind == "labels":
                yield {"labels": [cell] if cell in classes else _tags_in(cell, classes)}
            elif columns.is_blank(cell) and cell not in classes:
                yield {self._kind: None}
            elif self._kind == "mask":
                yield {"mask": self._folder / cell.replace("\\", "/")}
            elif self._kind == "target":
                parts = cell[1:-1].split(",") if cell.startswith("[") else [cell]
                yield {"target": list(map(text.number, parts))}
            elif is_share:
                share = text.number(cell)
                share = (1 + math.tanh(share / 2)) / 2 if are_logits else share
                yield self._of_numbers([1 - share, share] if of_class else [share, 1 - share])
            else:
                yield {"label": text.number(cell) if are_numbers else cell, **self._scored(cells)}


def _tags_in(cell: str, classes: Sequence[str]) -> list[str]:
    parts = (part.strip(" '\"") for part in re.split("[,;|]", cell.strip("[]")))
    return [tag for part in parts for tag in ([part] if part in classes else part.split())]
