"""Class folders, read as `catsdogs_local` reads them."""

from tfds_catsdogs.formats.folders import layout, reader
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.tree import Tree
from tfds_roboflow.formats.common import Match


def detect(tree: Tree) -> Match:
    has_classes = any(part.has_classes for part in layout.find_parts(tree, None))
    return Match(tree.pictures, "" if has_classes else "a folder for each class")


def read(tree: Tree, config: BuildConfig) -> Scan:
    return reader.read(tree, "folders", class_names=config.class_names)
