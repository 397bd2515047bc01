"""Weighs the tables that lie beside class folders."""

import collections
import dataclasses
import posixpath
import re
from collections.abc import Mapping, Sequence

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import LayoutError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.layouts.folders.parts import Part
from tfds_catsdogs.layouts.tables import columns
from tfds_catsdogs.layouts.tables.finding import MANY, Table, near_folder
from tfds_catsdogs.source.picture_index import PictureIndex


@dataclasses.dataclass(frozen=True)
class Agreement:
    tables_label: bool = False
    """The folders only hold the images, and the tables label them."""
    listed: dict[str, str] = dataclasses.field(default_factory=dict)
    """The class folder of images that lie in none, as in Tiny ImageNet's validation split."""
    paths: list[str] = dataclasses.field(default_factory=list)
    conflict: str = ""
    """How a table contradicts the folders."""


def compare(tables: Sequence[Table], parts: Sequence[Part], index: PictureIndex) -> Agreement:
    folder_of = {
        path: name
        for p in parts
        for name, child in p.folder.children.items()
        for path in child.pictures()
    }
    loose = {path for part in parts if not part.has_classes for path in part.folder.loose}
    classes = set(folder_of.values())
    are_pieces = all(map(vocabulary.PIECE_FOLDER.fullmatch, classes))
    # How each table's values, such as class ids, correspond to the folders.
    meanings: dict[str, str] = {_key(name): name for name in classes}
    about_loose = []
    for table in tables:
        near = near_folder(table, parts)
        # A name that lies in several class folders says nothing for or against them.
        pictures = [
            None if _is_in_several(cell, near, index, folder_of) else index.get(cell, near)
            for cell in table.cells(table.file_column)
        ]
        named = [path for path in set(pictures) if path in folder_of]
        if columns.telling_columns(table) and loose.intersection(pictures):
            about_loose.append((table, pictures))
        lies_in_a_class = len({folder_of[path] for path in named}) == 1 and any(
            part in classes for part in posixpath.dirname(table.path).split("/")
        )
        share = MANY if not table.split else MANY / 5
        if len(named) < max(2, share * len(folder_of)) or lies_in_a_class:
            continue
        if not columns.telling_columns(table):
            continue
        agreed = _agreement(table, [folder_of.get(path or "") for path in pictures])
        if are_pieces or (
            agreed is None and _are_ids(classes) and columns.titled_label(table) is not None
        ):
            return Agreement(tables_label=True)
        if agreed is None or (columns.holds_boxes(table) and _has_several_rows(pictures)):
            return Agreement(conflict=_conflict(table, pictures, folder_of))
        meanings = agreed | meanings
    listed: dict[str, str] = {}
    for table, pictures in about_loose:
        listed |= _loose_classes(table, pictures, loose, meanings)
    return Agreement(False, listed, [table.path for table, _ in about_loose if listed])


def _is_in_several(cell: str, near: str, index: PictureIndex, folder_of: Mapping[str, str]) -> bool:
    found = [path for path in index.candidates(cell) if path in folder_of]
    is_bare = not re.search(r"[/\\]", cell)
    return (
        is_bare and len({folder_of[path] for path in found}) > 1 and index.get(cell, near) in found
    )


def _key(value: str) -> str:
    return str(int(value)) if value.isascii() and value.isdecimal() else names.fold(value)


def _are_ids(folders: set[str]) -> bool:
    """Folders of patients, cameras or days."""
    return all(any(map(str.isdecimal, name)) for name in folders)


def _has_several_rows(pictures: list[str | None]) -> bool:
    found = list(filter(None, pictures))
    return len(set(found)) < len(found)


def _candidates(table: Table) -> list[list[str]]:
    """The cells of each column that may hold the classes; also of all together, for one-hot."""
    label = columns.titled_label(table)
    telling = columns.telling_columns(table)
    found = [table.cells(n) for n in ([label] if label is not None else telling)]
    return found + ([list(map(" ".join, zip(*found, strict=True)))] if len(found) > 1 else [])


def _agreement(table: Table, folders: list[str | None]) -> dict[str, str] | None:
    """Each value's folder, from a column that gives each folder one value of its own."""
    for cells in _candidates(table):
        pairs = {(_key(c), f) for c, f in zip(cells, folders, strict=True) if c and f is not None}
        by_name = {_key(folder): folder for _, folder in pairs}
        is_crossed = any(by_name.get(value, folder) != folder for value, folder in pairs)
        is_one_to_one = pairs and len(pairs) == len(dict(pairs)) == len(by_name)
        if is_one_to_one and (not is_crossed or all(value.isdecimal() for value, _ in pairs)):
            return dict(pairs)
    return None


def _conflict(table: Table, pictures: list[str | None], folder_of: Mapping[str, str]) -> str:
    count = counted(len(set(pictures) & folder_of.keys()), "image")
    titles = some(table.header[n] for n in columns.telling_columns(table))
    rows = [
        (p, c) for p, c in zip(pictures, _candidates(table)[0], strict=True) if p and p in folder_of
    ]
    usual = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for path, cell in rows:
        usual[folder_of[path]][cell] += 1
    odd = next(
        (row for row in rows if row[1] != usual[folder_of[row[0]]].most_common(1)[0][0]), rows[0]
    )
    kind = "boxes" if columns.holds_boxes(table) else "other labels than the folders'"
    return (
        f"{table.path} names {count} and seems to give them {kind} ({titles}): {odd[0]} has "
        f"{odd[1][:60]!r}."
    )


def _loose_classes(
    table: Table, pictures: list[str | None], loose: set[str], meanings: Mapping[str, str]
) -> dict[str, str]:
    for cells in _candidates(table):
        found = {p: _key(c) for p, c in zip(pictures, cells, strict=True) if p and p in loose and c}
        if found and meanings.keys() >= set(found.values()):
            return {path: meanings[value] for path, value in found.items()}
    if columns.titled_label(table) is None and table.is_titled:
        return {}  # Other facts about unlabelled images.
    if not any(cell for cells in _candidates(table) for cell in cells):
        return {}
    raise LayoutError(
        f"{table.path} labels the images that lie in no class folder, but not by the folders' "
        f"names ({some(sorted(set(meanings.values())), 3)}). Use those names in it.",
        [{"labels": "folders"}],
    )
