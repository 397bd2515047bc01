"""Draws a prediction beside the truth, so that right and wrong differ at a glance."""

import dataclasses
import heapq
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageOps

from tfds_catsdogs.base import number_text
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.loading import objects
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.model.tasks.task import Targets
from tfds_catsdogs.reporting import drawing, viewing
from tfds_catsdogs.reporting.drawing import RIGHT, WRONG, Tile
from tfds_catsdogs.reporting.viewing import Viewed
from tfds_catsdogs.scoring.guesses import Guess, as_targets, no_objects, void_id
from tfds_catsdogs.scoring.matching import FALSE, HIT
from tfds_catsdogs.scoring.verdicts import Judge, Truth, Verdict

_MISSED, _IGNORED = (255, 200, 0), (170, 170, 170)


@dataclasses.dataclass(frozen=True)
class Painter:
    class_names: Sequence[str]
    target_names: Sequence[str]

    def name_of(self, label: int) -> str:
        return self.class_names[label] if 0 <= label < len(self.class_names) else str(label)

    def tile(self, viewed: Viewed) -> Tile:
        targets, task = viewed.targets(), viewed.task
        title = drawing.words_for(task, targets, self.name_of, self.target_names) if task else ""
        names = list(map(self.name_of, range(max(targets.labels, default=0) + 1)))
        image = drawing.drawn(viewed.image(), task, targets, names)
        detail = " · ".join(filter(None, [viewed.split, viewed.name]))
        return Tile(image, title, detail, legend=drawing.legend_of(targets, names))

    def worst(
        self, judge: Judge, cases: Iterable[tuple[Viewed, Guess, Truth]], count: int
    ) -> list[list[Tile]]:
        """The tiles of each. Without a label, the least sure come first."""

        def badness(case: tuple[Viewed, Guess, Truth, Verdict | None]) -> float:
            _, guess, _, verdict = case
            return verdict.badness if verdict else -(guess.score or 0)

        judged = ((viewed, guess, truth, judge(guess, truth)) for viewed, guess, truth in cases)
        return [self.compared(judge, *case) for case in heapq.nlargest(count, judged, key=badness)]

    def compared(
        self, judge: Judge, viewed: Viewed, guess: Guess, truth: Truth, verdict: Verdict | None
    ) -> list[Tile]:
        words, is_right = judge.words(guess, verdict, self.name_of), verdict and verdict.is_right
        if (true_mask := truth.targets.class_mask) is not None:
            viewed = self._with_mask(viewed, true_mask)
        true = self.tile(viewed)
        if judge.kind == "objects":
            guessed = self._objects(viewed, guess, truth.targets, verdict, judge.min_score)
        elif guess.mask is not None:
            guessed = self.tile(self._with_mask(viewed, guess.mask))
        else:
            if truth.targets.numbers[1:]:  # Their names would leave no room for the prediction.
                true = true._replace(title=", ".join(map(number_text.brief, truth.targets.numbers)))
            title = f"{true.title}; {words}" if true.title else words
            return [true._replace(title=title, is_right=is_right)]
        guessed = guessed._replace(title=words, detail=true.detail, is_right=is_right)
        if not verdict:
            return [guessed]
        if guess.mask is None or true_mask is None:
            return [true, guessed]
        errors = self._error_map(viewed.image(), guess.mask, true_mask)
        return [true, guessed, Tile(errors, "errors", true.detail, legend={"wrong": WRONG})]

    def _with_mask(self, viewed: Viewed, mask: np.ndarray) -> Viewed:
        labels = [one for one in masks.values_in(mask) if one != void_id(len(self.class_names))]
        targets = Targets(labels, class_mask=mask)
        return viewed._replace(task=TASKS["semantic_segmentation"], targets=lambda: targets)

    def _error_map(
        self, picture: Image.Image, guessed: np.ndarray, true: np.ndarray
    ) -> Image.Image:
        image = ImageOps.grayscale(drawing.thumbnail(picture)).convert("RGB")
        is_wrong = masks.fitted(guessed, 1, (true.shape[0], true.shape[1])) != true
        is_wrong &= true != void_id(len(self.class_names))
        # Averaged, so that an error thinner than a pixel of the tile still shows.
        shares = Image.fromarray(is_wrong * np.uint8(255)).resize(image.size, Image.Resampling.BOX)
        image.paste(WRONG, mask=shares.point(lambda level: min(3 * level, 230)))
        return image

    def _objects(
        self, viewed: Viewed, guess: Guess, truth: Targets, verdict: Verdict | None, least: float
    ) -> Tile:
        """Coloured by their outcome, or without labels by their class."""
        found, image = guess.sure_objects(least), drawing.thumbnail(viewed.image())
        colours, legend = list(map(drawing.colour, found["labels"].tolist())), {}
        if verdict and (matched := verdict.matching):
            is_sure = matched.scores >= least
            found = objects.chosen(guess.objects or no_objects(), matched.rows[is_sure])
            by_outcome = {HIT: RIGHT, FALSE: WRONG}
            colours = [by_outcome.get(one, _IGNORED) for one in matched.outcomes()[is_sure, 0]]
            legend = {"right": RIGHT, "wrong": WRONG, "missed": _MISSED}
            missed = np.setdiff1d(np.flatnonzero(matched.is_counted), matched.partners[is_sure, 0])
            overlay = drawing.Overlay(image, [""], tags=False, colour_of=lambda _: _MISSED)
            assert truth.relative_yxyx is not None
            for box in truth.relative_yxyx[missed]:
                overlay.box(box, 0)
        pairs = zip(found["labels"].tolist(), found["scores"], strict=True)
        tags = [f"{self.name_of(label)[:15]} {score:.0%}" for label, score in pairs]
        # Each object stands in as a class of its own, with its tag and its colour.
        overlay = drawing.Overlay(
            image, tags, tags=len(tags) <= drawing.MOST_TAGS, colour_of=colours.__getitem__
        )
        numbered = as_targets({**found, "labels": np.arange(len(tags))})
        viewing.task_of_columns(found).draw(numbered, overlay)
        return Tile(image, "", "", legend=legend)
