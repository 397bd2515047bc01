"""Keeps TensorFlow and JAX out of forked processes, where they would hang."""

import os

from tfds_catsdogs.base.errors import DatasetError

_used_by: set[int] = set()


def require_unforked(name: str) -> None:
    """Call it before each use. The first is in the process that makes the dataset."""
    if _used_by - {os.getpid()}:
        raise DatasetError(
            f"augment: {name} is run by Keras or TensorFlow, which hang in a forked process. Start "
            "the workers with multiprocessing_context='spawn', or use per_example, Albumentations "
            "or a Keras layer that is fused."
        )
    _used_by.add(os.getpid())
