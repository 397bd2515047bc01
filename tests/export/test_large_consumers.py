"""Exports as Ultralytics, torchvision and Datumaro read them. See CONTRIBUTING.md."""

import json
import os

import numpy as np
import pytest

from tests.export.sources import built, classes
from tests.helpers import DUMMY, SHARED, examples, labels, manifest, needs_shared
from tfds_catsdogs import export as export_to
from tfds_catsdogs import prepare

PYTHON = os.environ.get("CONSUMERS_PYTHON")
pytestmark = [
    pytest.mark.skipif(not PYTHON, reason="CONSUMERS_PYTHON names no Python that has them"),
    pytest.mark.filterwarnings("ignore:YOLO needs", "ignore::tfds_catsdogs.LeakWarning"),
]

TRAIN = """
from ultralytics import YOLO
YOLO(f"yolo11n{suffix}.yaml").train(
    data=data, epochs=1, imgsz=64, batch=4, workers=0, device="cpu", pretrained=False, amp=False,
    plots=False, save=False, project=out + "-runs")
"""
OBJECTS = """
from ultralytics.data import YOLODataset
from ultralytics.data.utils import check_det_dataset
settings = check_det_dataset(data := out + "/data.yaml")
task = settings["task"]
suffix = {"detect": "", "segment": "-seg", "pose": "-pose", "obb": "-obb"}[task]
for key in filter(settings.get, ("train", "val", "test")):
    for one in YOLODataset(img_path=settings[key], data=settings, task=task, augment=False).labels:
        points = one["keypoints"]
        result[one["im_file"]] = [
            one["cls"].ravel().tolist(), one["bboxes"].tolist(),
            None if points is None else points.tolist()]
"""
CLASSES = """
from torchvision.datasets import ImageFolder
for split in ("train", "test"):
    result.update(ImageFolder(f"{out}/{split}", allow_empty=True).samples)
"""


@pytest.fixture
def consumer(run, tmp_path):
    """Runs code that fills `result` from the export at `out`, offline."""
    settings = tmp_path / "settings"
    (settings / "Ultralytics").mkdir(parents=True)
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # It would download them.
        (settings / "Ultralytics" / font).touch()
    offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(settings)}

    def read(code, out):
        saved = tmp_path / "result.json"
        code = f"import json, sys\nout, result = sys.argv[1], {{}}\n{code}\n"
        code += "with open(sys.argv[2], 'w') as file: json.dump(result, file)"
        run(PYTHON, "-c", code, out, saved, env=os.environ | offline, cwd=tmp_path)
        return json.loads(saved.read_text())

    return read


DRAWN = ["coco", "coco-polygons", "yolo-pose", "yolo-oriented"]
REAL = [
    pytest.param(path.parent, marks=needs_shared)
    for path in sorted(SHARED.glob("roboflow/*/expected.json"))
]


@pytest.mark.parametrize(
    "source", [*(DUMMY / "roboflow" / name for name in DRAWN), *REAL], ids=lambda path: path.name
)
def test_ultralytics_keeps_every_image_and_object(consumer, source, tmp_path):
    builder = prepare(source)
    if "objects" not in builder.info.features.keys():  # noqa: SIM118
        pytest.skip("it has no objects")
    is_trained = source.name in DRAWN
    found = consumer(OBJECTS + TRAIN * is_trained, export_to(builder, tmp_path / "out", "yolo"))
    found = {os.path.splitext(os.path.basename(path))[0]: one for path, one in found.items()}
    truth = examples(builder)
    assert len(found) == len(truth)
    for name, example in truth.items():
        ids, boxes, _ = found[os.path.splitext(os.path.basename(name))[0]]
        objects = example["objects"]
        assert ids == objects["label"].tolist()
        if "corners" not in objects and "segmentation" not in objects:
            first, last = objects["bbox"][:, [1, 0]], objects["bbox"][:, [3, 2]]
            expected = np.hstack([(first + last) / 2, last - first])
            np.testing.assert_allclose(np.reshape(boxes, (-1, 4)), expected, atol=1e-5)


