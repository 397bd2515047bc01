"""`roboflow_local`. This file's name is what lets `tfds build tfds_roboflow` find it."""

from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.layouts.protocol import LayoutSet
from tfds_catsdogs.model.config import BuildConfig
from tfds_roboflow import credit
from tfds_roboflow.layouts import LAYOUTS


class RoboflowConfig(BuildConfig):
    TAKES = ("format", "salvage")


class RoboflowLocal(LocalBuilder):
    """A Roboflow export, zipped or unpacked, in any format and for any task."""

    BUILDER_CONFIGS = [RoboflowConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds an unpacked Roboflow export."
    _LAYOUTS = LayoutSet(LAYOUTS, RoboflowConfig, credit.has_readme, credit.credited)
