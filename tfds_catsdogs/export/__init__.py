"""Writes a prepared dataset back out. One module for each format."""

from tfds_catsdogs.export import coco, cvat, folders, masks, npz, records, table, voc, yolo
from tfds_catsdogs.export.job import ExportFormat

FORMATS: dict[str, ExportFormat] = {
    "npz": npz,
    "folders": folders,
    "tfrecord": records,
    "coco": coco,
    "yolo": yolo,
    "voc": voc,
    "cvat": cvat,
    "masks": masks,
    "csv": table,
}
