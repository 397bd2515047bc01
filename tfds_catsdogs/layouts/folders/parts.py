"""Finds the wrapper, split and class folders among the paths of the images."""

import collections
import dataclasses
import functools
import posixpath
from collections.abc import Sequence

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.folders import file_names
from tfds_catsdogs.source.tree import Tree

NEARLY_ALL = 0.8


@dataclasses.dataclass
class Folder:
    name: str = ""
    loose: list[str] = dataclasses.field(default_factory=list)
    children: dict[str, "Folder"] = dataclasses.field(default_factory=dict)
    """Only those with an image somewhere inside."""
    empty: list[str] = dataclasses.field(default_factory=list)
    """Subfolders with no file at all."""

    def pictures(self) -> list[str]:
        found, pending = [], [self]
        while pending:
            folder = pending.pop()
            found += folder.loose
            pending += folder.children.values()
        return sorted(found)

    def descendants(self) -> dict[str, "Folder"]:
        """By their folded names."""
        found: dict[str, Folder] = {}
        for name, child in self.children.items():
            found |= {**child.descendants(), names.fold(name): child}
        return found

    @property
    def only_child(self) -> "Folder | None":
        return next(iter(self.children.values())) if len(self.children) == 1 else None


@dataclasses.dataclass
class Part:
    """One split's folder, or the whole source."""

    split: str | None
    folder: Folder

    @property
    def has_classes(self) -> bool:
        return bool(self.folder.children)

    @functools.cached_property
    def has_named_files(self) -> bool:
        """Whether the names of its images seem to hold classes."""
        pictures = self.folder.pictures()
        labels = set(filter(None, map(file_names.label_in, pictures)))
        return file_names.are_labelled(pictures) and not file_names.timestamp_objection(labels)


def find_parts(
    tree: Tree, pictures: Sequence[str], class_names: Sequence[str] | None, *, literal: bool = False
) -> list[Part]:
    """With `literal`, a folder is a class unless its whole name is a split's."""
    wanted = {names.fold(name) for name in class_names or ()}
    root = _unwrap(_folders(tree, pictures), wanted)
    if not literal and not wanted.intersection(map(names.fold, root.children)):
        while inner := _dataset_inside(root, wanted):
            others = some(name for name, child in root.children.items() if child is not inner)
            tree.ledger.note(
                f"The folder {inner.name} holds nearly all the images, so it was read as the "
                f"dataset, without {others}. labels='folders' takes them all as classes."
            )
            root = _unwrap(inner, wanted)
        root = _regrouped(tree, root)
    if splits := _split_folders(root, wanted):
        parts = [Part(split, _inside_split(folder, split)) for split, folder in splits]
        _flatten_unlabelled(parts)
        for split, count in collections.Counter(part.split for part in parts).items():
            if count > 1:
                merged = " and ".join(folder.name for name, folder in splits if name == split)
                tree.ledger.note(f"The folders {merged} together make the {split} split.")
        return parts
    if parts := _splits_inside_classes(root):
        return parts
    return [Part(None, root)]


def _dataset_inside(root: Folder, wanted: set[str]) -> Folder | None:
    """In a project's folder, the dataset lies in one place, and a few other images in others."""
    if len(root.children) < 2 or any(map(names.split_named, root.children)):
        return None
    sizes = {name: len(folder.pictures()) for name, folder in root.children.items()}
    largest = root.children[max(sizes, key=sizes.__getitem__)]
    if sizes[largest.name] < NEARLY_ALL * sum(sizes.values()) or _splits_inside_classes(root):
        return None
    if wanted.intersection(map(names.fold, sizes)) or names.sibling_splits(sizes):
        return None
    has_splits = len({names.split_named(name) for name in largest.descendants()} - {None}) > 1
    others = sizes.keys() - {largest.name}
    if not largest.descendants().keys().isdisjoint(map(names.fold, others)):
        return None  # It is an enlarged copy of the classes beside it.
    is_named = list(filter(vocabulary.DATASET_FOLDER.fullmatch, sizes)) == [largest.name]
    is_set_apart = is_named or all(map(vocabulary.PROJECT_FOLDER.fullmatch, others))
    return largest if has_splits or (is_set_apart and largest.children) else None


def _regrouped(tree: Tree, root: Folder) -> Folder:
    """Makes plain splits of `PETS_train` and the like, and joins `fold_0`, `fold_1` and so on."""
    if splits := names.sibling_splits(root.children):
        has_classes = any(root.children[name].children for name in splits)
        rests = {name: names.split_and_rest(name)[1] for name in splits}
        children = {name: child for name, child in root.children.items() if name not in splits}
        for name, split in splits.items():
            child = root.children[name]
            if not has_classes and len(set(rests.values())) > 1:  # As `cat_train` and `dog_train`.
                child = Folder(name, children={rests[name]: child})
            children[split] = _joined(name, [*filter(None, [children.get(split)]), child])
        return Folder(root.name, root.loose, children)
    pieces = list(root.children.values())
    if len(pieces) > 1 and all(
        vocabulary.PIECE_FOLDER.fullmatch(p.name) and p.children and not p.loose for p in pieces
    ):
        inner = {name for piece in pieces for name in piece.children}
        if len(inner) > 1 and not any(map(names.split_named, inner)):
            tree.ledger.note(f"{some(root.children)} were read as parts of one set of classes.")
            return _joined(root.name, pieces)
    return root


