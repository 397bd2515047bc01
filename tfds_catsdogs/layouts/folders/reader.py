"""Makes samples of images that are labelled by their folders, or by their names."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence, Set

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import LayoutError
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.folders import file_names, objections
from tfds_catsdogs.layouts.folders.parts import Part, find_parts
from tfds_catsdogs.layouts.protocol import NO_MATCH, Match, Rank
from tfds_catsdogs.layouts.tables.agreement import Agreement
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.source.tree import Tree


def detect_folders(evidence: Evidence) -> Match:
    parts, class_names = evidence.parts, evidence.config.class_names
    found = [path for part in parts for path in part.folder.pictures()]
    if not evidence.has_class_folders:
        if class_names or any(part.has_classes for part in parts):
            return Match(found, Rank.SINGLE_FOLDER)
        return Match(found, Rank.TRACE, "The images lie in no folder for each class.")
    wanted = {names.fold(name) for name in class_names or ()}
    for part in parts:
        # With class_names, the user has said which folders are classes.
        children = {
            n: f for n, f in part.folder.children.items() if names.fold(n) in wanted or not wanted
        }
        for objection in objections.to_classes(evidence.tree, children, are_chosen=bool(wanted)):
            leaves = [name for name, folder in children.items() if not folder.children]
            options = [{"class_names": leaves}] if 1 < len(leaves) < len(children) else []
            return Match(found, Rank.CLASS_FOLDERS, objection, options)
    return Match(found, Rank.CLASS_FOLDERS)


def read_folders(evidence: Evidence) -> Scan:
    """An option that asks for folders makes them the classes, whatever lies beside them."""
    tree, config = evidence.tree, evidence.config
    is_literal = config.labels == "folders"
    if is_literal or config.format:
        parts = find_parts(tree, tree.pictures, config.class_names, literal=is_literal)
        if not any(part.has_classes for part in parts):
            raise LayoutError(f"{tree.title} has no folder of images for each class.")
        classes = None if is_literal else class_folders(parts, config.class_names)
        return _from_folders(tree, parts, classes, {})
    evidence.ignore_masks()
    tables = evidence.agreement if evidence.has_class_folders else Agreement()
    classes = class_folders(evidence.parts, config.class_names)
    scan = _from_folders(tree, evidence.parts, classes, tables.listed)
    return dataclasses.replace(scan, labels_from=" and ".join([scan.labels_from, *tables.paths]))


def detect_names(evidence: Evidence) -> Match:
    parts = evidence.parts
    if named := [path for p in parts if p.has_named_files for path in p.folder.pictures()]:
        return Match(named, Rank.FILE_NAMES)
    pictures = evidence.index.paths
    stamps = file_names.timestamp_objection(set(filter(None, map(file_names.label_in, pictures))))
    if stamps and file_names.are_labelled(pictures):
        return Match(pictures, Rank.TRACE, f"The files' names seem to hold no labels. {stamps}")
    return NO_MATCH


def _sample(tree: Tree, path: str, split: str | None, labels: tuple[str, ...]) -> Sample:
    return Sample(path, tree.files[path], split, labels)


def class_folders(parts: Sequence[Part], wanted: Sequence[str] | None) -> set[str]:
    """The names of those that are classes, which `Unlabeled` is not unless it is asked for."""
    kept = {names.fold(name) for name in wanted or ()}
    found = {name for part in parts for name in (*part.folder.children, *part.folder.empty)}
    return {name for name in found if names.fold(name) not in vocabulary.UNLABELLED - kept}


def _from_folders(
    tree: Tree, parts: list[Part], classes: Set[str] | None, listed: Mapping[str, str]
) -> Scan:
    """`classes` leaves other folders unlabelled. `listed` gives loose images a class."""
    spelling = _spellings(tree, parts)
    spelling = {name: spelling[name] for name in spelling if classes is None or name in classes}
    samples = []
    for part in parts:
        for name, folder in part.folder.children.items():
            labels = (spelling[name],) if name in spelling else ()
            if not labels:
                tree.ledger.note(f"The images in {name} have no class, so their labels are -1.")
            samples += [_sample(tree, path, part.split, labels) for path in folder.pictures()]
        if not part.has_classes and listed.keys() & set(part.folder.loose):
            for path in part.folder.loose:
                own = (spelling[listed[path]],) if path in listed else ()
                samples.append(_sample(tree, path, part.split, own))
        elif not part.has_classes:
            if part.split == "train" and spelling:
                raise LayoutError(
                    f"The folder {part.folder.name} has no class folders, though other splits do. "
                    "Sort its images into class folders, or add a CSV with their labels."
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
        labels_from="the folders' names",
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


def read_names(evidence: Evidence) -> Scan:
    tree, parts = evidence.tree, evidence.parts
    named = [p for p in parts if p.has_named_files or evidence.config.labels == "names"]
    evidence.ignore_masks()
    samples = []
    paths = [path for part in named for path in part.folder.pictures()]
    label_in = file_names.label_in
    if not file_names.are_labelled(paths) and all(map(file_names.leading_number, paths)):
        label_in = file_names.leading_number
    found = set(map(label_in, paths))
    spelling = {names.fold(label): label for label in sorted(filter(None, found))}
    for part in parts:
        labels = {path: label_in(path) or "" for path in part.folder.pictures()}
        known = {path: spelling.get(names.fold(label)) for path, label in labels.items()}
        is_labelled = any(known.values())
        if not is_labelled:
            tree.ledger.note(f"The names in {part.folder.name} hold no class, so labels are -1.")
        for path, label in known.items():
            if is_labelled and not label:
                tree.ledger.lose_picture(path, "its name holds no label, unlike the others")
            else:
                samples.append(_sample(tree, path, part.split, (label,) if label else ()))
    return Scan(samples, "classification", "labels in file names", labels_from="the files' names")
