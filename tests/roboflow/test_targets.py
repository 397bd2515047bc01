"""What sources say about their targets is kept, and losses are counted."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.helpers import (
    DUMMY,
    edit,
    encoded,
    examples,
    labels,
    listed,
    notes,
    oriented,
    picture,
)
from tfds_catsdogs import DatasetError, class_weights, prepare, report, to_numpy
from tfds_catsdogs.base.names import mirrored_order
from tfds_catsdogs.build.writing import encoding

NAMES = [f"{n}.jpg" for n in range(30)]
VOC = (
    "<annotation><source><database>{}</database></source><object><name>a</name><difficult>{}"
    "</difficult><bndbox><xmin>5</xmin><ymin>5</ymin><xmax>13</xmax><ymax>9</ymax></bndbox>{}"
    "</object></annotation>"
)
MASK = encoded(Image.new("L", (32, 24), 1), "PNG")
ABOUT_30_PICTURES = {
    "coco": {
        "_annotations.coco.json": json.dumps(
            {
                "images": [{"id": n, "file_name": n} for n in NAMES],
                "categories": [{"id": 1, "name": "a"}],
            }
        )
    },
    "createml": {"_annotations.createml.json": json.dumps([{"image": n} for n in NAMES])},
    "tfcsv": {
        "_annotations.csv": "filename,class,xmin,ymin,xmax,ymax\n"
        + "".join(f"{n},a,1,1,9,9\n" * 2 for n in NAMES)
    },
    "retinanet": {"_annotations.csv": "".join(f"{n},1,1,9,9,a\n" * 2 for n in NAMES)},
    "keras": {"_annotations.txt": "".join(f"{n} 1,1,9,9,0\n" for n in NAMES), "_classes.txt": "a"},
    "multiclass": {"_classes.csv": "filename, a, b\n" + "".join(f"{n}, 1, 0\n" for n in NAMES)},
    "voc": {n.replace("jpg", "xml"): VOC.format("", 0, "") for n in NAMES},
    "darknet": {
        "_darknet.labels": "a",
        **{n.replace("jpg", "txt"): "0 .5 .5 .2 .2" for n in NAMES},
    },
    "mask": {
        "_classes.csv": "Pixel Value, Class\n0, no\n1, a",
        **{n.replace(".jpg", "_mask.png"): MASK for n in NAMES},
    },
    "csv": {"labels.csv": "file,label\n" + "".join(f"{n},a\n" for n in NAMES)},
}


@pytest.mark.parametrize("name", ABOUT_30_PICTURES)
def test_missing_pictures_count_as_bad(make_source, name):
    source = make_source({**ABOUT_30_PICTURES[name], **dict.fromkeys(NAMES[:3])})
    options = {"class_names": ["a"]} if name == "createml" else {}
    with pytest.raises(DatasetError, match="27 of 30 files are bad"):
        prepare(source, **options)
    accepted = prepare(source, limits={"max_bad_fraction": 1}, **options)
    assert accepted.info.splits.total_num_examples == 3


@pytest.mark.parametrize(
    "table",
    [
        {"_classes.csv": "filename,a,b\n1.jpg,1,0\n1.jpg,0,1\n1.jpg,1,0\n2.jpg,0,1"},
        {"labels.csv": "file,label\n1.jpg,a\n1.jpg,b\n1.jpg,a\n2.jpg,b"},
    ],
)
def test_a_picture_listed_as_a_b_a_is_only_skipped(make_source, table):
    builder = prepare(make_source({**table, "1.jpg": None, "2.jpg": None}))
    assert (list(labels(builder)), "1.jpg" in listed(builder, "skipped")) == (["2.jpg"], True)


def test_a_source_whose_few_objects_are_all_bad_is_refused(make_source):
    files = {"images/1.jpg": None, "labels/1.txt": "0 10 8 20 16\n" * 3, "data.yaml": "names: [a]"}
    with pytest.raises(DatasetError, match=r"3 of 3 objects are bad(.|\n)*labels/1\.txt"):
        prepare(make_source(files))


def test_crowds_and_difficult_objects_are_marked_only_where_there_are_some(
    export, make_source, tmp_path
):
    source = export("coco", tmp_path)
    assert set(prepare(source).info.features["objects"].keys()) == {"bbox", "label"}
    edit(source / "train/_annotations.coco.json", '"iscrowd": 0', '"iscrowd": 1')
    found = examples(prepare(source))["train/both_jpg.rf.01.jpg"]["objects"]
    assert (found["is_crowd"].tolist(), "is_difficult" in found) == ([True, False], False)
    assert to_numpy(source)[1]["labels"].shape == (3, 2)
    files = {f"{n}.xml": VOC.format("", n, "") for n in (0, 1)} | dict.fromkeys(NAMES[:2])
    marked = {
        n: e["objects"]["is_difficult"].tolist()
        for n, e in examples(prepare(make_source(files))).items()
    }
    assert marked == {"0.jpg": [False], "1.jpg": [True]}


def test_marks_survive_a_record_export(export, command, tmp_path):
    source = export("coco", tmp_path)
    edit(source / "train/_annotations.coco.json", '"iscrowd": 0', '"iscrowd": 1')
    assert command("export", source, "--format", "tfrecord", "-o", tmp_path / "flat") == 0
    found = examples(prepare(tmp_path / "flat"))["train/both_jpg.rf.01.jpg"]["objects"]
    assert found["is_crowd"].tolist() == [True, False]


def test_a_roboflow_voc_polygon_fills_its_box(make_source):
    ring = [(5, 5), (13, 5), (13, 9), (5, 9)]
    points = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(ring, 1))
    files = {"1.jpg": None, "1.xml": VOC.format("roboflow.com", 0, f"<polygon>{points}</polygon>")}
    (example,) = examples(prepare(make_source(files))).values()
    inside = np.argwhere(example["objects"]["segmentation"][0, ..., 0])
    assert [*inside.min(axis=0), *inside.max(axis=0) + 1] == [4, 4, 8, 12]
    np.testing.assert_allclose(example["objects"]["bbox"][0] * [24, 32, 24, 32], [4, 4, 8, 12])


@pytest.mark.parametrize("row", ["", "\n255, void"])
def test_255_in_a_mask_is_void(make_source, command, tmp_path, row):
    ids = np.zeros((24, 32), np.uint8)
    ids[:6], ids[6:12] = 1, 255
    files = {"train/1.jpg": None, "train/1_mask.png": encoded(Image.fromarray(ids), "PNG")}
    builder = prepare(
        make_source({**files, "train/_classes.csv": f"Pixel Value, Class\n0, no\n1, a{row}"})
    )
    assert builder.info.features["segmentation_mask"].names == ["no", "a"]
    np.testing.assert_array_equal(to_numpy(builder)[1][0, ..., 0], ids)
    assert to_numpy(builder, label_mode="multi_hot")[1].tolist() == [[1, 1]]
    assert class_weights(builder) == {0: 0.75, 1: 1.5, 255: 0}
    assert (report(builder)["skipped"], "ignore_class=255" in notes(builder)) == ([], True)
    assert command("inspect", builder.data_dir, "-o", tmp_path / "grid.png") == 0


def test_255_is_a_class_where_the_source_means_it_so(make_source):
    ids = np.zeros((24, 32), np.uint8)
    ids[:6] = 255
    files = {"train/1.jpg": None, "train/1_mask.png": encoded(Image.fromarray(ids), "PNG")}
    with pytest.raises(DatasetError, match="255 seems to be a class"):
        prepare(make_source({**files, "train/_classes.csv": "Pixel Value, Class\n0, no\n1, a"}))
    source = make_source({"train/_classes.csv": "Pixel Value, Class\n0, no\n255, a"})
    np.testing.assert_array_equal(to_numpy(source)[1][0, ..., 0], ids // 255)


def test_two_value_keypoints_are_hidden_by_a_negative_coordinate(make_source):
    files = {
        "images/1.jpg": None,
        "labels/1.txt": "0 .5 .5 1 1  0 0  .5 .5  -1 .5  .5 -1  -1 -1  0 .5",
        "data.yaml": "names: [a]\nkpt_shape: [6, 2]",
    }
    (example,) = examples(prepare(make_source(files))).values()
    assert example["objects"]["keypoints"][0, :, 2].tolist() == [2, 2, 0, 0, 0, 2]


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (["nose", "left_eye", "right_eye"], [0, 2, 1]),
        (["LShoulder", "Neck", "RShoulder"], [2, 1, 0]),
        (["top-left", "top-right", "bottomRight", "bottomLeft"], [1, 0, 3, 2]),
        (["paw_l_1", "paw_l_2", "paw_r_2", "paw_r_1", "left ear"], [3, 2, 1, 0, 4]),
        (["cleft", "bright", "tail"], []),
    ],
)
def test_mirror_pairs_come_from_names(names, order):
    assert mirrored_order(names) == order


def test_a_mirroring_exif_orientation_swaps_sides_too(make_source):
    files = {
        "images/1.jpg": oriented(picture(1), 2),
        "labels/1.txt": "0 .5 .5 1 1  .2 .5 2  .7 .5 1",
        "data.yaml": "names: [a]\nkpt_shape: [2, 3]\nflip_idx: [1, 0]",
    }
    (example,) = examples(prepare(make_source(files), annotation_frame="stored")).values()
    np.testing.assert_allclose(example["objects"]["keypoints"][0], [[0.3, 0.5, 1], [0.8, 0.5, 2]])


def test_a_photo_is_decoded_once_for_all_its_crops(monkeypatch):
    decoded, decode = [], encoding.decode
    monkeypatch.setattr(encoding, "decode", lambda *a, **k: decoded.append(1) or decode(*a, **k))
    builder = prepare(DUMMY / "roboflow" / "coco", label_from="object_crops")
    assert (builder.info.splits.total_num_examples, len(decoded)) == (6, 4)
