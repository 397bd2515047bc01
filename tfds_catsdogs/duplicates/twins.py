"""Augmented twins: the images that an export made of one upload, known by their names."""

import collections
import posixpath
from collections.abc import Container, Hashable, Iterable, Sequence

from tfds_catsdogs.base.names import upload_name
from tfds_catsdogs.model.tasks.task import Task

# Augmenting makes at most this many images of one. Past it, or past this share of a source that
# is not tiny, a name such as `image_jpg` belongs to many photos.
_MOST_TWINS = 50
_MOST_TWIN_SHARE = 0.25
_FEW_TWINS = 10


def upload_keys(names: Sequence[str]) -> list[Hashable | None]:
    """What the twins of a photo share: its upload's name, else that name in one folder."""
    uploads = list(map(upload_name, names))
    if not any(uploads):
        return [None] * len(uploads)
    most = min(_MOST_TWINS, max(_FEW_TWINS, _MOST_TWIN_SHARE * len(uploads)))
    in_folders = list(zip(map(posixpath.dirname, names), uploads, strict=True))
    counts = collections.Counter[Hashable]([*uploads, *in_folders])
    keys: list[Hashable | None] = []
    for upload, in_folder in zip(uploads, in_folders, strict=True):
        fitting = (key for key in (upload, in_folder) if upload and counts[key] <= most)
        keys.append(next(fitting, None))
    return keys


def twin_key(task: Task, answer: Iterable[object], *, is_crop: bool) -> Hashable:
    """Unrelated uploads share names such as `1_jpg`, but augmenting keeps an image's class."""
    return frozenset(answer) if task.has_one_label and not is_crop else None


def twins_in_train(
    dropped: Container[int],
    names: Sequence[str],
    splits: Sequence[str | None],
    keys: Sequence[Hashable],
) -> dict[int, int]:
    """Those of the images dropped from train, each with that one. Every image has its `twin_key`.

    They leak as much as it did, and no search would show it.
    """
    kinds = {
        number: (upload, keys[number])
        for number, upload in enumerate(upload_keys(names))
        if upload and splits[number] == "train"
    }
    gone = {kind: number for number, kind in kinds.items() if number in dropped}
    return {n: gone[kind] for n, kind in kinds.items() if kind in gone and n not in dropped}
