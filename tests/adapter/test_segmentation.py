"""Patches, padding and void: masks hold what their images show, and no other id."""

import keras
import numpy as np
import pytest
from keras import layers
from PIL import Image

from tests.adapter import painted
from tfds_catsdogs import (
    DatasetError,
    class_weights,
    data_source,
    keras_dataset,
    numpy_batches,
    per_example,
    prepare,
    report,
    show,
    to_numpy,
)
from tfds_catsdogs.adapter import keras_front

pytestmark = pytest.mark.slow

SIZES = [(40, 100), (64, 64), (20, 70), (100, 33)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("masks")
    sources = {
        "mixed": painted.masks(root / "mixed", SIZES),
        "even": painted.masks(root / "even", [(64, 96)] * 4),
        "background": painted.masks(root / "bg", SIZES, ("road", "background", "tree", "car")),
    }
    return {name: prepare(source, root / "data") for name, source in sources.items()}


def joined(dataset):
    return [np.concatenate(part) for part in zip(*dataset, strict=True)]


def assert_masks_match(images, masks, fill=255, slack=0.0):
    shown, masks = painted.classes_shown(images), masks[..., 0]
    assert set(np.unique(masks)) <= {0, 3, fill}
    assert (np.where(shown == -1, fill, shown) != masks)[shown != -2].mean() <= slack


@pytest.mark.parametrize("cache", [False, "memory", "disk"])
def test_a_grid_covers_every_pixel_at_the_stored_resolution(built, cache):
    patches = numpy_batches(built["mixed"], patch_size=(32, 48), cache=cache, batch_size=5)
    images, masks = joined(patches)
    assert_masks_match(images, masks)
    names = np.array(patches.file_paths)
    for example in built["mixed"].as_dataset("train").as_numpy_iterator():
        whole = example["segmentation_mask"][..., 0]
        height, width = np.maximum(whole.shape, (32, 48))
        padded = np.full((height, width), 255)
        padded[: whole.shape[0], : whole.shape[1]] = whole
        tops, lefts = ([*range(0, n - p, p), n - p] for n, p in [(height, 32), (width, 48)])
        expected = [padded[y : y + 32, x : x + 48] for y in tops for x in lefts]
        found = masks[names == example["image/filename"].decode(), ..., 0]
        np.testing.assert_array_equal(found, expected)


def test_shuffled_patches_are_random_and_reach_every_corner(built):
    train = keras_dataset(built["mixed"], patch_size=(62, 62), normalize=None, seed=1)
    images, masks = joined(train.repeat(80))
    assert len(images) == 320
    assert_masks_match(images, masks)
    whole = masks[(masks != 255).all(axis=(1, 2, 3))]  # Of the one image that is large enough.
    assert len(np.unique(whole, axis=0)) == 3 * 3


def test_patches_are_then_resized(built):
    images, masks = to_numpy(built["even"], patch_size=(32, 48), image_size=(16, 24))
    np.testing.assert_array_equal(
        masks, to_numpy(built["even"], patch_size=(32, 48))[1][:, 1::2, 1::2]
    )
    assert_masks_match(images, masks)


PADDING = {
    "pad": lambda: {"pad_to_aspect_ratio": True},
    "turn": lambda: {"augment": layers.RandomRotation((0.1, 0.12), fill_mode="constant")},
    "perspective": lambda: {"augment": layers.RandomPerspective((1.0, 1.0), 0.8, seed=1)},
    "resizing": lambda: {"augment": layers.Resizing(30, 90, pad_to_aspect_ratio=True)},
}


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("name", PADDING)
def test_padding_is_background_or_void_or_as_asked(built, name, fuse, capsys):
    for source, asked, fill in [
        ("mixed", None, 255),
        ("background", None, 1),
        ("mixed", "tree", 2),
    ]:
        options = {"image_size": (48, 48), "fuse": fuse, "mask_fill": asked, **PADDING[name]()}
        images, masks = joined(numpy_batches(built[source], seed=2, **options))
        assert (masks == fill).mean() > 0.02
        assert_masks_match(images, masks, fill, slack=0.02)
        assert ("ignore_class=255" in capsys.readouterr().err) == (fill == 255)


@pytest.mark.parametrize("kind", [layers.RandomCrop, layers.CenterCrop])
def test_a_crop_that_enlarges_warns_and_invents_no_id(built, kind):
    with pytest.warns(UserWarning, match=r"enlarges.*patch_size=\(80, 90\)"):
        batches = numpy_batches(built["even"], image_size=(40, 40), augment=kind(80, 90))
    assert_masks_match(*joined(batches), slack=0.01)


def test_a_crop_of_images_that_were_shrunk_unasked_warns(built, recwarn):
    keras_dataset(built["mixed"], image_size=(64, 64), augment=layers.RandomCrop(16, 16))
    keras_dataset(built["even"], augment=layers.RandomCrop(16, 16))
    assert not recwarn.list
    with pytest.warns(UserWarning, match=r"default \(256, 256\).*patch_size=\(16, 16\)"):
        keras_dataset(built["mixed"], augment=layers.RandomCrop(16, 16))


@pytest.mark.parametrize(
    ("options", "whole"),
    [
        ({"augment": layers.RandomCrop(32, 48)}, {"augment": None}),
        ({"patch_size": (32, 48)}, {"patch_size": None}),
        (
            {"patch_size": (50, 60), "augment": [layers.RandomFlip(), layers.CenterCrop(32, 48)]},
            {"patch_size": None, "augment": None},
        ),
    ],
)
def test_like_scores_every_pixel(built, options, whole):
    train = keras_dataset(built["even"], normalize=None, **options)
    test = keras_dataset(built["even"], "test", like=train)
    truth = to_numpy(built["even"], "test")[1]
    tiles = joined(test)[1].reshape(4, 2, 2, 32, 48).swapaxes(2, 3)
    np.testing.assert_array_equal(tiles.reshape(truth.shape), truth)
    np.testing.assert_array_equal(to_numpy(built["even"], "test", like=test)[1], joined(test)[1])
    uncut = keras_dataset(built["even"], "test", like=train, **whole)
    np.testing.assert_array_equal(joined(uncut)[1], truth)
    np.testing.assert_array_equal(
        to_numpy(built["even"], "test", like=train, patch_size=None)[1], truth
    )
    shuffled = joined(keras_dataset(built["even"], "train[:100%]", like=train))[1]
    assert sorted(map(bytes, shuffled)) == sorted(
        map(bytes, to_numpy(built["even"], like=train)[1])
    )
    assert len(shuffled) == 16
    assert show(test, predictions=joined(test)[1]).width


def test_like_tiles_new_images_too(built, tmp_path):
    source = painted.masks(tmp_path / "new", [(64, 100)], splits=["train"]) / "train/0.png"
    train = data_source(built["mixed"], patch_size=(32, 48))
    new = numpy_batches(source, labels=None, like=train)
    assert new.file_paths == [str(source)] * 6 and next(new).shape == (6, 32, 48, 3)
    assert new.class_names == train.class_names


def test_void_classes_and_weights_train(built):
    options = {"image_size": (32, 32), "pad_to_aspect_ratio": True}
    assert class_weights(built["mixed"]).keys() == {0, 1, 2, 3}
    assert class_weights(keras_dataset(built["mixed"], **options))[255] == 0
    train = keras_dataset(built["mixed"], void_classes="road", **options)
    assert set(np.unique(to_numpy(built["mixed"], "test", like=train)[1])) == {3, 255}
    weights = class_weights(train)
    assert weights == class_weights(built["mixed"], void_classes=[0])
    assert weights == {0: 1, 1: 1, 2: 1, 3: 1, 255: 0}
    model = keras.Sequential([layers.Conv2D(4, 1, activation="softmax")])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(ignore_class=255))
    assert np.isfinite(model.fit(train, class_weight=weights, shuffle=False).history["loss"][0])


