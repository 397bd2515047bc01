"""Digests of what a build reads beside its source: the fixes, labels and baseline."""

import hashlib
import io
import os
from collections.abc import Sequence
from typing import cast

from etils import epath

from tfds_catsdogs.base.errors import SourceNotFoundError
from tfds_catsdogs.base.files import open_location
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.build.splits.baseline import Baseline
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.fixes import Fix, digest_of
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.model.origin import Request
from tfds_catsdogs.source import rows_file
from tfds_catsdogs.source.fixes_file import read_fixes
from tfds_catsdogs.store.directory import Directory, read_manifest


def current(config: BuildConfig, own: Directory) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    if config.fixes is not None:
        try:
            found["fixes"] = digest_of(read_fixes(config.fixes, Limits.of(config.limits)))
        except SourceNotFoundError:
            found["fixes"] = None
    if config.labels_file:
        found["labels"] = _digest_of_labels(config.labels_file)
    if config.based_on:
        manifest = read_manifest(folder := epath.Path(config.based_on))
        found["based_on"] = _identity(manifest, folder, own) if manifest else None
    return found


def _digest_of_labels(location: str) -> str | None:
    if rows_file.is_rows_file(location):
        return rows_file.digest_of(location)
    try:
        with open_location(location) as file:
            return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()
    except OSError:
        return None


def of_used(fixes: Sequence[Fix], baseline: Baseline | None, own: Directory) -> dict[str, str]:
    """Of what the build really read, which an edit since the first look cannot change."""
    base = baseline and _identity(baseline.stored.manifest, baseline.stored.folder, own)
    return {"fixes": digest_of(fixes), "based_on": base or ""}


def _identity(manifest: Manifest, folder: epath.Path, own: Directory) -> str:
    """A named config may be based on its own last build, which must not make it stale for ever."""
    return "itself" if os.fspath(folder) == os.fspath(own.current) else manifest.build_id


def mention_missing(request: Request, config: BuildConfig) -> None:
    for option in (option for option, found in request.inputs.items() if found is None):
        notice(
            f"{vars(config)[option]} is gone, so the last build with {option}= is used as it is."
        )
