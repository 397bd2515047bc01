"""Objects, each with rows of x, y and visibility."""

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

USUAL_SHARE_OF_BOX = 0.53
"""About what a person fills. It stands in where the source gives no area, as in Ultralytics."""


class Keypoints(Detection):
    name = "keypoints"
    has_sides = True
    part_columns = {"keypoints": "keypoints"}

    def can_be_made_from(self, scan: Scan, found: Task) -> bool:
        return False

    def part_features(self, spec: TargetSpec) -> dict[str, Feature]:
        return {"keypoints": tfds.features.Tensor(shape=(spec.keypoint_count, 3), dtype=np.float32)}

    def encode_parts(
        self, item: Item, found: PlacedObject, spec: TargetSpec, masks: MaskWriter
    ) -> dict[str, object]:
        points = np.zeros((spec.keypoint_count, 3), np.float32)
        if found.keypoints is not None:
            points[: len(found.keypoints)] = found.keypoints
        return {"keypoints": points}

    def decode(self, record: Record, class_count: int, read_mask: MaskReader) -> Targets:
        boxes = super().decode(record, class_count, read_mask)
        return dataclasses.replace(boxes, keypoints=record[self.key]["keypoints"])

    def draw(self, targets: Targets, canvas: Canvas) -> None:
        super().draw(targets, canvas)
        assert targets.keypoints is not None
        for points, label in zip(targets.keypoints, targets.labels, strict=True):
            for x, y, visibility in points[points[:, 2] != 0]:
                canvas.point(x, y, label, hollow=visibility <= 1)
