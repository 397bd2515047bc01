"""TFDS serialises and shards, in an order that the build gives it."""

import io

import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st
from tensorflow_datasets.core import hashing, shuffle, writer
from tensorflow_datasets.core.utils import shard_utils

from tests.helpers import write, write_classes
from tfds_catsdogs import DatasetError, folds, keras_dataset, prepare
from tfds_catsdogs.source import framing
from tfds_catsdogs.store import contents


@pytest.fixture
def by_tfds(monkeypatch):
    """Lists the splits that TFDS's own writer finishes."""
    splits, finalize = [], writer.Writer.finalize

    def spy(self):
        splits.append(self._filename_template.split)
        return finalize(self)

    monkeypatch.setattr(writer.Writer, "finalize", spy)
    return splits


def shards(builder):
    return {
        name: (
            split.num_bytes,
            split.shard_lengths,
            [
                list(map(tf.train.Example.FromString, records.as_numpy_iterator()))
                for records in map(tf.data.TFRecordDataset, map(str, split.filepaths))
            ],
        )
        for name, split in builder.info.splits.items()
    }


def stored_names(builder, split):
    records = (record for shard in shards(builder)[split][2] for record in shard)
    return [r.features.feature["image/filename"].bytes_list.value[0].decode() for r in records]


@given(st.lists(st.binary(max_size=300), max_size=5))
def test_records_are_framed_as_tensorflow_frames_them(tmp_path_factory, records):
    path = tmp_path_factory.mktemp("framing") / "theirs"
    with tf.io.TFRecordWriter(str(path)) as theirs:
        for record in records:
            theirs.write(record)
    framing.write_records(ours := io.BytesIO(), records)
    assert ours.getvalue() == path.read_bytes()


def test_a_build_and_an_export_import_no_tensorflow(python, pets, tmp_path):
    code = """import sys, tfds_catsdogs
tfds_catsdogs.export(tfds_catsdogs.prepare(sys.argv[1]), sys.argv[2], "tfrecord")
print("tensorflow" in sys.modules)"""
    assert python(code, pets, tmp_path / "out").stdout == "False\n"


def test_the_order_is_that_of_tfdss_own_shuffle_and_may_be_read_shuffled(pets):
    builder = prepare(pets, num_shards=2)
    names = stored_names(builder, "train")
    assert names == sorted(names, key=hashing.Hasher("train").hash_key)
    stock = tfds.builder_from_directory(builder.data_path)
    assert len(list(stock.as_dataset("train", shuffle_files=True))) == 16


def test_a_split_past_tfdss_buffer_keeps_its_order_in_small_buckets(tmp_path, monkeypatch):
    source = write_classes(tmp_path / "s", {"cat": 50, "dog": 50})
    in_memory, sizes, add = shards(prepare(source, folds=3)), [], shuffle._Bucket.add

    def spy(self, key, data):
        add(self, key, data)
        sizes.append(len(self))

    monkeypatch.setattr(shuffle._Bucket, "add", spy)
    monkeypatch.setattr(shuffle, "MAX_MEM_BUFFER_SIZE", 40_000)
    assert shards(prepare(source, tmp_path / "other", folds=3)) == in_memory
    assert sizes == [1] * 80


def test_copied_records_get_the_shards_that_tfds_would_make(tmp_path, monkeypatch, by_tfds):
    source = write_classes(tmp_path / "s", {"cat": 50, "dog": 50})
    monkeypatch.setattr(shard_utils.ShardConfig, "min_shard_size", 16_000)
    prepare(source)
    copied = shards(prepare(write(source, ["cat/new.jpg"])))
    assert by_tfds == ["train", "test"]
    assert copied == shards(prepare(source, tmp_path / "fresh"))
    assert len(copied["train"][1]) == 4


@pytest.mark.parametrize("runner", [None, "FnApiRunner"])
def test_nondeterministic_order_changes_nothing(pets, tmp_path, runner):
    builder = tfds.builder("catsdogs_local", source=pets, folds=2)
    config = tfds.download.DownloadConfig(nondeterministic_order=True, num_shards=2)
    config.beam_options = runner and [f"--runner={runner}"]
    builder.download_and_prepare(download_config=config)
    plain = prepare(pets, tmp_path / "plain", folds=2)
    assert stored_names(builder, "train") == stored_names(plain, "train")


def test_records_in_another_order_than_listed_are_not_trusted(pets, tmp_path):
    """As an earlier release left them after a Beam build with `nondeterministic_order`."""
    options = {"image_size": (8, 8), "folds": 2}
    builder = prepare(pets, **options)
    (shard,) = builder.info.splits["train"].filepaths
    records = list(tf.data.TFRecordDataset(str(shard)).as_numpy_iterator())
    with shard.open("wb") as file:
        framing.write_records(file, reversed(records))
    listed = [row.name for row in contents.listed(builder.data_path).rows if row.split == "train"]
    assert keras_dataset(builder, "train", shuffle=False).file_paths == listed[::-1]
    with pytest.raises(DatasetError, match="do not lie fold by fold"):
        folds(builder)
    write(pets, ["dog/new.jpg"])
    assert shards(prepare(pets, **options)) == shards(prepare(pets, tmp_path / "fresh", **options))
