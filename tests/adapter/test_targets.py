"""Boxes, masks and points follow their images into Keras."""

import json

import keras
import numpy as np
import pytest
from PIL import Image

from tests.helpers import DUMMY, edit, encoded, manifest, picture, plain, write
from tfds_catsdogs import DatasetError, keras_dataset, load_data, prepare, to_numpy

pytestmark = pytest.mark.slow

BOX = (40, 24, 64, 40)
FITS = [{}, {"crop_to_aspect_ratio": True}, {"pad_to_aspect_ratio": True}]
FILL = {"fill_mode": "constant", "seed": 1}
LAYERS = {
    "flip": lambda: keras.layers.RandomFlip(seed=1),
    "rotation": lambda: keras.layers.RandomRotation(0.3, **FILL),
    "translation": lambda: keras.layers.RandomTranslation(0.2, 0.2, seed=1),
    "zoom": lambda: keras.layers.RandomZoom(0.3, 0.2, **FILL),
    "shear": lambda: keras.layers.RandomShear(0.2, 0.2, **FILL),
    "crop": lambda: keras.layers.RandomCrop(52, 56, seed=1),
    "perspective": lambda: keras.layers.RandomPerspective(scale=0.3, seed=1),
    "resizing": lambda: keras.layers.Resizing(48, 96, pad_to_aspect_ratio=True),
    "several": lambda: [
        keras.layers.RandomFlip(seed=1),
        keras.layers.RandomContrast(0.05),
        keras.layers.RandomRotation(0.1, **FILL),
    ],
}


@pytest.fixture(scope="module")
def spots(tmp_path_factory):
    """A red rectangle with a white dot, annotated for each task."""
    root = tmp_path_factory.mktemp("spots")
    left, top, right, bottom = BOX
    image = Image.new("RGB", (96, 64))
    image.paste("red", BOX)
    image.paste("white", (44, 28, 48, 32))
    mask = Image.new("L", image.size)
    mask.paste(2, BOX)
    ring = [left, top, right, top, right, bottom, left, bottom]
    item = {
        "category_id": 1,
        "bbox": [left, top, 24, 16],
        "segmentation": [ring],
        "keypoints": [46, 30, 2],
    }
    document = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(4)],
        "categories": [{"id": 1, "name": "spot"}],
        "annotations": [{**item, "image_id": n} for n in range(4)],
    }
    pictures = {f"train/{n}.png": encoded(image, "PNG") for n in range(4)}
    coco = write(root / "coco", {**pictures, "train/_annotations.coco.json": json.dumps(document)})
    table = "Pixel Value, Class\n0, background\n1, other\n2, spot"
    masks = write(
        root / "masks",
        {
            **pictures,
            **{f"train/{n}_mask.png": encoded(mask, "PNG") for n in range(4)},
            "train/_classes.csv": table,
        },
    )
    built = {
        task: prepare(coco, root / "data", task=task)
        for task in ("keypoints", "instance_segmentation")
    }
    return built | {"semantic": prepare(masks, root / "data")}


def batch(builder, **options):
    return next(keras_dataset(builder, image_size=(64, 64), **options).as_numpy_iterator())


def assert_targets_follow(spots, make_options):
    images, targets = batch(spots["keypoints"], **make_options())
    for image, box, point in zip(
        images, targets["boxes"][:, 0], targets["keypoints"][:, 0, 0], strict=True
    ):
        red = np.argwhere(image[..., 0] > 0.5)
        np.testing.assert_allclose(box, [*red.min(axis=0), *red.max(axis=0) + 1], atol=1.6)
        np.testing.assert_allclose(
            point, [*np.argwhere(image[..., 1] > 0.5).mean(axis=0)[::-1] + 0.5, 2], atol=0.8
        )
    images, targets = batch(spots["instance_segmentation"], **make_options())
    assert (targets["masks"][:, 0] != (images[..., 0] > 0.5)).mean() < 0.012
    images, masks = batch(spots["semantic"], **make_options())
    assert set(np.unique(masks)) == {0, 2}
    assert ((masks[..., 0] == 2) != (images[..., 0] > 0.5)).mean() < 0.012


@pytest.mark.parametrize("fit", FITS, ids=str)
def test_targets_follow_resizing(spots, fit):
    assert_targets_follow(spots, lambda: fit)


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("name", LAYERS)
def test_targets_follow_keras_layers(spots, name, fuse):
    assert_targets_follow(spots, lambda: {"augment": LAYERS[name](), "fuse": fuse})


def test_targets_follow_random_crops(spots):
    assert_targets_follow(spots, lambda: {"random_resized_crop": (0.8, 1), "seed": 1})


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("between", [[], [keras.layers.RandomContrast(0.01)]])
def test_two_rotations_do_not_inflate_a_box(spots, between, fuse):
    there, back = (keras.layers.RandomRotation((turn, turn), **FILL) for turn in (0.1, -0.1))
    turned = batch(spots["keypoints"], augment=[there, *between, back], fuse=fuse)[1]
    np.testing.assert_allclose(turned["boxes"], batch(spots["keypoints"])[1]["boxes"], atol=0.05)


