"""Roboflow exports as TFDS datasets. Importing this package registers `roboflow_local`."""

from tfds_catsdogs import (
    Builder,
    DatasetError,
    LeakWarning,
    class_weights,
    data_source,
    diff,
    export,
    folds,
    keras_dataset,
    load_data,
    numpy_batches,
    per_example,
    prepare,
    publish,
    register_catalog,
    report,
    show,
    to_numpy,
)
from tfds_roboflow import tfds_roboflow_dataset_builder as _builder  # noqa: F401

__all__ = [
    "Builder",
    "DatasetError",
    "LeakWarning",
    "class_weights",
    "data_source",
    "diff",
    "export",
    "folds",
    "keras_dataset",
    "load_data",
    "numpy_batches",
    "per_example",
    "prepare",
    "publish",
    "register_catalog",
    "report",
    "show",
    "to_numpy",
]
