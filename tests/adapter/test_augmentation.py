"""The fused layers against Keras's own."""

import os

import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from PIL import Image

from tests.helpers import encoded, textured, write
from tfds_catsdogs import DatasetError, keras_dataset, numpy_batches, prepare
from tfds_catsdogs.augment import colour_ops, geometry, keras_configs, warping
from tfds_catsdogs.loading.draws import Draws

pytestmark = pytest.mark.slow

SIZE = (48, 64)
PIXELS = np.asarray(textured(3).resize(SIZE[::-1]))


@pytest.fixture(scope="module")
def same(tmp_path_factory):
    """One image, 32 times."""
    root = tmp_path_factory.mktemp("same")
    png = encoded(Image.fromarray(PIXELS), "PNG")
    return prepare(write(root / "s", {f"train/a/{n}.png": png for n in range(32)}), root / "data")


def pictures(builder, augment, epochs=1, **options):
    dataset = keras_dataset(
        builder, augment=augment, label_mode=None, **{"normalize": None, **options}
    )
    return np.concatenate(list(dataset.repeat(epochs).as_numpy_iterator())).astype(np.float32)


def fixed(value):
    return (value, value)


FIXED = {
    "rotation": lambda: layers.RandomRotation(fixed(0.08)),
    "rotation, wrapped": lambda: layers.RandomRotation(fixed(-0.2), fill_mode="wrap"),
    "rotation, filled": lambda: layers.RandomRotation(fixed(0.1), "constant", fill_value=99),
    "zoom": lambda: layers.RandomZoom(fixed(0.3), fixed(-0.2), fill_mode="nearest"),
    "zoom, far": lambda: layers.RandomZoom(fixed(1.0)),
    "translation": lambda: layers.RandomTranslation(fixed(0.13), fixed(-0.21)),
    "translation, nearest": lambda: layers.RandomTranslation(
        fixed(0.13), 0, interpolation="nearest"
    ),
    "centre": lambda: layers.CenterCrop(31, 40),
    "resizing": lambda: layers.Resizing(30, 90),
    "brightness": lambda: layers.RandomBrightness(fixed(0.3)),
    "brightness, -1..1": lambda: layers.RandomBrightness(fixed(-0.3), value_range=(-1, 1)),
    "saturation, less": lambda: layers.RandomSaturation(fixed(0.3)),
    "saturation, more": lambda: layers.RandomSaturation(fixed(0.85)),
    "saturation, 0..1": lambda: layers.RandomSaturation(fixed(0.85), value_range=(0, 1)),
    "jitter": lambda: layers.RandomColorJitter((0, 255), fixed(0.2), None, fixed(0.4)),
    "greyscale": lambda: layers.RandomGrayscale(1.0),
    "degeneration": lambda: layers.RandomColorDegeneration(fixed(0.4)),
    "inversion": lambda: layers.RandomInvert(fixed(1.0)),
    "sharpness": lambda: layers.RandomSharpness(fixed(0.9)),
    "posterization": lambda: layers.RandomPosterization(fixed(3)),
    "auto contrast": lambda: layers.AutoContrast(),
    "erasing": lambda: layers.RandomErasing(fixed(1.0), fixed(1.0), fill_value=70),
    "down and up": lambda: [layers.Resizing(6, 8), layers.Resizing(*SIZE)],
    "out and in": lambda: [layers.RandomZoom(fixed(1.0)), layers.RandomZoom(fixed(-0.6))],
    "in order": lambda: [
        layers.RandomBrightness(fixed(0.4)),
        layers.RandomZoom(fixed(-0.2)),
        layers.Lambda(lambda x: x[:, 4:] / 2),
        layers.RandomBrightness(fixed(-0.1)),
    ],
}


def assert_close(ours, theirs):
    """The tolerance that the manual states."""
    difference = np.abs(ours - np.clip(theirs, 0, 255))
    assert difference.mean() <= 1 and np.percentile(difference, 95) <= 2


