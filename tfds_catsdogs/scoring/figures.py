"""The figures, as functions of sums over images, so that any resample or subset gives its own.

They equal those of scikit-learn and pycocotools, which would take minutes for the resamples.
"""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from etils import epy

from tfds_catsdogs.scoring.guesses import Kind
from tfds_catsdogs.scoring.matching import FALSE, HIT, THRESHOLDS, Matching
from tfds_catsdogs.scoring.verdicts import Verdict

with epy.lazy_imports():
    from scipy import sparse

_RECALLS = np.linspace(0, 1, 101)
_AT_75 = 5


class Figures(NamedTuple):
    """Each has a first axis of resamples. NaN means that it is undefined."""

    overall: dict[str, np.ndarray]
    per_class: dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Tally:
    counts: Any
    """A sparse matrix, with a row for each image."""
    figures: Callable[[np.ndarray], Figures]
    """From rows that are each a weighted sum of those."""
    support: Any
    """A sparse matrix: how much of each class each image truly has."""
    are_shares: bool = True
    """Whether every figure lies in 0..1."""
    resamples: int = 1000


def cells_of(verdicts: Sequence[Verdict]) -> np.ndarray:
    """Rows of image, true class, predicted class and count."""
    flat = itertools.chain.from_iterable(cell for one in verdicts for cell in one.cells)
    cells = np.fromiter(flat, np.int64).reshape(-1, 3)
    images = np.repeat(np.arange(len(verdicts)), [len(one.cells) for one in verdicts])
    return np.column_stack([images, cells])


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the classes that are defined."""
    return _ratio(np.nansum(values, -1), np.isfinite(values).sum(-1))


def of_classes(kind: Kind, verdicts: Sequence[Verdict], cells: np.ndarray, count: int) -> Tally:
    """`count` is that of the classes."""
    image, true, guessed, amount = cells.T

    def summed(classes: np.ndarray, is_in: np.ndarray) -> Any:
        places = image[is_in], classes[is_in]
        return sparse.csr_array((amount[is_in].astype(float), places), (len(verdicts), count))

    support = summed(true, true >= 0)
    outcomes = np.array([[bool(one.is_right) for one in verdicts], [1] * len(verdicts)], float).T
    parts = [summed(true, true == guessed), support, summed(guessed, guessed >= 0)]

    def figures(totals: np.ndarray) -> Figures:
        hits, wanted, given, images = np.split(totals, [count, 2 * count, 3 * count], 1)
        f1 = _ratio(2 * hits, wanted + given)
        # As in scikit-learn, a class that occurs on only one side scores 0.
        per_class = {
            "f1": f1,
            "precision": hits / np.maximum(given, 1) + 0 * f1,
            "recall": hits / np.maximum(wanted, 1) + 0 * f1,
        }
        overall = {name: _mean(values) for name, values in per_class.items()}
        if kind == "mask":
            per_class = {"iou": _ratio(hits, wanted + given - hits), **per_class}
            accuracy = _ratio(hits.sum(1), wanted.sum(1))
            overall = {"mean_iou": _mean(per_class["iou"]), "accuracy": accuracy, **overall}
        elif kind == "label":
            overall = {"accuracy": _ratio(*images.T), **overall}
        elif kind == "labels":
            micro = _ratio(2 * hits.sum(1), (wanted + given).sum(1))
            overall |= {"micro_f1": micro, "accuracy": _ratio(*images.T)}
        return Figures(overall, per_class)

    return Tally(sparse.hstack([*parts, sparse.csr_array(outcomes)], "csr"), figures, support)


def of_numbers(true: np.ndarray, guessed: np.ndarray) -> Tally:
    """Each target stands in the place of a class."""
    errors, centred = guessed - true, true - true.mean(0)
    parts = [np.abs(errors), errors**2, centred, centred**2, np.ones_like(true)]

    def figures(totals: np.ndarray) -> Figures:
        absolute, squared, first, second, images = np.split(totals, len(parts), 1)
        spread = second - _ratio(first**2, images)
        spread[spread <= 1e-12 * second] = 0  # Only rounding is left of a constant target's.
        per_target = {
            "mae": _ratio(absolute, images),
            "rmse": np.sqrt(_ratio(squared, images)),
            "r2": 1 - _ratio(squared, spread),
        }
        return Figures({name: _mean(values) for name, values in per_target.items()}, per_target)

    counts, support = sparse.csr_array(np.hstack(parts)), sparse.csr_array(parts[-1])
    return Tally(counts, figures, support, are_shares=False)


class _Ranking:
    """All predicted objects of one class, by falling score."""

    def __init__(self, images: np.ndarray, outcomes: np.ndarray, image_count: int) -> None:
        # Most are false at every threshold, and only their number before each other one matters.
        is_telling = (outcomes != FALSE).any(1)
        self._images, self._outcomes = images[is_telling], outcomes[is_telling]
        places = np.cumsum(is_telling)[~is_telling], images[~is_telling]
        shape = len(self._images) + 1, image_count
        self._false = sparse.csr_array((np.ones(len(places[0])), places), shape)[:-1]

    def curves(self, weights: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The average precision and the recall, for each row of weights and each threshold."""
        own, false = weights[:, self._images], (self._false @ weights.T).T
        precisions, recalls = np.zeros((2, len(weights), len(THRESHOLDS)))
        for level, outcomes in enumerate(self._outcomes.T):
            if not (is_hit := outcomes == HIT).any():
                continue
            hits = own[:, is_hit].cumsum(1)
            misses = (false + own * (outcomes == FALSE)).cumsum(1)[:, is_hit]
            precision = hits / np.maximum(hits + misses, 1)
            envelope = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
            recall = hits / np.maximum(wanted, 1)[:, None]
            for row, (reached, best) in enumerate(zip(recall, envelope, strict=True)):
                places = reached.searchsorted(_RECALLS)
                precisions[row, level] = best[places[places < len(best)]].sum() / len(_RECALLS)
            recalls[:, level] = recall[:, -1]
        precisions[wanted == 0] = recalls[wanted == 0] = np.nan
        return precisions, recalls


