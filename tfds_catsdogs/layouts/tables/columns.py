"""Decides what a table's columns mean: classes, tags, numbers, splits or nothing."""

import ast
import dataclasses
import re
from collections.abc import Sequence
from typing import Literal

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.tables.finding import Table, has_box_titles, has_image_suffix
from tfds_catsdogs.model.samples import TaskName
from tfds_catsdogs.source import text
from tfds_catsdogs.source.text import Row

_FLAGS = {"0", "1", "0.0", "1.0", "", "true", "false"}
_GROUPED = re.compile(
    r"-?[1-9]\d{0,2}((,\d{3})+(\.\d+)?|(\.\d{3})+,\d+|(['\u2019\xa0\u202f]\d{3})+([.,]\d+)?)"
)
_FINGERPRINT = re.compile(r"[0-9a-f]{32,}|https?://\S+|\d{4}-\d\d-\d\d.*", re.I)
_FEWEST_TO_JUDGE = 15
_MOSTLY_DISTINCT = 0.6


@dataclasses.dataclass(frozen=True)
class Meaning:
    kind: Literal["class", "tags", "flags", "numbers"]
    columns: list[int]
    separator: str = ""
    """Between tags; `[` for a list in brackets."""

    def labels(self, table: Table, cells: Sequence[str]) -> tuple[str, ...]:
        if self.kind == "flags":
            found = [table.header[n] for n in self.columns if text.flag(cells[n])]
        else:
            found = _parts(cells[self.columns[0]], self.separator)
        return tuple(dict.fromkeys(filter(None, map(names.class_name, found))))

    def numbers(self, cells: Sequence[str]) -> tuple[float, ...]:
        parts = [part for n in self.columns for part in _parts(cells[n], self.separator)]
        return () if all(map(is_blank, parts)) else tuple(map(text.number, parts))


def is_blank(cell: str) -> bool:
    return cell.lower() in vocabulary.BLANK_CELLS


def _parts(cell: str, separator: str) -> list[str]:
    if separator != "[":
        return cell.split(separator) if separator else [cell]
    try:
        listed = ast.literal_eval(cell)  # Only literals; nothing is run.
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        listed = None
    if isinstance(listed, list | tuple | set):
        return list(map(str, listed))
    return [part.strip("'\" ") for part in re.split(r"[,\s]+", cell.strip("[]() "))]


def splits_by_row(table: Table) -> list[str | None] | None:
    """From a column that says so by its title and its cells."""
    column = _split_column(table)
    return (
        None if column is None else [_split_in(table.keys[column], c) for c in table.cells(column)]
    )


def _split_in(key: str, cell: str) -> str | None:
    flag = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
    if key.startswith("is") and cell.lower() in flag:
        split = names.split_named(key[2:])
        return split if flag[cell.lower()] else "test" if split == "train" else "train"
    if key == "partition" and cell in ("0", "1", "2"):
        return names.STANDARD_SPLITS[int(cell)]
    return names.split_named(cell) or vocabulary.OTHER_SPLIT_CELLS.get(cell.lower())


def _split_column(table: Table) -> int | None:
    for column, key in enumerate(table.keys):
        if column != table.file_column and key not in vocabulary.LABEL_COLUMNS:
            found = {_split_in(key, cell) for cell in set(table.cells(column)) - {""}}
            is_titled = key in vocabulary.SPLIT_COLUMNS
            if not is_titled and not all(map(str.isascii, table.cells(column))):
                continue  # In other languages these words are also everyday classes.
            # Under such a title, a value like `unused` does not spoil the others.
            is_clear = None not in found or (is_titled and len(found) > 2)
            if found and is_clear and (is_titled or len(found) > 1):
                return column
    return None


def other_columns(table: Table) -> list[int]:
    """Those that could hold a target."""
    taken = (table.file_column, _split_column(table))
    return [
        n
        for n, key in enumerate(table.keys)
        if n not in taken and key and not key.startswith("unnamed")
    ]


def telling_columns(table: Table) -> list[int]:
    """Without those that describe the file, such as its size or author, or name other images."""
    return [
        n
        for n in other_columns(table)
        if not vocabulary.HOUSEKEEPING_COLUMN.fullmatch(table.keys[n])
        and not all(map(_FINGERPRINT.fullmatch, table.cells(n)[:50]))
        and not all(map(has_image_suffix, table.cells(n)[:50]))
        and not (n == 0 and is_numbered(table))
    ]


def is_numbered(table: Table) -> bool:
    """Whether an untitled first column counts the rows."""
    counts = (list(map(str, range(first, first + len(table.rows)))) for first in (0, 1))
    return not table.is_titled and table.file_column > 0 and table.cells(0) in counts


def titled_label(table: Table) -> int | None:
    others = other_columns(table)
    return next(
        (n for key in vocabulary.LABEL_COLUMNS for n in others if table.keys[n] == key), None
    )


