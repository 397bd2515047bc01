"""Loads stated rows, and gives those with other titles the keys of the row format."""

import os
import posixpath
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError, SourceNotFoundError
from tfds_catsdogs.base.files import File, open_location
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.annotations import tfcsv
from tfds_catsdogs.layouts.tables import columns, finding
from tfds_catsdogs.layouts.tables.finding import Table
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Place, TaskName
from tfds_catsdogs.source import documents, rows_file, text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.rows_file import ANSWER, Row, Unusable
from tfds_catsdogs.source.stating import is_mask_title
from tfds_catsdogs.source.tree import Tree

TARGETS = ("label", "labels", "target", "mask", "objects")
KEYS = ("file", "image", "split", "group", *TARGETS)
# A few odd values are faults of their rows. More mean that the column holds something else.
_FEW = 0.1


class Rows(NamedTuple):
    places: list[Place]
    rows: list[Row]
    origin: str
    """Where the labels are, in words."""
    titles: Sequence[str] = ()
    """The classes or amounts, where each has a column, or as `predict` lists them."""
    model_labelled: Container[int] = ()
    """The numbers of those rows."""

    def all_keys(self) -> list[str]:
        return list(dict.fromkeys(key for row in self.rows for key in row))

    def values(self, key: str) -> list[Any]:
        return [row[key] for row in self.rows if row.get(key) is not None]


def load(tree: Tree, config: BuildConfig, index: PictureIndex) -> Rows:
    location = config.labels_file or tree.rows
    if rows_file.is_rows_file(location) and os.path.exists(location):
        rows = rows_file.read(location)
        places = [Place(rows_file.NAME, item=f"row {number}") for number in range(len(rows))]
        return _standard(Rows(places, rows, "the rows"), tree, config, index, is_text=False)
    path = _added_to(tree, location)
    if names.suffix(path) == ".jsonl":
        lines = dict(documents.read_json_lines(tree, path))
        found = Rows([Place(path, line) for line in lines], list(lines.values()), path)
        return _standard(found, tree, config, index, is_text=False)
    if not (tables := list(finding.read_tables(tree, [path], index, is_meant=True))):
        raise LayoutError(
            f"No row of {path} names an image of {tree.title}, such as {some(index.paths, 2)}."
        )
    found = Rows([], [], path)
    for table in tables:
        for line, cells in table.rows:
            row: Row = {
                title: cell or None for title, cell in zip(table.header, cells, strict=False)
            }
            row["file"] = row.pop(table.header[table.file_column], None)
            if len(cells) > len(table.header):
                row["file"] = Unusable(
                    f"it has {len(cells)} cells, not {len(table.header)} (quote commas)"
                )
            if len(tables) > 1 and table.split:
                row.setdefault("split", table.split)
            found.places.append(Place(table.path, line))
            found.rows.append(row)
    return _standard(found, tree, config, index, is_text=True)


def _added_to(tree: Tree, location: str) -> str:
    """The table's path in the tree, which takes it in if it lies outside."""
    real = {file.location: path for path, file in tree.files.items() if file.member is None}
    if path := real.get(location) or real.get(os.path.realpath(location)):
        return path
    try:
        with open_location(location) as file:
            size = file.seek(0, os.SEEK_END)
    except OSError as error:
        raise SourceNotFoundError(
            f"labels= names {location}, which cannot be read. Give the table's path from the "
            "working directory, or its rows."
        ) from error
    path = posixpath.basename(location.replace(os.sep, "/"))
    while path in tree.files:
        path = f"outside/{path}"
    tree.files[path] = File(location, size)
    return path


