"""LabelMe: one JSON file for each picture, with rectangles, polygons and circles, or flags."""

import dataclasses
import posixpath
from typing import Any

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector, task_of_objects
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Scan, TaskName, hull
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import field, text_field
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

_AREAS = ("rectangle", "polygon", "circle", "rotation", "oriented_rectangle")
_CIRCLE = np.exp(np.linspace(0, 2j * np.pi, 64, endpoint=False))


def detect(tree: Tree) -> Match:
    paths = [path for path in tree.with_suffix(".json") if '"shapes"' in text.glance(tree, path)]
    # A few among many pictures are leftovers in class folders.
    return common.with_pictures(tree, paths, is_telling=len(paths) * 4 >= len(tree.pictures))


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector, index = Collector(tree), PictureIndex(tree.pictures)
    for path in common.required(tree, detect(tree), "LabelMe"):
        with tree.ledger.guard(path, losing="picture"):
            document = documents.read_json(tree, path)
            shapes = field(document, "shapes", list)
            # The file's own name is surer than imagePath, which goes stale when people rename.
            folder = posixpath.dirname(path)
            picture = index.get(names.stem(path), folder) or index.find(
                text_field(document, "imagepath"), folder
            )
            draft = collector.at(picture, names.split_of_folder(path))
            sizes = (field(document, side, default=None) for side in ("imageheight", "imagewidth"))
            draft.declared_size = common.declared_size(*sizes)
            draft.objects += _objects(tree, path, shapes)
            flags = field(document, "flags", dict, {})
            draft.labels = tuple(
                names.class_name(f) for f in flags if flags[f] is True and f != "__ignore__"
            )
    samples = collector.samples()
    if any(sample.objects for sample in samples) or not any(sample.labels for sample in samples):
        samples = [dataclasses.replace(sample, labels=()) for sample in samples]
        task: TaskName = task_of_objects(samples, tree.ledger)
    else:
        task = "classification" if all(len(s.labels) <= 1 for s in samples) else "multi_label"
    return Scan(samples, task, "labelme", unclaimed="it has no JSON file")


def _objects(tree: Tree, path: str, shapes: list[Any]) -> list[Annotation]:
    """Shapes with one label and `group_id` are the pieces of one object."""
    found: dict[object, Annotation] = {}
    for number, shape in enumerate(shapes, 1):
        place = Place(path, item=f"shape {number}")
        with tree.ledger.guard(path, losing="object", about=place.item):
            label = common.class_called(text_field(shape, "label"))
            kind = field(shape, "shape_type", str, "polygon")
            if label == "__ignore__":
                tree.ledger.skip(path, f"{place.item}: it marks an area to ignore")
                continue
            if kind not in _AREAS:
                raise Fault(f"it is a {kind}, and only rectangles, polygons and circles are read")
            item = _annotation(label, place, kind, field(shape, "points", list))
            group = field(shape, "group_id", default=None)
            key = number if group is None or kind != "polygon" else (label, str(group))
            if key in found:
                rings = found[key].polygons + item.polygons
                item = dataclasses.replace(
                    found[key], xyxy=hull(np.concatenate(rings)), polygons=rings
                )
            found[key] = item
    return list(found.values())


def _annotation(label: str, place: Place, kind: str, listed: list[Any]) -> Annotation:
    if not all(isinstance(point, list) and len(point) == 2 for point in listed):
        raise Fault("its points are not pairs of numbers")
    points = common.points_of([value for point in listed for value in point])
    if len(points) < (2 if kind in ("rectangle", "circle") else 3):
        raise Fault(f"it has too few points for a {kind}")
    if kind == "rectangle":
        return Annotation(label, place, hull(points))  # It may be drawn from any corner.
    if kind == "circle":
        rim = np.linalg.norm(points[1] - points[0]) * _CIRCLE
        points = points[0] + np.stack([rim.real, rim.imag], 1)
    if kind in ("rotation", "oriented_rectangle") and len(points) == 4:
        return Annotation(label, place, hull(points), corners=points)
    return Annotation(label, place, hull(points), polygons=(points,))
