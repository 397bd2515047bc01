"""`catsdogs_local`. This file's name is what lets `tfds build tfds_catsdogs` find it."""

import dataclasses
import pathlib

from tfds_catsdogs.core.builder import LocalBuilder
from tfds_catsdogs.core.options import BuildConfig, choice
from tfds_catsdogs.core.samples import Scan
from tfds_catsdogs.core.tree import Tree
from tfds_catsdogs.folders import reader


@dataclasses.dataclass(eq=False, kw_only=True)
class FolderConfig(BuildConfig):
    labels: str = "auto"
    label_column: str | None = None

    def check(self) -> None:
        super().check()
        self.labels = "auto" if self.labels == "inferred" else self.labels  # Keras's word.
        choice("labels", self.labels, ["auto", "folders", "names", "csv"])


class CatsdogsLocal(LocalBuilder):
    """Pictures in class folders, or labelled by their names or a CSV."""

    BUILDER_CONFIGS = [FolderConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds one folder of pictures for each class."
    _SAMPLE = str(pathlib.Path(__file__).with_name("sample.zip"))

    @classmethod
    def _recognise(cls, tree: Tree) -> int:
        return reader.recognise(tree)

    def _read(self, tree: Tree) -> Scan:
        config = self.builder_config
        return reader.read(tree, config.labels, config.label_column, config.class_names)
