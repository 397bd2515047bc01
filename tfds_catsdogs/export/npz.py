"""One NumPy archive, with every split and target."""

import pathlib
from typing import Any

import numpy as np

from tfds_catsdogs.adapter.arrays import to_numpy
from tfds_catsdogs.export.job import Job


def write(job: Job, path: pathlib.Path) -> str:
    arrays: dict[str, Any] = {"class_names": np.array(job.stored.class_names)}
    arrays |= {"target_names": np.array(job.stored.manifest.target_names, str)}
    if job.stored.task.has_objects:
        job.note_lost_details("An array of boxes")
    arrays["card"] = np.array(job.card().text())
    for split in job.splits:
        images, targets, names = to_numpy(
            job.stored.builder, split, with_filenames=True, **job.reading
        )
        arrays.update({f"x_{split}": images, f"filenames_{split}": names})
        named = targets if isinstance(targets, dict) else {"y": targets}
        arrays.update({f"{key}_{split}": values for key, values in named.items()})
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return ""
