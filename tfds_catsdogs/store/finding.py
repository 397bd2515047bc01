"""Finds a built dataset from its folder or its name."""

import os
import re

import tensorflow_datasets as tfds

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.tfds_private import is_catalog_namespace
from tfds_catsdogs.model.manifest import MANIFEST_KEY
from tfds_catsdogs.store.directory import INFO_FILE, LEDGER_FILE, VERSION_PATTERN, read_manifest

NAME = re.compile(r"([\w-]+:)?([A-Za-z]\w*)(/[\w+.-]+)?(:[\d*]+\.[\d*]+\.[\d*]+)?")


def versions_of(folder: os.PathLike[str]) -> list[str]:
    """Oldest first."""
    inside = os.scandir(folder) if os.path.isdir(folder) else ()
    found = [p.name for p in inside if p.is_dir() and VERSION_PATTERN.fullmatch(p.name)]
    return sorted(found, key=lambda version: [int(part) for part in version.split(".")])


def version_folder(path: str | os.PathLike[str]) -> str | None:
    """The path if it is one of our datasets, or the newest version in it."""
    newest = [os.path.join(path, version) for version in versions_of(tfds.core.Path(path))[-1:]]
    # Without our ledger it is somebody else's TFDS dataset, and so a source of records.
    for folder in (os.fspath(path), *newest):
        if all(os.path.isfile(os.path.join(folder, f)) for f in (INFO_FILE, LEDGER_FILE)):
            return folder
    return None


def by_name(name: str, root: str) -> tfds.core.DatasetBuilder | None:
    """As it is stored, in the data directory or in a registered catalog."""
    parts = NAME.fullmatch(name)
    if not parts or not (parts[1] or tfds.core.Path(root, parts[2]).is_dir()):
        return None
    try:
        if parts[1] and is_catalog_namespace(parts[1].removesuffix(":")):
            return tfds.builder(name, data_dir=root)
        if parts[1]:
            return tfds.builder(name)
        return tfds.core.read_only_builder.builder_from_files(name, data_dir=root)
    except tfds.core.DatasetNotFoundError:
        return None


def folder_of(dataset: object, root: str) -> object:
    """What `based_on` keeps of a builder, name or path. What is not found stays as it is."""
    if isinstance(dataset, tfds.core.DatasetBuilder):
        stored = read_manifest(dataset.data_path)
        held = (dataset.info.metadata or {}).get(MANIFEST_KEY)
        if stored and held and held["build_id"] != stored.build_id:
            raise DatasetError(
                f"based_on: {dataset.info.full_name} was rebuilt after this builder opened it, so "
                "its splits are gone. Publish a version to keep it, and pass that."
            )
        return os.fspath(dataset.data_path)
    if not isinstance(dataset, str | os.PathLike):
        return dataset
    if os.path.exists(path := os.path.expanduser(dataset)):
        return version_folder(path) or dataset
    named = by_name(dataset, root) if isinstance(dataset, str) else None
    return os.fspath(named.data_path) if named else dataset
