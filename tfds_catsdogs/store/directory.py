"""One build's place in a data directory, and how a new build replaces it whole.

<data_dir>/<builder>/<config>/1.0.0/             plain TFDS; safe to share
                              .origin-<id>.json  the source and its fingerprints; stays here
                              .building-<id>/    a build in progress
                              .pixel-cache/      the adapter's disk caches
"""

import contextlib
import json
import os
import re
import time
import uuid
from collections.abc import Iterator
from typing import Any, cast

import filelock
from etils import epath

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import file_digest, scheme, size_of
from tfds_catsdogs.base.ledger import FileOutcomes
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.model.config import DEFAULT_CONFIG
from tfds_catsdogs.model.manifest import MANIFEST_KEY, Manifest
from tfds_catsdogs.model.origin import Origin
from tfds_catsdogs.store.caches import CACHE_FOLDER, remove_caches
from tfds_catsdogs.store.staging import discard, finish_interrupted, put_in_place, staging_folder

VERSION = "1.0.0"
VERSION_PATTERN = re.compile(r"(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)")
INFO_FILE = "dataset_info.json"
LEDGER_FILE = "files.json"
PICTURES_FILE = "pictures.json"
EXAMPLES_FILE = "examples.json"

_LEFTOVER = re.compile(
    r"\.(building|replaced|incoming)-[0-9a-f]{12}|\.origin-[0-9a-f]{12}\.json(\..+)?"
)
_SHARD = re.compile(r"\w+-\w+-([0-9a-f]{12})\.\w+-\d+-of-\d+")
_SIDE_FILE = re.compile(
    r"(dataset_info|features|metadata|files|pictures|examples)\.json|"
    r"(label|labels|objects-label|segmentation_mask)\.labels\.txt"
)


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


def read_manifest(folder: epath.Path) -> Manifest | None:
    """What this package recorded about the dataset in a version folder; None if it is damaged."""
    try:
        stored = (read_json(folder / "metadata.json") or {})[MANIFEST_KEY]
        return Manifest.from_json(stored, os.fspath(folder))
    except (KeyError, TypeError):
        return None


def read_outcomes(folder: epath.Path) -> FileOutcomes:
    """What became of the source's files."""
    outcomes = read_json(folder / LEDGER_FILE)
    if outcomes is None:
        raise DatasetError(f"{folder / LEDGER_FILE} is missing or damaged. Build again.")
    return cast(FileOutcomes, outcomes)


