"""Takes data as a program holds it, in any of its forms, and writes it down as rows."""

import functools
import itertools
import math
import os
import pathlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import DatasetError, Fault, SourceNotFoundError
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import images, in_memory
from tfds_catsdogs.source import rows_file, text
from tfds_catsdogs.source.rows_file import ANSWER, Row

_EXAMPLE = "{'file': 'photos/1.jpg', 'label': 'cat'}"
_NOTHING = object()


def with_rows_written(options: Mapping[str, Any], data_dir: str) -> dict[str, Any]:
    """The options, with the location of a rows file in place of any data in them."""
    options, column = dict(options), options.get("label_column")
    labels = options.get("labels")
    if not (labels is None or _is_path(labels)):
        if options.get("source") is None:
            raise DatasetError("labels= needs the folder or archive of their files as the source.")
        options["labels"] = write(labels, data_dir, column, is_in_source=True)
    source = options.get("source")
    if source is None or _is_path(source):
        return options
    if in_memory.is_image(source) and labels is not None:
        raise DatasetError("Give arrays with their labels as one pair: prepare((images, labels)).")
    is_data, source = _peek(source)
    if is_data:
        options["source"] = write(source, data_dir, column)
    elif isinstance(source, Iterable):
        parts, places = list(source), itertools.count(1)
        for number, part in enumerate(parts):
            if isinstance(part, Iterable) and not _is_path(part):
                parts[number] = write(part, data_dir, column, place=next(places))
        options["source"] = parts
    if is_data and labels not in (None, "auto"):
        raise DatasetError("The source states its own rows, so leave labels= out.")
    return options


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "to_dict")


def _is_indexed_by_files(value: object) -> bool:
    index = getattr(value, "index", None)
    return isinstance(index, Iterable) and names_an_image(next(iter(index), None))


def _is_list(value: object) -> bool:
    """Also an array or a column."""
    is_single = isinstance(value, str | bytes | Mapping) or _is_frame(value)
    return not is_single and hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def _is_pair_of_lists(data: object) -> bool:
    if not (isinstance(data, tuple | list) and len(data) == 2):
        return False
    first, second = data
    if not (_is_list(first) and (_is_list(second) or _is_frame(second))):
        return False
    # Two rows of (file, label) are two lists too, and so are two lists of rows.
    if isinstance(first, tuple | list) and len(first) == 2:
        return all(names_an_image(one) or in_memory.is_image(one) for one in first)
    return not _is_row(next(iter(first), None))


@functools.cache
def is_mask_title(key: str) -> bool:
    return any(re.fullmatch(f"({vocabulary.MASK_WORDS})s?", word) for word in names.words(key))


def _is_row(value: object) -> bool:
    """Rather than a whole dataset, as a dict from paths to labels is."""
    if isinstance(value, Mapping):
        return not value or not all(
            isinstance(key, os.PathLike) or names_an_image(key) for key in value
        )
    return (
        isinstance(value, tuple)
        and len(value) == 2
        and (_is_path(value[0]) or in_memory.is_one_image(value[0]))
    )


def names_an_image(value: object) -> bool:
    return _is_path(value) and names.suffix(str(value)) in images.SUFFIXES


def _peek(source: Any) -> tuple[bool, Any]:
    """Whether it is data rather than a list of sources, and itself, still to be read."""
    is_table = _is_frame(source) or isinstance(source, Mapping) or _is_indexed_by_files(source)
    if is_table or _is_pair_of_lists(source):
        return True, source
    try:
        rest = iter(source)
    except TypeError:
        return False, source
    first = next(rest, _NOTHING)
    if first is _NOTHING:
        return False, []
    is_data = _is_row(first) or in_memory.is_image(first)
    return is_data, itertools.chain([first], rest)


