"""Classification through Keras and NumPy."""

import importlib.util
import sys
import typing

import keras
import numpy as np
import pytest
import tensorflow as tf
from packaging.version import Version
from PIL import Image

from tests.helpers import ROOT, SHARED, encoded, needs_shared, picture, write, write_classes
from tfds_catsdogs import (
    DatasetError,
    class_weights,
    keras_dataset,
    load_data,
    numpy_batches,
    prepare,
    to_numpy,
)
from tfds_catsdogs.loading import memory
from tfds_catsdogs.model.options import Interpolation


def joined(dataset):
    return [np.concatenate(part) for part in zip(*dataset.as_numpy_iterator(), strict=True)]


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Images of many shapes, each its own class, so that Keras's order can be matched."""
    root = tmp_path_factory.mktemp("varied")
    sizes = [(30, 50), (50, 30), (17, 17), (64, 23), (8, 9), (100, 101)]
    files = {
        f"train/{n}/x.{'png' if n % 2 else 'jpg'}": encoded(
            picture(n, size), "PNG" if n % 2 else "JPEG"
        )
        for n, size in enumerate(sizes)
    }
    return write(root / "source", files) / "train", prepare(root / "source", root / "data")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"crop_to_aspect_ratio": True},
        {"pad_to_aspect_ratio": True},
        {"color_mode": "grayscale"},
        *({"interpolation": name} for name in typing.get_args(Interpolation)[1:]),
    ],
    ids=str,
)
def test_pictures_match_keras(varied, options):
    folder, builder = varied
    truth, _ = joined(
        keras.utils.image_dataset_from_directory(
            folder, image_size=(20, 28), shuffle=False, **options
        )
    )
    images, order = to_numpy(builder, image_size=(20, 28), **options)
    assert images.dtype == np.uint8
    assert np.abs(images[np.argsort(order)] - truth.clip(0, 255).astype(float)).max() <= 1


@pytest.mark.parametrize("cache", ["memory", "disk", False])
def test_shapes_length_and_pixels_whatever_the_cache(sample, cache):
    dataset = keras_dataset(
        sample, "test", image_size=(16, 24), batch_size=16, cache=cache, normalize=None
    )
    assert [spec.shape.as_list() for spec in dataset.element_spec] == [[None, 16, 24, 3], [None]]
    assert (len(dataset), dataset.class_names) == (3, ["cat", "dog"])
    for _ in range(2):
        for found, truth in zip(
            joined(dataset), to_numpy(sample, "test", image_size=(16, 24)), strict=True
        ):
            np.testing.assert_array_equal(found, truth)


@pytest.mark.parametrize("cache", ["auto", False])
def test_train_epochs_are_fresh_permutations_that_a_seed_repeats(sample, cache):
    def epochs(seed):
        dataset = keras_dataset(sample, "train", image_size=(8, 8), cache=cache, seed=seed)
        return [[image.tobytes() for image in joined(dataset)[0]] for _ in range(2)]

    first, second = epochs(3)
    assert sorted(first) == sorted(second)
    assert len(set(first)) == 160
    assert set(first[:32]) != set(second[:32])
    assert epochs(3) == [first, second] != epochs(4)


@pytest.mark.parametrize(
    ("normalize", "formula"),
    [
        ("unit", lambda x: x / 255),
        ("centered", lambda x: x / 255 - 0.5),
        ("symmetric", lambda x: x / 127.5 - 1),
        ("imagenet", lambda x: (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        ("standardize", lambda x: (x - x.mean()) / x.std()),
    ],
)
@pytest.mark.parametrize("augment", [None, keras.layers.Identity()], ids=["plain", "augmented"])
def test_normalize(tmp_path, normalize, formula, augment):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, -1)
    source = write(tmp_path / "s", {"train/a/1.png": encoded(Image.fromarray(ramp), "PNG")})
    found = joined(keras_dataset(source, normalize=normalize, augment=augment))[0][0]
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, formula(ramp.astype(float)), atol=1e-5)
    if normalize == "unit":
        assert found.min() == 0 and 1 - 1e-6 < found.max() <= 1  # OpenCV 4.10 rounds down.


def test_label_modes(sample):
    def read(mode):
        return joined(keras_dataset(sample, "test", image_size=(4, 4), label_mode=mode))[1]

    ints = read("int")
    np.testing.assert_array_equal(read("binary"), ints[:, None])
    np.testing.assert_array_equal(read("categorical"), np.eye(2)[ints])
    np.testing.assert_array_equal(read("multi_hot"), np.eye(2)[ints])
    single = keras_dataset(sample, "test", label_mode=None, batch_size=None)
    assert (len(single), single.element_spec.shape) == (40, (96, 96, 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "validation"}, "It has train, test"),
        ({"split": "train[x]"}, "no split"),
        ({"label_mode": "boxes"}, "does not suit"),
        ({"normalize": "zscore"}, "Choose from"),
        ({"batch_size": 0}, "1 or more"),
        ({"worker": (2, 2)}, "index, count"),
        ({"crop_to_aspect_ratio": True, "pad_to_aspect_ratio": True}, "not both"),
        ({"augment": keras.layers.MixUp()}, "categorical"),
        ({"class_names": ["cat"]}, "need a source"),
    ],
)
def test_mistakes_name_the_remedy(sample, options, message):
    with pytest.raises(DatasetError, match=message):
        keras_dataset(sample, **options)


