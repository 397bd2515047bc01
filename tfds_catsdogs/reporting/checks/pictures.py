"""Single images that deserve a look, and flaws that are too common for that."""

import collections
from typing import get_args

import numpy as np

from tfds_catsdogs.base.messages import some
from tfds_catsdogs.duplicates.fingerprints import flaw_in
from tfds_catsdogs.imaging.quality import Flaw
from tfds_catsdogs.reporting.checks.check import Check, Finding
from tfds_catsdogs.reporting.data import CommonFlaw
from tfds_catsdogs.reporting.evidence import Evidence, Measured

_ODD_SIZE_FACTOR = 4
_ODD_ASPECT_FACTOR = 3
_COMMON_SHARE, _COMMON_COUNT = 0.2, 10
_ODD_SIZES = "odd_sizes"
_EXAMPLES = 6
_KEEP_THE_USABLE = "Exclude those that are of no use, and keep the rest"


def _with_flaw(evidence: Evidence, flaw: str) -> list[Measured]:
    pictures = evidence.pictures
    if flaw != _ODD_SIZES:
        return [picture for picture in pictures if flaw_in(picture.fingerprint) == flaw]
    sizes = np.array([picture.size for picture in pictures], float)
    sides, aspects = np.log(sizes).mean(axis=1), np.log(sizes[:, 1] / sizes[:, 0])
    odd = np.abs(sides - np.median(sides)) > np.log(_ODD_SIZE_FACTOR)
    odd |= np.abs(aspects - np.median(aspects)) > np.log(_ODD_ASPECT_FACTOR)
    return [pictures[row] for row in np.flatnonzero(odd)]


def _sorted_out(evidence: Evidence, flaw: str) -> tuple[list[str], CommonFlaw]:
    """Those that stand out in their class, and those in classes that mostly look so."""

    def kinds(picture: Measured) -> list[str]:
        return picture.classes or [""]

    flawed = _with_flaw(evidence, flaw)
    counts = collections.Counter(kind for picture in flawed for kind in kinds(picture))
    sizes = collections.Counter(kind for p in evidence.pictures if flawed for kind in kinds(p))
    common = {k for k, n in counts.items() if n >= max(_COMMON_COUNT, _COMMON_SHARE * sizes[k])}
    if flaw == "blank":  # No subject looks so.
        common.clear()
    single = [picture.name for picture in flawed if common.isdisjoint(kinds(picture))]
    return single, CommonFlaw(
        flaw=flaw,
        classes=sorted(filter(None, common)),
        of=sum(not common.isdisjoint(kinds(p)) for p in evidence.pictures if common),
        paths=[picture.name for picture in flawed if not common.isdisjoint(kinds(picture))],
    )


def _flawed(flaw: str, title: str, advice: str, to_fix: str) -> Check[list[str]]:
    return Check(
        flaw,
        title,
        lambda evidence: _sorted_out(evidence, flaw)[0],
        lambda found: [Finding(name, [name]) for name in found],
        advice,
        to_fix,
    )


def _common(evidence: Evidence) -> list[CommonFlaw]:
    found = (_sorted_out(evidence, flaw)[1] for flaw in (*get_args(Flaw), _ODD_SIZES))
    return [entry for entry in found if entry["paths"]]


def _common_finding(entry: CommonFlaw) -> Finding:
    where = f"of {some(entry['classes'])}" if entry["classes"] else "without a class"
    state = "of an odd size" if entry["flaw"] == _ODD_SIZES else entry["flaw"]
    text = f"{len(entry['paths']):,} of the {entry['of']:,} images {where} are {state}"
    return Finding(text, examples=entry["paths"][:_EXAMPLES])


BLANK = _flawed("blank", "Blank images", "They show nothing.", "Exclude them")
DARK = _flawed("dark", "Very dark images", "A model sees little in them.", _KEEP_THE_USABLE)
BLURRED = _flawed("blurred", "Blurred images", "A model sees little in them.", _KEEP_THE_USABLE)
ODD_SIZES = _flawed(_ODD_SIZES, "Odd sizes", "Resizing will distort them most.", _KEEP_THE_USABLE)
COMMON_FLAWS = Check(
    "common_flaws",
    "Flaws common in a class",
    _common,
    lambda found: list(map(_common_finding, found)),
    "This may be normal for the class, so the images are not listed one by one.",
)
