import html
import json

import keras
import numpy as np
import pytest
from PIL import Image

from tests.adapter import painted
from tests.helpers import DUMMY, labels, picture, write
from tfds_catsdogs import (
    DatasetError,
    keras_dataset,
    numpy_batches,
    predict,
    prepare,
    report,
    show,
    to_numpy,
)
from tfds_catsdogs.reporting import drawing

pytestmark = pytest.mark.slow

EXPORTS = DUMMY / "roboflow"


@pytest.fixture
def tiles(monkeypatch):
    """What `show` draws, before it becomes one image."""

    def shown(*arguments, **options):
        seen, grid = [], drawing.grid
        with monkeypatch.context() as patch:
            patch.setattr(drawing, "grid", lambda found: seen.extend(found) or grid(found))
            assert isinstance(show(*arguments, **options), Image.Image)
        return seen

    return shown


def name(tile):
    return tile.detail.rpartition(" · ")[2]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("folder", {"normalize": "imagenet", "label_mode": "categorical"}),
        ("folder", {"normalize": "pixels", "label_mode": "binary"}),
        ("multiclass", {"normalize": ((0.2, 0.3, 0.4), 0.5)}),
        ("coco", {"normalize": "symmetric", "bounding_box_format": "rel_center_xywh"}),
        ("coco-polygons", {"normalize": None, "bounding_box_format": "xywh"}),
        ("yolo-pose", {"normalize": "centered", "bounding_box_format": "xyxy"}),
        ("yolo-oriented", {"bounding_box_format": "center_yxhw"}),
        ("mask", {}),
    ],
)
def test_a_dataset_and_its_batch_look_like_the_stored_pictures(tiles, source, options):
    builder = prepare(EXPORTS / source)
    dataset = keras_dataset(builder, shuffle=False, **options)
    stored = tiles(builder, "train", files="**")
    for drawn in (tiles(dataset), tiles(next(iter(dataset))), tiles(dataset.take(1), like=dataset)):
        for ours, theirs in zip(drawn, stored, strict=True):
            assert ours.title == theirs.title
            assert np.abs(np.asarray(ours.image, int) - np.asarray(theirs.image)).mean() < 2.5
    assert list(map(name, tiles(dataset))) == list(map(name, stored)) == dataset.file_paths


def test_choosing(tiles, pets, command, tmp_path):
    builder = prepare(pets)
    held_out = {n for n, place in labels(builder).items() if place == ("test", "dog")}
    assert set(map(name, tiles(builder, "test", classes="dog"))) == held_out
    assert sorted(map(name, tiles(builder, files=["3.jpg", "cat/4*"]))) == [
        "cat/3.jpg", "cat/4.jpg", "dog/3.jpg",
    ]  # fmt: skip
    train = keras_dataset(builder, augment=keras.layers.RandomFlip())
    assert [tile.title for tile in tiles(train, classes=["cat"], count=5)] == ["cat"] * 5
    with pytest.raises(DatasetError, match="Did you mean 'dog'"):
        show(builder, classes="dgo")
    grid = tmp_path / "grid.png"
    assert command("inspect", pets, "--split", "test", "--class", "dog", "-o", grid) == 0
    assert Image.open(grid).tobytes() == show(builder, "test", classes="dog").tobytes()


@pytest.mark.parametrize("form", ["shares", "logits", "binary", "ids"])
def test_the_worst_mistakes_come_first(tiles, pets, form):
    builder = prepare(pets)
    test = keras_dataset(builder, "test")
    truth = to_numpy(builder, "test")[1]
    right = np.array([0.9, 0.4, 0.7, 0.1])
    dog = np.where(truth, right, 1 - right)
    shares = np.stack([1 - dog, dog], 1)
    given = {"shares": shares, "logits": np.log(shares) + 3, "binary": dog[:, None]}
    predictions = given.get(form, shares.argmax(1))
    for data in (builder, test):
        found = tiles(data, predictions=predictions)
        order = [1, 3, 0, 2] if form == "ids" else [3, 1, 2, 0]
        assert list(map(name, found)) == [test.file_paths[n] for n in order]
    wrong = test.class_names[1 - truth[3]]
    assert form == "ids" or found[0].title.endswith(f"predicted {wrong} (90%)")
    with pytest.raises(DatasetError, match="3 predictions for 4 images"):
        show(test, predictions=predictions[:3])
    with pytest.raises(DatasetError, match="shuffle=False"):
        show(keras_dataset(builder), predictions=np.zeros((16, 2)))


