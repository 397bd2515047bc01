import json
import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tfds_catsdogs as cd
from tests.adapter import painted
from tests.helpers import DUMMY, encoded, labels, textured, write, write_classes
from tests.scoring.oracles import constant, padded_detector

pytestmark = pytest.mark.filterwarnings("ignore::tfds_catsdogs.LeakWarning")


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    """Its first three test cats are a copy, a near copy and a twin of training images."""
    root = tmp_path_factory.mktemp("leaky")
    files = {
        f"{split}/{name}/{n}.jpg": encoded(textured(100 * a + 10 * b + n), quality=95)
        for a, split in enumerate(("train", "test"))
        for b, name in enumerate(("cat", "dog"))
        for n in range(4)
    }
    files["test/cat/0.jpg"] = files["train/cat/0.jpg"]
    files["test/cat/1.jpg"] = encoded(textured(1).resize((112, 84)), quality=70)
    files["test/cat/x_jpg.rf.02.jpg"] = files.pop("test/cat/2.jpg")
    files["train/cat/x_jpg.rf.01.jpg"] = files.pop("train/cat/2.jpg")
    return cd.prepare(write(root / "pets", files), data_dir=root / "data")


def test_without_leaks(leaky, tmp_path):
    test = cd.numpy_batches(leaky, "test", image_size=(8, 8))
    scores = cd.evaluate(test, constant(0.95, 0.05))
    clean = scores["without_leaks"]
    assert clean["leaked"] == {
        "test/cat/0.jpg": "train/cat/0.jpg",
        "test/cat/1.jpg": "train/cat/1.jpg",
        "test/cat/x_jpg.rf.02.jpg": "train/cat/x_jpg.rf.01.jpg",
    }
    assert (clean["accuracy"], clean["images"], clean["confusion"]) == (0.2, 5, [[1, 0], [4, 0]])
    headline = "accuracy 50.0%; 20.0% without the 3 leaked images"
    assert repr(scores).startswith(headline)
    page = scores.save_html(tmp_path / "scores.html").read_text()
    assert headline in page and page.count("dog; predicted cat (95%)</b>") == 4
    assert type(copy := pickle.loads(pickle.dumps(scores))) is dict and copy == scores


def test_leaks_are_of_what_was_trained_on(leaky, tmp_path):
    other = write(
        tmp_path / "other", {"train/cat/a.jpg": None, "train/dog/b.jpg": encoded(textured(110))}
    )
    train = cd.numpy_batches(other, image_size=(8, 8))
    scores = cd.evaluate(leaky, constant(1, 0), like=train)
    assert scores["without_leaks"]["leaked"] == {"test/dog/0.jpg": "train/dog/b.jpg"}
    with pytest.warns(cd.LeakWarning, match="also served for training"):
        own = cd.evaluate(train, constant(1, 0))
    assert own["without_leaks"]["accuracy"] is None and "every image is leaked" in repr(own)


def test_a_fold_and_a_stated_group(pets):
    builder = cd.prepare(pets, folds=2)
    fold = cd.numpy_batches(builder, cd.folds(builder)[0][1])
    assert cd.evaluate(fold, constant(1, 0))["without_leaks"]["leaked"] == {}
    assert cd.evaluate(builder, cd.predict(constant(1, 0), fold))["split"] == "train[0:8]"
    places = [("train", 1), ("test", 1), ("test", 2), ("test", 2)]
    rows = [
        {"file": f"cat/{n}.jpg", "label": "ab"[n % 2], "split": split, "group": group}
        for n, (split, group) in enumerate(places)
    ]
    scores = cd.evaluate(cd.prepare(pets, labels=rows), ["a"] * 3)
    assert (scores["without_leaks"]["leaked"], scores["groups"]) == ({"cat/1.jpg": "cat/0.jpg"}, 2)


