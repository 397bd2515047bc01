"""A score as one self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.reporting import score_tables, viewing
from tfds_catsdogs.reporting.mistakes import Painter
from tfds_catsdogs.reporting.score_tables import Data
from tfds_catsdogs.reporting.templating import data_url, render
from tfds_catsdogs.scoring.evaluating import Mistake
from tfds_catsdogs.scoring.verdicts import Judge
from tfds_catsdogs.store.dataset import Split, StoredDataset

_MOST_MISTAKES = 24
_MOST_CONFUSED = 25
_MOST_LINES = 500


def score_page(
    scores: Data, stored: StoredDataset, split: Split, judge: Judge, worst: Sequence[Mistake]
) -> str:
    wanted = {mistake.name: mistake for mistake in worst[:_MOST_MISTAKES]}
    painter = Painter(list(scores["per_class"]), stored.manifest.target_names)
    tiles = {
        viewed.name: painter.compared(judge, viewed, *wanted[viewed.name][1:])
        for viewed in (viewing.of_stored(stored, split) if wanted else ())
        if viewed.name in wanted
    }
    leaked = (scores["without_leaks"] or {}).get("leaked", {})
    return render(
        "scores.html",
        name=scores["name"],
        headline=score_tables.headline(scores),
        notes=score_tables.notes(scores),
        overall=score_tables.overall(scores),
        per_class=score_tables.per_class(scores, _MOST_LINES),
        confusion=_confusion(scores),
        mistakes=[[(data_url(tile.image), tile) for tile in tiles[name]] for name in wanted],
        legend={n: c for group in tiles.values() for tile in group for n, c in tile.legend.items()},
        leaked=list(leaked.items())[:_MOST_LINES],
        leak_count=len(leaked),
    )


def _confusion(scores: Data) -> dict[str, Any] | None:
    """Of many classes, those with the most mistakes."""
    if scores["confusion"] is None:
        return None
    matrix, names = np.array(scores["confusion"]), scores["confusion_labels"]
    if matrix.ndim == 3:
        titles = ["rightly absent", "extra", "missed", "found"]
        counts = matrix.reshape(-1, 4)
        rows = np.sort(np.argsort(-counts[:, 1:3].sum(1), kind="stable")[:_MOST_CONFUSED])
        columns, is_right = np.arange(4), np.tile([True, False, False, True], (len(names), 1))
    else:
        titles, counts, is_right = names, matrix, np.eye(len(names), dtype=bool)
        wrong = np.where(is_right, 0, matrix)
        most = np.argsort(-wrong.sum(0) - wrong.sum(1), kind="stable")[:_MOST_CONFUSED]
        rows = columns = np.sort(most)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    return {
        "is_of_tags": matrix.ndim == 3,
        "is_cut": len(rows) < len(names),
        "titles": [titles[column] for column in columns],
        "rows": [
            (names[row], [(counts[row, n], shares[row, n], is_right[row, n]) for n in columns])
            for row in rows
        ],
    }
