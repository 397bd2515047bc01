"""The report as one self-contained HTML page."""

import base64
import collections
import hashlib
import importlib.resources
import json
from typing import Any

from tfds_catsdogs.model.fixes import in_words
from tfds_catsdogs.reporting import drawing, terminal
from tfds_catsdogs.reporting.checks import CHECKS
from tfds_catsdogs.reporting.checks.check import Check
from tfds_catsdogs.reporting.checks.suggestions import doubt_in_words
from tfds_catsdogs.reporting.data import Groups, Report, target_of
from tfds_catsdogs.reporting.templating import data_url, render
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample

_MOST_GROUPS = 200
_MOST_MEMBERS = 8
_MOST_PICTURES = 24
_MOST_LINES = 500
_SIDE = 160
_SCRIPT = (
    importlib.resources.files("tfds_catsdogs").joinpath("templates/fixes.js").read_text("utf-8")
)


def _pictured(check: Check[Any], report: Report) -> Groups:
    """The groups that the page draws for a check, before each is cut to size."""
    rows = check.pictured(check.found_in(report))[:_MOST_GROUPS]
    return [row[:_MOST_PICTURES] for row in rows] if check.shows == "pictures" else rows


def _absent(name: str) -> dict[str, str]:
    return {"url": "", "title": "(dropped as a leak)", "detail": name, "name": ""}


def _takes_label(stored: StoredDataset, example: StoredExample) -> bool:
    task = stored.task
    if task.has_objects:
        return len(set(example.targets.labels)) == 1
    return task.has_classes and not task.labels_pixels


def _suggested(stored: StoredDataset, report: Report) -> dict[tuple[str, str], dict[str, object]]:
    """What a suggestion's figure has in place of its picture's own. For a box, that is its crop."""
    figures: dict[tuple[str, str], dict[str, object]] = {
        ("outliers", entry["path"]): {} for entry in report["outliers"]
    }
    boxes = collections.defaultdict(list)
    for entry in report["likely_mislabelled"][:_MOST_GROUPS]:
        target, title = target_of(entry), doubt_in_words(entry)
        figure = {"title": title, "name": json.dumps(target), "takes_label": True}
        figures["likely_mislabelled", target] = figure
        if "object" in entry:
            boxes[entry["path"]].append((entry["object"], figure))
            figure["detail"] = target
    for example in (
        e for split in (stored.splits if boxes else ()) for e in stored.examples(split)
    ):
        numbers = list(stored.manifest.object_numbers.get(example.name, ()))
        for number, figure in boxes.get(example.name, ()):
            image, places = example.image(), example.targets.relative_yxyx
            assert places is not None
            box = places[numbers.index(number) if numbers else number][[1, 0, 3, 2]]
            crop = image.crop(tuple((box * (image.size * 2)).tolist()))
            figure["url"] = data_url(drawing.thumbnail(crop, _SIDE))
    return figures


def report_page(stored: StoredDataset, report: Report) -> str:
    pictured = {key: _pictured(check, report) for key, check in CHECKS.items()}
    shown = {
        key: [group[:_MOST_MEMBERS] if CHECKS[key].shows == "groups" else group for group in groups]
        for key, groups in pictured.items()
    }
    wanted = {name for groups in shown.values() for group in groups for name in group}
    figures = {
        example.name: {
            "url": data_url(drawing.annotated(stored, example, _SIDE)),
            "title": drawing.caption(stored, example),
            "name": json.dumps(example.name),
            "takes_label": _takes_label(stored, example),
            "detail": "{0} · {2}x{1} · {3}".format(split, *example.size(), example.name),
        }
        for split in (stored.splits if wanted else ())
        for example in stored.examples(split)
        if example.name in wanted
    }
    suggested = _suggested(stored, report)
    sections = []
    for key, check in CHECKS.items():
        lines = check.lines(report)
        if check.has_found(report) and not lines:  # They are among the common flaws.
            continue
        groups = [[figures.get(name, _absent(name)) for name in group] for group in shown[key]]
        if check.shows == "suggestions":
            entries = check.found_in(report)
            groups = [
                [{**g[0], **suggested[key, target_of(e)]}]
                for g, e in zip(groups, entries, strict=False)
            ]
        drawn = len(groups[0]) if check.shows == "pictures" else len(groups)
        sections.append(
            {
                "key": key,
                "title": check.title,
                "advice": check.advice_for(stored.manifest),
                "count": len(lines),
                "has_run": check.has_run(report),
                "groups": groups,
                "captions": lines[:drawn] if check.shows == "examples" else [],
                "sizes": list(map(len, pictured[key])),
                "lines": lines[drawn : drawn + _MOST_LINES],
                "more": max(0, len(lines) - drawn - _MOST_LINES),
            }
        )
    samples = [
        {"url": data_url(tile.image), "title": tile.title, "detail": tile.detail, "name": ""}
        for tile in drawing.sample_tiles(stored)
    ]
    boxes = terminal.box_lines(report["boxes"]) if report["boxes"] else []
    return render(
        "report.html",
        report=report,
        sections=sections,
        samples=samples,
        boxes=boxes,
        leak_lines=terminal.leak_lines(report, stored.manifest),
        manifest=stored.manifest,
        applied=[in_words(fix) for fix in report["fixes"] if fix["matches"]],
        gaps=terminal.gap_lines(report),
        can_choose=bool(figures),
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
    )
