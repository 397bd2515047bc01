"""Writes a drafted fixes file: sure cases are active, and judgements are comments.

The page's `fixes_text.js` writes the same text, and a test holds the two together.
"""

import codecs
import hashlib
import json
import pathlib
import re
from collections.abc import Iterable, Sequence
from typing import get_args

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import write_errors
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import Spelling, printable
from tfds_catsdogs.model.fixes import WITHOUT_VALUE, Action, Value
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.reporting.draft_lines import Line, lines_for
from tfds_catsdogs.reporting.terminal import leak_lines
from tfds_catsdogs.source.fixes_file import read_fixes
from tfds_catsdogs.store.dataset import StoredDataset

SEAL = "# Drafted by tfds-catsdogs. Once it is edited, no draft replaces it. Seal: "
_HELP = "# Build with fixes= or --fixes. To accept a suggestion, take away the # before it.\n"
# The digit after the seal says what the file holds beside drafted lines.
_NOTHING, _EARLIER_FIXES, _CHOICES_FROM_THE_PAGE = "012"
# JSON's strings are YAML's too, but for what YAML refuses, or a terminal would obey.
_ESCAPED = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")


def heading(stored: StoredDataset, report: Report, spelled: Spelling) -> str:
    hints = leak_lines(report, stored.manifest, spelled)
    return _HELP + "".join(f"# {printable(line)}\n" for line in hints)


def draft_text(
    stored: StoredDataset, report: Report, lines: Sequence[Line], spelled: Spelling
) -> str:
    body = heading(stored, report, spelled) + _text(lines)
    holds = _EARLIER_FIXES if report["fixes"] else _NOTHING
    return f"{SEAL}{_seal(body)} {holds}\n{body}"


def write_draft(
    stored: StoredDataset, report: Report, path: Path, spelled: Spelling = str
) -> pathlib.Path:
    target = pathlib.Path(path).expanduser()
    if target.is_dir() or (target.exists() and not _may_be_replaced(target, report)):
        raise DatasetError(
            f"{target} holds fixes or edits that a draft would lose, so it was left as it is. "
            + spelled(
                "Draft to another name; with fixes= this file, the draft includes its entries."
            )
        )
    text = draft_text(stored, report, lines_for(stored, report), spelled)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text, "utf-8", newline="\n")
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


def _may_be_replaced(path: pathlib.Path, report: Report) -> bool:
    """Never if it was edited, or may be the only copy of a user's fixes."""
    first, _, body = path.read_text("utf-8", "replace").partition("\n")
    holds = first.removeprefix(f"{SEAL}{_seal(body)} ")
    if not (first or body):
        return True
    if holds == first:
        return False
    if holds == _CHOICES_FROM_THE_PAGE:
        applied = {(fix["action"], fix["target"]): fix["value"] for fix in report["fixes"]}
        chosen = read_fixes(path, Limits())
        return applied == {(fix.action, fix.target): fix.value for fix in chosen}
    return holds == _NOTHING or (holds == _EARLIER_FIXES and bool(report["fixes"]))


def _quoted(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    text = json.dumps(value, ensure_ascii=False)
    return _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _text(lines: Sequence[Line], actions: Iterable[Action] = get_args(Action)) -> str:
    """Every section is there, so that any one comment can be made active on its own."""
    first: dict[tuple[str, str], Line] = {}
    for line in lines:
        first.setdefault((line.action, line.target), line)
    settled = {line.target for line in lines if line.is_sure and line.action in WITHOUT_VALUE}
    rows = []
    for action in actions:
        rows.append(f"\n{action}:")
        for line in first.values():
            is_wanted = line.is_sure or action == "rename" or line.target not in settled
            if line.action == action and is_wanted:
                target, value = _quoted(line.target), _quoted(line.value)
                entry = f"- {target}" if action in WITHOUT_VALUE else f"{target}: {value}"
                rows.append(f"  {'' if line.is_sure else '# '}{entry}  # {printable(line.reason)}")
    return "\n".join(rows) + "\n"
