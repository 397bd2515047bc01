"""Exports as Keras, pycocotools, pandas and Hugging Face read them."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

import tfds_catsdogs
from tests.export.sources import built, classes, coco
from tests.helpers import labels
from tfds_catsdogs import export as export_to

pytestmark = pytest.mark.slow


def keras_ids(folder):
    import keras

    found = keras.utils.image_dataset_from_directory(folder, shuffle=False, batch_size=None)
    return {p.split("/")[-1]: int(y) for p, (_, y) in zip(found.file_paths, found, strict=True)}


def test_keras_gives_our_ids_in_every_split(tmp_path, capsys):
    builder = classes(["ant", "bee", "cow"], train="ant bee cow", test="bee cow -")
    out = export_to(builder, tmp_path / "out")
    assert keras_ids(out / "train") == {"0.png": 0, "1.png": 1, "2.png": 2}
    assert keras_ids(out / "test") == {"3.png": 1, "4.png": 2}
    told = capsys.readouterr().err
    assert "allow_empty=True" in told and "1 unlabelled image" in told


def test_another_class_order_is_a_warning(tmp_path):
    builder = classes(train=" ".join(map(str, range(11))))
    with pytest.warns(UserWarning, match="give '10' the id 2, and this dataset gives it 10"):
        out = export_to(builder, tmp_path / "out")
    assert keras_ids(out / "train")["10.png"] == 2


def scores_on(path, kind, results):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(path)
    ids = {image["file_name"]: number for number, image in truth.imgs.items()}
    results = [
        {"image_id": ids[f"{n}.jpg"], "category_id": 1, "score": 1 - n / 100, **result}
        for n, result in enumerate(results)
    ]
    judge = COCOeval(truth, truth.loadRes(results), kind)
    judge.params.kpt_oks_sigmas = np.array([0.1, 0.1])
    judge.params.areaRng = [[0, 1e10], [0, 200], [200, 400], [400, 1e10]][
        -len(judge.params.areaRng) :
    ]
    judge.params.areaRng[0] = [0, 1e10]
    judge.evaluate(), judge.accumulate(), judge.summarize()
    return judge.stats


def test_keypoints_score_as_on_the_source(tmp_path):
    person = {"area": 90, "keypoints": [10, 10, 2, 20, 12, 1], "num_keypoints": 2}
    builder, source = coco(tmp_path / "s", [person] * 6, {"keypoints": ["nose", "tail"]})
    results = [{"keypoints": [10 + n / 2, 10, 1, 20, 12 + n / 2, 1]} for n in range(6)]
    expected = scores_on(source, "keypoints", results)
    assert 0.2 < expected[0] < 0.8
    out = export_to(builder, tmp_path / "out", "coco")
    found = scores_on(out / "train/_annotations.coco.json", "keypoints", results)
    np.testing.assert_allclose(found, expected)
    again = tfds_catsdogs.prepare(export_to(builder, tmp_path / "records", "tfrecord"))
    out = export_to(again, tmp_path / "again", "coco")
    found = scores_on(out / "train/_annotations.coco.json", "keypoints", results)
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("outline", [[], [[2, 2, 30, 20, 30, 22]]])
def test_boxes_of_thin_objects_keep_their_size_class(tmp_path, outline):
    thin = {"area": 30, "segmentation": outline}
    builder, source = coco(tmp_path / "s", [thin] * 2, task="detection")
    results = [{"bbox": [2, 2, 27, 19]}] * 2
    out = export_to(builder, tmp_path / "out", "coco")
    found = scores_on(out / "train/_annotations.coco.json", "bbox", results)
    np.testing.assert_allclose(found, scores_on(source, "bbox", results))


def test_single_objects_are_polygons_that_training_code_paints_exactly(tmp_path, capsys):
    from pycocotools import mask as coco_masks

    solid, parts, ring, empty = masks = np.zeros((4, 40, 60), np.uint8)
    solid[3:20, 5:30] = parts[0:4, 0:4] = parts[30:40, 50:60] = ring[5:25, 5:25] = 1
    ring[10:15, 10:20] = 0
    objects = [{"label": "a", "mask": mask, "xyxy": [0, 0, 60, 40]} for mask in masks]
    objects.append({"label": "a", "mask": ring, "is_crowd": True})
    out = export_to(built([("train", {"objects": objects})]), tmp_path / "out", "coco")
    found = json.loads((out / "train/_annotations.coco.json").read_text())["annotations"]
    for one, mask in zip(found, [solid, parts, ring, empty, ring], strict=True):
        assert isinstance(one["segmentation"], dict if one["iscrowd"] else list)
        # As DETR, Detectron2 and torchvision's reference scripts do it.
        painted = coco_masks.decode(coco_masks.frPyObjects(one["segmentation"], 40, 60))
        np.testing.assert_array_equal(np.atleast_3d(painted).any(axis=2), mask)
        assert one["area"] == mask.sum()
    assert len(found[1]["segmentation"]) == 2
    assert "For 1 object, the mask's parts or holes are joined" in capsys.readouterr().err


def test_pandas_reads_the_table(tmp_path):
    builder = classes(train="007 NA a,b", holdout="NA -")
    out = export_to(builder, tmp_path / "out", "csv")
    table = pd.read_csv(out / "labels.csv", dtype=str, keep_default_na=False)
    found = {
        row.filename.split("/")[1]: (row.split, row.label or None) for row in table.itertuples()
    }
    assert found == labels(builder) and all((out / name).exists() for name in table.filename)


@pytest.fixture
def imagefolder(tmp_path, monkeypatch):
    """Gives the features, and each image's split and row by its file's name."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def load(builder, kind):
        out = export_to(builder, tmp_path / "out", kind)
        found = datasets.load_dataset("imagefolder", data_dir=out, cache_dir=tmp_path / "hf")
        rows = [
            (row.pop("image").filename.split("/")[-1], (split, *row.values()))
            for split in found
            for row in found[split]
        ]
        assert len(dict(rows)) == len(rows)
        return found["train"].features, dict(rows)

    return load


