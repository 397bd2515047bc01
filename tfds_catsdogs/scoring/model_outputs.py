"""Reads what a model returns for a batch, whichever framework and convention it follows."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.loading import objects
from tfds_catsdogs.model.options import BoxFormat
from tfds_catsdogs.model.samples import VOID, Size
from tfds_catsdogs.scoring import run_lengths
from tfds_catsdogs.scoring.guesses import Guess, Kind, by_score, is_white_on_black

_SYNONYMS = {"classes": "labels", "confidence": "scores"}
_COLUMNS = ("boxes", "labels", "scores", "keypoints", "corners", "masks")
_OBJECT_KEYS = (*_COLUMNS, *_SYNONYMS, "num_detections")
_WRAP = "Give a function around the model that returns only that."
_SLACK = 1e-3
_EXAMPLES_AT_ONCE = 16


def as_arrays(output: Any) -> Any:
    """Tensors of any framework, in the same nest."""
    if isinstance(output, Mapping):
        keys = [key for key in output if "boxes" not in output or key in _OBJECT_KEYS]
        return {key: as_arrays(output[key]) for key in keys if output[key] is not None}
    if isinstance(output, list | tuple) and output and isinstance(output[0], Mapping):
        return list(map(as_arrays, output))
    if isinstance(output, list | tuple) and len(output) == 1 and getattr(output[0], "ndim", 0) > 1:
        return as_arrays(output[0])  # ONNX Runtime lists even a single output.
    if isinstance(output, tuple) and output and hasattr(output[0], "ndim") and output[0].ndim:
        raise DatasetError(f"The model has {len(output)} outputs, and one is needed. {_WRAP}")
    if hasattr(output, "detach"):
        output = output.detach().cpu()
        output = output.float() if output.is_floating_point() else output
    try:
        array = np.asarray(output)
    except ValueError:
        array = np.array(None)
    if array.dtype.name in ("float16", "bfloat16"):
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        raise DatasetError(
            f"The predictions are a {type(output).__name__}, and not one array of numbers or a "
            f"dict of boxes. {_WRAP}"
        )
    return array


def length_of(output: Any) -> int:
    if isinstance(output, dict):
        return max(map(length_of, output.values()), default=0)
    return len(output) if isinstance(output, list) or output.ndim else 0


def sliced(output: Any, part: slice) -> Any:
    if isinstance(output, dict):
        return {key: sliced(value, part) for key, value in output.items() if length_of(value)}
    return output[part]


def in_batches(output: Any) -> Iterator[Any]:
    """So that what is made of a whole split's masks never has to fit in memory."""
    is_large = isinstance(output, np.ndarray) and output.ndim > 2
    step = _EXAMPLES_AT_ONCE if is_large else max(1, length_of(output))
    return (sliced(output, slice(at, at + step)) for at in range(0, length_of(output), step))


