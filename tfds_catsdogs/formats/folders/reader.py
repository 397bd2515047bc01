"""Reads a classification source: decides where its labels are, and makes the samples."""

import collections
import posixpath
from collections.abc import Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.formats.folders import file_names, label_table
from tfds_catsdogs.formats.folders.label_table import LabelTable
from tfds_catsdogs.formats.folders.layout import Part, find_parts
from tfds_catsdogs.model.options import Labels
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

_EXPORT_FILES = (
    "_annotations.coco.json", "_annotations.createml.json", "_annotations.csv",
    "_annotations.txt", "_darknet.labels",
)  # fmt: skip


def recognise(tree: Tree) -> int:
    return int(any("/" in path for path in tree.pictures) or bool(tree.pictures and not tree.named))


def read(
    tree: Tree,
    labels: Labels = "auto",
    label_column: str | None = None,
    class_names: Sequence[str] | None = None,
) -> Scan:
    if not tree.pictures:
        tree.refuse_lone_text()
        raise DatasetError(
            f"{tree.title} holds no pictures (found: {tree.contents()}). Give a folder or archive "
            "with one subfolder of pictures for each class, or TFRecord files."
        )
    if labels == "auto":
        _refuse_annotated_export(tree)
    parts = find_parts(tree, class_names)
    in_folders = any(part.has_classes for part in parts)
    several_folders = any(len(part.folder.children) > 1 for part in parts)
    if labels == "folders" and in_folders:
        return _from_folders(tree, parts)
    if labels in ("auto", "csv"):
        index = PictureIndex(tree.pictures)
        if labels == "auto" and several_folders and not label_column:
            if tables := tree.with_suffix(".csv"):
                tree.ledger.note(
                    f"Labels come from the folders; labels='csv' would use {some(tables)}."
                )
            return _from_folders(tree, parts)
        if found := label_table.find_tables(tree, index):
            return _from_tables(tree, parts, found, label_column, index)
    if labels in ("auto", "names") and not label_column:
        named = [
            p for p in parts if labels == "names" or file_names.are_labelled(p.folder.pictures())
        ]
        if named and (labels == "names" or not several_folders):
            return _from_names(tree, parts, named)
    if labels == "auto" and not label_column and (in_folders or class_names):
        return _from_folders(tree, parts)
    unread = tree.with_suffix(".csv", ".tsv", ".xlsx", ".xls")
    raise DatasetError(
        f"{tree.title} has {counted(len(tree.pictures), 'picture')}, but no labels were found. "
        + (f"No CSV column in {some(unread)} names a picture beside a label. " if unread else "")
        + "Put them in one folder for each class (or give the folder above), name them like "
        "cat.1.jpg and pass labels='names', or add a CSV with a file and a label column."
    )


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


def _sample(tree: Tree, path: str, split: str | None, labels: tuple[str, ...]) -> Sample:
    return Sample(path, tree.files[path], split, labels)


def _from_folders(tree: Tree, parts: list[Part]) -> Scan:
    spelling = _spellings(tree, parts)
    samples = []
    for part in parts:
        for name, folder in part.folder.children.items():
            labels = (spelling[name],)
            samples += [_sample(tree, path, part.split, labels) for path in folder.pictures()]
        if not part.has_classes:
            if part.split == "train" and spelling:
                raise DatasetError(
                    f"The folder {part.folder.name} has no class folders, though other splits do. "
                    "Sort its pictures into class folders, or add a CSV and pass labels='csv'."
                )
            samples += [_sample(tree, path, part.split, ()) for path in part.folder.loose]
            where = f"The {part.split} split" if part.split else "The source"
            tree.ledger.note(f"{where} has no class folders, so its labels are -1.")
    return Scan(
        samples,
        "classification",
        "class folders",
        names.sorted_classes(spelling.values()),
        unclaimed="not inside a class folder" + (" of a split" if parts[0].split else ""),
    )


