"""Turns image folders, annotation files and TFRecords into TensorFlow Datasets (TFDS) datasets.

Start with `prepare`, which builds a dataset. Read it with `keras_dataset`, `data_source` (for
PyTorch) or `to_numpy`. Check it with `report`, and score a model on it with `evaluate`.

Importing this package registers `catsdogs_local` and `tfrecord_local`, without loading TensorFlow.
To silence its notices, warnings and progress bars:

    logging.getLogger("tfds_catsdogs").setLevel(logging.ERROR)
"""

from tfds_catsdogs.adapter.arrays import load_data, to_numpy
from tfds_catsdogs.adapter.folds import folds
from tfds_catsdogs.adapter.keras_front import keras_dataset
from tfds_catsdogs.adapter.numpy_front import numpy_batches
from tfds_catsdogs.adapter.random_access import data_source
from tfds_catsdogs.adapter.saving import save_preprocessing
from tfds_catsdogs.adapter.weights import class_weights
from tfds_catsdogs.augment.numpy_function import per_example
from tfds_catsdogs.base.errors import DatasetError, LeakWarning
from tfds_catsdogs.build.rows_builder import Builder
from tfds_catsdogs.catalog.publishing import publish
from tfds_catsdogs.catalog.registering import register_catalog
from tfds_catsdogs.comparing import diff
from tfds_catsdogs.export.exporting import export
from tfds_catsdogs.preparing import prepare
from tfds_catsdogs.reporting.findings import report
from tfds_catsdogs.reporting.scores import evaluate
from tfds_catsdogs.reporting.showing import show
from tfds_catsdogs.scoring.predicting import predict

__all__ = [
    "Builder",
    "DatasetError",
    "LeakWarning",
    "class_weights",
    "data_source",
    "diff",
    "evaluate",
    "export",
    "folds",
    "keras_dataset",
    "load_data",
    "numpy_batches",
    "per_example",
    "predict",
    "prepare",
    "publish",
    "register_catalog",
    "report",
    "save_preprocessing",
    "show",
    "to_numpy",
]
