"""The shapes that annotation tools draw, and the objects that they make alone or in groups."""

import collections
import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.imaging import images, masks
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector, Draft, task_of_objects
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.items import PlacedObject
from tfds_catsdogs.model.samples import (
    Annotation,
    Box,
    Place,
    RunLengths,
    Sample,
    Scan,
    Size,
    TaskName,
    corners_of,
    hull,
)
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree

_MOST_PIXELS_A_SIDE = 2**31
_TURN = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_UNIT_CIRCLE = np.stack([np.cos(_TURN), np.sin(_TURN)], axis=1)


class Keypoint(NamedTuple):
    name: str
    x: float
    y: float
    visibility: int = 2
    """As in COCO: 0 is absent, 1 hidden and 2 visible."""


@dataclasses.dataclass(frozen=True)
class Shape:
    """What one stroke of a tool gives, in pixels."""

    xyxy: Box | None = None
    """None for points, which are no object by themselves."""
    ring: np.ndarray | None = None
    corners: np.ndarray | None = None
    pixels: np.ndarray | None = None
    """A mask that fills `xyxy`."""
    keypoints: Sequence[Keypoint] = ()
    may_pass_edge: bool = False

    @property
    def is_outline(self) -> bool:
        return self.ring is not None or self.pixels is not None


class Drawn(NamedTuple):
    """A shape in a file. `read` is called later, so that all readers' faults end alike."""

    label: str
    group: str | None
    place: Place
    read: Callable[[], Shape]


class EmptyShape(Fault):
    """A slip of the mouse. It covers nothing, so its image is sound without it."""


def unread(kind: str) -> Fault:
    return Fault(f"its shape is {kind!r}, which no task stores")


def rotated(points: np.ndarray, centre: np.ndarray, radians: float) -> np.ndarray:
    """Clockwise on the screen, as CVAT, VIA and roLabelImg all count."""
    cosine, sine = np.cos(radians), np.sin(radians)
    return (points - centre) @ np.array([[cosine, sine], [-sine, cosine]]) + centre


def rotated_corners(xyxy: Box, radians: float) -> np.ndarray:
    corners = corners_of(xyxy)
    return rotated(corners, corners.mean(axis=0), radians)


def with_cvat_rotation(item: Annotation, degrees: object) -> Annotation:
    """In formats without rotation, CVAT gives it as an attribute. Other words are the user's."""
    if not text.is_number(degrees) or not text.number(degrees) % 360:
        return item
    corners = rotated_corners(item.xyxy, np.radians(text.number(degrees)))
    return dataclasses.replace(item, xyxy=hull(corners), corners=corners)


def oriented_box(corners: np.ndarray) -> Shape:
    return Shape(hull(corners), corners=corners)


def polygon(ring: np.ndarray) -> Shape:
    if len(ring) < 3:
        raise EmptyShape("it has too few points for a polygon")
    return Shape(hull(ring), ring=ring)


def ellipse(x: float, y: float, x_radius: float, y_radius: float, radians: float = 0) -> Shape:
    centre = np.array([x, y])
    ring = rotated(centre + _UNIT_CIRCLE * (x_radius, y_radius), centre, radians)
    return Shape(hull(ring), ring=ring, may_pass_edge=True)


def cuboid(corners: np.ndarray) -> Shape:
    """The box around it. Tools let its far corners leave the image."""
    return Shape(hull(corners), may_pass_edge=True)


def brush_mask(pixels: np.ndarray, left: int, top: int) -> Shape:
    rows, columns = np.flatnonzero(pixels.any(axis=1)), np.flatnonzero(pixels.any(axis=0))
    if not len(rows):
        raise EmptyShape("its mask is empty")
    pixels = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    left, top = left + int(columns[0]), top + int(rows[0])
    box = (left, top, left + pixels.shape[1], top + pixels.shape[0])
    return Shape(box, pixels=pixels != 0, may_pass_edge=True)


def points(label: str, rows: np.ndarray, visibility: int = 2) -> Shape:
    return Shape(keypoints=[Keypoint(label, x, y, visibility) for x, y in rows])


