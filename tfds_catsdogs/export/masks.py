"""`images` and `masks` for each split. Line n of `classes.txt` names the value n, from 0."""

import pathlib

import numpy as np

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.export.file_names import safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.exported.readers import CLASS_LIST
from tfds_catsdogs.model.samples import VOID
from tfds_catsdogs.store.dataset import StoredExample


def write(job: Job, path: pathlib.Path) -> str:
    job.require("masks")
    stored, pictures = job.stored, PictureWriter(job, path)
    class_names = stored.class_names
    if stored.task.has_objects:
        if len(class_names) >= VOID:
            raise DatasetError(f"A mask holds at most {VOID - 1} classes of objects. Use coco.")
        job.note(
            "One mask cannot tell objects apart, so they are merged, with 0 as the background."
        )
        class_names = [
            "_background_" if "background" in class_names else "background",
            *class_names,
        ]
    for split in job.splits:
        (folder := path / safe(str(split)) / "masks").mkdir(parents=True)
        for example in stored.examples(split):
            picture = pictures.write(f"{folder.parent.name}/images", example)
            (folder / f"{picture.stem}.png").write_bytes(masks.encode(_class_mask(example)))
    (path / CLASS_LIST).write_text("".join(f"{name}\n" for name in class_names), "utf-8")
    return ""


def _class_mask(example: StoredExample) -> np.ndarray:
    targets = example.targets
    if targets.class_mask is not None:
        return targets.class_mask
    merged = np.zeros(example.size(), np.uint8)
    for mask, label in zip(targets.object_masks(), targets.labels, strict=True):
        merged[mask > 0] = label + 1
    return merged