def test_masks_stay_with_their_objects_when_one_leaves():
    shift = keras.layers.RandomTranslation(0, (-0.46, -0.46), **FILL)
    _, targets = batch(DUMMY / "roboflow/coco-polygons", augment=shift)
    assert sorted((targets["labels"] >= 0).sum(axis=1)) == [0, 1, 1]
    for box, mask in zip(*(np.concatenate(targets[k]) for k in ("boxes", "masks")), strict=True):
        assert mask.any() == (box[0] >= 0)
        assert ((np.argwhere(mask) >= box[:2] - 1) & (np.argwhere(mask) <= box[2:])).all()


def test_layers_that_targets_cannot_follow_are_refused(spots):
    with pytest.raises(DatasetError, match="cannot follow RandAugment"):
        batch(spots["semantic"], augment=keras.layers.RandAugment())


@pytest.mark.parametrize(
    "name",
    [
        "xyxy",
        "yxyx",
        "xywh",
        "center_xywh",
        "center_yxhw",
        "rel_xyxy",
        "rel_yxyx",
        "rel_xywh",
        "rel_center_xywh",
    ],
)
def test_box_formats_match_keras(spots, name):
    found = to_numpy(spots["keypoints"], bounding_box_format=name)[1]["boxes"][0]
    truth = keras.utils.bounding_boxes.convert_format(
        np.array([BOX], np.float32), "xyxy", name, height=64, width=96
    )
    np.testing.assert_allclose(found, truth, atol=1e-4)


def test_boxes_are_padded_and_never_truncated():
    builder = prepare(DUMMY / "roboflow" / "yolo-oriented")
    _, targets, names = to_numpy(builder, max_boxes=3, with_filenames=True)
    order = np.argsort(names)
    assert targets["labels"][order].tolist() == [[0, 1, -1], [-1, -1, -1], [0, -1, -1]]
    assert (targets["boxes"][targets["labels"] < 0] == -1).all()
    np.testing.assert_allclose(
        targets["corners"][order[0], 0], [[24, 8], [42, 28], [24, 48], [6, 28]], atol=1e-3
    )
    with pytest.raises(DatasetError, match="would lose objects"):
        to_numpy(builder, max_boxes=1)


def test_an_object_cropped_away_becomes_padding():
    _, targets, names = to_numpy(
        DUMMY / "roboflow" / "coco",
        image_size=(64, 12),
        crop_to_aspect_ratio=True,
        with_filenames=True,
    )
    assert targets["labels"][np.argsort(names)].tolist() == [[-1, -1], [-1, -1], [0, -1]]


def test_instances_merge_into_a_semantic_mask():
    dataset = keras_dataset(DUMMY / "roboflow" / "coco-polygons", label_mode="mask")
    masks = next(dataset.as_numpy_iterator())[1]
    assert dataset.class_names == ["background", "cat", "dog"]
    assert sorted(np.unique(mask).tolist() for mask in masks) == [[0], [0, 1], [0, 1, 2]]


def assert_a_step_trains(model, dataset):
    before = [np.array(weight) for weight in model.trainable_weights]
    assert np.isfinite(model.fit(dataset, verbose=0, shuffle=False).history["loss"][0])
    assert any(
        (old != np.array(new)).any()
        for old, new in zip(before, model.trainable_weights, strict=True)
    )


def test_a_segmentation_model_trains():
    layers = [
        keras.Input((32, 48, 3)),
        keras.layers.Conv2D(8, 3, padding="same"),
        keras.layers.Conv2D(3, 1, activation="softmax"),
    ]
    model = keras.Sequential(layers)
    model.compile("adam", "sparse_categorical_crossentropy")
    assert_a_step_trains(model, keras_dataset(DUMMY / "roboflow" / "mask", image_size=(32, 48)))


POSE = {
    "train/images/1.png": encoded(picture(1), "PNG"),
    "train/labels/1.txt": "0 .5 .5 .8 .8  .3 .4 2  .5 .6 2  .7 .4 1",
}


@pytest.mark.parametrize(
    "pairs",
    ["flip_idx: [2, 1, 0]", "flip_idx: [0, 1, 2]\nkpt_names: {0: [left_eye, nose, right_eye]}"],
)
def test_every_reflection_swaps_left_and_right(make_source, pairs):
    builder = prepare(make_source({**POSE, "data.yaml": f"names: [a]\nkpt_shape: [3, 3]\n{pairs}"}))
    layers = [keras.layers.RandomFlip(way, seed=len(way)) for way in ("horizontal", "vertical")]
    layers += [keras.layers.RandomFlip(seed=1), keras.layers.RandomRotation(0.01, **FILL)]
    dataset = keras_dataset(builder, augment=layers, bounding_box_format="rel_xyxy").repeat(24)
    seen = set()
    for _, targets in dataset.as_numpy_iterator():
        left, nose, right = targets["keypoints"][0, 0]
        is_upright = left[1] < nose[1]
        assert (left[0] < right[0]) == is_upright  # However it is turned, the face is a face.
        seen.add((is_upright, left[2]))
    assert seen == {(True, 2), (True, 1), (False, 2), (False, 1)}


