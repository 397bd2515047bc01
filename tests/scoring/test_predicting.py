import json
import os

import cv2
import keras
import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

import tfds_catsdogs as cd
from tests.adapter import painted
from tests.helpers import DUMMY, examples, labels, oriented, picture, write
from tests.scoring import oracles

SIZE = (64, 96)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    root = painted.objects(tmp_path_factory.mktemp("scenes") / "scenes", size=SIZE)
    return root, cd.prepare(root, data_dir=root.parent / "data", task="instance_segmentation")


def true_boxes(root, file):
    document = json.loads((root / "train/_annotations.coco.json").read_text())
    number = int(os.path.basename(file).partition(".")[0])
    own = (one for one in document["annotations"] if one["image_id"] == number)
    boxes = {"abc"[one["category_id"] - 1]: one["bbox"] for one in own}
    return {name: [x, y, x + w, y + h] for name, (x, y, w, h) in boxes.items()}


def letterbox():
    import albumentations as A

    return A.Compose([A.LongestMaxSize(192), A.PadIfNeeded(200, 200), A.HorizontalFlip()])


READINGS = {
    "stretch": lambda: {"image_size": (160, 120)},
    "pad": lambda: {"image_size": (150, 150), "pad_to_aspect_ratio": True},
    "patches": lambda: {"patch_size": (24, 40)},
    "overlapping, enlarged patches": lambda: {"patch_size": (50, 50), "image_size": (100, 100)},
    "a random crop": lambda: {"augment": keras.layers.RandomCrop(40, 44)},
    "a layer": lambda: {"augment": keras.layers.Resizing(192, 192, pad_to_aspect_ratio=True)},
    "albumentations": lambda: {"augment": letterbox()},
}


@pytest.mark.parametrize("reading", READINGS)
def test_objects_come_back_in_the_originals_pixels(scenes, reading, tmp_path):
    root, builder = scenes
    train = cd.numpy_batches(builder, "all", shuffle=True, batch_size=3, **READINGS[reading]())
    saved = cd.save_preprocessing(train, tmp_path / "input.json")
    rows = cd.predict(oracles.detector, root / "train", like=saved)
    assert len(rows) == 8
    for row in rows:
        truth = true_boxes(root, row["file"])
        assert sorted(one["label"] for one in row["objects"]) == sorted(truth)
        for one in row["objects"]:
            assert one["xyxy"] == pytest.approx(truth[one["label"]], abs=0.75)
            left, top, right, bottom = truth[one["label"]]
            assert one["mask"].shape == SIZE
            assert one["mask"][top + 1 : bottom - 1, left + 1 : right - 1].all()
            assert one["mask"].sum() == pytest.approx((right - left) * (bottom - top), rel=0.08)
    test = cd.numpy_batches(builder, "all", like=train)
    output = oracles.padded_detector(np.concatenate([images for images, _ in test]))
    for predictions in (oracles.padded_detector, output, rows):
        assert cd.evaluate(test, predictions, find_leaks=False)["map75"] == pytest.approx(1)


def test_a_resized_build_a_crop_and_exif(scenes, tmp_path):
    root, _ = scenes
    builder = cd.prepare(root, task="detection", image_size=(128, 128))
    train = cd.numpy_batches(builder, "all", bounding_box_format="yxyx")
    for row in cd.predict(oracles.padded_detector, train):
        found = {one["label"]: pytest.approx(one["xyxy"], abs=0.5) for one in row["objects"]}
        assert true_boxes(root, row["file"]) == found
    turned = write(
        tmp_path / "new", {"3.png": oriented(Image.open(root / "train/3.png"), 6, "PNG")}
    )
    (row,) = cd.predict(
        oracles.detector, turned, like=train, image_size=(128, 64), crop_to_aspect_ratio=True
    )
    found = {one["label"]: one["xyxy"] for one in row["objects"]}
    assert found["b"] == pytest.approx(true_boxes(root, "3.png")["b"], abs=0.5)
    assert all(left >= 24 and right <= 72 for left, _, right, _ in found.values())


