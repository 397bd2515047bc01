"""Labels in a CSV beside the pictures."""

import dataclasses
import posixpath
from collections.abc import Iterator

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import images
from tfds_catsdogs.source import text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.text import Row
from tfds_catsdogs.source.tree import Tree

_LABEL_COLUMNS = [
    "label", "labels", "class", "classname", "labelname", "classes", "category", "breed", "species",
    "target", "diagnosis", "classid", "labelid", "categoryid", "y",
]  # fmt: skip
_FILE_COLUMNS = {
    "file", "filename", "filenames", "filepath", "filepaths", "fname", "path", "name", "id",
    "image", "images", "imageid", "imagename", "imagepath", "img", "imgid", "idcode", "picture",
}  # fmt: skip
_BOX_COLUMNS = {"xmin", "ymin", "xmax", "ymax", "bbox"}


@dataclasses.dataclass
class LabelTable:
    path: str
    header: list[str]
    rows: list[Row]
    file_column: int


def find_tables(tree: Tree, index: PictureIndex) -> list[LabelTable]:
    """Every CSV with a column of picture names and at least one more."""
    tables = []
    for path in tree.with_suffix(".csv", ".tsv"):
        if "submission" in posixpath.basename(path).lower():
            continue
        if (
            text.table(
                text.glance(tree, path), path, lambda c: _names_a_picture(c, index), whole=False
            )[1]
            < 0
        ):
            continue
        content = text.read_text(tree, path)
        rows, first = text.table(content, path, lambda cells: _names_a_picture(cells, index))
        tables.append(_with_header(path, rows, first, index))
    return tables


def _names_a_picture(cells: list[str], index: PictureIndex) -> bool:
    is_header = text.column_key(cells[0]) in _FILE_COLUMNS and not index.candidates(cells[0])
    return len(cells) >= 2 and not is_header and any(map(index.candidates, filter(None, cells)))


def _with_header(path: str, rows: list[Row], first: int, index: PictureIndex) -> LabelTable:
    width = len(rows[first].cells)
    known = {*_FILE_COLUMNS, *_LABEL_COLUMNS}
    wide = [i for i in range(first) if len(rows[i].cells) >= 2]
    titled = [i for i in wide if known & set(map(text.column_key, rows[i].cells))]
    full = [i for i in wide if len(rows[i].cells) >= width]
    at = titled[-1] if titled else full[0] if full else None
    header = rows[at].cells if at is not None else [f"column {n + 1}" for n in range(width)]
    body = rows[first:] if at is None else rows[at + 1 :]

    def suitability(column: int) -> tuple[bool, bool, int]:
        """Row numbers and numeric labels also match pictures that are named by number."""
        cells = {row.cells[column] for row in body[:500] if column < len(row.cells)}
        found = [cell for cell in cells if index.candidates(cell)]
        title = text.column_key(header[column]) if column < len(header) else ""
        has_suffix = any(names.suffix(cell) in images.SUFFIXES for cell in found)
        return has_suffix, bool(found) and title in _FILE_COLUMNS, len(found)

    return LabelTable(path, header, body, max(range(width), key=suitability))


def label_columns(table: LabelTable, wanted: str | None) -> list[int]:
    """One column of class names, or several columns of 0 and 1."""
    keys = [text.column_key(title) for title in table.header]
    others = [
        n
        for n, key in enumerate(keys)
        if n != table.file_column and key and not key.startswith("unnamed")
    ]
    if wanted is not None:
        chosen = [n for n in others if keys[n] == text.column_key(wanted)]
    elif _BOX_COLUMNS & set(keys):
        raise DatasetError(f"{table.path} holds boxes. Read it with roboflow_local or prepare().")
    else:
        chosen = [n for key in _LABEL_COLUMNS for n in others if keys[n] == key][:1]
        flags = all(
            cell in ("0", "1", "0.0", "1.0", "")
            for row in table.rows[:200]
            for n, cell in enumerate(row.cells)
            if n in others
        )
        chosen = chosen or (others if len(others) == 1 or flags else [])
    if not chosen:
        raise DatasetError(
            f"{table.path}: it is not clear which column holds the labels. Pass label_column= "
            f"with one of {some((table.header[n] for n in others), 20)}."
        )
    return chosen


def labelled_pictures(
    tree: Tree, table: LabelTable, columns: list[int], index: PictureIndex, near: str
) -> Iterator[tuple[str, tuple[str, ...], int]]:
    """The picture, labels and line of each sound row."""
    for line, cells in table.rows:
        with tree.ledger.guard(table.path, line, losing="picture"):
            if len(cells) > len(table.header):
                raise Fault(f"it has {len(cells)} cells, not {len(table.header)} (quote commas)")
            cells = cells + [""] * (len(table.header) - len(cells))
            picture = index.find(cells[table.file_column], near)
            if len(columns) == 1:
                labels = [cells[columns[0]]]
            else:
                labels = [table.header[n] for n in columns if text.flag(cells[n])]
            yield picture, tuple(filter(None, map(names.class_name, labels))), line