def _rankings(matchings: Sequence[Matching], count: int) -> list[_Ranking]:
    images = np.repeat(np.arange(len(matchings)), [len(one.labels) for one in matchings])
    labels = np.concatenate([one.labels for one in matchings])
    outcomes = np.concatenate([one.outcomes() for one in matchings])
    positions = np.array([one.position for one in matchings])[images]
    order = np.lexsort([positions, -np.concatenate([one.scores for one in matchings]), labels])
    parts = np.split(order, np.searchsorted(labels[order], np.arange(1, count)))
    return [_Ranking(images[part], outcomes[part], len(matchings)) for part in parts]


def with_average_precision(tally: Tally, matchings: Mapping[str, Sequence[Matching]]) -> Tally:
    """`matchings` has "map", and may have a further way to compare, by the name of its figure."""
    image_count, count = tally.support.shape
    rankings = {name: _rankings(found, count) for name, found in matchings.items()}

    def figures(totals: np.ndarray) -> Figures:
        sums, weights = totals[:, :-image_count], totals[:, -image_count:]
        wanted = (tally.support.T @ weights.T).T

        def curves(name: str) -> np.ndarray:
            ranked = enumerate(rankings[name])
            return np.stack([one.curves(weights, wanted[:, n]) for n, one in ranked], -1)

        precisions, recalls = curves("map")
        per_class = {"map": precisions.mean(1), "map50": precisions[:, 0]}
        overall = {name: _mean(values) for name, values in per_class.items()}
        overall |= {"map75": _mean(precisions[:, _AT_75]), "mar": _mean(recalls.mean(1))}
        overall |= {name: _mean(curves(name)[0].mean(1)) for name in rankings if name != "map"}
        plain = tally.figures(sums)
        return Figures(overall | plain.overall, per_class | plain.per_class)

    counts = sparse.hstack([tally.counts, sparse.identity(image_count)], "csr")
    return Tally(sparse.csr_array(counts), figures, tally.support, resamples=500)
