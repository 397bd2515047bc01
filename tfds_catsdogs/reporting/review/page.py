"""Puts the findings, their images, the draft and the script into one file."""

import functools
import hashlib
import importlib.resources
import re

from tfds_catsdogs.base.messages import Spelling, printable
from tfds_catsdogs.model.manifest import UNLABELLED
from tfds_catsdogs.model.tasks.task import Task
from tfds_catsdogs.reporting import drafting, drawing, terminal
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.reporting.draft_lines import lines_for
from tfds_catsdogs.reporting.review.images import images_of
from tfds_catsdogs.reporting.review.sections import sections_of
from tfds_catsdogs.reporting.templating import render
from tfds_catsdogs.store import before_fixes, contents
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.fingerprinting import memo_of

IMAGE_BYTES, IMAGE_BYTES_IN_A_NOTEBOOK = 30_000_000, 5_000_000
MODULE_SYNTAX = re.compile(r"^import [^;]+;\n|^export ", re.MULTILINE)
# Each comes after those that it imports.
_MODULES = (
    "data dom classes choices fixes_text fixes_parser storage session picture controls cards "
    "viewer bulk sections saving main"
)


@functools.cache
def _script() -> str:
    """A page that is opened as a file can import no module, so they become one."""
    folder = importlib.resources.files("tfds_catsdogs").joinpath("templates/review")
    whole = "".join(folder.joinpath(f"{name}.js").read_text("utf-8") for name in _MODULES.split())
    return MODULE_SYNTAX.sub("", whole)


def _editor_for(task: Task) -> str:
    if task.has_objects:
        return "objects"
    if task.labels_pixels:
        return "mask"
    if not task.has_classes:
        return "numbers"
    return "class" if task.has_one_label else "tags"


def _headline(stored: StoredDataset, report: Report, spelled: Spelling) -> list[str]:
    if any(found["relatives"] for found in report["leaked"].values()):
        return terminal.leak_lines(report, stored.manifest, spelled)
    if report["leaked"]:
        return ["No held-out image was found to have a copy or a related image in train."]
    return ["No split is held out from training, so there is no leak to count."]


def _source_id(stored: StoredDataset) -> str:
    """The same for builds of one source and task, whatever their fixes and other options."""
    origin = stored.directory and stored.directory.origin()
    source = origin.request.source if origin else stored.name
    return hashlib.sha256(repr((source, stored.task.name)).encode()).hexdigest()[:16]


def report_page(
    stored: StoredDataset, report: Report, spelled: Spelling = str, image_bytes: int = IMAGE_BYTES
) -> str:
    manifest, lines = stored.manifest, lines_for(stored, report)
    before = before_fixes.recall(memo_of(stored), manifest.build_id)
    listed = contents.listed(stored.folder) or contents.from_shards(stored)
    present = {row.name for row in listed.rows}
    sections = sections_of(stored, report, lines, before, present, spelled)
    source_classes = (before and before["class_names"]) if report["fixes"] else stored.class_names
    data = {
        "source_id": _source_id(stored),
        "build_id": manifest.build_id,
        "editor": _editor_for(stored.task),
        "image_count": sum(part.examples for part in manifest.splits.values()),
        "splits": [split for split in stored.splits if split != UNLABELLED],
        "classes": stored.class_names,
        "source_classes": source_classes,
        "colours": [drawing.colour(label) for label in range(len(stored.class_names))],
        "target_names": manifest.target_names,
        "copies": [*report["duplicates"], *report["leaks"], *report["likely_copies"]],
        "sections": [vars(s) | {"entries": list(map(vars, s.entries))} for s in sections],
        "images": images_of(stored, sections, before, present, image_bytes),
        "lines": [line._replace(reason=printable(line.reason))._asdict() for line in lines],
        "applied_count": len(report["fixes"]),
        "seal": drafting.SEAL,
        "first_line": drafting.draft_text(stored, report, lines, spelled).partition("\n")[0],
        "heading": drafting.heading(stored, report, spelled),
        "fixes_option": spelled("fixes='fixes.yaml'"),
    }
    return render(
        "report.html",
        report=report,
        manifest=manifest,
        headline=_headline(stored, report, spelled),
        checked=terminal.clean_lines(report) + terminal.gap_lines(report, spelled),
        boxes=terminal.box_lines(report["boxes"]) if report["boxes"] else [],
        data=data,
        script=_script(),
    )