class Directory:
    """One version in a config's folder. Only a user's own builder has more than one."""

    def __init__(self, config_dir: epath.PathLike, version: str = VERSION) -> None:
        self.folder = epath.Path(config_dir)
        self.current = self.folder / version
        self.root = os.fspath(self.folder.parent.parent)
        """The data directory."""
        self.name = f"{self.folder.parent.name}/{self.folder.name}"
        if version != VERSION:
            self.name += f":{version}"

    def beside(self, config: str) -> "Directory":
        return Directory(self.folder.parent / config, self.current.name)

    def manifest(self) -> Manifest | None:
        return read_manifest(self.current)

    def is_whole(self) -> bool:
        manifest = self.manifest()
        return (
            manifest is not None
            and all(
                (self.current / name).exists() and size_of(self.current / name) == size
                for name, size in manifest.files.items()
            )
            and (self.current / INFO_FILE).exists()
            # They are small, and damage to them would rename classes without a sign.
            and all(
                file_digest(self.current / name) == digest
                for name, digest in manifest.checksums.items()
                if name.endswith((".labels.txt", "features.json"))
            )
        )

    def _origin_path(self, build_id: str) -> epath.Path:
        return self.folder / f".origin-{build_id}.json"

    def build_id(self) -> str | None:
        manifest = self.manifest()
        return manifest.build_id if manifest else None

    def origin(self) -> Origin | None:
        build_id = self.build_id()
        stored = read_json(self._origin_path(build_id)) if build_id else None
        try:
            return Origin.from_json(stored) if stored else None
        except (KeyError, TypeError):  # Damaged, so the build counts as stale.
            return None

    def age(self) -> float:
        """Seconds since it was built; 0 in an object store."""
        path = os.fspath(self.current / INFO_FILE)
        return 0 if scheme(path) else time.time() - os.path.getmtime(path)

    def write_origin(self, build_id: str, origin: Origin) -> None:
        write_atomically(self._origin_path(build_id), json.dumps(origin.to_json(), indent=1))

    def holds_users_data(self) -> bool:
        origin = self.origin()
        return self.manifest() is not None and not (origin and origin.request.is_sample)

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
        build_id = self.build_id()
        others = (d.build_id() for d in _versions_in(self.folder) if d.current != self.current)
        origins = {self._origin_path(one).name for one in (build_id, *others) if one}
        found = [
            p
            for p in self.folder.iterdir()
            if _LEFTOVER.fullmatch(p.name) and p.name not in origins
        ]
        # The shards of a replaced build that a reader had open, on Windows.
        for path in self.current.iterdir() if build_id else ():
            if (shard := _SHARD.fullmatch(path.name)) and shard[1] != build_id:
                found.append(path)
        return found

    def recover(self) -> None:
        """Finishes with what a killed build left. Call it with the lock held."""
        for path in self.leftovers():
            finish_interrupted(path, self.current)
        for path in self.leftovers():
            with contextlib.suppress(PermissionError):  # A reader has it open, on Windows.
                discard(path)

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
        try:
            with staging_folder(self.folder / f".building-{build_id}") as folder:
                yield build_id, folder
        finally:
            with contextlib.suppress(OSError):
                self.recover()
                os.rmdir(self.folder)  # Succeeds only after a first build has failed.

    def commit(self, build_id: str, staged: epath.Path, origin: Origin) -> None:
        self.write_origin(build_id, origin)
        self._name_default()
        if self.current.exists():
            self._carry_over_users_files(staged)
        put_in_place(staged, self.current, aside=build_id)
        remove_caches(self.folder / CACHE_FOLDER)

    def _carry_over_users_files(self, staged: epath.Path) -> None:
        """Linked rather than moved, so that a kill at any moment loses none."""
        manifest = self.manifest()
        for path in self.current.iterdir():
            is_ours = path.name in manifest.files if manifest else path.name == "LICENSE"
            if is_ours or _SHARD.fullmatch(path.name) or _SIDE_FILE.fullmatch(path.name):
                continue
            target = staged / path.name
            while target.exists():
                target = staged / f"{target.name}.yours"
            _link_or_copy(path, target)

    def _name_default(self) -> None:
        """Tells stock TFDS what the bare name means: the `manual_dir` build, else the newest."""
        declared = self.beside(DEFAULT_CONFIG)
        name = DEFAULT_CONFIG if declared.holds_users_data() else self.folder.name
        path = self.folder.parent / ".config" / "metadata.json"
        write_atomically(path, json.dumps({"default_config_name": name}))

    def remove(self) -> None:
        """Deletes the files that the build wrote, and the folders that this empties."""
        with self.locked():
            self.recover()
            manifest = self.manifest()
            for name in [
                INFO_FILE,
                *(manifest.files if manifest else ()),
                "metadata.json",
            ]:
                (self.current / os.path.basename(name)).unlink(missing_ok=True)
            remove_caches(self.folder / CACHE_FOLDER)
            self.recover()
            for folder in (self.current, self.folder):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)
            for other in directories_in(self.root):
                if other.folder.parent == self.folder.parent and other.manifest():
                    other._name_default()


def _versions_in(config_dir: epath.Path) -> list[Directory]:
    found = (path.name for path in config_dir.iterdir() if VERSION_PATTERN.fullmatch(path.name))
    return [Directory(config_dir, version) for version in found]


def directories_in(data_dir: epath.PathLike) -> list[Directory]:
    """Every config folder of ours in a data directory, finished or not."""
    root = epath.Path(data_dir)
    builders = (
        [path for path in root.iterdir() if (path / ".config").is_dir()] if root.is_dir() else []
    )
    configs = [path for builder in builders for path in builder.iterdir() if path.is_dir()]
    found = [one for path in configs for one in _versions_in(path) or [Directory(path)]]
    return sorted((s for s in found if s.manifest() or s.leftovers()), key=lambda s: s.name)


def _link_or_copy(path: epath.Path, target: epath.Path) -> None:
    if os.path.islink(path):
        os.symlink(os.readlink(path), target)
    elif path.is_dir():
        target.mkdir()
        for child in path.iterdir():
            _link_or_copy(child, target / child.name)
    else:
        try:
            os.link(path, target)
        except OSError:  # The file system has no hard links.
            path.copy(target)
