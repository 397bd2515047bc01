"""What a model has learnt from its dataset, in a form that outlasts the dataset."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

from tfds_catsdogs.model.samples import Size, ValueRange
from tfds_catsdogs.model.tasks.task import Task
from tfds_catsdogs.store.dataset import StoredDataset


@dataclasses.dataclass(frozen=True)
class Learnt:
    """Its class ids, and how the build converted its images."""

    name: str
    task: Task
    class_names: Sequence[str]
    target_names: Sequence[str]
    stored_size: Size | None
    stored_channels: int
    is_raw: bool
    value_ranges: Mapping[str, ValueRange]
    fast_decode: bool

    @classmethod
    def of(cls, stored: StoredDataset) -> Self:
        # A catalog entry does not record the options of its build, and gets the default.
        origin = stored.directory and stored.directory.origin()
        height, width, channels = stored.shape
        return cls(
            name=stored.name,
            task=stored.task,
            class_names=stored.class_names,
            target_names=list(stored.manifest.target_names),
            stored_size=(height, width) if height else None,
            stored_channels=channels,
            is_raw=stored.is_raw,
            value_ranges=stored.manifest.value_ranges,
            fast_decode=bool(origin.request.options.get("fast_decode", True)) if origin else True,
        )

    def output_names(self, is_mask: bool) -> list[str]:
        """Objects that are merged into one mask leave a background between them."""
        return ["background"] * (is_mask and self.task.has_objects) + list(self.class_names)
