"""Gives a catalog a TFDS namespace."""

import functools
import os
import re
from typing import Any

import tensorflow_datasets as tfds

from tfds_catsdogs.base import tfds_private
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.downloads import download_cache
from tfds_catsdogs.downloads.addresses import checked_address, is_downloaded
from tfds_catsdogs.downloads.downloading import download
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.store.locations import data_root


def register_catalog(namespace: str, catalog: Path) -> None:
    """Lets `tfds.load("<namespace>:<name>")` load the datasets of a catalog.

    The registration lasts until the process ends. If the catalog is remote, each version is
    downloaded into the TFDS data directory on first use, and its checksums are verified. Later
    loads work offline.

    Args:
      namespace: The prefix to use in dataset names, such as `"myteam"`.
      catalog: A folder that `publish` wrote, or its URL on a web server or in an object store, such
        as `"https://example.org/datasets/"` or `"s3://bucket/datasets"`.

    Example:
      >>> entry = publish("pets/", "pets", "team-datasets/")
      >>> register_catalog("myteam", "team-datasets/")
      >>> train = tfds.load("myteam:pets", split="train")
    """
    if not re.fullmatch(r"[\w-]+", namespace) or namespace == "huggingface":
        raise DatasetError(
            f"The namespace {namespace!r} is not valid. Use a word such as 'myteam'."
        )
    if is_downloaded(os.fspath(catalog)):
        address = checked_address(os.fspath(catalog))
        # TFDS lists every namespace for its error messages, so only the downloads are listed.
        listed = os.fspath(download_cache.folder_for(address, data_root(None)))
        tfds_private.add_namespace(namespace, listed, functools.partial(_open_download, address))
        return
    folder = tfds.core.Path(catalog).expanduser()
    if not folder.is_dir():
        raise DatasetError(
            f"The catalog {folder} does not exist. Give its directory, or its address as a string."
        )
    listed = os.fspath(folder.resolve())
    tfds_private.add_namespace(namespace, listed, functools.partial(_open_in_place, listed))


def _open_in_place(
    folder: str, name: str, data_dir: Path | None = None, **options: Any
) -> tfds.core.DatasetBuilder:
    """`data_dir` is where downloads go, so a call that gives it works for any kind of catalog."""
    return tfds.core.read_only_builder.builder_from_files(name, data_dir=folder, **options)


def _open_download(
    address: str,
    name: str,
    data_dir: Path | None = None,
    version: str | tfds.core.Version | None = None,
    file_format: str | None = None,
    **others: Any,
) -> tfds.core.DatasetBuilder:
    if given := [key for key, value in others.items() if value is not None]:
        raise DatasetError(
            f"{name} in {address} is built already, so it takes no {some(given)}. Give only its "
            f"name and a version, as in '{name}:1.0.0'."
        )
    folder = download(address, name, str(version) if version else None, data_root(data_dir))
    return tfds.builder_from_directory(folder, file_format=file_format)
