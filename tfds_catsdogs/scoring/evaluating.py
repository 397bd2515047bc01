"""From paired predictions to the plain data of a score."""

import heapq
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfds_catsdogs.base.errors import DatasetError, LeakWarning
from tfds_catsdogs.base.messages import counted, warn
from tfds_catsdogs.scoring import figures, intervals
from tfds_catsdogs.scoring.figures import Tally
from tfds_catsdogs.scoring.guesses import NO_CLASS, Guess
from tfds_catsdogs.scoring.matching import Matching
from tfds_catsdogs.scoring.pairing import Pairing
from tfds_catsdogs.scoring.relatives import relatives_of
from tfds_catsdogs.scoring.verdicts import Truth, Verdict

NONE = "(none)"
"""The confusion's row of spare objects, and its column of what was missed."""
_MOST_MISTAKES = {"mask": 24, "objects": 100}
_MOST_WITHOUT_PLACES = 1000
_NO_GUESS = Guess()


class Mistake(NamedTuple):
    name: str
    guess: Guess
    truth: Truth
    verdict: Verdict


class _Pass:
    """One pass over the images, which keeps only what the figures need."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing, self._judge = pairing, pairing.judge
        self.names = [row.name for row in pairing.listed.rows]
        self.scored: list[int] = []
        self.verdicts: list[Verdict] = []
        self.missing: list[str] = []
        self._by_box: list[Matching] = []
        self._numbers: list[tuple[Sequence[float], Sequence[float]]] = []
        most = _MOST_MISTAKES.get(self._judge.kind, _MOST_WITHOUT_PLACES)
        self.worst = heapq.nlargest(most, self._mistakes(), key=lambda one: one.verdict.badness)

    def _mistakes(self) -> Iterator[Mistake]:
        judge = self._judge
        for number, (given, truth) in enumerate(self._pairing.pairs):
            guess, name = given or _NO_GUESS, self.names[number]
            if truth.targets.numbers:
                self._add_numbers(guess, truth, name)
            if not (verdict := judge(guess, truth)):
                continue
            self.scored.append(number)
            self.verdicts.append(verdict)
            if not given:
                self.missing.append(name)
            if judge.part == "masks":
                self._by_box.append(judge.match(guess, truth, "boxes"))
            if verdict.badness and not verdict.is_right:
                yield Mistake(name, guess, truth, verdict)

    def _add_numbers(self, guess: Guess, truth: Truth, name: str) -> None:
        if len(guess.numbers) != len(true := truth.targets.numbers):
            raise DatasetError(
                f"{name} has {counted(len(guess.numbers), 'predicted number')}, and needs "
                f"{len(true)}. Predict on the whole split."
            )
        self._numbers.append((true, guess.numbers))

    def tally(self, cells: np.ndarray) -> Tally:
        kind = self._judge.kind
        if kind == "target":
            return figures.of_numbers(*np.array(self._numbers).swapaxes(0, 1))
        tally = figures.of_classes(kind, self.verdicts, cells, len(self._pairing.names))
        if kind != "objects":
            return tally
        matchings = {"map": [one.matching for one in self.verdicts if one.matching]}
        if self._by_box:
            matchings["box_map"] = self._by_box
        return figures.with_average_precision(tally, matchings)


def evaluated(pairing: Pairing, *, finds_leaks: bool) -> tuple[dict[str, Any], list[Mistake]]:
    """Also the worst mistakes, the worst first."""
    stored, judge, split = pairing.stored, pairing.judge, pairing.inputs.split
    done = _Pass(pairing)
    if not done.scored:
        raise DatasetError(f"{split} of {stored.name} has no labels. Give a split that has.")
    cells = figures.cells_of(done.verdicts)
    _warn_of_doubts(pairing, done, cells)
    tally = done.tally(cells)
    names = list(pairing.names) or [str(n) for n in range(tally.support.shape[1])]
    relatives = relatives_of(stored, pairing.listed, pairing.inputs, searches=finds_leaks)

    def summary(is_in: np.ndarray) -> dict[str, Any]:
        found = intervals.summary(tally, relatives.groups[done.scored], is_in, names)
        return found | _confusion(cells[is_in[cells[:, 0]]], found["images"], pairing)

    whole, without_leaks = summary(np.ones(len(done.scored), bool)), None
    if (leaks := relatives.leaks) is not None:
        leaked = {done.names[n]: leaks[n] for n in done.scored if leaks[n]}
        is_clean = np.array([not leaks[number] for number in done.scored])
        without_leaks = {**(summary(is_clean) if leaked else whole), "leaked": leaked}
        if own := sum(name == relative for name, relative in leaked.items()):
            warn(
                f"{counted(own, 'image')} of {split} also served for training, so the scores are "
                "too good. Score a held-out split; for predictions that are pooled from all folds, "
                "pass find_leaks=False.",
                LeakWarning,
            )
    about = {
        "name": stored.name,
        "split": str(split),
        "task": stored.task.name,
        "scored": judge.part if judge.kind == "objects" else judge.kind,
        "min_score": judge.min_score if judge.kind in ("labels", "objects") else None,
    }
    rest = {
        "unlabelled": len(done.names) - len(done.scored),
        "missing": done.missing,
        "without_leaks": without_leaks,
        "mistakes": [_described(one, pairing) for one in done.worst],
    }
    return about | whole | rest, done.worst


def _warn_of_doubts(pairing: Pairing, done: _Pass, cells: np.ndarray) -> None:
    # A predicted void class is no class either, and needs no remark.
    is_mask = pairing.judge.kind == "mask" and not pairing.inputs.options.get("void_classes")
    if done.missing:
        warn(
            f"No prediction was given for {counted(len(done.missing), 'image')}, such as "
            f"{done.missing[0]}. They count as wrong. Predict on the whole split."
        )
    elif is_mask and (unseen := cells[cells[:, 2] == NO_CLASS, 3].sum()):
        warn(
            f"{counted(int(unseen), 'pixel')} ({unseen / cells[:, 3].sum():.1%}) have no predicted "
            "class, and count as wrong. Predict without min_score, and on whole images or patches "
            "rather than on a crop."
        )
    marked = set(pairing.listed.contents.model_labelled)
    if count := sum(pairing.listed.numbers[number] in marked for number in done.scored):
        warn(
            f"The labels of {counted(count, 'scored image')} are a model's, so the scores show "
            "agreement with that model. Score on images whose labels were checked."
        )


def _confusion(cells: np.ndarray, image_count: int, pairing: Pairing) -> dict[str, Any]:
    """True classes go down, and predicted ones across. Each tag has a matrix of its own."""
    kind, names = pairing.judge.kind, list(pairing.names)
    if kind == "target":
        return {"confusion": None, "confusion_labels": None}
    matrix: np.ndarray = np.zeros((len(names) + 1,) * 2, np.int64)
    np.add.at(matrix, (cells[:, 1], cells[:, 2]), cells[:, 3])
    if kind == "labels":
        hits, missed, spare = matrix.diagonal()[:-1], matrix[:-1, -1], matrix[-1, :-1]
        absent = image_count - hits - missed - spare
        matrix = np.stack([absent, spare, missed, hits], 1).reshape(-1, 2, 2)
    elif kind == "objects" or matrix[:, -1].any():
        names.append(NONE)
    else:
        matrix = matrix[:-1, :-1]
    return {"confusion": matrix.tolist(), "confusion_labels": names}


def _described(mistake: Mistake, pairing: Pairing) -> dict[str, Any]:
    judge, names, guess, true = pairing.judge, pairing.names, mistake.guess, mistake.truth.targets
    entry = {
        "file": mistake.name,
        "summary": judge.words(guess, mistake.verdict, names.__getitem__),
    }
    if judge.kind == "label":
        predicted = None if guess.label == NO_CLASS else names[guess.label]
        return {
            **entry,
            "label": names[true.labels[0]],
            "predicted": predicted,
            "score": guess.score,
        }
    if judge.kind == "labels":
        tags = [names[tag] for tag in guess.tags(judge.min_score)]
        return {**entry, "labels": [names[tag] for tag in true.labels], "predicted": tags}
    if judge.kind == "target":
        return {**entry, "target": list(true.numbers), "predicted": list(guess.numbers)}
    return entry
