"""Finds the files that name a source's images row by row, and reads them into one shape."""

import dataclasses
import functools
import json
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts.folders.parts import Part
from tfds_catsdogs.layouts.tables import workbooks
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.text import Row
from tfds_catsdogs.source.tree import Tree

_LIST_SUFFIXES = (".txt", ".lst", ".list")
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", *_LIST_SUFFIXES)
_LABELS = set(vocabulary.LABEL_COLUMNS)
_NAME_FIRST = re.compile(
    rf"""["']?(.+?(?:{"|".join(map(re.escape, sorted(images.SUFFIXES)))}))["']?(?:[\s,;]+(.*))?""",
    re.I,
)
_SAMPLE_ROWS = 500
MANY = 0.25
"""A file that names this share of the images is about them."""


@dataclasses.dataclass(frozen=True)
class Table:
    path: str
    header: list[str]
    rows: list[Row]
    file_column: int
    is_titled: bool
    """Otherwise the header is `column 1`, `column 2` and so on."""

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] if column < len(row.cells) else "" for row in self.rows]

    @functools.cached_property
    def keys(self) -> list[str]:
        return list(map(text.column_key, self.header))

    @property
    def split(self) -> str | None:
        """The one that its name, or else its folder, gives."""
        return names.split_and_rest(names.stem(self.path))[0] or names.split_of_folder(
            self.path.replace(".xlsx/", "/")
        )


def is_paperwork(path: str) -> bool:
    """A licence may well credit every image by name, and labels none."""
    return _is_called(path, vocabulary.PAPERWORK) or _is_called(path, vocabulary.MODEL_OUTPUT)


def _is_called(path: str, words: re.Pattern[str]) -> bool:
    return bool(words.search(posixpath.basename(path).replace("_", " ")))


def doubtful_tables(tree: Tree) -> list[str]:
    """Workbooks, and tables named like paperwork. Most label nothing; `driving_log.csv` does."""
    paths = [*filter(is_paperwork, tree.with_suffix(".csv", ".tsv")), *tree.with_suffix(".xlsx")]
    return [path for path in paths if not _is_called(path, vocabulary.MODEL_OUTPUT)]


def near_folder(table: Table, parts: Sequence[Part]) -> str:
    """Where its images lie, if images in several folders have their names."""
    homes = {p.split: posixpath.dirname(found[0]) for p in parts if (found := p.folder.pictures())}
    return homes.get(table.split or "train", posixpath.dirname(table.path))


def has_box_titles(keys: Collection[str]) -> bool:
    """Or other places in the image. Three points or more are landmarks."""
    return "x3" not in keys and any(wanted.issubset(keys) for wanted in vocabulary.BOX_COLUMNS)


def table_paths(tree: Tree) -> list[str]:
    paths = [path for path in tree.with_suffix(*_TABLE_SUFFIXES) if not is_paperwork(path)]
    # One file named like an image, as train.csv beside train.png, is no sidecar.
    sidecars = tree.sidecars if len(tree.sidecars) > 2 else set()
    return [path for path in paths if path not in sidecars]


def read_tables(
    tree: Tree, paths: Iterable[str], index: PictureIndex, *, is_meant: bool = False
) -> Iterator[Table]:
    """Those that name images. A glance decides, so that other files are never read.

    A table that the user has named `is_meant`, even if it names the images by bare numbers.
    """
    for path in paths:
        if names.suffix(path) == ".xlsx":
            yield from _from_workbook(tree, path, index)
            continue
        start = text.glance(tree, path)
        if names.suffix(path) in (".json", ".jsonl"):
            table = _from_records(tree, path, start, index)
        elif names.suffix(path) in _LIST_SUFFIXES:
            table = _from_list(tree, path, start, index)
        else:
            # Some files that are called CSV are aligned with spaces.
            table = _from_csv(tree, path, start, index) or _from_list(tree, path, start, index)
        if table and (is_meant or _is_about_pictures(table, index)):
            yield table


def _names_a_picture(cells: list[str], index: PictureIndex) -> bool:
    is_header = text.column_key(cells[0]) in vocabulary.FILE_COLUMNS and not index.candidates(
        cells[0]
    )
    return not is_header and any(map(index.candidates, filter(None, cells)))


def _from_csv(tree: Tree, path: str, start: str, index: PictureIndex) -> Table | None:
    for least in (2, 1):

        def is_anchor(cells: list[str], least: int = least) -> bool:
            return len(cells) >= least and _names_a_picture(cells, index)

        if text.table(start, path, is_anchor, whole=False)[1] >= 0:
            return _with_header(
                path, *text.table(text.read_text(tree, path), path, is_anchor), index
            )
    return None


def _from_workbook(tree: Tree, path: str, index: PictureIndex) -> Iterator[Table]:
    sheets = workbooks.sheets(tree, path)
    for name, rows in sheets.items():
        naming = (
            n for n, row in enumerate(rows[:_SAMPLE_ROWS]) if _names_a_picture(row.cells, index)
        )
        if (first := next(naming, None)) is None:
            continue
        # A sheet's name may give its split, as a file's does.
        title = f"{path}/{name}" if len(sheets) > 1 else path
        if _is_about_pictures(table := _with_header(title, rows, first, index), index):
            tree.load(path)
            yield table


