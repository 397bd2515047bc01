"""Chooses the reading of a source of pictures: by folders, names, tables or masks.

A reading must account for the evidence. Otherwise the error gives the option that settles it.
"""

import dataclasses
import posixpath
import re
from collections.abc import Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.layouts import packed
from tfds_catsdogs.layouts.evidence import files as file_evidence
from tfds_catsdogs.layouts.evidence import folders as folder_evidence
from tfds_catsdogs.layouts.evidence import tables as table_evidence
from tfds_catsdogs.layouts.folders import file_names
from tfds_catsdogs.layouts.folders import reader as folders
from tfds_catsdogs.layouts.folders.layout import Part, find_parts
from tfds_catsdogs.layouts.masks import pairing
from tfds_catsdogs.layouts.masks import reader as masks
from tfds_catsdogs.layouts.tables import columns, finding
from tfds_catsdogs.layouts.tables import reader as tables
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.options import Labels
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

_EXPORT_FILES = (
    "_annotations.coco.json", "_annotations.createml.json", "_annotations.csv",
    "_annotations.txt", "_darknet.labels",
)  # fmt: skip
_MOST_CLASSES_WITH_MASKS = 40


def recognise(tree: Tree) -> int:
    has_pictures = any("/" in path for path in tree.pictures) or (tree.pictures and not tree.named)
    return int(bool(has_pictures) or packed.is_packed(tree))


def read(
    tree: Tree, config: BuildConfig, labels: Labels = "auto", column: str | None = None
) -> Scan:
    if labels == "auto" and packed.is_packed(tree):
        return packed.read(tree)
    if not tree.pictures:
        tree.refuse_lone_text()
        packed.refuse_pickles(tree)
        raise DatasetError(
            f"{tree.title} holds no pictures (found: {tree.contents()}). Give a folder or archive "
            "with one subfolder of pictures for each class, or TFRecord files."
        )
    if labels == "folders":
        parts = find_parts(tree, tree.pictures, config.class_names, literal=True)
        if not any(part.has_classes for part in parts):
            raise _no_labels(tree, tree.pictures)
        return folders.from_folders(tree, parts, None, {})
    if labels == "auto":
        _refuse_annotated_export(tree)
    pairs = pairing.find_pairs(tree)
    if config.task == "semantic_segmentation" and pairs:
        return masks.read(tree, pairs, column, config.class_names)
    mask_files = {
        path for pair in pairs if pair.masks.is_called_mask for path in pair.masks.by_key.values()
    }
    if config.task or labels != "auto":
        mask_files = {path for pair in pairs for path in pair.masks.by_key.values()}
    index = PictureIndex(path for path in tree.pictures if path not in mask_files)
    parts = find_parts(tree, index.paths, config.class_names)
    found = (
        list(finding.read_tables(tree, finding.table_paths(tree), index))
        if labels != "names"
        else []
    )
    if (
        pairs
        and labels == "auto"
        and config.task is None
        and _masks_decide(tree, pairs, parts, found, column)
    ):
        return masks.read(tree, pairs, column, config.class_names)
    for path in sorted(mask_files):
        tree.ledger.ignore(path, "a mask, which task='semantic_segmentation' would use")
    if labels == "names":
        return folders.from_names(tree, parts, parts)
    if labels == "csv" or column:
        if not tables.label_tables(found, column):
            raise _no_labels(tree, index.paths)
        return tables.read(tree, parts, found, index, column, config.task)
    if any(len(part.folder.children) > 1 for part in parts):
        return _beside_class_folders(tree, config, parts, found, index)
    return _without_class_folders(tree, config, parts, found, index)


def _refuse_annotated_export(tree: Tree) -> None:
    """Its `images` folder would otherwise pass for a class."""
    markers = tree.with_name(*_EXPORT_FILES)
    if any("labels" in path.split("/") for path in tree.with_suffix(".txt")):
        markers += tree.with_name("data.yaml")
    if tree.with_suffix("_mask.png"):
        markers += tree.with_name("_classes.csv")
    if markers:
        raise DatasetError(
            f"{tree.title} is an annotated export ({markers[0]}), not class folders. Read it with "
            "roboflow_local or prepare(), or pass labels='folders' to disregard the annotations."
        )


