"""Class folders, read as `catsdogs_local` reads them."""

from tfds_catsdogs.layouts import choosing
from tfds_catsdogs.layouts.annotations.common import Match
from tfds_catsdogs.layouts.folders import layout, reader
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.tree import Tree
from tfds_roboflow.config import RoboflowConfig


def detect(tree: Tree) -> Match:
    has_classes = any(part.has_classes for part in layout.find_parts(tree, tree.pictures, None))
    return Match(tree.pictures, "" if has_classes else "a folder for each class")


def read(tree: Tree, config: RoboflowConfig) -> Scan:
    """`format="folder"` says that the folders are the classes, whatever lies beside them."""
    if config.format is None:
        return choosing.read(tree, config)
    parts = layout.find_parts(tree, tree.pictures, config.class_names)
    if not any(part.has_classes for part in parts):
        return choosing.read(tree, config, "folders")
    return reader.from_folders(tree, parts, reader.class_folders(parts, config.class_names), {})
