"""JSON, YAML and XML, read as plain data: no entity, tag or deep nesting is evaluated."""

import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any
from xml.parsers import expat

import numpy as np
import yaml

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.source.text import brief, lines, read_text
from tfds_catsdogs.source.tree import Tree

_NOT_BRACKETS = bytes(set(range(256)) - set(b'[]{}"'))


def _too_deep(tree: Tree, path: str) -> Fault:
    return Fault(f"its nesting is {tree.limits.exceeded('max_nesting')}", path)


def read_json(tree: Tree, path: str) -> Any:
    text = read_text(tree, path)
    if _json_depth(text) > tree.limits.max_nesting:
        raise _too_deep(tree, path)
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON ({error.msg} at column {error.colno})"
        raise Fault(cause, path, error.lineno) from error
    except (ValueError, RecursionError) as error:
        raise Fault(f"it cannot be read as JSON ({type(error).__name__})", path) from error


def read_json_lines(tree: Tree, path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The record on each line. A bad line costs its image."""
    for line, content in lines(read_text(tree, path)):
        with tree.ledger.guard(path, line, losing="image"):
            try:
                record = json.loads(content, strict=False)
            except (ValueError, RecursionError) as error:
                raise Fault("it is not valid JSON") from error
            if not isinstance(record, dict):
                raise Fault(f"it is {brief(record)}, not a JSON object")
            yield line, record


def _json_depth(text: str) -> int:
    unescaped = re.sub(rb"\\.", b"", text.encode("utf-8", "replace"))
    marks = np.frombuffer(unescaped.translate(None, _NOT_BRACKETS), np.uint8)
    depth = deepest = quotes = 0
    for start in range(0, len(marks), 1 << 20):
        chunk = marks[start : start + (1 << 20)]
        seen = quotes + np.cumsum(chunk == ord('"'))
        steps = np.isin(chunk, list(b"[{")).astype(int) - np.isin(chunk, list(b"]}"))
        depths = depth + np.cumsum(steps * (seen % 2 == 0))
        depth, quotes, deepest = depths[-1], seen[-1], max(deepest, int(depths.max()))
    return deepest


def read_yaml(tree: Tree, path: str) -> Any:
    # Hand edits bring Windows paths in double quotes, which YAML takes for escapes.
    text = read_text(tree, path)
    text = re.sub(r'"[A-Za-z.]+:?\\[^"\n]*"', lambda found: found[0].replace("\\", "/"), text)
    return parse_yaml(tree, path, text)


def parse_yaml(tree: Tree, path: str, text: str) -> Any:
    """Every scalar stays text, so classes named `no` or `007` survive."""
    text = text.replace("\t", "  ")  # Editors indent with them, which YAML forbids.
    try:
        _check_yaml(tree, path, text)
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"it is not valid YAML ({getattr(error, 'problem', None) or 'a bad character'})"
        raise Fault(cause, path, mark.line + 1 if mark else None) from error


@dataclasses.dataclass
class _Extent:
    """Of a YAML node, with its aliases written out."""

    anchor: str | None
    size: int = 1
    depth: int = 0


def _check_yaml(tree: Tree, path: str, text: str) -> None:
    """Aliases within aliases let a few lines stand for billions of values."""
    opened, anchored = [_Extent(None)], dict[str, _Extent]()
    for event in yaml.parse(text, yaml.BaseLoader):
        if "python" in (getattr(event, "tag", None) or ""):
            raise Fault("it holds a Python tag, which is never evaluated", path)
        node = None
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append(_Extent(event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            node = opened.pop()
            node.depth += 1
        elif isinstance(event, yaml.ScalarEvent):
            node = _Extent(event.anchor, 1 + len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            node = anchored.get(event.anchor or "")  # The loader refuses any other.
        if node:
            anchored[node.anchor or ""] = node
            opened[-1].size += node.size
            opened[-1].depth = max(opened[-1].depth, node.depth)
        if len(opened) - 1 + opened[-1].depth > tree.limits.max_nesting:
            raise _too_deep(tree, path)
        if opened[-1].size > tree.limits.max_expansion * (1 + len(text)):
            raise Fault(f"its aliases make it grow {tree.limits.exceeded('max_expansion')}", path)


def field(record: Any, key: str, kind: type = object, default: Any = ...) -> Any:
    """A field of a JSON or YAML mapping, in any letter case, checked to be a `kind`."""
    if not isinstance(record, dict):
        raise Fault(f"{brief(record)} stands where a mapping with {key!r} should")
    value = record.get(key)
    if value is None:
        value = next((v for k, v in record.items() if k.strip().lower() == key), None)
    if value is None:
        if default is ...:
            raise Fault(f"{key!r} is missing")
        return default
    if not isinstance(value, kind):
        raise Fault(f"{key!r} is {brief(value)}, not a {kind.__name__}")
    return value


def text_field(record: Any, key: str) -> str:
    value = field(record, key)
    if isinstance(value, list | dict):
        raise Fault(f"{key!r} is {brief(value)}, not text")
    return str(value)


@dataclasses.dataclass
class Element:
    """An XML element that knows its line. Tags are lower case, without a namespace."""

    tag: str
    line: int
    text: str = ""
    children: list["Element"] = dataclasses.field(default_factory=list)
    attributes: dict[str, str] = dataclasses.field(default_factory=dict)

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def value(self, *tags: str) -> str:
        """The text at the end of a chain of tags; empty when there is none."""
        if not tags:
            return self.text.strip()
        return next((child.value(*tags[1:]) for child in self.all(tags[0])), "")


def read_xml(tree: Tree, path: str) -> Element:
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    stack = [Element("", 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(
            tag.rpartition(":")[2].lower(), parser.CurrentLineNumber, attributes=attributes
        )
        stack[-1].children.append(element)
        stack.append(element)
        if len(stack) > tree.limits.max_nesting + 1:
            raise _too_deep(tree, path)

    def add_text(text: str) -> None:
        stack[-1].text += text

    def refuse_entity(*declaration: object) -> None:
        raise Fault("it declares XML entities, which are never evaluated", path)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: stack.pop()
    parser.CharacterDataHandler = add_text
    parser.EntityDeclHandler = refuse_entity
    # The text is already decoded, and editors leave blank lines before the declaration.
    text = re.sub(r"<\?xml\s[^>]*\?>", "", read_text(tree, path), count=1)
    try:
        parser.Parse(text.encode("utf-8", "replace"), True)
    except expat.ExpatError as error:
        cause = f"it is not valid XML ({expat.ErrorString(error.code)})"
        raise Fault(cause, path, error.lineno) from error
    return stack[0].children[0]
