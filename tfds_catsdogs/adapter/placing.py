"""Where each image lies in the model's input, found by sending a probe through the real steps."""

import functools

import numpy as np

from tfds_catsdogs.adapter.pipeline import Pipeline
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.model.samples import Size

_TRIALS = 16
_PROBES_AT_ONCE = 32


def _random_moves() -> DatasetError:
    return DatasetError(
        "This dataset moves its images at random, so boxes and masks cannot be put back. Read it "
        "without augmentation, as like= does."
    )


def _no_others(draws: Draws) -> Batch:
    raise _random_moves()


class Placing:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._sizes = pipeline.decoded.sizes()
        self._for_size = functools.lru_cache(maxsize=1024)(self._all_patches)
        tried = self._probed(self._size(0), np.zeros(_TRIALS, np.int64))
        if not np.allclose(tried, tried[0], atol=1e-4, equal_nan=True):
            raise _random_moves()

    def to_image(self, row: int, count: int) -> np.ndarray:
        """For each of its patches, the matrix from fractions of the input to those of the image.

        It is NaN for a patch that shows only padding.
        """
        return self._for_size(self._size(row), count)

    def _size(self, row: int) -> Size:
        return int(self._sizes[row][0]), int(self._sizes[row][1])

    def _all_patches(self, size: Size, count: int) -> np.ndarray:
        parts = np.array_split(np.arange(count), -(-count // _PROBES_AT_ONCE))
        return np.concatenate([self._probed(size, patches) for patches in parts])

    def _probed(self, size: Size, patches: np.ndarray) -> np.ndarray:
        decoded, count = self._pipeline.decoded, len(patches)
        whole = np.array([[0.0, 0.0, 1.0, 1.0]])
        probes = objects.joined([objects.made(n, np.zeros(1), whole) for n in range(count)])
        if decoded.size:
            probes = decoded.reading.resize(decoded.size).moved(probes, [size] * count)
            images = np.zeros((count, *decoded.size, decoded.reading.channels), np.uint8)
            batch = Batch(images)
        else:
            batch = Batch([np.zeros((*size, decoded.reading.channels), np.uint8)] * count)
        batch.objects, batch.patches, batch.is_probe = probes, patches, True
        draws = Draws.at(0, np.arange(count))
        batch.others = _no_others
        for step in self._pipeline.loader.steps:
            step(batch, draws)
        matrices = np.full((count, 3, 3), np.nan)
        found = batch.objects
        matrices[found["owner"]] = np.linalg.inv(objects.onto_corners(found["outline"]))
        return matrices