def test_classes_are_matched_by_name(tmp_path):
    train = cd.numpy_batches(write_classes(tmp_path / "a", {"Bird": 2, "Cat": 2, "Dog": 2}), "all")
    other = cd.prepare(
        write(tmp_path / "b", ["test/cat/7.jpg", "test/dog/8.jpg", "test/fox/9.jpg"])
    )
    with pytest.warns(UserWarning, match="does not know the class 'fox'"):
        scores = cd.evaluate(other, constant(0, 1, 0), like=train)
    assert scores["confusion_labels"] == ["cat", "dog", "fox", "Bird"]
    assert [row[0] for row in scores["confusion"]] == [1, 1, 1, 0]
    with pytest.raises(cd.DatasetError, match="No predicted class"):
        cd.evaluate(other, ["x", "y", "z"])


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("file,label", "{file},{guess}"),
        ("", "C:\\export\\{file},{guess}"),
        ("\ufeffImage;Label;Predicted;Confidence", "{file};{true};{upper};0,75"),
        (",y_true,y_pred,path", "0,{true},{id}.0,/content/{file}"),
        ("id,prob_dog,prob_cat", "{file},{dog},{cat}"),
        ("filename\tprediction", "{file}\t{dog}"),
        ("file,prob_cat", "{file},{cat}"),
        ("file,0,1", "{file},{cat},{dog}"),
        ("file,cat,dog,cat_pred,dog_pred", "{file},1,0,{cat},{dog}"),
        ("file,pred_idx,pred_label", "{file},{id},{guess}"),
        ("file,label,output", "{file},{true},{logit}"),
        ("file,label,probability", "{file},{guess},{dog}"),
    ],
)
def test_tables(leaky, tmp_path, header, line):
    lines = [header]
    for file, (split, true) in labels(leaky).items():
        guess = "dog" if file.endswith("0.jpg") else true
        dog = 0.8 if guess == "dog" else 0.2
        cells = {"guess": guess, "upper": guess.upper(), "id": round(dog), "cat": 1 - dog}
        cells["logit"] = 0.3 if guess == "dog" else -2.5
        lines += [line.format(file=file, true=true, dog=dog, **cells)] * (split == "test")
    (path := tmp_path / "p.csv").write_text("\r\n".join(lines), "utf-8")
    assert cd.evaluate(leaky, path, find_leaks=False)["confusion"] == [[3, 1], [0, 4]]
    if header and ";" not in header:
        frame = pd.read_csv(path, sep=None, engine="python")
        assert cd.evaluate(leaky, frame, find_leaks=False)["confusion"] == [[3, 1], [0, 4]]


def test_names_that_an_export_repeats_in_each_split(tmp_path):
    splits = ("train", "validation", "test")
    source = write(
        tmp_path / "s", [f"{s}/{c}/{n}.png" for s in splits for c in "ab" for n in range(2)]
    )
    table = pd.read_csv(cd.export(source, tmp_path / "csv", format="csv") / "labels.csv")
    rows = [
        {"file": f"csv/{file}", "label": label}
        for file, label in table[["filename", "label"]].values
    ]
    for split in splits[1:]:
        own = [row for row in rows if f"/{split}/" in row["file"]]
        for scores in (cd.evaluate(source, own), cd.evaluate(source, rows, split)):
            assert (scores["split"], scores["accuracy"]) == (split, 1)
    with pytest.raises(cd.DatasetError, match="Say which split"):
        cd.evaluate(source, [{**row, "file": row["file"].rpartition("/")[2]} for row in own])


def test_doubtful_predictions_are_refused_or_count_as_wrong(leaky, tmp_path):
    rows = [
        {"file": name, "label": true} for name, (s, true) in labels(leaky).items() if s == "test"
    ]
    assert cd.evaluate(leaky, pd.DataFrame(rows))["accuracy"] == 1
    assert cd.evaluate(leaky, {row["file"]: row["label"] for row in rows})["accuracy"] == 1
    with pytest.warns(UserWarning, match="No prediction was given for 2 images"):
        assert cd.evaluate(leaky, rows[2:])["accuracy"] == 0.75
    (unclear := tmp_path / "p.csv").write_text("file,mine,theirs\ntest/cat/0.jpg,cat,dog\n")
    for data, predictions, message in [
        (leaky, rows + rows[:1], "Several predictions"),
        (leaky, [{"file": "nowhere.jpg", "label": "cat"}], "No predicted file"),
        (leaky, unclear, "not clear which column"),
        (leaky, pd.DataFrame(rows).assign(probability=[0.1, 0.9] * 4), "seems to hold the true"),
        (leaky, pd.DataFrame(rows).assign(cat=1, dog=0, cat_b=0, dog_b=1), "not clear whether"),
        (leaky, (np.zeros((8, 2)),) * 8, "8 outputs"),
        (leaky, np.zeros((7, 2)), "the 7 predictions are for"),
        (
            cd.numpy_batches(leaky, image_size=(8, 8), shuffle=True),
            np.zeros((8, 2)),
            "shuffle=False",
        ),
    ]:
        with pytest.raises(cd.DatasetError, match=message):
            cd.evaluate(data, predictions)


