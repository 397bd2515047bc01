"""Every format against the drawn scene, real exports, and pycocotools."""

import collections
import json
import shutil
import typing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from dummy_data import scene
from tests.helpers import (
    DUMMY,
    SHARED,
    STORED,
    edit,
    examples,
    labels,
    listed,
    manifest,
    needs_shared,
    notes,
    oriented,
    write,
)
from tfds_catsdogs import DatasetError, load_data, prepare, to_numpy
from tfds_catsdogs.build import placement
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.annotations import coco
from tfds_catsdogs.model.options import AnnotationFormat

SIZE = [scene.WIDTH, scene.HEIGHT]
WITH_BOXES = sorted(set(scene.WRITERS) - {"folder", "mask", "multiclass"})


def in_scene(builder):
    """Each example with its drawn objects."""
    found = {name.rpartition("/")[2]: example for name, example in examples(builder).items()}
    assert len(found) == len(scene.PICTURES)
    for split, stem, objects in scene.PICTURES:
        assert found[f"{stem}.jpg"]["split"] == split.replace("valid", "validation")
        yield found[f"{stem}.jpg"], objects


def assert_scene_boxes(builder):
    assert builder.info.features["objects"]["label"].names == scene.CLASSES
    for example, objects in in_scene(builder):
        assert [scene.CLASSES[label] for label in example["objects"]["label"]] == [
            o[0] for o in objects
        ]
        pixels = example["objects"]["bbox"][:, [1, 0, 3, 2]] * (SIZE * 2)
        np.testing.assert_allclose(pixels, np.reshape([o[1:] for o in objects], (-1, 4)), atol=1e-3)


def test_every_format_has_a_fixture():
    assert {name.partition("-")[0] for name in scene.WRITERS} == set(
        typing.get_args(AnnotationFormat)
    )


@pytest.mark.parametrize("name", WITH_BOXES)
@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_all_formats_give_the_same_examples(export, name, kind, tmp_path):
    source = export(name, tmp_path / "wrapper")
    if name != "tfrecord":
        (source / "README.dataset.txt").unlink()
    builder = prepare(shutil.make_archive(tmp_path / "download", kind, tmp_path / "wrapper"))
    assert builder.name == ("catsdogs_local" if name == "via" else "roboflow_local")
    assert_scene_boxes(builder)
    assert not listed(builder, "skipped") | listed(builder, "ignored")


@pytest.mark.parametrize("name", ["coco-polygons", "yolo-polygons"])
def test_polygons(name):
    for example, objects in in_scene(prepare(DUMMY / "roboflow" / name)):
        for mask, (_, left, top, right, bottom) in zip(
            example["objects"]["segmentation"], objects, strict=True
        ):
            y, x = np.mgrid[: scene.HEIGHT, : scene.WIDTH] + 0.5
            distance = abs(2 * x - left - right) / (right - left) + abs(2 * y - top - bottom) / (
                bottom - top
            )
            # pycocotools traces the outline in fifths of a pixel.
            border = 0.2 * (2 / (right - left) + 2 / (bottom - top))
            assert mask[distance < 1 - border].all()
            assert not mask[distance > 1 + border].any()


@pytest.mark.parametrize(
    ("name", "key", "truth"),
    [
        ("coco-keypoints", "keypoints", scene.keypoints),
        ("yolo-pose", "keypoints", scene.keypoints),
        ("yolo-oriented", "corners", scene.diamond),
    ],
)
def test_points(name, key, truth):
    for example, objects in in_scene(prepare(DUMMY / "roboflow" / name)):
        points = example["objects"][key]
        pixels = points * [*SIZE, 1][: points.shape[-1]]
        np.testing.assert_allclose(
            pixels.ravel(), np.ravel([truth(*o[1:]) for o in objects]), atol=1e-3
        )


def test_semantic_masks_and_multi_labels():
    builder = prepare(DUMMY / "roboflow" / "mask")
    assert builder.info.features["segmentation_mask"].names == ["background", "cat", "dog"]
    for example, objects in in_scene(builder):
        truth = np.zeros(SIZE[::-1])
        for name, left, top, right, bottom in objects:
            truth[top:bottom, left:right] = scene.CLASSES.index(name) + 1
        np.testing.assert_array_equal(example["segmentation_mask"][..., 0], truth)
    for source, options in (("multiclass", {}), ("voc", {"task": "multi-label"})):
        for example, objects in in_scene(prepare(DUMMY / "roboflow" / source, **options)):
            assert [scene.CLASSES[label] for label in example["labels"]] == sorted(
                {o[0] for o in objects}
            )


