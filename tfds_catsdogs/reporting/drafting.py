"""Writes a drafted fixes file: sure cases are active, and judgements are comments."""

import codecs
import hashlib
import pathlib
import re
from collections.abc import Iterable, Sequence
from typing import get_args

import yaml

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import write_errors
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import printable
from tfds_catsdogs.model.fixes import Action, Value
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.reporting.draft_lines import Line, lines_for
from tfds_catsdogs.reporting.terminal import leak_lines
from tfds_catsdogs.source.fixes_file import read_fixes
from tfds_catsdogs.store.dataset import StoredDataset

_SEAL = "# Drafted by tfds-catsdogs. Once it is edited, no draft replaces it. Seal: "
_HELP = "# Build with fixes= or --fixes. To accept a suggestion, take away the # before it.\n"


def write_draft(stored: StoredDataset, report: Report, path: Path) -> pathlib.Path:
    target = pathlib.Path(path).expanduser()
    if target.is_dir() or (target.exists() and not _is_untouched_draft(target, report)):
        raise DatasetError(
            f"{target} holds fixes or edits that a draft would lose, so it was left as it is. "
            "Draft to another name; with fixes= this file, the draft includes its entries."
        )
    hints = "".join(f"# {printable(line)}\n" for line in leak_lines(report, stored.manifest))
    body = _HELP + hints + _text(list(lines_for(stored, report)))
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(
        f"{_SEAL}{_seal(body)} {int(bool(report['fixes']))}\n{body}", "utf-8", newline="\n"
    )
    return target


def append_suggestions(lines: Sequence[Line], path: Path) -> tuple[pathlib.Path, int]:
    """Below all that the file holds. Returns how many, since it skips images that it names."""
    target, held = pathlib.Path(path).expanduser(), b""
    if target.exists():
        read_fixes(target, Limits())  # Refuses any other kind of file.
        held = target.read_bytes()
    if b"\0" in held or held.lstrip(codecs.BOM_UTF8 + b" \r\n").startswith(b"{"):
        raise DatasetError(f"{target} is not YAML in UTF-8, so it takes no comments. Name another.")
    new = [line for line in lines if _quoted(line.target).encode() not in held]
    actions = dict.fromkeys(line.action for line in new)
    text = "\n" * bool(held) + _HELP + _text(new, actions) if new else ""
    with write_errors(f"{target} cannot be written", "Choose another place."):
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("ab") as file:
            file.write(text.encode())
    return target, len(new)


def _seal(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:16]


def _is_untouched_draft(path: pathlib.Path, report: Report) -> bool:
    first, _, body = path.read_text("utf-8", "replace").partition("\n")
    # One that took over a user's fixes may be their only copy.
    flags = "01" if report["fixes"] else "0"
    return not (first or body) or first in [f"{_SEAL}{_seal(body)} {flag}" for flag in flags]


def _quoted(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    if value is None:
        return "null"
    text = yaml.safe_dump(value, default_style='"', allow_unicode=True, width=float("inf"))
    return re.sub(
        "[\u202a-\u202e\u2066-\u2069]", lambda found: ascii(found[0])[1:-1], text.rstrip()
    )


def _text(lines: Sequence[Line], actions: Iterable[Action] = get_args(Action)) -> str:
    """Every section is there, so that any one comment can be made active on its own."""
    first: dict[tuple[str, str], Line] = {}
    for line in sorted(lines, key=lambda line: not line.is_sure):
        first.setdefault((line.action, line.target), line)
    excluded = {line.target for line in lines if line.is_sure and line.action == "exclude"}
    rows = []
    for action in actions:
        rows.append(f"\n{action}:")
        for line in first.values():
            if line.action == action and (line.is_sure or line.target not in excluded):
                target = _quoted(line.target)
                entry = f"- {target}" if action == "exclude" else f"{target}: {_quoted(line.value)}"
                rows.append(f"  {'' if line.is_sure else '# '}{entry}  # {printable(line.reason)}")
    return "\n".join(rows) + "\n"
