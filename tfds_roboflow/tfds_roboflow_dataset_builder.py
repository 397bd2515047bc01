"""`roboflow_local`. This file's name is what lets `tfds build tfds_roboflow` find it."""

import dataclasses

from tfds_catsdogs.core.builder import LocalBuilder
from tfds_catsdogs.core.options import AnnotatedConfig, choice
from tfds_catsdogs.core.samples import Scan
from tfds_catsdogs.core.tree import Tree
from tfds_roboflow import credit, detection
from tfds_roboflow.formats import FORMATS


@dataclasses.dataclass(eq=False, kw_only=True)
class RoboflowConfig(AnnotatedConfig):
    format: str | None = None
    salvage: bool = False

    def check(self) -> None:
        super().check()
        if self.format is not None:
            self.format = choice("format", detection.standard_name(self.format), list(FORMATS))
        choice("salvage", self.salvage, [True, False])


class RoboflowLocal(LocalBuilder):
    """A Roboflow export, zipped or unpacked, in any format and for any task."""

    BUILDER_CONFIGS = [RoboflowConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds an unpacked Roboflow export."

    @classmethod
    def _recognise(cls, tree: Tree) -> int:
        return detection.confidence(tree)

    def _read(self, tree: Tree) -> Scan:
        config = self.builder_config
        scan = FORMATS[config.format or detection.detect(tree)].read(tree, config)
        scan.credit = credit.read(tree)
        return scan
