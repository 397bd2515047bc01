"""`roboflow_local`. This file's name is what lets `tfds build tfds_roboflow` find it."""

import dataclasses

from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.tree import Tree
from tfds_roboflow import credit, detection, reading
from tfds_roboflow.config import RoboflowConfig


class RoboflowLocal(LocalBuilder):
    """A Roboflow export, zipped or unpacked, in any format and for any task."""

    BUILDER_CONFIGS = [RoboflowConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds an unpacked Roboflow export."

    def _recognise(self, tree: Tree) -> int:
        return detection.confidence(tree)

    def _read(self, tree: Tree, config: RoboflowConfig) -> Scan:
        tree.refuse_lone_text()
        scan = reading.read(tree, config)
        return dataclasses.replace(scan, credit=credit.read(tree))
