"""The report as a few lines of text."""

import collections
from collections.abc import Sequence

from tfds_catsdogs.base import number_text
from tfds_catsdogs.base.messages import Spelling, counted, printable
from tfds_catsdogs.model.fixes import changes_in_words
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.reporting.checks import CHECKS
from tfds_catsdogs.reporting.data import BoxStatistics, Report
from tfds_catsdogs.store.summary import what_it_holds

_SHOWN = 3
_MOST_TARGETS = 10


def box_lines(boxes: BoxStatistics) -> list[str]:
    count, area, aspect = boxes["per_image"], boxes["relative_area"], boxes["aspect_ratio"]
    return [
        f"{counted(boxes['count'], 'box')}; {count['min']:g} to {count['max']:g} per image, "
        f"median {count['median']:g}",
        f"area {area['min']:.2%} to {area['max']:.2%} of the image, median {area['median']:.2%}",
        f"aspect ratio (width / height) {aspect['min']:.2f} to {aspect['max']:.2f}, median "
        f"{aspect['median']:.2f}",
        f"images with no object: {boxes['images_without_objects']}; with a tiny box: "
        f"{len(boxes['tiny'])}; with a repeated box: {len(boxes['repeated'])}",
    ]


def leak_lines(report: Report, manifest: Manifest, spelled: Spelling) -> list[str]:
    lines = [
        f"{found['relatives']:,} of the {report['splits'][split]['examples']:,} images in {split} "
        f"{'has' if found['relatives'] == 1 else 'have'} a copy or a related image in train "
        f"({found['copies']:,} with a copy)."
        for split, found in report["leaked"].items()
        if found["relatives"]
    ]
    if (pattern := report["suggested_group_by"]) and report["related_leaks"]:
        advice = (
            "Images that share part of their name look alike. To keep each such group in one "
            f"split, build with group_by=r'{pattern}'{manifest.regrouping_needs}."
        )
        lines.append(spelled(advice))
    return lines


def gap_lines(report: Report, spelled: Spelling) -> list[str]:
    titles = collections.defaultdict(list)
    for gap in report["not_checked"]:
        # The reasons of a check that ran may name a user's classes.
        reason = gap["reason"] if gap["ran"] else spelled(gap["reason"])
        titles[reason, gap["ran"]].append(CHECKS[gap["check"]].title.lower())
    return [
        f"Left out of the check for {', '.join(checks)}: {reason}."
        if ran
        else f"Not checked: {', '.join(checks)}: {reason}."
        for (reason, ran), checks in titles.items()
    ]


def clean_lines(report: Report) -> list[str]:
    clean = [
        check.title[0].lower() + check.title[1:]
        for check in CHECKS.values()
        if check.has_run(report) and not (check.has_found(report) or check.findings(report))
    ]
    return [f"None found: {', '.join(clean)}."] if clean else []


def _first_few(entries: Sequence[str]) -> list[str]:
    more = [f"  and {len(entries) - _SHOWN} more"] if entries[_SHOWN:] else []
    return [f"  {entry[:200]}" for entry in entries[:_SHOWN]] + more


def summary(report: Report, manifest: Manifest, spelled: Spelling) -> str:
    sizes = ", ".join(f"{split} {part['examples']:,}" for split, part in report["splits"].items())
    lines = [f"{report['name']}: {sizes}; {what_it_holds(manifest)}"]
    lines += leak_lines(report, manifest, spelled)
    kept = []
    for check in CHECKS.values():
        found, reviewed = check.shown(report)
        repeated = len(check.findings(report)) - len(found) - len(reviewed)
        if check.outlasts_review:
            found += reviewed
        elif reviewed:
            kept.append(f"{check.title.lower()} {len(reviewed):,}")
        if found:
            fixing = (
                f" With --fixes: {check.to_fix[0].lower()}{check.to_fix[1:]}."
                if check.to_fix
                else ""
            )
            lines.append(
                f"{check.title}: {len(found)}. {spelled(check.advice_for(manifest))}{fixing}"
            )
            lines += _first_few([finding.text for finding in found])
        if repeated:
            more = " more" if found else ""
            lines.append(f"{check.title}: {repeated:,}{more}, listed above.")
    if kept:
        lines.append(f"Reviewed and kept: {', '.join(kept)}.")
    if applied := changes_in_words(report["fixes"]):
        lines += [f"Fixes applied: {len(applied)}.", *_first_few(applied)]
    if report["boxes"]:
        lines += ["Boxes:", *(f"  {line}" for line in box_lines(report["boxes"]))]
    for name, by_split in list(report["targets"].items())[:_MOST_TARGETS]:
        ranges = (
            f"{split} {number_text.exact(part['min'])} to {number_text.exact(part['max'])}"
            for split, part in by_split.items()
        )
        lines.append(f"Target {name}: {', '.join(ranges)}")
    lines += clean_lines(report) + gap_lines(report, spelled)
    return "\n".join(map(printable, lines))
