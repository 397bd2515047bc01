"""Class folders and hand-written TFRecords as TFDS datasets, with a Keras and NumPy adapter.

Importing this package registers `catsdogs_local` and `tfrecord_local`.
"""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from tfds_catsdogs.core.errors import DatasetError

if TYPE_CHECKING:
    from tfds_catsdogs._api import (
        class_weights,
        keras_dataset,
        load_data,
        numpy_batches,
        prepare,
        publish,
        register_catalog,
        report,
        to_numpy,
    )

__all__ = [
    "DatasetError",
    "class_weights",
    "keras_dataset",
    "load_data",
    "numpy_batches",
    "prepare",
    "publish",
    "register_catalog",
    "report",
    "to_numpy",
]


def _load() -> None:
    api = importlib.import_module("tfds_catsdogs._api")
    globals().update({name: getattr(api, name) for name in __all__ if name != "DatasetError"})


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _load()
    return globals()[name]


# Importing TFDS takes most of a second, which the command's `--help` should not wait for.
if not os.path.basename("".join(getattr(sys, "argv", [])[:1])).startswith("tfds-catsdogs"):
    _load()
