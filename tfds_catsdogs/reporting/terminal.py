"""The report as a few lines of text."""

import collections

from tfds_catsdogs.base.messages import counted, printable
from tfds_catsdogs.model.fixes import in_words
from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.reporting.checks import CHECKS
from tfds_catsdogs.reporting.data import BoxStatistics, Report
from tfds_catsdogs.store.summary import what_it_holds

_SHOWN = 3
_MOST_TARGETS = 10


def box_lines(boxes: BoxStatistics) -> list[str]:
    count, area, aspect = boxes["per_image"], boxes["relative_area"], boxes["aspect_ratio"]
    return [
        f"{counted(boxes['count'], 'box')}; {count['min']:g} to {count['max']:g} a picture, "
        f"median {count['median']:g}",
        f"area {area['min']:.2%} to {area['max']:.2%} of the picture, median {area['median']:.2%}",
        f"width over height {aspect['min']:.2f} to {aspect['max']:.2f}, median "
        f"{aspect['median']:.2f}",
        f"pictures with no object: {boxes['images_without_objects']}; with a tiny box: "
        f"{len(boxes['tiny'])}; with a repeated box: {len(boxes['repeated'])}",
    ]


def leak_lines(report: Report, manifest: Manifest) -> list[str]:
    lines = [
        f"{found['relatives']:,} of the {report['splits'][split]['examples']:,} images in {split} "
        f"{'has' if found['relatives'] == 1 else 'have'} a copy or a related image in train "
        f"({found['copies']:,} with a copy)."
        for split, found in report["leaked"].items()
        if found["relatives"]
    ]
    if (pattern := report["suggested_group_by"]) and report["related_leaks"]:
        lines.append(
            "Images that share part of their name look alike. To keep each such group in one "
            f"split, build with group_by=r'{pattern}'{manifest.regrouping_needs}."
        )
    return lines


def gap_lines(report: Report) -> list[str]:
    titles = collections.defaultdict(list)
    for gap in report["not_checked"]:
        titles[gap["reason"], gap["ran"]].append(CHECKS[gap["check"]].title.lower())
    return [
        f"{'for ' * ran}{', '.join(checks)}{',' if ran else ':'} {reason}."
        for (reason, ran), checks in titles.items()
    ]


def summary(report: Report, manifest: Manifest) -> str:
    sizes = ", ".join(f"{split} {part['examples']:,}" for split, part in report["splits"].items())
    lines = [f"{report['name']}: {sizes}; {what_it_holds(manifest)}"]
    lines += leak_lines(report, manifest)
    clean = []
    for check in CHECKS.values():
        if found := check.lines(report):
            lines.append(f"{check.title}: {len(found)}. {check.advice_for(manifest)}")
            lines += [f"  {entry[:200]}" for entry in found[:_SHOWN]]
            lines += [f"  and {len(found) - _SHOWN} more"] * (len(found) > _SHOWN)
        elif check.has_run(report) and not check.has_found(report):
            clean.append(check.title[0].lower() + check.title[1:])
    if applied := [in_words(fix) for fix in report["fixes"] if fix["matches"]]:
        lines.append(f"Fixes applied: {len(applied)}.")
        lines += [f"  {entry[:200]}" for entry in applied[:_SHOWN]]
        lines += [f"  and {len(applied) - _SHOWN} more"] * (len(applied) > _SHOWN)
    if report["boxes"]:
        lines += ["Boxes:", *(f"  {line}" for line in box_lines(report["boxes"]))]
    for name, by_split in list(report["targets"].items())[:_MOST_TARGETS]:
        ranges = (f"{split} {s['min']:g} to {s['max']:g}" for split, s in by_split.items())
        lines.append(f"Target {name}: {', '.join(ranges)}")
    if clean:
        lines.append(f"None found: {', '.join(clean)}.")
    lines += [f"Not checked: {line}" for line in gap_lines(report)]
    return "\n".join(map(printable, lines))
