"""A folder for each split and class."""

import pathlib
import posixpath

from tfds_catsdogs.base import names
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.export.file_names import Namer, safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.imaging import images


def write(job: Job, path: pathlib.Path) -> str:
    job.require_one_label()
    stored = job.stored
    if stored.task.has_objects:
        notice("Class folders hold no boxes, so only each picture's class is exported.")
    namer = Namer()
    folders = [namer.unused(safe(name)) for name in stored.class_names]
    for split in job.splits:
        for example in stored.examples(split):
            labels = example.targets.labels
            folder = posixpath.join(safe(split), folders[labels[0]] if labels else "")
            data = images.encode(example.image(), lossy=False) if stored.is_raw else example.data
            suffix = ".jpg" if images.sniff(data) == "JPEG" else ".png"
            start = posixpath.join(folder, _stem(example.name))
            (path / folder).mkdir(parents=True, exist_ok=True)
            (path / namer.unused(start, suffix)).write_bytes(data)
    return ""


def _stem(stored_name: str) -> str:
    name, mark, place = posixpath.basename(stored_name).partition("#")
    return safe(
        (names.stem(name) if names.suffix(name) in images.SUFFIXES else name) + mark + place
    )
