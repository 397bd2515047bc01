"""Gathers what annotation files say about each picture, and makes the samples."""

import dataclasses
import posixpath
from collections.abc import Iterable, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.model.samples import Annotation, Sample, Size, TaskName
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree


@dataclasses.dataclass(slots=True)
class Draft:
    """A sample while its annotations are still being read."""

    name: str
    split: str | None
    labels: tuple[str, ...] = ()
    objects: list[Annotation] = dataclasses.field(default_factory=list)
    mask_name: str = ""
    declared_size: Size | None = None


class Collector:
    """Makes one sample for each picture, however many rows or files speak of it."""

    def __init__(self, tree: Tree, pictures: Iterable[str] | None = None) -> None:
        self._tree = tree
        self._pictures = list(tree.pictures if pictures is None else pictures)
        self._indexes: dict[tuple[str, str | None], PictureIndex] = {}
        self._drafts: dict[str, Draft] = {}
        self._discarded: set[str] = set()

    def index_for(self, path: str) -> PictureIndex:
        """The pictures that an annotation file can mean: those beside it, else of its split."""
        folder, split = posixpath.dirname(path), split_of_annotations(path)
        if (folder, split) not in self._indexes:
            below = [p for p in self._pictures if not folder or p.startswith(folder + "/")]
            pool = below or self._pictures
            of_split = [p for p in pool if names.split_of_folder(p) == split] if split else []
            # A split whose pictures are gone must not borrow another split's.
            unsplit = [p for p in pool if not split or not names.split_of_folder(p)]
            self._indexes[folder, split] = PictureIndex(of_split or unsplit)
        return self._indexes[folder, split]

    def named(self, path: str, reference: str) -> Draft:
        """The draft for the picture that the annotation file at `path` calls `reference`."""
        picture = self.index_for(path).find(reference, posixpath.dirname(path))
        return self.at(picture, split_of_annotations(path))

    def at(self, picture: str, split: str | None = None) -> Draft:
        if picture not in self._drafts:
            split = names.split_of_folder(picture) or split
            self._drafts[picture] = Draft(picture, split)
        return self._drafts[picture]

    def add_unlisted(self, path: str) -> None:
        """For formats that have no way to list a picture without objects."""
        for picture in self.index_for(path).paths:
            if posixpath.dirname(picture) == posixpath.dirname(path) or names.split_of_folder(
                picture
            ):
                self.at(picture, split_of_annotations(path))

    def discard(self, picture: str, reason: str) -> None:
        """For good: a later row does not bring it back."""
        if picture not in self._discarded:
            self._discarded.add(picture)
            self._tree.ledger.skip(picture, reason)

    def samples(self) -> list[Sample]:
        files = self._tree.files
        return [
            Sample(
                name,
                files[name],
                draft.split,
                draft.labels,
                tuple(draft.objects),
                files.get(draft.mask_name),
                draft.mask_name,
                draft.declared_size,
            )
            for name, draft in sorted(self._drafts.items())
            if name not in self._discarded
        ]


def split_of_annotations(path: str) -> str | None:
    return names.split_of_folder(path) or names.split_in_file_name(path)


def task_of_objects(samples: Sequence[Sample], ledger: Ledger) -> TaskName:
    """The richest task that the objects support."""
    objects = [item for sample in samples for item in sample.objects]
    if any(item.keypoints is not None for item in objects):
        return "keypoints"
    if objects and all(item.corners is not None for item in objects):
        return "oriented_boxes"
    outlined = sum(item.has_outline for item in objects)
    if objects and outlined == len(objects):
        return "instance_segmentation"
    if outlined:
        ledger.note(
            f"Only {outlined} of {len(objects)} objects have polygons, so the default task is "
            "detection. task='instance_segmentation' keeps them, and fills the others' boxes."
        )
    return "detection"
