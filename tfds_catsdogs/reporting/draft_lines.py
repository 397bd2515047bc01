"""The fixes that a report calls for, each either sure or for the user to judge."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tfds_catsdogs.base import number_text
from tfds_catsdogs.duplicates.groups import is_most_of
from tfds_catsdogs.duplicates.keeper import labels_differ, preference
from tfds_catsdogs.duplicates.twins import twins_in_train, upload_keys
from tfds_catsdogs.model.changes import Contents, Row
from tfds_catsdogs.model.fixes import Action, AppliedFix, Value
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.reporting.checks import CHECKS
from tfds_catsdogs.reporting.checks.suggestions import doubt_in_words
from tfds_catsdogs.reporting.data import Groups, Report, target_of
from tfds_catsdogs.reporting.regrouping import new_splits
from tfds_catsdogs.reporting.reviewed import named_by
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import StoredDataset


class Line(NamedTuple):
    action: Action
    target: str
    value: Value
    reason: str
    is_sure: bool = False
    check: str = ""
    """The key of the finding that it answers."""
    ends_leak: bool = False


def lines_for(stored: StoredDataset, report: Report) -> list[Line]:
    """The sure ones first, beginning with the fixes so far. Nothing is drafted for what is kept."""
    applied = [
        Line(fix["action"], fix["target"], fix["value"], _state_of(fix), is_sure=True)
        for fix in report["fixes"]
    ]
    listed = contents.listed(stored.folder) or contents.from_shards(stored)
    kept = named_by(report["fixes"], "keep", [row.name for row in listed.rows])
    drafted = [line for line in _drafted(stored, report, listed, kept) if line.target not in kept]
    merges = [
        Line("rename", rare, common, "nearly the same name", check="similar_classes")
        for common, rare in report["similar_classes"]
    ]
    return applied + sorted(drafted, key=lambda line: not line.is_sure) + merges


def _state_of(fix: AppliedFix) -> str:
    return "already applied" if fix["matches"] else "matches nothing"


def _drafted(
    stored: StoredDataset, report: Report, listed: Contents, kept: set[str]
) -> Iterator[Line]:
    rows = {row.name: row for row in listed.rows}
    # Images that a model labelled belong in train.
    pinned = kept | named_by(report["fixes"], "move", rows)
    pinned |= {listed.rows[number].name for number in listed.model_labelled}
    splits = new_splits(stored.manifest, listed.rows, _groups(report, listed), pinned)
    for name, split in splits.items():
        if split != rows[name].split:
            yield Line(
                "move", name, split, "to join its duplicates and related images", is_sure=True
            )
            rows[name] = rows[name]._replace(split=split)
    of_copies = list(_all_copies(stored, report, rows, kept))
    yield from of_copies
    leaks = {line.target for line in of_copies if line.is_sure and line.ends_leak} - kept
    for name, leak in twins_in_train(stored.task, list(rows.values()), leaks).items():
        yield Line("exclude", name, None, f"leak: an augmented copy of {leak}", is_sure=True)
    yield from _beside_held_out(report, "shared_names", rows, "perhaps made from the same photo as")
    yield from _beside_held_out(report, "related_leaks", rows, "related to")
    yield from _flaws(report, rows)
    yield from _suggestions(report)


def _answering(check: str, lines: Iterable[Line]) -> Iterator[Line]:
    return (line._replace(check=check) for line in lines)


def _groups(report: Report, listed: Contents) -> Groups:
    """All that belong in one split."""
    names, twins = [row.name for row in listed.rows], collections.defaultdict(list)
    for name, upload in zip(names, upload_keys(names), strict=True):
        twins[upload or name].append(name)
    related = (group for group in report["related"] if not is_most_of(len(group), len(names)))
    stated = ([names[number] for number in group] for group in listed.groups)
    return [*report["duplicates"], *report["leaks"], *related, *stated, *twins.values()]


def _all_copies(
    stored: StoredDataset, report: Report, rows: Mapping[str, Row], kept: set[str]
) -> Iterator[Line]:
    identical = {name: group[0] for group in report["exact_duplicates"] for name in group}
    groups = {tuple(group): "duplicates" for group in report["duplicates"]}
    groups |= {tuple(group): "leaks" for group in report["leaks"]}
    copied = {name for group in groups for name in group}
    examples = (e for split in stored.splits if copied for e in stored.examples(split))
    sizes = {example.name: example.size() for example in examples if example.name in copied}
    for group, check in groups.items():
        members = [rows[name] for name in group]
        if labels_differ(frozenset(row.answer) for row in members):
            yield from _answering("label_conflicts", _conflict(stored, members))
        else:
            yield from _answering(check, _copies(stored, members, identical, sizes, kept))


def _beside_held_out(
    report: Report, check: str, rows: Mapping[str, Row], relation: str
) -> Iterator[Line]:
    """Only those in train, since a held-out image that is no copy always stays."""
    for group in CHECKS[check].found_in(report):
        if held_out := next((name for name in group if rows[name].split != "train"), None):
            for name in (name for name in group if rows[name].split == "train"):
                yield Line("exclude", name, None, f"{relation} {held_out}", check=check)


def _flaws(report: Report, rows: Mapping[str, Row]) -> Iterator[Line]:
    for name in report["blank"]:
        # Without objects it is a fair negative, and without a label a prediction may be wanted.
        yield Line("exclude", name, None, "blank", bool(rows[name].answer), "blank")
    for key in ("dark", "blurred", "odd_sizes"):
        for name in CHECKS[key].found_in(report):
            yield Line("exclude", name, None, CHECKS[key].title.lower(), check=key)
    for entry in report["odd_annotations"]:
        yield Line("exclude", target_of(entry), None, entry["detail"], check="odd_annotations")


def _suggestions(report: Report) -> Iterator[Line]:
    """A model's, which are never sure."""
    for entry in report["likely_mislabelled"]:
        reason = f"suggested by a model: {doubt_in_words(entry)}"
        yield Line(
            "relabel", target_of(entry), entry["suggested"], reason, check="likely_mislabelled"
        )
    for outlier in report["outliers"]:
        reason = f"an outlier, score {outlier['score']:.2f}"
        yield Line("exclude", outlier["path"], None, reason, check="outliers")
    for pair in report["likely_copies"]:
        for name, other in (pair, pair[::-1]):
            reason = f"to a model, a likely copy of {other}"
            yield Line("exclude", name, None, reason, check="likely_copies")