def skeleton(keypoints: Sequence[Keypoint]) -> Shape:
    """Its box lies around its points, and is at least a pixel wide and high."""
    present = [(point.x, point.y) for point in keypoints if point.visibility]
    if not present:
        raise EmptyShape("none of its points is in the image")
    left, top, right, bottom = hull(np.array(present))
    box = (min(left, right - 1), min(top, bottom - 1), right, bottom)
    return Shape(box, keypoints=keypoints, may_pass_edge=True)


def run_lengths_of(mask: np.ndarray) -> RunLengths:
    """Of a mask of (height, width), in which every value but 0 is the object."""
    flat = (mask != 0).T.ravel()
    edges = np.flatnonzero(np.diff(flat, prepend=False))
    return RunLengths((mask.shape[0], mask.shape[1]), np.diff([0, *edges, flat.size]).tolist())


@dataclasses.dataclass
class _Object:
    """The shapes of one object, while its image is being read."""

    first: Drawn
    areas: list[Shape]
    keypoints: list[Keypoint] = dataclasses.field(default_factory=list)

    @property
    def xyxy(self) -> Box:
        boxes = [shape.xyxy for shape in self.areas if shape.xyxy]
        # A box that was written backwards stays so, and is reported as degenerate.
        return boxes[0] if len(boxes) == 1 else hull(np.reshape(boxes, (-1, 2)))

    def covers(self, keypoints: Sequence[Keypoint]) -> bool:
        left, top, right, bottom = self.xyxy
        inside = [left <= p.x <= right and top <= p.y <= bottom for p in keypoints if p.visibility]
        return sum(inside) * 2 > len(inside)


