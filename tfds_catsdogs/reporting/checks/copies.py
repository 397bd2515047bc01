"""Images that occur more than once, or show one subject."""

from collections.abc import Iterable

from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.base.names import image_and_object
from tfds_catsdogs.duplicates import alignment, fingerprints, landmarks
from tfds_catsdogs.duplicates.keeper import labels_differ
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.reporting.checks.check import Check, Finding, Gap
from tfds_catsdogs.reporting.data import Groups
from tfds_catsdogs.reporting.evidence import Evidence, Measured


def named(groups: Iterable[list[Measured]]) -> Groups:
    return [[picture.name for picture in group] for group in groups]


def _spans_splits(group: list[Measured]) -> bool:
    return len({picture.split for picture in group}) > 1


def _are_crops_of_one(group: list[Measured]) -> bool:
    return len({(image_and_object(p.name)[0], p.split) for p in group}) == 1


def _unintended(evidence: Evidence, groups: Iterable[list[Measured]]) -> list[list[Measured]]:
    """Without what is alike on purpose, and lies in one split."""
    return [g for g in groups if not (evidence.are_own_twins(g) or _are_crops_of_one(g))]


def related(evidence: Evidence) -> list[list[Measured]]:
    return _unintended(evidence, evidence.chains_of("scene", "named", "stated"))


def _conflicts(evidence: Evidence) -> Groups:
    groups = (group for group in evidence.copies() if not _are_crops_of_one(group))
    stored = named(g for g in groups if labels_differ(picture.answer for picture in g))
    dropped = [list(group) for group in evidence.stored.manifest.dropped_conflicts]
    return dropped + [g for g in stored if not any(set(g) <= set(whole) for whole in dropped)]


def _regrouping_advice(manifest: Manifest) -> str:
    return (
        "They inflate test scores. To keep each group in one split, build with "
        f"duplicates='group'{manifest.regrouping_needs}."
    )


def _leak_advice(manifest: Manifest) -> str:
    dropping = " To keep the splits, and remove the copies from train, use duplicates='drop_leaks'."
    return _regrouping_advice(manifest) + dropping * bool(manifest.regrouping_needs)


def _related_advice(manifest: Manifest) -> str:
    return (
        f"Each group seems to show one subject or scene. {_regrouping_advice(manifest)} Groups "
        "that were found only by their file names also need group_by=."
    )


def _duplicate_advice(manifest: Manifest) -> str:
    advice = "Build with duplicates='drop' to keep one of each, unless their labels differ"
    is_export = bool(manifest.credit.publisher)
    return advice + (". That also removes an export's own augmentations." if is_export else ".")


def _search_gaps(evidence: Evidence) -> list[Gap]:
    """They hold for leaks and label conflicts too."""
    gaps = [Gap("copies that are cropped to less than about a sixth of an image", ran=True)]
    spots = (
        len(landmarks.codes_in(fingerprints.landmarks_in(p.fingerprint))) for p in evidence.pictures
    )
    if plain := sum(count < alignment.LEAST_INLIERS for count in spots):
        reason = f"cropped copies of {counted(plain, 'image')} with too little detail to search"
        gaps.append(Gap(reason, ran=True))
    return gaps


def _shared_names(evidence: Evidence) -> Groups:
    first_copy = {picture.name: group[0].name for group in evidence.copies() for picture in group}
    return named(
        group
        for group in evidence.chains_of("twins")
        if _spans_splits(group) and len({first_copy.get(p.name, p.name) for p in group}) > 1
    )


def each_group(groups: Groups) -> list[Finding]:
    return [Finding(", ".join(group), group) for group in groups]


LEAKS = Check(
    "leaks",
    "Leaks between splits",
    lambda evidence: named(filter(_spans_splits, evidence.copies(with_bridges=True))),
    each_group,
    _leak_advice,
    "Exclude the copy in train, or move the copies into one split",
    settled_by="one split",
    outlasts_review=True,
)
RELATED_LEAKS = Check(
    "related_leaks",
    "Related images in two splits",
    lambda evidence: named(filter(_spans_splits, related(evidence))),
    each_group,
    _related_advice,
    "Move each group into one split, or keep it if its images are unrelated",
    settled_by="one split",
)
LABEL_CONFLICTS = Check(
    "label_conflicts",
    "Label conflicts",
    _conflicts,
    each_group,
    "Copies of the same image have different labels.",
    "Exclude or relabel the wrong copy",
    settled_by="one label",
)
DUPLICATES = Check(
    "duplicates",
    "Duplicates",
    lambda evidence: named(_unintended(evidence, evidence.copies())),
    each_group,
    _duplicate_advice,
    "Exclude all copies but one, or keep them",
    _search_gaps,
    settled_by="one left",
    shown_under=("leaks", "label_conflicts"),
)
SHARED_NAMES = Check(
    "shared_names",
    "Shared names",
    _shared_names,
    each_group,
    "Their names suggest one source image in two splits.",
    "Exclude the train images that show the same photo as a held-out image",
    settled_by="one split",
)