def holds_boxes(table: Table) -> bool:
    if table.is_titled:
        return has_box_titles(table.keys)
    rows = [
        [cell for n, cell in enumerate(row.cells) if n != table.file_column]
        for row in table.rows[:200]
    ]
    numbers = [
        [text.number(p) for c in cells for p in c.split(",") if text.is_number(p)] for cells in rows
    ]
    if not all(len(row) >= 4 for row in numbers) or {n for row in numbers for n in row} <= {
        0,
        1,
        -1,
    }:
        return False
    files = table.cells(table.file_column)
    has_corners = all(row[0] < row[2] and row[1] < row[3] for row in numbers if len(row) <= 6)
    is_ragged = len({len(row) for row in numbers}) > 1
    return len(set(files)) < len(files) or is_ragged or (has_corners and len(numbers[0]) <= 6)


def without_thousands_marks(table: Table, task: TaskName | None) -> Table:
    """`1,250` is over a thousand in a column whose other numbers have no decimal comma."""
    grouped = set()
    for n in other_columns(table):
        cells = [cell for cell in table.cells(n) if not is_blank(cell)]
        marked = set(filter(_GROUPED.fullmatch, cells))
        if not marked or not _may_have_thousands(table.keys[n], cells, task):
            continue
        plain = [cell for cell in cells if cell not in marked]
        are_doubtful = all(re.fullmatch(r"-?\d+,\d{3}", cell) for cell in marked)
        if not are_doubtful or (plain and not any("," in cell for cell in plain)):
            grouped.add(n)
    if not grouped:
        return table
    rows = [
        Row(line, [_ungrouped(cell) if n in grouped else cell for n, cell in enumerate(cells)])
        for line, cells in table.rows
    ]
    return dataclasses.replace(table, rows=rows)


def _may_have_thousands(key: str, cells: Sequence[str], task: TaskName | None) -> bool:
    """Rather than lists of class ids, whose parts mostly stand alone too."""
    if task is not None:
        return task == "regression" and _are_numbers([*map(_ungrouped, cells)])
    if key in (*vocabulary.TAG_COLUMNS, *vocabulary.CLASS_COLUMNS):
        return False
    parts = {part for cell in cells if "," in cell for part in cell.split(",")}
    are_lists = len(parts.intersection(cells)) > 0.5 * len(parts)
    return not are_lists and _are_numbers([*map(_ungrouped, cells)])


def _ungrouped(cell: str) -> str:
    found = _GROUPED.fullmatch(cell)
    if not found:
        return cell
    mark = found[1][0]
    return cell.replace(mark, "").replace(",", ".")


def meaning_of(table: Table, wanted: str | None, task: TaskName | None) -> Meaning:
    columns = _chosen(table, wanted, task)
    cells = [cell for n in columns for cell in table.cells(n)]
    filled = [cell for cell in cells if not is_blank(cell)]
    if len(columns) > 1:
        are_flags = task != "regression" and _FLAGS.issuperset(map(str.lower, cells))
        if not are_flags and not all(map(text.is_number, filled[:1000])):
            raise _unclear(table)
        return Meaning("flags" if are_flags else "numbers", columns)
    if filled and all(cell.startswith("[") and cell.endswith("]") for cell in filled):
        parts = [part for cell in filled[:1000] for part in _parts(cell, "[")]
        are_numbers = task == "regression" or (_are_numbers(parts) and _have_fractions(parts))
        return Meaning("numbers" if are_numbers else "tags", columns, "[")
    if task == "regression" or (
        _are_numbers(filled) and _are_amounts(table, columns[0], filled, task)
    ):
        return Meaning("numbers", columns)
    key = table.keys[columns[0]]
    if _may_have_thousands(key, filled, task) and _have_doubtful_commas(filled):
        raise LayoutError(
            f"{table.path}: the commas in {table.header[columns[0]]!r}, as in {filled[0]}, may "
            "mark thousands or decimals. Save the numbers without thousands separators.",
            [{"task": "multi_label"}],
        )
    is_prose = wanted is None and task is None and _is_prose(key, filled)
    is_caption = is_prose and key in vocabulary.CAPTION_COLUMNS
    if task != "classification" and not is_caption and (mark := _tag_separator(key, set(filled))):
        return Meaning("tags", columns, mark)
    if is_prose:
        raise LayoutError(
            f"{table.path} seems to hold captions or other text, such as {text.brief(filled[0])}, "
            "which no task here stores.",
            [{"label_column": table.header[columns[0]]}],
        )
    return Meaning("class", columns)


def remark(meaning: Meaning, origin: str) -> str:
    """For a reading that `task=` would change."""
    if meaning.kind == "numbers":
        return (
            f"The numbers in {origin} are amounts to predict. If they name classes, pass "
            "task='classification'."
        )
    if meaning.kind == "tags":
        return (
            f"Each cell of {origin} was read as a list of tags. task='classification' takes it as "
            "one class."
        )
    return ""


