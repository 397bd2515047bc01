"""Class names beside record files: an Object Detection API label map, or `labels.txt`."""

import dataclasses
import functools
import posixpath
import re
from collections.abc import Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.source import text
from tfds_catsdogs.source.listing import is_class_list
from tfds_catsdogs.source.tree import Tree

_Item = tuple[int, str, str]
"""An id, its name, and any other name."""

_TOKEN = re.compile(
    r""""((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|#.*|([{}<>])|([^\s:,;{}<>"'#]+)"""
)
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")


@dataclasses.dataclass(frozen=True)
class LabelMap:
    names: dict[int, str]
    """By id."""
    other_names: dict[int, str]
    in_order: Sequence[str] = ()
    """Bare lines, which do not say where their ids start."""

    def ids_called(self, text: str) -> list[int]:
        """Records may spell a class by its name, or by its display name."""
        return self._ids.get(text, [])

    @functools.cached_property
    def _ids(self) -> dict[str, list[int]]:
        ids: dict[str, list[int]] = {}
        for number, name in (*self.names.items(), *self.other_names.items()):
            ids.setdefault(name, []).append(number)
        return ids

    def contradicts(self, number: int, text: str) -> bool:
        """A map may spell a class differently; naming another of its classes is a shift."""
        return number not in (self.ids_called(text) or [number])


def label_map_for(tree: Tree, record_path: str, key: str | None) -> LabelMap:
    """The names that apply to a record file, by id: from its folder, else the nearest above."""
    lists = [path for path in tree.files if is_class_list(path)]
    folder = posixpath.dirname(record_path)
    while not (near := [path for path in lists if posixpath.dirname(path) == folder]) and folder:
        folder = posixpath.dirname(folder)
    if not near and len(lists) == 1:
        near = lists
    own = [path for path in near if posixpath.basename(path) == f"{key}.labels.txt"]
    near = [path for path in near if not path.endswith(".labels.txt")]  # TFDS's, for other keys.
    own += [path for path in near if names.stem(path) == f"{names.stem(record_path)}_label_map"]
    maps = {
        path: found for path in own or near if (found := _read(tree, path)).names or found.in_order
    }
    maps = {path: found for path, found in maps.items() if found.names} or maps
    if len({(*found.names.items(), *found.in_order) for found in maps.values()}) > 1:
        raise DatasetError(
            f"{' and '.join(maps)} both could name the classes of {record_path}, and they differ. "
            "Keep only the right one beside it."
        )
    return next(iter(maps.values()), LabelMap({}, {}))


def _read(tree: Tree, path: str) -> LabelMap:
    content = text.read_text(tree, path)
    items = _items(content, path) if names.suffix(path) == ".pbtxt" else _numbered_lines(content)
    if not items and names.suffix(path) != ".pbtxt":
        return LabelMap({}, {}, names.class_list(line for _, line in text.lines(content)))
    pairs = {(number, name) for number, name, _ in items}
    if len(dict(pairs)) < len(pairs):
        raise Fault("it gives one id two names", path)
    ordered = dict(sorted(pairs))
    return LabelMap(
        dict(zip(ordered, names.class_list(ordered.values()), strict=True)),
        {number: names.class_name(other) for number, _, other in items if other},
    )


def _numbered_lines(content: str) -> list[_Item]:
    """Such as `0:daisy`, as TF-Slim writes them."""
    found = [re.fullmatch(r"(\d{1,9})\s*:\s*(.+)", line) for _, line in text.lines(content)]
    return [(int(match[1]), match[2], "") for match in found if match] if all(found) else []


def _items(content: str, path: str) -> list[_Item]:
    """Protobuf's parser refuses `name: cat` without quotes, and passes over `Item` and `ID`."""
    pairs = []
    fields: dict[str, str] = {}
    depth, key, block = 0, "", ""
    for token in _TOKEN.finditer(content):
        quoted, brace, word = token[1] if token[1] is not None else token[2], token[3], token[4]
        if brace:
            depth += 1 if brace in "{<" else -1
            if brace in "{<" and depth == 1:
                block, fields = key, {}
            elif depth == 0 and block == "item":
                pairs.append(_item(fields, path, content.count("\n", 0, token.start()) + 1))
            key = ""
        elif key and depth and (word or quoted is not None):
            if depth == 1:
                fields[key] = word or _unescaped(quoted)
            key = ""
        elif word:
            key = word.lower()
    if depth:
        raise Fault("its braces do not match, so it may be cut short", path)
    return pairs


def _item(fields: dict[str, str], path: str, line: int) -> _Item:
    name, other = fields.get("name", ""), fields.get("display_name", "")
    # COCO's own map has machine ids such as /m/01g317 as names.
    if other and (not name or name.startswith("/")):
        name, other = other, name
    if not name or not re.fullmatch(r"\d{1,9}", fields.get("id", "")):
        raise Fault("an item lacks a name or a whole-number id", path, line)
    return int(fields["id"]), name, other


def _unescaped(quoted: str) -> str:
    def replace(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8)]) if len(escape[1]) == 3 else escape[1]

    return _ESCAPE.sub(replace, quoted.encode()).decode(errors="replace")


def label_map_text(class_names: list[str], first_id: int) -> str:
    def quoted(name: str) -> str:
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    items = enumerate(class_names, first_id)
    return "".join(
        f"item {{\n  id: {number}\n  name: {quoted(name)}\n}}\n" for number, name in items
    )
