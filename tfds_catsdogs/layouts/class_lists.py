"""Files that only name the classes, by id or by colour."""

import dataclasses
import functools
import posixpath
import re
from collections.abc import Collection

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.tree import Tree

_NAMED_AFTER_A_FILE = re.compile(r"(.*[^/])[_.-](?:label|class)[_-]?names\.txt", re.I)
_NOT_A_CLASS = "__ignore__"


@dataclasses.dataclass(frozen=True)
class ClassList:
    path: str
    names: list[str]
    ids: list[int] | None = None
    """Where the file states them."""
    colours: list[int] | None = None
    """As 0xRRGGBB."""

    def by_id(self, used: set[int]) -> dict[int, str] | None:
        """None if the list cannot be for these ids. Unstated ones count from 0, else from 1."""
        first = int(0 not in used and max(used, default=0) == len(self.names))
        found = dict(
            zip(self.ids or range(first, first + len(self.names)), self.names, strict=True)
        )
        return found if used <= found.keys() else None


def find(tree: Tree, taken: frozenset[str] = frozenset()) -> ClassList | None:
    """The uppermost one. `taken` holds files that are known to be something else."""
    for path in _paths(tree):
        if path not in taken and (found := _read(tree, path)):
            return found
    return None


def nearest(tree: Tree, files: Collection[str]) -> dict[str, ClassList]:
    """For each file that has one, a list that is not for all of them.

    It is named after the file, as `7_label_names.txt` is, or lies in a folder above it.
    """
    by_start = {path[: path.rfind("/") + 1]: path for path in reversed(_paths(tree))}
    for path in tree.with_suffix("names.txt"):
        if own := _NAMED_AFTER_A_FILE.fullmatch(path):
            by_start[own[1]] = path
    read = functools.cache(lambda path: _read(tree, path))
    shared = posixpath.join(posixpath.commonpath(list(map(posixpath.dirname, files)) or [""]), "")
    found = {}
    for file in files:
        # Its path up to each separator, with a slash and without any other.
        starts = [file[: m.start()] + m[0].strip("_.-") for m in re.finditer("[/_.-]", file)]
        paths = [by_start[s] for s in starts if s in by_start and len(s) > len(shared)]
        if paths and (listed := read(paths[-1])):
            found[file] = listed
    return found


def _paths(tree: Tree) -> list[str]:
    """The uppermost first."""
    paths = [
        path
        for path in tree.with_suffix(".txt", ".csv", ".json", ".names")
        if vocabulary.CLASS_LIST_NAME.fullmatch(
            re.sub(r"(?<=\w)[_-]|\.(?=.*\.)", " ", posixpath.basename(path).lower())
        )
    ]
    return sorted(paths, key=lambda path: (path.count("/"), path))


def _read(tree: Tree, path: str) -> ClassList | None:
    if names.suffix(path) == ".json":
        content = documents.read_json(tree, path)
        pairs = content.items() if isinstance(content, dict) else enumerate(content or ())
        rows = [[str(key), str(value)] for key, value in pairs if isinstance(value, str | int)]
    else:
        lines = [line for _, line in text.lines(text.read_text(tree, path)) if line[0] != "#"]
        rows = [_cells(line) for line in lines if line != _NOT_A_CLASS]
    numbers = [[int(cell) for cell in row if re.fullmatch("[0-9]{1,9}", cell)] for row in rows]
    if rows and not numbers[0] and len(rows) > 1 and all(numbers[1:]):
        rows, numbers = rows[1:], numbers[1:]  # A header.
    counts = set(map(len, numbers))
    if counts not in ({1}, {3}, {4}) or all(len(row) == 1 for row in rows):
        return ClassList(path, names.class_list(map(" ".join, rows))) if rows else None
    titles = names.class_list(" ".join(c for c in row if not c.isdecimal()) for row in rows)
    ids = [row[0] for row in numbers] if counts != {3} else None
    colours = [row[-3] << 16 | row[-2] << 8 | row[-1] for row in numbers] if counts != {1} else None
    return ClassList(path, titles, ids if ids and len(set(ids)) == len(ids) else None, colours)


def _cells(line: str) -> list[str]:
    """The words of a line, if it has numbers among them; else the line."""
    cells = [cell.strip("\"'") for cell in re.split(r"[\s,;:]+", line) if cell]
    is_tabular = re.search(r"^\d+[\s,;:]|[,;:\t]\s*\d+\W*$|\s\d+\s+\d+\s+\d+$", line)
    return cells if is_tabular else [line]


def with_named_ids(tree: Tree, scan: Scan, taken: frozenset[str] = frozenset()) -> Scan:
    """Class ids take their names from a class list, if one fits them."""
    labels = {label for sample in scan.samples for label in sample.classes}
    if not labels or not all(re.fullmatch("[0-9]{1,9}", label) for label in labels):
        return scan
    listed = find(tree, taken)
    return with_ids_named_by(listed, tree, scan) if listed else scan


def with_ids_named_by(listed: ClassList, tree: Tree, scan: Scan) -> Scan:
    by_id = listed.by_id({int(label) for sample in scan.samples for label in sample.classes})
    if not by_id:
        tree.ledger.note(f"{listed.path} does not name every class id, so the ids are the names.")
        return scan
    samples = [
        dataclasses.replace(
            sample,
            labels=tuple(by_id[int(label)] for label in sample.labels),
            objects=tuple(
                dataclasses.replace(o, label=by_id[int(o.label)]) for o in sample.objects
            ),
        )
        for sample in scan.samples
    ]
    tree.ledger.note(f"{listed.path} names the class ids, counting from {min(by_id)}.")
    return dataclasses.replace(scan, samples=samples, class_names=[by_id[n] for n in sorted(by_id)])
