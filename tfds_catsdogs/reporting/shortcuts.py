"""Whether a class, or a split, can be told from things that should not matter.

Each image is judged by its nearest others on one cue alone, so it is held out from its own vote.
"""

import collections
import posixpath
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.duplicates.candidates import repeats_before
from tfds_catsdogs.duplicates.fingerprints import tones_in
from tfds_catsdogs.reporting.data import Cue, Shortcut, Told
from tfds_catsdogs.reporting.evidence import Measured

_MOST_IMAGES = 2000
_LEAST_OF_A_KIND = 10
_NEIGHBOURS = 9
# The shares of the way from chance to perfect. One class among many has as many tries.
_LEAST_SKILL, _LEAST_SKILL_OF_ONE = 0.4, 0.7
_LEAST_DEVIATIONS = 4
_TIE_BREAK = 1e-5
_EXAMPLES, _KINDS_SHOWN = 3, 4
_REST = "the rest"
_SAME_FORMAT = {"jpeg": "jpg", "jpe": "jpg", "tiff": "tif"}


def _format(image: Measured) -> str:
    suffix = posixpath.splitext(image.name.partition("#")[0])[1][1:].lower()
    return _SAME_FORMAT.get(suffix, suffix) if suffix.isalpha() else "unknown"


def _corners(image: Measured) -> np.ndarray:
    return tones_in(image.fingerprint)["corners"]


def _colour(images: Sequence[Measured]) -> str:
    corners = np.reshape(list(map(_corners, images)), (-1, 3))
    return "#" + np.median(corners, axis=0).astype(np.uint8).tobytes().hex()


def _brightness(image: Measured) -> int:
    return int(tones_in(image.fingerprint)["brightness"])


def _greyness(image: Measured) -> str:
    return "grey" if tones_in(image.fingerprint)["is_grey"] else "colour"


def _aspect(image: Measured) -> float:
    return image.original_size[1] / image.original_size[0]


class _Measure(NamedTuple):
    value: Callable[[Measured], object]
    """A word, a number or a row of numbers."""
    typical: Callable[[Sequence[Measured]], str]


def _middle_size(images: Sequence[Measured]) -> str:
    return "{1}x{0}".format(*statistics.median_low(image.original_size for image in images))


_CUES: dict[Cue, _Measure] = {
    "corners": _Measure(_corners, _colour),
    "brightness": _Measure(
        _brightness, lambda images: f"{statistics.median_low(map(_brightness, images))} of 255"
    ),
    "greyness": _Measure(_greyness, lambda images: statistics.mode(map(_greyness, images))),
    "size": _Measure(lambda image: np.log(image.original_size), _middle_size),
    "aspect ratio": _Measure(
        lambda image: np.log(_aspect(image)),
        lambda images: f"{statistics.median_low(map(_aspect, images)):.2f}",
    ),
    "file format": _Measure(_format, lambda images: statistics.mode(map(_format, images))),
}


def shortcuts(tells: Told, images: Sequence[Measured], kinds: Sequence[str]) -> Iterator[Shortcut]:
    """`kinds` has each one's class or split. No two of the images may be related."""
    counts = collections.Counter(kinds)
    names = sorted(kind for kind in counts if counts[kind] >= _LEAST_OF_A_KIND)
    names = sorted(names, key=lambda name: -counts[name])[: _MOST_IMAGES // _LEAST_OF_A_KIND]
    if len(names) < 2:
        return
    numbers = {name: number for number, name in enumerate(names)}
    random = np.random.RandomState(0)  # Its stream is frozen, so results never drift.
    rows = random.permutation([row for row, kind in enumerate(kinds) if kind in numbers])
    given = np.array([numbers[kinds[row]] for row in rows])
    chosen = np.argsort(repeats_before(given), kind="stable")[:_MOST_IMAGES]
    sample, given = [images[row] for row in rows[chosen]], given[chosen]
    for cue, measure in _CUES.items():
        votes = given[_nearest(np.array(list(map(measure.value, sample))), random)]
        if (found := _best_trial(given, votes, names)) is None:
            continue
        shown = {
            name: [sample[row] for row in np.flatnonzero(found.is_right & (found.given == number))]
            for number, name in enumerate(found.names)
        }
        shown = dict([pair for pair in shown.items() if pair[1]][:_KINDS_SHOWN])
        yield Shortcut(
            tells=tells,
            cue=cue,
            among=found.names,
            accuracy=round(found.accuracy, 3),
            chance=round(1 / len(found.names), 3),
            typical={name: measure.typical(right) for name, right in shown.items()},
            examples={name: [i.name for i in right[:_EXAMPLES]] for name, right in shown.items()},
        )


def _nearest(values: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Each one's nearest others. Equal values are drawn by chance, anew for each."""
    if values.dtype.kind == "U":
        values = np.unique(values, return_inverse=True)[1]
    points = values.reshape(len(values), -1).astype(np.float32)
    distances = _TIE_BREAK * random.random_sample((len(points), len(points))).astype(np.float32)
    for column in points.T:
        distances += np.abs(column[:, None] - column)
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]


class _Trial:
    """A vote in which every kind weighs the same, as it does in the accuracy."""

    def __init__(self, given: np.ndarray, votes: np.ndarray, names: list[str]) -> None:
        self.given, self.names = given, names
        sizes, tally = np.bincount(given), np.zeros((len(given), len(names)))
        np.add.at(tally, (np.arange(len(given))[:, None], votes), 1 / sizes[votes])
        self.is_right = tally.argmax(axis=1) == given
        self.accuracy = float((np.bincount(given, self.is_right) / sizes).mean())
        chance = 1 / len(names)
        self._skill = (self.accuracy - chance) / (1 - chance)
        deviation = np.sqrt((chance * (1 - chance) / sizes).sum()) / len(names)
        self._is_beyond_luck = self.accuracy - chance >= _LEAST_DEVIATIONS * deviation

    def reaches(self, skill: float) -> bool:
        return self._is_beyond_luck and self._skill >= skill


def _best_trial(given: np.ndarray, votes: np.ndarray, names: list[str]) -> _Trial | None:
    """Of all kinds at once, or else of one against the rest."""
    if (whole := _Trial(given, votes, names)).reaches(_LEAST_SKILL):
        return whole
    singles = (
        _Trial((given != number).astype(int), (votes != number).astype(int), [name, _REST])
        for number, name in enumerate(names)
    )
    clear = (trial for trial in singles if trial.reaches(_LEAST_SKILL_OF_ONE))
    return max(clear, key=lambda trial: trial.accuracy, default=None)
