"""The sheets of an Excel workbook, as the rows that saving each as CSV would give."""

import io
import warnings
import zipfile

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.source import text
from tfds_catsdogs.source.text import Row
from tfds_catsdogs.source.tree import Tree


def sheets(tree: Tree, path: str) -> dict[str, list[Row]]:
    """By name, without the empty ones; none for a damaged file. A formula gives its saved value."""
    if path not in tree.workbooks:
        tree.workbooks[path] = _read(tree, path)
    return tree.workbooks[path]


def _read(tree: Tree, path: str) -> dict[str, list[Row]]:
    import openpyxl  # It is slow to import, and few sources have a workbook.

    text.check_size(tree, path, tree.files[path].size)
    try:
        content = io.BytesIO(tree.files[path].load())
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(content).infolist())
        text.check_size(tree, path, unpacked)
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            found = {}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # The stated ones may be too small, or huge.
                lines = enumerate(sheet.iter_rows(values_only=True), 1)
                rows = (text.row_of(line, map(_as_cell, values)) for line, values in lines)
                found[sheet.title] = [row for row in rows if row.cells]
    except Exception as error:  # Each of the workbook's parsers has errors of its own.
        if isinstance(error, DatasetError) and not isinstance(error, Fault):
            raise
        return {}
    return {name: rows for name, rows in found.items() if rows}


def _as_cell(value: object) -> str:
    return "" if value is None else text.spelled(value)
