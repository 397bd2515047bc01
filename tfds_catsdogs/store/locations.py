"""Where datasets are stored, which is never part of a source."""

import os

import tensorflow_datasets as tfds

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.model.options import Path
from tfds_catsdogs.model.samples import Source
from tfds_catsdogs.source.listing import Listing, list_source

_OWN_FOLDERS = ("catsdogs_local", "roboflow_local", "tfrecord_local", "downloads")


def data_root(data_dir: Path | None) -> str:
    """The data directory, refused at once if TFDS's writer could not write there."""
    root = os.fspath(data_dir or tfds.core.constants.get_default_data_dir())
    if scheme(root) not in (None, "gs"):
        raise DatasetError(
            f"data_dir={root!r} cannot be used: TensorFlow's writer supports only local paths "
            "and gs://. Build into a local or mounted folder, then copy it there."
        )
    return root if scheme(root) else os.path.abspath(os.path.expanduser(root))


def list_without_output(source: Source, root: str) -> Listing:
    """A data directory inside the source must not count as part of it."""
    return list_source(source, exclude=[root, *(os.path.join(root, name) for name in _OWN_FOLDERS)])
