"""One module for each format, behind the `Format` protocol."""

from tfds_roboflow.formats import (
    coco,
    createml,
    cvat,
    darknet,
    folder,
    jsonl,
    keras_text,
    labelme,
    mask,
    multiclass,
    retinanet,
    tfcsv,
    tfrecord,
    voc,
    yolo,
)
from tfds_roboflow.formats.common import Format

FORMATS: dict[str, Format] = {
    "coco": coco,
    "createml": createml,
    "darknet": darknet,
    "folder": folder,
    "keras": keras_text,
    "mask": mask,
    "multiclass": multiclass,
    "retinanet": retinanet,
    "tfcsv": tfcsv,
    "tfrecord": tfrecord,
    "voc": voc,
    "yolo": yolo,
    "cvat": cvat,
    "jsonl": jsonl,
    "labelme": labelme,
}
