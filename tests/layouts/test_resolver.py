"""The choice among readings, and what a refusal offers."""

import importlib.util
import io
import json
import re

import numpy as np
import openpyxl
import pytest
from PIL import Image

from tests.helpers import SHARED, encoded, examples, labels, listed, needs_shared, notes
from tests.layouts.test_evidence import OWN_NAMES, PETS, REFUSED, lines
from tfds_catsdogs import DatasetError, prepare

FLAT = {f"images/p{n}.jpg": None for n in range(12)}
TWO_COLUMNS = lines(["file,shape,colour", *(f"p{n}.jpg,s{n % 2},c{n % 3}" for n in range(12))])


def assert_remedies_work(source, message):
    """As a user would take them: from the text."""
    offered = re.findall(r"^  (\w+=.*?)  gives", message, re.M)
    for options in offered:
        assert prepare(source, **eval(f"dict({options})")).info.splits.total_num_examples
    code = message.partition("their labels in Python:\n")[2]
    assert "tfds_catsdogs.prepare(" in code
    if "your_own_" not in code:
        exec(re.sub(r"^  ", "", code, flags=re.M), {})
    return offered


def refusal(source, **options):
    with pytest.raises(DatasetError) as error:
        prepare(source, **options)
    return str(error.value)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("files", [files for files, _ in REFUSED.values()], ids=REFUSED)
def test_what_a_refusal_offers_builds(make_source, files):
    source = make_source(files)
    assert "labels='folders'" in assert_remedies_work(source, refusal(source))


@needs_shared
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_is_offered_for_public_layouts_builds(tmp_path):
    spec = importlib.util.spec_from_file_location("public_layouts", SHARED / "layouts.py")
    spec.loader.exec_module(cases := importlib.util.module_from_spec(spec))
    offered = []
    for name, (write, right, options) in cases.CASES.items():
        if "refusal" in right:
            source = write(tmp_path / name)
            try:
                prepare(source, **options)
            except DatasetError as error:
                offered += assert_remedies_work(source, str(error))
    assert len(offered) > 10


def png_of(side):
    mask = Image.new("L", (32, 24))
    mask.paste(255, (2, 2, 8 + side, 12))
    return encoded(mask, "PNG")


def test_each_kind_of_mask_is_offered(make_source):
    files = {f"images/{n:02}_training.jpg": None for n in range(4)}
    for kind in (1, 2):
        files |= {f"marks/{n:02}_manual{kind}.png": png_of(n + kind) for n in range(4)}
    source = make_source(files)
    offered = assert_remedies_work(source, refusal(source))
    assert len([options for options in offered if options.startswith("label_column")]) == 2


def test_columns_are_offered_with_what_they_give(make_source):
    source = make_source({**FLAT, "t.csv": TWO_COLUMNS})
    message = refusal(source)
    assert "label_column='colour'  gives classification of 12 images: c0, c1, c2" in message
    assert "regression" not in message
    assert_remedies_work(source, message)


def test_inspect_says_why_a_reading_won(make_source, command, capsys, tmp_path):
    table = lines(["file,label", *(f"{path},{path[:3]}" for path in OWN_NAMES)])
    source = make_source({**OWN_NAMES, "t.csv": table, "test.txt": "cat/c1.jpg"})
    assert command("inspect", source, "-o", tmp_path / "grid.png") == 0
    printed = capsys.readouterr().out
    assert re.search(r"folder: .*\(class folders\)\n(.*\n)*  table: t.csv \(trace\)", printed)
    assert "Chosen: folder, since no other layout ranks as high" in printed
    assert "Split list test.txt: test 1" in printed


@pytest.mark.parametrize("inside", ["pets/{}", "data/train/{}", "My dataset/{}"])
def test_the_one_dataset_in_a_repository_is_read(make_source, inside):
    others = ["docs/a.png"] if inside.startswith("pets") else ["runs/1/loss.png"]
    builder = prepare(make_source([*map(inside.format, PETS), *others]))
    assert {path: label for path, (_, label) in labels(builder).items()} == {
        inside.format(path): path[:3] for path in PETS
    }
    assert "was read as the dataset" in notes(builder)
    assert listed(builder, "ignored").keys() == set(others)


def test_timestamps_are_no_classes(make_source):
    names = [f"cam_2020_01_02_10_00_{second}_{n}.jpg" for second in range(10, 14) for n in range(3)]
    assert "4 classes that are dates or times" in refusal(make_source(names))


