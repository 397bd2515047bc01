"""Evidence in the folders themselves."""

import itertools
import posixpath
import re

import numpy as np
from PIL import Image

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.folders.layout import Folder
from tfds_catsdogs.layouts.masks.pairing import series_of, shared_keys, thumbnail
from tfds_catsdogs.source.tree import Tree

ANYWAY = "To take the folders as classes anyway, pass labels='folders'."

_COPY = re.compile(r"(.+?)([ _-]+(copy|backup|old|bak)( ?\(?\d+\)?)?| \(\d+\))", re.I)
_PROJECT_FOLDER = re.compile(
    r"(doc|fig|figure|asset|tool|script|example|sample|demo|result|output|plot|img|image|static|"
    r"media|notebook|logo|screenshot|resource|readme\w*)s?",
    re.I,
)
_PICTURES = re.compile(r"(jpeg)?(images?|imgs?)", re.I)
_TARGETS = re.compile(r"(mask|label|annotation|segmentation|gt|ground.?truth)s?", re.I)
_NEARLY_ALL = 0.8
_FEWEST_PAIRS = 4
_SAMPLED_PAIRS = 8
# Versions of the same pictures come in a few folders; dozens are classes.
_MOST_PAIRED_FOLDERS = 8


def refuse_odd_folders(tree: Tree, classes: dict[str, Folder]) -> None:
    _refuse_repeats(classes)
    _refuse_shared_subfolders(classes)
    _refuse_split_words(classes)
    _refuse_inner_dataset(classes)
    if len(classes) <= _MOST_PAIRED_FOLDERS:
        for first, second in itertools.combinations(classes.values(), 2):
            _refuse_pair(tree, first, second)
        _refuse_roles(classes)


def _descendants(folder: Folder) -> dict[str, Folder]:
    found: dict[str, Folder] = {}
    for name, child in folder.children.items():
        found |= {**_descendants(child), names.fold(name): child}
    return found


def _where(folder: Folder) -> str:
    path = folder.pictures()[0]
    head, found, _ = f"/{path}".rpartition(f"/{folder.name}/")
    return f"{head}/{folder.name}"[1:] if found else posixpath.dirname(path)


def _share_files(first: Folder, second: Folder) -> bool:
    ours, theirs = ({posixpath.basename(p) for p in f.pictures()} for f in (first, second))
    return len(ours & theirs) * 2 >= min(len(ours), len(theirs))


def _refuse_repeats(classes: dict[str, Folder]) -> None:
    folded = {names.fold(name): folder for name, folder in classes.items()}
    for name, folder in classes.items():
        inside = _descendants(folder)
        others = [other for other in classes.values() if other is not folder]
        repeated = [o for o in others if names.fold(o.name) in inside] if inside else []
        copied = [o for o in repeated if _share_files(o, inside[names.fold(o.name)])]
        original = (found := _COPY.fullmatch(name)) and folded.get(names.fold(found[1]))
        if original and _share_files(original, folder):
            copied.append(original)
        if copied or len(repeated) > 1:
            twins = some(other.name for other in copied or repeated)
            raise DatasetError(
                f"The folder {name} repeats {twins} beside it, so it seems to be a copy rather "
                f"than a class. Give the one folder that holds the classes, or name them with "
                f"class_names=. {ANYWAY}"
            )


def _refuse_shared_subfolders(classes: dict[str, Folder]) -> None:
    inner = [set(map(names.fold, folder.children)) for folder in classes.values()]
    shared = set.intersection(*inner) if len(inner) > 1 else set()
    if len(shared) > 1 and len(shared) * 2 > len(set.union(*inner)):
        raise DatasetError(
            f"{some(classes)} each hold {some(sorted(shared))}, so those may be the classes. If "
            f"so, give one of the outer folders, or name them train and test. {ANYWAY}"
        )


def _refuse_split_words(classes: dict[str, Folder]) -> None:
    """One such name proves nothing: `test tube` and `train station` are classes."""
    worded = {name: split for name in classes if (split := names.split_and_rest(name)[0])}
    is_most = len(worded) * 2 > len(classes)
    if "train" in worded.values() and len(set(worded.values())) > 1 and is_most:
        raise DatasetError(
            f"The folders {some(worded)} seem to be splits, not classes. Name them train, "
            f"validation and test, with a folder for each class inside. {ANYWAY}"
        )


def _refuse_inner_dataset(classes: dict[str, Folder]) -> None:
    """A project's folder: the dataset in one place, and a few other pictures in others."""
    sizes = {name: len(folder.pictures()) for name, folder in classes.items()}
    largest = max(sizes, key=sizes.__getitem__, default="")
    if len(sizes) < 2 or sizes[largest] < _NEARLY_ALL * sum(sizes.values()):
        return
    splits = {names.split_named(name) for name in _descendants(classes[largest])} - {None}
    others = [name for name in classes if name != largest]
    if len(splits) > 1 or all(map(_PROJECT_FOLDER.fullmatch, others)):
        raise DatasetError(
            f"The folder {largest} holds nearly all the pictures, so it seems to be the dataset, "
            f"and {some(others)} no class. Give that folder. {ANYWAY}"
        )


def _refuse_roles(classes: dict[str, Folder]) -> None:
    pictures, targets = (list(filter(role.fullmatch, classes)) for role in (_PICTURES, _TARGETS))
    if pictures and targets:
        raise DatasetError(
            f"{targets[0]} beside {pictures[0]} seems to hold masks, but their names do not pair "
            f"up. Name each mask like its picture. {ANYWAY}"
        )


def _refuse_pair(tree: Tree, first: Folder, second: Folder) -> None:
    """Classes often share names such as `1.jpg`; a pair also shows the same thing under them."""
    one, other = (
        max(series_of(f.pictures()), key=lambda s: len(s.by_key)) for f in (first, second)
    )
    keys = shared_keys(one, other)
    if not keys or len(keys) < 0.8 * min(len(one.by_key), len(other.by_key)):
        return
    for pictures, targets in ((one, other), (other, one)):
        if pictures.is_called_picture and targets.is_called_mask:
            raise DatasetError(
                f"{targets} are named like masks of {pictures}, but {targets.by_key[keys[0]]} has "
                f"too many values to be one. Save masks as PNG, with one value a class. {ANYWAY}"
            )
    if len(keys) < _FEWEST_PAIRS:
        return
    chosen = keys[:: len(keys) // _SAMPLED_PAIRS + 1]
    left, right = (
        np.array([_outline(tree, s.by_key[key]) for key in chosen]) for s in (one, other)
    )
    likeness = np.abs(left @ right.T)
    unpaired = np.median(likeness[~np.eye(len(chosen), dtype=bool)])
    if (np.diag(likeness) > max(0.5, unpaired + 0.25)).mean() >= 0.75:
        raise DatasetError(
            f"{_where(first)} and {_where(second)} hold versions of the same pictures under the "
            f"same names, such as {one.by_key[keys[0]]} and {other.by_key[keys[0]]}. They seem to "
            f"be inputs and targets, or copies, not classes. {ANYWAY}"
        )


def _outline(tree: Tree, path: str) -> np.ndarray:
    """The coarse steps in brightness, as a unit vector."""
    found = thumbnail(tree, path)
    grey = found[1].mean(axis=-1, dtype=np.float32) if found else np.zeros((1, 1), np.float32)
    small = np.asarray(Image.fromarray(grey).resize((16, 16), Image.Resampling.BOX))
    steps = np.concatenate([np.diff(small, axis=axis).ravel() for axis in (0, 1)])
    return steps / max(float(np.linalg.norm(steps)), 1e-6)
