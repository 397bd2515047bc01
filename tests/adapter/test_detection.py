"""Mosaic, patches, Albumentations and `per_example`: targets are where the image shows them."""

import numpy as np
import pytest
from keras import layers
from PIL import Image

from tests.adapter import painted
from tests.adapter.test_segmentation import assert_masks_match, joined
from tests.helpers import DUMMY, plain
from tfds_catsdogs import (
    DatasetError,
    data_source,
    keras_dataset,
    numpy_batches,
    per_example,
    prepare,
    to_numpy,
)

pytestmark = pytest.mark.slow

TASKS = ["detection", "instance_segmentation", "keypoints"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("objects")
    source = painted.objects(root / "s")
    made = {task: prepare(source, root / "data", task=task) for task in TASKS}
    return made | {"masks": prepare(painted.masks(root / "m", [(64, 96)] * 4), root / "data")}


@pytest.fixture
def a():
    return pytest.importorskip("albumentations")


def examples(builder, epochs=3, **options):
    source = data_source(builder, bounding_box_format="xyxy", seed=1, **options)
    for epoch in range(epochs):
        source.set_epoch(epoch)
        for image, targets in source:
            yield image, {key: rows[targets["labels"] >= 0] for key, rows in targets.items()}


def assert_objects_match(found, slack=0, *, are_upright=True):
    """Every painted pixel lies in a box of its class, and an upright box holds no others."""
    count = 0
    for image, targets in found:
        shown = painted.classes_shown(image)
        unboxed = shown >= 0
        for number, (box, label) in enumerate(
            zip(targets["boxes"], targets["labels"], strict=True)
        ):
            count += 1
            left, top, right, bottom = np.rint(box).astype(int)
            wide = np.s_[max(top - slack, 0) : bottom + slack, max(left - slack, 0) : right + slack]
            unboxed[wide] &= shown[wide] != label
            if are_upright:
                assert (
                    shown[
                        top + slack : max(bottom - slack, 0), left + slack : max(right - slack, 0)
                    ]
                    == label
                ).all()
            if "masks" in targets:
                under = shown[targets["masks"][number] > 0]
                assert len(under) and np.isin(under, (label, -2)).sum() >= len(under) - 25 * slack
                assert not are_upright or slack or len(under) == (right - left) * (bottom - top)
            if "keypoints" in targets:
                points = targets["keypoints"][number]
                for x, y, _ in points[points[:, 2] > 0].round():
                    near = shown[max(int(y) - 1, 0) : int(y) + 1, max(int(x) - 1, 0) : int(x) + 1]
                    assert (near == label).any()
                assert np.linalg.det(points[1:, :2] - points[0, :2]) < 0  # Left is still left.
        assert unboxed.sum() <= 3 * slack
    assert count > 10


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "options",
    [
        {"mosaic": 0.7},
        {"mosaic": 1, "cache": False, "augment": layers.RandomFlip("horizontal")},
        {"patch_size": (40, 40)},
        {"patch_size": (70, 50), "shuffle": True, "mosaic": 0.5, "cache": False},
    ],
    ids=lambda options: ", ".join(options),
)
def test_objects_follow_mosaics_and_patches(built, task, options):
    assert_objects_match(examples(built[task], **options))


def test_a_mosaic_shows_other_images_and_moves_masks(built):
    counts = [len(targets["labels"]) for _, targets in examples(built["detection"], 10, mosaic=1)]
    assert max(counts) > 3
    images, masks = joined(numpy_batches(built["masks"], mosaic=1.0))
    assert_masks_match(images, masks)
    assert (images != to_numpy(built["masks"])[0]).any(axis=(1, 2, 3)).all()


@pytest.mark.parametrize("least", [0, 0.3, 0.6, 1])
def test_min_visibility_is_the_share_of_the_box_in_view(built, least):
    whole = to_numpy(built["detection"], bounding_box_format="xyxy")[1]
    left, right = whole["boxes"][..., 0], whole["boxes"][..., 2]
    shares = (np.minimum(right, 80) - np.maximum(left, 16)) / 20
    expected = ((whole["labels"] >= 0) & (shares >= least)).sum(1)
    once = {"image_size": (64, 64), "crop_to_aspect_ratio": True}
    twice = {"augment": [layers.CenterCrop(64, 72), layers.Identity(), layers.CenterCrop(64, 64)]}
    for options in (once, twice):
        targets = next(numpy_batches(built["detection"], min_visibility=least, **options))[1]
        np.testing.assert_array_equal((targets["labels"] >= 0).sum(1), expected)


