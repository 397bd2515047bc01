"""What base/tfds_private.py assumes about TFDS. A failure here means that TFDS has changed."""

import functools
import inspect

import pytest
import tensorflow_datasets as tfds
from PIL import Image
from tensorflow_datasets.core import example_parser

from tests.helpers import encoded, examples, manifest
from tfds_catsdogs import prepare
from tfds_catsdogs.base import tfds_private
from tfds_catsdogs.store.dataset import StoredDataset

BASE = tfds.core.GeneratorBasedBuilder


def test_the_private_methods_have_the_expected_arguments():
    expected = {
        "_create_builder_config": ["builder_config", "version"],
        "_get_filename_template": ["split_name"],
        "_make_download_manager": ["download_dir", "download_config"],
        "_generate_splits": ["dl_manager", "download_config"],
        "_example_writer": [],
    }
    assert {
        name: list(inspect.signature(getattr(BASE, name)).parameters)[1:] for name in expected
    } == expected


def test_example_specs_are_cached_on_the_instance():
    assert isinstance(inspect.getattr_static(BASE, "_example_specs"), functools.cached_property)


def test_stock_tfds_honours_the_build_id_in_shard_names(pets):
    builder = prepare(pets)
    stock = tfds.builder_from_directory(builder.data_dir)
    assert manifest(builder)["build_id"] in stock.info.splits["train"].filenames[0]
    assert len(examples(stock)) == 20


def test_names_that_tfds_owns():
    assert tfds_private.is_tfds_dataset("mnist")
    assert not tfds_private.is_tfds_dataset("pets")


@pytest.mark.parametrize("options", [{}, {"storage": "raw", "image_size": (4, 4)}], ids=str)
def test_our_parser_of_plain_records_agrees_with_tfdss(make_source, options):
    black = encoded(Image.new("RGB", (4, 4)), "PNG")  # Its raw bytes end in zeros.
    source = make_source({"train/a/0.png": black, "train/b/é.jpg": None, "test/x.jpg": None})
    stored = StoredDataset(prepare(source, **options))
    theirs = example_parser.ExampleParserNp(stored.features.get_serialized_info()).parse_example
    records = list(stored.serialized("train+test"))
    assert list(map(stored.parse, records)) == list(map(theirs, records))