@needs_shared
@pytest.mark.parametrize("folder", sorted(SHARED.glob("roboflow/*")), ids=lambda path: path.name)
def test_real_exports(folder):
    expected = json.loads((folder / "expected.json").read_text())
    builder = prepare(folder)
    names, found = manifest(builder)["class_names"], examples(builder)
    assert names == expected["class_names"]
    assert expected["task"].replace(" ", "_").startswith(manifest(builder)["task"])
    assert builder.info.redistribution_info.license == expected["licence"]
    assert (
        builder.info.homepage == expected["dataset_url"] or "undefined" in expected["dataset_url"]
    )
    assert not listed(builder, "skipped")

    def classes(example):
        if "segmentation_mask" in example:
            return [names[n] for n in np.unique(example["segmentation_mask"])]
        return [names[n] for n in np.ravel(example.get("objects", example)["label"])]

    for split, truth in expected["splits"].items():
        members = [
            classes(e) for e in found.values() if e["split"] == split.replace("valid", "validation")
        ]
        assert (len(members), members.count([])) == (
            truth["images"],
            truth["images_without_objects"],
        )
        assert collections.Counter(name for m in members for name in m) == truth["per_class"]
    for truth in expected["examples"]:
        (example,) = [
            e
            for n, e in found.items()
            if n.startswith(truth["split"]) and n.endswith(truth["file"])
        ]
        if "objects" in truth:
            assert classes(example) == [item["class"] for item in truth["objects"]]
            boxes = np.clip([item["box"] for item in truth["objects"]], 0, 1).reshape(-1, 4)
            np.testing.assert_allclose(example["objects"]["bbox"], boxes, atol=1e-5)
        elif "labels" in truth:
            assert classes(example) == truth["labels"]
        else:
            ids, counts = np.unique(example["segmentation_mask"], return_counts=True)
            assert (
                dict(zip((names[n] for n in ids), counts, strict=True)) == truth["pixels_per_class"]
            )


@needs_shared
def test_real_polygons_against_pycocotools():
    folder = SHARED / "roboflow" / "coco-seg-objects"
    found, reference = examples(prepare(folder)), COCO(folder / "valid" / "_annotations.coco.json")
    overlaps = []
    for image in reference.imgs.values():
        objects = found[f"valid/{image['file_name']}"]["objects"]
        for mask, annotation in zip(
            objects["segmentation"][..., 0], reference.imgToAnns[image["id"]], strict=True
        ):
            truth = reference.annToMask(annotation)
            overlaps.append((mask & truth).sum() / (mask | truth).sum())
    assert len(overlaps) == 48
    assert min(overlaps) > 0.97


@given(st.integers(1, 70), st.integers(1, 70), st.floats(0, 1))
def test_run_lengths_against_pycocotools(height, width, share):
    truth = (np.random.default_rng(height).random((height, width)) < share**3).astype(np.uint8)
    packed = coco_masks.encode(np.asfortranarray(truth))
    runs = coco._run_lengths({"size": packed["size"], "counts": packed["counts"].decode()}, 1e9)
    np.testing.assert_array_equal(masks.unpack(runs), truth)


@given(st.sampled_from(sorted(STORED)), st.integers(0, 4), st.integers(0, 6))
def test_points_turn_as_pixels_do(orientation, row, column):
    upright = np.zeros((5, 7))
    upright[row, column] = 1
    stored = STORED[orientation](upright)
    point = (np.argwhere(stored)[:, ::-1] + 0.5) / stored.shape[::-1]
    np.testing.assert_allclose(
        placement.turn_points(point, orientation)[0] * (7, 5), (column + 0.5, row + 0.5)
    )


