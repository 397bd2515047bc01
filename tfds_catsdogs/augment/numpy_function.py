"""`per_example`."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

from tfds_catsdogs.augment.examples import Example, as_image, examples_of, gather
from tfds_catsdogs.augment.tensor_functions import name_of
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.loading.reading import Reading

Arrays = dict[str, np.ndarray]
ExampleFunction = Callable[[Arrays, np.random.Generator], Arrays]

_TARGET_KEYS = {"multi_hot": "labels", "float": "target"}


@dataclasses.dataclass(frozen=True)
class PerExample:
    function: ExampleFunction

    def __call__(self, example: Arrays, rng: np.random.Generator) -> Arrays:
        return self.function(example, rng)


def per_example(function: ExampleFunction) -> ExampleFunction:
    """Wraps a NumPy function of your own so that it can be a step of `augment`.

    The function receives one example as a dict of arrays. `image` is uint8, with the shape
    `(height, width, channels)`. The other keys depend on the task:

    - Classification has `label`, multi-label classification has a multi-hot `labels`, and
      regression has `target`.
    - Semantic segmentation has a `mask` of the shape `(height, width)`.
    - Tasks with objects have `boxes` in the dataset's `bounding_box_format`, `labels`, and any
      `masks`, `keypoints` and `corners`. They are not padded.

    A function that moves the image must move its boxes, masks and points too. It is called from
    several threads at once, so it must be thread-safe.

    Args:
      function: A function that takes `(example, rng)` and returns the example. `rng` is a
        `numpy.random.Generator`. Take all randomness from it, so that a run can be repeated and
        resumed exactly.

    Returns:
      A step to pass as `augment`, alone or in a list.

    Example:
      >>> def noisy(example, rng):
      ...     return {**example, "image": rng.normal(example["image"], 4)}
      >>> train = numpy_batches("pets/", augment=per_example(noisy))
    """
    if not callable(function):
        raise DatasetError(f"per_example({function!r}) is not valid. Give a function.")
    return PerExample(function)


@dataclasses.dataclass(frozen=True)
class NumpyFunction:
    function: ExampleFunction
    reading: Reading

    @property
    def _name(self) -> str:
        return name_of(self.function)

    def __call__(self, batch: Batch, draws: Draws) -> None:
        gather(map(self._changed, examples_of(batch), draws.seeds().tolist()), batch, self._name)

    def _changed(self, example: Example, seed: int) -> Example:
        given, size = {"image": example.image}, example.image.shape[:2]
        target_key = _TARGET_KEYS.get(self.reading.label_mode or "", "label")
        if example.mask is not None:
            given["mask"] = example.mask
        if example.target is not None:
            given[target_key] = example.target
        if found := example.objects:
            given |= objects.in_format(found, self.reading.box_format, size)
            if "masks" in found:
                given["masks"] = np.array(list(found["masks"]), np.uint8).reshape(-1, *size)
        made = self.function(dict(given), np.random.default_rng(seed))
        if not isinstance(made, Mapping) or made.keys() != given.keys():
            raise DatasetError(f"augment: {self._name} must return a dict of {some(given, 9)}.")
        made = {key: np.asarray(value) for key, value in made.items()}
        image = as_image(made["image"], example.image, self._name)
        return Example(
            image,
            self._ids(made["mask"]) if "mask" in made else None,
            self._objects(made, given, found, image.shape[:2]) if found else None,
            None if example.target is None else self._like(made[target_key], given[target_key]),
        )

    def _like(self, made: np.ndarray, given: np.ndarray) -> np.ndarray:
        if made.shape != given.shape or (given.dtype.kind == "i" and (made % 1).any()):
            raise DatasetError(
                f"augment: {self._name} gave the target {made.tolist()} for {given.tolist()}. Keep "
                "its shape. To blend labels, use label_mode='categorical'."
            )
        return made

    def _ids(self, mask: np.ndarray) -> np.ndarray:
        ids = mask.astype(np.uint8)
        if mask.dtype != np.uint8 and (ids != mask).any():
            raise DatasetError(
                f"augment: {self._name} gave a mask whose values are no ids from 0 to 255. Resize "
                "masks to the nearest pixel."
            )
        return ids

    def _objects(
        self, made: Arrays, given: Arrays, before: objects.Objects, size: tuple[int, ...]
    ) -> objects.Objects:
        counts = {key: len(value) for key, value in made.items() if key != "image"}
        if len(set(counts.values())) > 1:
            raise DatasetError(
                f"augment: {self._name} gave objects of several lengths: {counts}. Keep or drop "
                "the same rows of each."
            )
        made = {
            k: made[k] if k == "masks" else made[k].reshape(-1, *given[k].shape[1:]) for k in counts
        }
        parts = objects.from_format(made, self.reading.box_format, (size[0], size[1]))
        boxes = parts.pop("boxes")
        boxes = np.concatenate(
            [np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])], 1
        )
        if "masks" in made:
            parts["masks"] = objects.boxed(map(self._ids, made["masks"]))
        found = objects.made(0, made["labels"], boxes, **parts)
        if np.array_equal(made["labels"], before["labels"]):  # Taken to be the same objects.
            found["visibility"] = before["visibility"]
        return objects.moved(found, np.eye(3)[None])  # It clips them.
