import json
import random
import re
import shutil
import sys

import keras
import numpy as np
import pytest
import yaml
from PIL import Image

from tests.helpers import DUMMY, ROOT, SHARED, encoded, labels, needs_shared, picture, write
from tfds_catsdogs import DatasetError, prepare, report
from tfds_catsdogs.reporting.models import embedders, presets

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


def tinted(colour, seed):
    return Image.blend(
        picture(seed, (32, 32)), Image.new("RGB", (32, 32), COLOURS.get(colour, colour)), 0.6
    )


def by_colour(batch):
    """A small, deterministic embedding."""
    assert batch.dtype == np.float32 and batch.shape[1:] == (224, 224, 3) and batch.max() > 1
    return batch[:, 56::112, 56::112].reshape(len(batch), -1) - 128


@pytest.fixture
def colours(make_source):
    files = {f"{c}/{n}.png": encoded(tinted(c, (c, n)), "PNG") for c in COLOURS for n in range(20)}
    files["red/wrong.png"] = files["red/wrong again.png"] = encoded(tinted("blue", 99), "PNG")
    logo = Image.new("RGB", (32, 32), "white")
    logo.paste("black", (0, 0, 16, 32))
    return make_source({**files, "green/logo.png": encoded(logo, "PNG")})


def test_wrong_labels_and_outliers_are_suggested_and_never_applied(colours, tmp_path):
    found = report(colours, model=by_colour)
    doubts = {e["path"]: (e["label"], e["suggested"]) for e in found["likely_mislabelled"]}
    doubts.pop("green/logo.png", None)
    assert doubts == dict.fromkeys(["red/wrong.png", "red/wrong again.png"], ("red", "blue"))
    assert [entry["path"] for entry in found["outliers"]] == ["green/logo.png"]
    assert (
        json.dumps(found)
        and "red, but looks like blue" in found.save_html(tmp_path / "r.html").read_text()
    )
    text = found.draft_fixes(fixes := tmp_path / "f.yaml").read_text()
    assert not yaml.safe_load(text)["relabel"] and '# - "green/logo.png"' in text
    fixes.write_text(text.replace('# "red/wrong', '"red/wrong'))
    assert labels(prepare(colours, fixes=fixes))["red/wrong.png"][1] == "blue"


def test_classes_that_the_model_cannot_tell_apart_are_said_not_flagged(make_source):
    files = {f"{c}/{n}.png": encoded(tinted("red", (c, n)), "PNG") for c in "ab" for n in range(40)}
    found = report(make_source(files), model=by_colour)
    gaps = [gap for gap in found["not_checked"] if gap["check"] == "likely_mislabelled"]
    assert not found["likely_mislabelled"]
    assert gaps == [
        {"check": "likely_mislabelled", "reason": "the model cannot tell a from b", "ran": False}
    ]


def test_the_crops_of_boxes_keep_their_numbers_through_fixes(make_source, tmp_path):
    files = {"data.yaml": f"names: {list(COLOURS)}"}
    for n in range(12):
        image = Image.new("RGB", (96, 32))
        for place, colour in enumerate(COLOURS):
            image.paste(tinted(colour, (n, place)), (32 * place, 0))
        rows = [f"{0 if (n, c) == (3, 2) else c} {(c + 0.5) / 3} 0.5 0.33 1" for c in range(3)]
        files |= {
            f"train/images/{n}.png": encoded(image, "PNG"),
            f"train/labels/{n}.txt": "\n".join(rows),
        }
    source, name = make_source(files), "train/images/3.png"
    found = report(source, model=by_colour, fixes={"exclude": [f"{name}#object0"]})
    (doubt,) = found["likely_mislabelled"]
    assert (doubt["path"], doubt["object"], doubt["suggested"]) == (name, 2, "blue")
    assert f"{name}#object2" in found.save_html(tmp_path / "r.html").read_text()
    fixes = found.draft_fixes(tmp_path / "f.yaml")
    fixes.write_text(fixes.read_text().replace(f'# "{name}', f'"{name}'))
    assert not report(source, model=by_colour, fixes=fixes)["likely_mislabelled"]


def test_none_found_never_covers_a_check_that_did_not_run(pets, command, capsys, tmp_path):
    assert command("report", pets, "--html", tmp_path / "r.html") == 0
    printed = capsys.readouterr().out
    assert not re.search("None found.*(mislabelled|outliers)", printed)
    assert "Not checked: likely copies, likely mislabelled, outliers: it needs a model" in printed
    assert "cropped copies of 20 images with too little detail" in printed
    assert (
        "Not checked: likely copies, likely mislabelled, outliers"
        in (tmp_path / "r.html").read_text()
    )
    assert command("report", pets, "--fail-on", "outliers") == 2
    gaps = report(DUMMY / "roboflow/mask", model=by_colour)["not_checked"]
    assert {gap["check"] for gap in gaps if not gap["ran"]} == {"likely_mislabelled", "outliers"}


