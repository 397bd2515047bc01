"""`file_paths`, `labels=None`, `like=`, and what pretrained models need."""

import re
import shutil

import keras
import numpy as np
import pytest
from PIL import Image

from tests.helpers import ROOT, encoded, oriented, picture, snapshot, textured, write
from tfds_catsdogs import DatasetError, keras_dataset, load_data, numpy_batches, prepare, to_numpy

SIZE = {"image_size": (12, 16)}


def images_of(dataset):
    return np.concatenate([batch[0] if isinstance(batch, tuple) else batch for batch in dataset])


@pytest.mark.parametrize("options", [{}, {"worker": (1, 2)}, {"drop_remainder": True}], ids=str)
@pytest.mark.parametrize("read", [keras_dataset, numpy_batches])
def test_file_paths_are_in_the_order_of_the_batches(pets, read, options):
    builder = prepare(pets, num_shards=2)
    dataset = read(
        builder, "test+train[3:]", shuffle=False, batch_size=5, normalize=None, **options
    )
    for name, image in zip(dataset.file_paths, images_of(dataset), strict=True):
        assert np.abs(image - np.asarray(Image.open(pets / name), int)).mean() < 2
    shuffled = read(builder, shuffle=True)
    assert not hasattr(shuffled, "file_paths")
    with pytest.raises(DatasetError, match="Pass shuffle=False"):
        shuffled.file_paths  # noqa: B018


@pytest.fixture
def inbox(tmp_path):
    files = dict.fromkeys(["10.jpg", "2.png", "B/1.jpg", "a/3.jpg"])
    return write(tmp_path / "inbox", {**files, "bad.jpg": b"x", "notes.txt": "", ".DS_Store": ""})


def test_every_sound_picture_in_natural_order(pets, inbox, tmp_path, capsys):
    train = keras_dataset(pets, normalize="symmetric", **SIZE)
    before = snapshot(tmp_path)
    found = keras_dataset(inbox, labels=None, like=train.repeat().prefetch(1))
    order = ["2.png", "10.jpg", "a/3.jpg", "B/1.jpg"]
    assert found.file_paths == [f"{inbox}/{name}" for name in order]
    assert found.class_names == ["cat", "dog"] and len(found) == 1
    assert f"skipped {inbox}/bad.jpg: it is not an image" in capsys.readouterr().err
    assert [entry["path"] for entry in found.skipped] == [f"{inbox}/bad.jpg"]
    expected = images_of(found)
    assert snapshot(tmp_path) == before and expected.min() < 0

    archive = shutil.make_archive(tmp_path / "inbox", "gztar", inbox)
    images, names = to_numpy(archive, labels=None, like=train, with_filenames=True)
    np.testing.assert_array_equal(images, expected)
    assert names.tolist() == [f"{archive}/{name}" for name in order]
    listed = numpy_batches([inbox / "a/3.jpg", inbox / "2.png"], labels=None, like=train)
    np.testing.assert_array_equal(images_of(listed), expected[[2, 0]])
    one = to_numpy(inbox / "10.jpg", labels=None, like=train, normalize=None)
    np.testing.assert_allclose(one / 127.5 - 1, expected[1:2], atol=1e-6)


@pytest.mark.parametrize(
    ("build", "read"),
    [
        ({}, {"image_size": (20, 20), "pad_to_aspect_ratio": True, "normalize": "imagenet"}),
        ({"image_size": (40, 40), "color_mode": "grayscale"}, {"interpolation": "area", **SIZE}),
        ({"image_size": (40, 40), "storage": "raw"}, {"normalize": (0.4, 0.2)}),
    ],
)
def test_new_pictures_come_out_exactly_as_the_training_ones(make_source, build, read):
    def deep(top):
        return encoded(
            Image.fromarray(np.linspace(0, top, 600, dtype=np.uint16).reshape(20, 30)), "PNG"
        )

    files = {
        "train/a/turned.jpg": oriented(textured(1), 6),
        "train/a/clear.png": encoded(picture(2).convert("RGBA"), "PNG"),
        "train/a/dim.png": deep(900),
        "train/b/bright.png": deep(4000),
        "train/b/other.webp": encoded(picture(3), "WEBP"),
    }
    source = make_source(files)
    builder = prepare(source, **build)
    train = keras_dataset(builder, augment=keras.layers.RandomRotation(0.2), **read)
    plain = keras_dataset(builder, shuffle=False, **read)
    for name, expected in zip(plain.file_paths, images_of(plain), strict=True):
        np.testing.assert_array_equal(to_numpy(source / name, labels=None, like=train)[0], expected)


def test_like_keeps_the_models_size_and_preprocessing(pets, inbox):
    steps = [keras.layers.RandomCrop(8, 10), keras.applications.resnet50.preprocess_input]
    train = keras_dataset(pets, augment=steps, normalize="pixels", **SIZE)
    whole = to_numpy(inbox, labels=None, normalize="pixels", **SIZE)
    expected = keras.applications.resnet50.preprocess_input(whole[:, 2:10, 3:13].copy())
    found = images_of(keras_dataset(inbox, labels=None, like=train))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    with pytest.warns(UserWarning, match="Pass normalize='pixels'"):
        keras_dataset(pets, augment=steps[1])


