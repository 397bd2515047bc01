"""Writes the pictures of an export, with the bytes that are stored."""

import pathlib
import posixpath

from tfds_catsdogs.base import names
from tfds_catsdogs.export.file_names import Namer, safe
from tfds_catsdogs.imaging import images
from tfds_catsdogs.store.dataset import StoredExample


class PictureWriter:
    def __init__(self, root: pathlib.Path) -> None:
        self._root, self._namer = root, Namer()

    def write(self, folder: str, example: StoredExample) -> pathlib.PurePosixPath:
        """Returns its path in the export. No two share a stem, which annotations go by."""
        data = example.content()
        if not isinstance(data, bytes):
            data = images.encode(example.image(), lossy=False)
        start = self._namer.unused(posixpath.join(folder, _stem(example.name)))
        path = start + (".jpg" if images.sniff(data) == "JPEG" else ".png")
        (self._root / folder).mkdir(parents=True, exist_ok=True)
        (self._root / path).write_bytes(data)
        return pathlib.PurePosixPath(path)


def _stem(stored_name: str) -> str:
    name, mark, place = posixpath.basename(stored_name).partition("#")
    return safe(
        (names.stem(name) if names.suffix(name) in images.SUFFIXES else name) + mark + place
    )
