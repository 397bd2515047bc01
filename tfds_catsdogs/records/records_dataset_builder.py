"""`tfrecord_local`."""

from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.layouts.records import reader
from tfds_catsdogs.layouts.records.options import RecordConfig
from tfds_catsdogs.layouts.records.streams import record_paths
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.tree import Tree


class TfrecordLocal(LocalBuilder):
    """Pictures in `tf.train.Example` records, whatever their keys and encoding."""

    BUILDER_CONFIGS = [RecordConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds your TFRecord files."

    def _recognise(self, tree: Tree) -> int:
        records = set(record_paths(tree)) - set(tree.pictures)
        # Records are often written into the very folder whose pictures they hold.
        in_class_folders = len({path.rpartition("/")[0] for path in tree.pictures}) > 1
        config = self.builder_config
        is_meant = config.task or config.label_from or config.value_range
        return 2 if records and (is_meant or not in_class_folders) else 0

    def _read(self, tree: Tree, config: RecordConfig) -> Scan:
        return reader.read(tree, config)
