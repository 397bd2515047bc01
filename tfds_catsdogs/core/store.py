"""One build's place in a data directory, and how a new build replaces it whole.

<data_dir>/<builder>/<config>/1.0.0/             plain TFDS; safe to share
                              .origin-<id>.json  the source and its fingerprints; stays here
                              .building-<id>/    a build in progress
                              .pixel-cache/      the adapter's disk caches
"""

import contextlib
import ctypes
import json
import os
import re
import sys
import uuid
from collections.abc import Iterator
from typing import Any

import filelock
from etils import epath

from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.files import scheme
from tfds_catsdogs.core.messages import notice
from tfds_catsdogs.core.options import DEFAULT_CONFIG

VERSION = "1.0.0"
FORMAT = 1
"""The version of what is stored beside the shards."""
MANIFEST_KEY = "tfds_catsdogs"
LEDGER_FILE = "files.json"
CACHE_FOLDER = ".pixel-cache"

_LEFTOVER = re.compile(r"\.(building|replaced)-[0-9a-f]{12}|\.origin-[0-9a-f]{12}\.json(\..+)?")


def read_json(path: epath.Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_text()) if path.exists() else None
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def write_atomically(path: epath.Path, text: str) -> None:
    partial = path.parent / f"{path.name}.{uuid.uuid4().hex[:8]}"
    partial.write_text(text)
    partial.replace(path)


def read_manifest(folder: epath.Path) -> dict[str, Any] | None:
    """What this package recorded about the dataset in a version folder."""
    manifest = (read_json(folder / "metadata.json") or {}).get(MANIFEST_KEY)
    if manifest and manifest["format"] > FORMAT:
        raise DatasetError(f"{folder} was built by a newer tfds-catsdogs. Upgrade to open it.")
    return manifest


class Store:
    def __init__(self, config_dir: epath.PathLike) -> None:
        self.folder = epath.Path(config_dir)
        self.current = self.folder / VERSION
        self.name = f"{self.folder.parent.name}/{self.folder.name}"

    def manifest(self) -> dict[str, Any] | None:
        return read_manifest(self.current)

    def is_whole(self) -> bool:
        manifest = self.manifest()
        return (
            manifest is not None
            and all(
                (self.current / name).exists() and (self.current / name).stat().length == size
                for name, size in manifest["files"].items()
            )
            and (self.current / "dataset_info.json").exists()
        )

    def _origin_path(self, build_id: str) -> epath.Path:
        return self.folder / f".origin-{build_id}.json"

    def origin(self) -> dict[str, Any] | None:
        manifest = self.manifest()
        return read_json(self._origin_path(manifest["build_id"])) if manifest else None

    def write_origin(self, build_id: str, origin: dict[str, Any]) -> None:
        write_atomically(self._origin_path(build_id), json.dumps(origin, indent=1))

    def holds_users_data(self) -> bool:
        return self.manifest() is not None and not (self.origin() or {}).get("is_sample")

    @contextlib.contextmanager
    def locked(self, *, wait: bool = True) -> Iterator[bool]:
        """Excludes other builders, and says whether it had to wait. A killed one frees the lock."""
        locks = self.folder.parent / ".config"
        locks.mkdir(parents=True, exist_ok=True)
        if scheme(os.fspath(locks)):
            yield False  # Object stores have no locks.
            return
        lock = filelock.FileLock(os.fspath(locks / f"{self.folder.name}.lock"))
        waited = False
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            if not wait:
                raise
            notice(f"Waiting for another process that is building {self.name}.")
            lock.acquire()
            waited = True
        try:
            yield waited
        finally:
            lock.release()

    def leftovers(self) -> list[epath.Path]:
        if not self.folder.exists():
            return []
        manifest = self.manifest()
        origin = manifest and self._origin_path(manifest["build_id"]).name
        return [
            p for p in self.folder.iterdir() if _LEFTOVER.fullmatch(p.name) and p.name != origin
        ]

    def recover(self) -> None:
        """Finishes with what a killed build left. Call it with the lock held."""
        for path in self.leftovers():
            if path.name.startswith(".replaced") and not self.current.exists():
                path.rename(self.current)
        for path in self.leftovers():
            path.rmtree() if path.is_dir() else path.unlink()

    def recover_if_idle(self) -> None:
        """A reader tidies up too, unless a build is running or the directory is read-only."""
        with contextlib.suppress(OSError):
            if self.leftovers():
                with self.locked(wait=False):
                    self.recover()

    @contextlib.contextmanager
    def staging(self) -> Iterator[tuple[str, epath.Path]]:
        """A build id and a folder to fill. Whatever is not committed is removed."""
        build_id = uuid.uuid4().hex[:12]
        folder = self.folder / f".building-{build_id}"
        folder.mkdir(parents=True)
        try:
            yield build_id, folder
        finally:
            with contextlib.suppress(OSError):
                self.recover()
                os.rmdir(self.folder)  # Succeeds only after a first build has failed.

    def commit(self, build_id: str, staged: epath.Path, origin: dict[str, Any]) -> None:
        self.write_origin(build_id, origin)
        self._name_default()
        if not self.current.exists():
            staged.rename(self.current)
        elif not _exchange(staged, self.current):
            self.current.rename(self.folder / f".replaced-{build_id}")
            staged.rename(self.current)
        remove_caches(self.folder / CACHE_FOLDER)

    def _name_default(self) -> None:
        """Tells stock TFDS what the bare name means: the `manual_dir` build, else the newest."""
        declared = Store(self.folder.parent / DEFAULT_CONFIG)
        name = DEFAULT_CONFIG if declared.holds_users_data() else self.folder.name
        path = self.folder.parent / ".config" / "metadata.json"
        write_atomically(path, json.dumps({"default_config_name": name}))

    def remove(self) -> None:
        """Deletes the files that the build wrote, and the folders that this empties."""
        with self.locked():
            self.recover()
            manifest = self.manifest() or {"files": {}}
            for name in ["dataset_info.json", *manifest["files"], "metadata.json"]:
                (self.current / os.path.basename(name)).unlink(missing_ok=True)
            remove_caches(self.folder / CACHE_FOLDER)
            self.recover()
            for folder in (self.current, self.folder):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)
            for other in stores_in(self.folder.parent.parent):
                if other.folder.parent == self.folder.parent and other.manifest():
                    other._name_default()


def user_cache_folder() -> str:
    """For the caches of catalog entries and of read-only data directories."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(home, "tfds-catsdogs")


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


def stores_in(data_dir: epath.PathLike) -> list[Store]:
    """Every config folder of ours in a data directory, finished or not."""
    root = epath.Path(data_dir)
    builders = (
        [path for path in root.iterdir() if (path / ".config").is_dir()] if root.is_dir() else []
    )
    stores = [Store(path) for builder in builders for path in builder.iterdir() if path.is_dir()]
    return sorted((s for s in stores if s.manifest() or s.leftovers()), key=lambda s: s.name)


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
