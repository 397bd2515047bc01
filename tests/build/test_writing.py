"""TFDS writes the shards; where we stream them, nobody could tell."""

import pytest
import tensorflow as tf
from tensorflow_datasets.core import shuffle, writer
from tensorflow_datasets.core.utils import shard_utils

from tests.helpers import DUMMY, write_classes
from tfds_catsdogs import prepare
from tfds_catsdogs.base import tfds_private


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


def test_tfds_writes_what_fits_its_buffer(pets, by_tfds):
    prepare(pets)
    assert by_tfds == ["train", "test"]


@pytest.mark.parametrize("options", [{}, {"storage": "raw", "image_size": (20, 20)}], ids=str)
def test_a_streamed_split_has_tfdss_records_order_and_shards(
    tmp_path, monkeypatch, by_tfds, options
):
    source = write_classes(tmp_path / "s", {"cat": 50, "dog": 50})
    monkeypatch.setattr(shuffle, "MAX_MEM_BUFFER_SIZE", 40_000)
    monkeypatch.setattr(shard_utils.ShardConfig, "min_shard_size", 16_000)
    streamed = shards(prepare(source, **options))
    assert by_tfds == ["test"]
    monkeypatch.setattr(tfds_private, "shuffle_buffer_bytes", lambda: float("inf"))
    assert streamed == shards(prepare(source, tmp_path / "stock", **options))
    assert (by_tfds[1:], len(streamed["train"][1])) == (["train", "test"], 4)


@pytest.mark.parametrize(
    ("source", "options"),
    [("roboflow/mask", {}), ("roboflow/coco-polygons", {}), ("folders", {"image_size": (9, 9)})],
)
def test_a_split_of_unknown_size_is_never_streamed(monkeypatch, by_tfds, source, options):
    monkeypatch.setattr(tfds_private, "shuffle_buffer_bytes", lambda: 1)
    assert list(prepare(DUMMY / source, **options).info.splits) == by_tfds


def test_a_size_on_the_edge_between_shard_counts_is_left_to_tfds(pets, monkeypatch, by_tfds):
    size = prepare(pets).info.splits["train"].num_bytes
    monkeypatch.setattr(tfds_private, "shuffle_buffer_bytes", lambda: 1)
    monkeypatch.setattr(shard_utils.ShardConfig, "min_shard_size", size // 2)
    assert prepare(pets, overwrite=True).info.splits["train"].num_shards == 2
    assert by_tfds == ["train", "test", "train"]
