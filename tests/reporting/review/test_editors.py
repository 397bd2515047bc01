"""Each task's controls, checked by building what they save."""

import pytest
from playwright.sync_api import expect

from tests.helpers import DUMMY, examples
from tfds_catsdogs import prepare, report

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "drawn"),
    [
        ("coco-keypoints", ".annotations circle"),
        ("coco-polygons", ".annotations image"),
        ("mask", ".annotations image"),
        ("multiclass", "image"),
        ("yolo-oriented", ".annotations polygon"),
    ],
)
def test_every_task_draws_its_sample_with_controls(review, name, drawn):
    source = DUMMY / "roboflow" / name
    user = review(report(source))
    drafted = examples(prepare(source, fixes=user.save()))
    cards = user.page.locator("#sample .card")
    assert cards.count() == cards.locator("button.exclude").count() >= 5
    assert cards.locator(drawn).count() >= 3
    target = cards.last.get_attribute("data-target")
    user.press("Exclude", cards.last)
    built = examples(prepare(source, fixes=user.save()))
    assert built.keys() == drafted.keys() - {target} != drafted.keys()


@pytest.fixture
def boxes(make_source):
    rows = "0 .2 .2 .2 .2\n0 .5 .5 .2 .2\n0 .8 .8 .2 .2\n0 .2 .8 .2 .2"
    files = {"images/1.jpg": None, "labels/1.txt": rows, "data.yaml": "names: [a, b, c]"}
    return make_source(files | {"images/2.jpg": None, "labels/2.txt": "1 .5 .5 .4 .4"})


@pytest.mark.parametrize("earlier", ["images/1.jpg", "images/1.jpg#object2", "images/*#object2"])
def test_a_choice_for_a_box_beats_every_earlier_fix(boxes, review, earlier):
    fixes = {"exclude": ["images/1.jpg#object0"], "relabel": {earlier: "b"}}
    user = review(report(boxes, fixes=fixes))
    user.card("images/1.jpg", "#sample").locator(".picture").click()
    viewer = user.page.locator("#viewer")
    assert sorted(viewer.locator("svg text").all_text_contents()) == ["0", "1", "2", "3"]
    viewer.locator('g[data-number="3"] polygon').click()
    user.page.keyboard.press("x")
    for number, name in ((1, "c"), (2, "a")):
        menu = viewer.locator(f'li[data-number="{number}"] select')
        menu.focus()
        menu.select_option(name)
    user.press("Close")
    objects = examples(prepare(boxes, fixes=user.save()))["images/1.jpg"]["objects"]
    assert objects["label"].tolist() == [2, 0]
    assert objects["bbox"][:, 0].tolist() == pytest.approx([0.4, 0.7])


def test_a_crop_is_relabelled_and_moved_alone(boxes, review):
    fixes = {"move": {"images/1.jpg": "train", "images/2.jpg": "test"}}
    user = review(report(boxes, label_from="object_crops", fixes=fixes))
    user.choose("1.jpg#object1", "Class", "c")
    user.choose("1.jpg#object1", "Split", "test")
    built = examples(prepare(boxes, label_from="object_crops", fixes=user.save()))
    assert [built[f"images/1.jpg#object{n}"]["label"] for n in range(4)] == [0, 2, 0, 0]
    assert [built[f"images/1.jpg#object{n}"]["split"] for n in (0, 1)] == ["train", "test"]


@pytest.mark.parametrize(
    ("label_from", "target"),
    [("object_crops", "images/1.jpg#object1"), ("largest_object", "images/1.jpg")],
)
def test_an_undone_label_is_again_that_of_the_object(boxes, review, label_from, target):
    user = review(report(boxes, label_from=label_from, fixes={"relabel": {target: "b"}}))
    expect(user.card(target, "#earlier")).to_contain_text("was a")
    user.press("Undo this fix")
    expect(user.card(target, "#earlier").get_by_label("Class")).to_have_value("a")


def test_a_tag_is_changed_without_the_others(make_source, review):
    table = "filename,sky,sea,sand\n1.jpg,1,1,0\n2.jpg,0,0,1\n3.jpg,1,0,1\n"
    source = make_source({"1.jpg": None, "2.jpg": None, "3.jpg": None, "labels.csv": table})
    user = review(report(source))
    for name in ("1.jpg", "2.jpg"):
        user.card(name).locator("summary").click()
        user.card(name).get_by_label("sand").click()
    builder = prepare(source, fixes=user.save())
    names = builder.info.features["labels"].feature.names
    tags = {name: {names[n] for n in one["labels"]} for name, one in examples(builder).items()}
    assert tags == {"1.jpg": {"sky", "sea", "sand"}, "2.jpg": set(), "3.jpg": {"sky", "sand"}}


def test_numbers_are_shown_and_edited_in_full(make_source, review):
    table = "filename,price\n1.jpg,10000\n2.jpg,10003.5\n3.jpg,7.25\n"
    source = make_source({"1.jpg": None, "2.jpg": None, "3.jpg": None, "labels.csv": table})
    user = review(report(source, task="regression"))
    first, second = (user.card(name).get_by_label("price") for name in ("1.jpg", "2.jpg"))
    assert (first.input_value(), second.input_value()) == ("10000", "10003.5")
    first.fill("")
    first.blur()
    expect(first).to_have_value("10000")
    second.focus()
    user.page.keyboard.press("Control+a")
    user.page.keyboard.type("-12.5")
    fixes = user.save(lambda: user.page.keyboard.press("Control+s"))
    built = examples(prepare(source, task="regression", fixes=fixes))
    assert [built[f"{n}.jpg"]["target"].item() for n in (1, 2, 3)] == [10000, -12.5, 7.25]
