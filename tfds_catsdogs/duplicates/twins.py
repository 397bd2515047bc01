"""Augmented twins: the images that an export made of one upload, known by their names."""

import collections
import posixpath
from collections.abc import Container, Hashable, Iterable, Sequence
from typing import Protocol

from tfds_catsdogs.base.names import image_and_object, upload_name
from tfds_catsdogs.model.tasks.task import Task

# Augmenting makes at most this many images of one. Past it, or past this share of a source that
# is not tiny, a name such as `image_jpg` belongs to many photos.
_MOST_TWINS = 50
_MOST_TWIN_SHARE = 0.25
_FEW_TWINS = 10


class Labelled(Protocol):
    """An example, at any stage."""

    @property
    def name(self) -> str: ...
    @property
    def split(self) -> str | None: ...
    @property
    def answer(self) -> Iterable[object]: ...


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


def twin_key(task: Task, image: Labelled) -> Hashable:
    """Unrelated uploads share names such as `1_jpg`, but augmenting keeps an image's label."""
    is_crop = image_and_object(image.name)[1] is not None
    may_change = is_crop or task.has_objects or task.labels_pixels  # Cropping removes objects.
    return None if may_change else frozenset(image.answer)


def twins_in_train(task: Task, images: Sequence[Labelled], leaks: Container[str]) -> dict[str, str]:
    """The twins of the `leaks` that leave train, each with that one. They would leak unseen."""
    uploads = upload_keys([image.name for image in images])
    kinds = {
        image.name: (upload, twin_key(task, image))
        for image, upload in zip(images, uploads, strict=True)
        if upload and image.split == "train"
    }
    gone = {kind: name for name, kind in kinds.items() if name in leaks}
    return {name: gone[kind] for name, kind in kinds.items() if kind in gone and name not in leaks}
