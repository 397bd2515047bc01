"""What an export format is given, and must offer."""

import dataclasses
import pathlib
from collections.abc import Sequence
from typing import Protocol

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.model.options import ReadOptions
from tfds_catsdogs.model.tasks.task import ONE_LABEL_CHOICES
from tfds_catsdogs.store.dataset import StoredDataset


@dataclasses.dataclass(frozen=True)
class Job:
    stored: StoredDataset
    splits: Sequence[str]
    reading: ReadOptions
    """For formats that hold arrays."""
    raw: bool
    """For records: pixels, not JPEG."""

    def has_one_label(self) -> bool:
        parts = (part for split in self.splits for part in self.stored.statistics(split))
        task = self.stored.task
        return task.has_classes and not (task.labels_pixels or any(part.mixed for part in parts))

    def require_one_label(self) -> None:
        stored = self.stored
        if not self.has_one_label():
            choices = ONE_LABEL_CHOICES.split("\n")[:3] if stored.task.has_objects else []
            raise DatasetError(
                f"This format has one class for each picture, which the {stored.task.title} "
                f"targets of {stored.name} do not fit. "
                "--format npz keeps them all. " + "\n".join(choices)
            )


class ExportFormat(Protocol):
    """A module that writes one format."""

    def write(self, job: Job, path: pathlib.Path) -> str:
        """Makes the file or folder `path`. Returns code that reads it, where that helps."""