def test_mistakes_name_the_remedy(pets, inbox, tmp_path):
    train = keras_dataset(pets)
    flat = write(tmp_path / "flat", ["x.jpg", "y.jpg"])
    for call, message in [
        (lambda: keras_dataset(flat), "labels=None, like=train"),
        (lambda: keras_dataset(inbox, "test", labels=None), "nothing is split"),
        (
            lambda: keras_dataset(inbox, labels=None, like=train.map(lambda x, y: x)),
            "before any map",
        ),
        (lambda: keras_dataset(inbox, labels=None, on_error="raise"), "bad.jpg"),
        (lambda: keras_dataset(inbox / "bad.jpg", labels=None), "no valid image"),
        (lambda: keras_dataset(inbox / "gone.jpg", labels=None), "does not exist"),
        (lambda: load_data(inbox, labels=None), "to_numpy"),
        (lambda: prepare(inbox, labels=None), "keras_dataset"),
        (lambda: keras_dataset(pets, normalize=(124, 58)), "divide levels"),
    ]:
        with pytest.raises(DatasetError, match=message):
            call()


def documented_families():
    table = (ROOT / "docs/training.md").read_text().partition("## Pretrained models")[2]
    rows = re.findall(r'^\| ((?:`\w+`,? ?)+) \| `("\w+")`(.*)\|', table, re.M)
    return [(n, s.strip('"'), rest) for names, s, rest in rows for n in re.findall(r"\w+", names)]


def test_the_manual_has_the_setting_of_every_family_in_keras(pets):
    families = documented_families()
    modules = {n for n, m in vars(keras.applications).items() if hasattr(m, "preprocess_input")}
    assert {name for name, _, _ in families} == modules - {"imagenet_utils"}
    pixels = to_numpy(pets, normalize="pixels")[0]
    assert pixels.dtype == np.float32 and (pixels == to_numpy(pets)[0]).all()
    for name, setting, remark in families:
        preprocess = getattr(keras.applications, name).preprocess_input
        augment = preprocess if "preprocess_input" in remark else None
        found = images_of(numpy_batches(pets, normalize=setting, augment=augment))
        np.testing.assert_allclose(found, preprocess(pixels.copy()), atol=1e-4, err_msg=name)


@pytest.mark.slow
def test_the_manuals_settings_for_kerashub(pets):
    keras_hub = pytest.importorskip("keras_hub")

    scale, offset = np.array([0.017, 0.018, 0.019]), np.array([-2.1, -2.0, -1.8])
    converter = keras_hub.layers.ResNetImageConverter(scale=scale.tolist(), offset=offset.tolist())
    by_task = converter(to_numpy(pets, normalize="pixels")[0])
    for_backbone = to_numpy(pets, normalize=(-offset / (255 * scale), 1 / (255 * scale)))[0]
    np.testing.assert_allclose(for_backbone, by_task, atol=1e-4)


@pytest.mark.parametrize("label_mode", ["int", "categorical", "multi_hot"])
def test_like_maps_class_ids_by_name(make_source, label_mode):
    known = make_source([f"train/{name}/1.jpg" for name in ("ant", "cat", "dog")])
    train = keras_dataset(known, label_mode=label_mode)
    fewer = make_source(["test/cat/2.jpg", "test/dog/2.jpg"], "fewer")
    for cache in ("disk", False):
        keras_dataset(fewer, "test", label_mode=label_mode, cache=cache).get_single_element()
        test = keras_dataset(fewer, "test", like=train, cache=cache)
        labels = test.get_single_element()[1].numpy()
        found = [train.class_names[n] for n in (labels if labels.ndim == 1 else labels.argmax(1))]
        assert found == [path.split("/")[1] for path in test.file_paths]
        assert test.class_names == train.class_names
    more = make_source(["test/cat/2.jpg", "test/Dogs/2.jpg"], "more")
    with pytest.raises(DatasetError, match=r"lacks: 'Dogs'.*'Dogs': 'ITS CLASS'"):
        keras_dataset(more, "test", like=train)
    renamed = to_numpy(
        more, "test", like=train, fixes={"rename": {"Dogs": "dog"}}, label_mode="int"
    )
    assert sorted(renamed[1]) == [1, 2]


def numbers(make_source, header, name):
    rows = "".join(f"{n}.jpg,{n + 0.25},{100 + n * 1.5}\n" for n in range(20))
    files = {**{f"{n}.jpg": None for n in range(20)}, "labels.csv": f"file,{header}\n{rows}"}
    return make_source(files, name)


def test_like_matches_a_regressions_numbers_by_name(make_source):
    train = keras_dataset(numbers(make_source, "age,weight", "a"))
    swapped = numbers(make_source, "weight,age", "b")
    np.testing.assert_array_equal(to_numpy(swapped, like=train)[1], to_numpy(swapped)[1][:, ::-1])
    with pytest.raises(DatasetError, match="lacks the targets weight"):
        to_numpy(numbers(make_source, "age,height", "c"), like=train)


def test_coordinates_that_do_not_follow_a_flip_warn(make_source, recwarn):
    points = numbers(make_source, "noseX,nose_y", "a")
    keras_dataset(points, augment=keras.layers.RandomContrast(0.1))
    keras_dataset(numbers(make_source, "age,weight", "b"), augment=keras.layers.RandomFlip())
    assert not recwarn.list
    with pytest.warns(UserWarning, match="noseX, nose_y.*do not follow RandomFlip"):
        keras_dataset(points, augment=keras.layers.RandomFlip())


def test_like_decodes_as_the_build_did(make_source):
    source = make_source({"train/a/1.jpg": encoded(textured(1).resize((1200, 900)))})
    train = numpy_batches(prepare(source, image_size=(24, 24), fast_decode=False))
    new = to_numpy(source / "train/a/1.jpg", labels=None, like=train)
    np.testing.assert_array_equal(new, next(train)[0])
