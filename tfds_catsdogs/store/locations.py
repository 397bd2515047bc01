"""Where datasets are stored."""

import os

import tensorflow_datasets as tfds

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.model.options import Path


def data_root(data_dir: Path | None) -> str:
    """The data directory, refused at once if TFDS's writer could not write there."""
    root = os.fspath(data_dir or tfds.core.constants.get_default_data_dir())
    if scheme(root) not in (None, "gs"):
        raise DatasetError(
            f"data_dir={root!r} cannot be used: TensorFlow's writer supports only local paths "
            "and gs://. Build into a local or mounted folder, then copy it there."
        )
    return root if scheme(root) else os.path.abspath(os.path.expanduser(root))
