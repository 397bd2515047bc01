"""One prediction, in the form that every source of them gives and every use of them takes."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from tfds_catsdogs.loading import objects
from tfds_catsdogs.model.samples import VOID
from tfds_catsdogs.model.tasks.task import ONE_LABEL, LabelMode, Targets
from tfds_catsdogs.scoring import run_lengths

Kind = Literal["label", "labels", "target", "mask", "objects"]
"""What is predicted, by its key in a row."""
NO_CLASS = -1
USUAL_MIN_SCORE = 0.5
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(ONE_LABEL, "label"),
    "multi_hot": "labels",
    "float": "target",
    "mask": "mask",
    "boxes": "objects",
}


def kind_of(mode: LabelMode) -> Kind:
    return _KINDS[mode]


@dataclasses.dataclass(slots=True)
class Guess:
    """Places are fractions of the image. An empty one stands for a missing prediction."""

    label: int = NO_CLASS
    score: float | None = None
    """Of the label, or the mean over a mask."""
    shares: np.ndarray | None = None
    """Each class's probability, on the last axis. Tags have nothing else."""
    numbers: Sequence[float] = ()
    mask: np.ndarray | None = None
    objects: dict[str, np.ndarray] | None = None
    """Columns, by falling score: labels, scores, boxes, and keypoints, corners or masks.

    They are as in `loading.objects`, but each mask is run-length encoded.
    """
    position: int = 0
    """Among the rows that were given. Of equal scores the earlier ranks first, as in COCO."""

    def sure_objects(self, min_score: float) -> dict[str, np.ndarray]:
        found = self.objects or no_objects()
        return objects.chosen(found, found["scores"] >= min_score)

    def tags(self, min_score: float) -> list[int]:
        return [] if self.shares is None else np.flatnonzero(self.shares >= min_score).tolist()


def no_objects() -> dict[str, np.ndarray]:
    return {"labels": np.zeros(0, int), "scores": np.zeros(0), "boxes": np.zeros((0, 4))}


def by_score(found: objects.Objects) -> objects.Objects:
    return objects.chosen(found, np.argsort(-found["scores"], kind="stable"))


def as_targets(found: objects.Objects) -> Targets:
    masks: Any = found.get("masks", ())
    return Targets(
        found["labels"].tolist(),
        relative_yxyx=found["boxes"][:, [1, 0, 3, 2]],
        keypoints=found.get("keypoints"),
        corners=found.get("corners"),
        object_masks=lambda: map(run_lengths.decoded, masks),
    )


def void_id(class_count: int) -> int | None:
    """With 256 classes no id is left for it."""
    return VOID if class_count <= VOID else None


def is_white_on_black(values: Iterable[int], class_count: int) -> bool:
    """As masks of two classes are usually saved. 255 is then the second class, and not void."""
    return class_count == 2 and set(values) <= {0, VOID}
