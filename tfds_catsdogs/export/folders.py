"""A folder for each split and class."""

import pathlib
import posixpath
from collections.abc import Mapping

from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.export.file_names import Namer, safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter


def write(job: Job, path: pathlib.Path, split_folders: Mapping[str, str] | None = None) -> str:
    job.require_one_label()
    stored = job.stored
    if stored.task.has_objects:
        notice("Class folders hold no boxes, so only each image's class is exported.")
    namer, pictures = Namer(), PictureWriter(job, path)
    folders = job.spelled(stored.class_names, lambda name: namer.unused(safe(name)))
    for split in job.splits:
        for example in stored.examples(split):
            labels = example.targets.labels
            folder = (split_folders or {}).get(split) or safe(str(split))
            pictures.write(posixpath.join(folder, folders[labels[0]] if labels else ""), example)
    return ""
