"""The shapes that annotation tools write. Images are 32 wide and 24 high."""

import base64
import csv
import io
import json
import math
import warnings

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from tests.helpers import encoded, examples, listed, manifest, notes, picture
from tfds_catsdogs import DatasetError, prepare
from tfds_catsdogs.layouts.annotations import shapes

SIZE = (32, 24)
BOX = '<box label="cat" xtl="8" ytl="6" xbr="16" ybr="18"/>'
# A box of 10 x 5 around (16, 12), turned clockwise until its long side runs 4 across to 3 down.
ANGLE = math.atan2(3, 4)
TILTED = [[13.5, 7], [21.5, 13], [18.5, 17], [10.5, 11]]


def cvat(*drawn, meta=""):
    images = "".join(
        f'<image name="{n}.png" width="32" height="24">{body}</image>'
        for n, body in enumerate(drawn)
    )
    xml = f"<annotations><version>1.1</version>{meta}{images}</annotations>"
    return dict.fromkeys(f"{n}.png" for n in range(len(drawn))) | {"annotations.xml": xml}


def shape(kind, points, label="cat", group=None, **more):
    return {"label": label, "shape_type": kind, "points": points, "group_id": group, **more}


def labelme(*drawn, **more):
    files = {}
    for n, entries in enumerate(drawn):
        document = {**more, "shapes": entries, "imageWidth": 32, "imageHeight": 24}
        files |= {f"{n}.png": None, f"{n}.json": json.dumps(document)}
    return files


RECT = {"name": "rect", "x": 8, "y": 6, "width": 8, "height": 12}


def via_entries(*drawn):
    return {
        f"{n}.png9": {
            "filename": f"{n}.png",
            "regions": [{"shape_attributes": s, "region_attributes": a} for s, a in regions],
            "file_attributes": {},
        }
        for n, regions in enumerate(drawn)
    }


def via(*drawn):
    pictures = dict.fromkeys(f"{n}.png" for n in range(len(drawn)))
    return pictures | {"via.json": json.dumps(via_entries(*drawn))}


def voc(*bodies, size=SIZE):
    files = {}
    for n, body in enumerate(bodies):
        declared = "<size><width>{}</width><height>{}</height></size>".format(*size)
        xml = f"<annotation>{declared}<object><name>cat</name>{body}</object></annotation>"
        files |= {f"{n}.png": None, f"{n}.xml": xml}
    return files


def bndbox(left, top, right, bottom):
    sides = f"<xmin>{left + 1}</xmin><ymin>{top + 1}</ymin><xmax>{right}</xmax>"
    return f"<bndbox>{sides}<ymax>{bottom}</ymax></bndbox>"


def objects(builder, name="0.png"):
    return examples(builder)[name]["objects"]


def boxes(found):
    return (found["bbox"].astype(float)[:, [1, 0, 3, 2]] * (SIZE * 2)).round(2).tolist()


def classes(builder):
    return builder.info.features["objects"]["label"].names


def holed():
    mask = np.zeros((24, 32), bool)
    mask[5:8, 10:14] = [[1, 1, 1, 0], [1, 0, 1, 0], [1, 1, 1, 1]]
    return mask


def mask_shape(corner=(10, 5), **more):
    png = encoded(Image.fromarray(holed()[5:8, 10:14].astype(np.uint8)), "PNG")
    points = [corner, [corner[0] + 3, corner[1] + 2]]
    return shape("mask", points, mask=base64.b64encode(png).decode(), **more)


BRUSH = '<mask label="cat" rle="0, 3, 1, 1, 1, 1, 1, 4" left="10" top="5" width="4" height="3"/>'


@pytest.mark.parametrize("files", [cvat(BRUSH), labelme([mask_shape()])])
def test_brush_masks_are_exact(make_source, files):
    found = objects(prepare(make_source(files)))
    np.testing.assert_array_equal(found["segmentation"][0, ..., 0], holed())
    assert boxes(found) == [[10, 5, 14, 8]]