def _joined(name: str, folders: Sequence[Folder]) -> Folder:
    inner = dict.fromkeys(child for folder in folders for child in folder.children)
    return Folder(
        name,
        [path for folder in folders for path in folder.loose],
        {c: _joined(c, [f.children[c] for f in folders if c in f.children]) for c in inner},
        sorted({child for folder in folders for child in folder.empty} - inner.keys()),
    )


def _folders(tree: Tree, pictures: Sequence[str]) -> Folder:
    by_path = {"": Folder()}

    def folder_at(path: str) -> Folder:
        missing = []
        while path not in by_path:
            missing.append(path)
            path = posixpath.dirname(path)
        folder = by_path[path]
        for path in reversed(missing):
            name = posixpath.basename(path)
            folder.children[name] = by_path[path] = Folder(name)
            folder = by_path[path]
        return folder

    for path in pictures:
        folder_at(path.rpartition("/")[0]).loose.append(path)
    occupied = set()
    for path in {path.rpartition("/")[0] for path in tree.files}:
        while path and path not in occupied:
            occupied.add(path)
            path = posixpath.dirname(path)
    for path in sorted(tree.folders - occupied):
        parent, name = posixpath.split(path)
        if parent in by_path:
            by_path[parent].empty.append(name)
    return by_path[""]


def _unwrap(folder: Folder, wanted: set[str]) -> Folder:
    """Steps through folders that only wrap another, as unpacking and downloading leave them."""
    while child := folder.only_child or _pictures_beside_extras(folder):
        if names.split_named(child.name) and not _split_folders(child, wanted, at_least=2):
            break
        if names.fold(child.name) in wanted:
            break
        if len(folder.loose) > len(child.pictures()):
            return Folder(folder.name, folder.loose)
        if not child.children and child.name.lower() not in vocabulary.IMAGE_FOLDERS:
            break
        folder = child
    return folder


def _pictures_beside_extras(folder: Folder) -> Folder | None:
    """`images` beside `annotations` is no class."""
    rest = [
        child
        for name, child in folder.children.items()
        if name.lower() not in vocabulary.FOLDERS_BESIDE_IMAGES
    ]
    return rest[0] if len(rest) == 1 and rest[0].name.lower() in vocabulary.IMAGE_FOLDERS else None


def _split_folders(folder: Folder, wanted: set[str], at_least: int = 1) -> list[tuple[str, Folder]]:
    """`train` beside `bus` and `car` is a class, so one name alone makes no split."""
    found = [
        (split, child)
        for name, child in folder.children.items()
        if (split := names.split_named(name))
    ]
    distinct = len({split for split, _ in found})
    nested = any(child.children for _, child in found)
    if distinct < at_least:
        return []
    if not nested and wanted and all(names.fold(child.name) in wanted for _, child in found):
        return []
    if len(found) == len(folder.children):
        # `test1`, `test2` and `test3`, with loose images, can only be classes.
        return found if nested or distinct > 1 or len(found) == 1 else []
    others = [child for name, child in folder.children.items() if not names.split_named(name)]
    classes = {name for _, child in found if not child.loose for name in child.children}
    # One sorted split beside a folder such as `predict`, or beside more of the same classes.
    is_lone_split = len(classes) > 1 and (
        (len(others) == 1 and not others[0].children)
        or any(len(classes & child.children.keys()) > 1 for child in others)
    )
    return found if nested and (distinct > 1 or is_lone_split) else []


def _inside_split(folder: Folder, split: str) -> Folder:
    while (child := folder.only_child) and not folder.loose:
        is_doubled = (
            names.split_named(child.name) == split or child.name == folder.name
        ) and not folder.empty
        is_wrapper = len(child.children) > 1 and not folder.empty and _is_container(child.name)
        if not (is_doubled or is_wrapper or child.name.lower() in vocabulary.IMAGE_FOLDERS):
            break
        folder = child
    return folder


def _is_container(name: str) -> bool:
    return any(word in name.lower() for word in ("images", "data"))


def _flatten_unlabelled(parts: list[Part]) -> None:
    """People wrap a flat test set in `unknown/` for loaders that insist on a class folder."""
    classes = {names.fold(name) for p in parts if p.split == "train" for name in p.folder.children}
    for part in parts:
        child = part.folder.only_child
        if (
            part.split != "train"
            and child
            and names.fold(child.name) in vocabulary.UNLABELLED_IN_TEST - classes
        ):
            part.folder = Folder(part.folder.name, part.folder.pictures())


def _splits_inside_classes(root: Folder) -> list[Part]:
    """The layout `<class>/<split>/`."""
    by_split: dict[str, Folder] = collections.defaultdict(Folder)
    for name, folder in root.children.items():
        if folder.loose or not all(map(names.split_named, folder.children)):
            return []
        for split_name, child in folder.children.items():
            classes = by_split[names.split_named(split_name) or ""].children
            classes.setdefault(name, Folder(name)).loose += child.pictures()
    return [Part(split, folder) for split, folder in by_split.items()] if len(by_split) > 1 else []
