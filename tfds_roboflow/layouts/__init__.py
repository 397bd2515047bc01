"""The layouts that are Roboflow's own, and all that `roboflow_local` reads."""

from tfds_catsdogs.layouts.annotations import (
    coco,
    createml,
    cvat,
    darknet,
    jsonl,
    labelme,
    retinanet,
    tfcsv,
    via,
    voc,
    yolo,
)
from tfds_catsdogs.layouts.annotations.common import Format
from tfds_roboflow.layouts import folder, keras_text, mask, multiclass, tfrecord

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
    "via": via,
}
