"""The public functions. Importing this module registers the builders, without TensorFlow."""

from tfds_catsdogs.adapter.arrays import load_data, numpy_batches, to_numpy
from tfds_catsdogs.adapter.batches import class_weights, keras_dataset
from tfds_catsdogs.catalog.publishing import publish, register_catalog
from tfds_catsdogs.preparing import prepare
from tfds_catsdogs.reporting.findings import report

__all__ = [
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
