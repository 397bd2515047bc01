"""Makes samples of the rows of label tables."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence, Set

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts import class_lists
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.protocol import Match, Rank
from tfds_catsdogs.layouts.tables import columns
from tfds_catsdogs.layouts.tables.columns import Meaning
from tfds_catsdogs.layouts.tables.finding import Table, near_folder
from tfds_catsdogs.model.samples import Sample, Scan, TaskName
from tfds_catsdogs.source import text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

Answer = tuple[tuple[str, ...], tuple[float, ...]]
"""An image's classes, and its numbers."""
# Tables that differ on more than this share hold different targets, not a few slips.
_FEW_DISPUTED = 0.1


def label_tables(tables: Sequence[Table], wanted: str | None) -> list[Table]:
    """Those to take labels from. Beside a table of labels, one of other facts is none."""
    telling = [table for table in tables if columns.other_columns(table)]
    if wanted is not None:
        if called := called_by(tables, wanted):
            return called
        keys = {text.column_key(title) for title in [wanted, *wanted.split(",")]}
        return [table for table in tables if keys.intersection(table.keys)] or telling
    boxes = [table for table in telling if columns.holds_boxes(table)]
    titled = [table for table in telling if columns.titled_label(table) is not None]
    return boxes or titled or [t for t in telling if columns.telling_columns(t)] or telling


def called_by(tables: Sequence[Table], wanted: str | None) -> list[Table]:
    """Those whose path holds the wanted words, if no column has them as its title."""
    words = set(names.words(wanted or ""))
    if not words or any(text.column_key(wanted or "") in table.keys for table in tables):
        return []
    return [table for table in tables if words <= set(names.words(table.path))]


def _telling_name(path: str, other: str) -> str:
    """Without the words that both have, so that it also fits the other splits' files."""
    return " ".join(word for word in names.words(path) if word not in names.words(other)) or path


def answers(
    tree: Tree, table: Table, meaning: Meaning, index: PictureIndex, near: str
) -> Iterator[tuple[str, Answer, int]]:
    """The image, answer and line of each sound row."""
    for line, cells in table.rows:
        with tree.ledger.guard(table.path, line, losing="image"):
            if len(cells) > len(table.header):
                raise Fault(f"it has {len(cells)} cells, not {len(table.header)} (quote commas)")
            cells = cells + [""] * (len(table.header) - len(cells))
            picture = index.find(cells[table.file_column], near)
            if meaning.kind == "numbers":
                yield picture, ((), meaning.numbers(cells)), line
            else:
                yield picture, (meaning.labels(table, cells), ()), line


def detect(evidence: Evidence) -> Match:
    chosen = label_tables(evidence.tables, evidence.config.label_column)
    paths = [table.path for table in chosen]
    if evidence.config.label_column:
        lacks = (
            "" if chosen else "label_column= is for a table that names the images, and none does."
        )
        return Match(paths or evidence.index.paths, Rank.LABEL_TABLE, lacks)
    if evidence.has_class_folders:
        agreement = evidence.agreement
        says_more = agreement.tables_label or bool(agreement.conflict)
        return Match(paths, Rank.LABEL_TABLE if says_more else Rank.TRACE, agreement.conflict)
    if all(
        columns.holds_boxes(t) for t in evidence.tables if t in chosen or columns.telling_columns(t)
    ):
        return Match(paths, Rank.UNREAD_ANNOTATIONS)  # Reading it says why, if no other layout can.
    has_rival = any(part.has_classes or part.has_named_files for part in evidence.parts)
    says_more = any(map(columns.telling_columns, chosen)) or not has_rival
    return Match(paths, Rank.LABEL_TABLE if says_more else Rank.TRACE)


