"""Writes a prepared dataset back out. One module for each format."""

import pathlib

from tfds_catsdogs.export import folders, npz, records
from tfds_catsdogs.export.destination import staged
from tfds_catsdogs.export.job import ExportFormat, Job

FORMATS: dict[str, ExportFormat] = {"npz": npz, "folders": folders, "tfrecord": records}


def write(job: Job, kind: str, target: pathlib.Path) -> str:
    with staged(target) as path:
        return FORMATS[kind].write(job, path)
