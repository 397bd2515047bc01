"""Boxes and masks that are probably slips."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from tfds_catsdogs.base.names import is_background
from tfds_catsdogs.reporting.checks.check import Check, Finding
from tfds_catsdogs.reporting.data import OddAnnotation, Problem, target_of
from tfds_catsdogs.reporting.evidence import Evidence, Measured
from tfds_catsdogs.reporting.statistics import TINY_BOX_PIXELS
from tfds_catsdogs.scoring.run_lengths import box_overlaps

_COINCIDE_FROM = 0.9
_BOXES_A_BLOCK = 512
_LEAST_OF_A_CLASS = 20
# A box must be this many quartile ranges beyond its class's, and this many times off its median.
_FAR_RANGES = 3
_FAR_FACTOR = 3


def _entry(
    evidence: Evidence, image: Measured, place: int, problem: Problem, detail: str
) -> OddAnnotation:
    number = evidence.object_number(image.name, place)
    return {"path": image.name, "object": number, "problem": problem, "detail": detail}


def _tiny(evidence: Evidence, image: Measured) -> Iterator[OddAnnotation]:
    for place in np.flatnonzero(image.original_box_sides.min(axis=1) < TINY_BOX_PIXELS).tolist():
        height, width = image.original_box_sides[place]
        detail = f"this {image.labels[place]} is {width:.1f} by {height:.1f} pixels"
        yield _entry(evidence, image, place, "tiny", detail)


def _coinciding(evidence: Evidence, image: Measured) -> Iterator[OddAnnotation]:
    boxes = image.relative_yxyx
    for start in range(0, len(boxes) if len(boxes) > 1 else 0, _BOXES_A_BLOCK):
        block = boxes[start : start + _BOXES_A_BLOCK]
        earlier = np.tril(box_overlaps(block, boxes, np.zeros(len(boxes), bool)), start - 1)
        for row in np.flatnonzero(earlier.max(axis=1) >= _COINCIDE_FROM).tolist():
            place, other = start + row, int(earlier[row].argmax())
            number = evidence.object_number(image.name, other)
            detail = (
                f"this {image.labels[place]} nearly coincides with object {number}, which is "
                f"{image.labels[other]} (IoU {earlier[row, other]:.2f})"
            )
            yield _entry(evidence, image, place, "coincides", detail) | {"other": number}


def _out_of_line(evidence: Evidence, images: Sequence[Measured]) -> Iterator[OddAnnotation]:
    by_class = collections.defaultdict(list)
    for image in images:
        for place, pixels in enumerate(image.original_box_sides.tolist()):
            if min(pixels) >= TINY_BOX_PIXELS:
                by_class[image.labels[place]].append((image, place, pixels))
    for name, boxes in by_class.items():
        if len(boxes) < _LEAST_OF_A_CLASS:
            continue
        sides = np.log([pixels for *_, pixels in boxes])
        scales = np.log([image.original_size for image, *_ in boxes]).mean(axis=1)
        measures = {
            ("smaller", "larger"): sides.mean(axis=1) - scales,
            ("narrower", "flatter"): sides[:, 1] - sides[:, 0],
        }
        details: dict[int, str] = {}
        for words, values in measures.items():
            low, median, high = np.percentile(values, [25, 50, 75])
            reach = _FAR_RANGES * (high - low)
            is_far = (values < low - reach) | (values > high + reach)
            is_far &= np.abs(values - median) > np.log(_FAR_FACTOR)
            for row in np.flatnonzero(is_far).tolist():
                factor, word = np.exp(abs(values[row] - median)), words[int(values[row] > median)]
                details.setdefault(row, f"it is {factor:.0f} times {word} than the usual {name}")
        for row, detail in details.items():
            yield _entry(evidence, *boxes[row][:2], "out of line", detail)


def _empty_masks(evidence: Evidence, image: Measured) -> Iterator[OddAnnotation]:
    for place in image.empty_masks:
        detail = f"the mask of this {image.labels[place]} has no pixel"
        yield _entry(evidence, image, place, "empty mask", detail)
    stored = evidence.stored
    is_judged = stored.task.labels_pixels and image.split in stored.labelled_splits
    if is_judged and all(map(is_background, image.labels)):
        yield {"path": image.name, "problem": "empty mask", "detail": "its mask marks nothing"}


def _find(evidence: Evidence) -> list[OddAnnotation]:
    found = list(_out_of_line(evidence, evidence.pictures))
    for image in evidence.pictures:
        for check in (_tiny, _coinciding, _empty_masks):
            found += check(evidence, image)
    return sorted(found, key=lambda e: (e["problem"], e["path"], e.get("object", 0)))


def _finding(entry: OddAnnotation) -> Finding:
    return Finding(f"{target_of(entry)}: {entry['detail']}", [target_of(entry)])


ODD_ANNOTATIONS = Check(
    "odd_annotations",
    "Odd boxes and masks",
    _find,
    lambda found: list(map(_finding, found)),
    "They may be annotation mistakes.",
    "Exclude the mistakes, and keep the rest",
)