def read(evidence: Evidence) -> Scan:
    tree, parts, index = evidence.tree, evidence.parts, evidence.index
    wanted, task = evidence.config.label_column, evidence.config.task
    tables = [columns.without_thousands_marks(table, task) for table in evidence.tables]
    if not (chosen := label_tables(tables, wanted)):
        raise LayoutError(f"{tree.title} has no table that names an image beside a label.")
    evidence.ignore_masks()
    meanings = _meanings(chosen, None if called_by(tables, wanted) else wanted, task)
    found: dict[str, Answer] = {}
    first_table: dict[str, str] = {}
    conflicting = set()
    disputed: dict[str, tuple[str, str]] = {}
    for table, meaning in zip(chosen, meanings, strict=True):
        for path, answer, line in answers(tree, table, meaning, index, near_folder(table, parts)):
            first_table.setdefault(path, table.path)
            if found.setdefault(path, answer) != answer:
                if first_table[path] != table.path:
                    disputed[path] = (first_table[path], table.path)
                tree.ledger.fault(table.path, f"{path} is listed again, with another label", line)
                conflicting.add(path)
    if len(disputed) > max(1, _FEW_DISPUTED * len(found)):
        path, (one, other) = min(disputed.items())
        first, second = (_telling_name(a, b) for a, b in ((one, other), (other, one)))
        raise LayoutError(
            f"{one} and {other} give different labels to {len(disputed):,} images, such as {path}.",
            [{"label_column": first}, {"label_column": second}],
        )
    kinds = {meaning.kind for meaning in meanings}
    allows_none = bool(kinds & {"flags", "tags"})
    # A list of test images without labels still says that they belong to the dataset.
    held_out = {
        picture
        for table in tables
        for near in [near_folder(table, parts)]
        for cell, split in zip(table.cells(table.file_column), _splits(table), strict=True)
        if split not in (None, "train") and (picture := index.get(cell, near))
    }
    split_of = {path: part.split for part in parts for path in part.folder.pictures()}
    held_out.update(path for path in found if split_of.get(path) not in (None, "train"))
    found |= dict.fromkeys(placeholders(found, held_out), ((), ()))
    labelled_splits = {split_of.get(path) for path in found}
    paths = some((table.path for table in chosen), 3)
    samples, unlisted = [], []
    for path in index.paths:
        split, (labels, numbers) = split_of.get(path), found.get(path, ((), ()))
        if path in conflicting:
            tree.ledger.lose_picture(path, "the table gives it different labels")
        elif labels or numbers or (allows_none and path in found):
            samples.append(Sample(path, tree.files[path], split, labels, numbers=numbers))
        elif path in held_out or (split is not None and split not in labelled_splits):
            tree.ledger.note(f"Held-out images without a label in {paths} were kept, unlabelled.")
            samples.append(Sample(path, tree.files[path], split))
        elif path in split_of or path in found:
            tree.ledger.fault(path, f"{paths} gives it no label")
            unlisted.append(path)
    if len(unlisted) > len(samples):
        tree.ledger.warn(
            f"{paths} labels {len(samples):,} images, and {len(unlisted):,} are left out, such "
            f"as {unlisted[0]}. If they belong to the dataset, list its images as rows."
        )
    titles = [chosen[0].header[n] for n in meanings[0].columns]
    scan = Scan(
        samples,
        "classification",
        "labels in a CSV" if chosen[0].path.lower().endswith(".csv") else "labels in a list",
        labels_from=f"{some(map(repr, titles), 3)} in {paths}",
        label_tables={re.sub(r"(?<=\.xlsx)/.*", "", table.path) for table in chosen},
    )
    if remark := columns.remark(meanings[0], scan.labels_from):
        tree.ledger.note(remark)
    if "numbers" in kinds:
        return _as_regression(scan, titles)
    if allows_none and any(len(labels) != 1 for labels, _ in found.values()):
        scan = dataclasses.replace(scan, task="multi_label")
    if kinds == {"flags"}:
        flags = (t.header[n] for t, m in zip(chosen, meanings, strict=True) for n in m.columns)
        return dataclasses.replace(
            scan, class_names=list(dict.fromkeys(map(names.class_name, flags)))
        )
    return class_lists.with_named_ids(tree, scan, frozenset(table.path for table in tables))


def placeholders(found: Mapping[str, Answer], held_out: Set[str]) -> set[str]:
    """The held-out images with -1, which means no label where no other image has it."""
    marked = {path for path, answer in found.items() if answer in ((("-1",), ()), ((), (-1,)))}
    is_amount = any(numbers for _, numbers in found.values())
    if not marked <= held_out or (is_amount and len(marked) < max(2, len(held_out) // 4)):
        return set()
    return marked


def _splits(table: Table) -> list[str | None]:
    return columns.splits_by_row(table) or [table.split] * len(table.rows)


def _meanings(tables: Sequence[Table], wanted: str | None, task: TaskName | None) -> list[Meaning]:
    """Tables with one header are judged together, so that a small split is not read otherwise."""
    pooled: dict[tuple[str, ...], Table] = {}
    for table in tables:
        first = pooled.get(key := (*table.keys, str(table.file_column)))
        pooled[key] = dataclasses.replace(first, rows=first.rows + table.rows) if first else table
    judged = {key: columns.meaning_of(table, wanted, task) for key, table in pooled.items()}
    if len({m.kind == "numbers" and len(m.columns) for m in judged.values()}) > 1:
        raise LayoutError(
            f"{some(table.path for table in pooled.values())} hold different kinds of target.",
            [
                {"label_column": t.header[n]}
                for key, t in pooled.items()
                for n in judged[key].columns[:1]
            ],
        )
    return [judged[*table.keys, str(table.file_column)] for table in tables]


def _as_regression(scan: Scan, titles: list[str]) -> Scan:
    lengths = {len(sample.numbers) for sample in scan.samples} - {0}
    if len(lengths) != 1:
        raise LayoutError(
            f"{scan.labels_from} gives {'no' if not lengths else some(sorted(lengths))} numbers "
            "an image. A regression needs the same count for each; check label_column=."
        )
    if (length := lengths.pop()) != len(titles):
        titles = [f"{titles[0]} {n}" for n in range(length)]
    return dataclasses.replace(scan, task="regression", class_names=(), target_names=titles)