def _standard(
    found: Rows, tree: Tree, config: BuildConfig, index: PictureIndex, *, is_text: bool
) -> Rows:
    found = _with_model_marks(found, config.label_column)
    if not {"file", "image"} & set(found.all_keys()):
        table = _as_table(found, found.all_keys())
        _rename(found, table.header[finding.file_column(table.header, table.rows, index)], "file")
    keys, column = found.all_keys(), config.label_column
    masks = [
        key
        for key in keys
        if is_mask_title(key) and all(map(_is_mask, found.values(key) or [None]))
    ]
    if not column and len(masks) == 1 and not any(map(found.values, set(TARGETS) - {*masks})):
        column = masks[0]
    if column and all(map(_is_mask, found.values(column) or [None])):
        return _only(_rename(found, column, "mask"), "mask")
    if column and _are_objects(found.values(column)):
        return _only(_rename(found, column, "objects"), "objects")
    if ANSWER in keys:
        return _with_answers(found, config.task)
    if _has_sides(keys) and config.task not in ("classification", "multi_label", "regression"):
        return _only(_with_boxes(found, column), "objects")
    shapes = [
        key
        for key in keys
        if key not in KEYS and (key == "xyxy" or finding.has_box_titles([text.column_key(key)]))
    ]
    has_places = shapes or finding.has_box_titles(set(map(text.column_key, keys)) - {"objects"})
    if has_places and not (
        column or config.task or found.values("objects") or found.values("mask")
    ):
        raise LayoutError(
            f"{some(shapes or keys, 8)} in {found.origin} seem to give boxes or outlines, which a "
            "row holds as 'objects': [{'label': 'cat', 'xyxy': (left, top, right, bottom)}], or "
            "as 'mask'.",
            [{"task": "classification"}, {"task": "multi_label"}],
        )
    if column or _needs_reading(found, config.task, is_text):
        return _with_columns(found, tree, config)
    if unused := [key for key in keys if key not in KEYS]:
        tree.ledger.note(f"These keys of {found.origin} are not stored: {some(unused, 8)}.")
    return found


def _with_model_marks(found: Rows, column: str | None) -> Rows:
    """Takes out the keys that `predict` adds, none of which is a target."""
    marked, titles = set(), list[str]()
    for number, row in enumerate(found.rows):
        if (stated := row.pop("model_labelled", None)) is None:
            continue
        if str(stated).lower() in ("true", "1", "1.0"):
            marked.add(number)
        for key in ("class_names", "target_names"):
            if isinstance(listed := row.pop(key, None), list) and not titles:
                titles = list(map(str, listed))
        for key in {"score", "scores"} - {column}:
            row.pop(key, None)
    return found._replace(model_labelled=marked, titles=titles)


def _rename(found: Rows, old: str, new: str) -> Rows:
    for row in found.rows:
        row[new] = row.pop(old, None)
    return found


def _is_mask(value: object) -> bool:
    return isinstance(value, File | Unusable) or (
        isinstance(value, str) and finding.has_image_suffix(value)
    )


def _are_objects(values: Sequence[object]) -> bool:
    return any(isinstance(value, list) and value and isinstance(value[0], dict) for value in values)