def _list_cells(line: str, index: PictureIndex) -> list[str]:
    """Names may hold spaces, so a name that comes first ends at its suffix."""
    if "\t" in line:
        return [cell.strip() for cell in line.split("\t") if cell.strip()]
    numbered = re.fullmatch(r"(\d+) +(\S+/\S+)", line)
    if numbered and f"/{index.get(numbered[2])}".endswith(f"/{numbered[2]}"):
        return list(numbered.groups())
    name, rest = found.groups("") if (found := _NAME_FIRST.fullmatch(line)) else (line, "")
    if not index.candidates(name):
        name, rest = "", line
    has_commas = "," in rest and not re.search(r"\d,\d+\s|\s-?\d+,\d", rest)
    return [*filter(None, [name, *re.split(r"\s*,\s*" if has_commas else r"\s+", rest)])]


def _from_list(tree: Tree, path: str, start: str, index: PictureIndex) -> Table | None:
    def rows_in(content: str) -> list[Row]:
        numbered = ((n, line) for n, line in text.lines(content) if not line.startswith("#"))
        return [Row(n, cells) for n, line in numbered if (cells := _list_cells(line, index))]

    if not any(_names_a_picture(row.cells, index) for row in rows_in(start)):
        return None
    rows = rows_in(text.read_text(tree, path))
    first = next(n for n, row in enumerate(rows) if _names_a_picture(row.cells, index))
    table = _with_header(path, rows, first, index, guesses_header=False)
    if not table.is_titled and len(table.header) == 2 and "partition" in path.lower():
        return dataclasses.replace(table, header=["file", "partition"], is_titled=True)
    if table.is_titled or table.file_column or any(map(text.is_number, _later_cells(table))):
        return table
    # Only words follow each name, so they are one label, such as `golden retriever`.
    joined = [Row(n, [*cells[:1], *filter(None, [" ".join(cells[1:])])]) for n, cells in table.rows]
    return dataclasses.replace(table, header=table.header[:2], rows=joined)


def _later_cells(table: Table) -> Iterator[str]:
    return (cell for row in table.rows[:_SAMPLE_ROWS] for cell in row.cells[1:])


def _from_records(tree: Tree, path: str, start: str, index: PictureIndex) -> Table | None:
    if not any(map(index.candidates, re.findall(r'"((?:[^"\\\n]|\\.){1,300})"', start)[:2000])):
        return None
    records: list[tuple[int, Any]]
    if names.suffix(path) == ".jsonl":
        records = list(documents.read_json_lines(tree, path))
    else:
        content = documents.read_json(tree, path)
        if isinstance(content, dict) and any(map(index.candidates, list(content)[:_SAMPLE_ROWS])):
            content = [
                {"file": name, **(value if isinstance(value, dict) else {"label": value})}
                for name, value in content.items()
            ]
        records = list(enumerate(content, 1)) if isinstance(content, list) else []
    records = [(n, r if isinstance(r, dict) else {"file": r}) for n, r in records]
    header = list(dict.fromkeys(key for _, record in records for key in record))
    rows = [Row(n, [as_cell(record.get(key)) for key in header]) for n, record in records]
    return Table(path, header, rows, file_column(header, rows, index), True) if header else None


def as_cell(value: object) -> str:
    return value.strip() if isinstance(value, str) else "" if value is None else json.dumps(value)


def _with_header(
    path: str, rows: list[Row], first: int, index: PictureIndex, *, guesses_header: bool = True
) -> Table:
    width = len(rows[first].cells)
    wide = [i for i in range(first) if len(rows[i].cells) >= min(2, width)]
    titled = [
        i
        for i in wide
        if (vocabulary.FILE_COLUMNS | _LABELS) & set(map(text.column_key, rows[i].cells))
    ]
    # Not a row whose image is merely missing.
    full = [
        i
        for i in wide
        if guesses_header
        and len(rows[i].cells) >= width
        and not any(map(has_image_suffix, rows[i].cells))
    ]
    at = titled[-1] if titled else full[0] if full else None
    if at is None:
        body = [
            row for i, row in enumerate(rows) if i >= first or any(map(has_image_suffix, row.cells))
        ]
        width = width if guesses_header else max(len(row.cells) for row in body)
        header = [f"column {n + 1}" for n in range(width)]
    else:
        header, body = rows[at].cells, rows[at + 1 :]
    return Table(path, header, body, file_column(header, body, index), at is not None)


def has_image_suffix(cell: str) -> bool:
    return names.suffix(cell) in images.SUFFIXES


def file_column(header: list[str], rows: list[Row], index: PictureIndex) -> int:
    def suitability(column: int) -> tuple[bool, bool, int]:
        """Row numbers and numeric labels also match images that are named by number."""
        cells = {row.cells[column] for row in rows[:_SAMPLE_ROWS] if column < len(row.cells)}
        found = [cell for cell in cells if index.candidates(cell)]
        is_titled = text.column_key(header[column]) in vocabulary.FILE_COLUMNS
        return any(map(has_image_suffix, found)), bool(found) and is_titled, len(found)

    return max(range(len(header)), key=suitability)


def _is_about_pictures(table: Table, index: PictureIndex) -> bool:
    """Any column of numbers matches images that are named by number, so those need more."""
    cells = table.cells(table.file_column)
    found = [cell for cell in cells[: 10 * _SAMPLE_ROWS] if index.candidates(cell)]
    if not all(cell.isdecimal() for cell in found):
        return True
    is_announced = (
        table.keys[table.file_column] in vocabulary.FILE_COLUMNS - {"id", "name"}
        or _LABELS.intersection(table.keys)
        or table.split
        or vocabulary.LABEL_FILE.search(table.path)
    )
    is_one_each = len(set(found)) > 0.9 * len(found) or has_box_titles(table.keys)
    covers_all = len(set(found)) == len(index.paths)
    return bool(found and is_one_each and (is_announced or (covers_all and len(table.header) == 2)))
