"""A folder of images for each split, and `labels.csv` with a label, tags or numbers."""

import csv
import pathlib
import re

import numpy as np

from tfds_catsdogs.export import hugging_face
from tfds_catsdogs.export.file_names import safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter
from tfds_catsdogs.layouts.exported.readers import FIRST_COLUMNS, TABLE

_FORMULA = re.compile(r"[=@]|[+-](?![0-9.]+$)")


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{name}" if _FORMULA.match(name) else name


def _as_title(name: str) -> str:
    return _as_text(name).replace(",", ";") + "_" * (name.lower() in FIRST_COLUMNS)


def write(job: Job, path: pathlib.Path) -> str:
    job.require("csv")
    stored, pictures = job.stored, PictureWriter(job, path)
    is_single = stored.task.has_one_label
    names = stored.class_names or stored.manifest.target_names
    written = job.writable_names(names, _as_text if is_single else _as_title)
    path.mkdir()
    with (path / TABLE).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow([*FIRST_COLUMNS, *(["label"] if is_single else written)])
        for split in job.splits:
            metadata = hugging_face.Metadata(stored)
            for example in stored.examples(split):
                targets = example.targets
                cells: list[object] = [written[label] for label in targets.labels] or [""]
                if not stored.task.has_classes:
                    # The shortest decimal that gives the stored float32 back.
                    cells = [float(str(np.float32(n))) for n in targets.numbers] or [""] * len(
                        names
                    )
                elif not is_single:
                    cells = [int(label in targets.labels) for label in range(len(names))]
                picture = pictures.write(safe(str(split)), example)
                table.writerow([str(picture), str(split), *cells])
                metadata.add(picture, example)
            metadata.write(path / safe(str(split)), stored.task.key)
    return ""
