"""`evaluate`, and what it returns."""

import pathlib
from collections.abc import Iterator, Sequence
from typing import Any, Unpack

from tfds_catsdogs.base.choices import choice, share
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.manual import spelled_out
from tfds_catsdogs.base.messages import counted, notice
from tfds_catsdogs.model.options import Path, PredictOptions
from tfds_catsdogs.reporting import score_tables
from tfds_catsdogs.reporting.draft_lines import Line
from tfds_catsdogs.reporting.drafting import append_suggestions
from tfds_catsdogs.reporting.result import WithPage
from tfds_catsdogs.reporting.score_page import score_page
from tfds_catsdogs.scoring.evaluating import Mistake, evaluated
from tfds_catsdogs.scoring.matching import FALSE
from tfds_catsdogs.scoring.pairing import Pairing, paired
from tfds_catsdogs.store.dataset import Split


@spelled_out
def evaluate(
    data: object,
    predictions: object,
    split: Split | None = None,
    *,
    min_score: float | None = None,
    annotations: Path | None = None,
    find_leaks: bool = True,
    **options: Unpack[PredictOptions],
) -> "Scores":
    """Scores predictions on a held-out split, with 95% intervals, and again without leaked images.

    The result is a dict of plain data. It prints as a table, shows itself in a notebook, and has
    `save_html(path)` and `draft_fixes(path)`.

    Args:
      data: What `keras_dataset`, `numpy_batches` or `data_source` returned; or a builder, a source
        or the name of a built dataset.
      predictions: A model; what it returned for the unshuffled data; rows like those of `predict`;
        or the path of COCO results or of a CSV. Classes and files are matched by name.
      split: Of a builder. Default: the one that the predictions are for, else test.
      min_score: The score from which an object or a tag counts as predicted. Default: 0.5.
        Average precision uses all of them.
      annotations: The COCO file whose ids of images and classes COCO results use.
      find_leaks: False saves the search for duplicates, and leaves `without_leaks` None.
      **options

    Example:
      >>> test = numpy_batches("pets/", "test", image_size=(32, 32))
      >>> scores = evaluate(test, lambda images: [[0.1, 0.9]] * len(images))
      >>> scores["accuracy"], scores["confusion"]
      (0.5, [[0, 2], [0, 2]])
    """
    if callable(data):
        raise DatasetError("The data comes first: evaluate(test, model).")
    choice("find_leaks", find_leaks, [True, False])
    pairing = paired(
        data, predictions, split, options, min_score=min_score, annotations=annotations
    )
    return Scores(pairing, *evaluated(pairing, finds_leaks=find_leaks))


class Scores(WithPage):
    """The figures, `intervals`, `per_class`, `confusion`, `without_leaks` and `mistakes`."""

    def __init__(self, pairing: Pairing, data: dict[str, Any], worst: Sequence[Mistake]) -> None:
        super().__init__(data)
        self._stored, self._split = pairing.stored, pairing.inputs.split
        self._judge, self._worst = pairing.judge, worst

    def __repr__(self) -> str:
        return score_tables.as_text(self)

    def _page(self) -> str:
        return score_page(self, self._stored, self._split, self._judge, self._worst)

    def draft_fixes(self, path: Path = "fixes.yaml", *, min_score: float = 0.9) -> pathlib.Path:
        """Adds the mistakes that the model was this sure of to a fixes file, as comments.

        The label may be what is wrong. Look at each image before you take its comment mark away.
        """
        if self._judge.kind in ("mask", "target"):
            raise DatasetError(
                "A fix cannot change a mask or a number. See save_html for the worst."
            )
        lines = list(self._suggestions(share("min_score", min_score)))
        target, count = append_suggestions(lines, path)
        notice(f"{target}: added {counted(count, 'suggestion')}, from a score of {min_score:g}.")
        return target

    def _suggestions(self, least: float) -> Iterator[Line]:
        names = list(self["per_class"])
        for name, guess, truth, verdict in self._worst:
            true = ", ".join(names[label] for label in truth.targets.labels) or "nothing"
            if matched := verdict.matching:
                spare = (matched.outcomes()[:, 0] == FALSE) & (matched.scores >= least)
                if spare.any():
                    label, score = names[matched.labels[spare][0]], matched.scores[spare][0]
                    reason = f"a model finds a {label} that has no such label, score {score:.2f}"
                    yield Line("exclude", name, None, reason)
            elif self._judge.kind == "labels" and guess.shares is not None:
                found, doubted = set(guess.tags(least)), guess.shares <= 1 - least
                tags = found | {tag for tag in truth.targets.labels if not doubted[tag]}
                if tags != set(truth.targets.labels) and not self._stored.task.has_objects:
                    suggested = [names[tag] for tag in sorted(tags)]
                    yield Line("relabel", name, suggested, f"labelled {true}; suggested by a model")
            elif guess.score is not None and guess.score >= least:
                reason = f"labelled {true}; suggested by a model, score {guess.score:.2f}"
                yield Line("relabel", name, names[guess.label], reason)
