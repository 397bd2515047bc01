"""The few lines that tell a person what a build holds and how to load it."""

from collections.abc import Sequence
from typing import Any

from tfds_catsdogs.core.messages import counted, printable
from tfds_catsdogs.core.samples import Task
from tfds_catsdogs.core.store import LEDGER_FILE, Store, read_json

_MOST_CLASSES = 20
_MOST_FILES = 5


def load_call(store: Store) -> str:
    origin = store.origin()
    data_dir = f"data_dir={str(store.folder.parent.parent)!r}"
    function = "data_source" if origin and origin["file_format"] == "array_record" else "load"
    if not origin or origin["max_examples_per_split"] is not None:
        return f"tfds.{function}({store.name + ':1.0.0'!r}, {data_dir})"
    arguments = dict(origin["options"])
    name = store.folder.name
    if name != "default" and not arguments.keys() & {"source"} and not name.startswith("default-"):
        return f"tfds.{function}({store.name!r}, {data_dir})"
    if origin["config_format"]:
        arguments["file_format"] = origin["config_format"]
    if origin["config_name"]:
        arguments["config"] = name
    options = f"builder_kwargs={arguments!r}, " if arguments else ""
    return f"tfds.{function}({store.folder.parent.name!r}, {options}{data_dir})"


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    """Aligns a table: the first column left, the others right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]


def count_lines(manifest: dict[str, Any]) -> list[str]:
    splits = manifest["splits"].values()
    class_names = manifest["class_names"]
    task = Task(manifest["task"])
    heading = "objects of class" if task.has_objects else "class"
    rows: list[list[object]] = [[heading, *manifest["splits"]]]
    for number, name in enumerate(class_names[:_MOST_CLASSES]):
        rows.append([f"{number} {name[:40]}", *(split["class_counts"][number] for split in splits)])
    if len(class_names) > _MOST_CLASSES:
        rest = (sum(split["class_counts"][_MOST_CLASSES:]) for split in splits)
        rows.append([f"({len(class_names) - _MOST_CLASSES} more)", *rest])
    if any(split["unlabelled"] for split in splits):
        label = "(unlabelled)" if task == Task.CLASSIFICATION else "(pictures with none)"
        rows.append([label, *(split["unlabelled"] for split in splits)])
    rows.append(["pictures", *(split["examples"] for split in splits)])
    return [f"  {line}" for line in columns(rows)]


def file_lines(files: dict[str, Any]) -> list[str]:
    lines = [", ".join(f"{len(files[kind])} {kind}" for kind in ("skipped", "repaired", "ignored"))]
    for kind, most in (("skipped", _MOST_FILES), ("repaired", 2), ("ignored", 2)):
        shown = files[kind][:most]
        lines += [printable(f"  {kind} {entry['path']}: {entry['reason']}") for entry in shown]
    if len(lines) - 1 < sum(len(files[kind]) for kind in ("skipped", "repaired", "ignored")):
        lines.append("  `tfds-catsdogs report` lists them all.")
    return lines


def describe(name: str, manifest: dict[str, Any], files: dict[str, Any]) -> list[str]:
    total = sum(split["examples"] for split in manifest["splits"].values())
    classes = counted(len(manifest["class_names"]), "class")
    return [
        f"{name}: {counted(total, 'picture')}, {classes}, "
        f"{manifest['task'].replace('_', ' ')} ({printable(manifest['layout'])})",
        *count_lines(manifest),
        *file_lines(files),
        *(printable(f"Note: {note}") for note in manifest["notes"]),
    ]


def build_summary(store: Store) -> str:
    lines = describe(
        store.name, store.manifest() or {}, read_json(store.current / LEDGER_FILE) or {}
    )
    package = "tfds_roboflow" if store.name.startswith("roboflow") else "tfds_catsdogs"
    lines += [f"Load it, after `import {package}`, with:", f"  {load_call(store)}"]
    return "\n".join(lines)