@pytest.mark.filterwarnings("ignore:Keras, torchvision")
@pytest.mark.parametrize("kind", ["folders", "csv"])
@pytest.mark.parametrize(
    ("class_names", "test"),
    [
        (["ant", "bee"], "bee"),
        (["bee", "ant"], "bee"),
        (["ant", "bee"], "- -"),
        (["bus", "train"], "train"),
        (["only"], "only"),
    ],
)
def test_hugging_face_reads_classes(imagefolder, kind, class_names, test):
    builder = classes(class_names, train=" ".join(class_names), test=test)
    features, found = imagefolder(builder, kind)
    assert features["label"].names == class_names
    assert found == {
        name: (split, class_names.index(label) if label else -1)
        for name, (split, label) in labels(builder).items()
    }


def test_hugging_face_reads_tags(imagefolder):
    targets = [("train", {"labels": ["b", "a"]}), ("train", {"labels": ["b"]})]
    features, found = imagefolder(built([*targets, ("test", {"labels": []})]), "csv")
    assert features["labels"].feature.names == ["a", "b"]
    assert found == {"0.png": ("train", [0, 1]), "1.png": ("train", [1]), "2.png": ("test", [])}


def test_hugging_face_reads_numbers(imagefolder):
    targets = [("train", {"target": [1.5, 2]}), ("test", {})]
    assert imagefolder(built(targets), "csv")[1] == {
        "0.png": ("train", [1.5, 2]),
        "1.png": ("test", []),
    }


def test_hugging_face_reads_boxes(imagefolder):
    objects = [{"label": "b", "xyxy": [1, 2, 11.5, 22]}, {"label": "a", "xyxy": [0, 0, 60, 40]}]
    builder = built([("train", {"objects": objects}), ("validation", {"objects": []})])
    features, found = imagefolder(builder, "coco")
    categories = getattr(features["objects"]["categories"], "feature", None)
    assert categories.names == ["a", "b"]
    assert found == {
        "0.png": ("train", {"bbox": [[1, 2, 10.5, 20], [0, 0, 60, 40]], "categories": [1, 0]}),
        "1.png": ("validation", {"bbox": [], "categories": []}),
    }


BOX = {"objects": [{"label": "a", "xyxy": [1, 2, 30, 30]}]}


@pytest.mark.filterwarnings("ignore:YOLO needs")
@pytest.mark.parametrize(
    ("held_out", "split", "train", "val"),
    [
        ({"validation": BOX, "test": BOX}, None, "train", "validation"),
        ({"test": BOX}, None, "train", "test"),
        ({"test": {"objects": []}, "holdout": BOX}, None, "train", "holdout"),
        ({"test": {"objects": []}}, None, "train", "train"),
        ({"test": BOX}, "test", None, "test"),
        ({}, ["train[:1]", "train[1:]"], "train[_1]", "train[1_]"),
    ],
)
def test_yolo_always_names_train_and_a_labelled_val(tmp_path, held_out, split, train, val):
    builder = built([("train", BOX), ("train", BOX), *held_out.items()])
    out = export_to(builder, tmp_path / "out", "yolo", split=split)
    settings = yaml.safe_load((out / "data.yaml").read_text())
    assert (settings["train"], settings["val"]) == (train and f"{train}/images", f"{val}/images")
    assert list((out / settings["val"]).iterdir())


def test_predictions_on_an_exported_slice_find_their_images(make_source, tmp_path):
    builder = tfds_catsdogs.prepare(make_source([f"{c}/{n}.jpg" for c in "ab" for n in range(20)]))
    out = export_to(builder, tmp_path / "out", "csv", split="train[50%:]")
    table = pd.read_csv(out / "labels.csv").rename(columns={"label": "predicted"})
    assert tfds_catsdogs.evaluate(builder, table, split="train[50%:]")["accuracy"] == 1


def test_results_for_a_slice_do_not_pass_for_the_whole_split(tmp_path):
    builder, _ = coco(tmp_path / "s", [{}] * 4)
    out = export_to(builder, tmp_path / "out", "coco", split="train[2:]")
    annotations = out / "train[2_]/_annotations.coco.json"
    results = [one | {"score": 1} for one in json.loads(annotations.read_text())["annotations"]]
    with pytest.warns(UserWarning, match="annotations list 2 images"):
        tfds_catsdogs.evaluate(builder, results, annotations=annotations)
    scores = tfds_catsdogs.evaluate(builder, results, annotations=annotations, split="train[2:]")
    assert scores["map"] == pytest.approx(1)