@pytest.mark.parametrize("task", TASKS)
def test_objects_follow_albumentations(built, a, task):
    exact = a.Compose(
        [a.OneOf([a.HorizontalFlip(), a.VerticalFlip()], p=0.8), a.RandomCrop(50, 50), a.D4()],
        a.BboxParams("yolo", label_fields=["class_labels"]),
    )
    assert_objects_match(examples(built[task], augment=exact))
    turned = [
        a.Affine(rotate=(-30, 30), border_mode=2, p=1),
        layers.RandomFlip(),
        a.Resize(80, 120),
    ]
    assert_objects_match(examples(built[task], augment=turned), slack=2, are_upright=False)


def test_corners_follow_albumentations(a):
    source = DUMMY / "roboflow/yolo-oriented"
    before = to_numpy(source, bounding_box_format="rel_xyxy")[1]
    after = next(
        numpy_batches(source, bounding_box_format="rel_xyxy", augment=a.VerticalFlip(p=1))
    )[1]
    present = before["labels"] >= 0
    expected = before["corners"][present] * [1, -1] + [0, 1]
    np.testing.assert_allclose(after["corners"][present], expected, atol=1e-5)


def test_masks_follow_albumentations_and_get_no_new_id(built, a, capsys):
    steps = [a.Rotate((20, 30), mask_interpolation=1, p=1), a.PadIfNeeded(80, 100)]
    images, masks = joined(numpy_batches(built["masks"], augment=a.Compose(steps)))
    assert_masks_match(images, masks, slack=0.01)
    assert (masks == 255).mean() > 0.2 and "ignore_class=255" in capsys.readouterr().err
    assert steps[0].fill_mask == 0

    def halved(mask, **_):
        return mask // 2

    halving = a.Lambda(mask=halved)
    with pytest.raises(DatasetError, match="put the id 1 into a mask"):
        numpy_batches(built["masks"], augment=halving)


def test_the_mosaic_of_albumentations_gets_other_images(built, a):
    mosaic = a.Mosaic(target_size=(128, 192), cell_shape=(64, 96), p=1)
    found = list(examples(built["detection"], augment=mosaic))
    assert_objects_match(found, slack=1)
    assert any(len(targets["labels"]) % 4 for _, targets in found)
    with pytest.raises(DatasetError, match=r"mosaic=0\.5"):
        data_source(built["keypoints"], augment=mosaic)


def test_albumentations_draws_anew_and_like_keeps_its_size_and_scale(pets, a):
    compose = a.Compose([a.RandomResizedCrop((12, 14)), a.Normalize()], seed=3)
    train = numpy_batches(pets, augment=compose)
    assert (next(iter(train))[0] != next(iter(train))[0]).any(axis=(1, 2, 3)).mean() > 0.8
    plain_steps = a.Compose([a.Resize(12, 14), a.Normalize()])
    expected = [plain_steps(image=image)["image"] for image in to_numpy(pets, "test")[0]]
    np.testing.assert_allclose(to_numpy(pets, "test", like=train)[0], expected, atol=1e-5)
    with pytest.raises(DatasetError, match="several shapes"):
        list(numpy_batches(pets, augment=a.RandomScale(0.5, p=1)))


