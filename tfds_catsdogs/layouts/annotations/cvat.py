"""CVAT's XML for images: boxes, which may be rotated, polygons, and tags."""

import dataclasses
import posixpath
import re

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector, task_of_objects
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Scan, TaskName, corners_of, hull
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import Element
from tfds_catsdogs.source.tree import Tree

_START = re.compile(r"<annotations[\s>].*<(version|meta|image|track)[\s>]", re.S)


def detect(tree: Tree) -> Match:
    paths = [path for path in tree.with_suffix(".xml") if path not in tree.sidecars]
    return common.with_pictures(
        tree, [p for p in paths if _START.search(text.glance(tree, p, 4096))]
    )


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    listed: list[str] = []
    paths = common.train_first(common.required(tree, detect(tree), "CVAT"))
    for path in paths:
        root = documents.read_xml(tree, path)
        if root.all("track"):
            raise LayoutError(f"{path} holds tracks in a video. Export it as 'CVAT for images'.")
        owners = [owner for meta in root.all("meta") for owner in meta.children]
        labels = [
            label for owner in owners for part in owner.all("labels") for label in part.children
        ]
        listed += filter(None, (names.class_name(label.value("name")) for label in labels))
        for image in root.all("image"):
            with tree.ledger.guard(path, image.line, losing="picture"):
                _add_image(tree, collector, path, image)
    samples = collector.samples()
    task: TaskName = "classification" if all(len(s.labels) <= 1 for s in samples) else "multi_label"
    if any(sample.objects for sample in samples) or not any(sample.labels for sample in samples):
        has_tilted = any(item.corners is not None for s in samples for item in s.objects)
        samples = [
            dataclasses.replace(
                s, labels=(), objects=tuple(map(_cornered, s.objects)) if has_tilted else s.objects
            )
            for s in samples
        ]
        task = task_of_objects(samples, tree.ledger)
    used = names.sorted_classes(name for sample in samples for name in sample.classes)
    return Scan(
        samples, task, "cvat", common.merged_classes(listed, used), labels_from=some(paths, 2)
    )


def _add_image(tree: Tree, collector: Collector, path: str, image: Element) -> None:
    about = image.attributes
    name = about.get("name", "")
    # A project's export has a folder for each subset, and names start again in each.
    inside = posixpath.join(posixpath.dirname(path), "images", about.get("subset", ""), name)
    is_inside = about.get("subset") and inside in tree.files
    draft = collector.at(inside) if is_inside else collector.named(path, name)
    collector.at(draft.name, names.split_named(about.get("subset", "")))
    draft.declared_size = common.declared_size(about.get("height"), about.get("width"))
    for shape in image.children:
        with tree.ledger.guard(path, shape.line, losing="object"):
            label = common.class_called(shape.attributes.get("label", ""))
            if shape.tag == "tag":
                draft.labels = tuple(dict.fromkeys([*draft.labels, label]))
            else:
                draft.objects.append(_annotation(label, Place(path, shape.line), shape))


def _annotation(label: str, place: Place, shape: Element) -> Annotation:
    about = shape.attributes
    if shape.tag == "polygon":
        ring = common.points_of(re.split("[,;]", about.get("points", "")))
        return Annotation(label, place, hull(ring), polygons=(ring,))
    if shape.tag != "box":
        raise Fault(f"it is a <{shape.tag}>, and only boxes and polygons are read (export as COCO)")
    box = common.box_of([about.get(side, "") for side in ("xtl", "ytl", "xbr", "ybr")])
    if not (angle := np.radians(text.number(about.get("rotation", 0)))):
        return Annotation(label, place, box)
    # Clockwise, around its centre.
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    centre = corners_of(box).mean(axis=0)
    corners = (corners_of(box) - centre) @ turn + centre
    return Annotation(label, place, hull(corners), corners=corners)


def _cornered(item: Annotation) -> Annotation:
    """Among rotated boxes, an upright one is rotated by 0."""
    is_upright_box = item.corners is None and not item.polygons
    return dataclasses.replace(item, corners=corners_of(item.xyxy)) if is_upright_box else item