def _masks_decide(
    tree: Tree,
    pairs: Sequence[pairing.Pair],
    parts: list[Part],
    found: Sequence[finding.Table],
    column: str | None,
) -> bool:
    """Whether the masks are the target. Where the pictures also have classes, the user chooses."""
    pair = max(pairs, key=lambda pair: (pair.masks.is_called_mask, len(pair.masks.by_key)))
    if column is not None:
        is_title = any(names.fold(column) == names.fold(title) for t in found for title in t.header)
        is_mask = any(names.fold(column) in names.fold(str(p.masks)) for p in pairs)
        return not is_title and (is_mask or not tables.called_by(found, column))
    seen = f"{pair.masks} look like masks of {pair.pictures}"
    if not pair.masks.is_called_mask:
        raise DatasetError(
            f"{seen}. To read them so, pass task='semantic_segmentation'. {folder_evidence.ANYWAY}"
        )
    masked = {path for p in pairs for path in p.pictures.by_key.values()}
    classes = {
        name
        for part in parts
        for name, folder in part.folder.children.items()
        if masked.intersection(folder.pictures()) and not re.search(r"\d|image|img", name, re.I)
    }
    labelled = [t.path for t in found if columns.titled_label(t) is not None or _lists_ids(t)]
    in_names = set(filter(None, map(file_names.label_in, masked)))
    if len(classes) > 1 and all(_lies_outside(p.masks, parts) for p in pairs):
        tree.ledger.note(f"{seen}; task='semantic_segmentation' would use them.")
        return False
    if 1 < len(classes) <= _MOST_CLASSES_WITH_MASKS:
        others = f"the folders {some(sorted(classes), 3)}"
    elif labelled:
        others = some(labelled, 2)
    elif file_names.are_labelled(sorted(masked)) and not re.search(r"\d", "".join(in_names)):
        others = f"their names ({some(sorted(in_names), 3)})"
    else:
        return True
    raise DatasetError(
        f"{seen}, which also have classes in {others}. Choose with task='semantic_segmentation' "
        "or task='classification'."
    )


def _lists_ids(table: finding.Table) -> bool:
    """A list of names with class ids, and not of names with their masks' paths."""
    others = [] if table.is_titled else columns.other_columns(table)
    return bool(others) and all(map(str.isdecimal, table.cells(others[0])))


def _lies_outside(series: pairing.Series, parts: list[Part]) -> bool:
    """Whether masks lie apart from the splits or the folder that holds the classes."""
    for part in parts:
        home = posixpath.commonpath([posixpath.dirname(p) for p in part.folder.pictures()] or [""])
        if not home or f"{series.folder}/".startswith(f"{home}/"):
            return False
    return True


def _beside_class_folders(
    tree: Tree,
    config: BuildConfig,
    parts: list[Part],
    found: list[finding.Table],
    index: PictureIndex,
) -> Scan:
    verdict = table_evidence.weigh(found, parts, index)
    if verdict.tables_label:
        return tables.read(tree, parts, found, index, None, config.task)
    file_evidence.refuse_documents(tree, index, [table.path for table in found], "folders")
    file_evidence.refuse_unmatched_lists(tree, index, [table.path for table in found])
    wanted = {names.fold(name) for name in config.class_names or ()}
    for part in parts:
        # With class_names, the user has said which folders are classes.
        children = {
            n: f for n, f in part.folder.children.items() if names.fold(n) in wanted or not wanted
        }
        folder_evidence.refuse_odd_folders(tree, children)
    classes = folders.class_folders(parts, config.class_names)
    scan = folders.from_folders(tree, parts, classes, verdict.listed)
    return dataclasses.replace(scan, labels_from=" and ".join([scan.labels_from, *verdict.paths]))


def _without_class_folders(
    tree: Tree,
    config: BuildConfig,
    parts: list[Part],
    found: list[finding.Table],
    index: PictureIndex,
) -> Scan:
    named = [part for part in parts if file_names.are_labelled(part.folder.pictures())]
    in_folders = any(part.has_classes for part in parts)
    chosen = tables.label_tables(found, None)
    if any(map(columns.telling_columns, chosen)) or (chosen and not named and not in_folders):
        return tables.read(tree, parts, found, index, None, config.task)
    fallback = "names" if named else "folders"
    file_evidence.refuse_documents(tree, index, [table.path for table in found], fallback)
    file_evidence.refuse_sidecars(tree, index.paths, fallback)
    if named:
        return folders.from_names(tree, parts, named)
    if in_folders or config.class_names:
        if not config.class_names and len(folders.class_folders(parts, None)) == 1:
            file_evidence.refuse_long_tables(tree, index, [table.path for table in found])
        return folders.from_folders(
            tree, parts, folders.class_folders(parts, config.class_names), {}
        )
    raise _no_labels(tree, index.paths)


def _no_labels(tree: Tree, pictures: Sequence[str]) -> DatasetError:
    unread, closed = (
        [path for path in tree.with_suffix(*suffixes) if not finding.is_paperwork(path)]
        for suffixes in ((".csv", ".tsv", ".txt", ".json"), (".xlsx", ".xls", ".mat", ".parquet"))
    )
    places = some(sorted({posixpath.dirname(path) for path in pictures} - {""}), 3)
    return DatasetError(
        f"{tree.title} has {counted(len(pictures), 'picture')}{places and f' in {places}'}, but no "
        "labels were found. "
        + (f"No row in {some(unread)} names a picture beside a label. " if unread else "")
        + (f"If {some(closed)} holds them, save it as CSV. " if closed else "")
        + "Put them in one folder for each class (or give the folder above), name them like "
        "cat.1.jpg and pass labels='names', or add a CSV with a file and a label column. To "
        "predict on them, call keras_dataset(source, labels=None, like=train)."
    )