def _chosen(table: Table, wanted: str | None, task: TaskName | None) -> list[int]:
    others = other_columns(table)
    if wanted is not None:
        by_key = {table.keys[n]: n for n in range(len(table.keys)) if n != table.file_column}
        for titles in ([wanted], wanted.split(",")):
            if all(text.column_key(title) in by_key for title in titles):
                return [by_key[text.column_key(title)] for title in titles]
        raise _unclear(table)
    if holds_boxes(table):
        raise LayoutError(
            f"{table.path} holds boxes or outlines ({some(table.header, 8)}), in a layout that is "
            "not read. For boxes, save it with the header filename,class,xmin,ymin,xmax,ymax.",
            [{"label_column": table.header[n]} for n in others if n == titled_label(table)],
        )
    telling = telling_columns(table) or others
    numeric = [n for n in telling if _are_numbers([c for c in table.cells(n) if not is_blank(c)])]
    label = titled_label(table)
    is_coordinate = label is not None and table.keys[label] == "y" and "x" in table.keys
    if label is not None and not is_coordinate and (task != "regression" or label in numeric):
        return [label]
    if len(telling) == 1:
        return telling
    tags = [n for n in telling if table.keys[n] in vocabulary.TAG_COLUMNS and n not in numeric]
    if len(tags) == 1 and task != "regression":
        return tags
    if telling and all(_FLAGS.issuperset(map(str.lower, table.cells(n)[:200])) for n in telling):
        return telling
    is_measured = numeric == telling and (
        is_coordinate or all(_have_fractions(table.cells(n)) for n in numeric)
    )
    if numeric and (task == "regression" or is_measured):
        return numeric
    raise _unclear(table)


def _unclear(table: Table) -> LayoutError:
    titles = [table.header[n] for n in other_columns(table)]
    telling = [table.header[n] for n in telling_columns(table)]
    return LayoutError(
        f"{table.path}: it is not clear which column holds the labels. label_column= takes one of "
        f"{some(titles, 20)}; or several, with commas between them.",
        [*({"label_column": title} for title in telling or titles), {"task": "regression"}],
    )


def _are_numbers(cells: Sequence[str]) -> bool:
    """A stray bad cell is its row's fault, and does not make the others classes."""
    return bool(cells) and sum(map(text.is_number, cells)) > 0.9 * len(cells)


def _have_doubtful_commas(cells: Sequence[str]) -> bool:
    grouped = sum(bool(_GROUPED.fullmatch(cell)) for cell in cells)
    return grouped > 0.1 * len(cells)


def _have_fractions(cells: Sequence[str]) -> bool:
    return any(text.is_number(cell) and not text.number(cell).is_integer() for cell in cells)


def _are_amounts(table: Table, column: int, cells: list[str], task: TaskName | None) -> bool:
    """Whether a column of numbers measures something, rather than names classes."""
    if task is not None:
        return False
    if _have_fractions(cells):
        return True
    values = {text.number(cell) for cell in cells if text.is_number(cell)}
    if vocabulary.QUANTITY.search(" ".join(names.words(table.header[column]))):
        return len(values) > vocabulary.MOST_GRADES
    if len(values) < _FEWEST_TO_JUDGE or len(values) <= _MOSTLY_DISTINCT * len(cells):
        return False
    are_ids = max(values) - min(values) < 1.5 * len(values) and min(values) in (0, 1)
    if are_ids and table.keys[column] in vocabulary.CLASS_COLUMNS:
        return False
    if are_ids or table.keys[column] in vocabulary.CLASS_COLUMNS:
        raise LayoutError(
            f"{table.path}: {table.header[column]!r} has {len(values)} different whole numbers in "
            f"{len(cells)} rows, which may be amounts or class ids.",
            [{"task": "regression"}, {"task": "classification"}],
        )
    return True


def _tag_separator(key: str, cells: set[str]) -> str:
    """`cat dog` is two tags where `cat` and `dog` also stand alone; `golden retriever` is one."""
    for separator in "|;, ":
        joined = [
            [p.strip() for p in c.split(separator) if p.strip()] for c in cells if separator in c
        ]
        tags = {part for parts in joined for part in parts}
        if not tags:
            continue
        stand_alone = len(tags & cells) > 0.5 * len(tags)
        recur = len(tags | {c for c in cells if separator not in c}) < len(cells)
        is_plain = separator in "|;" or all(tag.isdecimal() for tag in tags)
        is_announced = key in vocabulary.TAG_COLUMNS - {"labels", "classes"}
        if (
            is_plain
            or stand_alone
            or is_announced
            or (recur and (separator == "," or key in vocabulary.TAG_COLUMNS))
        ):
            return separator
    return ""


def _is_prose(key: str, cells: list[str]) -> bool:
    is_unique = len(set(cells)) > 0.8 * len(cells)
    is_wordy = sum(cell.count(" ") for cell in cells) >= 3 * len(cells)
    is_many = len(cells) >= _FEWEST_TO_JUDGE and key not in vocabulary.LABEL_COLUMNS
    return is_unique and (key in vocabulary.CAPTION_COLUMNS or is_wordy or is_many)
