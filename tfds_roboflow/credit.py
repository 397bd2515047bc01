"""The title, address, version and licence that an export carries."""

import contextlib
import dataclasses
import re

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.model.credit import Credit
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.tree import Tree

README_FILES = ("readme.dataset.txt", "readme.roboflow.txt")


def has_readme(tree: Tree) -> bool:
    return bool(tree.with_name(*README_FILES))


def credited(tree: Tree, scan: Scan) -> Scan:
    return dataclasses.replace(scan, credit=_read(tree))


def _read(tree: Tree) -> Credit:
    about, export = (_text(tree, name) for name in README_FILES)
    block = _yaml_block(tree)

    def first(pattern: str, content: str) -> str:
        found = re.search(pattern, content, re.MULTILINE)
        value = found[1].strip() if found else ""
        return "" if value == "undefined" or value.endswith("/undefined") else value

    return Credit(
        title=first(r"^# (.+?)(?: > .*)?$", about)
        or first(r"^(.+?) - v\d", export)
        or block.get("project", ""),
        url=first(r"^(https?://\S+)", about) or first(r"^(https?://\S+)$", block.get("url", "")),
        version=first(r" - v(\d+)\b", export)
        or block.get("version", "")
        or first(r"^# .+? > (.+)$", about),
        license=first(r"^Licen[sc]e:(.+)$", about) or first("(.+)", block.get("license", "")),
        provider=re.sub(r"\[(.*?)\]\(.*?\)", r"\1", first(r"^Provided by (.+)$", about)),
        publisher="Roboflow",
    )


def _text(tree: Tree, name: str) -> str:
    for path in sorted(tree.with_name(name), key=len):
        try:
            return text.read_text(tree, path)[:10_000]
        except Fault as fault:
            tree.ledger.ignore(path, f"no credit was read from it: {fault.cause}")
    return ""


def _yaml_block(tree: Tree) -> dict[str, str]:
    for path in tree.with_name("data.yaml"):
        with contextlib.suppress(Fault):
            block = documents.field(documents.read_yaml(tree, path), "roboflow", dict)
            return {key: value for key, value in block.items() if isinstance(value, str)}
    return {}
