"""LabelMe: one JSON file for each image, with its shapes or flags."""

import base64
import dataclasses
import functools
import posixpath
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts.annotations import common, shapes
from tfds_catsdogs.layouts.annotations.shapes import Drawings, Drawn, Shape
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Place, Scan, hull
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import field, text_field
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree


def detect(tree: Tree) -> Match:
    paths = [path for path in tree.with_suffix(".json") if _looks_like_labelme(tree, path)]
    # A few among many images are leftovers in class folders.
    return common.with_pictures(tree, paths, is_telling=len(paths) * 4 >= len(tree.pictures))


def _looks_like_labelme(tree: Tree, path: str) -> bool:
    start = text.glance(tree, path)
    # With sorted keys, a copy of the whole image comes before the shapes.
    return '"shapes"' in start or ('"imageData"' in start and len(start) < tree.files[path].size)


def read(tree: Tree, config: BuildConfig) -> Scan:
    drawings, index = Drawings(tree, config), PictureIndex(tree.pictures)
    for path in common.required(tree, detect(tree), "LabelMe"):
        with tree.ledger.guard(path, losing="image"):
            document = documents.read_json(tree, path)
            listed = list(_drawn(tree, path, field(document, "shapes", list)))
            flags = field(document, "flags", dict, {})
            # The file's own name is surer than imagePath, which goes stale when people rename.
            folder = posixpath.dirname(path)
            picture = index.get(names.stem(path), folder) or index.find(
                text_field(document, "imagepath"), folder
            )
            draft = drawings.collector.at(picture, names.split_of_folder(path))
            sizes = (field(document, side, default=None) for side in ("imageheight", "imagewidth"))
            draft.declared_size = common.declared_size(*sizes)
            draft.labels = tuple(
                names.class_name(f) for f in flags if flags[f] is True and f != "__ignore__"
            )
            drawings.add(draft, listed)
    return dataclasses.replace(drawings.scan("labelme"), unclaimed="it has no JSON file")


def _drawn(tree: Tree, path: str, entries: list[Any]) -> Iterator[Drawn]:
    for number, entry in enumerate(entries, 1):
        place = Place(path, item=f"shape {number}")
        label = names.class_name(text_field(entry, "label"))
        if label == "__ignore__":
            tree.ledger.skip(path, f"{place.item}: it marks an area to ignore")
            continue
        group = str(field(entry, "group_id", default="")) or None
        yield Drawn(label, group, place, functools.partial(_shape, tree, label, entry))


def _shape(tree: Tree, label: str, entry: object) -> Shape:
    """`rotation`, `quadrilateral` and `cuboid` are X-AnyLabeling's, which writes these files."""
    kind, listed = field(entry, "shape_type", str, "polygon"), field(entry, "points", list)
    if not all(isinstance(point, list) and len(point) == 2 for point in listed):
        raise Fault("its points are not pairs of numbers")
    points = common.points_of([value for point in listed for value in point])
    if len(points) < (1 if kind in ("point", "points") else 2):
        raise shapes.EmptyShape(f"it has too few points for a {kind}")
    if kind in ("point", "points"):
        return shapes.points(label, points)
    if kind == "rectangle":
        return Shape(hull(points))  # It may be drawn from any corner.
    if kind == "circle":
        radius = float(np.linalg.norm(points[1] - points[0]))
        return shapes.ellipse(points[0, 0], points[0, 1], radius, radius)
    if kind in ("oriented_rectangle", "rotation") and len(points) == 4:
        return shapes.oriented_box(points)
    if kind in ("polygon", "quadrilateral", "oriented_rectangle", "rotation"):
        return shapes.polygon(points)
    if kind == "cuboid":
        return shapes.cuboid(points)
    if kind == "mask":
        left, top = points.min(axis=0)
        return shapes.brush_mask(_pixels(tree, field(entry, "mask", str)), round(left), round(top))
    raise shapes.unread(kind)


def _pixels(tree: Tree, encoded: str) -> np.ndarray:
    try:
        with images.opened(base64.b64decode(encoded), tree.limits) as image:
            return np.asarray(image.convert("L"))
    except ValueError as error:
        raise Fault(f"its mask cannot be decoded: {error}") from error