@pytest.mark.parametrize(
    "options",
    [{"patch_size": (32, 48)}, {"image_size": (288, 288), "pad_to_aspect_ratio": True}],
)
def test_masks_are_stitched_and_can_be_built(options, tmp_path):
    root = painted.masks(tmp_path / "masks", [(72, 100), (20, 144)], used=(1, 3))
    train = cd.numpy_batches(root, shuffle=True, **options)
    files = [root / "test/0.png", root / "test/1.png"]
    rows = cd.predict(oracles.segmenter, files, like=train)
    for row, file in zip(rows, files, strict=True):
        truth = np.asarray(Image.open(str(file).replace(".png", "_mask.png")))
        assert (row["mask"] != truth).mean() <= (0 if "patch_size" in options else 0.01)
    built = cd.prepare([{**row, "model_labelled": False} for row in rows], splits={"train": 1})
    assert built.info.features["segmentation_mask"].names == ["road", "sky", "tree", "car"]
    assert np.array_equal(examples(built)["0.png"]["segmentation_mask"][..., 0], rows[0]["mask"])
    assert cd.evaluate(root, oracles.segmenter, like=train)["mean_iou"] > 0.98


def test_keypoints_and_corners_follow(scenes):
    train = cd.numpy_batches(
        scenes[0], "all", task="keypoints", image_size=(48, 48), pad_to_aspect_ratio=True
    )

    def model(images):
        one = {"boxes": [[8, 0, 24, 24]], "labels": [0], "keypoints": [[[12, 16]] * 3]}
        return [{**one, "corners": [[[0, 8], [24, 8], [24, 24], [0, 24]]]}] * len(images)

    (found,) = cd.predict(model, train)[0]["objects"]
    assert (found["xyxy"], found["keypoints"]) == ([0, 0, 48, 32], [[24, 16, 2]] * 3)
    assert found["corners"] == [[0, 0], [48, 0], [48, 32], [0, 32]]


def test_every_batch_is_whole_and_every_input_has_its_row(pets):
    train, shapes = cd.numpy_batches(pets, image_size=(8, 8), batch_size=4), set()

    def model(images):
        shapes.add(images.shape)
        return images[:, 0, 0, :1] - 100.0

    arrays = [np.full((5, 5, 3), level, np.uint8) for level in (0, 200, 99, 101, 101)]
    rows = cd.predict(model, arrays, like=train)
    assert shapes == {(4, 8, 8, 3)}
    assert [row["label"] for row in rows] == ["cat", "dog", "cat", "dog", "dog"]
    assert rows[2]["score"] == pytest.approx(1 / (1 + np.exp(-1))) and rows[2]["image"] is arrays[2]
    assert cd.predict(model, arrays, like=train, min_score=0.9)[2]["label"] is None
    write(pets, {"cat/bad.jpg": b"no image"})
    with pytest.warns(UserWarning, match="1 skipped file, such as .*bad.jpg"):
        assert len(cd.predict(model, pets / "cat", like=train)) == 10


def test_opencvs_threads_do_not_change_under_a_model(sample):
    usual, seen = cv2.getNumThreads(), set()

    def model(images):
        seen.add(cv2.getNumThreads())
        return np.zeros(len(images), int)

    cd.predict(model, cd.numpy_batches(sample, "test", batch_size=4))
    assert seen == {1} and cv2.getNumThreads() == usual


def test_tags_and_numbers(make_source, tmp_path):
    tagged = cd.numpy_batches(DUMMY / "roboflow/multiclass")
    logits = [3] + [-0.5] * (len(tagged.class_names) - 1)
    row = cd.predict(oracles.constant(*logits), tagged)[0]
    assert row["labels"] == tagged.class_names[:1] and list(row["scores"]) == tagged.class_names
    table = "file,kg,cm\n" + "".join(f"{n}.jpg,{n}.5,{n}.25\n" for n in range(5))
    source = make_source({**dict.fromkeys(f"{n}.jpg" for n in range(5)), "t.csv": table})
    numbers = cd.numpy_batches(source, label_column="kg,cm")
    rows = cd.predict(oracles.constant(1.5, 2), source, like=numbers)
    assert rows[0]["target"] == [1.5, 2]
    for dataset, model in ((tagged, oracles.constant(*logits)), (numbers, oracles.constant(1, 2))):
        pd.DataFrame(cd.predict(model, dataset)).to_csv(tmp_path / "p.csv")
        scores = [
            cd.evaluate(dataset, one, find_leaks=False) for one in (model, tmp_path / "p.csv")
        ]
        assert scores[0]["per_class"] == scores[1]["per_class"]
    assert cd.numpy_batches(cd.prepare(rows), "all").target_names == ["kg", "cm"]