def test_ultralytics_keeps_images_with_absent_and_outside_points(consumer, tmp_path):
    points = [(30, 20, 2), (70, 20, 1), (-60, -40, 0), (-5, 10, 2), (60.3, -0.2, 1)]
    target = {"objects": [{"label": "a", "xyxy": [1, 2, 50, 30], "keypoints": points}]}
    out = export_to(built([("train", target)] * 4), tmp_path / "out", "yolo")
    found = consumer(OBJECTS + TRAIN, out)
    expected = [[[0.5, 0.5, 2], *[[0, 0, 0]] * 3, [1.005, -0.005, 1]]]
    np.testing.assert_allclose([one[2] for one in found.values()], [expected] * 4, atol=1e-6)


def test_ultralytics_keeps_oriented_boxes_that_pass_the_edge(consumer, tmp_path):
    rings = [[-5, 10, 20, -5, 30, 10, 5, 25], [-8, 20, 30, -9, 68, 20, 30, 49]]
    targets = [("train", {"objects": [{"label": "a", "corners": ring}]}) for ring in rings]
    assert len(consumer(OBJECTS, export_to(built(targets), tmp_path / "out", "yolo"))) == 2


def test_ultralytics_trains_beside_an_unlabelled_test_split(consumer, tmp_path):
    builder = classes(train="ant bee cow cow", validation="bee cow", test="- -")
    code = f"data, suffix = out, '-cls'\n{TRAIN}\n" + CLASSES.replace('"test"', '"val"')
    found = consumer(code, export_to(builder, tmp_path / "out", "yolo"))
    assert sorted(found.values()) == [0, 1, 1, 2, 2, 2]
    assert len(list((tmp_path / "out/test-unlabelled").iterdir())) == 2


def test_torchvision_gives_our_ids_in_every_split(consumer, tmp_path):
    builder = classes(train="ant bee cow", test="bee cow -")
    found = consumer(CLASSES, export_to(builder, tmp_path / "out"))
    names = builder.info.features["label"].names
    assert {os.path.basename(path): names[number] for path, number in found.items()} == {
        name: label for name, (_, label) in labels(builder).items() if label
    }


def test_torchvision_reads_coco_masks(consumer, tmp_path):
    builder = prepare(DUMMY / "roboflow" / "coco-polygons")
    code = """
from torchvision import datasets
plain = datasets.CocoDetection(out + "/train", out + "/train/_annotations.coco.json")
wrapped = datasets.wrap_dataset_for_transforms_v2(plain, target_keys=["image_id", "masks"])
for _, target in wrapped:
    name = plain.coco.imgs[target["image_id"]]["file_name"]
    result[name] = target["masks"].tolist() if "masks" in target else []
"""
    found = consumer(code, export_to(builder, tmp_path / "out", "coco"))
    assert found == {
        os.path.basename(name): example["objects"]["segmentation"][..., 0].tolist()
        for name, example in examples(builder).items()
        if example["split"] == "train"
    }


@pytest.mark.parametrize("name", ["multiclass", "coco", "coco-polygons", "yolo-pose"])
def test_datumaro_reads_cvat(consumer, name, tmp_path):
    builder = prepare(DUMMY / "roboflow" / name)
    code = """
import datumaro
found = datumaro.Dataset.import_from(out + "/train", "cvat")
names = found.categories()[datumaro.AnnotationType.label]
for item in found:
    result[item.id] = [
        [names[one.label].name, getattr(one, "points", None), int(getattr(one, "get_area", int)())]
        for one in item.annotations if one.type.name != "points"]
"""
    found = consumer(code, export_to(builder, tmp_path / "out", "cvat"))
    truth = {name: one for name, one in examples(builder).items() if one["split"] == "train"}
    assert len(found) == len(truth)
    for path, example in truth.items():
        read, objects = found[os.path.splitext(os.path.basename(path))[0]], example.get("objects")
        ids = objects["label"] if objects else example["labels"]
        assert [one[0] for one in read] == [manifest(builder)["class_names"][n] for n in ids]
        if objects and "segmentation" in objects:
            assert [one[2] for one in read] == [mask.sum() for mask in objects["segmentation"]]
        elif objects:
            boxes = objects["bbox"][:, [1, 0, 3, 2]] * (example["image"].shape[1::-1] * 2)
            np.testing.assert_allclose(np.reshape([b[1] for b in read], (-1, 4)), boxes, atol=0.01)