def test_a_model_that_was_trained_on_an_export(command, tmp_path, capsys):
    source = painted.objects(tmp_path / "scenes")
    options = [
        "--task",
        "detection",
        "--image-size",
        "32",
        "--resplit",
        "--splits",
        "train=.5,test=.5",
    ]
    assert command("export", source, "-o", tmp_path / "coco", "--format", "coco", *options) == 0
    document = json.loads((path := tmp_path / "coco/test/_annotations.coco.json").read_text())
    results = [{**one, "score": 0.9} for one in document["annotations"]]
    (saved := tmp_path / "results.json").write_text(json.dumps(results))
    assert command("evaluate", source, saved, *options) == 2
    assert "--annotations" in capsys.readouterr().err
    page, data = tmp_path / "page.html", tmp_path / "scores.json"
    outputs = ["--html", page, "--json", data, "--annotations", path]
    assert command("evaluate", source, saved, *outputs, *options) == 0
    assert capsys.readouterr().out.startswith("mAP 100.0%") and "mAP 100.0%" in page.read_text()
    assert json.loads(data.read_text())["split"] == "test"
    # As Ultralytics writes them.
    names = {one["id"]: one["file_name"] for one in document["images"]}
    saved.write_text(
        json.dumps([{**one, "image_id": int(names[one["image_id"]][:-4])} for one in results])
    )
    assert command("evaluate", source, saved, *outputs, *options) == 0
    assert json.loads(data.read_text())["map"] == pytest.approx(1)
    saved.write_text(json.dumps([{**one, "file_name": names[one["image_id"]]} for one in results]))
    assert command("evaluate", source, saved, *outputs[:4], *options) == 0
    assert json.loads(data.read_text())["map"] == pytest.approx(1)


def test_a_table_of_boxes_and_one_of_masks(tmp_path):
    table = tmp_path / "p.csv"
    table.write_text(
        "filename,class,xmin,ymin,xmax,ymax,score\ntwo_dogs_jpg.rf.05.jpg,dog,6,4,36,36,.8\n"
    )
    scores = cd.evaluate(DUMMY / "roboflow/coco", table)
    assert (scores["split"], scores["precision"], scores["recall"]) == ("test", 1, 0.5)
    root = painted.masks(tmp_path / "masks", [(24, 36)], names=("background", "crack"), used=(0, 1))
    Image.fromarray(np.asarray(Image.open(root / "test/0_mask.png")) * 255).save(tmp_path / "m.png")
    table.write_text("file,mask\ntest/0.png,m.png\n")
    assert cd.evaluate(root, table)["mean_iou"] == 1


def test_confident_mistakes_become_comments(pets, tmp_path):
    (fixes := tmp_path / "fixes.yaml").write_text(mine := "relabel:\n    cat/0.jpg: dog  # mine")
    builder = cd.prepare(pets, fixes=fixes)
    scores = cd.evaluate(cd.numpy_batches(builder, "test"), constant(0.95, 0.05))
    text = scores.draft_fixes(fixes, min_score=0.99).read_text()
    assert text == mine
    text = scores.draft_fixes(fixes).read_text()
    assert text.startswith(mine) and scores.draft_fixes(fixes).read_text() == text
    assert labels(cd.prepare(pets, fixes=fixes)) == labels(builder)
    fixes.write_text(text.replace('  # "', '  "'))
    now = labels(cd.prepare(pets, fixes=fixes))
    assert {now[one["file"]][1] for one in scores["mistakes"]} == {"cat"}
    with pytest.raises(cd.DatasetError):
        scores.draft_fixes(write(tmp_path, {"notes.txt": "Dear diary"}) / "notes.txt")


def test_names_stay_text_on_the_page(tmp_path):
    source = write_classes(tmp_path / "odd", {"<b>": 5, "猫": 5})
    scores = cd.evaluate(cd.numpy_batches(source, "test"), constant(0, 1))
    page = scores.save_html(tmp_path / "page.html").read_text("utf-8")
    assert "&lt;b&gt;; predicted 猫" in page and "<b><b>" not in page and "<td><b>" not in page


def test_a_page_of_objects(tmp_path):
    test = cd.numpy_batches(painted.objects(tmp_path / "scenes"), "all", task="detection")

    def mistaken(images):
        found = padded_detector(images)
        return {**found, "labels": np.where(found["labels"] == 2, 0, found["labels"])}

    scores = cd.evaluate(test, mistaken, find_leaks=False)
    assert {one["summary"] for one in scores["mistakes"]} == {"predicted: 1 missed, 1 extra"}
    assert scores._repr_html_().count("data:image/jpeg") == 2 * len(scores["mistakes"])
    assert "a model finds" in scores.draft_fixes(tmp_path / "fixes.yaml").read_text()
