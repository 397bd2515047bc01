"""Text and tables as Windows, Excel and people save them."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.files import LFS_CAUSE, is_lfs_pointer
from tfds_catsdogs.base.messages import printable
from tfds_catsdogs.source import decoding
from tfds_catsdogs.source.tree import Tree

_DELIMITERS = ",;\t|"
_GLANCE_BYTES = 1 << 16
_PICTURE_NAME = re.compile(r"\.(jpe?g|png|bmp|tiff?|webp)\b", re.I)
_HIGH_BYTES = bytes(range(128, 256))


class Row(NamedTuple):
    line: int
    cells: list[str]


def _tidy(text: str) -> str:
    return text.lstrip("\ufeff").rstrip("\x1a\0").replace("\r\n", "\n").replace("\r", "\n")


def unicode_text(data: bytes) -> str:
    """Raises `UnicodeError` for text that is not Unicode."""
    return _tidy(decoding.decode(data, "utf-8").text)


def glance(tree: Tree, path: str, count: int = _GLANCE_BYTES) -> str:
    """The start of a file, for recognising it. Never fails."""
    data = tree.head(path, count)
    if len(data) == count and b"\0" not in data:
        data = data.rstrip(_HIGH_BYTES)  # The last character may be cut in two.
    try:
        text, guess = decoding.decode(data, tree.encoding)
    except UnicodeError:
        return _tidy(data.decode("latin-1"))
    # A table of garbled names matches no image, so it is never read any further.
    if (
        guess
        and (names.suffix(path) in (".csv", ".tsv") or _PICTURE_NAME.search(text))
        and b"\0" not in data
    ):
        tree.guessed_text[path] = guess
    return _tidy(text)


def check_size(tree: Tree, path: str, size: int) -> None:
    if size > tree.limits.max_annotation_bytes:
        raise DatasetError(
            f"{printable(path)}: its {size:,} bytes are "
            f"{tree.limits.exceeded('max_annotation_bytes')}."
        )


def read_text(tree: Tree, path: str) -> str:
    check_size(tree, path, tree.files[path].size)
    data = tree.load(path)
    if is_lfs_pointer(data):
        raise Fault(LFS_CAUSE, path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Fault("it is a spreadsheet or archive, not text (save it as CSV)", path)
    try:
        text, guess = decoding.decode(data, tree.encoding)
    except UnicodeError as error:
        raise Fault(f"{error} (save it as UTF-8, or check encoding=)", path) from error
    if guess:
        tree.guessed_text[path] = guess
        tree.ledger.repair(path, f"not Unicode, so read as {guess}")
    return _tidy(text)


def lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered, stripped lines, without the blank ones."""
    for line, content in enumerate(text.split("\n"), 1):
        if stripped := content.strip():
            yield line, stripped


def number(value: object) -> float:
    """A finite number, which may be quoted or have a decimal comma."""
    if isinstance(value, str):
        value = value.strip().strip("\"'").replace("\u2212", "-")
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", value):
            raise Fault(f"{value!r} may have a decimal or a thousands comma (write it without)")
        if value.count(",") == 1 and "." not in value:
            value = value.replace(",", ".")
    try:
        result = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result) or isinstance(value, bool):
        raise Fault(f"{brief(value)} is not a number")
    return result


def whole_number(value: object) -> int:
    result = number(value)
    if not result.is_integer():
        raise Fault(f"{brief(value)} is not a whole number")
    return int(result)


def spelled(value: object) -> str:
    """As text, with 7.0 as `7`: pandas, Excel and JSON writers make floats of whole numbers."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def is_number(value: object) -> bool:
    try:
        number(value)
    except Fault:
        return False
    return True


def flag(cell: str) -> bool:
    """A cell of a column that marks one class."""
    word = cell.lower()
    if word in vocabulary.FLAG_CELLS:
        return vocabulary.FLAG_CELLS[word]
    if not is_number(cell) or number(cell) not in (0, 1):
        raise Fault(f"{brief(cell)} is neither 0 nor 1")
    return bool(number(cell))


def brief(value: object) -> str:
    if isinstance(value, list | dict):
        return f"a {type(value).__name__}"
    return repr(value if not isinstance(value, str) or len(value) < 60 else value[:57] + "...")


def column_key(cell: str) -> str:
    """A header without case, spacing or punctuation: `File Name` is `filename`."""
    return re.sub(r"[\W_]", "", names.fold(cell))


def table(
    text: str, path: str, is_anchor: Callable[[list[str]], bool], *, whole: bool = True
) -> tuple[list[Row], int]:
    """The rows that are not blank, and the index of the first that `is_anchor` accepts, else -1.

    The anchor, a header or a typical row, settles the delimiter and shows where titles end.
    Without `whole`, the text is only a glance, and nothing in it is an error.
    """
    for delimiter in _DELIMITERS:
        start = _rows(text[:_GLANCE_BYTES], delimiter, path, whole=False)
        anchor = next((i for i, row in enumerate(start) if is_anchor(row.cells)), None)
        if anchor is not None:
            return (_rows(text, delimiter, path, whole=True) if whole else start), anchor
    return _rows(text, ",", path, whole=False), -1


def row_of(line: int, cells: Iterable[str]) -> Row:
    """With its cells stripped, and without the empty ones at its end."""
    kept = [cell.strip() for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return Row(line, kept)


def _rows(text: str, delimiter: str, path: str, *, whole: bool) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    line = 1
    try:
        for cells in reader:
            if (row := row_of(line, cells)).cells:
                rows.append(row)
            if whole and any(cell.count("\n") and delimiter in cell for cell in row.cells):
                raise Fault("a quote is never closed, and swallows the rows after it", path, line)
            line = reader.line_num + 1
    except csv.Error as error:
        if whole:
            raise Fault(f"it is not valid CSV ({error})", path, line) from error
    return rows
