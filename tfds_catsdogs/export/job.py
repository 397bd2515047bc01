"""What an export format is given, and must offer."""

import collections
import dataclasses
import functools
import pathlib
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted, notice, some, warn
from tfds_catsdogs.layouts.exported.readers import TABLE_TASKS
from tfds_catsdogs.model.changes import Contents
from tfds_catsdogs.model.fixes import changes_in_words
from tfds_catsdogs.model.options import ReadOptions
from tfds_catsdogs.model.samples import OBJECT_FLAGS, TaskName
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import ONE_LABEL_CHOICES
from tfds_catsdogs.source.cards import Card
from tfds_catsdogs.store import contents, rows
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample

OBJECT_TASKS: tuple[TaskName, ...] = ("detection", "instance_segmentation", "keypoints")
HELD: dict[str, tuple[TaskName, ...]] = {
    "coco": (*OBJECT_TASKS, "oriented_boxes"),
    "yolo": (*OBJECT_TASKS, "oriented_boxes", "classification"),
    "voc": ("detection",),
    "cvat": tuple(task for task in TASKS if task != "regression"),
    "masks": ("semantic_segmentation", "instance_segmentation"),
    "csv": TABLE_TASKS,
    "tfrecord": tuple(task for task in TASKS if task != "oriented_boxes"),
    "npz": tuple(TASKS),
}


def holders(task: TaskName) -> str:
    held = [name for name, tasks in HELD.items() if task in tasks]
    return ", ".join(["folders"] * TASKS[task].has_one_label + held)


