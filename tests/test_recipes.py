"""The snippets of docs/recipes.md give back the pixels and labels that went in.

Each runs alone, in an empty namespace, on files that TensorFlow or Pillow wrote.
"""

import pathlib
import shlex
import shutil

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfds_catsdogs
from tests.helpers import ROOT, encoded, picture, write
from tests.test_docs import BLOCK, snippets

PAGE = ROOT / "docs/recipes.md"
CIFAR_NAMES = "airplane automobile bird cat deer dog frog horse ship truck".split()
SIZE = (64, 64)

ROBOFLOW = "Load Roboflow TFRecords as x_train and y_train"
TO_TFDS = "Convert a folder of images to TFRecords"
TO_FLAT = "Write plain .tfrecord files for TFRecordDataset"
CNN = "Train a CNN on images of different sizes"
CIFAR = "Read CIFAR-10 TFRecords into NumPy arrays"
AS_NUMPY = "Read TFRecords with tfds.load and tfds.as_numpy"
EXTRACT = "Extract images from a TFRecord file"


def recipes():
    sections = (part.partition("\n") for part in PAGE.read_text("utf-8").split("\n## ")[1:])
    return {heading: BLOCK.findall(body) for heading, _, body in sections}


@pytest.fixture
def follow(command, tmp_path, monkeypatch):
    """Runs the snippets under a heading, and returns their variables."""
    monkeypatch.chdir(tmp_path)

    def follow(heading):
        namespace = {"__name__": "__main__"}
        for language, code in recipes()[heading]:
            if language == "python":
                exec(compile(code, PAGE.name, "exec"), namespace)
            else:
                program, *arguments = shlex.split(code)
                assert program == "tfds-catsdogs" and command(*arguments) == 0
        return namespace

    return follow


def write_records(path, rows):
    def feature(values):
        if isinstance(values[0], bytes):
            return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))
        if isinstance(values[0], float):
            return tf.train.Feature(float_list=tf.train.FloatList(value=values))
        return tf.train.Feature(int64_list=tf.train.Int64List(value=values))

    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in rows:
            features = tf.train.Features(feature={key: feature(row[key]) for key in row})
            writer.write(tf.train.Example(features=features).SerializeToString())


def assert_same(images, labels, truth, tolerance=0):
    """Every (pixels, label) of `truth` is there once, in any order."""
    expected = np.stack([pixels for pixels, _ in truth])
    assert np.shape(images) == expected.shape and np.asarray(images).dtype == np.uint8
    errors = np.array([np.abs(expected - image.astype(int)).mean((1, 2, 3)) for image in images])
    nearest = errors.argmin(1)
    assert sorted(nearest) == list(range(len(truth)))
    assert errors.min(1).max() <= tolerance
    assert list(labels) == [truth[number][1] for number in nearest]


def resized(image):
    return np.asarray(image.resize(SIZE, Image.Resampling.BILINEAR))


@pytest.fixture
def roboflow(tmp_path):
    """Each image has a large box and a small one of the other class, in either order."""
    names, truth = ["cat", "dog"], {}
    label_map = "".join(
        f'item {{\n    name: "{name}",\n    id: {n},\n    display_name: "{name}"\n}}\n'
        for n, name in enumerate(names, 1)
    )
    for split, count in {"train": 6, "valid": 2, "test": 3}.items():
        rows, truth[split] = [], []
        for n in range(count):
            image, label = picture((split, n), (48, 80)), int(n % 3 == 0)
            labels, ends = zip(*[(label, 0.9), (1 - label, 0.4)][:: (-1) ** n], strict=True)
            truth[split].append((resized(image), label))
            rows.append(
                {
                    "image/encoded": [encoded(image, quality=95)],
                    "image/filename": [f"{split}{n}_jpg.rf.{n:032x}.jpg".encode()],
                    "image/format": [b"jpeg"],
                    "image/height": [image.height],
                    "image/width": [image.width],
                    **{f"image/object/bbox/{axis}min": [0.1, 0.1] for axis in "xy"},
                    **{f"image/object/bbox/{axis}max": ends for axis in "xy"},
                    "image/object/class/label": [one + 1 for one in labels],
                    "image/object/class/text": [names[one].encode() for one in labels],
                }
            )
        write_records(tmp_path / "export" / split / "pets.tfrecord", rows)
        write(tmp_path / "export" / split, {"pets_label_map.pbtxt": label_map})
    shutil.make_archive(tmp_path / "roboflow-export", "zip", tmp_path / "export")
    return truth