@pytest.mark.parametrize("cache", ["auto", False])
def test_a_compose_that_sets_the_size_gets_the_stored_images(a, tmp_path, cache):
    source = painted.masks(tmp_path / "s", [(40, 100), (64, 64), (20, 70)])
    letterbox = a.Compose([a.LongestMaxSize(50), a.PadIfNeeded(50, 50), a.InvertImg(p=1)])
    train = keras_dataset(source, augment=letterbox, shuffle=False, normalize=None, cache=cache)
    stored = [np.asarray(Image.open(source / name)) for name in train.file_paths]
    expected = [letterbox(image=image)["image"] for image in stored]
    for found in (joined(train), joined(train), to_numpy(source, like=train)):
        np.testing.assert_array_equal(found[0], expected)
    steps = [a.PadIfNeeded(32, 48), a.CropNonEmptyMaskIfExists(32, 48), a.HorizontalFlip()]
    train = data_source(source, augment=a.Compose(steps), cache=cache)
    assert_masks_match(*map(np.stack, zip(*train, strict=True)))
    grid = to_numpy(source, patch_size=(32, 48))[1]
    np.testing.assert_array_equal(to_numpy(source, like=train)[1], grid)
    train = data_source(source, augment=a.Compose([a.SmallestMaxSize(40), a.RandomCrop(32, 32)]))
    with pytest.warns(UserWarning, match="only the centre"):
        assert to_numpy(source, like=train)[1].shape == (3, 32, 32, 1)


def test_objects_of_mixed_sizes_follow_a_compose(a, tmp_path):
    sources = [painted.objects(tmp_path / str(n), size=(n, 96)) for n in (64, 80)]
    steps = a.ReplayCompose([a.RandomCrop(50, 60), a.VerticalFlip()])
    for cache in ("auto", False):
        options = {"augment": steps, "task": "instance_segmentation", "cache": cache}
        assert_objects_match(examples(sources, **options))


def test_steps_that_would_go_wrong_later_say_so_at_once(built, a):
    with pytest.raises(DatasetError, match="specks of class 0"):
        data_source(built["masks"], augment=a.GridElasticDeform((2, 2), 3))
    with pytest.raises(DatasetError, match=r"Write HorizontalFlip\("):
        data_source(built["masks"], augment=a.HorizontalFlip)
    with pytest.warns(UserWarning, match="max_boxes=12"):
        data_source(built["detection"], mosaic=0.01, max_boxes=3, seed=1)
    with pytest.warns(UserWarning, match="patch_size"):
        data_source(
            built["masks"], augment=a.Compose([a.PadIfNeeded(99, 99), a.RandomCrop(99, 99)])
        )


def mirror(example, rng):
    if rng.random() < 0.3:
        return example
    example["boxes"][:, ::2] = 96 - example["boxes"][:, 2::-2]
    if "masks" in example:
        example["masks"] = example["masks"][..., ::-1]
    return {**example, "image": example["image"][:, ::-1]}


@pytest.mark.parametrize("task", TASKS[:2])
def test_per_example_moves_objects_and_leaves_the_cache_alone(built, task):
    assert_objects_match(examples(built[task], 4, augment=per_example(mirror)))


@pytest.mark.parametrize("box_format", ["yxyx", "rel_center_xywh"])
def test_a_function_that_changes_nothing_changes_nothing(built, box_format):
    options = {"bounding_box_format": box_format}
    found = next(numpy_batches(built["keypoints"], augment=per_example(lambda e, _: e), **options))
    truth = to_numpy(built["keypoints"], **options)[1]
    assert plain(found[1]["labels"]) == plain(truth["labels"])
    for key in ("boxes", "keypoints"):
        np.testing.assert_allclose(found[1][key], truth[key], atol=1e-4)


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        ("masks", lambda e: {"image": e["image"]}, "a dict of image, mask"),
        ("masks", lambda e: {**e, "image": e["image"] / 255}, "normalize="),
        ("masks", lambda e: {**e, "image": e["image"][1:]}, "Change both"),
        ("masks", lambda e: {**e, "mask": e["mask"] / 2}, "no ids"),
        ("detection", lambda e: {**e, "boxes": e["boxes"][1:]}, "several lengths"),
        (
            "detection",
            lambda e: {**e, **{k: e[k].repeat(2, 0) for k in ("boxes", "labels")}},
            "larger max_boxes",
        ),
    ],
)
def test_mistakes_in_a_function_are_named(built, task, change, message):
    with pytest.raises(DatasetError, match=message):
        list(numpy_batches(built[task], augment=per_example(lambda example, _: change(example))))
