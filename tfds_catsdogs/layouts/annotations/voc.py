"""Pascal VOC: one XML file for each image, also with the rotations of roLabelImg and CVAT."""

import dataclasses
import math
import posixpath
import re

import numpy as np

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault, MissingPicture
from tfds_catsdogs.layouts.annotations import common, shapes
from tfds_catsdogs.layouts.annotations.collector import Collector, task_of_objects
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Scan, from_centre, hull
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import Element
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

_ROOT = re.compile(r"<(\w+:)?annotation[\s>/]", re.I)


def detect(tree: Tree) -> Match:
    paths = tree.with_suffix(".xml")
    if not any(_ROOT.search(text.glance(tree, path, 4096)) for path in paths[:50]):
        return common.match(paths, "an <annotation> element in them", is_telling=False)
    # A few XML files among many images are leftovers in class folders.
    count = len(tree.pictures)
    if not set(map(posixpath.dirname, paths)) & set(map(posixpath.dirname, tree.pictures)):
        count = len(set(map(names.stem, tree.pictures)))  # Masks repeat their images' names.
    return common.with_pictures(tree, paths, is_telling=len(paths) * 2 >= count)


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    paired = common.pair_up(tree.pictures, vocabulary.VOC_FOLDERS)
    index = PictureIndex(tree.pictures)
    for path in common.required(tree, detect(tree), "Pascal VOC"):
        # The file's own name is surer than <filename>, which goes stale when people rename.
        pictures = paired.get(common.pairing_key(path, vocabulary.VOC_FOLDERS), [])
        sample = None
        with tree.ledger.guard(path, losing="image" if pictures else ""):
            root = documents.read_xml(tree, path)
            if root.tag != "annotation":
                raise Fault("it is not a VOC annotation")
            picture = pictures[0] if len(pictures) == 1 else _find(index, path, root)
            sample = collector.at(picture)
            if sample.objects:
                raise Fault(f"another file already annotates {picture}")
            sample.declared_size = common.declared_size(
                root.value("size", "height"), root.value("size", "width")
            )
            is_roboflow = "roboflow" in root.value("source", "database").lower()
            for element in root.all("object"):
                with tree.ledger.guard(path, element.line, losing="object"):
                    place = Place(path, element.line)
                    if item := _annotation(element, place, is_roboflow):
                        sample.objects.append(item)
                    else:
                        cause = "it has no <bndbox>, <polygon>, or <robndbox> in radians"
                        collector.lose_to_unread_object(picture, place, cause)
        if sample is None and len(pictures) == 1:
            collector.discard(pictures[0], f"its annotations in {path} are unusable")
    samples = collector.samples()
    return Scan(
        samples, task_of_objects(samples, tree.ledger), "voc", unclaimed="it has no XML file"
    )


def _find(index: PictureIndex, path: str, root: Element) -> str:
    given = root.value("filename")
    picture = index.find(
        given if given and index.candidates(given) else names.stem(path), posixpath.dirname(path)
    )
    if names.split_of_folder(path) not in (None, names.split_of_folder(picture)):
        raise MissingPicture(f"the image {given!r} is missing from its split", path)
    return picture


def _annotation(element: Element, place: Place, is_roboflow: bool) -> Annotation | None:
    """None for an object of another shape."""
    label = common.class_called(element.value("name"))
    flags = ["is_difficult"] if element.value("difficult").lower() in ("1", "true") else []
    # VOC counts pixels from 1 and includes the last; Roboflow adds 1 to every coordinate.
    end = 1 if is_roboflow else 0
    outlines = [
        [point.value() for point in polygon.children if point.tag[:1] in "xy"]
        for polygon in element.all("polygon")
    ]
    rings = tuple(common.points_of(cells) - end for cells in outlines if len(cells) >= 6)
    item = Annotation(label, place, (0, 0, 0, 0), polygons=rings, flags=frozenset(flags))
    if (corners := _rotated_corners(element)) is not None:
        return dataclasses.replace(item, xyxy=hull(corners), corners=corners)
    if not element.all("bndbox"):
        return dataclasses.replace(item, xyxy=hull(np.concatenate(rings))) if rings else None
    sides = [element.value("bndbox", side) for side in ("xmin", "ymin", "xmax", "ymax")]
    if not all(sides):
        raise Fault("the object has no whole <bndbox>")
    left, top, right, bottom = common.box_of(sides)
    item = dataclasses.replace(item, xyxy=(left - 1, top - 1, right - end, bottom - end))
    listed = [entry for part in element.all("attributes") for entry in part.children]
    attributes = {entry.value("name"): entry.value("value") for entry in listed}
    return shapes.with_cvat_rotation(item, attributes.get("rotation"))


def _rotated_corners(element: Element) -> np.ndarray | None:
    *sides, angle = (element.value("robndbox", key) for key in ("cx", "cy", "w", "h", "angle"))
    # An angle of more than a turn is in another tool's degrees, whose direction is unknown.
    if not all(map(text.is_number, [*sides, angle])) or abs(text.number(angle)) > math.tau + 0.01:
        return None
    return shapes.rotated_corners(from_centre(*common.box_of(sides)), text.number(angle))
