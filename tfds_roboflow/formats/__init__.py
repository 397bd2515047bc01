"""One module for each format, with two functions: `detect(tree)` and `read(tree, config)`."""

from types import ModuleType

from tfds_roboflow.formats import (
    coco,
    createml,
    darknet,
    folder,
    keras_text,
    mask,
    multiclass,
    retinanet,
    tfcsv,
    tfrecord,
    voc,
    yolo,
)

FORMATS: dict[str, ModuleType] = {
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
}