class Drawings:
    """Makes samples of what a tool's files draw on each image."""

    def __init__(self, tree: Tree, config: BuildConfig) -> None:
        self.collector = Collector(tree)
        self.keypoint_names: list[str] = []
        """In stored order. A reader may list them beforehand; others join as they are met."""
        self._tree = tree
        self._wanted = set(map(names.fold, config.class_names or ()))

    def add(self, draft: Draft, listed: Sequence[Drawn]) -> None:
        """Takes all the shapes of one image."""
        groups: dict[object, list[tuple[Drawn, Shape]]] = collections.defaultdict(list)
        for number, drawn in enumerate(listed):
            try:
                if not drawn.label:
                    raise Fault("it has no class, or several (give it one)")
                shape = drawn.read()
                if not all(abs(side) < _MOST_PIXELS_A_SIDE for side in shape.xyxy or ()):
                    raise Fault("it has points far outside the image")
            except EmptyShape as fault:
                path, line, item = drawn.place
                with self._tree.ledger.guard(path, line, losing="object", about=item):
                    raise fault
            except Fault as fault:
                self._leave_out(draft, drawn, fault.cause)
            else:
                groups[number if drawn.group is None else drawn.group].append((drawn, shape))
        objects = [found for group in groups.values() for found in self._objects(draft, group)]
        position = {drawn: number for number, drawn in enumerate(listed)}
        for found in sorted(objects, key=lambda found: position[found.first]):
            try:
                draft.objects.append(self._annotation(found, draft.declared_size))
            except Fault as fault:
                self._leave_out(draft, found.first, fault.cause)

    def _leave_out(self, draft: Draft, drawn: Drawn, cause: str) -> None:
        if not drawn.label:
            self.collector.lose_to_unread_object(draft.name, drawn.place, cause)
        elif not self._wanted or names.fold(drawn.label) in self._wanted:
            cause += f" (class_names= without {drawn.label!r} keeps the image)"
            self.collector.lose_to_unread_object(draft.name, drawn.place, cause)

    def _objects(self, draft: Draft, group: list[tuple[Drawn, Shape]]) -> list[_Object]:
        """One object for each label in a group, to which the group's points then belong."""
        by_label = collections.defaultdict(list)
        for drawn, shape in group:
            if shape.xyxy and not shape.keypoints:
                by_label[drawn.label].append((drawn, shape))
        objects = []
        for pieces in by_label.values():
            # Outlines are parts of one object, which may also have a box. Two boxes are two.
            boxes = [(drawn, shape) for drawn, shape in pieces if not shape.is_outline]
            if len(boxes) > 1:
                objects += [_Object(drawn, [shape]) for drawn, shape in boxes]
                pieces = [(drawn, shape) for drawn, shape in pieces if shape.is_outline]
            if pieces:
                objects.append(_Object(pieces[0][0], [shape for _, shape in pieces]))
        skeletons = [(drawn, shape) for drawn, shape in group if shape.xyxy and shape.keypoints]
        # A skeleton may be grouped with its own box, or with a thing that it holds.
        if len(objects) == len(skeletons) == 1 and objects[0].covers(skeletons[0][1].keypoints):
            objects[0].keypoints += skeletons[0][1].keypoints
        else:
            objects += [_Object(d, [shape], list(shape.keypoints)) for d, shape in skeletons]
        for drawn, shape in group:
            if not shape.xyxy and len(objects) == 1:
                objects[0].keypoints += shape.keypoints
            elif not shape.xyxy:
                cause = "it is a point, and is not in a group with exactly one object"
                self._leave_out(draft, drawn, cause)
        return objects

    def _annotation(self, found: _Object, size: Size | None) -> Annotation:
        has_pixels = any(shape.pixels is not None for shape in found.areas)
        rings = tuple(shape.ring for shape in found.areas if shape.ring is not None)
        return Annotation(
            found.first.label,
            found.first.place,
            found.xyxy,
            polygons=() if has_pixels else rings,
            run_lengths=self._painted(found.areas, size) if has_pixels else None,
            keypoints=self._rows_of(found.keypoints) if found.keypoints else None,
            corners=next((s.corners for s in found.areas if s.corners is not None), None),
            may_pass_edge=any(shape.may_pass_edge for shape in found.areas),
        )

    def _painted(self, areas: list[Shape], size: Size | None) -> RunLengths:
        if size is None:
            raise Fault("it is a mask, and the file does not give the image's width and height")
        images.check_pixels(size[0] * size[1], self._tree.limits)
        mask = np.zeros(size, np.uint8)
        for shape in areas:
            if shape.ring is not None:
                outline = PlacedObject("", (0, 0, 1, 1), polygons=(shape.ring / size[::-1],))
                mask |= masks.object_mask(outline, 1, size)
            elif shape.pixels is not None and shape.xyxy:
                left, top, right, bottom = map(int, shape.xyxy)
                window = mask[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
                inside = shape.pixels[max(-top, 0) :, max(-left, 0) :]
                window |= inside[: window.shape[0], : window.shape[1]]
        return run_lengths_of(mask)

    def _rows_of(self, keypoints: list[Keypoint]) -> np.ndarray:
        """Each point in the row of its name. A name that repeats is numbered as it was drawn."""
        seen: collections.Counter[str] = collections.Counter()
        by_name = {}
        for name, x, y, visibility in keypoints:
            seen[name] += 1
            own = name if seen[name] == 1 else f"{name} {seen[name]}"
            by_name[own] = (x, y, visibility) if visibility else (0, 0, 0)
        self.keypoint_names = common.merged_classes(self.keypoint_names, by_name)
        return np.array([by_name.get(name, (0, 0, 0)) for name in self.keypoint_names], float)

    def scan(self, layout: str) -> Scan:
        """Of the objects; or of the images' own tags, if nothing is drawn."""
        samples = self.collector.samples()
        if any(s.labels for s in samples) and not any(s.objects for s in samples):
            is_single = all(len(sample.labels) <= 1 for sample in samples)
            task: TaskName = "classification" if is_single else "multi_label"
            return Scan(samples, task, layout)
        samples = list(map(self._with_objects_only, samples))
        task = task_of_objects(samples, self._tree.ledger)
        if task != "keypoints":
            return Scan(samples, task, layout)
        order = names.mirrored_order(self.keypoint_names)
        flips = {name: order for sample in samples for name in sample.classes}
        return Scan(samples, task, layout, keypoint_names=self.keypoint_names, keypoint_flips=flips)

    def _with_objects_only(self, sample: Sample) -> Sample:
        """Without tags, and with rows for the keypoints that only later images named."""
        objects = []
        for item in sample.objects:
            if item.keypoints is not None:
                absent = np.zeros((len(self.keypoint_names) - len(item.keypoints), 3))
                item = dataclasses.replace(item, keypoints=np.vstack([item.keypoints, absent]))
            objects.append(item)
        return dataclasses.replace(sample, labels=(), objects=tuple(objects))