def _conflict(stored: StoredDataset, members: Sequence[Row]) -> Iterator[Line]:
    for row in members:
        other = next(r for r in members if r.answer and set(r.answer) != set(row.answer))
        if stored.task.has_classes:
            labels = list(dict.fromkeys(map(str, other.answer)))
        else:
            labels = [number_text.exact(float(number)) for number in other.answer]
        reason = f"label conflict: its copy {other.name} has {', '.join(labels)}"
        yield Line("exclude", row.name, None, reason)
        if not (stored.task.has_objects or stored.task.labels_pixels):
            yield Line("relabel", row.name, labels if labels[1:] else labels[0], reason)


def _copies(
    stored: StoredDataset,
    members: Sequence[Row],
    identical: Mapping[str, str],
    sizes: Mapping[str, Size],
    kept: set[str],
) -> Iterator[Line]:
    keeper = min(
        members,
        key=lambda r: preference(r.name, r.split, sizes[r.name], is_labelled=bool(r.answer)),
    )
    # The user's own choice goes first, but never takes an image from a held-out split.
    keeper = next((r for r in members if r.name in kept and r.split == keeper.split), keeper)
    for row in members:
        needs_prediction = stored.task.may_be_unlabelled and not row.answer
        if row is keeper or (needs_prediction and row.split == keeper.split):
            continue
        is_same = identical.get(row.name, row.name) == identical.get(keeper.name)
        reason = f"{'identical to' if is_same else 'a near copy of'} {keeper.name}"
        if row.split != keeper.split:
            # A copy without a label gives no score here, so the only label may be worth keeping.
            is_sure = bool(keeper.answer) or not stored.task.may_be_unlabelled
            reason = f"leak: {reason}, in {keeper.split}"
            yield Line("exclude", row.name, None, reason, is_sure, ends_leak=True)
        else:
            is_sure = is_same and (row.answer, row.outline) == (keeper.answer, keeper.outline)
            reason += ", but annotated differently" * (is_same and not is_sure)
            yield Line("exclude", row.name, None, reason, is_sure)
