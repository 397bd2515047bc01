"""The cache that fills as it is read, `balance`, `drop_remainder`, and NumPy epochs."""

import collections
import itertools

import keras
import numpy as np
import pytest

from tests.helpers import DUMMY, write_classes
from tfds_catsdogs import DatasetError, keras_dataset, numpy_batches, prepare, to_numpy
from tfds_catsdogs.store.records import LocalRecords

SIZE = {"image_size": (8, 8)}


def pairs(batches):
    return sorted(
        (np.asarray(image).tobytes(), int(label))
        for batch in batches
        for image, label in zip(*batch, strict=True)
    )


@pytest.mark.parametrize("cache", ["memory", "disk"])
def test_abandoned_and_simultaneous_epochs_leave_right_pixels(sample, cache, monkeypatch):
    decoded, read = [], LocalRecords.read
    monkeypatch.setattr(LocalRecords, "read", lambda self, r: decoded.append(r) or read(self, r))
    size = {"image_size": (8, 9 + len(cache))}
    truth = pairs([to_numpy(sample, **size)])
    decoded.clear()
    dataset = keras_dataset(sample, batch_size=4, normalize=None, cache=cache, **size)
    assert len(set(decoded)) == 1
    next(iter(dataset))
    assert 4 <= len(decoded) <= 100
    first, second = zip(*zip(dataset, dataset, strict=True), strict=True)
    assert pairs(first) == pairs(second) == truth
    assert (first[0][0] != second[0][0]).numpy().any()
    decoded.clear()
    assert pairs(dataset) == truth and not decoded


def test_a_rebuild_does_not_end_a_first_epoch(pets):
    dataset = keras_dataset(pets, normalize=None, **SIZE)
    truth = pairs([to_numpy(pets, **SIZE)])
    prepare(pets, overwrite=True)
    assert pairs(dataset) == truth


@pytest.mark.parametrize(
    "options", [{}, {"cache": False}, {"cache": False, "file_format": "parquet"}]
)
def test_balance_draws_classes_equally(tmp_path, options):
    source = write_classes(tmp_path / "s" / "train", {"a": 24, "b": 4, "c": 2}).parent
    dataset = keras_dataset(source, balance=True, batch_size=4, normalize=None, **SIZE, **options)
    first, second = pairs(dataset), pairs(dataset)
    assert len(dataset) == 8 and first != second
    assert collections.Counter(label for _, label in first) == {0: 10, 1: 10, 2: 10}
    assert len(set(first)) == 16 and set(first) <= set(pairs([to_numpy(source, **SIZE)]))


def test_balance_with_boxes_keeps_pictures_without_any():
    batches = numpy_batches(DUMMY / "roboflow/coco", balance=True, with_filenames=True)
    assert len(set(next(batches)[-1])) == 3


@pytest.mark.parametrize("cache", ["auto", False])
def test_drop_remainder(pets, cache):
    dataset = keras_dataset(pets, batch_size=5, drop_remainder=True, cache=cache, **SIZE)
    assert dataset.element_spec[0].shape == (5, 8, 8, 3) and len(list(dataset)) == len(dataset) == 3
    with pytest.raises(DatasetError, match="would leave no batch"):
        keras_dataset(pets, drop_remainder=True)


@pytest.mark.parametrize("cache", ["auto", False])
def test_numpy_batches_are_epochs(pets, cache):
    options = {"batch_size": 5, "shuffle": True, "seed": 1, "with_filenames": True, "cache": cache}
    batches = numpy_batches(pets, **SIZE, **options)
    images, labels, names = to_numpy(pets, with_filenames=True, **SIZE)
    truth = dict(zip(names, zip(map(bytes, images), labels, strict=True), strict=True))

    def order(epoch):
        found = [row for batch in epoch for row in zip(*batch, strict=True)]
        assert {name: (bytes(x), y) for x, y, name in found} == truth and len(found) == 16
        return [name for _, _, name in found]

    first = order(batches)
    assert len(batches) == 4 and order(batches) != first
    assert order(itertools.chain([next(batches), next(batches)], batches))
    assert order(batches[n] for n in range(4))
    for kept, *_ in list(batches):
        kept[:] = 0
    assert order(batches)
    assert order(numpy_batches(pets, **SIZE, **options)) == first
    assert len(list(iter(lambda: next(batches, None), None))) == 4


@pytest.mark.slow
def test_fit_runs_every_epoch_and_predict_keeps_the_order(pets):
    model = keras.Sequential(
        [keras.Input((8, 8, 3)), keras.layers.Flatten(), keras.layers.Dense(2)]
    )
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    options = {"batch_size": 5, "normalize": "unit", **SIZE}
    train = numpy_batches(pets, shuffle=True, augment=keras.layers.RandomFlip(), **options)
    model.fit(train, epochs=3, verbose=0)
    assert int(model.optimizer.iterations) == 12
    expected = model(to_numpy(pets, normalize="unit", **SIZE)[0])
    found = model.predict(numpy_batches(pets, **options), verbose=0)
    np.testing.assert_allclose(found, expected, atol=1e-4)
