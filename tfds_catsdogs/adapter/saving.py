"""`save_preprocessing`."""

import pathlib

from tfds_catsdogs.adapter import preprocessing_file
from tfds_catsdogs.adapter.described import Lender
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.model.options import Path


def save_preprocessing(dataset: object, path: Path) -> pathlib.Path:
    """Writes all that a model depends on in its input to a JSON file, which `like=` takes.

    That is the size, fit, colours, normalisation, patches, the build's conversions, the task and
    the class names. Augmentation is left out, and a function of your own is refused by name.

    Args:
      dataset: What `keras_dataset`, `numpy_batches` or `data_source` returned for training.
      path: The file. It replaces an earlier one of its kind, and no other.

    Example:
      >>> train = numpy_batches("pets/", image_size=(64, 64), normalize="unit")
      >>> saved = save_preprocessing(train, "input.json")
      >>> numpy_batches("pets/", labels=None, like="input.json").class_names
      ['cat', 'dog']
    """
    if not isinstance(dataset, Lender):
        raise DatasetError(
            "save_preprocessing takes what keras_dataset, numpy_batches or data_source returned, "
            f"before any map(), and not a {type(dataset).__name__}."
        )
    return preprocessing_file.write(dataset._pipeline.preprocessing, path)
