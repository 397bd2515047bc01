"""The report as a few lines of text."""

from typing import Any

from tfds_catsdogs.core.messages import counted, printable

# Key, title, and what to do about it.
CHECKS = [
    (
        "leaks",
        "Leaks between splits",
        "They inflate test scores. Build with duplicates='drop' or 'group'.",
    ),
    ("label_conflicts", "Label conflicts", "One picture has different labels. Correct the source."),
    ("duplicates", "Duplicates", "Build with duplicates='drop' to keep one of each."),
    (
        "shared_names",
        "Shared Roboflow names",
        "Perhaps one source picture in two splits. Look at them.",
    ),
    ("missing_classes", "Classes missing from a split", "They cannot be learnt, or scored, there."),
    ("imbalance", "Class imbalance", "Pass class_weights(builder) to fit."),
    ("blank", "Blank pictures", "Remove them from the source."),
    ("dark", "Very dark pictures", "Look at them."),
    ("blurred", "Blurred pictures", "Look at them."),
    ("odd_sizes", "Odd sizes", "Resizing will distort them most."),
    ("skipped", "Skipped", "These are not in the dataset."),
    ("repaired", "Repaired", "These were stored in a corrected form."),
    ("ignored", "Ignored", "These are not part of the layout."),
]
_SHOWN = 3


def entries(report: dict[str, Any], key: str) -> list[str]:
    """One line for each finding of a kind."""
    found = report[key]
    if key == "imbalance":
        return (
            [f"{found['largest']} is {found['ratio']:g} times as common as {found['smallest']}"]
            if found
            else []
        )
    if key == "missing_classes":
        return [f"{entry['class']} in {entry['split']}" for entry in found]
    if key in ("skipped", "repaired", "ignored"):
        return [f"{entry['path']}: {entry['reason']}" for entry in found]
    return [", ".join(entry) if isinstance(entry, list) else entry for entry in found]


def box_lines(boxes: dict[str, Any]) -> list[str]:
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


def summary(report: dict[str, Any]) -> str:
    sizes = ", ".join(f"{split} {part['examples']:,}" for split, part in report["splits"].items())
    lines = [f"{report['name']}: {sizes}; {counted(len(report['class_names']), 'class')}"]
    clean = []
    for key, title, advice in CHECKS:
        if found := entries(report, key):
            lines.append(f"{title}: {len(found)}. {advice}")
            lines += [f"  {entry[:200]}" for entry in found[:_SHOWN]]
            lines += [f"  and {len(found) - _SHOWN} more"] * (len(found) > _SHOWN)
        else:
            clean.append(title[0].lower() + title[1:])
    if report["boxes"]:
        lines += ["Boxes:", *(f"  {line}" for line in box_lines(report["boxes"]))]
    if clean:
        lines.append(f"None found: {', '.join(clean)}.")
    return "\n".join(map(printable, lines))