def test_weights_even_out_the_pixels(tmp_path):
    train = numpy_batches(
        painted.objects(tmp_path / "s"), task="instance_segmentation", label_mode="mask"
    )
    counts, weights = np.bincount(joined(train)[1].ravel()), class_weights(train)
    assert weights.pop(255) == 0
    np.testing.assert_allclose(counts * list(weights.values()), counts.mean())


def test_like_maps_the_ids_of_masks_by_name(built, tmp_path):
    train = keras_dataset(built["even"], normalize=None)
    other = painted.masks(tmp_path / "s", [(64, 96)], ("car", "boat", "road"), used=(0, 2))
    own, mapped = to_numpy(other)[1], to_numpy(other, like=train)[1]
    np.testing.assert_array_equal(mapped, np.where(own == 0, 3, 0))
    boats = painted.masks(tmp_path / "t", [(64, 96)], ("car", "boat"), used=(0, 1))
    with pytest.raises(DatasetError, match="lacks: 'boat'"):
        to_numpy(boats, like=train)
    assert set(np.unique(to_numpy(boats, like=train, void_classes="boat")[1])) == {3, 255}


def test_layers_that_we_do_not_know_are_never_silent(built):
    with pytest.warns(UserWarning, match="Permute is not a layer that we know"):
        keras_dataset(built["even"], image_size=(8, 8), augment=layers.Permute((2, 1, 3)))
    with pytest.warns(UserWarning), pytest.raises(DatasetError, match="changes the size"):
        keras_dataset(built["even"], augment=layers.Cropping2D(2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patch_size": 32}, "height, width"),
        ({"mask_fill": "skye"}, "Did you mean 'sky'"),
        ({"void_classes": [7]}, "below 4"),
        ({"mask_fill": 0, "label_mode": "multi_hot"}, "label_mode='mask'"),
        ({"mosaic": 1, "label_mode": "multi_hot"}, "needs boxes or masks"),
        ({"min_visibility": 30}, "from 0 to 1"),
    ],
)
def test_mistakes_name_the_remedy(built, options, message):
    with pytest.raises(DatasetError, match=message):
        keras_dataset(built["even"], **options)


