"""A folder for each split and class."""

import pathlib
import posixpath

from tfds_catsdogs.base import names
from tfds_catsdogs.export.file_names import safe, unused
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.imaging import images


def write(job: Job, path: pathlib.Path) -> str:
    job.require_one_label()
    stored = job.stored
    taken: set[str] = set()
    folders = [unused(safe(name), "", taken) for name in stored.class_names]
    for split in job.splits:
        for example in stored.examples(split):
            labels = example.targets.labels
            folder = posixpath.join(safe(split), folders[labels[0]] if labels else "")
            data = images.encode(example.image(), lossy=False) if stored.is_raw else example.data
            suffix = ".jpg" if images.sniff(data) == "JPEG" else ".png"
            start = posixpath.join(folder, _stem(example.name))
            (path / folder).mkdir(parents=True, exist_ok=True)
            (path / unused(start, suffix, taken)).write_bytes(data)
    return ""


def _stem(stored_name: str) -> str:
    name, mark, place = posixpath.basename(stored_name).partition("#")
    return safe(
        (names.stem(name) if names.suffix(name) in images.SUFFIXES else name) + mark + place
    )
