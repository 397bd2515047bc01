"""What `verify` is asked to check: catalog versions, builds or downloads."""

import os
import pathlib
import shlex

import tensorflow_datasets as tfds

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.base.messages import notice
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.downloads.download_cache import downloads_in
from tfds_catsdogs.store import checksums, cleaning, integrity
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import INFO_FILE, VERSION_PATTERN, Directory, directories_in
from tfds_catsdogs.store.finding import versions_of
from tfds_catsdogs.store.integrity import published_checksums


def problems_by_name(target: str | None, root: str) -> tuple[dict[str, list[str]], str]:
    """The problems of each dataset that `target` means, and the remedy for any."""
    downloaded = [one for one in downloads_in(root) if not target or one.is_meant_by(target)]
    is_a_download = bool(target and downloaded)
    versions = checksums.published_versions(pathlib.Path(target)) if target else []
    if versions and not is_a_download:
        found = {f"{v.parent.name} {v.name}": checksums.problems_in(v) for v in versions}
        return found, "Restore the damaged versions from another copy of the catalog."
    if target and os.path.isdir(target):  # It may be a data directory.
        downloaded += downloads_in(os.path.abspath(target))
    builds = [] if is_a_download else [d for d in _builds(target, root) if d.current.exists()]
    if not builds and not downloaded:
        if target and scheme(target):
            raise DatasetError(
                f"Nothing in {root} was built or downloaded from {target}. To check a dataset of "
                "a catalog at an address, run `tfds-catsdogs download CATALOG NAME`."
            )
        raise DatasetError(
            f"{target or root} holds no published dataset or build. Give a catalog, a data "
            "directory, a built dataset's name, or its source."
        )
    found = {directory.name: _problems_of(directory) for directory in builds}
    remedies = []
    if any(found.values()):
        remedies.append("Build the damaged datasets again, with --overwrite.")
    for one in downloaded:
        title = f"The download of {one.url}"
        found[title] = integrity.problems_in(one.folder, published_checksums(one.folder))
        if found[title]:
            dataset = f"{one.folder.parent.name}:{one.folder.name}"
            words = [one.address, dataset, "--data-dir", os.fspath(one.data_dir)]
            remedies.append(f"Run `tfds-catsdogs download {shlex.join(words)}`.")
    return found, "\n".join(remedies)


def _builds(target: str | None, root: str) -> list[Directory]:
    if target is None:
        return directories_in(root)
    path = pathlib.Path(os.path.abspath(target))
    for folder in (path, *(path / version for version in reversed(versions_of(path)))):
        if VERSION_PATTERN.fullmatch(folder.name) and (folder / INFO_FILE).exists():
            return [Directory(folder.parent, folder.name)]
    return directories_in(path) or cleaning.builds_matching(target, root)


def _problems_of(directory: Directory) -> list[str]:
    manifest = directory.manifest()
    if manifest is None:
        return [f"{directory.current / 'metadata.json'} is missing or damaged"]
    if problems := integrity.problems_in(directory.current, manifest.checksums):
        return problems
    try:
        stored = StoredDataset(tfds.builder_from_directory(directory.current))
    except DAMAGED_INFO as error:
        return [f"{directory.current / 'dataset_info.json'} cannot be read ({error})"]
    if not manifest.checksums:
        notice(
            f"{directory.name} has no checksums, so it was only read through. A rebuild adds them."
        )
    return stored.problems()
