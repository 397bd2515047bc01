"""What the formats share: their interface, class lists, and reading cells."""

import collections
import functools
import posixpath
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.annotations.collector import split_of_annotations
from tfds_catsdogs.layouts.protocol import Layout, Match, Rank
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Box, Scan, Size
from tfds_catsdogs.source import text
from tfds_catsdogs.source.text import Row
from tfds_catsdogs.source.tree import Tree


class Format(Protocol):
    """A module that reads one tool's format."""

    def detect(self, tree: Tree) -> Match: ...

    def read(self, tree: Tree, config: BuildConfig) -> Scan: ...


def format_layout(module: Format, name: str = "", *, has_masks: bool = False) -> Layout:
    name = name or str(vars(module)["__name__"]).rpartition(".")[2]
    return Layout(
        name,
        Rank.ANNOTATIONS,
        lambda evidence: module.detect(evidence.tree),
        lambda evidence: module.read(evidence.tree, evidence.config),
        {"format": name},
        has_masks,
    )


def match(found: Sequence[str], lacks: str = "", *, is_telling: bool = True) -> Match:
    """Ranks a format's files. They are not telling if class folders might hold them too."""
    if not lacks:
        return Match(found, Rank.ANNOTATIONS if is_telling else Rank.POSSIBLE_LEFTOVERS)
    rank = Rank.INCOMPLETE_ANNOTATIONS if is_telling else Rank.TRACE
    return Match(found, rank, f"Found {some(found, 2)}, but the source lacks {lacks}.")


def with_pictures(tree: Tree, found: Sequence[str], *, is_telling: bool = True) -> Match:
    return match(found, "" if tree.pictures else "the images", is_telling=is_telling)


def required(tree: Tree, found: Match, title: str) -> Sequence[str]:
    """The files of a format that the user named, or why there are none."""
    if not found.explains:
        raise LayoutError(
            f"{tree.title} has no {title} files (found: {tree.contents()}). Check format=."
        )
    return found.explains


def tables_with(tree: Tree, is_anchor: Callable[[list[str]], bool]) -> list[str]:
    return [
        path
        for path in tree.with_suffix(".csv")
        if text.table(text.glance(tree, path), path, is_anchor, whole=False)[1] >= 0
    ]


def read_table(
    tree: Tree, path: str, is_header: Callable[[list[str]], bool], columns: str
) -> tuple[list[str], list[Row]]:
    """The header and the rows below it."""
    rows, at = text.table(text.read_text(tree, path), path, is_header)
    if at < 0:
        raise Fault(f"it has no header with {columns}", path)
    return rows[at].cells, rows[at + 1 :]


def train_first(paths: Iterable[str]) -> list[str]:
    """The train split's file sets the order of the classes."""
    return sorted(paths, key=lambda path: split_of_annotations(path) != "train")


def pairing_key(path: str, folders: set[str]) -> str:
    """What an image and its own annotation file share, whichever of `folders` each lies in."""
    *parents, _ = names.fold(path).split("/")
    return "/".join(
        [*(part for part in parents if part not in folders), names.fold(names.stem(path))]
    )


def pair_up(pictures: Iterable[str], folders: set[str]) -> dict[str, list[str]]:
    paired = collections.defaultdict(list)
    for picture in pictures:
        paired[pairing_key(picture, folders)].append(picture)
    return dict(paired)


def name_lines(tree: Tree, path: str) -> list[str]:
    """A class list with one name a line."""
    content = text.read_text(tree, path)
    listed = [line for _, line in text.lines(content)]
    if not listed:
        raise Fault("it names no class", path)
    if len(listed) != len(content.strip().split("\n")):
        tree.ledger.repair(path, "blank lines between the class names were not counted as classes")
    return names.class_list(listed)


class ClassLists:
    """One list of names for each folder, with the train split's serving the other folders."""

    def __init__(self, tree: Tree, paths: Iterable[str], given: Sequence[str] | None) -> None:
        self._lists = {posixpath.dirname(p): name_lines(tree, p) for p in train_first(paths)}
        self.usual = next(iter(self._lists.values()), list(given or ()))

    def beside(self, path: str) -> list[str]:
        return self._lists.get(posixpath.dirname(path), self.usual)

    def merged(self) -> list[str]:
        return functools.reduce(merged_classes, self._lists.values(), self.usual)


def class_at(class_names: Sequence[str], cell: object) -> str:
    number = text.whole_number(cell)
    if not 0 <= number < len(class_names):
        raise Fault(f"the class id {number} is unknown; there are {len(class_names)} classes")
    return class_names[number]


def class_called(cell: str) -> str:
    if not (name := names.class_name(cell)):
        raise Fault("the class name is empty")
    return name


def box_of(cells: Sequence[object]) -> Box:
    if len(cells) != 4:
        raise Fault(f"a box has {len(cells)} numbers, not 4")
    first, second, third, fourth = map(text.number, cells)
    return first, second, third, fourth


def points_of(cells: object, width: int = 2) -> np.ndarray:
    if not isinstance(cells, list) or len(cells) % width:
        raise Fault(f"the points are not a list in groups of {width}")
    return np.array([text.number(cell) for cell in cells]).reshape(-1, width)


def declared_size(height: object, width: object) -> Size | None:
    """Tools write 0, or nothing, when they do not know the size."""
    if not (text.is_number(height) and text.is_number(width)):
        return None
    size = round(text.number(height)), round(text.number(width))
    return size if min(size) > 0 and max(size) < 2**31 else None


def merged_classes(first: list[str], second: Iterable[str]) -> list[str]:
    """One list for all splits. Each split's ids are resolved by its own list beforehand."""
    return list(dict.fromkeys([*first, *second]))
