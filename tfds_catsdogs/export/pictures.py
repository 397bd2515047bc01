"""Writes the images of an export, with the bytes that are stored."""

import pathlib
import posixpath
from collections.abc import Iterable

from tfds_catsdogs.base import names
from tfds_catsdogs.export.file_names import Namer, safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.imaging import images
from tfds_catsdogs.store import rows
from tfds_catsdogs.store.dataset import StoredExample


class PictureWriter:
    def __init__(self, job: Job, root: pathlib.Path) -> None:
        self._paths, self._root, self._namer = job.image_paths, root, Namer()
        # A slice's images are numbered as in their whole split, where `evaluate` looks for them.
        self._stems: dict[str, str] = {}
        sliced = (split for split in job.splits if split not in job.stored.splits)
        for whole in {name for split in sliced for name in job.whole_splits(split)}:
            own = [name for name, _ in rows.names_and_classes(job.stored, whole)]
            self._stems.update(zip(own, flat_stems(own), strict=True))

    def write(self, folder: str, example: StoredExample) -> pathlib.PurePosixPath:
        """Returns its path in the export. No two share a stem, which annotations go by."""
        data = example.content()
        if not isinstance(data, bytes):
            data = images.encode(example.image(), lossy=False)
        stem = self._stems.get(example.name) or _stem(example.name)
        start = self._namer.unused(posixpath.join(folder, stem))
        path = start + (".jpg" if images.sniff(data) == "JPEG" else ".png")
        (self._root / folder).mkdir(parents=True, exist_ok=True)
        (self._root / path).write_bytes(data)
        self._paths[example.name] = path
        return pathlib.PurePosixPath(path)


def flat_stems(stored_names: Iterable[str]) -> list[str]:
    """What the images of a split are called where they share one folder, without their suffix."""
    namer = Namer()
    return [namer.unused(_stem(name)) for name in stored_names]


def _stem(stored_name: str) -> str:
    name, mark, place = posixpath.basename(stored_name).partition("#")
    return safe(
        (names.stem(name) if names.suffix(name) in images.SUFFIXES else name) + mark + place
    )