@pytest.mark.parametrize("drawn_on", ["stored", "upright"])
@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_boxes_and_masks_stay_on_their_objects_under_exif_rotation(tmp_path, orientation, drawn_on):
    upright = np.zeros((40, 64), np.uint8)
    upright[8:16, 32:56] = 255
    frame = STORED[orientation](upright) if drawn_on == "stored" else upright
    runs = coco_masks.encode(np.asfortranarray(frame // 255))
    outline = {"size": runs["size"], "counts": runs["counts"].decode()}
    document = {
        "images": [
            {"id": 1, "file_name": "a.jpg", "height": frame.shape[0], "width": frame.shape[1]}
        ],
        "categories": [{"id": 1, "name": "spot"}],
        "annotations": [
            {
                "image_id": 1,
                "category_id": 1,
                "bbox": coco_masks.toBbox(runs).tolist(),
                "segmentation": outline,
            }
        ],
    }
    source = write(
        tmp_path / "s",
        {
            "train/a.jpg": oriented(upright, orientation),
            "train/_annotations.coco.json": json.dumps(document),
        },
    )
    # A half turn keeps the size, so nothing shows that the stored pixels were meant.
    told = {"annotation_frame": "stored"} if (orientation, drawn_on) == (3, "stored") else {}
    builder = prepare(source, image_size=(20, 32), **told)
    (example,) = examples(builder).values()
    np.testing.assert_allclose(example["objects"]["bbox"], [[0.2, 0.5, 0.4, 0.875]])
    np.testing.assert_array_equal(
        example["objects"]["segmentation"][0, ..., 0], example["image"][..., 0] > 127
    )
    assert ("annotation_frame" in notes(builder)) == ((orientation, drawn_on) == (3, "upright"))


@pytest.mark.parametrize(
    ("name", "path", "old", "new", "message"),
    [
        ("yolo", "train/labels/both_jpg.rf.01.txt", "\n1 ", "\n7 ", "line 2.*class id 7"),
        ("yolo", "train/labels/both_jpg.rf.01.txt", "0 0.25", "0 0.95", "line 1.*outside"),
        ("yolo", "train/labels/both_jpg.rf.01.txt", "0 0.25", "0 nan", "line 1.*not a number"),
        ("tfcsv", "train/_annotations.csv", "6,8,42", "42,8,42", "line 2.*degenerate"),
        ("retinanet", "train/_annotations.csv", "one cat", "lost", "line 3.*missing"),
        ("keras", "train/_annotations.txt", "48,40,0", "48,40,2", "line 2.*class id 2"),
        ("voc", "train/both_jpg.rf.01.xml", "<xmax>85", "<xmax>385", "line 6.*outside"),
        (
            "coco",
            "train/_annotations.coco.json",
            '"category_id": 2',
            '"category_id": 9',
            "annotation 1.*category id 9",
        ),
        (
            "createml",
            "train/_annotations.createml.json",
            '"width": 36',
            '"width": -3',
            "entry 1, object 1.*degenerate",
        ),
    ],
)
def test_a_bad_object_is_reported_with_its_place(export, tmp_path, name, path, old, new, message):
    import re

    source = export(name, tmp_path)
    edit(source / path, old, new)
    builder = prepare(source)
    assert re.search(message, listed(builder, "skipped")[path])
    assert sum(manifest(builder)["splits"]["train"]["class_counts"]) == 2
    with pytest.raises(DatasetError, match=f"{path}.*{message}"):
        prepare(source, on_error="raise")


def test_rounding_overshoot_is_clipped(export, tmp_path):
    source = export("tfcsv", tmp_path)
    edit(source / "valid/_annotations.csv", "48,16,96,64", "48,16,96.6,65")
    assert_scene_boxes(prepare(source, on_error="raise"))


def test_masks_of_another_size_or_with_unknown_values(export, tmp_path):
    source = export("mask", tmp_path)
    both = source / "train/both_jpg.rf.01_mask.png"
    palette = Image.open(both).resize((192, 128), 0)
    palette.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    palette.save(both)
    Image.open(both).resize((50, 50)).save(source / "train/one cat_jpg.rf.02_mask.png")
    Image.new("L", SIZE, 9).save(source / "train/nobody_jpg.rf.03_mask.png")
    builder = prepare(source)
    truth = np.asarray(Image.open(DUMMY / "roboflow/mask/train/both_jpg.rf.01_mask.png"))
    np.testing.assert_array_equal(
        examples(builder)["train/both_jpg.rf.01.jpg"]["segmentation_mask"][..., 0], truth
    )
    assert "192x128" in listed(builder, "repaired")["train/both_jpg.rf.01_mask.png"]
    assert "50x50" in listed(builder, "skipped")["train/one cat_jpg.rf.02_mask.png"]
    assert "[9]" in listed(builder, "skipped")["train/nobody_jpg.rf.03_mask.png"]
    with pytest.raises(DatasetError, match="192x128"):
        prepare(source, on_error="raise")


def test_voc_from_other_tools_follows_the_specification(tmp_path):
    xml = (
        "<annotation><object><name>a</name><bndbox><xmin>1</xmin><ymin>13</ymin><xmax>16</xmax>"
        "<ymax>24</ymax></bndbox></object></annotation>"
    )
    files = {"JPEGImages/x.jpg": None, "Annotations/x.xml": xml, "ImageSets/Main/val.txt": "x\n"}
    (example,) = examples(prepare(write(tmp_path / "s", files))).values()
    assert (example["split"], example["objects"]["bbox"].tolist()) == (
        "validation",
        [[0.5, 0, 1, 0.5]],
    )


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ('"category_id": 1', '"category_id": 0', ["pets", "cat", "dog"]),
        ('"supercategory": "pets"', '"supercategory": "none"', ["pets", "cat", "dog"]),
        ('"pets"', '"cat"', ["cat", "dog"]),
    ],
)
def test_the_dummy_category_goes_only_as_an_unused_parent(export, tmp_path, old, new, names):
    source = export("coco", tmp_path)
    for path in source.rglob("*.json"):
        path.write_text(path.read_text().replace(old, new))
    assert manifest(prepare(source))["class_names"] == names


