"""TFRecord with its label map, read as `tfrecord_local` reads it."""

from tfds_catsdogs.layouts.annotations.common import Match
from tfds_catsdogs.layouts.records import reader
from tfds_catsdogs.layouts.records.options import RecordConfig
from tfds_catsdogs.layouts.records.streams import record_paths
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.tree import Tree
from tfds_roboflow.config import RoboflowConfig


def detect(tree: Tree) -> Match:
    if found := record_paths(tree):
        return Match(found)
    return Match(tree.with_suffix(".pbtxt"), "the .tfrecord files", is_telling=not tree.pictures)


def read(tree: Tree, config: RoboflowConfig) -> Scan:
    return reader.read(
        tree,
        RecordConfig(
            class_names=config.class_names, salvage=config.salvage, value_range=config.value_range
        ),
    )
