"""Labels, tags and numbers in tables and lists."""

import json

import keras
import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests.helpers import examples, labels
from tfds_catsdogs import (
    DatasetError,
    class_weights,
    keras_dataset,
    numpy_batches,
    prepare,
    publish,
    report,
    to_numpy,
)

NAMES = [f"p{n}.jpg" for n in range(30)]
PICTURES = dict.fromkeys(f"images/{name}" for name in NAMES)
KINDS = ["golden retriever", "pug", "beagle"] * 10
SCORES = [round(1 + n / 8, 3) for n in range(30)]


def table(row, values, header=None):
    return "\n".join([*filter(None, [header]), *map(row.format, NAMES, values)])


CLASSES = {
    "labels.txt": table("{} {}", KINDS),
    "labels.tsv": table("{}\t{}", KINDS, "image\tbreed"),
    "aligned.csv": table("images/{}    {}", KINDS),
    "pasted.csv": table("\xa0{}\xa0,{}", KINDS, "file,label"),
    "images/metadata.jsonl": table('{{"file_name": "{}", "label": "{}"}}', KINDS),
    "labels.json": json.dumps(dict(zip(NAMES, KINDS, strict=True))),
}


@pytest.mark.parametrize("name", CLASSES)
def test_classes(make_source, name):
    builder = prepare(make_source({**PICTURES, name: CLASSES[name]}))
    assert [labels(builder)[path][1] for path in list(PICTURES)[:3]] == KINDS[:3]
    assert name in report(builder)["labels_from"]


def test_ids_take_their_names_from_a_class_list(make_source):
    files = {"list.txt": table("{} {}", [2, 0, 1] * 10), "classes.txt": "zebra\nant\nmole"}
    builder = prepare(make_source({**PICTURES, **files}))
    assert builder.info.features["label"].names == ["zebra", "ant", "mole"]
    assert labels(builder)["images/p0.jpg"][1] == "mole"


@pytest.mark.parametrize("both", ["sun sea", "sun|sea", '"sun, sea"', "\"['sun', 'sea']\""])
def test_tags_in_one_cell(make_source, both):
    single = ["\"['sun']\"", "\"['sea']\""] if "[" in both else ["sun", "sea"]
    rows = table("{},{}", [both, *single] * 10, "file,tags")
    builder = prepare(make_source({**PICTURES, "tags.csv": rows}))
    assert builder.info.features["labels"].names == ["sea", "sun"]
    found = examples(builder)
    assert [sorted(found[f"images/p{n}.jpg"]["labels"]) for n in range(3)] == [[0, 1], [1], [0]]


def test_captions_are_refused_though_they_hold_commas(make_source):
    captions = [f"a pet, hat {n % 5}, coat {n % 6}" for n in range(30)]
    rows = table('{{"file_name": "{}", "text": "{}"}}', captions)
    with pytest.raises(DatasetError, match=r"metadata\.jsonl seems to hold captions"):
        prepare(make_source({**PICTURES, "metadata.jsonl": rows}))


def test_tables_of_different_targets_ask_for_a_choice(make_source):
    files = {"breed.txt": table("{} {}", KINDS), "coat.txt": table("{} {}", ["dark", "pale"] * 15)}
    source = make_source({**PICTURES, **files})
    with pytest.raises(DatasetError, match="label_column='coat'"):
        prepare(source)
    assert prepare(source, label_column="coat").info.features["label"].names == ["dark", "pale"]


def test_a_few_grades_are_classes_unless_asked(make_source):
    source = make_source({**PICTURES, "a.csv": table("{},{}", [1, 2, 3] * 10, "file,score")})
    assert prepare(source).info.features["label"].names == ["1", "2", "3"]
    assert examples(prepare(source, task="regression"))["images/p2.jpg"]["target"] == [3]


@pytest.fixture
def scores(make_source):
    return prepare(make_source({**PICTURES, "a.csv": table("{},{}", SCORES, "file,score")}))


def test_numbers_reach_numpy_and_keras(scores):
    images, targets, files = to_numpy(scores, "train", with_filenames=True)
    right = [[SCORES[NAMES.index(file.split("/")[1])]] for file in files]
    assert targets.dtype == np.float32
    np.testing.assert_allclose(targets, right)
    np.testing.assert_allclose(next(iter(numpy_batches(scores, "train", shuffle=False)))[1], right)
    for cache in ("memory", "disk", False):
        batch = next(
            iter(keras_dataset(scores, "train", shuffle=False, cache=cache, normalize=None))
        )
        np.testing.assert_array_equal(batch[0], images)
        np.testing.assert_allclose(batch[1], right)
    model = keras.Sequential([keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    train = keras_dataset(scores, "train", augment=keras.layers.RandomFlip())
    losses = model.fit(train, epochs=3, verbose=0, shuffle=False).history["loss"]
    assert losses[-1] < losses[0]
    with pytest.raises(DatasetError, match="regression"):
        class_weights(scores)


def test_numbers_reach_the_report_the_grid_and_the_catalog(scores, command, tmp_path):
    found = report(scores)
    assert command("report", scores.data_path, "--html", tmp_path / "report.html") == 0
    assert (found["task"], found["class_names"], list(found["targets"])) == (
        "regression", [], ["score"],
    )  # fmt: skip
    assert "score" in (tmp_path / "report.html").read_text()
    assert command("inspect", scores.data_path, "-o", tmp_path / "grid.png") == 0
    publish(scores, name="scores", catalog=tmp_path / "catalog")
    entry = tfds.builder("scores", data_dir=tmp_path / "catalog")
    stored = sorted(example["target"][0] for example in examples(entry).values())
    np.testing.assert_allclose(stored, SCORES)


def test_several_numbers_and_an_unlabelled_test_split(make_source):
    rows = table("{},{}", [f"{score},{-score}" for score in SCORES], "file,yaw,pitch")
    files = dict.fromkeys([*(f"train/{name}" for name in NAMES), "test/q.jpg"])
    found = examples(prepare(make_source({**files, "train.csv": rows})))
    assert found["train/p4.jpg"]["target"].tolist() == [1.5, -1.5]
    assert np.isnan(found["test/q.jpg"]["target"]).all()
