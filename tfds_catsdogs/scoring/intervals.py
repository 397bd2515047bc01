"""Each figure with its 95% interval, from a bootstrap that draws whole groups of related images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from etils import epy

from tfds_catsdogs.scoring.figures import Figures, Tally

with epy.lazy_imports():
    from scipy import sparse, special

_TAIL = 0.025
_SEED = 0
_CELLS_AT_ONCE = 1 << 21


def summary(
    tally: Tally, groups: np.ndarray, is_in: np.ndarray, class_names: Sequence[str]
) -> dict[str, Any]:
    """Plain data for the images that `is_in` marks. `groups` has a number for each image."""
    images = np.flatnonzero(is_in)
    kinds, numbers = np.unique(groups[images], return_inverse=True)
    members = sparse.csr_array((np.ones(len(images)), (numbers, images)), (len(kinds), len(is_in)))
    sums, support = members @ tally.counts, members @ tally.support
    exact, drawn = tally.figures(sums.sum(0)[None]), _resampled(tally, sums)

    def listed(part: int, group_counts: np.ndarray) -> tuple[dict[str, Any], dict[str, Any]]:
        values = {name: one[0] for name, one in exact[part].items()}
        bounds = _share_bounds if tally.are_shares else _percentile_bounds
        ranges = {n: bounds(one, drawn[part][n], group_counts) for n, one in values.items()}
        return _plain(values), _plain(ranges)

    overall, intervals = listed(0, np.array(len(kinds)))
    values, ranges = listed(1, (support > 0).sum(0))
    totals = support.sum(0).astype(int).tolist()
    per_class = {
        name: {
            **{figure: column[number] for figure, column in values.items()},
            "support": totals[number],
            "intervals": {figure: column[number] for figure, column in ranges.items()},
        }
        for number, name in enumerate(class_names)
    }
    counts = {"images": len(images), "groups": len(kinds)}
    return {**overall, "intervals": intervals, "per_class": per_class, **counts}


def _plain(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """With None for NaN, which JSON lacks."""
    return {
        name: np.where(np.isfinite(one), one, np.array(None)).tolist()
        for name, one in arrays.items()
    }


def _resampled(tally: Tally, sums: Any) -> Figures:
    count, width = sums.shape
    if not count:
        return tally.figures(np.zeros((1, width)))
    random = np.random.default_rng(_SEED)
    # Groups with the same sums are drawn together, and most classified images are alike.
    keys = sums @ random.random(width)
    _, firsts, sizes = np.unique(keys, return_index=True, return_counts=True)
    columns, step = sums[firsts].T.tocsr(), max(1, _CELLS_AT_ONCE // max(len(sizes), width))
    parts = []
    for start in range(0, tally.resamples, step):
        rows = min(step, tally.resamples - start)
        if len(sizes) * 4 < count:
            weights = random.multinomial(count, sizes / count, rows)
        else:  # Counting draws is then faster.
            kinds = np.repeat(np.arange(len(sizes)), sizes)
            draws = (kinds[random.integers(count, size=count)] for _ in range(rows))
            weights = np.stack([np.bincount(one, minlength=len(sizes)) for one in draws])
        parts.append(tally.figures(np.ascontiguousarray((columns @ weights.T.astype(float)).T)))
    overall, per_class = (
        {name: np.concatenate([part[n][name] for part in parts]) for name in parts[0][n]}
        for n in range(2)
    )
    return Figures(overall, per_class)


def _share_bounds(value: np.ndarray, drawn: np.ndarray, group_count: np.ndarray) -> np.ndarray:
    """Wilson's interval, for as many trials as give the variance of the resamples.

    Percentiles would be too narrow on few images, and certain of a perfect score.
    """
    drawn_values = np.ma.masked_invalid(drawn)
    count = np.maximum(group_count, 1)
    variance = np.ma.filled(drawn_values.var(0), 0) * count / np.maximum(count - 1, 1)
    spread = value * (1 - value)
    varies = (variance > 1e-20) & (spread > 0)
    trials = np.where(varies, spread / np.where(varies, variance, 1), count)
    # Student's t allows for a variance that was estimated from few groups.
    student = special.stdtrit(np.maximum(count - 1, 1), 1 - _TAIL)
    prior = np.where(varies, student, special.ndtri(1 - _TAIL)) ** 2 / trials
    centre = (value + prior / 2) / (1 + prior)
    reach = np.sqrt(np.maximum(prior * spread, 0) + prior**2 / 4) / (1 + prior)
    bounds = [np.minimum(centre - reach, value), np.maximum(centre + reach, value)]
    return np.stack(bounds, -1).clip(0, 1)


def _percentile_bounds(value: np.ndarray, drawn: np.ndarray, group_count: np.ndarray) -> np.ndarray:
    columns = drawn.reshape(len(drawn), -1).T
    bounds = np.full((len(columns), 2), np.nan)
    for row, column in zip(bounds, columns, strict=True):
        if group_count.max() > 1 and np.isfinite(column).any():
            row[:] = np.nanquantile(column, [_TAIL, 1 - _TAIL])
    return bounds.reshape(*np.shape(value), 2)