@dataclasses.dataclass
class OutputReader:
    """Gives a `Guess` for each example, with places in fractions of the model's input."""

    kind: Kind
    count: int
    """Of the classes, or of a regression's targets."""
    size: Size | None = None
    """Of the input. Only objects need it."""
    box_format: BoxFormat = "yxyx"
    channels_first: bool = False
    _are_logits: bool = False

    def guesses(self, outputs: Iterable[Any]) -> Iterator[Guess]:
        if self.kind == "objects":
            return (self._objects(one) for output in outputs for one in self._examples(output))
        arrays: Iterable[np.ndarray] = map(self._array, outputs)
        if self.kind == "labels" or (self.kind == "label" and self.count <= 2):
            # Whether these are logits moves the threshold, and one batch may not show it.
            arrays = [np.concatenate(list(arrays))]
        read = {"mask": self._masks, "target": self._numbers}.get(self.kind, self._classes)
        return (guess for array in arrays for guess in read(array))

    def _array(self, output: Any) -> np.ndarray:
        if isinstance(output, dict) and len(output) == 1:
            (output,) = output.values()
        elif isinstance(output, dict) and "logits" in output:
            output, self._are_logits = output["logits"], True
        if not isinstance(output, np.ndarray):
            found = f"the keys {some(output)}" if isinstance(output, dict) else "a list of dicts"
            raise DatasetError(
                f"The predictions have {found}, and this dataset needs one array. {_WRAP}"
            )
        _require_finite(output)
        return output

    def _unfitting(self, values: np.ndarray, noun: str = "class") -> DatasetError:
        return DatasetError(
            f"A prediction has the shape {values.shape[1:]}, which does not suit '{self.kind}' "
            f"with {counted(self.count, noun)}. Give what the model returned for this dataset, "
            "and read it with like= the one that it was trained on."
        )

    def _require_known(self, ids: np.ndarray) -> None:
        if ids.size and not 0 <= ids.min() <= ids.max() < self.count:
            odd = ids.min() if ids.min() < 0 else ids.max()
            raise DatasetError(
                f"A prediction has the class id {odd}, and the ids go from 0 to {self.count - 1}. "
                "Read the data with like= the dataset that the model was trained on."
            )

    def _shares(self, values: np.ndarray) -> np.ndarray:
        """Logits show by leaving 0..1."""
        values = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
        self._are_logits |= bool(values.min() < -_SLACK or values.max() > 1 + _SLACK)
        if self.kind != "labels" and values.shape[-1] == self.count:
            if not self._are_logits:
                return values
            weights = np.exp(values - values.max(-1, keepdims=True))
            return weights / weights.sum(-1, keepdims=True)
        if self._are_logits:
            values = (1 + np.tanh(values / 2)) / 2
        return values if self.kind == "labels" else np.concatenate([1 - values, values], -1)

    def _has_scores(self, width: int) -> bool:
        return width == self.count or (self.kind != "labels" and (width, self.count) == (1, 2))

    def _are_ids(self, values: np.ndarray) -> bool:
        """One number for each example or pixel is a probability only with two classes."""
        if values.shape[-1] != 1 or self.kind == "labels":
            return False
        return values.dtype.kind != "f" or (self.count > 2 and not (values % 1).any())

    def _classes(self, output: np.ndarray) -> Iterator[Guess]:
        values = output.reshape(len(output), -1)
        if self._are_ids(values):
            self._require_known(ids := values[:, 0].astype(int))
            return map(Guess, ids.tolist())
        if not self._has_scores(values.shape[1]):
            raise self._unfitting(output)
        shares = self._shares(values)
        if self.kind == "labels":
            return (Guess(shares=one) for one in shares)
        return map(Guess, shares.argmax(1).tolist(), shares.max(1).tolist(), shares)

    def _numbers(self, output: np.ndarray) -> Iterator[Guess]:
        values = output.reshape(len(output), -1)
        if self.count and values.shape[1] != self.count:
            raise self._unfitting(output, "target")
        return (Guess(numbers=one) for one in values.astype(float).tolist())

    def _masks(self, output: np.ndarray) -> Iterator[Guess]:
        if output.ndim not in (3, 4):
            raise self._unfitting(output)
        values = output[..., None] if output.ndim == 3 else output
        first, last = (values.shape[axis] in (1, self.count) for axis in (1, 3))
        if output.ndim == 4 and first and (self.channels_first or not last):
            values = np.moveaxis(values, 1, -1)
        if self._are_ids(values):
            if is_white_on_black(masks.values_in(values), self.count):
                values = values > 0
            self._require_known(values[values != VOID])
            return (Guess(mask=ids) for ids in values[..., 0].astype(np.uint8))
        if not self._has_scores(values.shape[-1]):
            raise self._unfitting(output)
        shares = self._shares(values)
        return (Guess(shares=one, mask=one.argmax(-1).astype(np.uint8)) for one in shares)

    def _examples(self, output: Any) -> Sequence[dict[str, np.ndarray]]:
        if isinstance(output, list):
            return output
        if not isinstance(output, dict) or not all(map(length_of, output.values())):
            raise DatasetError(
                "Predicted objects are a dict of boxes, labels and confidence for a batch, or a "
                f"list with such a dict for each image. {_WRAP}"
            )
        return [{key: output[key][n] for key in output} for n in range(length_of(output))]

    def _objects(self, given: dict[str, np.ndarray]) -> Guess:
        assert self.size
        named = {_SYNONYMS.get(key, key): value for key, value in given.items()}
        found = {key: named[key] for key in _COLUMNS if key in named}
        if not {"boxes", "labels"} <= found.keys():
            raise DatasetError(
                f"Predicted objects need the keys boxes and labels, and have {some(given)}. {_WRAP}"
            )
        count = len(labels := found["labels"])
        found["boxes"] = found["boxes"] if count else np.zeros((0, 4))
        scores = found.setdefault("scores", np.ones(count))
        if not (labels.shape == scores.shape == (count,) and found["boxes"].shape == (count, 4)):
            shapes = some(f"{key} {value.shape}" for key, value in found.items())
            raise DatasetError(
                f"An image's objects have the shapes {shapes}. Each needs four numbers, one class "
                "id and one score."
            )
        is_real = (labels >= 0) & (scores != -1)
        is_real &= np.arange(count) < named.get("num_detections", count)
        found = objects.chosen(found, is_real)
        for column in found.values():
            _require_finite(column)
        self._require_known(found["labels"])
        found.update(labels=found["labels"].astype(int), scores=found["scores"].astype(float))
        if (points := found.get("keypoints")) is not None and points.shape[-1] == 2:
            found["keypoints"] = np.pad(points, [(0, 0), (0, 0), (0, 1)], constant_values=2)
        found.update(objects.from_format(found, self.box_format, self.size))
        if "masks" in found:
            planes = found["masks"][:, 0] if found["masks"].ndim == 4 else found["masks"]
            least = 0 if planes.size and planes.min() < 0 else 0.5
            found["masks"] = objects.boxed(run_lengths.encoded(one > least) for one in planes)
        return Guess(objects=by_score(found))


def _require_finite(values: np.ndarray) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise DatasetError(
            "The predictions hold NaN or infinity, as after a training that diverged. Train again, "
            "perhaps with a lower learning rate."
        )
