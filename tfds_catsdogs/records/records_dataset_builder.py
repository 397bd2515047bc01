"""`tfrecord_local`."""

from tfds_catsdogs.core.builder import LocalBuilder
from tfds_catsdogs.core.samples import Scan
from tfds_catsdogs.core.tree import Tree
from tfds_catsdogs.records import reader
from tfds_catsdogs.records.options import RecordConfig
from tfds_catsdogs.records.streams import record_paths


class TfrecordLocal(LocalBuilder):
    """Pictures in `tf.train.Example` records, whatever their keys and encoding."""

    BUILDER_CONFIGS = [RecordConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds your TFRecord files."

    @classmethod
    def _recognise(cls, tree: Tree) -> int:
        records = record_paths(tree)
        # Records are often written into the very folder whose pictures they hold.
        in_class_folders = len({path.rpartition("/")[0] for path in tree.pictures}) > 1
        return (
            2 if records and not in_class_folders and not set(records) <= set(tree.pictures) else 0
        )

    def _read(self, tree: Tree) -> Scan:
        return reader.read(tree, self.builder_config)
