"""Lets the address of a catalog's version stand wherever its folder may."""

import os
from typing import TypeVar

from tfds_catsdogs.downloads import download_cache
from tfds_catsdogs.downloads.addresses import checked_address, is_downloaded, is_web
from tfds_catsdogs.downloads.downloading import download
from tfds_catsdogs.downloads.remotes import DATASET_NAME, TransferError, remote_at
from tfds_catsdogs.store.directory import VERSION_PATTERN

T = TypeVar("T")


def local_copy(dataset: T, root: str) -> T | str:
    """The folder of the downloaded version. Anything else, such as a source, stays as it is."""
    place = str(dataset) if isinstance(dataset, str | os.PathLike) else ""
    if not is_downloaded(place):
        return dataset
    place = place.removesuffix("/index.html").rstrip("/")
    catalog, name, version = place.rsplit("/", 2) if place.count("/") > 3 else ("", "", "")
    if not (DATASET_NAME.fullmatch(name) and VERSION_PATTERN.fullmatch(version)):
        return dataset
    address = checked_address(catalog)
    is_held = download_cache.is_complete(download_cache.folder_for(address, root) / name / version)
    if is_held or is_web(address) or _is_published(address, name, version):
        return os.fspath(download(address, name, version, root))
    return dataset


def _is_published(address: str, name: str, version: str) -> bool:
    """In a store, such a folder may also be a source of records."""
    try:
        return version in remote_at(address).versions(name)
    except TransferError:
        return False
