"""Objects with a box and a class. The other tasks with objects each add one part."""

from typing import ClassVar

import numpy as np
import tensorflow_datasets as tfds

from tfds_catsdogs.base.tfds_private import Record
from tfds_catsdogs.model.items import Item, PlacedObject
from tfds_catsdogs.model.samples import OBJECT_FLAGS, Scan, TaskName
from tfds_catsdogs.model.tasks.services import Canvas, MaskWriter
from tfds_catsdogs.model.tasks.task import (
    ONE_LABEL,
    Feature,
    LabelMode,
    MaskReader,
    Targets,
    TargetSpec,
    Task,
)


class Detection(Task):
    name: ClassVar[TaskName] = "detection"
    key = "objects"
    label_modes: ClassVar[tuple[LabelMode, ...]] = ("boxes", *ONE_LABEL, "multi_hot")
    has_objects = True

    @property
    def simplest_label_mode(self) -> LabelMode:
        return "boxes" if self.part_columns else "int"

    def can_be_made_from(self, scan: Scan, found: Task) -> bool:
        return found.has_objects

    def feature(self, spec: TargetSpec) -> Feature:
        parts = {"bbox": tfds.features.BBoxFeature(), "label": spec.class_label()}
        parts |= {flag: tfds.features.Scalar(np.bool_) for flag in spec.object_flags}
        return tfds.features.Sequence(parts | self.part_features(spec))

    def encode(self, item: Item, spec: TargetSpec, masks: MaskWriter) -> list[dict[str, object]]:
        def encoded(found: PlacedObject) -> dict[str, object]:
            left, top, right, bottom = map(float, found.relative_xyxy)
            return {
                "bbox": tfds.features.BBox(ymin=top, xmin=left, ymax=bottom, xmax=right),
                "label": spec.class_ids[found.label],
                **{flag: flag in found.flags for flag in spec.object_flags},
                **self.encode_parts(item, found, spec, masks),
            }

        return list(map(encoded, item.objects))

    def decode(self, record: Record, class_count: int, read_mask: MaskReader) -> Targets:
        objects = record[self.key]
        flags = {flag: list(map(int, objects[flag])) for flag in OBJECT_FLAGS if flag in objects}
        return Targets(objects["label"].tolist(), relative_yxyx=objects["bbox"], flags=flags)

    def draw(self, targets: Targets, canvas: Canvas) -> None:
        assert targets.relative_yxyx is not None
        for box, label in zip(targets.relative_yxyx, targets.labels, strict=True):
            canvas.box(box, label)

    def part_features(self, spec: TargetSpec) -> dict[str, Feature]:
        return {}

    def encode_parts(
        self, item: Item, found: PlacedObject, spec: TargetSpec, masks: MaskWriter
    ) -> dict[str, object]:
        return {}
