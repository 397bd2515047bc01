"""Stated rows on disk, where they are a source like any other: named by a path, and read by Beam.

<data_dir>/.stated-rows/<place>-<digest>/rows    one JSON object a line
                                         pixels  the images and masks that were in memory
                                         root    the folder under which the files are named

A value that JSON cannot hold is an object with one of the marks below as its key.
"""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.files import File, scheme, user_cache_folder, write_errors
from tfds_catsdogs.source.raw_pixels import RawPixels

Row = dict[str, Any]

NAME = "rows"
ANSWER = "$answer"
"""The key of a target that came without one, as in {path: label}."""
_FOLDER = ".stated-rows"
_PATH, _NAME, _BYTES, _PIXELS, _UNUSABLE = "$path", "$name", "$bytes", "$pixels", "$unusable"


class Unusable(NamedTuple):
    """Stands for a value that could not be written, until its row is reported."""

    cause: str


def is_rows_file(location: str) -> bool:
    return location.replace(os.sep, "/").split("/")[-3::2] == [_FOLDER, NAME]


def digest_of(location: str) -> str:
    return os.path.basename(os.path.dirname(location))


def source_name(location: str) -> str:
    """Among several sources: `rows`, `rows2` and so on."""
    place = int(digest_of(location).partition("-")[0])
    return NAME if place == 1 else f"{NAME}{place}"


def root_of(location: str) -> str:
    """Empty for any other location, and for rows that name no file."""
    with contextlib.suppress(OSError):
        if is_rows_file(location):
            with open(_beside(location, "root"), "rb") as file:
                return os.fsdecode(file.read())
    return ""


def name_under(root: str, file: str) -> str:
    return names.as_text(file.removeprefix(root).lstrip(os.sep).replace(os.sep, "/"))


def files_of(location: str) -> list[str]:
    found: list[str] = []
    for _ in _parsed(location, lambda part: found.append(part.get(_PATH, ""))):
        continue
    return list(dict.fromkeys(filter(None, found)))


def read(location: str) -> list[Row]:
    """A file is its name under the root; an image is a `File` or `RawPixels`."""
    root, pixels = root_of(location), _beside(location, "pixels")

    def restored(part: Row) -> object:
        if (path := part.get(_PATH, part.get(_NAME))) is not None:
            return name_under(root, path)
        if _BYTES in part:
            return File(pixels, *part[_BYTES])
        if _PIXELS in part:
            return RawPixels(File(pixels, *part[_PIXELS]), tuple(part["shape"]))
        return Unusable(part[_UNUSABLE]) if _UNUSABLE in part else part

    return list(_parsed(location, restored))


def _parsed(location: str, hook: Callable[[Row], object]) -> Iterator[Any]:
    with open(location, encoding="ascii") as file:
        yield from map(json.JSONDecoder(object_hook=hook).decode, file)


def _beside(location: str, name: str) -> str:
    return os.path.join(os.path.dirname(location), name)


class Writer:
    """Holds one row at a time, so an iterable may be larger than memory."""

    def __init__(self, folder: str) -> None:
        self._folder, self._digest = folder, hashlib.sha256()
        self.files = contextlib.ExitStack()
        self._rows, self._pixels = (
            self.files.enter_context(open(os.path.join(folder, name), "wb"))  # noqa: SIM115
            for name in (NAME, "pixels")
        )

    def add(self, row: Row) -> None:
        line = json.dumps(row).encode() + b"\n"
        self._digest.update(line)
        self._rows.write(line)

    def path(self, file: str, *, is_only_a_name: bool = False) -> Row:
        return {_NAME if is_only_a_name else _PATH: file}

    def unusable(self, cause: str) -> Row:
        return {_UNUSABLE: cause}

    def content(self, data: bytes | np.ndarray) -> Row:
        raw = data if isinstance(data, bytes) else data.tobytes()
        stretch = [len(raw), self._pixels.tell()]
        self._digest.update(raw)
        self._pixels.write(raw)
        return (
            {_BYTES: stretch}
            if isinstance(data, bytes)
            else {_PIXELS: stretch, "shape": data.shape}
        )

    def finish(self, root: str) -> str:
        """The digest."""
        self.files.close()
        with open(os.path.join(self._folder, "root"), "wb") as file:
            file.write(os.fsencode(root))
        self._digest.update(os.fsencode(root))
        return self._digest.hexdigest()[:24]


def write(data_dir: str, fill: Callable[[Writer], str], place: int) -> str:
    """The location of the rows that `fill` adds. It returns their root.

    `place` keeps several sets in the order in which they were given, since sources are sorted.
    """
    home = _home(data_dir)
    with write_errors(f"The rows could not be written to {home}", "Free some space there."):
        scratch = scratch_folder(data_dir)
    try:
        os.mkdir(folder := os.path.join(scratch, NAME))
        with (writer := Writer(folder)).files:
            target = os.path.join(home, f"{place:03}-{writer.finish(fill(writer))}")
        with write_errors(f"The rows could not be written to {home}", "Choose another data_dir."):
            try:
                os.rename(folder, target)
            except OSError:
                if not os.path.isdir(target):
                    raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return os.path.join(target, NAME)


def scratch_folder(data_dir: str) -> str:
    """Elsewhere if the data directory is read-only, so that what is built there still opens."""
    home = _home(data_dir)
    with contextlib.suppress(OSError):
        os.makedirs(home, exist_ok=True)
    folder = tempfile.mkdtemp(dir=home if os.access(home, os.W_OK) else None)
    os.chmod(folder, 0o755)  # Beam's workers may be other users.
    return folder


def _home(data_dir: str) -> str:
    return os.path.join(user_cache_folder() if scheme(data_dir) else data_dir, _FOLDER)


def remove_all(data_dir: str) -> int:
    """Returns the bytes freed. Their builds still open, as from any source that is gone."""
    home = _home(data_dir)
    found = [os.path.join(folder, name) for folder, _, files in os.walk(home) for name in files]
    freed = sum(map(os.path.getsize, found))
    shutil.rmtree(home, ignore_errors=True)
    return freed