def test_augmentation_is_fresh_and_respects_each_layers_range(sample):
    plain_images = joined(keras_dataset(sample, "test", image_size=(8, 8)))[0]
    for value_range in [(0, 255), (0, 1)]:
        layers = keras.Sequential([keras.layers.RandomBrightness(0.1, value_range=value_range)])
        dataset = keras_dataset(sample, "test", image_size=(8, 8), augment=layers)
        first, second = joined(dataset)[0], joined(dataset)[0]
        assert 0.03 < np.abs(first - plain_images).max() <= 0.101
        assert np.abs(first - second).max() > 0.03
    inverted = keras_dataset(sample, "test", image_size=(8, 8), augment=lambda images: 1 - images)
    np.testing.assert_allclose(joined(inverted)[0], 1 - plain_images)


def test_mixup_blends_the_labels_too(sample):
    mixed = joined(
        keras_dataset(
            sample, label_mode="categorical", augment=keras.layers.MixUp(alpha=5.0, seed=1)
        )
    )[1]
    assert ((mixed > 0.1) & (mixed < 0.9)).any()
    np.testing.assert_allclose(mixed.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"file_format": "array_record"},
        {"file_format": "parquet"},
        {"num_shards": 3},
        {"storage": "raw"},
    ],
    ids=str,
)
def test_images_labels_and_names_line_up(pets, options):
    images, found, names = to_numpy(
        pets, "train[2:]+test", image_size=(24, 32), with_filenames=True, **options
    )
    assert len(set(names)) == 18
    for image, label, name in zip(images, found, names, strict=True):
        assert label == name.startswith("dog")
        assert np.abs(image - np.asarray(Image.open(pets / name), int)).mean() < 2


@pytest.mark.parametrize("cache", ["auto", False])
def test_workers_get_disjoint_shares(sample, cache):
    workers = [(0, 3), (1, 3), tf.distribute.InputContext(3, 2)]
    shares = [
        joined(keras_dataset(sample, image_size=(8, 8), worker=w, cache=cache))[0] for w in workers
    ]
    assert sorted(map(len, shares)) == [53, 53, 54]
    assert len({image.tobytes() for share in shares for image in share}) == 160


def test_load_data_and_names_of_built_datasets(pets):
    (x_train, y_train), (x_test, y_test) = load_data(pets, image_size=(28, 28))
    assert [a.shape for a in (x_train, y_train, x_test, y_test)] == [
        (16, 28, 28, 3),
        (16,),
        (4, 28, 28, 3),
        (4,),
    ]
    name = prepare(pets).info.full_name.rpartition("/")[0]
    write_classes(pets, {"ant": 5})
    assert keras_dataset(name).class_names == ["ant", "cat", "dog"]


def test_load_data_never_returns_an_unlabelled_test_split(tmp_path, capsys):
    source = write_classes(tmp_path / "s", {"train/a": 5, "train/b": 5, "test": 3})
    (_, y_train), (_, y_test) = load_data(source)
    assert (len(y_train), len(y_test), y_test.min() >= 0) == (8, 2, True)
    assert "last 20% of train" in capsys.readouterr().err


def test_what_would_not_fit_is_refused_and_batches_serve(sample, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 1 << 20)
    with pytest.raises(MemoryError, match=r"4\.2 MiB.*numpy_batches"):
        to_numpy(sample)
    with pytest.raises(DatasetError, match="cache='disk'"):
        keras_dataset(sample, cache="memory")
    assert [len(y) for _, y in numpy_batches(sample, batch_size=64)] == [64, 64, 32]


def test_auto_goes_to_a_disk_cache_that_is_reused_and_never_stale(
    command, pets, data_dir, monkeypatch
):
    monkeypatch.setattr(memory, "available_bytes", lambda: 1000)
    first = joined(keras_dataset(pets, "test"))[0]
    (cache,) = data_dir.rglob("*.pixels")
    written = cache.stat().st_mtime_ns
    keras_dataset(pets, "test", normalize="symmetric", label_mode="categorical")
    assert [path.stat().st_mtime_ns for path in data_dir.rglob("*.pixels")] == [written]
    cache.write_bytes(cache.read_bytes()[:100])
    np.testing.assert_array_equal(joined(keras_dataset(pets, "test"))[0], first)
    write_classes(pets, {"ant": 5})
    assert len(joined(keras_dataset(pets, "test"))[0]) == 5
    assert not cache.exists()
    assert command("clean") == 0
    assert not list(data_dir.rglob("*.pixels*"))


def test_auto_streams_when_the_disk_is_full_too(pets, data_dir, monkeypatch, capsys):
    builder = prepare(pets)
    monkeypatch.setattr(memory, "available_bytes", lambda: 1000)
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 10}))
    assert len(joined(keras_dataset(builder))[0]) == 16
    assert "streaming" in capsys.readouterr().err
    assert not [*data_dir.rglob("*.pixels"), *data_dir.rglob("*.partial")]


