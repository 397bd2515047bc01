"""Objects, each with the four corners of a tilted box."""

import dataclasses

import numpy as np
import tensorflow_datasets as tfds

from tfds_catsdogs.base.tfds_private import Record
from tfds_catsdogs.model.items import Item, PlacedObject
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks.detection import Detection
from tfds_catsdogs.model.tasks.services import Canvas, MaskWriter
from tfds_catsdogs.model.tasks.task import (
    Feature,
    MaskReader,
    Targets,
    TargetSpec,
    Task,
)


class OrientedBoxes(Detection):
    name = "oriented_boxes"
    part_columns = {"corners": "corners"}

    def can_be_made_from(self, scan: Scan, found: Task) -> bool:
        return False

    def part_features(self, spec: TargetSpec) -> dict[str, Feature]:
        return {"corners": tfds.features.Tensor(shape=(4, 2), dtype=np.float32)}

    def encode_parts(
        self, item: Item, found: PlacedObject, spec: TargetSpec, masks: MaskWriter
    ) -> dict[str, object]:
        return {"corners": np.asarray(found.corners, np.float32)}

    def decode(self, record: Record, class_count: int, read_mask: MaskReader) -> Targets:
        boxes = super().decode(record, class_count, read_mask)
        return dataclasses.replace(boxes, corners=record[self.key]["corners"])

    def draw(self, targets: Targets, canvas: Canvas) -> None:
        assert targets.corners is not None
        for corners, label in zip(targets.corners, targets.labels, strict=True):
            canvas.outline(corners, label)