def test_class_names_choose_and_order_objects():
    found = examples(prepare(DUMMY / "roboflow" / "darknet", class_names=["dog"]))
    assert found["train/both_jpg.rf.01.jpg"]["objects"]["label"].tolist() == [0]
    assert len(found) == 5


def test_mixed_rows_default_to_detection(export, tmp_path):
    source = export("yolo-polygons", tmp_path)
    shutil.copy(DUMMY / "roboflow/yolo/train/labels/both_jpg.rf.01.txt", source / "train/labels")
    assert "4 of 6 objects have polygons" in notes(prepare(source))
    found = examples(prepare(source, task="instance_segmentation"))
    assert found["train/images/both_jpg.rf.01.jpg"]["objects"]["segmentation"][0].sum() == 36 * 40


def test_detection_explains_itself(export, tmp_path):
    source = export("coco", tmp_path)
    shutil.copytree(DUMMY / "roboflow" / "voc", source, dirs_exist_ok=True)
    assert "coco and voc files hold the same boxes" in notes(prepare(source))
    edit(source / "train" / "_annotations.coco.json", '"name": "cat"', '"name": "lynx"')
    with pytest.raises(DatasetError, match=r"ambiguous(.|\n)*coco(.|\n)*voc"):
        prepare(source)
    assert_scene_boxes(prepare(source, format="voc"))
    with pytest.raises(DatasetError, match="It can give"):
        prepare(source, format="voc", task="keypoints")
    source = export("yolo", tmp_path)
    (source / "data.yaml").unlink()
    assert_scene_boxes(prepare(source, format="yolov8", class_names=scene.CLASSES))
    for number, path in enumerate(list(source.rglob("*.jpg"))):
        path.rename(path.with_stem(f"renamed{number}"))
    with pytest.raises(DatasetError, match=r"5 x \.jpg(.|\n)*yolo.*lacks images"):
        prepare(source)


def test_credit():
    info = prepare(DUMMY / "roboflow" / "coco").info
    assert (info.homepage, info.redistribution_info.license) == (
        "https://example.com/drawn-pets",
        "Apache-2.0",
    )
    assert "Drawn pets, version v1" in info.description


class TestClassifierFromBoxes:
    SOURCE = DUMMY / "roboflow" / "tfrecord"

    def test_one_class_in_every_picture_just_works(self, export, tmp_path):
        source = export("tfrecord", tmp_path)
        shutil.rmtree(source / "train")
        (source / "valid").rename(source / "train")
        (x_train, y_train), (_, y_test) = load_data(source, image_size=(8, 8))
        assert (x_train.shape, y_train.tolist(), y_test.tolist()) == ((1, 8, 8, 3), [1], [1])

    def test_otherwise_the_choices_are_offered(self):
        with pytest.raises(
            DatasetError, match=r"largest_object(.|\n)*object_crops(.|\n)*multi_hot"
        ):
            load_data(self.SOURCE)

    def test_largest_object(self):
        builder = prepare(self.SOURCE, label_from="largest_object")
        assert labels(builder)["train/both_jpg.rf.01.jpg"] == ("train", "cat")
        assert list(listed(builder, "skipped")) == ["train/nobody_jpg.rf.03.jpg"]

    def test_object_crops(self):
        whole = examples(prepare(self.SOURCE))["train/both_jpg.rf.01.jpg"]["image"]
        crops = examples(prepare(self.SOURCE, label_from="object_crops"))
        dog = crops["train/both_jpg.rf.01.jpg#object1"]
        assert (len(crops), dog["label"]) == (6, 1)
        assert np.abs(dog["image"].astype(int) - whole[24:56, 54:84]).mean() < 2

    def test_multi_hot(self):
        _, marks, names = to_numpy(self.SOURCE, label_mode="multi_hot", with_filenames=True)
        assert marks[np.argsort(names)].tolist() == [[1, 1], [0, 0], [1, 0]]
