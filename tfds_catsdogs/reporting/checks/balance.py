"""Classes that are rare or absent."""

from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.reporting.checks.check import Check, Finding, Gap
from tfds_catsdogs.reporting.data import Imbalance, MissingClass
from tfds_catsdogs.reporting.evidence import Evidence

_IMBALANCED_FROM = 3


def class_gaps(evidence: Evidence) -> list[Gap]:
    return [] if evidence.stored.task.has_classes else [Gap("a regression has no classes")]


def _missing(evidence: Evidence) -> list[MissingClass]:
    manifest = evidence.stored.manifest
    return [
        {"split": split, "class": name}
        for split, part in manifest.splits.items()
        if part.unlabelled < part.examples
        for name, count in zip(manifest.class_names, part.class_counts, strict=True)
        if not count
    ]


def _imbalance(evidence: Evidence) -> Imbalance | None:
    manifest = evidence.stored.manifest
    totals = {
        name: sum(part.class_counts[label] for part in manifest.splits.values())
        for label, name in enumerate(manifest.class_names)
    }
    present = sorted((name for name in totals if totals[name]), key=lambda name: totals[name])
    if present and (ratio := totals[present[-1]] / totals[present[0]]) >= _IMBALANCED_FROM:
        return {"ratio": round(ratio, 2), "largest": present[-1], "smallest": present[0]}
    return None


def _imbalance_findings(found: Imbalance | None) -> list[Finding]:
    if found is None:
        return []
    text = f"{found['largest']} is {found['ratio']:g} times as common as {found['smallest']}"
    return [Finding(text)]


def _imbalance_advice(manifest: Manifest) -> str:
    if manifest.task.has_one_label:  # Keras's `class_weight` takes no other targets.
        return "Pass class_weights(builder) to fit."
    return "Score each class on its own, and add images of the rare ones."


MISSING_CLASSES = Check(
    "missing_classes",
    "Classes missing from a split",
    _missing,
    lambda found: [Finding(f"{entry['class']} in {entry['split']}") for entry in found],
    "They cannot be learnt, or scored, there.",
    gaps=class_gaps,
)
IMBALANCE = Check(
    "imbalance",
    "Class imbalance",
    _imbalance,
    _imbalance_findings,
    _imbalance_advice,
    gaps=class_gaps,
)
