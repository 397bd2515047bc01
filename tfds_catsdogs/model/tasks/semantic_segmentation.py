"""A class for every pixel, or 255 where it is void."""

import numpy as np
import tensorflow_datasets as tfds

from tfds_catsdogs.base.tfds_private import Record
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks.services import Canvas, MaskWriter
from tfds_catsdogs.model.tasks.task import (
    Feature,
    MaskReader,
    Targets,
    TargetSpec,
    Task,
)


class SemanticSegmentation(Task):
    name = "semantic_segmentation"
    key = "segmentation_mask"
    label_modes = ("mask", "multi_hot")
    labels_pixels = True
    unlabelled_as = "whose masks are all void (255)"
    most_classes = 256

    def can_be_made_from(self, scan: Scan, found: Task) -> bool:
        return False

    def feature(self, spec: TargetSpec) -> Feature:
        return tfds.features.LabeledImage(
            labels=list(spec.class_ids),
            shape=spec.mask_shape,
            dtype=np.uint8,
            encoding_format="png",
        )

    def encode(self, item: Item, spec: TargetSpec, masks: MaskWriter) -> bytes:
        return masks.class_mask(item)

    def decode(self, record: Record, class_count: int, read_mask: MaskReader) -> Targets:
        mask = read_mask(record[self.key])
        areas = np.bincount(mask.ravel())[:class_count]  # Void lies beyond the classes.
        labels = np.flatnonzero(areas)
        return Targets(labels.tolist(), class_mask=mask)

    def draw(self, targets: Targets, canvas: Canvas) -> None:
        assert targets.class_mask is not None
        painted = [label for label in targets.labels if not canvas.is_background(label)]
        for step in (canvas.tint, canvas.name_area):  # Names go last, so that no tint covers one.
            for label in painted:
                step(targets.class_mask == label, label)
