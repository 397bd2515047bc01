"""How wrong a model's prediction is, for every task."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfds_catsdogs.adapter.described import Legend
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.model.samples import VOID
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import Targets, Task
from tfds_catsdogs.reporting.viewing import Viewed, objects_in

_CONFIDENT = 0.5
_OVERLAP = 0.5


class Verdict(NamedTuple):
    badness: float
    words: str
    drawn: tuple[Task, Targets] | None = None
    """The prediction, where it is more than words."""


class Judge:
    def __init__(
        self,
        predictions: Any,
        name_of: Callable[[int], str],
        class_count: int,
        legend: Legend | None,
    ) -> None:
        self._name_of, self._class_count, self._legend = name_of, class_count, legend
        if isinstance(predictions, Mapping):
            keys = predictions.keys() & {"boxes", "labels", "confidence"}
            if not {"boxes", "labels"} <= keys or not legend:
                raise DatasetError(
                    "Predicted boxes need the keys boxes and labels, and the dataset that the "
                    "model read, which knows their size and format: show(dataset, predictions=...)."
                )
            self._objects = {key: np.asarray(predictions[key]) for key in keys}
            self._values = self._objects["labels"]
        else:
            self._objects, self._values = {}, np.asarray(predictions)
        if not self._values.ndim or self._values.dtype.kind not in "biuf":
            raise DatasetError("predictions must be what model.predict returned, or class ids.")
        self._are_logits = self._values.size and (self._values.min() < 0 or self._values.max() > 1)

    def __len__(self) -> int:
        return len(self._values)

    def __call__(self, row: int, viewed: Viewed) -> Verdict:
        value, truth, task = self._values[row], viewed.targets(), viewed.task
        if self._objects:
            return self._boxes(row, truth)
        if value.ndim >= 2:
            return self._mask(value, truth)
        if (task and not task.has_classes) or not self._class_count:
            guess = ", ".join(f"{number:.4g}" for number in value.flat)
            error = np.abs(value.ravel() - truth.numbers).mean() if truth.numbers else 0
            return Verdict(float(error), f"predicted {guess}")
        is_tags = bool(
            task and not task.has_one_label and (value.size > 1 or self._class_count == 1)
        )
        shares = self._shares(value, is_tags)
        if is_tags:
            tags = [
                f"{self._name_of(n)} {shares[n]:.0%}"
                for n in np.flatnonzero(shares >= _CONFIDENT).tolist()
            ]
            error = np.abs(shares - np.isin(range(len(shares)), truth.labels))
            return Verdict(float(error.max()), f"predicted {some(tags, 3) or 'none'}")
        best = int(shares.argmax())
        words = f"predicted {self._name_of(best)}" + f" ({shares[best]:.0%})" * (
            value.dtype.kind == "f"
        )
        if not truth.labels:  # Without a label, the least sure come first.
            return Verdict(-float(shares[best]), words)
        return Verdict((best not in truth.labels) + 1 - float(shares[truth.labels].max()), words)

    def _shares(self, value: np.ndarray, is_tags: bool) -> np.ndarray:
        count, flat = self._class_count, value.ravel().astype(float)
        if value.size == 1 and not is_tags and value.dtype.kind != "f" and 0 <= flat[0] < count:
            return (np.arange(count) == flat[0]).astype(float)
        if flat.size != count and (flat.size, count) != (1, 2):
            raise DatasetError(
                f"A prediction has {flat.size} values, and there are {count} classes. Give what "
                "model.predict returned for this dataset."
            )
        if flat.size == count and not is_tags:
            weights = np.exp(flat - flat.max())
            return weights / weights.sum() if self._are_logits else flat
        shares = (1 + np.tanh(flat / 2)) / 2 if self._are_logits else flat
        return shares if is_tags else np.array([1 - shares[0], shares[0]])

    def _mask(self, value: np.ndarray, truth: Targets) -> Verdict:
        is_first = self._legend and self._legend.reading.channels_first
        scores = np.moveaxis(value, 0, -1) if is_first and value.ndim == 3 else np.atleast_3d(value)
        ids = scores.argmax(-1) if scores.shape[-1] > 1 else scores[..., 0]
        if ids.dtype.kind == "f":
            ids = ids > (0 if self._are_logits else _CONFIDENT)
        guess = ids.astype(np.uint8)
        drawn = TASKS["semantic_segmentation"], Targets(np.unique(guess).tolist(), class_mask=guess)
        if truth.class_mask is None:
            return Verdict(0, "predicted", drawn)
        right = masks.fitted(truth.class_mask, 1, (guess.shape[0], guess.shape[1]))
        counted = (right != VOID) | (self._class_count > VOID)
        wrong = float((guess != right)[counted].sum() / max(counted.sum(), 1))
        return Verdict(wrong, f"predicted: {wrong:.0%} of pixels wrong", drawn)

    def _boxes(self, row: int, truth: Targets) -> Verdict:
        assert self._legend
        parts = {key: values[row] for key, values in self._objects.items()}
        confidence = parts.pop("confidence", np.ones(len(parts["labels"])))
        sure = [n for n in np.argsort(-confidence) if confidence[n] >= _CONFIDENT]
        reading, shape = self._legend.reading, self._legend.shape
        height, width = shape[1:] if reading.channels_first else shape[:2]
        guess = objects_in(
            {k: v[sure] for k, v in parts.items()}, reading.box_format, (height, width)
        )
        drawn = TASKS["detection"], guess
        assert guess.relative_yxyx is not None
        if truth.relative_yxyx is None:
            return Verdict(0, f"predicted: {len(guess.labels)} found", drawn)
        unmatched, misfit = np.ones(len(truth.labels), bool), 0.0
        for box, label in zip(guess.relative_yxyx, guess.labels, strict=True):
            overlaps = (
                _overlaps(box, truth.relative_yxyx) * unmatched * np.equal(truth.labels, label)
            )
            if overlaps.max(initial=0) >= _OVERLAP:
                unmatched[overlaps.argmax()] = False
                misfit = max(misfit, 1 - overlaps.max())
        missed, extra = int(unmatched.sum()), len(guess.labels) - int((~unmatched).sum())
        return Verdict(missed + extra + misfit, f"predicted: {missed} missed, {extra} extra", drawn)


def _overlaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(axis=1)
    areas = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1)
    return shared / np.maximum(areas - shared, 1e-12)
