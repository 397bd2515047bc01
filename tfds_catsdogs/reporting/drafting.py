"""Drafts a fixes file from a report: sure cases are active, and judgements are comments."""

import codecs
import hashlib
import pathlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

import yaml

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import write_errors
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import printable
from tfds_catsdogs.duplicates.keeper import labels_differ, preference
from tfds_catsdogs.model.changes import Row
from tfds_catsdogs.model.fixes import Action, Value
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.reporting.checks import CHECKS
from tfds_catsdogs.reporting.checks.suggestions import target_of
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.source.fixes_file import read_fixes
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import StoredDataset

_SEAL = "# Drafted by tfds-catsdogs. Once it is edited, no draft replaces it. Seal: "
_HELP = "# Build with fixes= or --fixes. To accept a suggestion, take away the # before it.\n"


class Line(NamedTuple):
    action: Action
    target: str
    value: Value
    reason: str
    is_sure: bool = False


def write_draft(stored: StoredDataset, report: Report, path: Path) -> pathlib.Path:
    target = pathlib.Path(path).expanduser()
    if target.is_dir() or (target.exists() and not _is_untouched_draft(target, report)):
        raise DatasetError(
            f"{target} holds fixes or edits that a draft would lose, so it was left as it is. "
            "Draft to another name; with fixes= this file, the draft includes its entries."
        )
    body = _HELP + _text(list(_lines(stored, report)))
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


def _lines(stored: StoredDataset, report: Report) -> Iterator[Line]:
    for fix in report["fixes"]:
        reason = "already applied" if fix["matches"] else "matches nothing"
        yield Line(fix["action"], fix["target"], fix["value"], reason, is_sure=True)
    listed = contents.listed(stored.folder) or contents.from_shards(stored)
    rows = {row.name: row for row in listed.rows}
    identical = {name: group[0] for group in report["exact_duplicates"] for name in group}
    whole = set(map(tuple, report["duplicates"]))
    bridges = [group for group in report["leaks"] if tuple(group) not in whole]
    copied = {name for group in report["duplicates"] + bridges for name in group}
    examples = (e for split in stored.splits if copied for e in stored.examples(split))
    sizes = {example.name: example.size() for example in examples if example.name in copied}
    for group in report["duplicates"] + bridges:
        members = [rows[name] for name in group]
        if labels_differ(frozenset(row.answer) for row in members):
            yield from _conflict(stored, members)
        else:
            yield from _copies(stored, members, identical, sizes)
    for name in report["blank"]:
        # Without objects it is a fair negative, and without a label a prediction may be wanted.
        yield Line("exclude", name, None, "blank", is_sure=bool(rows[name].answer))
    for key in ("dark", "blurred", "odd_sizes"):
        for name in CHECKS[key].found_in(report):
            yield Line("exclude", name, None, CHECKS[key].title.lower())
    for group in report["shared_names"]:
        held_out = next(name for name in group if rows[name].split != "train")
        for name in (name for name in group if rows[name].split == "train"):
            yield Line("exclude", name, None, f"perhaps made from the same photo as {held_out}")
    for entry in report["likely_mislabelled"]:
        reason = f"labelled {entry['label']}; suggested by a model, score {entry['score']:.2f}"
        yield Line("relabel", target_of(entry), entry["suggested"], reason)
    for outlier in report["outliers"]:
        yield Line("exclude", outlier["path"], None, f"an outlier, score {outlier['score']:.2f}")
    for common, rare in report["similar_classes"]:
        yield Line("rename", rare, common, "nearly the same name")


def _conflict(stored: StoredDataset, members: Sequence[Row]) -> Iterator[Line]:
    for row in members:
        other = next(r for r in members if r.answer and set(r.answer) != set(row.answer))
        labels = list(dict.fromkeys(map(str, other.answer)))
        reason = f"label conflict: its copy {other.name} has {', '.join(labels)}"
        yield Line("exclude", row.name, None, reason)
        if not (stored.task.has_objects or stored.task.labels_pixels):
            yield Line("relabel", row.name, labels if labels[1:] else labels[0], reason)


def _copies(
    stored: StoredDataset,
    members: Sequence[Row],
    identical: Mapping[str, str],
    sizes: Mapping[str, Size],
) -> Iterator[Line]:
    keeper = min(
        members,
        key=lambda r: preference(r.name, r.split, sizes[r.name], is_labelled=bool(r.answer)),
    )
    for row in members:
        needs_prediction = stored.task.may_be_unlabelled and not row.answer
        if row is keeper or (needs_prediction and row.split == keeper.split):
            continue
        is_same = identical.get(row.name, row.name) == identical.get(keeper.name)
        reason = f"{'identical to' if is_same else 'a near copy of'} {keeper.name}"
        if row.split != keeper.split:
            # A copy without a label gives no score here, so the only label may be worth keeping.
            is_sure = bool(keeper.answer) or not stored.task.may_be_unlabelled
            yield Line("exclude", row.name, None, f"leak: {reason}, in {keeper.split}", is_sure)
        else:
            is_sure = is_same and (row.answer, row.outline) == (keeper.answer, keeper.outline)
            yield Line("exclude", row.name, None, reason, is_sure)
