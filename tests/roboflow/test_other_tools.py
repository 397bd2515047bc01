"""Annotations as tools other than Roboflow leave them."""

import json

import numpy as np
import pytest

from tests.helpers import examples, notes
from tfds_catsdogs import DatasetError, prepare

PICTURES = dict.fromkeys(f"images/{n}.jpg" for n in range(4))
BOX = [0.25, 0.25, 0.75, 0.5]


def yolo(row=lambda n: f"{n % 2} 0.375 0.5 0.25 0.5"):
    return PICTURES | {f"labels/{n}.txt": row(n) for n in range(4)}


def csv(header, last=16):
    return "\n".join([header, *(f"{n}.jpg,cat,8,6,{last},18" for n in range(4))])


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (yolo(), ["0", "1"]),
        (yolo() | {"data.yaml": "nc: 3"}, ["0", "1", "2"]),
        (yolo(lambda n: f"{n % 2} 0.375 0.5 0.25 0.5 0.93"), ["0", "1"]),
        (PICTURES | {"boxes.csv": csv("image_name,label_name,x1,y1,x2,y2")}, ["cat"]),
    ],
)
def test_boxes(make_source, files, names):
    builder = prepare(make_source(files))
    assert builder.info.features["objects"]["label"].names == names
    assert [e["objects"]["bbox"].tolist() for e in examples(builder).values()] == [[BOX]] * 4


def test_fractions_in_a_csv_are_not_taken_for_pixels(make_source):
    rows = csv("image,label,x1,y1,x2,y2").replace("8,6,16,18", "0.25,0.25,0.5,0.75")
    builder = prepare(make_source(PICTURES | {"boxes.csv": rows}))
    assert [e["objects"]["bbox"].tolist() for e in examples(builder).values()] == [[BOX]] * 4


def test_yolo_ids_from_one(make_source):
    files = yolo(lambda n: f"{1 + n % 2} 0.5 0.5 0.2 0.2") | {"data.yaml": "names: [a, b]"}
    with pytest.raises(DatasetError, match="count from 1"):
        prepare(make_source(files))


def test_yolo_splits_in_text_files_and_a_background_folder(make_source):
    files = yolo() | {
        "images/background/9.jpg": None,
        "data.yaml": "path: /elsewhere\ntrain: a.txt\nval: b.txt\nnames: [a, b]",
        "a.txt": "./images/0.jpg\n./images/1.jpg\n./images/2.jpg\n./images/background/9.jpg",
        "b.txt": "./images/3.jpg",
    }
    found = examples(prepare(make_source(files)))
    assert [name for name in found if found[name]["split"] == "validation"] == ["images/3.jpg"]
    assert len(found) == 5
    assert not len(found["images/background/9.jpg"]["objects"]["label"])


def test_voc_beside_the_csv_that_was_made_from_it(make_source):
    sides = "<xmin>8</xmin><ymin>6</ymin><xmax>16</xmax><ymax>18</ymax>"
    xml = f"<annotation><object><name>cat</name><bndbox>{sides}</bndbox></object></annotation>"
    files = PICTURES | {f"annotations/{n}.xml": xml for n in range(4)}
    header = "filename,class,xmin,ymin,xmax,ymax"
    assert "same boxes" in notes(prepare(make_source(files | {"all.csv": csv(header)})))
    with pytest.raises(DatasetError, match="ambiguous"):
        prepare(make_source(files | {"all.csv": csv(header, last=20)}))


def test_a_cvat_project_repeats_names_in_its_subsets(make_source):
    images = "".join(
        f'<image name="a.jpg" subset="{subset}" width="32" height="24">'
        f'<box label="{subset}" xtl="8" ytl="6" xbr="16" ybr="18"/></image>'
        for subset in ("Test", "Train")
    )
    files = dict.fromkeys(["images/Test/a.jpg", "images/Train/a.jpg"])
    xml = f"<annotations><version>1.1</version>{images}</annotations>"
    found = examples(prepare(make_source(files | {"annotations.xml": xml})))
    assert {e["split"]: e["objects"]["label"].tolist() for e in found.values()} == {
        "test": [0], "train": [1],
    }  # fmt: skip


def test_coco_whose_annotations_come_late_and_by_task(make_source):
    images = [{"id": n, "file_name": f"{n}.jpg", "note": "x" * 30_000} for n in range(4)]
    box = {"id": 1, "image_id": 2, "category_id": 5, "bbox": [8, 6, 8, 12]}
    instances = {"images": images, "annotations": [box], "categories": [{"id": 5, "name": "cat"}]}
    captions = {"images": images, "annotations": [{"id": 1, "image_id": 2, "caption": "a cat"}]}
    files = dict.fromkeys(f"val2017/{n}.jpg" for n in range(4)) | {
        "annotations/instances_val2017.json": json.dumps(instances),
        "annotations/captions_val2017.json": json.dumps(captions),
    }
    found = examples(prepare(make_source(files)))["val2017/2.jpg"]
    assert found["split"] == "validation"
    np.testing.assert_allclose(found["objects"]["bbox"], [BOX])
