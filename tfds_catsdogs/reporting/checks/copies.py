"""Pictures that occur more than once."""

import collections
from collections.abc import Callable, Iterable

from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.base.names import upload_name
from tfds_catsdogs.duplicates import alignment, fingerprints, landmarks
from tfds_catsdogs.duplicates.keeper import labels_differ
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.reporting.checks.check import Check, Gap
from tfds_catsdogs.reporting.data import Groups
from tfds_catsdogs.reporting.evidence import Evidence, Measured


def _named(groups: Iterable[list[Measured]]) -> Groups:
    return [[picture.name for picture in group] for group in groups]


def _spans_splits(group: list[Measured]) -> bool:
    return len({picture.split for picture in group}) > 1


def _conflicts(evidence: Evidence) -> Groups:
    stored = _named(
        group for group in evidence.copies if labels_differ(picture.answer for picture in group)
    )
    dropped = [list(group) for group in evidence.stored.manifest.dropped_conflicts]
    return dropped + [g for g in stored if not any(set(g) <= set(whole) for whole in dropped)]


def _leak_advice(manifest: Manifest) -> str:
    advice = "They inflate test scores. Build with duplicates='drop_leaks' to take them from train"
    # Grouping acts only on splits that the build makes.
    can_group = set(manifest.made_splits) == set(manifest.splits)
    return advice + (", or 'group' to keep each in one split." if can_group else ".")


def _duplicate_advice(manifest: Manifest) -> str:
    advice = "Build with duplicates='drop' to keep one of each, unless their labels differ"
    is_export = bool(manifest.credit.publisher)
    return advice + (". That also removes an export's own augmentations." if is_export else ".")


def _search_gaps(evidence: Evidence) -> list[Gap]:
    """They hold for leaks and label conflicts too."""
    gaps = [Gap("tilted copies, and crops of less than about a sixth of a picture", ran=True)]
    spots = (
        len(landmarks.codes_in(fingerprints.landmarks_in(p.fingerprint))) for p in evidence.pictures
    )
    if plain := sum(count < alignment.LEAST_INLIERS for count in spots):
        reason = f"crops of {counted(plain, 'picture')}, too plain or too small to search"
        gaps.append(Gap(reason, ran=True))
    return gaps


def _shared_names(evidence: Evidence) -> Groups:
    namesakes = collections.defaultdict(list)
    for picture in evidence.pictures:
        if name := upload_name(picture.name):
            namesakes[name].append(picture)
    return _named(
        group
        for group in namesakes.values()
        if _spans_splits(group) and len({evidence.group_of[p.name] for p in group}) > 1
    )


def _check(
    key: str,
    title: str,
    find: Callable[[Evidence], Groups],
    advice: str | Callable[[Manifest], str],
    gaps: Callable[[Evidence], list[Gap]] = lambda evidence: [],
) -> Check[Groups]:
    return Check(
        key, title, find, lambda groups: list(map(", ".join, groups)), advice, "groups", gaps
    )


LEAKS = _check(
    "leaks",
    "Leaks between splits",
    lambda evidence: _named(filter(_spans_splits, evidence.copies + evidence.bridges)),
    _leak_advice,
)
LABEL_CONFLICTS = _check(
    "label_conflicts",
    "Label conflicts",
    _conflicts,
    "One picture has different labels. Exclude or relabel the wrong copy with fixes=.",
)
DUPLICATES = _check(
    "duplicates",
    "Duplicates",
    lambda evidence: _named(evidence.copies),
    _duplicate_advice,
    _search_gaps,
)
SHARED_NAMES = _check(
    "shared_names",
    "Shared names",
    _shared_names,
    "Perhaps one source picture in two splits. Look at them.",
)