@pytest.mark.parametrize("name", FIXED)
def test_fixed_parameters_give_kerass_pixels(same, name):
    if not isinstance(layer := FIXED[name](), list):
        assert keras_configs.steps_of(layer, {}, keras_configs.Shape(SIZE, 3))
    assert_close(pictures(same, layer)[0], pictures(same, layer, fuse=False)[0])


def by_keras(layer, transformation):
    return np.asarray(layer.transform_images(PIXELS[None].astype("float32"), transformation))[0]


def test_parameters_that_no_config_fixes_give_kerass_pixels():
    def toned(tone, value):
        tone.apply(picture := PIXELS.copy(), value)
        return picture

    gain = {"contrast_factor": np.float32(1.7)}
    assert_close(
        toned(colour_ops.contrast((0, 0)), 1.7), by_keras(layers.RandomContrast(0.1), gain)
    )
    turn = {"factor": np.float32([-0.2])}
    assert_close(toned(colour_ops.hue((0, 0)), -72), by_keras(layers.RandomHue(0.1), turn))
    solar = {"additions": np.float32(20), "thresholds": np.float32(140)}
    ours = toned(colour_ops.solarization((0, 0), (0, 0)), [20, 140])
    assert_close(ours, by_keras(layers.Solarization(), solar))
    assert_close(toned(colour_ops.equalization(), 0), by_keras(layers.Equalization(), None))

    layer = layers.RandomPerspective(fixed(1.0), 0.4, seed=1)
    drawn = layer.get_random_transformation(PIXELS[None].astype("float32"))
    start, end = (np.asarray(drawn[key])[0] for key in ("start_points", "end_points"))
    matrix = geometry.corners_moved((end - start) / np.maximum(start, 1), SIZE)
    warping.warp_into(ours := PIXELS.copy(), PIXELS, matrix.tolist(), warping.Sampling("constant"))
    assert_close(ours, by_keras(layer, drawn))


@pytest.mark.parametrize(
    "layer",
    [
        lambda: layers.RandomFlip("horizontal"),
        lambda: layers.RandomFlip("vertical"),
        lambda: layers.RandomFlip(),
        lambda: layers.RandomShear(fixed(0.2), fixed(0.1)),
        lambda: layers.RandomCrop(47, 63),
    ],
)
def test_few_outcomes_are_kerass(same, layer):
    ours, theirs = (
        np.unique(pictures(same, layer(), batch_size=1, fuse=fuse, seed=1), axis=0)
        for fuse in (True, False)
    )
    assert len(ours) > 1
    for one, others in [*((one, theirs) for one in ours), *((one, ours) for one in theirs)]:
        assert_close(one, min(others, key=lambda other: np.abs(one - other).sum()))


RANDOM = {
    "flip": lambda: layers.RandomFlip(seed=1),
    "rotation": lambda: layers.RandomRotation((-0.02, 0.1), seed=1),
    "zoom": lambda: layers.RandomZoom(0.3, seed=1),
    "zoom, two ways": lambda: layers.RandomZoom(0.3, (0, 0.5), seed=1),
    "translation": lambda: layers.RandomTranslation(0.1, (0, 0.3), seed=1),
    "shear": lambda: layers.RandomShear(0.3, (0.1, 0.2), seed=1),
    "crop": lambda: layers.RandomCrop(30, 40, seed=1),
    "perspective": lambda: layers.RandomPerspective(0.8, 0.4, seed=1),
    "brightness": lambda: layers.RandomBrightness(0.2, seed=1),
    "contrast": lambda: layers.RandomContrast(0.5, seed=1),
    "contrast, both ways": lambda: layers.RandomContrast((0.3, 0.6), seed=1),
    "saturation": lambda: layers.RandomSaturation(0.7, seed=1),
    "hue": lambda: layers.RandomHue(0.4, seed=1),
    "jitter": lambda: layers.RandomColorJitter((0, 255), 0.1, 0.3, (0.3, 0.7), 0.2, seed=1),
    "greyscale": lambda: layers.RandomGrayscale(0.3, seed=1),
    "erasing": lambda: layers.RandomErasing(0.9, seed=1),
    "RandAugment": lambda: layers.RandAugment(factor=0.3, seed=1),
}
DRAWS = 384