def test_coco_names_give_the_pairs(export, tmp_path):
    source = export("coco-keypoints", tmp_path)
    for path in source.rglob("*.json"):
        edit(path, '"name": "dog"', '"name": "dog", "keypoints": ["left_ear", "right_ear", "chin"]')
    assert manifest(prepare(source))["keypoint_flips"] == [[], [1, 0, 2]]
    assert batch(source, augment=keras.layers.RandomFlip())[1]["keypoints"].shape == (3, 2, 3, 3)


def test_a_flip_without_known_pairs_warns(make_source):
    source = make_source({**POSE, "data.yaml": "names: [a]\nkpt_shape: [3, 3]"})
    with pytest.warns(UserWarning, match="flip_idx"):
        batch(source, augment=keras.layers.RandomFlip("horizontal"))


def test_no_object_shows_without_its_box(spots, capsys):
    layer = keras.layers.RandomTranslation(0.6, 0.6, seed=1)
    dataset = keras_dataset(spots["keypoints"], augment=layer).repeat(10).unbatch()
    assert "constant border" in capsys.readouterr().err
    for image, targets in dataset.as_numpy_iterator():
        top, left, bottom, right = np.rint(targets["boxes"][0]).astype(int)
        red = image[..., 0] > 0.5
        assert red.sum() == red[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1].sum()
    assert layer.fill_mode == "reflect"


@pytest.mark.parametrize("label_mode", ["boxes", "int"])
@pytest.mark.parametrize(
    ("fill", "normalize", "level"),
    [
        (114, "unit", 114 / 255),
        (114, None, 114),
        (114, "symmetric", 114 / 127.5 - 1),
        (0.5, "unit", 0.5),
    ],
)
def test_fill_value_means_the_same_for_every_target(spots, label_mode, fill, normalize, level):
    layer = keras.layers.RandomTranslation((0.5, 0.5), 0, fill_mode="constant", fill_value=fill)
    images, _ = batch(spots["keypoints"], augment=layer, label_mode=label_mode, normalize=normalize)
    np.testing.assert_allclose(images[:, :30], level, atol=0.51 / 255)


@pytest.fixture
def channels_first():
    keras.config.set_image_data_format("channels_first")
    yield
    keras.config.set_image_data_format("channels_last")


@pytest.mark.parametrize("task", ["keypoints", "instance_segmentation", "semantic"])
def test_kerass_channels_first_setting_is_followed(spots, task, request):
    def read():
        shift = keras.layers.RandomTranslation((0.125, 0.125), (-0.25, -0.25), **FILL)
        layers = [shift, keras.layers.RandomGrayscale(1.0), keras.layers.CenterCrop(48, 56)]
        return batch(spots[task], augment=layers, normalize="imagenet")

    images, targets = read()
    request.getfixturevalue("channels_first")
    first_images, first_targets = read()
    np.testing.assert_allclose(first_images, images.transpose(0, 3, 1, 2), atol=1e-4)
    if task == "semantic":
        np.testing.assert_array_equal(first_targets, targets.transpose(0, 3, 1, 2))
    else:
        for key in targets:
            np.testing.assert_allclose(first_targets[key], targets[key], atol=1e-3)
    assert load_data(DUMMY / "folders", image_size=(8, 12))[0][0].shape == (12, 3, 8, 12)


@pytest.mark.parametrize("cache", ["memory", "disk"])
@pytest.mark.parametrize("fit", FITS, ids=str)
def test_cached_masks_equal_streamed_ones(cache, fit):
    options = {"image_size": (64, 20), "shuffle": False, **fit}
    source = DUMMY / "roboflow" / "coco-polygons"
    cached, streamed = (
        next(keras_dataset(source, "all", cache=mode, **options).as_numpy_iterator())[1]
        for mode in (cache, False)
    )
    assert plain(cached) == plain(streamed)
    assert (cached["masks"].any(axis=(2, 3)) <= (cached["labels"] >= 0)).all()
    assert cached["masks"].any()


def test_the_cache_holds_only_the_masks_that_exist(make_source, data_dir):
    rows = {f"train/labels/{n}.txt": "0 .1 .1 .9 .1 .5 .9\n" * (1 if n else 50) for n in range(20)}
    pictures = dict.fromkeys(f"train/images/{n}.jpg" for n in range(20))
    source = make_source({**rows, **pictures, "data.yaml": "names: [a]"})
    assert batch(source, cache="disk")[1]["masks"].any(axis=(2, 3)).sum() == 69
    assert next(data_dir.rglob("*.pixels")).stat().st_size < 1.1 * 64 * 64 * (20 * 3 + 70)
