"""What only a model can see. These are suggestions, and nothing acts on them by itself."""

import collections

import numpy as np

from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.reporting.checks.check import Check, Finding, Gap
from tfds_catsdogs.reporting.checks.copies import each_group, named
from tfds_catsdogs.reporting.data import Groups, Mislabelled, Outlier, target_of
from tfds_catsdogs.reporting.evidence import Evidence
from tfds_catsdogs.reporting.models import outliers
from tfds_catsdogs.reporting.models.vectors import LEAST_CROP_SIDE

_NO_MODEL = Gap("it needs a model, such as model='dinov2-small'")


def _can_doubt(evidence: Evidence) -> bool:
    task = evidence.stored.task
    return bool(evidence.embedder) and (task.has_one_label or task.has_objects)


def _mislabelled(evidence: Evidence) -> list[Mislabelled]:
    if not _can_doubt(evidence):
        return []
    (subjects, doubts), stored = evidence.doubts, evidence.stored
    found = []
    for row, suggested, score, is_weak in doubts.found:
        name, number, label = subjects[row]
        entry = Mislabelled(
            path=name,
            score=round(score, 3),
            label=stored.class_names[label or 0],
            suggested=stored.class_names[suggested],
            is_weak=is_weak,
        )
        if number is not None:
            entry["object"] = evidence.object_number(name, number)
        found.append(entry)
    return found


def doubt_in_words(entry: Mislabelled) -> str:
    verb = "a weak doubt: it may be" if entry["is_weak"] else "looks like"
    return f"labelled {entry['label']}, but {verb} {entry['suggested']} ({entry['score']:.2f})"


def _label_gaps(evidence: Evidence) -> list[Gap]:
    task = evidence.stored.task
    if not (task.has_one_label or task.has_objects):
        return [Gap(f"it is for classes and boxes, and not for {task.title}")]
    if not evidence.embedder:
        return [_NO_MODEL]
    subjects, doubts = evidence.doubts
    reasons = list(doubts.unchecked)
    boxes = sum(len(p.relative_yxyx) for p in evidence.pictures)
    if (tiny := boxes - len(subjects)) > 0:
        reasons.append(f"{counted(tiny, 'box')} of less than {LEAST_CROP_SIDE} pixels a side")
    return [Gap(reason, doubts.has_run) for reason in reasons]


def _likely_copies(evidence: Evidence) -> Groups:
    return named(evidence.likely_copies) if evidence.embedder else []


def _outliers(evidence: Evidence) -> list[Outlier]:
    if _outlier_gaps(evidence):
        return []
    (rows, cosines), pictures = evidence.neighbours, evidence.pictures
    groups = np.array([evidence.group_of[picture.name] for picture in pictures])
    usable = groups[rows] != groups[:, None]
    # A small class cannot fill many places.
    sizes = collections.Counter(picture.answer for picture in pictures)
    by_class = evidence.stored.task.has_one_label
    wanted = [max(2, sizes[p.answer] // 2) if by_class else len(pictures) for p in pictures]
    usable &= usable.cumsum(axis=1) <= np.minimum(wanted, outliers.NEIGHBOURS)[:, None]
    far = outliers.far_from_all(evidence.embedded.only(objects=False).vectors, cosines, usable)
    return [{"path": pictures[row].name, "score": round(score, 3)} for row, score in far]


def _outlier_gaps(evidence: Evidence) -> list[Gap]:
    if not evidence.embedder:
        return [_NO_MODEL]
    is_small = len(set(evidence.group_of.values())) < outliers.LEAST_PICTURES
    return [Gap(f"it needs {outliers.LEAST_PICTURES} different images")] * is_small


def _doubt_finding(entry: Mislabelled) -> Finding:
    return Finding(f"{target_of(entry)}: {doubt_in_words(entry)}", [target_of(entry)])


def _outlier_finding(entry: Outlier) -> Finding:
    text = f"{entry['path']}: {entry['score']:.1f} times the usual distance"
    return Finding(text, [entry["path"]])


LIKELY_COPIES = Check(
    "likely_copies",
    "Likely copies",
    _likely_copies,
    each_group,
    "The model finds them similar, and parts of them match.",
    "Exclude one of each pair of copies",
    lambda evidence: [] if evidence.embedder else [_NO_MODEL],
    settled_by="one left",
)
LIKELY_MISLABELLED = Check(
    "likely_mislabelled",
    "Likely mislabelled",
    _mislabelled,
    lambda found: list(map(_doubt_finding, found)),
    "These are a model's suggestions, the most confident first.",
    "Relabel those that are wrong, and keep the rest",
    _label_gaps,
)
OUTLIERS = Check(
    "outliers",
    "Outliers",
    _outliers,
    lambda found: list(map(_outlier_finding, found)),
    "The model finds them unlike any other image.",
    "Exclude those that do not belong, and keep the rest",
    _outlier_gaps,
)
