"""An export appears whole or not at all, and overwrites nothing."""

import contextlib
import os
import pathlib
import re
import uuid
from collections.abc import Iterator

import filelock
from etils import epath

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import user_cache_folder, write_errors
from tfds_catsdogs.source.own_output import EXPORT_MARK
from tfds_catsdogs.store.staging import discard, put_in_place, staging_folder

_STAGING = re.compile(r"\.exporting-[0-9a-f]{8}")


def require_free(target: pathlib.Path) -> None:
    if os.path.lexists(target) and (not target.is_dir() or any(target.iterdir())):
        raise DatasetError(f"{target} already exists, and is never overwritten. Choose a new path.")


@contextlib.contextmanager
def staged(target: pathlib.Path) -> Iterator[pathlib.Path]:
    """A path to write to, which becomes `target` only when it is complete."""
    require_free(target)
    target = target.resolve()
    remedy = "Nothing was exported. Free some space, or choose another path."
    with write_errors(f"{target} could not be written", remedy):
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(target.parent)
        with _staging(target.parent) as staging:
            made = staging / "new"
            yield made
            require_free(target)
            if made.is_dir():
                (made / EXPORT_MARK).mkdir()
            put_in_place(made, target)


@contextlib.contextmanager
def _staging(parent: pathlib.Path) -> Iterator[pathlib.Path]:
    """A hidden folder. Its lock tells others that it is in use, and its note where it lies."""
    staging = parent / f".exporting-{uuid.uuid4().hex[:8]}"
    note = pathlib.Path(user_cache_folder(), f"{staging.name[1:]}.note")
    with contextlib.suppress(OSError):  # Then only the next export to this folder would clear it.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(os.fsencode(staging))
    try:
        with filelock.FileLock(f"{staging}.lock"), staging_folder(staging):
            yield staging
    finally:
        _clear(staging)


def _clear(staging: pathlib.Path) -> None:
    """Unless an export is still writing there."""
    lock = pathlib.Path(f"{staging}.lock")
    with contextlib.suppress(OSError):  # Also the lock's own Timeout.
        if staging.parent.exists():
            with filelock.FileLock(lock, blocking=False):
                discard(epath.Path(staging))
            lock.unlink(missing_ok=True)
        pathlib.Path(user_cache_folder(), f"{staging.name[1:]}.note").unlink(missing_ok=True)


def _clear_abandoned(parent: pathlib.Path) -> None:
    for path in parent.glob(".exporting-*"):
        if _STAGING.fullmatch(name := path.name.removesuffix(".lock")):
            _clear(parent / name)


def clear_killed_exports() -> None:
    for note in pathlib.Path(user_cache_folder()).glob("exporting-*.note"):
        staging = pathlib.Path(os.fsdecode(note.read_bytes()))
        if _STAGING.fullmatch(staging.name):
            _clear(staging)
