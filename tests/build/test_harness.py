"""TFDS's own test of a builder."""

import tensorflow_datasets as tfds

from tests.helpers import DUMMY


class CatsdogsLocalTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = tfds.builder_cls("catsdogs_local")
    EXAMPLE_DIR = DUMMY / "folders"
    SPLITS = {"train": 12, "test": 4}


class RoboflowLocalTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = tfds.builder_cls("roboflow_local")
    EXAMPLE_DIR = DUMMY / "roboflow" / "coco-polygons"
    SPLITS = {"train": 3, "validation": 1, "test": 1}


class TfrecordLocalTest(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = tfds.builder_cls("tfrecord_local")
    EXAMPLE_DIR = DUMMY / "records"
    SPLITS = {"train": 12, "test": 4}
