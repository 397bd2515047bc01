import json
import shutil

import keras
import numpy as np
import pytest

import tfds_catsdogs as cd
from tests.helpers import ROOT, encoded, picture, write

RELEASED = ROOT / "tests/released/preprocessing-1"


def transforms():
    A = pytest.importorskip("albumentations")
    parts = [A.SmallestMaxSize(20), A.RandomCrop(16, 16), A.ToGray(p=1), A.CLAHE(p=1)]
    return A.Compose(
        [*parts, A.PadIfNeeded(18, 18, fill=(1, 2, 3)), A.VerticalFlip(), A.Normalize()]
    )


OPTIONS = {
    "fit": lambda: {"image_size": (9, 14), "pad_to_aspect_ratio": True, "interpolation": "area"},
    "colours": lambda: {"image_size": (8, 8), "color_mode": "grayscale", "normalize": (0.4, 0.2)},
    "patches": lambda: {"patch_size": (16, 16), "normalize": "standardize"},
    "keras": lambda: {
        "normalize": "pixels",
        "augment": [
            keras.layers.Resizing(20, 20, crop_to_aspect_ratio=True),
            keras.layers.RandomCrop(12, 12),
            keras.applications.resnet50.preprocess_input,
        ],
    },
    "albumentations": lambda: {"augment": transforms()},
}


@pytest.mark.parametrize("name", OPTIONS)
def test_the_file_stands_for_the_dataset(pets, tmp_path, name):
    train = cd.numpy_batches(pets, shuffle=True, **OPTIONS[name]())
    new = [picture(1, (30, 50)), picture(2, (21, 17))]
    expected = cd.to_numpy(new, labels=None, like=train)
    saved = cd.save_preprocessing(train, tmp_path / "input.json")
    shutil.rmtree(pets), shutil.rmtree(tmp_path / "data")
    np.testing.assert_array_equal(cd.to_numpy(new, labels=None, like=saved), expected)
    again = cd.save_preprocessing(
        cd.numpy_batches(new, labels=None, like=saved), tmp_path / "2.json"
    )
    np.testing.assert_array_equal(cd.to_numpy(new, labels=None, like=again), expected)


def test_the_builds_conversions_are_saved(tmp_path):
    from PIL import Image

    def deep(level):
        return encoded(Image.fromarray(np.full((8, 8), level, np.uint16)), "PNG")

    source = write(
        tmp_path / "scans", {f"{c}/{n}.png": deep(900 * n + 400) for c in "ab" for n in range(5)}
    )
    train = cd.numpy_batches(cd.prepare(source, image_size=(4, 4), value_range=(0, 4000)))
    saved = cd.save_preprocessing(train, tmp_path / "input.json")
    found = cd.to_numpy([deep(800)], labels=None, like=saved)
    assert found.shape == (1, 4, 4, 3) and np.unique(found) == [51]


@pytest.mark.parametrize("kind", ["sharpen", "Lambda", "Equalization"])
def test_a_step_that_cannot_be_saved_is_refused_by_name(pets, tmp_path, kind):
    def sharpen(image, random=None):
        return image

    steps = {"sharpen": cd.per_example(sharpen), "Lambda": keras.layers.Lambda(sharpen)}
    train = cd.numpy_batches(pets, augment=steps.get(kind) or keras.layers.Equalization())
    with pytest.raises(cd.DatasetError, match=f"^{kind} in augment cannot be saved"):
        cd.save_preprocessing(train, tmp_path / "input.json")
    assert cd.save_preprocessing(
        cd.numpy_batches(pets, like=train), tmp_path / "input.json"
    ).exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tfds_catsdogs_preprocessing": 2}, "Upgrade"),
        ({"options": {"source": "elsewhere"}}, "damaged"),
        ({"steps": [{"kind": "preprocess_input", "application": "__class__"}]}, "damaged"),
        ({"steps": [{"kind": "other"}]}, "damaged"),
    ],
)
def test_other_files_are_refused_and_kept(pets, tmp_path, change, message):
    train = cd.numpy_batches(pets)
    saved = cd.save_preprocessing(train, tmp_path / "input.json")
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(cd.DatasetError, match=message):
        cd.numpy_batches(pets, like=saved)
    saved.write_text("{}")
    with pytest.raises(cd.DatasetError, match="no preprocessing file"):
        cd.numpy_batches(pets, like=saved)
    with pytest.raises(cd.DatasetError, match="not ours to overwrite"):
        cd.save_preprocessing(train, saved)


@pytest.mark.parametrize("name", OPTIONS)
def test_released_files_give_what_they_gave(name):
    """Never regenerate them."""
    if name == "albumentations":
        pytest.importorskip(name)
    batches = cd.numpy_batches(RELEASED / "image.png", labels=None, like=RELEASED / f"{name}.json")
    with np.load(RELEASED / "inputs.npz") as expected:
        np.testing.assert_allclose(next(batches), expected[name], atol=0.05)
    assert batches.class_names == ["cat", "dog"]
