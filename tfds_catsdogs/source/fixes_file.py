"""Reads fixes from a YAML or JSON file, or from a dict. Every name stays text: `007`, `no`."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import cast, get_args

import yaml

from tfds_catsdogs.base.choices import nearest_hint
from tfds_catsdogs.base.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.base.files import failure_text, open_location
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.model.fixes import WITHOUT_VALUE, Action, Fix, Value, without_repeats
from tfds_catsdogs.source import text

_NULLS = ("", "~", "null", "Null", "NULL")
_FORMS = {
    "exclude": "a list of images, such as [cat/1.jpg]",
    "relabel": "images with their labels, such as {cat/1.jpg: dog}",
    "rename": "classes with their new names or null, such as {kitten: cat}",
    "move": "images with their splits, such as {cat/1.jpg: train}",
    "keep": "a list of images, such as [cat/1.jpg]",
}


def read_fixes(given: object, limits: Limits) -> list[Fix]:
    """`given` is the checked option: None, a path or a dict."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        return _Parser("").parse(json.dumps(given, ensure_ascii=False))
    path = str(given)
    try:
        with open_location(path) as file:
            if file.seek(0, os.SEEK_END) > limits.max_annotation_bytes:
                raise DatasetError(
                    f"The size of the fixes file {path} is "
                    f"{limits.exceeded('max_annotation_bytes')}."
                )
            file.seek(0)
            content = text.unicode_text(file.read())
    except FileNotFoundError:
        raise SourceNotFoundError(
            f"The fixes file {path} does not exist. "
            "`tfds-catsdogs report --draft-fixes` writes one."
        ) from None
    except (OSError, UnicodeError) as error:
        raise DatasetError(
            f"The fixes file {path} cannot be read ({failure_text(error)}). Give a UTF-8 text file."
        ) from error
    return _Parser(os.path.basename(path)).parse(content)


class _Parser:
    def __init__(self, file_name: str) -> None:
        self._file_name = file_name

    def _place(self, mark: yaml.Mark | None) -> str:
        if not self._file_name:
            return "fixes"
        return self._file_name + (f", line {mark.line + 1}" if mark else "")

    def _mistake(self, node: yaml.Node, problem: str) -> DatasetError:
        return DatasetError(f"{self._place(node.start_mark)}: {problem}")

    def parse(self, content: str) -> list[Fix]:
        try:
            root = yaml.compose(content, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            place = self._place(getattr(error, "problem_mark", None))
            raise DatasetError(
                f"{place}: this is not valid YAML ({getattr(error, 'problem', None) or error}). "
                "Indent with spaces, and put quotes around names with * : # or brackets."
            ) from None
        if root is None or _is_null(root):
            return []
        if not isinstance(root, yaml.MappingNode):
            raise self._mistake(root, f"begin with one of {', '.join(f'{a}:' for a in _FORMS)}")
        # A section may come twice, as after pasting one file under another.
        return without_repeats(fix for key, part in root.value for fix in self._section(key, part))

    def _section(self, key: yaml.Node, section: yaml.Node) -> Iterator[Fix]:
        if (name := self._text(key)) not in get_args(Action):
            raise self._mistake(key, f"{name!r} is no kind of fix. {nearest_hint(name, _FORMS)}")
        action = cast(Action, name)
        if _is_null(section):
            return
        entries = section.value if isinstance(section, yaml.SequenceNode) else [section]
        for entry in entries:
            if isinstance(entry, yaml.MappingNode) == (action in WITHOUT_VALUE):
                raise self._mistake(entry, f"{action} takes {_FORMS[action]}.")
            pairs = [(entry, None)] if action in WITHOUT_VALUE else entry.value
            for target, value in pairs:
                place = self._place(target.start_mark)
                yield Fix(action, self._text(target), value and self._value(action, value), place)

    def _value(self, action: Action, node: yaml.Node) -> Value:
        if action == "relabel" and isinstance(node, yaml.SequenceNode):
            return list(map(self._text, node.value))
        if action == "rename" and _is_null(node) and node.value:
            return None
        if _is_null(node):
            raise self._mistake(node, f"a value is missing: {action} takes {_FORMS[action]}.")
        return self._text(node)

    def _text(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
            raise self._mistake(node, "one name is expected here. Put quotes around it.")
        # JSON writes a character past U+FFFF as two escapes.
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in _NULLS
