"""Objects, each with a mask of 0 and 1."""

import dataclasses

import tensorflow_datasets as tfds

from tfds_catsdogs.base.tfds_private import Record
from tfds_catsdogs.model.items import Item, PlacedObject
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks.detection import Detection
from tfds_catsdogs.model.tasks.services import Canvas, MaskWriter
from tfds_catsdogs.model.tasks.task import Feature, MaskReader, Targets, TargetSpec, Task


class InstanceSegmentation(Detection):
    name = "instance_segmentation"
    label_modes = (*Detection.label_modes, "mask")
    part_columns = {"masks": "segmentation"}

    def can_be_made_from(self, scan: Scan, found: Task) -> bool:
        objects = (item for sample in scan.samples for item in sample.objects)
        return any(item.has_outline or item.corners is not None for item in objects)

    def part_features(self, spec: TargetSpec) -> dict[str, Feature]:
        return {"segmentation": tfds.features.Image(shape=spec.mask_shape, encoding_format="png")}

    def encode_parts(
        self, item: Item, found: PlacedObject, spec: TargetSpec, masks: MaskWriter
    ) -> dict[str, object]:
        return {"segmentation": masks.object_mask(item, found)}

    def decode(self, record: Record, class_count: int, read_mask: MaskReader) -> Targets:
        pngs = record[self.key]["segmentation"]
        boxes = super().decode(record, class_count, read_mask)
        return dataclasses.replace(boxes, object_masks=lambda: map(read_mask, pngs))

    def draw(self, targets: Targets, canvas: Canvas) -> None:
        for mask, label in zip(targets.object_masks(), targets.labels, strict=True):
            canvas.tint(mask, label)
        super().draw(targets, canvas)
