"""`data_source` and `numpy_batches` in other processes, with the real PyTorch and Grain."""

import copy
import gc
import multiprocessing
import pickle
import sys

import keras
import numpy as np
import pytest

from tests.helpers import DUMMY, write_classes
from tfds_catsdogs import DatasetError, data_source, numpy_batches, prepare, publish, to_numpy
from tfds_catsdogs.store import records
from tfds_catsdogs.store.dataset import StoredDataset

pytestmark = pytest.mark.slow


def layers():
    return [keras.layers.RandomRotation(0.2), keras.layers.RandomBrightness(0.3)]


def images_of(examples):
    return np.stack([example[0] for example in examples])


def test_an_example_is_the_same_from_every_front_and_in_any_batch(pets):
    options = {"augment": [*layers(), keras.layers.RandAugment()], "seed": 4, "shuffle": True}
    source, batches = data_source(pets, **options), numpy_batches(pets, batch_size=5, **options)
    for epoch in range(2):
        source.set_epoch(epoch)
        expected = np.concatenate([images for images, _ in batches])
        np.testing.assert_array_equal(images_of(source), expected)
        np.testing.assert_array_equal(images_of(source.__getitems__([9, -1])), expected[[9, 15]])
    with pytest.raises(IndexError):
        source[16]


def test_a_forgotten_set_epoch_warns(pets, recwarn):
    source, unvaried = data_source(pets, augment=layers()), data_source(pets)
    for epoch in range(5):
        source.set_epoch(epoch)
        assert len([*source, *unvaried]) == 32
    assert not recwarn.list
    with pytest.warns(UserWarning, match="set_epoch"):
        assert len([*source, *source, *source]) == 48


@pytest.mark.parametrize("cache", ["memory", "disk", False])
@pytest.mark.parametrize("file_format", ["tfrecord", "parquet"])
def test_a_pickle_outlives_its_original(pets, cache, file_format):
    source = data_source(pets, augment=layers(), cache=cache, file_format=file_format)
    source.set_epoch(3)
    source[0]
    pickled, twin = pickle.dumps(source), copy.deepcopy(source)
    expected = images_of(source)
    source.set_epoch(4)
    np.testing.assert_array_equal(images_of(twin), expected)
    del source, twin
    gc.collect()
    other = data_source(pets, "test", cache=cache)  # It may get the same file descriptors.
    np.testing.assert_array_equal(images_of(pickle.loads(pickled)), expected)
    assert len(other) == 4


def test_shards_that_are_streamed_are_each_read_once_from_their_start(pets, monkeypatch):
    builder, opened = prepare(pets, file_format="parquet", num_shards=4), []
    truth = sorted(map(bytes, to_numpy(builder)[0]))
    read = StoredDataset.serialized_part
    monkeypatch.setattr(
        StoredDataset, "serialized_part", lambda s, part: opened.append(part) or read(s, part)
    )
    batches = numpy_batches(builder, shuffle=True, batch_size=3)
    assert len(opened) == 1
    assert sorted(bytes(image) for images, _ in batches for image in images) == truth
    assert len(opened) == 4
    monkeypatch.setattr(records, "_MOST_COPIED_BYTES", 0)
    batches = numpy_batches(builder, shuffle=True, batch_size=3)
    for _ in range(2):
        assert sorted(bytes(image) for images, _ in batches for image in images) == truth
    assert len(opened) > 8  # Only three are kept.


WORKERS = """
import os, sys
import numpy as np
import tfds_catsdogs as cd
from tfds_catsdogs.loading.rows import DecodedRows

def noisy(example, rng):
    return {**example, "image": rng.integers(256, size=example["image"].shape, dtype=np.uint8)}

def check(epochs_of, **options):
    unpicklable = cd.per_example(lambda example, rng: noisy(example, rng))
    source = cd.data_source(sys.argv[1], augment=unpicklable, **options)
    found = []
    for epoch, images in zip(range(2), epochs_of(source)):
        found += map(bytes, images)
        # The workers have filled this process's cache.
        usual, DecodedRows.read = DecodedRows.read, None
        assert found[-len(source):] == [bytes(example[0]) for example in source]
        DecodedRows.read = usual
        source.set_epoch(epoch + 1)
    assert len(set(found)) == 2 * len(source)

def through_torch(method):
    import torch

    def epochs_of(source):
        options = {"multiprocessing_context": method, "persistent_workers": True, "timeout": 120}
        loader = torch.utils.data.DataLoader(source, 3, num_workers=2, **options)
        while True:
            yield np.concatenate([batch[0] for batch in loader])
    return epochs_of

def through_grain(source):
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    while True:
        examples = grain.MapDataset.source(source).to_iter_dataset()
        yield [example[0] for example in examples.mp_prefetch(grain.MultiprocessingOptions(2))]

if __name__ == "__main__":
    if sys.argv[2] == "torch":
        check(through_torch("fork"), cache="disk", with_filenames=True)
        check(through_torch("spawn"))
    else:
        check(through_grain)
    assert not {"tensorflow", "keras"} & sys.modules.keys()
"""


@pytest.mark.parametrize("library", ["torch", "grain"])
def test_workers_share_the_cache_and_never_repeat_a_draw(run, pets, tmp_path, library):
    pytest.importorskip(library)
    entry = publish(prepare(pets), "pets", tmp_path / "catalog")
    (tmp_path / "train.py").write_text(WORKERS)
    run(sys.executable, tmp_path / "train.py", entry, library, timeout=400)
    assert len(list((tmp_path / "cache").rglob("*.pixels"))) == (library == "torch")


def test_the_numpy_fronts_need_no_tensorflow_but_fit_takes_them(python, tmp_path):
    sources = [DUMMY / "roboflow" / name for name in ("mask", "coco-polygons")]
    sources.append(write_classes(tmp_path / "s", {"a": 5, "b": 5}))
    formats = ["tfrecord", "array_record", "parquet"]
    built = [prepare(s, file_format=f).data_dir for s, f in zip(sources, formats, strict=True)]
    code = """if True:
        import sys, tfds_catsdogs as cd
        for name in sys.argv[1:]:
            options = {"image_size": (8, 8), "interpolation": "bicubic", "normalize": "imagenet"}
            batches = cd.numpy_batches(name, shuffle=True, random_resized_crop=(0.5, 1), **options)
            next(batches), cd.data_source(name, **options)[0], cd.to_numpy(name, like=batches)
            cd.class_weights(name), cd.show(batches)
        assert not {"tensorflow", "keras"} & sys.modules.keys()
        import keras
        model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.fit(batches, epochs=2, verbose=0)
        print(int(model.optimizer.iterations))
    """
    assert python(code, *built).stdout.split()[-1] == "2"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_goes_on_with_an_epoch_or_says_why_not(pets):
    batches = numpy_batches(pets, batch_size=2, shuffle=True, augment=layers(), cache="auto")
    by_keras = data_source(pets, augment=keras.layers.RandomGaussianBlur(1.0))
    next(batches)
    context = multiprocessing.get_context("fork")
    received, sent = context.Pipe(duplex=False)

    def work():
        with pytest.raises(DatasetError, match="multiprocessing_context='spawn'"):
            by_keras[0]
        sent.send(images_of(batches))

    context.Process(target=work, daemon=True).start()
    assert received.poll(60)
    np.testing.assert_array_equal(received.recv(), images_of(batches))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(by_keras))[3][0], by_keras[3][0])
