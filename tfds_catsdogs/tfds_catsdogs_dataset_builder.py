"""`catsdogs_local`. This file's name is what lets `tfds build tfds_catsdogs` find it."""

import pathlib

from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.layouts import registry
from tfds_catsdogs.layouts.protocol import LayoutSet
from tfds_catsdogs.model.config import TABLE_OPTIONS, BuildConfig


class FolderConfig(BuildConfig):
    TAKES = TABLE_OPTIONS


class CatsdogsLocal(LocalBuilder):
    """Images in class folders, or with labels in their names, a table, masks or rows."""

    BUILDER_CONFIGS = [FolderConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds one folder of images for each class."
    _LAYOUTS = LayoutSet(registry.PLAIN, FolderConfig)
    _SAMPLES = {"catsdogs_local": str(pathlib.Path(__file__).with_name("sample.zip"))}