@pytest.mark.parametrize("counts", [{"train": 9, "test": 3}, {"train": [5, 4], "test": [1, 2]}])
def test_counts_are_no_split_list(make_source, counts):
    files = {f"{'ab'[n % 2]}/{n}.jpg": None for n in range(1, 13)}
    builder = prepare(make_source({**files, "stats.json": json.dumps(counts)}))
    assert labels(builder).keys() == files.keys()
    assert "seem to be counts" in notes(builder)


def test_lists_that_divide_outrank_a_list_of_all(make_source):
    paths = list(OWN_NAMES)
    lists = {
        "train.txt": lines(paths),
        "xtrain.txt": lines(paths[3:]),
        "xval.txt": lines(paths[:3]),
    }
    found = labels(prepare(make_source({**OWN_NAMES, **lists})))
    assert [path for path in paths if found[path][0] == "validation"] == paths[:3]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_a_workbook_with_a_sheet_for_each_split(make_source):
    files = {f"batch{n // 6}/{n}.jpg": None for n in range(12)}
    rows = [[n, ("cat", "dog")[n % 2]] for n in range(12)]
    header = [["My survey"], [], ["image", "label"]]
    book = workbook(train=header + rows[:9], test=header + rows[9:])
    assert labels(prepare(make_source({**files, "survey.xlsx": book}))) == {
        path: ("train" if n < 9 else "test", rows[n][1]) for n, path in enumerate(files)
    }


def test_a_workbook_that_does_not_open_is_never_passed_over(make_source):
    assert "labels.xls cannot be read" in refusal(make_source({**FLAT, "labels.xls": b"\xd0\xcf"}))
    with pytest.warns(UserWarning, match=r"budget\.xlsx cannot be read"):
        prepare(make_source({**PETS, "budget.xlsx": b"PK"}, "other"))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["950", "1,250", "12,000"], [950, 1250, 12000]),
        (["1,250.5", "2,000", "1,000,000"], [1250.5, 2000, 1e6]),
        (["1.250,5", "7,25", "3"], [1250.5, 7.25, 3]),
        (["1\u202f250", "2'000", "5"], [1250, 2000, 5]),
    ],
)
def test_thousands_separators(make_source, cells, numbers):
    table = lines(["file,price", *(f'p{n}.jpg,"{cell}"' for n, cell in enumerate(cells))])
    files = {f"p{n}.jpg": None for n in range(3)}
    found = examples(prepare(make_source({**files, "t.csv": table}), task="regression"))
    assert [found[name]["target"][0] for name in files] == numbers


def test_commas_that_could_be_either_are_refused(make_source):
    table = lines(["file,price", *(f'p{n}.jpg,"{n + 1},250"' for n in range(12))])
    assert "thousands or decimals" in refusal(make_source({**FLAT, "t.csv": table}))


@pytest.mark.parametrize(("in_train", "classes"), [((0, 1), ["0", "1"]), ((-1, 1), ["-1", "1"])])
def test_minus_one_is_no_class_only_if_train_lacks_it(make_source, in_train, classes):
    rows = [
        f"p{n}.jpg,{in_train[n % 2]},train" if n < 8 else f"p{n}.jpg,-1,test" for n in range(12)
    ]
    builder = prepare(make_source({**FLAT, "t.csv": lines(["file,label,split", *rows])}))
    assert builder.info.features["label"].names == classes
    assert labels(builder)["images/p9.jpg"] == ("test", "-1" if "-1" in classes else None)


@pytest.mark.parametrize("name", ["license_plates.csv", "driving_log.csv"])
def test_a_table_that_is_named_like_paperwork(make_source, name):
    table = lines(["file,region", *(f"p{n}.jpg,r{n % 2}" for n in range(12))])
    assert labels(prepare(make_source({**FLAT, name: table})))["images/p3.jpg"][1] == "r1"


def test_boxes_without_a_class(make_source):
    table = lines(["image_id,xmin,ymin,xmax,ymax", *(f"p{n},8,6,24,18" for n in range(12))])
    builder = prepare(make_source({**FLAT, "boxes.csv": table}))
    assert builder.info.features["objects"]["label"].names == ["object"]
    assert examples(builder)["images/p0.jpg"]["objects"]["bbox"].tolist() == [
        [0.25] * 2 + [0.75] * 2
    ]


def test_a_yolo_dataset_inside_another_is_left_out(make_source):
    files = {"data.yaml": "names: [can]", "extra/other.yaml": "names: [bottle]"}
    for folder in ("", "extra/"):
        files |= {f"{folder}images/1.jpg": None, f"{folder}labels/1.txt": "0 .5 .5 .2 .2"}
    with pytest.warns(UserWarning, match="extra was left out"):
        assert examples(prepare(make_source(files))).keys() == {"images/1.jpg"}