@pytest.mark.slow
def test_a_keras_model_embeds_each_picture_once(colours, tmp_path, command, monkeypatch):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Rescaling(1 / 128, -1), keras.layers.Conv2D(8, 3)]
    model, seen = keras.Sequential([keras.Input((16, 16, 3)), *layers]), []
    model.save(tmp_path / "m.keras")
    predict = model.predict_on_batch
    monkeypatch.setattr(model, "predict_on_batch", lambda x: seen.extend(x) or predict(x))
    # Two images of noise tell it from other models.
    assert report(colours, model=model)["likely_mislabelled"] and len(seen) == 62 + 2
    write(colours, {"red/new.png": encoded(tinted("red", 77), "PNG")})
    assert report(colours, model=model, split_seed=1)["likely_mislabelled"] and len(seen) == 63 + 4
    assert (
        command(
            "report", colours, "--model", tmp_path / "m.keras", "--fail-on", "likely_mislabelled"
        )
        == 1
    )


def test_mistakes_name_the_remedy(pets, monkeypatch, tmp_path):
    with pytest.raises(DatasetError, match="Choose from dinov2-small"):
        report(pets, model="dino")
    with pytest.raises(DatasetError, match="a row for each"):
        report(pets, model=lambda batch: batch[0, 0, 0])

    def unreachable(url):
        raise OSError("no route")

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", unreachable)
    with pytest.raises(DatasetError, match=r"no route.*give their folder"):
        report(pets, model="hf://nobody/nothing")
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    with pytest.raises(DatasetError, match=r"pip install '\.\[embeddings\]'"):
        report(pets, model="dinov2-small")


@pytest.fixture(scope="module")
def dinov2():
    """Outside the tests' own guard: the one download that they may make."""
    try:
        embedders.embedder_of("dinov2-small")
        return "dinov2-small"
    except DatasetError as error:
        pytest.skip(str(error))


@needs_shared
def test_the_real_model_on_real_photos(dinov2, tmp_path):
    source = shutil.copytree(SHARED / "photos", tmp_path / "s")
    flipped = set()
    for path in random.Random(0).sample(sorted(source.glob("*/*.jpg")), 10):
        flipped.add(name := f"{'cat' if path.parent.name == 'dog' else 'dog'}/flipped {path.name}")
        path.rename(source / name)
    pairs = shutil.copytree(SHARED / "photo-pairs", source / "unlabelled")
    shutil.copy(ROOT / "docs/report.png", source / "cat/page.png")
    found = report(source, model=dinov2)
    assert found["model_revision"].startswith("ed25f3a")
    flagged = {entry["path"] for entry in found["likely_mislabelled"]} - {"cat/page.png"}
    assert flipped <= flagged and len(flipped) / len(flagged) >= 0.85
    assert found["outliers"][0]["path"] == "cat/page.png" and len(found["outliers"]) < 5
    for kind, least, most in (("same", 0.95, 1), ("different", 0, 0)):
        firsts = [f"unlabelled/{kind}/{path.name}" for path in (pairs / kind).glob("*a.jpg")]
        groups = list(map(set, found["duplicates"] + found["related"] + found["likely_copies"]))
        joined = [any({name, name[:-5] + "b.jpg"} <= group for group in groups) for name in firsts]
        assert least <= np.mean(joined) <= most


@pytest.mark.parametrize(
    ("name", "content", "black_and_white"),
    [
        ("image_converter.json", {"config": {"scale": 2 / 255, "offset": -1}}, [-1, 1]),
        ("image_converter.json", {"config": {"scale": None, "offset": None}}, [0, 255]),
        ("preprocessor_config.json", {"image_mean": 0.5, "image_std": 0.25}, [-2, 2]),
        ("preprocessor_config.json", {"do_normalize": False}, [0, 1]),
        ("config.json", {"pretrained_cfg": {"mean": 0.5, "std": 0.5}}, [-1, 1]),
    ],
)
def test_a_model_is_fed_as_its_folder_says(tmp_path, name, content, black_and_white):
    (tmp_path / name).write_text(json.dumps(content))
    scale, offset = presets._scale_and_offset(tmp_path, is_dino=False)
    assert np.array([0, 255]) * scale + offset == pytest.approx(black_and_white)


def test_models_that_differ_in_a_constant_share_no_embeddings():
    def identity(factor):
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Lambda(lambda x: x * factor), keras.layers.Conv2D(2, 3)]
        return embedders.embedder_of(keras.Sequential([keras.Input((8, 8, 3)), *layers])).identity

    assert identity(1.0) == identity(1.0) != identity(0.5)


def test_a_common_roboflow_name_leaves_the_label_check_on(tmp_path):
    files = {
        f"{colour}/image_jpg.rf.{colour}{n}.png": encoded(tinted(colour, n), "PNG")
        for colour in ("red", "blue")
        for n in range(30)
    }
    files["red/image_jpg.rf.wrong.png"] = encoded(tinted("blue", 99), "PNG")
    found = report(write(tmp_path / "s", files), model=lambda batch: batch.mean(axis=(1, 2)) - 128)
    assert [(e["path"], e["is_weak"]) for e in found["likely_mislabelled"]] == [
        ("red/image_jpg.rf.wrong.png", False)
    ]
