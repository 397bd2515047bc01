"""Boxes, masks and keypoints in records of the Object Detection API."""

import math

import numpy as np

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.names import class_name
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.annotations.shapes import run_lengths_of
from tfds_catsdogs.layouts.records import values
from tfds_catsdogs.layouts.records.label_maps import LabelMap
from tfds_catsdogs.layouts.records.labels import raw_labels
from tfds_catsdogs.layouts.records.streams import Features, RecordRef
from tfds_catsdogs.layouts.records.survey import Survey
from tfds_catsdogs.model.samples import Annotation, Place, RunLengths, TaskName
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree

BOX_KEYS = [f"image/object/bbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax")]
ID_KEY = "image/object/class/label"
TEXT_KEY = "image/object/class/text"
FLAG_KEYS = {"image/object/is_crowd": "is_crowd", "image/object/difficult": "is_difficult"}
AREA_KEY = "image/object/area"
KEYS = (*BOX_KEYS, ID_KEY, TEXT_KEY, *FLAG_KEYS, AREA_KEY)
MASK_KEY = "image/object/mask"
KEYPOINT_KEYS = [f"image/object/keypoint/{part}" for part in ("x", "y", "visibility", "num")]
PART_KEYS: dict[TaskName, list[str]] = {
    "instance_segmentation": [MASK_KEY],
    "keypoints": KEYPOINT_KEYS,
}
# Fractions pass 1 by rounding or by sloppy drawing, but not by this much.
_LARGEST_FRACTION = 2


def holds_objects(survey: Survey) -> bool:
    """ImageNet's records have boxes too, but their labels belong to the whole image."""
    has_boxes = all(key in survey.keys for key in BOX_KEYS)
    return has_boxes and (ID_KEY in survey.keys or TEXT_KEY in survey.keys)


def task_for(survey: Survey, wanted: TaskName | None, ledger: Ledger) -> TaskName:
    """Masks and keypoints are read only when they are asked for."""
    held = [
        task
        for task, (key, *_) in PART_KEYS.items()
        if key in survey.keys and survey.keys[key].counts[1]
    ]
    if wanted in held:
        return wanted
    for task in held if wanted is None else ():
        ledger.note(f"task={task!r} would also read {PART_KEYS[task][0]!r}.")
    return "detection"


def has_pixel_boxes(survey: Survey) -> bool:
    """The API's floats are fractions, but scripts forget to divide. One record proves nothing."""
    boxed = [features for features in survey.sample if len(values.listed(features, BOX_KEYS[0]))]
    return sum(map(_exceeds_fractions, boxed)) * 2 > len(boxed)


def _exceeds_fractions(features: Features) -> bool:
    sides = (side for key in BOX_KEYS for side in values.listed(features, key))
    return any(isinstance(side, float) and side > _LARGEST_FRACTION for side in sides)


def objects_of(
    features: Features,
    ref: RecordRef,
    label_map: LabelMap,
    texts: dict[int, str],
    tree: Tree,
    may_be_pixels: bool,
    task: TaskName | None,
) -> list[tuple[int | str, Annotation]]:
    """Each object with its id, or its text when it has no id. `texts` collects the ids' names."""
    ledger, limits = tree.ledger, tree.limits
    sides = [list(values.listed(features, key)) for key in BOX_KEYS]
    ids, words = raw_labels(features, ID_KEY), _words(features)
    if ids and not any(words):
        words = []
    count = len(sides[0])
    if {len(part) for part in (*sides, ids or words)} != {count} or len(words) not in (0, count):
        raise Fault("its lists of box sides and classes differ in length")
    marks = {flag: list(values.listed(features, key)) for key, flag in FLAG_KEYS.items()}
    areas = list(values.listed(features, AREA_KEY))
    pngs = _object_masks(features, count) if task == "instance_segmentation" else None
    points = _keypoints(features, count) if task == "keypoints" else None
    floats_are_pixels = may_be_pixels and _exceeds_fractions(features)
    if floats_are_pixels:
        ledger.note("The boxes are too large for fractions of the size, and were read as pixels.")
    found = []
    for number, box in enumerate(zip(*sides, strict=True)):
        place = Place(ref.path, item=f"record {ref.number}, object {number + 1}")
        with ledger.guard(ref.path, losing="object", about=place.item):
            if not all(isinstance(side, int | float) and math.isfinite(side) for side in box):
                raise Fault("its box is not four numbers")
            label = ids[number] if ids else words[number]
            if isinstance(label, int):
                _check_class(label, words[number] if words else "", label_map, texts)
            elif not label:
                raise Fault("its class is empty")
            elif label_map.names and not label_map.ids_called(label):
                raise Fault(f"the class {label!r} is unknown to the label map")
            flags = frozenset(f for f in marks if len(marks[f]) == count and marks[f][number] == 1)
            in_pixels = floats_are_pixels or isinstance(box[0], int)
            has_area = len(areas) == count and text.is_number(areas[number])
            item = Annotation(
                "",
                place,
                box,
                relative=not in_pixels,
                flags=flags,
                run_lengths=_run_lengths(pngs[number], limits) if pngs else None,
                keypoints=None if points is None else points[number],
                stated_area=max(text.number(areas[number]), 0) if has_area else 0,
            )
            found.append((label, item))
    return found


def _object_masks(features: Features, count: int) -> list[bytes]:
    pngs = list(values.listed(features, MASK_KEY))
    if len(pngs) != count or not all(isinstance(png, bytes) for png in pngs):
        raise Fault(f"its {MASK_KEY!r} is not one PNG for each box")
    return pngs


def _run_lengths(png: bytes, limits: Limits) -> RunLengths:
    return run_lengths_of(masks.read_values(png, limits))


def _keypoints(features: Features, count: int) -> np.ndarray | None:
    """As (objects, points, 3). The API marks an absent point with NaN, or by its visibility."""
    x, y, visibility = (list(values.listed(features, key)) for key in KEYPOINT_KEYS[:3])
    if not x:
        return None
    columns = [x, y, visibility or [2] * len(x)]
    are_numbers = not any(isinstance(value, bytes) for column in columns for value in column)
    if not are_numbers or not count or len(x) % count or len(set(map(len, columns))) > 1:
        raise Fault("its lists of keypoints do not have the same count for each box")
    points = np.transpose(columns).reshape(count, -1, 3)
    return np.where(np.isfinite(points).all(axis=-1, keepdims=True), points, 0)


def _words(features: Features) -> list[str]:
    """One for each object, so an empty one keeps its place."""
    return [
        class_name(item.decode(errors="replace") if isinstance(item, bytes) else str(item))
        for item in values.listed(features, TEXT_KEY)
    ]


def _check_class(number: int, word: str, label_map: LabelMap, texts: dict[int, str]) -> None:
    if number < 0 or (label_map.names and number not in label_map.names):
        raise Fault(f"the class id {number} is unknown to the label map")
    if not word:
        return
    expected = label_map.names.get(number) or texts.setdefault(number, word)
    if label_map.contradicts(number, word) if label_map.names else word != expected:
        raise Fault(f"the class id {number} means {expected!r}, but its text is {word!r}")