def rows_in(data: Any) -> Iterator[object]:
    """Each as a mapping, if it is a row at all."""
    if _is_frame(data):
        has_files = _is_indexed_by_files(data) and "file" not in data
        frame = data.reset_index(names="file") if has_files else data
        if getattr(getattr(frame, "index", None), "name", None) not in (None, *frame.columns):
            frame = frame.reset_index()
        yield from frame.to_dicts() if hasattr(frame, "to_dicts") else frame.to_dict("records")
        return
    if _is_pair_of_lists(data):
        if len(data[0]) != len(data[1]):
            raise DatasetError(
                f"There are {len(data[0]):,} images, but {len(data[1]):,} labels. Give one each."
            )
        data = zip(data[0], np.asarray(data[1]) if _is_frame(data[1]) else data[1], strict=True)
    elif isinstance(data, Mapping) and {"file", "image"} & data.keys():
        keys, columns = list(data), list(data.values())
        if not all(map(_is_list, columns)) or len(set(map(len, columns))) > 1:
            raise DatasetError(
                f"Give a list of rows, such as [{_EXAMPLE}], or a list of one length for each key."
            )
        data = (dict(zip(keys, values, strict=True)) for values in zip(*columns, strict=True))
    elif hasattr(data, "items") and _is_path(next(iter(data.keys()), "")):  # Also a Series.
        data = data.items()
    for row in data:
        if isinstance(row, tuple | list) and len(row) == 2:
            yield {"image": row[0], ANSWER: row[1]}
        else:
            yield {"image": row} if in_memory.is_image(row) or names_an_image(row) else row


def image_in(row: Mapping[str, Any]) -> object:
    """Or its path."""
    found = (row.get(key) for key in (_image_key(row) or "image", "file"))
    return next((value for value in found if not _is_missing(value)), None)


def _image_key(row: Mapping[str, Any], column: str = "", *, may_lack: bool = False) -> str | None:
    """For a row that has neither `file` nor `image`."""
    if "file" in row or "image" in row:
        return None
    found = [
        key
        for key, value in row.items()
        if key != column
        and not is_mask_title(str(key))
        and (names_an_image(value) or isinstance(value, os.PathLike) or in_memory.is_image(value))
    ]
    titled = [key for key in found if text.column_key(str(key)) in vocabulary.FILE_COLUMNS]
    if len(titled or found) == 1:
        return (titled or found)[0]
    if may_lack and not found:
        return None  # The source's files will show which column names them.
    problem = f"{some(found)} could each hold the images" if found else "none holds an image"
    raise DatasetError(
        f"The rows have {some(row, 12)}, and {problem}. Call the right one 'file'. If it holds "
        "bare names or ids, give their folder too: prepare(folder, labels=rows)."
    )


def write(
    data: Any,
    data_dir: str,
    column: object,
    *,
    is_in_source: bool = False,
    base: str = "",
    place: int = 1,
) -> str:
    """Returns the location.

    Args:
      column: The option `label_column`.
      is_in_source: Whether the files are to be looked up in a source.
      place: Among several sets of rows, counted from 1.
      base: What relative paths start from. Default: the working directory.
    """
    if not (_is_frame(data) or isinstance(data, Iterable) or _is_list(data)):
        raise DatasetError(f"{data!r} holds no rows. Give a list of them, such as [{_EXAMPLE}].")

    def fill(writer: rows_file.Writer) -> str:
        translator = _Translator(writer, str(column), is_in_source, base)
        number = -1
        for number, row in enumerate(rows_in(data)):
            if not isinstance(row, Mapping):
                raise DatasetError(
                    f"Row {number} is {text.brief(row)}, which names no image. Give rows such as "
                    f"{_EXAMPLE}, a dict from path to label, or (images, labels)."
                )
            writer.add(translator.row(row, number))
        if number < 0:
            raise SourceNotFoundError(
                "There are no rows. Check the paths or the filter that make them."
            )
        return translator.root()

    return rows_file.write(data_dir, fill, place)