def test_a_mask_beyond_the_edge_and_a_polygon_are_one_object(make_source):
    square = shape("polygon", [[20, 10], [24, 10], [24, 14], [20, 14]], group=0)
    found = objects(prepare(make_source(labelme([mask_shape((-1, -1), group=0), square]))))
    right = np.zeros((24, 32), bool)
    right[:2, :3], right[10:14, 20:24] = [[0, 1, 0], [1, 1, 1]], True
    np.testing.assert_array_equal(found["segmentation"][..., 0], [right])
    assert boxes(found) == [[0, 0, 24, 14]]


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_run_lengths_against_pycocotools(share):
    mask = np.random.default_rng(0).random((5, 7)) < share
    runs = shapes.run_lengths_of(mask * np.uint8(255))
    packed = coco_masks.frPyObjects({"size": [5, 7], "counts": runs.counts}, *runs.size)
    np.testing.assert_array_equal(coco_masks.decode(packed), mask)


@pytest.mark.parametrize(
    "files",
    [
        cvat(
            f'<ellipse label="a" cx="16" cy="12" rx="10" ry="4" rotation="{math.degrees(ANGLE)}"/>'
        ),
        via([({"name": "ellipse", "cx": 16, "cy": 12, "rx": 10, "ry": 4, "theta": ANGLE}, {})]),
    ],
)
def test_rotated_ellipses(make_source, files):
    y, x = np.mgrid[:24, :32] + 0.5 - np.array([12, 16])[:, None, None]
    radius = np.hypot((0.8 * x + 0.6 * y) / 10, (0.8 * y - 0.6 * x) / 4)
    found = objects(prepare(make_source(files)))
    # pycocotools traces the outline in fifths of a pixel.
    is_clear = abs(radius - 1) > 0.2 / 4
    assert (found["segmentation"][0, ..., 0] == (radius < 1))[is_clear].all()


@pytest.mark.parametrize(
    "files",
    [
        labelme([shape("circle", [[-6, 12], [4, 12]])]),
        via([({"name": "circle", "cx": -6, "cy": 12, "r": 10}, {})]),
    ],
)
def test_a_circle_is_clipped_to_what_shows(make_source, files):
    found = objects(prepare(make_source(files), on_error="raise"))
    np.testing.assert_allclose(boxes(found), [[0, 4, 4, 20]], atol=0.05)


def rotated_coco():
    pen = {"bbox": [11, 9.5, 10, 5], "attributes": {"rotation": math.degrees(ANGLE)}}
    upright = {"bbox": [8, 6, 8, 12], "attributes": {"rotation": 0.0}}
    document = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(2)],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [
            {"image_id": n, "category_id": 1, **a} for n, a in enumerate([pen, upright])
        ],
    }
    return {"0.png": None, "1.png": None, "coco.json": json.dumps(document)}


ROBNDBOX = "<robndbox><cx>16</cx><cy>12</cy><w>10</w><h>5</h><angle>{}</angle></robndbox>"
DEGREES = math.degrees(ANGLE)
ROTATION = f"<attribute><name>rotation</name><value>{DEGREES}</value></attribute>"


@pytest.mark.parametrize(
    "files",
    [
        cvat(
            f'<box label="cat" xtl="11" ytl="9.5" xbr="21" ybr="14.5" rotation="{DEGREES}"/>', BOX
        ),
        labelme([shape("oriented_rectangle", TILTED)], [shape("rectangle", [[8, 6], [16, 18]])]),
        voc(ROBNDBOX.format(ANGLE), bndbox(8, 6, 16, 18)),
        voc(
            bndbox(11, 9.5, 21, 14.5) + f"<attributes>{ROTATION}</attributes>", bndbox(8, 6, 16, 18)
        ),
        rotated_coco(),
    ],
)
def test_rotated_boxes_and_upright_ones_among_them(make_source, files):
    builder = prepare(make_source(files))
    np.testing.assert_allclose(objects(builder)["corners"] * SIZE, [TILTED], atol=1e-3)
    upright = [[8, 6], [16, 6], [16, 18], [8, 18]]
    np.testing.assert_allclose(objects(builder, "1.png")["corners"] * SIZE, [upright], atol=1e-3)