def test_predictions_stay_marked_as_a_models(scenes, tmp_path):
    root, builder = scenes
    rows = cd.predict(
        oracles.padded_detector, root / "train", like=cd.numpy_batches(builder, "all")
    )
    built = cd.prepare(rows)
    for kind in ("yolo", "coco", "cvat"):
        folder = cd.export(built, tmp_path / kind, format=kind)
        assert yaml.safe_load((folder / "dataset-card.yaml").read_text())["model_labelled"] == "all"
        again = cd.prepare(folder)
        with pytest.warns(UserWarning) as caught:
            assert cd.evaluate(again, rows, find_leaks=False)["map"] == pytest.approx(1)
        assert "labels of 8 scored images are a model's" in str(caught[-1].message)
    entry = cd.publish(built, "guessed", tmp_path / "catalog")
    for page in ("index.md", "index.html", "dataset_info.json"):
        assert "model-labelled" in (entry / page).read_text().lower()


def test_added_predictions_are_never_held_out(pets, tmp_path):
    new = write(tmp_path / "new", [f"new{n}.jpg" for n in range(20)])
    rows = cd.predict(oracles.constant(0.2, 0.8), new, like=cd.numpy_batches(pets))
    found = labels(builder := cd.prepare([pets, rows]))
    assert builder.info.features["label"].names == ["cat", "dog"]
    assert {place for name, place in found.items() if "new" in name} == {("train", "dog")}


def test_keras_and_pytorch_models(pets):
    train = cd.keras_dataset(pets, image_size=(8, 8))
    test = cd.keras_dataset(pets, "test", like=train).prefetch(1)
    model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(2, "softmax")])
    shares = model.predict(test, verbose=0)
    rows = cd.predict(model, test)
    assert [row["score"] for row in rows] == pytest.approx(shares.max(1), abs=1e-5)
    assert len(cd.predict(model, train)) == 16
    with pytest.raises(cd.DatasetError, match="After take"):
        cd.predict(model, test.take(1))
    torch = pytest.importorskip("torch")
    net = torch.nn.Sequential(
        torch.nn.Flatten(), torch.nn.Linear(192, 2), torch.nn.Softmax(1)
    ).eval()
    kernel, bias = model.get_weights()
    net[1].load_state_dict({"weight": torch.tensor(kernel.T), "bias": torch.tensor(bias)})
    assert [r["score"] for r in cd.predict(net, test)] == pytest.approx(shares.max(1), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (oracles.constant(0.2, 0.3, 0.5), r"shape \(3,\)"),
        (oracles.constant(np.nan, 1), "NaN"),
        (lambda images: np.zeros((1, 2)), "1 predictions for a batch of 4"),
        (lambda images: {"a": images, "b": images}, "keys a, b"),
        (lambda images: np.full(len(images), 2), "class id 2"),
        ("model.keras", "no model"),
    ],
)
def test_outputs_that_make_no_sense_are_refused(sample, model, message):
    with pytest.raises(cd.DatasetError, match=message):
        cd.predict(model, cd.numpy_batches(sample, "test[:4]"))


def test_what_cannot_be_put_back_is_refused(scenes):
    flipped = cd.numpy_batches(scenes[1], "all", augment=keras.layers.RandomFlip())
    with pytest.raises(cd.DatasetError, match="at random"):
        cd.predict(oracles.detector, flipped)
    with pytest.raises(cd.DatasetError, match="pass like="):
        cd.predict(oracles.detector, [picture(1)])
