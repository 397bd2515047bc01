"""Pascal VOC: one XML file for each picture."""

import posixpath
import re

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault, MissingPicture
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector, task_of_objects
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Scan
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import Element
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree

_FOLDERS = {"annotations", "annotation", "annots", "xml", "xmls", "labels", "jpegimages", "images"}
_ROOT = re.compile(r"<(\w+:)?annotation[\s>/]", re.I)


def detect(tree: Tree) -> Match:
    paths = tree.with_suffix(".xml")
    if not any(_ROOT.search(text.glance(tree, path, 4096)) for path in paths[:50]):
        return common.match(paths, "an <annotation> element in them", is_telling=False)
    # A few XML files among many pictures are leftovers in class folders.
    count = len(tree.pictures)
    if not set(map(posixpath.dirname, paths)) & set(map(posixpath.dirname, tree.pictures)):
        count = len(set(map(names.stem, tree.pictures)))  # Masks repeat their pictures' names.
    return common.with_pictures(tree, paths, is_telling=len(paths) * 2 >= count)


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    paired = common.pair_up(tree.pictures, _FOLDERS)
    index = PictureIndex(tree.pictures)
    for path in common.required(tree, detect(tree), "Pascal VOC"):
        # The file's own name is surer than <filename>, which goes stale when people rename.
        pictures = paired.get(common.pairing_key(path, _FOLDERS), [])
        sample = None
        with tree.ledger.guard(path, losing="picture" if pictures else ""):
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
                    sample.objects.append(_annotation(element, path, is_roboflow))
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
        raise MissingPicture(f"the picture {given!r} is missing from its split", path)
    return picture


def _annotation(element: Element, path: str, is_roboflow: bool) -> Annotation:
    sides = [element.value("bndbox", side) for side in ("xmin", "ymin", "xmax", "ymax")]
    if not all(sides):
        raise Fault("the object has no whole <bndbox>")
    left, top, right, bottom = common.box_of(sides)
    # VOC counts pixels from 1 and includes the last; Roboflow adds 1 to every coordinate.
    end = 1 if is_roboflow else 0
    box = (left - 1, top - 1, right - end, bottom - end)
    flags = ["is_difficult"] if element.value("difficult").lower() in ("1", "true") else []
    label = common.class_called(element.value("name"))
    outlines = [
        [point.value() for point in polygon.children if point.tag[:1] in "xy"]
        for polygon in element.all("polygon")
    ]
    rings = tuple(common.points_of(cells) - end for cells in outlines if len(cells) >= 6)
    return Annotation(label, Place(path, element.line), box, polygons=rings, flags=frozenset(flags))
