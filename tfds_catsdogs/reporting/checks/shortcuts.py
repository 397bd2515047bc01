"""Classes and splits that differ in things that should not matter."""

from tfds_catsdogs.base.messages import some
from tfds_catsdogs.reporting.checks.check import Check, Finding
from tfds_catsdogs.reporting.data import Shortcut
from tfds_catsdogs.reporting.evidence import Evidence
from tfds_catsdogs.reporting.shortcuts import shortcuts


def _find(evidence: Evidence) -> list[Shortcut]:
    stored, images = evidence.stored, evidence.unrelated
    of_one_class = [image for image in images if len(image.classes) == 1]
    if stored.task.labels_pixels:
        of_one_class = []
    found = list(shortcuts("class", of_one_class, [image.classes[0] for image in of_one_class]))
    for split in (split for split in stored.splits if split != "train"):
        both = [image for image in images if image.split in ("train", split)]
        found += shortcuts("split", both, [image.split for image in both])
    return sorted(found, key=lambda entry: (entry["tells"], -entry["accuracy"]))


def _finding(entry: Shortcut) -> Finding:
    among, typical = entry["among"], (f"{name} {text}" for name, text in entry["typical"].items())
    what = " from ".join(among) if len(among) == 2 else f"the {len(among)} classes apart"
    verb = "tell" if entry["cue"] == "corners" else "tells"
    text = (
        f"The {entry['cue']} alone {verb} {what} in {entry['accuracy']:.0%} of cases, where chance "
        f"is {entry['chance']:.0%}. Typical: {some(typical)}"
    )
    return Finding(text, examples=[name for names in entry["examples"].values() for name in names])


SHORTCUTS = Check(
    "shortcuts",
    "Shortcuts",
    _find,
    lambda found: list(map(_finding, found)),
    "A model can score well on such a cue without learning the subject, and a split that differs "
    "from train tests something else. Unless the cue is relevant to your task, balance it across "
    "the classes and splits.",
)
