"""`tfrecord_local`."""

from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.layouts import registry
from tfds_catsdogs.layouts.protocol import LayoutSet
from tfds_catsdogs.model.config import RECORD_OPTIONS, BuildConfig


class RecordConfig(BuildConfig):
    TAKES = (*RECORD_OPTIONS, "salvage")


class TfrecordLocal(LocalBuilder):
    """Images in `tf.train.Example` records, whatever their keys and encoding."""

    BUILDER_CONFIGS = [RecordConfig()]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "manual_dir holds your TFRecord files."
    _LAYOUTS = LayoutSet([registry.RECORDS], RecordConfig)
