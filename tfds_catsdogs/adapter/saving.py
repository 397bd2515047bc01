"""`save_preprocessing`."""

import pathlib

from tfds_catsdogs.adapter import preprocessing_file
from tfds_catsdogs.adapter.described import Lender
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.model.options import Path


def save_preprocessing(dataset: object, path: Path) -> pathlib.Path:
    """Saves how a model's input images are prepared, so that you can repeat it at inference.

    Keep the JSON file beside the model, and pass it as `like=` to `predict`, `evaluate` or
    `keras_dataset`. It records the image size, cropping or padding, colour mode, normalisation,
    patch size, any conversions made by the build, the task and the class names. It does not record
    augmentation.

    Args:
      dataset: The training dataset, as `keras_dataset`, `numpy_batches` or `data_source` returned
        it.
      path: The file to write. An existing file is replaced only if this function wrote it.

    Returns:
      The path of the file.

    Raises:
      DatasetError: If the preprocessing includes a function of your own, which cannot be saved.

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
