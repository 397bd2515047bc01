"""Single pictures that deserve a look."""

import numpy as np

from tfds_catsdogs.duplicates.fingerprints import flaw_in
from tfds_catsdogs.imaging.quality import Flaw
from tfds_catsdogs.reporting.checks.check import Check
from tfds_catsdogs.reporting.evidence import Evidence

_ODD_SIZE_FACTOR = 4
_ODD_ASPECT_FACTOR = 3


def _flawed(flaw: Flaw, title: str, advice: str) -> Check[list[str]]:
    def find(evidence: Evidence) -> list[str]:
        return [
            picture.name for picture in evidence.pictures if flaw_in(picture.fingerprint) == flaw
        ]

    return Check(flaw, title, find, list, advice, "pictures")


def _odd_sizes(evidence: Evidence) -> list[str]:
    sizes = np.array([picture.size for picture in evidence.pictures], float)
    sides, aspects = np.log(sizes).mean(axis=1), np.log(sizes[:, 1] / sizes[:, 0])
    odd = np.abs(sides - np.median(sides)) > np.log(_ODD_SIZE_FACTOR)
    odd |= np.abs(aspects - np.median(aspects)) > np.log(_ODD_ASPECT_FACTOR)
    return [evidence.pictures[i].name for i in np.flatnonzero(odd)]


BLANK = _flawed("blank", "Blank pictures", "Exclude them with fixes=.")
DARK = _flawed("dark", "Very dark pictures", "Look at them.")
BLURRED = _flawed("blurred", "Blurred pictures", "Look at them.")
ODD_SIZES = Check(
    "odd_sizes", "Odd sizes", _odd_sizes, list, "Resizing will distort them most.", "pictures"
)
