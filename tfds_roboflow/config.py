"""The options of `roboflow_local`."""

import dataclasses
import re
from typing import get_args

from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.options import AnnotationFormat

_OTHER_NAMES = {
    "folders": "folder", "masks": "mask", "pngmasksemantic": "mask", "pascalvoc": "voc",
    "multilabel": "multiclass", "multilabelcsv": "multiclass", "tensorflow": "tfcsv",
    "tensorflowcsv": "tfcsv", "retinanetcsv": "retinanet", "kerastext": "keras",
    "cocosegmentation": "coco", "tfrecords": "tfrecord",
}  # fmt: skip


def _standard_name(name: object) -> str:
    key = re.sub(r"[\W_]", "", str(name).lower())
    return "yolo" if re.fullmatch(r"yolov?\d+\w*", key) else _OTHER_NAMES.get(key, key)


@dataclasses.dataclass(eq=False, kw_only=True)
class RoboflowConfig(BuildConfig):
    format: AnnotationFormat | None = None
    salvage: bool = False

    def check(self) -> None:
        super().check()
        if self.format is not None:
            self.format = choice("format", _standard_name(self.format), get_args(AnnotationFormat))
        choice("salvage", self.salvage, [True, False])
