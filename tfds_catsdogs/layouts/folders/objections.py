"""What speaks against reading folders as classes. Each check yields sentences."""

import itertools
import posixpath
from collections.abc import Iterator

import numpy as np
from PIL import Image

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.folders.file_names import timestamp_objection
from tfds_catsdogs.layouts.folders.parts import NEARLY_ALL, Folder
from tfds_catsdogs.layouts.masks.pairing import Series, series_of, shared_keys, thumbnail
from tfds_catsdogs.source.tree import Tree

Classes = dict[str, Folder]

_ALL_BUT_A_FEW = 0.97
_FEWEST_PAIRS = 4
_SAMPLED_PAIRS = 8
# Versions of the same images come in a few folders; dozens are classes.
_MOST_PAIRED_FOLDERS = 8


def to_classes(tree: Tree, classes: Classes, *, are_chosen: bool) -> Iterator[str]:
    """`are_chosen` says that the user has named these folders in `class_names`."""
    yield from _repeats(classes)
    yield from _shared_subfolders(classes)
    yield from _split_words(classes)
    if not are_chosen:
        yield from _one_giant(classes)
    if not are_chosen and (stamps := timestamp_objection(classes)):
        yield f"The folders seem to be no classes. {stamps}"
    if len(classes) <= _MOST_PAIRED_FOLDERS:
        largest = [(folder, _largest_series(folder)) for folder in classes.values()]
        for (first, one), (second, other) in itertools.combinations(largest, 2):
            yield from _paired(tree, first, second, one, other)
        yield from _roles(classes)


def _where(folder: Folder) -> str:
    path = folder.pictures()[0]
    head, found, _ = f"/{path}".rpartition(f"/{folder.name}/")
    return f"{head}/{folder.name}"[1:] if found else posixpath.dirname(path)


def _share_files(first: Folder, second: Folder) -> bool:
    ours, theirs = ({posixpath.basename(p) for p in f.pictures()} for f in (first, second))
    return len(ours & theirs) * 2 >= min(len(ours), len(theirs))


def _repeats(classes: Classes) -> Iterator[str]:
    folded = {names.fold(name): folder for name, folder in classes.items()}
    for name, folder in classes.items():
        inside = folder.descendants()
        others = [other for other in classes.values() if other is not folder]
        repeated = [o for o in others if names.fold(o.name) in inside] if inside else []
        copied = [o for o in repeated if _share_files(o, inside[names.fold(o.name)])]
        original = (found := vocabulary.COPY_FOLDER.fullmatch(name)) and folded.get(
            names.fold(found[1])
        )
        if original and _share_files(original, folder):
            copied.append(original)
        if copied or len(repeated) > 1:
            twins = some(other.name for other in copied or repeated)
            yield (
                f"The folder {name} repeats {twins} beside it, so it seems to be a copy rather "
                f"than a class. Give the one folder that holds the classes, or name them with "
                f"class_names=."
            )


def _shared_subfolders(classes: Classes) -> Iterator[str]:
    inner = [set(map(names.fold, folder.children)) for folder in classes.values()]
    shared = set.intersection(*inner) if len(inner) > 1 else set()
    if len(shared) > 1 and len(shared) * 2 > len(set.union(*inner)):
        yield (
            f"{some(classes)} each hold {some(sorted(shared))}, so those may be the classes. If "
            f"so, give one of the outer folders, or name them train and test."
        )


def _split_words(classes: Classes) -> Iterator[str]:
    """One such name proves nothing: `test tube` and `train station` are classes."""
    worded = {name: split for name in classes if (split := names.split_and_rest(name)[0])}
    is_most = len(worded) * 2 > len(classes)
    if "train" in worded.values() and len(set(worded.values())) > 1 and is_most:
        yield (
            f"The folders {some(worded)} seem to be splits, not classes. Name them train, "
            f"validation and test, with a folder for each class inside."
        )


def _one_giant(classes: Classes) -> Iterator[str]:
    sizes = {name: len(folder.pictures()) for name, folder in classes.items()}
    if len(sizes) < 2:
        return
    largest = max(sizes, key=sizes.__getitem__)
    share, others = sizes[largest] / sum(sizes.values()), sorted(sizes.keys() - {largest})
    has_own_classes = share >= _ALL_BUT_A_FEW and len(classes[largest].children) > 1
    is_project = share >= NEARLY_ALL and all(map(vocabulary.PROJECT_FOLDER.fullmatch, others))
    if has_own_classes or is_project:
        yield (
            f"The folder {largest} holds nearly all the images, so it seems to be the dataset, "
            f"and {some(others)} no class. Give that folder."
        )


def _roles(classes: Classes) -> Iterator[str]:
    pictures, targets = (
        list(filter(role.fullmatch, classes))
        for role in (vocabulary.IMAGES_ROLE, vocabulary.TARGETS_ROLE)
    )
    if pictures and targets:
        yield (
            f"{targets[0]} beside {pictures[0]} seems to hold masks, but their names do not pair "
            f"up. Name each mask like its image."
        )


def _largest_series(folder: Folder) -> Series:
    return max(series_of(folder.pictures()), key=lambda series: len(series.by_key))


def _paired(tree: Tree, first: Folder, second: Folder, one: Series, other: Series) -> Iterator[str]:
    """Classes often share names such as `1.jpg`; a pair also shows the same thing under them."""
    keys = shared_keys(one, other)
    if not keys or len(keys) < 0.8 * min(len(one.by_key), len(other.by_key)):
        return
    for pictures, targets in ((one, other), (other, one)):
        if pictures.is_called_picture and targets.is_called_mask:
            yield (
                f"{targets} are named like masks of {pictures}, but {targets.by_key[keys[0]]} has "
                f"too many values to be one. Save masks as PNG, with one value a class."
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
        yield (
            f"{_where(first)} and {_where(second)} hold versions of the same images under the "
            f"same names, such as {one.by_key[keys[0]]} and {other.by_key[keys[0]]}. They seem to "
            f"be inputs and targets, or copies, not classes."
        )


def _outline(tree: Tree, path: str) -> np.ndarray:
    """The coarse steps in brightness, as a unit vector."""
    found = thumbnail(tree, path)
    grey = found[1].mean(axis=-1, dtype=np.float32) if found else np.zeros((1, 1), np.float32)
    small = np.asarray(Image.fromarray(grey).resize((16, 16), Image.Resampling.BOX))
    steps = np.concatenate([np.diff(small, axis=axis).ravel() for axis in (0, 1)])
    return steps / max(float(np.linalg.norm(steps)), 1e-6)
