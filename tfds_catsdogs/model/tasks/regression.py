"""One or more numbers for each image, or NaN where it is unlabelled."""

import dataclasses
import re

import numpy as np
import tensorflow_datasets as tfds

from tfds_catsdogs.base.tfds_private import Record
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks.services import MaskWriter
from tfds_catsdogs.model.tasks.task import Feature, MaskReader, Targets, TargetSpec, Task

_is_number = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?").fullmatch


class Regression(Task):
    name = "regression"
    key = "target"
    label_modes = ("float",)
    has_classes = False
    unlabelled_as = "whose target is NaN"

    def can_be_made_from(self, scan: Scan, found: Task) -> bool:
        """From classes that are named by numbers, such as a folder for each age."""
        labels = {label for sample in scan.samples for label in sample.labels}
        return found.has_one_label and bool(labels) and all(map(_is_number, labels))

    def adapted(self, scan: Scan) -> Scan:
        samples = [
            dataclasses.replace(
                sample, labels=(), numbers=tuple(map(float, filter(_is_number, sample.labels)))
            )
            for sample in scan.samples
        ]
        return dataclasses.replace(
            scan, samples=samples, task=self.name, class_names=(), target_names=["label"]
        )

    def feature(self, spec: TargetSpec) -> Feature:
        return tfds.features.Tensor(shape=(spec.target_count,), dtype=np.float32)

    def encode(self, item: Item, spec: TargetSpec, masks: MaskWriter) -> np.ndarray:
        return np.array(item.numbers or [np.nan] * spec.target_count, np.float32)

    def decode(self, record: Record, class_count: int, read_mask: MaskReader) -> Targets:
        values = record[self.key]
        return Targets([], () if np.isnan(values).all() else tuple(values.tolist()))
