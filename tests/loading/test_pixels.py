"""Decoding and resizing against TensorFlow's, and the random numbers against their definition."""

import typing

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import encoded, textured
from tfds_catsdogs.loading import decoding
from tfds_catsdogs.loading.batch import blank
from tfds_catsdogs.loading.draws import Draws
from tfds_catsdogs.loading.resizing import Resize
from tfds_catsdogs.loading.sampler import Sampler
from tfds_catsdogs.model.options import Interpolation

SIZES = st.tuples(st.integers(1, 70), st.integers(1, 70))


@pytest.mark.parametrize("method", typing.get_args(Interpolation))
@given(SIZES, SIZES, st.sampled_from([1, 3]))
def test_resizing_noise_is_tensorflows(method, before, after, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (*before, channels), np.uint8)
    Resize(after, interpolation=method).image_into(
        ours := np.empty((*after, channels), "B"), pixels
    )
    theirs = tf.image.resize(pixels, after, method).numpy().astype(float).clip(0, 255)
    assert np.abs(ours - theirs).max() <= (0 if method == "nearest" else 1)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"progressive": True}, {"kind": "PNG"}], ids=str
)
def test_decoding_is_tensorflows(options, mode, channels):
    data = encoded(textured(1).crop((0, 0, 101, 77)).convert(mode), **options)
    assert decoding.size_of(data) == (77, 101)
    theirs = tf.io.decode_image(data, channels).numpy()
    np.testing.assert_array_equal(decoding.decode(data, channels), theirs)


def test_draws_are_splitmix64():
    draws = Draws(np.array([1234567], np.uint64))
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [int(draws.seeds()[0]) for _ in published] == published


def test_draws_are_uniform_and_unrelated():
    draws = Draws.at(5, np.arange(4000))
    values = np.array([draws.uniform() for _ in range(40)])
    assert np.abs(np.sort(values) - np.linspace(0, 1, 4000)).max() < 0.04
    pairs = np.corrcoef(np.vstack([values[:, 1:], values[:, :-1]]))
    assert np.abs(pairs - np.eye(80)).max() < 0.08


@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), st.integers(0, 1 << 60))
def test_a_streamed_order_goes_shard_by_shard_within_its_reach(lengths, key):
    order = Sampler(sum(lengths), shuffle=True, shard_lengths=lengths, reach=8).order(key)
    assert sorted(order) == list(range(sum(lengths)))
    shards = np.searchsorted(np.cumsum(lengths), order, "right")
    assert np.count_nonzero(np.diff(shards)) == len(lengths) - 1
    for shard in range(len(lengths)):
        assert np.abs(order[shards == shard] - np.sort(order[shards == shard])).max() <= 8


def test_a_batchs_memory_is_used_again_only_once_no_view_of_it_is_left():
    first = blank((32, 128, 128, 3))
    first[:] = 7
    address, row = first.ctypes.data, first[3].transpose()
    del first
    for _ in range(8):
        blank((32, 128, 128, 3))[:] = 9
    assert (row == 7).all()
    del row
    assert blank((32, 128, 128, 3)).ctypes.data == address