def test_groups(make_source):
    def triangle(label, x, group):
        return f'<polygon label="{label}" points="{x},2;{x + 4},2;{x},8" group_id="{group}"/>'

    grouped_box = BOX.replace("/>", ' group_id="1"/>')
    files = cvat(
        triangle("cat", 0, 1) + triangle("dog", 5, 1) + triangle("cat", 10, 1),
        triangle("cat", 0, 0) + triangle("cat", 10, 0),
        grouped_box * 2,
        grouped_box + '<polygon label="cat" points="9,7;15,7;9,17" group_id="1"/>',
    )
    found = examples(prepare(make_source(files)))
    assert [boxes(found[f"{n}.png"]["objects"]) for n in range(4)] == [
        [[0, 2, 14, 8], [5, 2, 9, 8]],
        [[0, 2, 4, 8], [10, 2, 14, 8]],
        [[8, 6, 16, 18]] * 2,
        [[8, 6, 16, 18]],
    ]


def test_a_cuboid_is_the_box_around_it(make_source):
    front = 'xtl1="4" ytl1="8" xbl1="4" ybl1="20" xtr1="16" ytr1="8" xbr1="16" ybr1="20"'
    back = 'xtl2="22" ytl2="3" xbl2="22" ybl2="15" xtr2="10" ytr2="3" xbr2="10" ybr2="15"'
    builder = prepare(make_source(cvat(f'<cuboid label="car" {front} {back}/>')))
    assert boxes(objects(builder)) == [[4, 3, 22, 20]]


def keypoints(found):
    return (found["keypoints"].astype(float) * (*SIZE, 1)).round(2).tolist()


def test_grouped_points_are_keypoints_by_name(make_source):
    face = shape("rectangle", [[2, 2], [30, 22]], "face", 0)
    left, right = shape("point", [[20, 8]], "left_eye", 0), shape("point", [[9, 8]], "right_eye", 0)
    builder = prepare(make_source(labelme([face, left], [right, left, face])))
    assert classes(builder) == ["face"]
    assert manifest(builder)["keypoint_names"] == ["left_eye", "right_eye"]
    assert manifest(builder)["keypoint_flips"] == [[1, 0]]
    assert keypoints(objects(builder)) == [[[20, 8, 2], [0, 0, 0]]]
    assert keypoints(objects(builder, "1.png")) == [[[20, 8, 2], [9, 8, 2]]]


def test_skeletons(make_source):
    parts = "".join(f"<label><name>{n}</name><parent>cat</parent></label>" for n in "abc")
    meta = f"<meta><job><labels><label><name>cat</name></label>{parts}</labels></job></meta>"
    skeleton = (
        '<skeleton label="cat" group_id="2"><points label="c" points="30,1" outside="1"/>'
        '<points label="b" points="14,16" occluded="1"/><points label="a" points="9,7"/></skeleton>'
    )
    ball = '<box label="ball" xtl="20" ytl="2" xbr="24" ybr="6" group_id="2"/>'
    own = BOX.replace("/>", ' group_id="2"/>')
    builder = prepare(make_source(cvat(skeleton, skeleton + own, skeleton + ball, meta=meta)))
    assert classes(builder) == ["cat", "ball"]
    found = [objects(builder, f"{n}.png") for n in range(3)]
    assert list(map(boxes, found)) == [
        [[9, 7, 14, 16]], [[8, 6, 16, 18]], [[9, 7, 14, 16], [20, 2, 24, 6]],
    ]  # fmt: skip
    assert [keypoints(one)[0] for one in found] == [[[9, 7, 2], [14, 16, 1], [0, 0, 0]]] * 3


