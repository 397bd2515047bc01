"""OpenCV, imported on first use."""

import functools
import importlib
import os
import threading
from typing import Any

from tfds_catsdogs.base.errors import DatasetError


@functools.cache
def load() -> Any:
    """All of its builds install into one folder, so removing one of them breaks the others."""
    try:
        module = importlib.import_module("cv2")
        module.warpAffine  # noqa: B018 - what an uninstall leaves behind imports, but is empty
    except (ImportError, AttributeError) as error:
        raise DatasetError(
            f"OpenCV cannot be imported ({error}). Run `pip install --force-reinstall --no-deps "
            "opencv-python-headless`, or the same for the build of it that you use."
        ) from error
    return module


class _OneThread:
    """For callers that fill the cores themselves, where OpenCV's own threads only get in the way.

    The setting is global, so the user's own returns as soon as the last caller leaves.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._callers, self._usual = threading.Lock(), 0, 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._usual = load().getNumThreads()
                if self._usual > 1:
                    load().setNumThreads(0)
            self._callers += 1

    def __exit__(self, *details: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers and self._usual > 1:
                load().setNumThreads(self._usual)


one_thread = _OneThread()
if hasattr(os, "register_at_fork"):  # Another thread may hold the lock as the process forks.
    os.register_at_fork(after_in_child=one_thread.reset)