@pytest.mark.parametrize("source", ["coco", "mask", "multiclass"])
def test_mistakes_of_other_tasks(tiles, source):
    dataset = numpy_batches(EXPORTS / source)
    predictions = next(dataset)[1]
    row = next(n for n, path in enumerate(dataset.file_paths) if "both" in path)
    (predictions["boxes"] if source == "coco" else predictions)[row] = 0
    found = tiles(dataset, predictions=predictions)
    assert name(found[0]) == dataset.file_paths[row]
    if source == "coco":
        assert [t.title for t in found[1::2]][:2] == [
            f"predicted: {n} missed, {n} extra" for n in (2, 0)
        ]


def test_mistakes_of_a_regression_and_doubts_without_labels(tiles, make_source, pets):
    rows = "".join(f"{n}.jpg,{n}.5\n" for n in range(5))
    source = make_source(
        {**dict.fromkeys(f"{n}.jpg" for n in range(5)), "t.csv": "file,kg\n" + rows}
    )
    dataset = numpy_batches(source, "all")
    worst = tiles(dataset, predictions=np.ones((5, 1)))[0]
    assert (name(worst), worst.title) == ("4.jpg", "kg: 4.5; predicted 1")
    inbox = keras_dataset(source, labels=None, like=keras_dataset(pets))
    first = tiles(inbox, predictions=[[0.9, 0.1]] * 2 + [[0.4, 0.6]] + [[1.0, 0.0]] * 2)[0]
    assert (name(first), first.title) == (f"{source}/2.jpg", "predicted dog (60%)")


def test_right_and_wrong_differ(tiles, pets):
    test = numpy_batches(pets, "test")
    found = tiles(test, predictions=np.zeros(4, int))
    assert [tile.is_right for tile in found] == [False, False, True, True]
    sheet = np.asarray(drawing.grid(found))
    assert [tuple(sheet[100, 6 + 248 * n]) for n in (0, 3)] == [drawing.WRONG, drawing.RIGHT]


def test_a_threshold_for_objects(tiles):
    dataset = numpy_batches(EXPORTS / "coco", "test")
    predictions = {**next(dataset)[1], "confidence": np.array([[0.9, 0.3]])}
    for least, missed in ((None, 1), (0.2, 0)):
        found = tiles(dataset, predictions=predictions, min_score=least)
        assert found[1].title == f"predicted: {missed} missed, 0 extra"


def test_masks_have_a_legend_and_an_error_map(tiles, tmp_path):
    dataset = numpy_batches(painted.masks(tmp_path / "masks", [(48, 48)]), "test")
    guess = next(dataset)[1].copy()
    guess[:, :24] = 1
    true, guessed, errors = tiles(dataset, predictions=guess)
    assert list(true.legend) == ["road", "car"] and "sky" in guessed.legend
    assert true.image.getpixel((2, 2)) != tuple(painted.COLOURS[0])  # Class 0 is no background.
    redness = np.asarray(errors.image, int) @ [1, -1, 0]
    assert redness[:118].min() > 100 and redness[122:].max() == 0


def test_east_asian_names_are_not_empty_boxes():
    sheets = {drawing.grid([drawing.Tile(picture(0), name, "")]).tobytes() for name in "猫犬ね개"}
    assert len(sheets) == 4


def test_rows_of_new_images(tiles, pets):
    rows = predict(lambda images: images[:, 0, 0, :2] / 255, pets / "cat", like=numpy_batches(pets))
    least_sure = min(rows, key=lambda row: row["score"])
    assert tiles(rows, count=3)[0].detail == least_sure["file"]


def test_in_a_notebook(pets):
    write(pets, ["<b>/0.jpg"])
    builder = prepare(pets)
    page = builder._repr_html_()
    assert "&lt;b&gt;" in page and "<b>/" not in page and "data:image/jpeg" in page
    assert type(builder)(source=pets / "cat")._repr_html_() is None
    found = report(builder)
    assert "Class imbalance" in html.unescape(found._repr_html_()) and json.dumps(found)