@dataclasses.dataclass(frozen=True)
class Job:
    stored: StoredDataset
    splits: Sequence[str]
    reading: ReadOptions
    """For formats that hold arrays."""
    raw: bool
    """For records: pixels, not encoded images."""
    written_as: dict[str, str] = dataclasses.field(default_factory=dict)
    """Filled by `writable_names`."""
    image_paths: dict[str, str] = dataclasses.field(default_factory=dict)
    """Where each image was written, by its stored name. Filled by `PictureWriter`."""
    notes: list[str] = dataclasses.field(default_factory=list)
    losses: collections.Counter[tuple[str, str]] = dataclasses.field(
        default_factory=collections.Counter
    )

    def note(self, text: str) -> None:
        """Tells the user, and through the card whoever gets the export."""
        self.notes.append(text)
        notice(text)

    def warn(self, text: str) -> None:
        """As `note`, where the format's usual reader would give a wrong result."""
        self.notes.append(text)
        warn(text)

    def lose(self, noun: str, text: str, count: int = 1) -> None:
        """Counts a loss, for one note at the end: `For 3 objects, <text>.`"""
        self.losses[noun, text] += int(count)

    def note_losses(self) -> None:
        for (noun, text), count in (+self.losses).items():
            self.note(f"For {counted(count, noun)}, {text}.")

    def whole_splits(self, split: str) -> list[str]:
        """Those that a slice or union draws on."""
        return list(dict.fromkeys(name for name, _ in self.stored.stretches(split)))

    def writable_names(self, names: Sequence[str], writable: Callable[[str], str]) -> list[str]:
        """Distinct names that the format can hold. The card leads back from them."""
        written: list[str] = []
        for name in names:
            spelling = writable(name)
            while spelling != name and (spelling in names or spelling in written):
                spelling += "_"
            written.append(spelling)
        changed = {old: new for old, new in zip(names, written, strict=True) if old != new}
        if changed:
            pairs = some(f"{old} as {new}" for old, new in changed.items())
            self.note(f"Written under other names: {pairs}.")
        self.written_as.update(changed)
        return written

    def require(self, kind: str) -> None:
        task = self.stored.task
        if task.name not in HELD[kind]:
            has_boxes = task.has_objects and "detection" in HELD[kind]
            raise DatasetError(
                f"The format {kind} cannot hold the {task.title} targets of {self.stored.name}. "
                f"Choose from {holders(task.name)}."
                + " To export just the boxes, add task='detection'."
                * has_boxes
            )

    @functools.cached_property
    def _contents(self) -> Contents:
        return contents.listed(self.stored.folder) or Contents([], [])

    @property
    def has_stated_areas(self) -> bool:
        return bool(self._contents.areas)

    def stated_areas(self, example: StoredExample) -> np.ndarray:
        """Each object's area in stored pixels, as the source gave it; else 0."""
        shares = self._contents.areas.get(example.name) or [0] * len(example.targets.labels)
        return np.multiply(shares, np.prod(example.size()))

    def note_lost_details(self, title: str, *held: str) -> None:
        """`held` names the flags that the format has, and "area" if it has that."""
        stored_parts = set(self.stored.features["objects"].keys())
        if lost := [flag for flag in OBJECT_FLAGS if flag in stored_parts - set(held)]:
            self.note(f"{title} has no place for {some(lost)}, so those objects look like others.")
        if self.has_stated_areas and "area" not in held:
            self.note(f"{title} has no place for the source's areas, which COCO's scores use.")

    def note_lost_divisions(self) -> None:
        drawn_on = collections.Counter(n for s in self.splits for n in self.whole_splits(s))
        for name in (name for name, count in drawn_on.items() if count > 1):
            self.note(
                f"Several slices of {name} are exported. Tools that go by the folders' names, as "
                f"this one and Hugging Face do, read them all as {name}. To get a validation "
                "split, build with splits={'train': 0.9, 'validation': 0.1}."
            )
        if self._contents.groups or self.stored.manifest.folds:
            self.note(
                "The export has the splits, but not the groups or folds. If it is split again, "
                "images of one group may land on both sides."
            )

    def card(self) -> Card:
        stored, manifest = self.stored, self.stored.manifest
        given = manifest.published.options if manifest.published else {}
        credit = dataclasses.replace(
            manifest.credit,
            license=given.get("license", manifest.credit.license),
            url=given.get("homepage", manifest.credit.url),
            provider=given.get("creator", manifest.credit.provider),
        )
        has_keypoints = stored.task.has_sides
        flips = dict(zip(stored.class_names, manifest.keypoint_flips, strict=False))
        return Card(
            task=stored.task.name,
            splits=names.in_split_order(n for s in self.splits for n in self.whole_splits(s)),
            classes=stored.class_names,
            targets=manifest.target_names,
            keypoints=stored.keypoint_names,
            keypoint_flips=flips if has_keypoints else {},
            written_as=self.written_as,
            credit=credit,
            fixes=changes_in_words(manifest.fixes),
            notes=self.notes,
            model_labelled=self._model_labelled(),
        )

    def _model_labelled(self) -> list[str] | str:
        if not (marked := rows.model_labelled(self.stored)):
            return []
        every = [
            name for split in self.splits for name, _ in rows.names_and_classes(self.stored, split)
        ]
        found = [self.image_paths.get(name, name) for name in every if name in marked]
        return "all" if len(found) == len(every) else found

    def has_one_label(self) -> bool:
        parts = (part for split in self.splits for part in self.stored.statistics(split))
        task = self.stored.task
        return task.has_classes and not (task.labels_pixels or any(part.mixed for part in parts))

    def require_one_label(self) -> None:
        stored = self.stored
        if not self.has_one_label():
            choices = ONE_LABEL_CHOICES.split("\n")[:3] if stored.task.has_objects else []
            raise DatasetError(
                f"This format has one class for each image, which the {stored.task.title} "
                f"targets of {stored.name} do not fit. "
                f"Choose from {holders(stored.task.name)}. " + "\n".join(choices)
            )


class ExportFormat(Protocol):
    """A module that writes one format."""

    def write(self, job: Job, path: pathlib.Path) -> str:
        """Makes the file or folder `path`. Returns code that reads it, where that helps."""