CAT = shape("rectangle", [[8, 6], [16, 18]])
LANE = '<polyline label="lane" points="1,1;9,9"/>'
POLYLINE = {"name": "polyline", "all_points_x": [1, 9], "all_points_y": [1, 9]}
A_CAT = (RECT, {"name": "cat"})


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (cvat(BOX, BOX + LANE), "polyline"),
        (cvat(BOX, BOX + '<points label="bee" points="1,1;9,9"/>'), "point"),
        (cvat(BOX, BOX + '<blob label="bee"/>'), "blob"),
        (cvat(BOX, BRUSH.replace("0, 3", "0, 9")), "run lengths"),
        (labelme([CAT], [CAT, shape("linestrip", [[1, 1], [9, 9]])]), "linestrip"),
        (labelme([CAT], [CAT, shape("point", [[9, 9]], group=4)]), "point"),
        (labelme([CAT], [mask_shape() | {"mask": "AAAA"}]), "mask"),
        (via([A_CAT], [A_CAT, (POLYLINE, {"name": "lane"})]), "polyline"),
        (via([A_CAT], [A_CAT, (RECT, {})]), "no class"),
        (voc(bndbox(8, 6, 16, 18), ROBNDBOX.format(45)), "radians"),
    ],
)
def test_a_picture_with_an_unread_object_is_left_out(make_source, files, cause):
    source = make_source(files)
    builder = prepare(source)
    assert list(examples(builder)) == ["0.png"]
    assert cause in listed(builder, "skipped")["1.png"]
    with pytest.raises(DatasetError, match=cause):
        prepare(source, on_error="raise")


@pytest.mark.parametrize("count", [2, 12])
def test_lines_everywhere_are_refused_with_a_remedy_that_works(make_source, count):
    source = make_source(cvat(*[BOX + LANE] * count))
    with pytest.raises(DatasetError, match=r"polyline.*class_names= without 'lane'"):
        prepare(source)
    assert len(examples(prepare(source, class_names=["cat"], on_error="raise"))) == count


def test_a_slip_of_the_mouse_costs_no_picture(make_source):
    builder = prepare(make_source(labelme([CAT, shape("polygon", [[1, 1], [2, 2]])])))
    assert boxes(objects(builder)) == [[8, 6, 16, 18]]
    assert "shape 2" in listed(builder, "skipped")["0.json"]


def test_labelme_whose_image_data_comes_first(make_source):
    builder = prepare(make_source(labelme([CAT], imageData="A" * 100_000)))
    assert boxes(objects(builder)) == [[8, 6, 16, 18]]


def via_files():
    entries = via_entries([A_CAT], [])
    table = io.StringIO()
    table.write("#filename,file_size,file_attributes,region_count,region_id,")
    table.write("region_shape_attributes,region_attributes\n")
    rows = [["0.png", 9, "{}", 1, 0, *map(json.dumps, A_CAT)], ["1.png", 9, "{}", 0, 0, "{}", "{}"]]
    csv.writer(table).writerows(rows)
    first = {k: e | {"regions": dict(enumerate(e["regions"]))} for k, e in entries.items()}
    return {
        "export.json": json.dumps(entries),
        "first.json": json.dumps(first),
        "project.json": json.dumps({"_via_settings": {}, "_via_img_metadata": entries}),
        "export.csv": table.getvalue(),
    }


@pytest.mark.parametrize("names", [*([name] for name in via_files()), list(via_files())])
def test_every_file_of_via(make_source, names):
    files = {"0.png": None, "1.png": None} | {name: via_files()[name] for name in names}
    builder = prepare(make_source(files), on_error="raise")
    assert classes(builder) == ["cat"]
    assert [boxes(objects(builder, f"{n}.png")) for n in range(2)] == [[[8, 6, 16, 18]], []]


def test_via_files_that_disagree(make_source):
    older = json.dumps(via_entries([A_CAT], [A_CAT, A_CAT]))
    builder = prepare(make_source(via([A_CAT], [A_CAT]) | {"older.json": older}))
    assert "older.json" in listed(builder, "skipped")["1.png"]


@pytest.mark.parametrize(
    ("attributes", "right"),
    [
        ([{}, {}], ["object"]),
        ([{"pet": "cat"}, {"pet": "dog"}], ["cat", "dog"]),
        ([{"pet": {"cat": True}}, {"pet": {"cat": False, "dog": True}}], ["cat", "dog"]),
        ([{"name": "Tom", "Class": "cat"}, {"name": "Rex", "Class": "dog"}], ["cat", "dog"]),
        ([{"name": "not_defined", "type": "unknown", "pet": "cat"}], ["cat"]),
        ([{"cat": "1", "dog": ""}, {"dog": "1"}], ["cat", "dog"]),
        ([{"remark": "blurred"}, {}, {}], ["object"]),
    ],
)
def test_which_via_attribute_is_the_class(make_source, attributes, right):
    files = via([(RECT, one) for one in attributes])
    assert classes(prepare(make_source(files), on_error="raise")) == right