class _Translator:
    """Makes JSON of each row's values."""

    def __init__(
        self, writer: rows_file.Writer, column: str, is_in_source: bool, base: str
    ) -> None:
        self._writer, self._column, self._is_in_source = writer, column, is_in_source
        self._base = os.path.abspath(base)
        self._starts_at_base = True
        self._has_own_base = bool(base)
        self._folders: set[str] = set()
        self._image_key: str | None = None

    def root(self) -> str:
        """Files keep the names that the rows give, but for what all their whole paths share."""
        if not self._folders:
            return ""
        shared = os.path.commonpath(list(self._folders))
        is_inside = pathlib.PurePath(shared).is_relative_to(self._base)
        return self._base if is_inside and self._starts_at_base else shared

    def row(self, given: Mapping[Any, Any], number: int) -> Row:
        values = {str(key): value for key, value in given.items()}
        if not number:
            self._image_key = _image_key(values, self._column, may_lack=self._is_in_source)
        if self._image_key in values:
            values["image"] = values.pop(self._image_key)
        image, file = (
            None if _is_missing(v := values.pop(k, None)) else v for k in ("image", "file")
        )
        row: Row = {}
        if image is not None and not _is_path(image) and not isinstance(image, int | np.integer):
            row["image"] = self._guarded(lambda: self._writer.content(in_memory.image_of(image)))
            if self._is_in_source and os.path.isabs(str(file)):
                row["file"] = os.path.basename(str(file))  # No path of this machine may be stored.
            elif file is not None:
                row["file"] = self._file(file, is_only_a_name=True)
        elif file is not None or image is not None:
            row["file"] = self._file(image if file is None else file)
        for key, value in values.items():
            may_be_mask = key in (ANSWER, self._column) or is_mask_title(key)
            is_mask = key == "mask" or (may_be_mask and _looks_like_a_mask(value))
            row[key] = self._mask(value) if is_mask else self._plain(value)
        return row

    def _file(self, value: object, *, is_only_a_name: bool = False) -> object:
        if not isinstance(value, str | bytes | os.PathLike | int | np.integer):
            return self._writer.unusable(f"it is a {type(value).__name__}, not a path")
        path = str(value) if isinstance(value, int | np.integer) else os.fsdecode(value)
        if self._is_in_source or (is_only_a_name and not os.path.isabs(path)):
            return path
        if scheme(path := path.removeprefix("file://")):
            raise DatasetError(
                f"The rows name {path}. Give the remote folder as the source, and names within "
                "it as the files: prepare(folder, labels=rows)."
            )
        path = os.path.expanduser(path)
        self._starts_at_base &= self._has_own_base or not os.path.isabs(path)
        whole = os.path.normpath(os.path.join(self._base, path))
        self._folders.add(os.path.dirname(whole))
        return self._writer.path(whole, is_only_a_name=is_only_a_name)

    def _mask(self, value: object) -> object:
        if _is_missing(value):
            return None
        if _is_path(value):
            return self._file(value)
        return self._guarded(lambda: self._writer.content(in_memory.mask_of(value)))

    def _guarded(self, convert: Callable[[], object]) -> object:
        try:
            return convert()
        except Fault as fault:
            return self._writer.unusable(fault.cause)

    def _plain(self, value: Any) -> object:
        if hasattr(value, "__array__"):
            array = np.asarray(value)
            is_time = array.dtype.kind in "mM"
            value = str(array) if is_time else array.tolist()
        if _is_missing(value):
            return None
        if isinstance(value, str | int | float):
            return value
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        if isinstance(value, Mapping):
            return {
                str(key).lstrip("$"): self._mask(part) if key == "mask" else self._plain(part)
                for key, part in value.items()
            }
        if isinstance(value, Sequence | Set):
            return list(
                map(self._plain, sorted(value, key=str) if isinstance(value, Set) else value)
            )
        if " at 0x" not in str(value):  # An address would make every run another dataset.
            return str(value)
        return self._writer.unusable(f"it is a {type(value).__name__}, which cannot be stored")


def _looks_like_a_mask(value: Any) -> bool:
    """An array of a few columns lists points or boxes."""
    is_narrow = getattr(value, "ndim", 0) == 2 and value.shape[1] <= 4
    return names_an_image(value) or (in_memory.is_image(value) and not is_narrow)


def _is_missing(value: object) -> bool:
    """pandas has three ways to say so, and a CSV a fourth."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    is_blank = isinstance(value, str) and not value.strip()
    return value is None or is_blank or type(value).__name__ in ("NAType", "NaTType")
