"""Checks the values of one stated row. A `Fault` names the key."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.annotations import common, shapes
from tfds_catsdogs.layouts.stated.loading import is_amount
from tfds_catsdogs.model.samples import OBJECT_FLAGS, Annotation, Place, hull
from tfds_catsdogs.source import text
from tfds_catsdogs.source.rows_file import Row, Unusable


@contextlib.contextmanager
def value_at(row: Row, key: str) -> Iterator[Any]:
    try:
        if isinstance(value := row.get(key), Unusable):
            raise Fault(value.cause)
        yield value
    except Fault as fault:
        raise Fault(f"{key!r}: {fault.cause}") from fault


def class_of(value: object) -> str:
    if value is None:
        raise Fault("it is missing")
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if is_amount(value):
        raise Fault(f"{value} is no class; give amounts as 'target'")
    if not isinstance(value, str | int | float):
        raise Fault(f"{text.brief(value)} is no class name or id")
    return common.class_called(text.spelled(value))


def classes_of(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(class_of, value if isinstance(value, list) else [value])))


def numbers_of(value: object) -> tuple[float, ...]:
    if not isinstance(value, list):
        return (text.number(int(value) if isinstance(value, bool) else value),)
    return tuple(number for part in value for number in numbers_of(part))


def split_of(value: object) -> str:
    name = str(value).strip()
    if split := names.split_named(name):
        return split
    if not names.is_split_name(name):
        raise Fault(f"{text.brief(value)} is no name of a split, such as 'train' or 'test'")
    return name


def object_of(given: object, place: Place, read_mask: Callable[[Any], np.ndarray]) -> Annotation:
    if not isinstance(given, dict):
        raise Fault(f"it is {text.brief(given)}, not a dict with 'label' and 'xyxy'")
    with value_at(given, "label") as value:
        label = class_of(value)
    with value_at(given, "polygons") as value:
        rings = rings_of(value) if value else ()
    with value_at(given, "mask") as value:
        runs = None if value is None else shapes.run_lengths_of(read_mask(value))
    with value_at(given, "keypoints") as value:
        keypoints = _keypoints(value) if value else None
    with value_at(given, "corners") as value:
        corners = None if value is None else _points(value)
        if corners is not None and len(corners) != 4:
            raise Fault(f"there are {len(corners)}, not 4")
    with value_at(given, "xyxy") as value:
        outline = [*rings, *([] if corners is None else [corners])]
        if value is not None:
            xyxy = common.box_of(numbers_of(value))
        elif outline or runs:
            xyxy = hull(masks.extremes(runs) if runs else np.concatenate(outline))
        else:
            raise Fault("it is missing; give (left, top, right, bottom) in pixels")
    return Annotation(
        label,
        place,
        xyxy,
        polygons=rings,
        run_lengths=runs,
        keypoints=keypoints,
        corners=corners,
        flags=frozenset(flag for flag in OBJECT_FLAGS if given.get(flag)),
    )


def _points(value: object, width: int = 2) -> np.ndarray:
    return common.points_of(list(numbers_of(value)), width)


def rings_of(value: object) -> tuple[np.ndarray, ...]:
    """A list of rings or just one, each as pairs or flat."""
    first = value[0] if isinstance(value, list) else None
    is_pair = isinstance(first, list) and len(first) == 2 and not isinstance(first[0], list)
    listed = (
        value if isinstance(value, list) and isinstance(first, list) and not is_pair else [value]
    )
    rings = tuple(map(_points, listed))
    if min(map(len, rings)) < 3:
        raise Fault("a polygon has fewer than 3 points")
    return rings


def _keypoints(value: object) -> np.ndarray:
    """Rows of x, y and perhaps visibility, or COCO's flat list. A point without x is hidden."""
    if not isinstance(value, list) or not any(isinstance(point, list) for point in value):
        return _points(value, 3)
    rows = []
    for point in value:
        if point is None or (isinstance(point, list) and None in point):
            point = [0, 0, 0]
        if len(numbers := numbers_of(point)) not in (2, 3):
            raise Fault("a point is not (x, y) or (x, y, visibility)")
        rows.append((*numbers, 2)[:3])
    return np.array(rows, float)