@pytest.mark.parametrize("name", RANDOM)
def test_draws_have_kerass_distribution(same, name):
    """Kolmogorov and Smirnov's test, on measures of the images, since no parameter is public."""

    def measures(images):
        height, width = images.shape[1:3]
        corner, side = images[:, : height // 2, : width // 2], images[:, :, -width // 4 :]
        change = np.abs(images - PIXELS[:height, :width])
        parts = [corner, side, change, images[..., :1] - images[..., 2:], np.abs(images - 128)]
        return np.sort([part.mean(axis=(1, 2, 3)) for part in parts])

    ours = measures(pictures(same, RANDOM[name](), DRAWS // 32))
    if name in ("crop", "RandAugment"):  # Keras draws these once for a whole batch.
        layer, batch = RANDOM[name](), PIXELS[None].astype("float32")
        made = [layer(batch, training=True) for _ in range(DRAWS // (4 if name != "crop" else 1))]
    else:
        made = [RANDOM[name]()(PIXELS[None].repeat(DRAWS, 0).astype("float32"), training=True)]
    theirs = measures(np.clip(np.concatenate(made), 0, 255))
    bound = 2 * np.sqrt(1 / ours.shape[1] + 1 / theirs.shape[1])  # Passed by chance 1 in 1,500.
    for one, other in [*zip(ours, theirs, strict=True), *zip(theirs, ours, strict=True)]:
        ahead = np.searchsorted(one, one - 0.6) / len(one) - np.searchsorted(other, one) / len(
            other
        )
        assert ahead.max() < bound


def five():
    geometric = [layers.RandomFlip(), layers.RandomRotation(0.1), layers.RandomCrop(40, 40)]
    return [*geometric, layers.RandomContrast(0.2), layers.RandomGaussianBlur(1.0)]


def test_every_picture_and_epoch_has_its_own_draw_and_a_seed_repeats_them(same, monkeypatch):
    first = pictures(same, five(), 2, batch_size=4, seed=7)
    assert len(np.unique(first, axis=0)) == 64
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(5), raising=False)
    np.testing.assert_array_equal(
        pictures(same, five(), 2, batch_size=4, seed=7, cache=False), first
    )
    assert (pictures(same, five(), batch_size=4, seed=8) != first[:32]).any()
    turn = layers.RandomRotation(0.1)
    assert (pictures(same, turn) != pictures(same, turn)).any()
    shares = [pictures(same, turn, seed=1, worker=(n, 2)) for n in range(2)]
    assert (shares[0] != shares[1]).any()


@pytest.mark.parametrize(("normalize", "low"), [("unit", 0), ("symmetric", -1)])
@pytest.mark.parametrize("color_mode", ["rgb", "grayscale"])
def test_normalising_in_the_fused_pass_changes_nothing(same, normalize, low, color_mode):
    steps = [layers.RandomRotation(0.1), layers.RandomBrightness(0.9)]
    levels = pictures(same, steps, seed=1, color_mode=color_mode)
    found = pictures(same, steps, seed=1, color_mode=color_mode, normalize=normalize)
    np.testing.assert_allclose(found, levels / 255 * (1 - low) + low, atol=1e-6)
    assert (found.min(), found.max()) == (low, 1)


def test_a_layer_with_a_field_that_we_do_not_know_is_left_to_keras(same, monkeypatch, capsys):
    usual = layers.RandomFlip.get_config
    monkeypatch.setattr(layers.RandomFlip, "get_config", lambda self: {**usual(self), "rate": 0})
    monkeypatch.setattr(layers.RandomFlip, "transform_images", lambda self, x, *_, **__: x)
    assert (pictures(same, layers.RandomFlip()) == PIXELS).all()
    assert "'rate'" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["crop", "greyscale", "rotation"])
def test_a_seed_repeats_layers_that_keras_runs(same, name):
    layer = RANDOM[name]()
    first, second, other = (
        pictures(same, layer, batch_size=8, fuse=False, seed=n) for n in (1, 1, 2)
    )
    assert (first == second).all() and (first != other).any()


def test_foreign_steps_get_whole_batches_in_order(same):
    class Counting(layers.Layer):
        calls = 0

        def call(self, images):
            self.calls += 1
            return tf.reshape(images, (4, *SIZE, 3)) * 0 + self.calls

    def of_four(images):
        return tf.reshape(images, (4, *SIZE, 3))

    options = {"batch_size": 4, "drop_remainder": True, "label_mode": None}
    found = [batch.max() for batch in numpy_batches(same, augment=[Counting(), of_four], **options)]
    assert np.diff(found).tolist() == [1] * 7


def test_a_subclass_runs_its_own_code(same):
    class Dark(layers.RandomBrightness):
        def transform_images(self, images, transformation, training=True):
            return images * 0

    assert not pictures(same, Dark(0.1)).any()


def test_grey_pictures_and_the_cache_stay_sound(same):
    steps = [layers.RandomBrightness(fixed(0.1)), layers.RandomFlip(), layers.RandAugment()]
    assert pictures(same, steps, color_mode="grayscale").shape == (32, *SIZE, 1)
    twice = pictures(same, steps[0], 2, color_mode="grayscale", shuffle=False)
    np.testing.assert_array_equal(twice[:32], twice[32:])


def test_random_crops_come_from_enough_resolution(tmp_path):
    stripes = np.tile(np.repeat(np.uint8([0, 255]), 2), (128, 32))
    source = write(tmp_path / "s", {"train/a/0.png": encoded(Image.fromarray(stripes), "PNG")})
    crops = pictures(source, None, 8, image_size=(32, 32), random_resized_crop=(1 / 16, 1 / 16))
    # At 32 pixels the stripes are gone; a crop of a sixteenth shows them at their own size.
    assert crops.shape == (8, 32, 32, 3) and crops.std(axis=2).min() > 80
    with pytest.raises(DatasetError, match="share of the area"):
        keras_dataset(source, random_resized_crop=(0, 2))


def test_random_crops_have_the_areas_asked_for():
    matrices = geometry.resized_crop((0.3, 1), (10, 10), keeps_aspect=False)(
        Draws.at(0, np.arange(2000)), (100, 200)
    )
    windows = np.linalg.inv(geometry.forward(matrices, (100, 200), (10, 10)))
    sides, starts = windows[:, [0, 1], [0, 1]], windows[:, :2, 2]
    np.testing.assert_allclose(
        np.percentile(sides.prod(1), [0, 50, 100]), [0.3, 0.65, 1], atol=0.02
    )
    assert starts.min() > -1e-9 and (starts + sides).max() < 1 + 1e-9


def test_keras_on_jax(python, pets):
    pytest.importorskip("jax")
    code = """if True:
        import sys, keras, numpy, tfds_catsdogs as cd
        assert keras.backend.backend() == "jax"
        steps = [keras.layers.RandomRotation(0.1), keras.layers.RandomGaussianBlur(0.5)]
        parts = [keras.Input((8, 8, 3)), keras.layers.Flatten(), keras.layers.Dense(2, "softmax")]
        model = keras.Sequential(parts)
        model.compile("adam", "sparse_categorical_crossentropy")
        for read in (cd.keras_dataset, cd.numpy_batches):
            data = read(sys.argv[1], image_size=(8, 8), augment=steps, batch_size=4, cache="auto")
            assert numpy.isfinite(model.fit(data, epochs=3, verbose=0).history["loss"]).all()
        print(int(model.optimizer.iterations.value))
    """
    done = python(code, pets, env={**os.environ, "KERAS_BACKEND": "jax"})
    assert done.stdout.split()[-1] == "24"