def _spellings(tree: Tree, parts: list[Part]) -> dict[str, str]:
    """Each folder name's class. `Cat` in one split is `cat` in another, but not beside it."""
    lists = [
        [*part.folder.children, *part.folder.empty]
        for part in sorted(parts, key=lambda part: part.split != "train")
        if part.has_classes
    ]
    case_matters: set[str] = set()
    for folders in lists:
        keys = collections.Counter(map(names.fold, set(map(names.class_name, folders))))
        case_matters.update(key for key, count in keys.items() if count > 1)
    first: dict[str, str] = {}
    spelling = {}
    for folder in (folder for folders in lists for folder in folders):
        name = names.class_name(folder) or repr(folder)
        key = names.fold(name)
        spelling[folder] = name if key in case_matters else first.setdefault(key, name)
        if spelling[folder] != name:
            tree.ledger.note(f"The folder {name!r} was read as the class {spelling[folder]!r}.")
    return spelling


def _from_names(tree: Tree, parts: list[Part], named: list[Part]) -> Scan:
    samples = []
    found = {file_names.label_in(path) for part in named for path in part.folder.pictures()}
    spelling = {names.fold(label): label for label in sorted(filter(None, found))}
    for part in parts:
        labels = {path: file_names.label_in(path) or "" for path in part.folder.pictures()}
        known = {path: spelling.get(names.fold(label)) for path, label in labels.items()}
        is_labelled = any(known.values())
        if not is_labelled:
            tree.ledger.note(f"The names in {part.folder.name} hold no class, so labels are -1.")
        for path, label in known.items():
            if is_labelled and not label:
                tree.ledger.lose_picture(path, "its name holds no label, unlike the others")
            else:
                samples.append(_sample(tree, path, part.split, (label,) if label else ()))
    return Scan(samples, "classification", "labels in file names")


def _from_tables(
    tree: Tree, parts: list[Part], tables: list[LabelTable], column: str | None, index: PictureIndex
) -> Scan:
    split_of = {path: part.split for part in parts for path in part.folder.pictures()}
    homes = {part.split: posixpath.dirname(part.folder.pictures()[0]) for part in parts}
    labels: dict[str, tuple[str, ...]] = {}
    conflicting = set()
    flag_names: list[str] = []
    for table in tables:
        columns = label_table.label_columns(table, column)
        if len(columns) > 1:
            flag_names += [names.class_name(table.header[n]) for n in columns]
        elif len(table.header) > 2:
            tree.ledger.note(
                f"Labels come from the column {table.header[columns[0]]!r} of {table.path}."
            )
        split = names.split_of_folder(table.path) or names.split_in_file_name(table.path)
        near = homes.get(split or "train", posixpath.dirname(table.path))
        for path, found, line in label_table.labelled_pictures(tree, table, columns, index, near):
            if labels.setdefault(path, found) != found:
                tree.ledger.fault(table.path, f"{path} is listed again, with another label", line)
                conflicting.add(path)
    if len(tables) > 1 and None in homes:
        tree.ledger.note("Splits come from folders only, so the CSV files were read as one list.")
    listed_splits = {split_of.get(path) for path in labels}
    samples = []
    for path in tree.pictures:
        split = split_of.get(path)
        if path in conflicting:
            tree.ledger.lose_picture(path, "the CSV gives it different labels")
        elif path in labels and (labels[path] or flag_names or split not in (None, "train")):
            samples.append(_sample(tree, path, split, labels[path]))
        elif split not in listed_splits and split is not None:
            tree.ledger.note(f"No CSV lists the {split} split, so its labels are -1.")
            samples.append(_sample(tree, path, split, ()))
        elif path in split_of or path in labels:
            tree.ledger.fault(path, f"{some(table.path for table in tables)} gives it no label")
    multi = bool(flag_names) and any(len(found) != 1 for found in labels.values())
    only_flags = flag_names and {name for s in samples for name in s.labels} <= set(flag_names)
    return Scan(
        samples,
        "multi_label" if multi else "classification",
        "labels in a CSV",
        list(dict.fromkeys(flag_names)) if only_flags else None,
    )
