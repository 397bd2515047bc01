"""Decides whether a source's masks are its target."""

import posixpath
import re

from tfds_catsdogs.base import names
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.folders import file_names
from tfds_catsdogs.layouts.folders.parts import Part
from tfds_catsdogs.layouts.masks import instances, pairing, reader
from tfds_catsdogs.layouts.protocol import NO_MATCH, Match, Rank
from tfds_catsdogs.layouts.tables import columns
from tfds_catsdogs.layouts.tables.finding import Table
from tfds_catsdogs.layouts.tables.reader import called_by
from tfds_catsdogs.model.samples import Scan

_MOST_CLASSES_WITH_MASKS = 40


def detect(evidence: Evidence) -> Match:
    """Where the images also have classes, the user chooses."""
    task, pairs = evidence.config.task, evidence.mask_pairs
    if not pairs or task not in (None, "semantic_segmentation", "instance_segmentation"):
        return NO_MATCH
    files = [path for pair in pairs for path in pair.masks.by_key.values()]
    whole = Match(files, Rank.MASKS)
    if task:
        return whole
    if column := evidence.config.label_column:
        return whole if _names_masks(column, evidence) else NO_MATCH
    pair = max(pairs, key=lambda pair: (pair.masks.is_called_mask, len(pair.masks.by_key)))
    seen = f"{pair.masks} look like masks of {pair.pictures}"
    if not pair.masks.is_called_mask:
        return whole._replace(lacks=f"{seen}, but are not called so.")
    masked = {path for p in pairs for path in p.pictures.by_key.values()}
    classes = {
        name
        for part in evidence.parts
        for name, folder in part.folder.children.items()
        if masked.intersection(folder.pictures()) and not re.search(r"\d|image|img", name, re.I)
    }
    if len(classes) > 1 and all(_lies_outside(p.masks, evidence.parts) for p in pairs):
        evidence.tree.ledger.note(f"{seen}; task='semantic_segmentation' would use them.")
        return Match(files, Rank.TRACE)
    labelled = [t.path for t in evidence.tables if _has_classes(t)]
    in_names = set(filter(None, map(file_names.label_in, masked)))
    if 1 < len(classes) <= _MOST_CLASSES_WITH_MASKS:
        others = f"the folders {some(sorted(classes), 3)}"
    elif labelled:
        others = some(labelled, 2)
    elif file_names.are_labelled(sorted(masked)) and not re.search(r"\d", "".join(in_names)):
        others = f"their names ({some(sorted(in_names), 3)})"
    else:
        return whole
    options = [
        {"task": name}
        for name in ("semantic_segmentation", "instance_segmentation", "classification")
    ]
    return Match(files, Rank.MASKS, f"{seen}, which also have classes in {others}.", options)


def read(evidence: Evidence) -> Scan:
    config = evidence.config
    if config.task == "instance_segmentation":
        return instances.read(evidence.tree, evidence.mask_pairs, config)
    return reader.read(
        evidence.tree,
        evidence.mask_pairs,
        config.label_column,
        config.class_names,
        are_classes=bool(config.task),
    )


def _names_masks(column: str, evidence: Evidence) -> bool:
    wanted, tables = names.fold(column), evidence.tables
    if any(wanted == names.fold(title) for table in tables for title in table.header):
        return False
    return bool(reader.named_by(evidence.mask_pairs, column)) or not called_by(tables, column)


def _has_classes(table: Table) -> bool:
    """By a title; or in a list of names with class ids, rather than with their masks' paths."""
    if table.is_titled:
        return columns.titled_label(table) is not None
    others = columns.other_columns(table)
    return bool(others) and all(map(str.isdecimal, table.cells(others[0])))


def _lies_outside(series: pairing.Series, parts: list[Part]) -> bool:
    """Whether masks lie apart from the splits or the folder that holds the classes."""
    for part in parts:
        home = posixpath.commonpath([posixpath.dirname(p) for p in part.folder.pictures()] or [""])
        if not home or f"{series.folder}/".startswith(f"{home}/"):
            return False
    return True
