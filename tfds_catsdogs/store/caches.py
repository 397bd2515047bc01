"""Where the adapter's disk caches lie, and how they are removed."""

import contextlib
import os
import re

import filelock
from etils import epath

CACHE_FOLDER = ".pixel-cache"


def remove_caches(folder: epath.PathLike) -> int:
    """Deletes the adapter's cache files in a folder, and returns their bytes."""
    freed = 0
    if os.path.isdir(folder):
        for entry in list(os.scandir(folder)):
            if re.fullmatch(r"[0-9a-f]{32}\.pixels(\.partial)?", entry.name):
                with contextlib.suppress(OSError):
                    size = entry.stat().st_size
                    os.unlink(entry.path)
                    freed += size
            elif re.fullmatch(r"[0-9a-f]{32}\.pixels\.lock", entry.name):
                with contextlib.suppress(OSError), filelock.FileLock(entry.path, blocking=False):
                    os.unlink(entry.path)
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    return freed