@pytest.mark.parametrize(
    "files",
    [
        {
            "a/memory.max": "5000",
            "a/memory.current": "3000",
            "a/memory.stat": "inactive_file 500",
            "a/b/memory.max": "max",
        },
        {"memory/memory.limit_in_bytes": "5000", "memory/memory.usage_in_bytes": "2500"},
    ],
)
def test_container_limits_count(tmp_path, files):
    write(
        tmp_path,
        {"proc/self/cgroup": "0::/a/b\n", **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}},
    )
    assert memory.available_bytes(tmp_path) == 2500


@needs_shared
@pytest.mark.parametrize("side", [128, 224])
def test_scaled_decoding_stays_within_its_tolerance(tmp_path, side):
    """A mosaic of whole photos has far more fine detail than one large photo."""
    mosaic = Image.new("RGB", (2000, 1500))
    for number, path in enumerate(sorted((SHARED / "photos").rglob("*.jpg"))[::8]):
        mosaic.paste(Image.open(path).resize((400, 300)), (number % 5 * 400, number // 5 * 300))
    data = encoded(mosaic, quality=90)
    builder = prepare(write(tmp_path / "s", {"train/a/1.jpg": data}))
    truth = tf.image.resize(tf.io.decode_jpeg(data), (side, side)).numpy()
    exact, fast = (
        to_numpy(builder, image_size=(side, side), fast_decode=on)[0][0] for on in (False, True)
    )
    assert np.abs(exact - truth).max() <= 1
    assert 0.51 < np.abs(fast - truth).mean() < 8
    stored = [to_numpy(tmp_path / "s", image_size=(side, side), storage="raw")[0]]
    stored.append(
        to_numpy(
            prepare(tmp_path / "s", image_size=(side, side), storage="raw", fast_decode=False)
        )[0]
    )
    assert 0 < np.abs(stored[0].astype(int) - stored[1]).mean() < 2


def test_class_weights(tmp_path):
    source = write_classes(tmp_path / "s", {"train/a": 9, "train/b": 3, "test/c": 1})
    expected = pytest.approx({0: 12 / 18, 1: 12 / 6, 2: 1})
    assert class_weights(source) == expected == class_weights(source, "train[:100%]")


@pytest.mark.slow
def test_the_example_learns_held_out_drawings(tmp_path, monkeypatch, capsys):
    spec = importlib.util.spec_from_file_location("train_cnn", ROOT / "examples" / "train_cnn.py")
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    monkeypatch.setattr(sys, "argv", ["train_cnn.py", "--logs", str(tmp_path / "logs")])
    example.main()
    lines = [line for line in capsys.readouterr().out.splitlines() if "; no image has" in line]
    assert [float(line.split()[1][:-2]) > 90 for line in lines] == [True, True]
    assert {path.parts[-3] for path in tmp_path.rglob("*tfevents*")} == {"28px", "128px"}


@pytest.mark.parametrize("cache", ["auto", False])
def test_auto_sharded_workers_see_every_example_once(sample, cache):
    """Each worker makes its own dataset, and tf.distribute applies this rewrite to it."""
    from tensorflow.python.distribute import input_ops

    shares = [
        input_ops.auto_shard_dataset(
            keras_dataset(sample, image_size=(8, 8), batch_size=8, cache=cache), 2, index
        )
        for index in range(2)
    ]
    seen = [image.tobytes() for share in shares for image in joined(share)[0]]
    assert len(seen) == len(set(seen)) == 160


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_cache_is_never_copied_and_is_freed(python, pets):
    code = """import gc, sys, psutil, tensorflow as tf, tfds_catsdogs
def megabytes(key):
    return int(open("/proc/self/status").read().split(key)[1].split()[0]) // 1024
options = {"batch_size": 1, "normalize": None}
small = tfds_catsdogs.keras_dataset(sys.argv[1], **options)
next(iter(tf.distribute.MirroredStrategy().experimental_distribute_dataset(small)))
dataset = tfds_catsdogs.keras_dataset(sys.argv[1], image_size=(600, 600), cache="memory", **options)
assert sum(1 for _ in dataset.repeat(2)) == 640  # The second epoch maps what the first wrote.
open("/proc/self/clear_refs", "w").write("5")
start = megabytes("VmRSS:")
next(iter(dataset))
next(iter(tf.distribute.MirroredStrategy().experimental_distribute_dataset(dataset)))
extra = megabytes("VmHWM:") - start
del dataset
gc.collect()
print(extra, start - megabytes("VmRSS:"), next(iter(small))[0].shape[1])"""
    write_classes(pets, {"cat": 200, "dog": 200})  # 330 MB of pixels in train.
    extra, freed, height = map(int, python(code, pets).stdout.split())
    assert (extra < 100, height) == (True, 24)
    assert freed > 200 or Version(tf.__version__) < Version("2.22")  # They keep our closure.
