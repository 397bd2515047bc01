"""Fills a folder out of sight, and then puts it in place whole.

Builds, exports and catalog entries all appear this way. The caller holds a lock of its own.
"""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

from etils import epath

from tfds_catsdogs.base.files import scheme

# Readers go by these, so they come after the files that they list.
_INDEXES = ("dataset_info.json", "metadata.json")


@contextlib.contextmanager
def staging_folder(folder: epath.PathLike) -> Iterator[epath.Path]:
    """An empty folder, which is removed afterwards with all that is still in it."""
    path = epath.Path(folder)
    discard(path)  # From a killed writer.
    path.mkdir(parents=True)
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):  # The next writer will try again.
            discard(path)


def discard(path: epath.Path) -> None:
    if path.is_dir():
        path.rmtree()
    else:
        path.unlink(missing_ok=True)


def put_in_place(new: epath.PathLike, target: epath.PathLike, aside: str = "") -> None:
    """Makes `new` the target, so that a kill at any moment leaves the old or the new one.

    Args:
      aside: A name for the old folder, which is replaced only if there is one. It ends up under
        that name or at `new`. Without it, an existing folder is filled: a shell may stand in it.
    """
    new, target = epath.Path(new), epath.Path(target)
    if not (target.exists() and new.is_dir()):
        new.rename(target)
    elif not aside:
        _move_contents(new, target)
    elif not _exchange(new, target):
        try:
            target.rename(target.parent / f".replaced-{aside}")
        except PermissionError:  # Windows renames no folder in which a reader has a file open.
            new.rename(incoming := target.parent / f".incoming-{aside}")
            _move_contents(incoming, target)
        else:
            new.rename(target)


def finish_interrupted(leftover: epath.Path, target: epath.Path) -> None:
    """Undoes or completes what a killed `put_in_place` left beside the target."""
    if leftover.name.startswith(".replaced-") and not target.exists():
        leftover.rename(target)
    elif leftover.name.startswith(".incoming-") and target.exists():
        _move_contents(leftover, target)


def _move_contents(folder: epath.Path, target: epath.Path) -> None:
    for path in sorted(folder.iterdir(), key=lambda path: (path.name in _INDEXES, path.name)):
        # A user's folder that was carried over is there already.
        if not (path.is_dir() and (target / path.name).exists()):
            path.replace(target / path.name)


def _exchange(first: epath.Path, second: epath.Path) -> bool:
    """Swaps two folders in one step, where the system can; Python has no call for it."""
    if scheme(os.fspath(first)) or sys.platform != "linux":
        return False
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    working_directory, exchange = -100, 2
    paths = os.fsencode(first), os.fsencode(second)
    if rename is None:
        return False
    return rename(working_directory, paths[0], working_directory, paths[1], exchange) == 0