def test_unread_boxes_beside_class_folders_warn(make_source):
    boxes = {path[:-3] + "txt": f"{path} 3 4 10 10 AB123" for path in OWN_NAMES}
    with pytest.warns(UserWarning, match="12 files are named like the images"):
        prepare(make_source({**OWN_NAMES, **boxes}))


def test_an_enlarged_copy_is_not_taken_for_the_dataset(make_source):
    copies = [f"augmented data/{path[:-4]}_{n}.jpg" for path in PETS for n in range(5)]
    source = make_source([*PETS, *copies])
    assert "class_names=['cat', 'dog']" in assert_remedies_work(source, refusal(source))
    assert labels(prepare(source, class_names=["cat", "dog"])).keys() == PETS.keys()


def test_a_spare_folder_of_yolo_labels_is_no_damage(make_source):
    files = {**FLAT, "data.yaml": "names: [a, b]"}
    for folder, number in (("labels", 0), ("labels_old", 1)):
        files |= {f"{folder}/p{n}.txt": f"{number} .5 .5 .2 .2" for n in range(12)}
    builder = prepare(make_source(files))
    assert {int(found["objects"]["label"][0]) for found in examples(builder).values()} == {0}
    assert "labels_old were not used" in notes(builder)


def test_folders_of_a_table_that_each_name_one_split(make_source):
    files = {"A_train/1.jpg": None, "B_test/2.jpg": None, "t.csv": "file,label\n1.jpg,x\n2.jpg,y"}
    found = labels(prepare(make_source(files), labels="csv"))
    assert found == {"A_train/1.jpg": ("train", "x"), "B_test/2.jpg": ("test", "y")}


def test_masks_that_number_objects_give_instances(make_source):
    numbers = np.zeros((24, 32), np.uint8)
    numbers[2:8, 2:10], numbers[12:20, 16:30] = 1, 2
    masks = {f"masks/p{n}.png": encoded(Image.fromarray(numbers), "PNG") for n in range(12)}
    builder = prepare(make_source({**FLAT, **masks}), task="instance_segmentation")
    found = examples(builder)["images/p0.jpg"]["objects"]["segmentation"][..., 0]
    np.testing.assert_array_equal(found, [numbers == 1, numbers == 2])


BOXES = lines(["filename,xmin,ymin,xmax,ymax", "c0.jpg,1,1,9,9"])
REGION = {"shape_attributes": {"name": "rect", "x": 1, "y": 1, "width": 5, "height": 5}}
EXTRAS = {
    "a few boxes": {"crops.csv": BOXES},
    "a few regions": {"via.json": json.dumps({"a": {"filename": "c0.jpg", "regions": [REGION]}})},
    "credits": {"attribution.csv": lines(["file,author,tags", *(f"{p},x,y" for p in OWN_NAMES)])},
    "other facts": {"ages.xlsx": workbook(s=[["file", "age"], *([p, 3] for p in OWN_NAMES)])},
    "notes": {
        "notes.xlsx": workbook(s=[["file", "split"], ["c0.jpg", "train"], ["c1.jpg", "test"]])
    },
}


@pytest.mark.filterwarnings("ignore:ages.xlsx names images")
@pytest.mark.parametrize("extras", EXTRAS.values(), ids=EXTRAS)
def test_extras_do_not_displace_class_folders(make_source, extras):
    found = labels(prepare(make_source({**OWN_NAMES, **extras})))
    assert {path: label for path, (_, label) in found.items()} == {p: p[:3] for p in OWN_NAMES}


def test_a_table_of_names_is_read_with_class_names(make_source):
    table = lines(["filename,name", *(f"p{n}.jpg,{('al', 'bo')[n % 2]}" for n in range(12))])
    builder = prepare(make_source({**FLAT, "t.csv": table}), class_names=["bo", "al"])
    assert labels(builder)["images/p1.jpg"][1] == "bo"


def test_lists_of_ids_are_no_thousands(make_source):
    cells = ["101", "205", "310", "101,205", "205,310", "101"] * 2
    table = lines(["file,kinds", *(f'p{n}.jpg,"{cell}"' for n, cell in enumerate(cells))])
    builder = prepare(make_source({**FLAT, "t.csv": table}))
    assert builder.info.features["labels"].names == ["101", "205", "310"]


def test_options_of_a_layout_with_several_sources(make_source):
    sources = [make_source([f"{kind}.{n}.jpg" for n in range(3)], kind) for kind in ("cat", "dog")]
    assert prepare(sources, labels="names").info.features["label"].names == ["cat", "dog"]
    sources = [make_source(PETS, "a"), make_source(OWN_NAMES, "b")]
    assert len(labels(prepare(sources, salvage=True))) == 24