def is_amount(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer()


def _needs_reading(found: Rows, task: TaskName | None, is_text: bool) -> bool:
    """Whether the target must be worked out as in any table, rather than taken by its key."""
    given = {key: values for key in TARGETS if (values := found.values(key))}
    if given.keys() & {"mask", "objects"}:
        return False
    if is_text or not given:
        return True
    if "target" in given and len(given) == 1 and task not in (None, "regression"):
        return True
    odd = {
        "label": lambda value: is_amount(value) or isinstance(value, list),
        "labels": lambda value: not isinstance(value, list),
        "target": lambda value: isinstance(value, str),
    }
    return any(sum(map(odd[key], values)) > _FEW * len(values) for key, values in given.items())


def _as_table(found: Rows, header: list[str]) -> Table:
    def cell(value: object) -> str:
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # pandas makes floats of a column with a gap.
        return "" if isinstance(value, File | Unusable) else finding.as_cell(value)

    rows = [text.Row(n, [cell(row.get(key)) for key in header]) for n, row in enumerate(found.rows)]
    return Table(found.places[0].path, header, rows, 0, True)


def _with_columns(found: Rows, tree: Tree, config: BuildConfig) -> Rows:
    header = ["file", *(key for key in found.all_keys() if key not in ("file", "image", "group"))]
    table = columns.without_thousands_marks(_as_table(found, header), config.task)
    if "split" not in header and (splits := columns.splits_by_row(table)):
        for row, split in zip(found.rows, splits, strict=True):
            row["split"] = split
    if not config.label_column and not columns.telling_columns(table):
        return _only(found, "")
    meaning = columns.meaning_of(table, config.label_column, config.task)
    key = {"class": "label", "numbers": "target"}.get(meaning.kind, "labels")
    for row, (_, cells) in zip(found.rows, table.rows, strict=True):
        try:
            values = meaning.numbers(cells) if key == "target" else meaning.labels(table, cells)
            row[key] = list(values) if key == "labels" or values else None
        except Fault as fault:
            row[key] = Unusable(fault.cause)
    if key == "labels" and all(
        len(tags) == 1 for tags in found.values(key) if isinstance(tags, list)
    ):
        key = "label"
        _rename(found, "labels", key)
    titles = [header[n] for n in meaning.columns]
    origin = f"{some(map(repr, titles), 3)} in {found.origin}"
    if remark := columns.remark(meaning, origin):
        tree.ledger.note(remark)
    has_titles = meaning.kind in ("flags", "numbers")
    return _only(found, key)._replace(origin=origin, titles=titles if has_titles else ())


def _only(found: Rows, kept: str) -> Rows:
    for row in found.rows:
        for key in set(TARGETS) - {kept}:
            row.pop(key, None)
    return found


def _has_sides(keys: list[str]) -> bool:
    return set(tfcsv.SIDES) <= set(tfcsv.standard_keys(keys))


def _with_boxes(found: Rows, column: str | None) -> Rows:
    """One row for each box, as tables have them."""
    keys = found.all_keys()
    title = dict(zip(tfcsv.standard_keys(keys), keys, strict=True))
    others = [key for key in tfcsv.possible_classes(keys) if key not in KEYS]
    column = column or title.get("class")
    if column not in (keys if column or others else [None]):
        raise LayoutError(
            f"It is not clear which column of {found.origin} holds the classes of the boxes.",
            [{"label_column": key} for key in keys if key in (*others, title.get("class"))],
        )
    for row in found.rows:
        box = [row.get(title[side]) for side in tfcsv.SIDES]
        label = row.get(column) if column else tfcsv.ONLY_CLASS
        row["objects"] = [] if box == [None] * 4 else [{"label": label, "xyxy": box}]
    return found


def _with_answers(found: Rows, task: TaskName | None) -> Rows:
    """Targets that came without a key, as `y` does in (x, y). All of them together show which."""
    for row in found.rows:
        value = row.get(ANSWER)
        if (
            isinstance(value, list)
            and len(value) == 1
            and isinstance(value[0], int | float)
            and task != "multi_label"
        ):
            row[ANSWER] = value[0]
    values = found.values(ANSWER)
    lists = [value for value in values if isinstance(value, list)]
    flat = [*values, *(part for value in lists for part in value)]
    has_points = any(isinstance(part, list) for part in flat[len(values) :])
    is_grid = bool(lists) and len(lists) == len(values) and len(set(map(len, lists))) == 1
    is_grid = is_grid and all(isinstance(part, int | float) for part in flat[len(values) :])
    are_amounts = (
        has_points or any(map(is_amount, flat)) or (not task and _are_whole_amounts(values))
    )
    if values and all(map(_is_mask, values)):
        key = "mask"
    elif _are_objects(values):
        key = "objects"
    elif task == "regression" or are_amounts:
        key = "target"
    elif is_grid and len(lists[0]) > 1 and {part for value in lists for part in value} <= {0, 1}:
        return _from_flags(found, len(lists[0]))
    elif is_grid and task is None:
        raise LayoutError(
            f"Each image has {len(lists[0])} whole numbers, which may be amounts or class ids.",
            [{"task": "regression"}, {"task": "multi_label"}],
        )
    else:
        key = "labels" if lists else "label"
    return _rename(found, ANSWER, key)


def _are_whole_amounts(values: Sequence[object]) -> bool:
    """Class ids start at 0 or 1. Otherwise many floats, or mostly different ints, are amounts."""
    numbers = {value for value in values if isinstance(value, int | float)}
    if len(numbers) <= vocabulary.MOST_GRADES or (
        min(numbers) <= 1 and max(numbers) < 2 * len(numbers)
    ):
        return False
    return all(isinstance(n, float) for n in numbers) or len(numbers) > 0.6 * len(values)


def _from_flags(found: Rows, count: int) -> Rows:
    """One-hot and multi-hot rows."""
    key = "label" if all(sum(flags) == 1 for flags in found.values(ANSWER)) else "labels"
    for row in found.rows:
        flags = row.pop(ANSWER, None)
        row[key] = flags and [number for number, flag in enumerate(flags) if flag]
    return found._replace(titles=list(map(str, range(count))))
