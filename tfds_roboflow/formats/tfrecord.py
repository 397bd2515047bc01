"""TFRecord with its label map, read as `tfrecord_local` reads it."""

from typing import Any

from tfds_catsdogs.core.samples import Scan
from tfds_catsdogs.core.tree import Tree
from tfds_catsdogs.records import reader
from tfds_catsdogs.records.options import RecordConfig
from tfds_catsdogs.records.streams import record_paths
from tfds_roboflow.formats.common import Match


def detect(tree: Tree) -> Match:
    if found := record_paths(tree):
        return Match(found)
    return Match(tree.with_suffix(".pbtxt"), "the .tfrecord files", is_telling=not tree.pictures)


def read(tree: Tree, config: Any) -> Scan:
    return reader.read(tree, RecordConfig(class_names=config.class_names, salvage=config.salvage))
