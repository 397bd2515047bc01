"""Any number of classes for each image."""

import tensorflow_datasets as tfds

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


class MultiLabel(Task):
    name = "multi_label"
    key = "labels"
    label_modes = ("multi_hot", *ONE_LABEL)

    def can_be_made_from(self, scan: Scan, found: Task) -> bool:
        return found.has_classes and not found.labels_pixels

    def feature(self, spec: TargetSpec) -> Feature:
        return tfds.features.Sequence(spec.class_label())

    def encode(self, item: Item, spec: TargetSpec, masks: MaskWriter) -> list[int]:
        return sorted(spec.class_ids[name] for name in item.labels)

    def decode(self, record: Record, class_count: int, read_mask: MaskReader) -> Targets:
        return Targets(record[self.key].tolist())
