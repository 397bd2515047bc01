"""How right one guess is, for every kind of target."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.base import number_text
from tfds_catsdogs.base.choices import share
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.task import Targets
from tfds_catsdogs.scoring import matching
from tfds_catsdogs.scoring.guesses import (
    NO_CLASS,
    USUAL_MIN_SCORE,
    Guess,
    Kind,
    no_objects,
    void_id,
)
from tfds_catsdogs.scoring.matching import Matching

Cell = tuple[int, int, int]
"""A true class, a predicted one, and a count of images, objects or pixels. Either may be none."""


class Truth(NamedTuple):
    targets: Targets
    size: Size = (1, 1)
    """Of the original image. Only objects need it."""
    areas: Sequence[float] = ()


class Verdict(NamedTuple):
    badness: float
    """The worst mistakes have the most."""
    is_right: bool | None
    """None where it is a matter of degree."""
    cells: Sequence[Cell] = ()
    matching: Matching | None = None


def checked_min_score(min_score: float | None, kind: Kind) -> float:
    if min_score is None:
        return USUAL_MIN_SCORE
    if kind not in ("labels", "objects"):
        raise DatasetError("min_score chooses among objects or tags. Here, leave it out.")
    return share("min_score", min_score)


def part_of(guess: Guess, true_columns: Iterable[str]) -> str:
    """What both have beside their boxes, if anything."""
    return next((part for part in true_columns if part in (guess.objects or ())), "boxes")


@dataclasses.dataclass(frozen=True)
class Judge:
    kind: Kind
    class_count: int
    min_score: float
    part: str = "boxes"
    most_objects: int | None = None
    has_truth: bool = True
    """False for images that were read without their targets."""

    def __call__(self, guess: Guess, truth: Truth) -> Verdict | None:
        """None for an unlabelled image."""
        if not self.has_truth:
            return None
        targets = truth.targets
        if self.kind == "label":
            if not targets.labels:
                return None
            true, sureness = targets.labels[0], 1 if guess.score is None else guess.score
            is_right = true == guess.label
            badness = 1 - sureness if is_right else 1 + sureness * (guess.label != NO_CLASS)
            return Verdict(badness, is_right, ((true, guess.label, 1),))
        if self.kind == "labels":
            return self._tags(guess, targets.labels)
        if self.kind == "target":
            if not targets.numbers:
                return None
            errors = [abs(a - b) for a, b in zip(guess.numbers, targets.numbers, strict=True)]
            return Verdict(sum(errors) / len(errors), None)
        return self._mask(guess, targets) if self.kind == "mask" else self._objects(guess, truth)

    def _tags(self, guess: Guess, true: Sequence[int]) -> Verdict:
        tags, wanted = set(guess.tags(self.min_score)), set(true)
        cells = [
            (tag if tag in wanted else NO_CLASS, tag if tag in tags else NO_CLASS, 1)
            for tag in tags | wanted
        ]
        if guess.shares is None:
            return Verdict(1, False, cells)
        errors = guess.shares.astype(float)
        errors[list(wanted)] -= 1
        return Verdict((tags != wanted) + float(np.abs(errors).max()), tags == wanted, cells)

    def _mask(self, guess: Guess, truth: Targets) -> Verdict | None:
        if (true := truth.class_mask) is None:
            return None
        void = void_id(self.class_count)
        pairs = true.astype(np.uint16) << 8
        if guess.mask is not None:
            pairs |= masks.fitted(guess.mask, 1, (true.shape[0], true.shape[1]))
        cells = [
            (pair >> 8, NO_CLASS if guess.mask is None or pair & 255 == void else pair & 255, area)
            for pair, area in masks.areas_in(pairs).items()
            if pair >> 8 != void
        ]
        if not cells:
            return None
        wrong = sum(area for one, other, area in cells if one != other)
        return Verdict(wrong / sum(area for *_, area in cells), None, cells)

    def match(self, guess: Guess, truth: Truth, part: str) -> Matching:
        found = guess.objects or no_objects()
        matched = matching.matched(
            found, truth.targets, part, truth.size, areas=truth.areas, most=self.most_objects
        )
        return dataclasses.replace(matched, position=guess.position)

    def _objects(self, guess: Guess, truth: Truth) -> Verdict | None:
        if truth.targets.relative_yxyx is None:
            return None
        matched = self.match(guess, truth, self.part)
        pairs = matched.pairs(self.min_score)
        cells = [(true, guessed, 1) for true, guessed, _ in pairs]
        misfit = max((1 - overlap for *_, overlap in pairs if overlap), default=0)
        faults = sum(_missed_and_extra(cells))
        return Verdict(faults + misfit, not faults, cells, matched)

    def words(self, guess: Guess, verdict: Verdict | None, name_of: Callable[[int], str]) -> str:
        """What was predicted, for a caption."""
        if self.kind == "target":
            return f"predicted {', '.join(map(number_text.brief, guess.numbers))}"
        if self.kind == "objects":
            if not verdict:
                return f"predicted: {len(guess.sure_objects(self.min_score)['labels'])} found"
            return "predicted: {} missed, {} extra".format(*_missed_and_extra(verdict.cells))
        if guess.mask is not None:
            return f"predicted: {verdict.badness:.1%} of pixels wrong" if verdict else "predicted"
        if self.kind == "labels" and guess.shares is not None:
            tags = [f"{name_of(n)} {guess.shares[n]:.0%}" for n in guess.tags(self.min_score)]
            return f"predicted {some(tags, 3) or 'none'}"
        if guess.label == NO_CLASS:
            return "no prediction"
        sureness = "" if guess.score is None else f" ({guess.score:.0%})"
        return f"predicted {name_of(guess.label)}{sureness}"


def _missed_and_extra(cells: Sequence[Cell]) -> tuple[int, int]:
    wrong = [(true, guessed) for true, guessed, _ in cells if true != guessed]
    return sum(true >= 0 for true, _ in wrong), sum(guessed >= 0 for _, guessed in wrong)
