"""What an export format is given, and must offer."""

import dataclasses
import pathlib
from collections.abc import Callable, Sequence
from typing import Protocol

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, some
from tfds_catsdogs.model.fixes import changes_in_words
from tfds_catsdogs.model.options import ReadOptions
from tfds_catsdogs.model.samples import OBJECT_FLAGS, TaskName
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import ONE_LABEL_CHOICES
from tfds_catsdogs.source.cards import Card
from tfds_catsdogs.store import rows
from tfds_catsdogs.store.dataset import StoredDataset

OBJECT_TASKS: tuple[TaskName, ...] = ("detection", "instance_segmentation", "keypoints")
HELD: dict[str, tuple[TaskName, ...]] = {
    "coco": (*OBJECT_TASKS, "oriented_boxes"),
    "yolo": (*OBJECT_TASKS, "oriented_boxes", "classification"),
    "voc": ("detection",),
    "cvat": tuple(task for task in TASKS if task != "regression"),
    "masks": ("semantic_segmentation", "instance_segmentation"),
    "csv": ("classification", "multi_label", "regression"),
    "tfrecord": tuple(task for task in TASKS if task != "oriented_boxes"),
    "npz": tuple(TASKS),
}


def holders(task: TaskName) -> str:
    return ", ".join(name for name, tasks in HELD.items() if task in tasks)


@dataclasses.dataclass(frozen=True)
class Job:
    stored: StoredDataset
    splits: Sequence[str]
    reading: ReadOptions
    """For formats that hold arrays."""
    raw: bool
    """For records: pixels, not encoded images."""
    written_as: dict[str, str] = dataclasses.field(default_factory=dict)
    """Filled by `spelled`."""
    image_paths: dict[str, str] = dataclasses.field(default_factory=dict)
    """Where each image was written, by its stored name. Filled by `PictureWriter`."""

    def spelled(self, names: Sequence[str], writable: Callable[[str], str]) -> list[str]:
        """Distinct names that the format can hold. The card leads back from them."""
        written: list[str] = []
        for name in names:
            spelling = writable(name)
            while spelling != name and (spelling in names or spelling in written):
                spelling += "_"
            written.append(spelling)
        changed = {old: new for old, new in zip(names, written, strict=True) if old != new}
        if changed:
            notice(f"Written under other names: {some(f'{a} as {b}' for a, b in changed.items())}.")
        self.written_as.update(changed)
        return written

    def require(self, kind: str) -> None:
        task = self.stored.task
        if task.name not in HELD[kind]:
            has_boxes = task.has_objects and "detection" in HELD[kind]
            raise DatasetError(
                f"The format {kind} cannot hold the {task.title} targets of {self.stored.name}. "
                f"Choose from {holders(task.name)}."
                + " Built with task='detection', it has just the boxes."
                * has_boxes
            )

    def mention_lost_flags(self, title: str, *held: str) -> None:
        objects = self.stored.features["objects"]
        if lost := [flag for flag in OBJECT_FLAGS if flag in objects.keys() and flag not in held]:  # noqa: SIM118
            notice(f"{title} has no place for {some(lost)}, so those objects look like any other.")

    def card(self) -> Card:
        stored, manifest = self.stored, self.stored.manifest
        given = manifest.published.options if manifest.published else {}
        credit = dataclasses.replace(
            manifest.credit,
            license=given.get("license", manifest.credit.license),
            url=given.get("homepage", manifest.credit.url),
            provider=given.get("creator", manifest.credit.provider),
        )
        fixes = changes_in_words(manifest.fixes)
        names = stored.class_names, manifest.target_names
        return Card(
            stored.task.name, *names, self.written_as, credit, fixes, self._model_labelled()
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