def test_whole_images_are_never_squashed_to_a_default(built, tmp_path, monkeypatch):
    large = prepare(painted.masks(tmp_path / "s", [(40, 60)] * 2))
    monkeypatch.setattr(keras_front, "_LARGEST_IMPLIED_SIDE", 50)
    train = keras_dataset(large, patch_size=(8, 8))
    assert keras_dataset(large, like=train, patch_size=None).element_spec[1].shape[1:3] == (40, 60)
    with pytest.raises(DatasetError, match="differ in size"):
        keras_dataset(built["mixed"], like=train, patch_size=None)


def test_like_says_when_it_may_not_score_what_the_model_learnt(built):
    def corner(example, rng):
        return {key: values[:20, :20] for key, values in example.items()}

    for step, message in [
        (per_example(corner), "without keeping the aspect ratio"),
        (layers.CenterCrop(20, 20), "only the centre"),
    ]:
        train = keras_dataset(built["even"], augment=step)
        with pytest.warns(UserWarning, match=message):
            assert to_numpy(built["even"], "test", like=train)[1].shape == (4, 20, 20, 1)
    remedy = keras_dataset(built["even"], "test", like=train, patch_size=(20, 20), augment=[])
    assert len(remedy.file_paths) == 4 * 4 * 5


def test_data_source_says_that_its_training_patches_are_fixed(built, capsys):
    assert len(data_source(built["even"], patch_size=(32, 48), shuffle=True)) == 4
    assert "fixed grid" not in capsys.readouterr().err
    assert len(data_source(built["even"], patch_size=(32, 48))) == 16
    assert "fixed grid" in capsys.readouterr().err


def test_summaries_count_pixels(tmp_path, command, capsys):
    source = painted.masks(tmp_path / "masks", [(36, 60), (48, 24)])
    paths = (source / f"train/{number}_mask.png" for number in range(2))
    counts = sum(np.bincount(np.asarray(Image.open(path)).ravel(), minlength=4) for path in paths)
    assert list(report(source)["splits"]["train"]["class_pixels"].values()) == counts.tolist()
    assert command("build", source) == 0
    assert f"{counts[3]:,} ({counts[3] / counts.sum():.1%})" in capsys.readouterr().out
