"""`catsdogs_local`. This file's name is what lets `tfds build tfds_catsdogs` find it."""

import dataclasses
import pathlib
from typing import get_args

from tfds_catsdogs.base.choices import choice
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.layouts import choosing
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.options import Labels
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.tree import Tree


@dataclasses.dataclass(eq=False, kw_only=True)
class FolderConfig(BuildConfig):
    labels: Labels = "auto"
    label_column: str | None = None

    def check(self) -> None:
        super().check()
        if self.labels is None:
            raise DatasetError(
                "labels=None stores nothing. To predict, call keras_dataset(source, labels=None)."
            )
        given = "auto" if str(self.labels) == "inferred" else self.labels  # Keras's word.
        self.labels = choice("labels", given, get_args(Labels))

    @property
    def finds_split_lists(self) -> bool:
        return self.labels != "folders"


class CatsdogsLocal(LocalBuilder):
    """Pictures in class folders, or with labels in their names, a table or masks."""

    BUILDER_CONFIGS = [FolderConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds one folder of pictures for each class."
    _SAMPLE = str(pathlib.Path(__file__).with_name("sample.zip"))

    def _recognise(self, tree: Tree) -> int:
        return choosing.recognise(tree)

    def _read(self, tree: Tree, config: FolderConfig) -> Scan:
        return choosing.read(tree, config, config.labels, config.label_column)
