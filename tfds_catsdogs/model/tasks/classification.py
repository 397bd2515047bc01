"""One class for each image, or -1 where it is unlabelled."""

from tfds_catsdogs.base.tfds_private import Record
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks.services import MaskWriter
from tfds_catsdogs.model.tasks.task import (
    ONE_LABEL,
    Feature,
    MaskReader,
    Targets,
    TargetSpec,
    Task,
)


class Classification(Task):
    name = "classification"
    key = "label"
    label_modes = (*ONE_LABEL, "multi_hot")
    has_one_label = True
    unlabelled_as = "whose label is -1"

    def can_be_made_from(self, scan: Scan, found: Task) -> bool:
        return (
            found.has_classes
            and not found.labels_pixels
            and all(len(set(s.classes)) <= 1 for s in scan.samples)
        )

    def feature(self, spec: TargetSpec) -> Feature:
        return spec.class_label()

    def encode(self, item: Item, spec: TargetSpec, masks: MaskWriter) -> int:
        return spec.class_ids[item.labels[0]] if item.labels else -1

    def decode(self, record: Record, class_count: int, read_mask: MaskReader) -> Targets:
        return Targets([record[self.key]] if record[self.key] >= 0 else [])
