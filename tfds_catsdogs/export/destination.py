"""An export appears whole or not at all, and overwrites nothing."""

import contextlib
import os
import pathlib
import shutil
import uuid
from collections.abc import Iterator

from tfds_catsdogs.base.errors import DatasetError


def require_free(target: pathlib.Path) -> None:
    if os.path.lexists(target) and (not target.is_dir() or any(target.iterdir())):
        raise DatasetError(f"{target} already exists, and is never overwritten. Choose a new path.")


@contextlib.contextmanager
def staged(target: pathlib.Path) -> Iterator[pathlib.Path]:
    """A path to write to, which becomes `target` only when it is complete."""
    require_free(target)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = target.parent / f".exporting-{uuid.uuid4().hex[:8]}"
    staging.mkdir()
    try:
        yield staging / "new"
        require_free(target)
        if target.is_dir() and (staging / "new").is_dir():
            for child in (staging / "new").iterdir():
                child.rename(target / child.name)
        else:
            (staging / "new").rename(target)
    finally:
        shutil.rmtree(staging)
