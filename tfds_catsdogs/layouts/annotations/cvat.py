"""CVAT's XML for images: its shapes, their groups, and tags."""

import dataclasses
import functools
import posixpath
import re

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts.annotations import common, shapes
from tfds_catsdogs.layouts.annotations.shapes import Drawings, Drawn, Shape
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Place, Scan
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import Element
from tfds_catsdogs.source.tree import Tree

_START = re.compile(r"<annotations[\s>].*<(version|meta|image|track)[\s>]", re.S)
_CUBOID = [f"{axis}{at}{face}" for face in "12" for at in ("tl", "bl", "tr", "br") for axis in "xy"]


def detect(tree: Tree) -> Match:
    paths = [path for path in tree.with_suffix(".xml") if path not in tree.sidecars]
    return common.with_pictures(
        tree, [p for p in paths if _START.search(text.glance(tree, p, 4096))]
    )


def read(tree: Tree, config: BuildConfig) -> Scan:
    drawings = Drawings(tree, config)
    listed: list[str] = []
    point_labels: list[str] = []
    paths = common.train_first(common.required(tree, detect(tree), "CVAT"))
    for path in paths:
        root = documents.read_xml(tree, path)
        if root.all("track"):
            raise LayoutError(f"{path} holds tracks in a video. Export it as 'CVAT for images'.")
        owners = [owner for meta in root.all("meta") for owner in meta.children]
        labels = [
            label for owner in owners for part in owner.all("labels") for label in part.children
        ]
        for label in labels:
            name = names.class_name(label.value("name"))
            if label.value("parent"):  # A point of a skeleton.
                drawings.keypoint_names = common.merged_classes(drawings.keypoint_names, [name])
            elif name:
                listed.append(name)
                point_labels += [name] * (label.value("type") == "points")
        for image in root.all("image"):
            with tree.ledger.guard(path, image.line, losing="image"):
                _add_image(tree, drawings, path, image)
    scan = drawings.scan("cvat")
    used = names.sorted_classes(name for sample in scan.samples for name in sample.classes)
    points = {*scan.keypoint_names, *(point_labels if scan.keypoint_names else ())}
    listed = [name for name in listed if name in used or name not in points]
    return dataclasses.replace(
        scan, class_names=common.merged_classes(listed, used), labels_from=some(paths, 2)
    )


def _add_image(tree: Tree, drawings: Drawings, path: str, image: Element) -> None:
    about, collector = image.attributes, drawings.collector
    name = about.get("name", "")
    # A project's export has a folder for each subset, and names start again in each.
    inside = posixpath.join(posixpath.dirname(path), "images", about.get("subset", ""), name)
    is_inside = about.get("subset") and inside in tree.files
    draft = collector.at(inside) if is_inside else collector.named(path, name)
    collector.at(draft.name, names.split_named(about.get("subset", "")))
    draft.declared_size = common.declared_size(about.get("height"), about.get("width"))
    listed = []
    for element in image.children:
        label = names.class_name(element.attributes.get("label", ""))
        if element.tag == "tag":
            with tree.ledger.guard(path, element.line, losing="object"):
                draft.labels = tuple(dict.fromkeys([*draft.labels, common.class_called(label)]))
        elif element.tag != "attribute":
            group = element.attributes.get("group_id", "").lstrip("0") or None  # 0 is no group.
            shape = functools.partial(_shape, tree, element)
            listed.append(Drawn(label, group, Place(path, element.line), shape))
    drawings.add(draft, listed)


def _shape(tree: Tree, element: Element) -> Shape:
    about = element.attributes

    def cells(*keys: str) -> list[str]:
        return [about.get(key, "") for key in keys]

    radians = np.radians(text.number(about.get("rotation", 0)) % 360)
    if element.tag == "box":
        box = common.box_of(cells("xtl", "ytl", "xbr", "ybr"))
        return shapes.oriented_box(shapes.rotated_corners(box, radians)) if radians else Shape(box)
    if element.tag == "ellipse":
        return shapes.ellipse(*common.box_of(cells("cx", "cy", "rx", "ry")), radians)
    if element.tag == "polygon":
        return shapes.polygon(_points_in(element))
    if element.tag == "cuboid":
        return shapes.cuboid(common.points_of(cells(*_CUBOID)))
    if element.tag == "mask":
        left, top, width, height = map(text.whole_number, cells("left", "top", "width", "height"))
        return shapes.brush_mask(_pixels(tree, about.get("rle", ""), height, width), left, top)
    if element.tag == "points":
        visibility = 0 if about.get("outside") == "1" else 1 if about.get("occluded") == "1" else 2
        label = common.class_called(about.get("label", ""))
        return shapes.points(label, _points_in(element), visibility)
    if element.tag == "skeleton":
        parts = [_shape(tree, part) for part in element.all("points")]
        return shapes.skeleton([point for part in parts for point in part.keypoints])
    raise shapes.unread(element.tag)


def _points_in(element: Element) -> np.ndarray:
    return common.points_of(re.split("[,;]", element.attributes.get("points", "")))


def _pixels(tree: Tree, runs: str, height: int, width: int) -> np.ndarray:
    """Runs of 0 and 1 in turn, along the rows of the mask's own box."""
    counts = [text.whole_number(cell) for cell in runs.split(",")]
    if min(*counts, height - 1, width - 1) < 0 or sum(counts) != height * width:
        raise Fault("its run lengths do not add up to the mask's size")
    images.check_pixels(height * width, tree.limits)
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(height, width)
