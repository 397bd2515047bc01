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
    """Scores a model or its predictions on a held-out split, with 95% confidence intervals.

    The metrics are computed twice: on all images, and without the leaked ones. An image has leaked
    if train holds a duplicate of it or a related image, such as another frame of the same video.

    Args:
      data: The labelled images: a dataset from `keras_dataset`, `numpy_batches` or `data_source`, a
        builder, a source, or the name of a built dataset.
      predictions: A model to run, the output of a model for the unshuffled `data`, rows like those
        that `predict` returns, or the path of a COCO results file or a CSV file. In rows and files,
        classes and images are matched by name.
      split: The split to score, if `data` is a builder or a source. Default: the split that the
        predictions are for, or else `"test"`.
      min_score: The confidence at which an object, or a label in a multi-label task, counts as
        predicted. Default: 0.5. Average precision always uses all predictions.
      annotations: For COCO results, the annotation file that defines their image and class ids.
      find_leaks: Whether to search for leaked images. `False` is faster, and sets `without_leaks`
        to `None`.
      **options

    Returns:
      A dict that can be saved as JSON, and that prints as a table. Its method `save_html(path)`
      writes a page with the worst mistakes, and `draft_fixes(path)` suggests label corrections. The
      main keys are listed below.

      - `accuracy`, `f1`, `map`, `map50`, `mean_iou`, `mae`, `rmse`: The metrics. Only those that
        suit the task are present.
      - `intervals`: The 95% confidence interval of each metric, as `[low, high]`.
      - `per_class`, `confusion`: The metrics of each class, and the confusion matrix.
      - `without_leaks`: The same results for the images that did not leak.
      - `mistakes`: The wrong predictions, the worst first.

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
    """The result of `evaluate`: a dict of metrics, with the keys that `evaluate` lists.

    It prints as a table, and a notebook displays it as a page. A copy or a pickle of it is a plain
    dict.
    """

    def __init__(self, pairing: Pairing, data: dict[str, Any], worst: Sequence[Mistake]) -> None:
        super().__init__(data)
        self._stored, self._split = pairing.stored, pairing.inputs.split
        self._judge, self._worst = pairing.judge, worst

    def __repr__(self) -> str:
        return score_tables.as_text(self)

    def _page(self) -> str:
        return score_page(self, self._stored, self._split, self._judge, self._worst)

    def draft_fixes(self, path: Path = "fixes.yaml", *, min_score: float = 0.9) -> pathlib.Path:
        """Adds the model's confident mistakes to a fixes file, as commented-out suggestions.

        When a model confidently disagrees with a label, the label may be wrong. Look at each image
        before you uncomment its line.

        Args:
          path: The YAML file to create or extend. Pass it as `fixes=` in the next build.
          min_score: The lowest confidence at which a mistake is included.

        Returns:
          The path of the file.

        Raises:
          DatasetError: For semantic segmentation and regression, whose targets a fix cannot change.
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
