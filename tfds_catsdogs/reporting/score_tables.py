"""A score in words and tables, which the terminal and the page share."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from tfds_catsdogs.base import number_text
from tfds_catsdogs.base.messages import counted, printable

Data = Mapping[str, Any]
Table = list[list[str]]
_TITLES = {
    "map": "mAP", "map50": "mAP50", "map75": "mAP75", "mar": "mAR", "box_map": "box mAP",
    "f1": "F1", "micro_f1": "micro F1", "mean_iou": "mean IoU", "iou": "IoU", "mae": "MAE",
    "rmse": "RMSE", "r2": "R²",
}  # fmt: skip
_AMOUNTS = ("mae", "rmse", "r2")
_COUNTED = {"label": "images", "labels": "images", "target": "images", "mask": "pixels"}
_COMPARED = {"masks": "masks", "keypoints": "keypoints", "corners": "oriented boxes"}
_MOST_CLASSES = 30


def _number(figure: str, value: float | None) -> str:
    if value is None:
        return "-"
    if figure in _AMOUNTS:
        return number_text.brief(value)
    return f"{min(value, 0.999) if value < 1 else value:.1%}"  # Only a perfect one shows as 100.


def _interval(figure: str, bounds: Sequence[float | None]) -> str:
    return "-" if None in bounds else " to ".join(_number(figure, one) for one in bounds)


def headline(scores: Data) -> str:
    """Such as "accuracy 97.1%; 95.8% without the 32 leaked images"."""
    figure, clean = next(iter(scores["intervals"])), scores["without_leaks"]
    text = f"{_TITLES.get(figure, figure)} {_number(figure, scores[figure])}"
    if not clean:
        return f"{text}; leaks were not looked for"
    if not clean["leaked"]:
        return f"{text}; no image has a duplicate or related image in training"
    if not clean["images"]:
        return f"{text}; but every image is leaked from training"
    leaked = counted(len(clean["leaked"]), "leaked image")
    return f"{text}; {_number(figure, clean[figure])} without the {leaked}"


def notes(scores: Data) -> list[str]:
    count = counted(scores["images"], "image")
    if scores["groups"] < scores["images"]:
        count += f" in {counted(scores['groups'], 'group')}; the intervals resample whole groups"
    lines = [f"{scores['split']} of {scores['name']}: {count}."]
    if scores["unlabelled"]:
        lines.append(f"Left out: {counted(scores['unlabelled'], 'unlabelled image')}.")
    if scores["missing"]:
        lines.append(f"Counted as wrong: {counted(len(scores['missing']), 'missing prediction')}.")
    if scores["scored"] in _COMPARED:
        lines.append(f"Objects are compared by their {_COMPARED[scores['scored']]}.")
    if (least := scores["min_score"]) is not None:
        lines.append(
            "Precision, recall, F1 and the confusion matrix count predictions with a score of at "
            f"least {least:g}."
        )
    return lines


def overall(scores: Data) -> Table:
    clean = scores["without_leaks"]
    sides = [scores, clean] if clean and clean["leaked"] and clean["images"] else [scores]
    rows = [["", "all", "95% interval", "without leaks", "95% interval"][: 1 + 2 * len(sides)]]
    for figure in scores["intervals"]:
        rows.append([_TITLES.get(figure, figure)])
        for side in sides:
            rows[-1] += [
                _number(figure, side[figure]),
                _interval(figure, side["intervals"][figure]),
            ]
    return rows


def per_class(scores: Data, most: int | None = None) -> Table:
    """Of more than `most`, the weakest. The interval is that of the first figure."""
    classes = scores["per_class"]
    first, *others = next(iter(classes.values()))["intervals"]
    names = [name for name in classes if classes[name][first] is not None]
    if most and len(names) > most:
        sign = -1 if first in _AMOUNTS else 1
        names = sorted(names, key=lambda name: sign * classes[name][first])[:most]
    titles = [_TITLES.get(figure, figure).removeprefix("m") for figure in (first, *others)]
    noun = "target" if first in _AMOUNTS else "class"
    rows = [
        [noun, _COUNTED.get(scores["scored"], "objects"), titles[0], "95% interval", *titles[1:]]
    ]
    for name in names:
        own = classes[name]
        start = [f"{own['support']:,}", _number(first, own[first])]
        rest = (_number(figure, own[figure]) for figure in others)
        rows.append([name, *start, _interval(first, own["intervals"][first]), *rest])
    return rows


def as_text(scores: Data) -> str:
    classes = per_class(scores, _MOST_CLASSES)
    lines = [headline(scores), *notes(scores), "", *_aligned(overall(scores))]
    if len(scores["per_class"]) > 1:
        lines += ["", *_aligned(classes)]
    if len(per_class(scores)) > len(classes):
        lines.append(f"These are the {_MOST_CLASSES} weakest. per_class has them all.")
    return "\n".join(map(printable, lines))


def _width(cell: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in cell)


def _aligned(table: Table) -> list[str]:
    table = [list(map(printable, row)) for row in table]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    lines = []
    for first, *others in table:
        pairs = zip(others, widths[1:], strict=True)
        start = first + " " * (widths[0] - _width(first))
        lines.append("  ".join([start, *(cell.rjust(width) for cell, width in pairs)]))
    return lines
