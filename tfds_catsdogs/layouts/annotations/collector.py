"""Gathers what annotation files say about each image, and makes the samples."""

import dataclasses
import posixpath
from collections.abc import Iterable, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.model.samples import Annotation, Box, Place, Sample, Size, TaskName, corners_of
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
    """Makes one sample for each image, however many rows or files speak of it."""

    def __init__(self, tree: Tree, pictures: Iterable[str] | None = None) -> None:
        self._tree = tree
        self._pictures = list(tree.pictures if pictures is None else pictures)
        self._indexes: dict[tuple[str, str | None], PictureIndex] = {}
        self._drafts: dict[str, Draft] = {}
        self._discarded: set[str] = set()

    def index_for(self, path: str, *, anywhere: bool = False) -> PictureIndex:
        """The images that an annotation file can mean: those beside it, else of its split."""
        folder, split = "" if anywhere else posixpath.dirname(path), split_of_annotations(path)
        if (folder, split) not in self._indexes:
            below = [p for p in self._pictures if not folder or p.startswith(folder + "/")]
            pool = below or self._pictures
            of_split = [p for p in pool if names.split_of_folder(p) == split] if split else []
            # A split whose images are gone must not borrow another split's.
            unsplit = [p for p in pool if not split or not names.split_of_folder(p)]
            self._indexes[folder, split] = PictureIndex(of_split or unsplit)
        return self._indexes[folder, split]

    def named(self, path: str, reference: str) -> Draft:
        """The draft for the image that the annotation file at `path` calls `reference`."""
        folder = posixpath.dirname(path)
        index = self.index_for(path)
        # A folder of annotations may hold images of its own, such as masks.
        if "annot" in posixpath.basename(folder).lower() and not index.candidates(reference):
            index = self.index_for(path, anywhere=True)
        return self.at(index.find(reference, folder), split_of_annotations(path))

    def at(self, picture: str, split: str | None = None) -> Draft:
        by_folder = names.split_of_folder(picture)
        draft = self._drafts.setdefault(picture, Draft(picture, by_folder))
        if split and not by_folder and split != draft.split:
            if draft.split:
                both = names.in_split_order([split, draft.split])
                split = both[-1]
                cause = f"it is listed in {' and '.join(both)}, and was kept in {split}"
                self._tree.ledger.repair(picture, cause)
                self._tree.ledger.note("Some images are listed in two splits; see repaired.")
            draft.split = split
        return draft

    def add_unlisted(self, path: str) -> None:
        """For formats that have no way to list an image without objects."""
        folder = posixpath.dirname(path)
        for picture in self.index_for(path).paths:
            if posixpath.dirname(picture) == folder or names.split_of_folder(picture):
                self.at(picture)

    def discard(self, picture: str, reason: str) -> None:
        """For good: a later row does not bring it back."""
        if picture not in self._discarded:
            self._discarded.add(picture)
            self._tree.ledger.skip(picture, reason)

    def lose_to_unread_object(self, picture: str, place: Place, cause: str) -> None:
        """Kept without that object, the image would teach that the object is background."""
        ledger = self._tree.ledger
        ledger.fault(place.path, f"{place.item}: {cause}" if place.item else cause, place.line)
        ledger.lost_pictures.add(picture)
        self.discard(picture, f"an object in {place.path} was not read: {cause}")

    def samples(self) -> list[Sample]:
        files = self._tree.files
        drafts = [d for name, d in sorted(self._drafts.items()) if name not in self._discarded]
        if any(item.corners is not None for draft in drafts for item in draft.objects):
            for draft in drafts:
                draft.objects = list(map(_with_corners, draft.objects))
        return [
            Sample(
                draft.name,
                files[draft.name],
                draft.split,
                draft.labels,
                _once_each(draft.objects),
                files.get(draft.mask_name),
                draft.mask_name,
                draft.declared_size,
            )
            for draft in drafts
        ]


def as_oriented(item: Annotation) -> Annotation:
    """Its corners are those of its polygon, which must have four, or else of its box."""
    if item.corners is not None:
        return item
    corners = item.polygons[0] if item.polygons else corners_of(item.xyxy)
    return dataclasses.replace(item, corners=corners, polygons=())


def _with_corners(item: Annotation) -> Annotation:
    """Among rotated boxes, an upright one is rotated by 0."""
    return item if item.has_outline else as_oriented(item)


def _once_each(objects: list[Annotation]) -> tuple[Annotation, ...]:
    """A file that was divided into splits often still lies beside its parts."""
    first_file: dict[tuple[str, Box], str] = {}
    return tuple(
        item
        for item in objects
        if first_file.setdefault((item.label, item.xyxy), item.place.path) == item.place.path
    )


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