@pytest.fixture
def mixed_sizes(tmp_path):
    """JPEG and PNG files that all differ in size. Cats are red and dogs are blue."""
    truth = []
    for label, (name, tint) in enumerate({"cat": "red", "dog": "blue"}.items()):
        for n in range(10):
            size = (40 + 7 * n + label, 120 - 6 * n)
            image = Image.blend(picture((name, n), size), Image.new("RGB", size[::-1], tint), 0.4)
            kind = "png" if n % 2 else "jpeg"
            write(tmp_path / "pets", {f"{name}/{n}.{kind}": encoded(image, kind, quality=95)})
            truth.append((resized(image), label))
    return truth


@pytest.fixture
def cifar(tmp_path):
    """Colour planes one after another, with no shape in the records."""
    truth = {}
    for split, count in {"train": 20, "test": 10}.items():
        truth[split] = [(np.asarray(picture((split, n), (32, 32))), n % 10) for n in range(count)]
        rows = [{"image": [x.transpose(2, 0, 1).tobytes()], "label": [y]} for x, y in truth[split]]
        write_records(tmp_path / f"cifar10/{split}.tfrecords", rows)
    return truth


def test_every_snippet_has_a_test():
    assert list(recipes()) == [ROBOFLOW, TO_TFDS, TO_FLAT, CNN, CIFAR, AS_NUMPY, EXTRACT]
    assert [block for blocks in recipes().values() for block in blocks] == snippets(PAGE)


def test_roboflow_records_become_arrays(follow, roboflow):
    made = follow(ROBOFLOW)
    assert made["class_names"] == ["cat", "dog"]
    for split in ("train", "test"):
        assert_same(made[f"x_{split}"], made[f"y_{split}"], roboflow[split], tolerance=3)
    validation = tfds_catsdogs.to_numpy(made["builder"], "validation", image_size=SIZE)
    assert_same(*validation, roboflow["valid"], tolerance=3)


def assert_splits_hold(truth, train, test):
    (x_train, y_train), (x_test, y_test) = (next(d.as_numpy_iterator()) for d in (train, test))
    assert np.bincount(y_train).tolist() == [8, 8] and np.bincount(y_test).tolist() == [2, 2]
    assert_same([*x_train, *x_test], [*y_train, *y_test], truth, tolerance=3)


def test_folders_become_a_tfds_dataset(follow, mixed_sizes):
    made = follow(TO_TFDS)
    assert len(list(pathlib.Path(made["builder"].data_dir).glob("*.tfrecord-*"))) == 2
    test = made["builder"].as_dataset("test", as_supervised=True).batch(32)
    assert_splits_hold(mixed_sizes, made["train"], test)


def test_folders_become_flat_records(follow, mixed_sizes):
    made = follow(TO_FLAT)
    test = tf.data.TFRecordDataset("records/test.tfrecord").map(made["parse"]).batch(32)
    assert_splits_hold(mixed_sizes, made["train"], test)
    assert "dog" in pathlib.Path("records/label_map.pbtxt").read_text()


@pytest.mark.slow
def test_the_cnn_learns_the_classes(follow, mixed_sizes):
    tf.keras.utils.set_random_seed(0)
    made = follow(CNN)
    assert made["accuracy"] == 1
    images, labels = map(np.array, zip(*mixed_sizes, strict=True))
    assert np.argmax(made["model"].predict_on_batch(images / 255), 1).tolist() == labels.tolist()


@pytest.mark.parametrize("heading", [CIFAR, AS_NUMPY], ids=["load_data", "as_numpy"])
def test_raw_records_become_exact_arrays(follow, cifar, heading):
    made = follow(heading)
    for split, truth in cifar.items():
        assert_same(made[f"x_{split}"], made[f"y_{split}"], truth)


def test_images_come_back_out_of_records(follow, cifar, tmp_path):
    follow(EXTRACT)
    for folder, split, label_of in [
        ("images", "train", CIFAR_NAMES.index),
        ("test-images", "test", int),
    ]:
        paths = list((tmp_path / folder / split).glob("*/*.png"))
        images = [np.asarray(Image.open(path)) for path in paths]
        assert_same(images, [label_of(path.parent.name) for path in paths], cifar[split])
