"""Data that the user states: rows, DataFrames, dicts, arrays and tables outside the source."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import tfds_catsdogs as cd
from tests.helpers import (
    encoded,
    examples,
    labels,
    listed,
    notes,
    oriented,
    picture,
    plain,
    snapshot,
    write,
)

FILES = [f"shots/{n}.jpg" for n in range(10)]
TRUTH = {name: ("day", "night")[n % 2] for n, name in enumerate(FILES)}
ROWS = [{"file": name, "label": label} for name, label in TRUTH.items()]
PIXELS = np.stack([np.asarray(picture(n)) for n in range(10)])


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "photos", FILES))
    return tmp_path / "photos"


def classes(builder):
    return {name: label for name, (_, label) in labels(builder).items()}


FORMS = {
    "rows": lambda: ROWS,
    "a generator": lambda: iter(ROWS),
    "a DataFrame": lambda: pd.DataFrame(ROWS),
    "other titles": lambda: pd.DataFrame({"img_path": FILES, "daytime": TRUTH.values()}),
    "files as the index": lambda: pd.DataFrame(ROWS).set_index("file"),
    "a Series": lambda: pd.Series(TRUTH),
    "a dict": lambda: TRUTH,
    "columns": lambda: {"file": FILES, "label": list(TRUTH.values())},
    "two lists": lambda: (FILES, list(TRUTH.values())),
    "pairs": lambda: list(TRUTH.items()),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_alone_and_as_labels(root, form):
    assert classes(cd.prepare(form())) == TRUTH
    assert classes(cd.prepare(root, labels=form())) == TRUTH


def test_rows_give_what_folders_give(pets):
    rows = [{"file": path, "label": path.parent.name} for path in pets.glob("*/*")]
    assert plain(examples(cd.prepare(rows))) == plain(examples(cd.prepare(pets)))


def test_a_table_outside_the_source_is_followed(root, tmp_path):
    write(root, {"labels.csv": "file,label\n" + "".join(f"{name},old\n" for name in FILES)})
    table, before = tmp_path / "mine.csv", snapshot(root)
    table.write_text("id;kind;group\n" + "".join(f"{n};k{n % 2};g{n // 2}\n" for n in range(8)))
    builder = cd.prepare(root, labels=table)
    assert classes(builder) == {FILES[n]: f"k{n % 2}" for n in range(8)}
    assert all(labels(builder)[FILES[n]][0] == labels(builder)[FILES[n + 1]][0] for n in (0, 2, 4))
    assert listed(builder, "ignored")[FILES[9]] == "no row names it"
    table.write_text(table.read_text().replace("0;k0", "0;k7"))
    assert classes(cd.prepare(root, labels=table))[FILES[0]] == "k7"
    assert snapshot(root) == before


def test_label_column(root):
    frame = pd.DataFrame({"path": FILES, "age": np.linspace(1, 2, 10), "kind": TRUTH.values()})
    with pytest.raises(cd.DatasetError, match=r"label_column='kind'  gives classification"):
        cd.prepare(frame)
    assert classes(cd.prepare(frame, label_column="kind")) == TRUTH
    ages = examples(cd.prepare(frame, label_column="age"))
    assert [ages[name]["target"][0] for name in FILES] == pytest.approx(list(frame["age"]))


def test_one_row_for_each_box(root):
    sides = {"x1": [2, 8, 0], "y1": [3, 6, 0], "x2": [18, 32, 16], "y2": [12, 24, 12]}
    frame = pd.DataFrame({"img": [FILES[0], FILES[0], FILES[1]], "kind": list("abb"), **sides})
    found = examples(cd.prepare(frame, label_column="kind"))[FILES[0]]["objects"]
    assert found["label"].tolist() == [0, 1]
    np.testing.assert_allclose(found["bbox"], [[1 / 8, 1 / 16, 1 / 2, 9 / 16], [0.25, 0.25, 1, 1]])


IDS = np.arange(10) % 3
MASKS = (np.arange(24 * 32).reshape(24, 32) // 200 + IDS[:, None, None]) % 3
TARGETS = {
    "ids": (IDS, "label", IDS),
    "a column of ids": (IDS[:, None].astype("float32"), "label", IDS),
    "ids from 1": (IDS + 1, "label", IDS + 1),
    "one-hot": (np.eye(4)[IDS], "label", IDS),
    "multi-hot": (np.tri(3, dtype=bool)[IDS], "labels", [range(n + 1) for n in IDS]),
    "amounts": (IDS / 4, "target", IDS[:, None] / 4),
    "vectors": (np.eye(3)[IDS] / 2, "target", np.eye(3)[IDS] / 2),
    "landmarks": (np.arange(60).reshape(10, 3, 2), "target", np.arange(60).reshape(10, 6)),
    "masks": (MASKS, "segmentation_mask", MASKS[..., None]),
}


@pytest.mark.parametrize(("y", "key", "right"), TARGETS.values(), ids=TARGETS)
def test_arrays(y, key, right):
    found = examples(cd.prepare((PIXELS, y)))
    for n in range(10):
        np.testing.assert_array_equal(found[f"row{n}"]["image"], PIXELS[n])
        np.testing.assert_array_equal(found[f"row{n}"][key], right[n])


def test_class_names_name_the_ids():
    builder = cd.prepare((PIXELS, IDS), class_names=["plane", "car", "bird"])
    assert [classes(builder)[f"row{n}"] for n in range(3)] == ["plane", "car", "bird"]


def test_minus_one():
    with pytest.warns(UserWarning, match="-1 was taken for a class"):
        assert classes(cd.prepare((PIXELS, IDS - 1)))["row0"] == "-1"
    found = classes(cd.prepare((PIXELS, IDS - 1), class_names=["a", "b"]))
    assert [found[f"row{n}"] for n in range(3)] == [None, "a", "b"]


def test_images_in_memory_keep_their_names_apart():
    rows = [{"image": PIXELS[n], "file": f"/x/{c}/0.jpg", "label": c} for n, c in enumerate("ab")]
    assert classes(cd.prepare(rows)) == {"a/0.jpg": "a", "b/0.jpg": "b"}


def test_every_kind_of_image():
    rgb, grey = PIXELS[0], PIXELS[1, ..., 0]
    turned = Image.open(io.BytesIO(oriented(picture(0), 6, "PNG")))
    kinds = [Image.fromarray(rgb), encoded(picture(0), "PNG"), rgb / 255, rgb.astype(int), turned]
    found = examples(cd.prepare([{"image": one, "label": "a"} for one in [*kinds, grey]]))
    for n in range(len(kinds)):
        np.testing.assert_array_equal(found[f"row{n}"]["image"], rgb)
    np.testing.assert_array_equal(found["row5"]["image"][..., 1], grey)


def test_objects_of_every_kind():
    area = np.zeros((24, 32), bool)
    area[6:18, 8:24] = True
    square = [(8, 6), (24, 6), (24, 18), (8, 18)]

    def stored(**parts):
        rows = [{"image": PIXELS[0], "objects": [{"label": "a", **parts}]}]
        found = examples(cd.prepare([*rows, {"image": PIXELS[1], "objects": []}]))
        assert not len(found["row1"]["objects"]["label"])
        np.testing.assert_allclose(found["row0"]["objects"]["bbox"], [[0.25, 0.25, 0.75, 0.75]])
        return found["row0"]["objects"]

    for outline in ({"mask": area}, {"polygons": [square]}, {"polygons": np.ravel(square)}):
        np.testing.assert_array_equal(stored(**outline)["segmentation"][0, ..., 0], area)
    np.testing.assert_allclose(stored(corners=square)["corners"][0] * (32, 24), square)
    points = stored(xyxy=(8, 6, 24, 18), keypoints=[(16, 12), None])["keypoints"]
    np.testing.assert_allclose(points, [[[0.5, 0.5, 2], [0, 0, 0]]])


def test_boxes_are_in_pixels_of_the_upright_image():
    row = {"image": oriented(picture(0), 6), "objects": [{"label": "a", "xyxy": (0, 0, 16, 6)}]}
    box = examples(cd.prepare([row]))["row0"]["objects"]["bbox"]
    np.testing.assert_allclose(box, [[0, 0, 0.25, 0.5]])


BAD = {
    "'file': gone.jpg does not exist": {"file": "gone.jpg", "label": "day"},
    "'label': 0.5 is no class": {"image": PIXELS[0], "label": 0.5},
    "'image': its shape (3, 24, 32)": {"image": PIXELS[0].transpose(2, 0, 1), "label": "day"},
    "'split': 'my split' is no name": {"image": PIXELS[0], "split": "my split"},
    "'file': it is missing": {"label": "day"},
}


@pytest.mark.parametrize(("cause", "row"), BAD.items(), ids=BAD)
def test_a_bad_row_is_named_by_number_and_key(root, cause, row):
    builder = cd.prepare([*ROWS, row])
    assert classes(builder) == TRUTH
    assert listed(builder, "skipped")["rows"].startswith(f"row 10: {cause}")
    with pytest.raises(cd.DatasetError, match="row 10"):
        cd.prepare([*ROWS, row], on_error="raise")


def test_no_path_of_this_machine_is_stored(root):
    rows = [{"file": root / name, "label": "a"} for name in [*FILES, "shots/gone.jpg"]]
    for builder in (cd.prepare(rows), cd.prepare(root, labels=rows)):
        assert "gone.jpg" in listed(builder, "skipped")["rows"]
        assert not any(str(root).encode() in data for data in snapshot(builder.data_path).values())


def test_a_namesake_never_stands_for_a_file_outside_the_source(root, tmp_path):
    other = write(tmp_path / "other", ["0.jpg"]) / "0.jpg"
    builder = cd.prepare(root, labels=[{"file": other, "label": "x"}, *ROWS[1:]])
    assert FILES[0] not in classes(builder)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 3), min_size=10, max_size=10))
@pytest.mark.filterwarnings("ignore:There are too few")
def test_a_group_stays_in_one_split(groups):
    rows = [{"image": x, "label": "a", "group": g} for x, g in zip(PIXELS, groups, strict=True)]
    found = labels(cd.prepare(rows))
    assert len({(group, found[f"row{n}"][0]) for n, group in enumerate(groups)}) == len(set(groups))


def test_stated_splits_are_kept_and_checked_for_groups(root):
    rows = [
        {**row, "split": ("train", "val")[n > 6], "group": n // 2} for n, row in enumerate(ROWS)
    ]
    with pytest.warns(cd.LeakWarning, match="same group"):
        found = labels(cd.prepare(rows))
    assert [name for name in FILES if found[name][0] == "validation"] == FILES[7:]


def test_freshness(root, data_dir, command):
    def build_id(rows):
        return cd.prepare(rows).info.metadata["tfds_catsdogs"]["build_id"]

    first, builder = build_id(ROWS), cd.prepare(ROWS)
    assert build_id(pd.DataFrame(ROWS)) == first
    assert classes(cd.prepare(ROWS[:5])).keys() == set(FILES[:5])
    assert classes(pickle.loads(pickle.dumps(builder))) == TRUTH
    write(root, {FILES[0]: encoded(picture("new"))})
    assert build_id(ROWS) != first
    assert command("clean") == 0
    assert not (data_dir / ".stated-rows").exists()
    assert classes(tfds.builder(f"catsdogs_local/{builder.builder_config.name}")) == TRUTH


def test_rows_merge_with_folders_and_take_fixes(root, pets):
    builder = cd.prepare([ROWS, pets], fixes={"relabel": {f"rows/{FILES[0]}": "cat"}})
    found = classes(builder)
    assert len(found) == 30
    assert (found[f"rows/{FILES[0]}"], found[f"rows/{FILES[1]}"]) == ("cat", "night")


def test_beam_gives_the_same():
    local = plain(examples(cd.prepare((PIXELS, IDS))))
    options = {"overwrite": True, "beam_options": ["--runner=FnApiRunner"]}
    assert plain(examples(cd.prepare((PIXELS, IDS), **options))) == local


def test_two_kinds_of_target_need_the_task():
    rows = [{"image": x, "label": "a", "mask": m} for x, m in zip(PIXELS, MASKS, strict=True)]
    with pytest.raises(cd.DatasetError, match=r"task='semantic_segmentation'  gives"):
        cd.prepare(rows)
    assert "'mask' is not stored" in notes(cd.prepare(rows, task="classification"))


@pytest.mark.parametrize(
    "images",
    [PIXELS, list(map(Image.fromarray, PIXELS)), [{"image": x} for x in PIXELS]],
    ids=["an array", "Pillow images", "rows"],
)
def test_predicting_on_images_in_memory(images):
    train = cd.numpy_batches((PIXELS, IDS), "train", normalize=None)
    batches = cd.numpy_batches(images, labels=None, like=train)
    np.testing.assert_array_equal(np.concatenate(list(batches)), PIXELS)


def test_json_lines_outside(root, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    assert classes(cd.prepare(root, labels=str(path))) == TRUTH


def test_ids_as_pandas_reads_them(make_source):
    source = make_source(["000.jpg", "007.jpg"])
    frame = pd.read_csv(io.StringIO("id,label\n000,a\n007,b\n"))
    for given_labels in (frame, frame.set_index("id")):
        assert classes(cd.prepare(source, labels=given_labels)) == {"000.jpg": "a", "007.jpg": "b"}


def test_several_sets_of_rows_keep_their_order_and_names(root):
    for count in (1, 3, 5):
        builder = cd.prepare([pd.DataFrame(ROWS[1::2][:count]), ROWS[::2]])
        assert builder.info.features["label"].names == ["night", "day"]
        assert {name.partition("/")[0] for name in classes(builder)} == {"rows", "rows2"}


def test_a_column_of_masks(root):
    masks = {
        f"m/{n}.png": encoded(Image.fromarray(MASKS[n].astype("uint8")), "PNG") for n in range(10)
    }
    write(root, masks)
    found = examples(cd.prepare(pd.DataFrame({"image_path": FILES, "mask_path": list(masks)})))
    np.testing.assert_array_equal(found[FILES[4]]["segmentation_mask"][..., 0], MASKS[4])


@pytest.mark.parametrize(
    "keys", [{"boxes": [[1, 1, 9, 9]], "labels": [1]}, {"xyxy": (1, 1, 9, 9), "label": 1}]
)
def test_boxes_under_another_key_are_not_dropped(keys):
    with pytest.raises(cd.DatasetError, match="which a row holds as 'objects'"):
        cd.prepare([{"image": PIXELS[0], **keys}])


def test_whole_prices_are_amounts():
    prices = np.arange(12) * 1500.0 + 90000
    found = examples(cd.prepare((np.concatenate([PIXELS, 255 - PIXELS[:2]]), prices)))
    assert found["row11"]["target"] == [prices[11]]