def test_class_names_choose_among_via_attributes(make_source):
    source = make_source(via([(RECT, {"pet": "cat", "coat": "red"})]))
    with pytest.raises(DatasetError, match=r"(?s)via.json.*class_names=.*coat: red"):
        prepare(source)
    assert objects(prepare(source, class_names=["red"]))["label"].tolist() == [0]


def test_a_via_project_names_its_numbered_options(make_source):
    project = {
        "_via_img_metadata": via_entries([(RECT, {"pet": "2"})]),
        "_via_attributes": {"region": {"pet": {"options": {"1": "cat", "2": "dog"}}}},
    }
    assert classes(prepare(make_source({"0.png": None, "p.json": json.dumps(project)}))) == ["dog"]


def test_percent_encoded_yolo_names(make_source):
    pairs = {"猫": "%E7%8C%AB", "a%20b": "a b", "c%20d": "c%20d", "c d": "c d"}
    files = {"classes.txt": "a\nb\nc\nd"}
    for n, (image, label) in enumerate(pairs.items()):
        files |= {f"images/{image}.png": None, f"labels/{label}.txt": f"{n} 0.5 0.5 0.2 0.2"}
    found = examples(prepare(make_source(files)))
    assert [found[f"images/{i}.png"]["objects"]["label"].tolist() for i in pairs] == [
        [0], [1], [2], [3],
    ]  # fmt: skip


@pytest.mark.parametrize(("in_pixels", "with_boxes"), [(4, 4), (3, 4), (1, 3)])
def test_records_with_float_pixels(tmp_path, in_pixels, with_boxes):
    """A lone record with large values is bad, rather than in pixels."""
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(tmp_path / "train.record")) as writer:
        for n in range(4):
            example = tf.train.Example()
            feature = example.features.feature
            feature["image/encoded"].bytes_list.value.append(encoded(picture(n)))
            feature["image/object/class/text"].bytes_list.value.append(b"cat")
            box = [8, 6, 16, 18] if n < in_pixels else [0.25, 0.25, 0.5, 0.75]
            for side, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True):
                feature[f"image/object/bbox/{side}"].float_list.value.append(value)
            writer.write(example.SerializeToString())
    found = examples(prepare(tmp_path / "train.record")).values()
    assert [box for e in found for box in boxes(e["objects"])] == [[8, 6, 16, 18]] * with_boxes


SMALL = (8, 6, 16, 12)
SPREAD = [SMALL, (2, 10, 30, 22), (14, 2, 28, 20), (4, 4, 24, 23)]


@pytest.mark.parametrize(
    ("declared", "drawn", "options", "right", "other"),
    [
        ((64, 48), [SMALL, (20, 20, 60, 40)], {}, [4, 3, 8, 6], ""),
        ((16, 12), [SMALL, (10, 10, 30, 20)], {}, SMALL, ""),
        ((64, 48), SPREAD, {}, SMALL, "declared"),
        ((64, 48), SPREAD, {"annotation_frame": "declared"}, [4, 3, 8, 6], ""),
        ((64, 48), [SMALL] * 4, {}, [4, 3, 8, 6], "actual"),
        ((64, 48), [SMALL] * 4, {"annotation_frame": "actual"}, SMALL, ""),
        ((16, 12), [SMALL] * 11 + [(10, 10, 30, 20)], {}, [16, 12, 32, 24], "actual"),
        ((24, 32), [SMALL], {"annotation_frame": "actual"}, SMALL, ""),
        ((32, 25), [SMALL], {}, [8, 5.76, 16, 11.52], ""),
    ],
)
def test_a_declared_size_that_is_not_the_pictures(
    make_source, declared, drawn, options, right, other
):
    source = make_source(voc(*(bndbox(*box) for box in drawn), size=declared))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        builder = prepare(source, on_error="raise", **options)
    assert boxes(objects(builder)) == [list(right)]
    assert "0.png" in listed(builder, "repaired")
    assert any("annotation_frame" in str(one.message) for one in caught) == bool(other)
    assert not other or f"annotation_frame={other!r}" in notes(builder)
