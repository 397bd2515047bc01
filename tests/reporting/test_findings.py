import json
import re
import shutil

import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from tests.helpers import (
    DUMMY,
    SHARED,
    encoded,
    listed,
    needs_shared,
    notes,
    textured,
    write,
)
from tfds_catsdogs import prepare, report

SIZE = (96, 128)


@pytest.fixture
def flawed(tmp_path):
    files = {
        f"{split}/{name}/{n}.jpg": textured(n)
        for n, (split, name) in enumerate(
            [("train", "cat")] * 9 + [("train", "dog"), ("test", "cat"), ("test", "cat")]
        )
    }
    files |= {
        "train/cat/exact.jpg": textured(0),
        "test/cat/leak.jpg": ImageOps.mirror(textured(1)).resize((64, 48)),
        "train/dog/conflict.jpg": ImageEnhance.Brightness(textured(2)).enhance(1.2),
        "train/cat/blank.jpg": Image.new("RGB", SIZE, "grey"),
        "train/cat/other blank.jpg": Image.new("RGB", SIZE, "white"),
        "train/cat/dark.jpg": ImageEnhance.Brightness(textured(20)).enhance(0.12),
        "train/cat/blurred.jpg": textured(21).filter(ImageFilter.GaussianBlur(4)),
        "train/cat/strip.jpg": textured(22).resize((200, 20)),
    }
    return write(
        tmp_path / "s",
        {name: encoded(image) for name, image in files.items()} | {"train/cat/bad.jpg": b""},
    )


def test_findings(flawed):
    found = json.loads(json.dumps(report(flawed)))
    exact, leak = (
        ["train/cat/0.jpg", "train/cat/exact.jpg"],
        ["test/cat/leak.jpg", "train/cat/1.jpg"],
    )
    conflict = ["train/cat/2.jpg", "train/dog/conflict.jpg"]
    expected = {
        "duplicates": [leak, exact, conflict],
        "exact_duplicates": [exact],
        "leaks": [leak],
        "label_conflicts": [conflict],
        "blank": ["train/cat/blank.jpg", "train/cat/other blank.jpg"],
        "dark": ["train/cat/dark.jpg"],
        "blurred": ["train/cat/blurred.jpg"],
        "odd_sizes": ["train/cat/strip.jpg"],
        "missing_classes": [{"split": "test", "class": "dog"}],
        "imbalance": {"ratio": 9, "largest": "cat", "smallest": "dog"},
        "skipped": [{"path": "train/cat/bad.jpg", "reason": "the file is empty"}],
    }
    assert {key: found[key] for key in expected} == expected


def test_drop_takes_leaks_from_train_and_settles_no_conflict(flawed):
    builder = prepare(flawed, duplicates="drop")
    assert set(listed(builder, "skipped")) == {
        "train/cat/1.jpg",
        "train/cat/exact.jpg",
        "train/cat/bad.jpg",
    }
    assert "Label conflict" in notes(builder)
    found = report(builder)
    assert (found["leaks"], len(found["label_conflicts"])) == ([], 1)


def test_group_keeps_near_copies_on_one_side(tmp_path):
    files = {
        f"{'ab'[n % 2]}/{n}-{turn}.jpg": encoded(textured(n).rotate(turn, expand=True))
        for n in range(20)
        for turn in (0, 90)
    }
    source = write(tmp_path / "s", files)
    assert report(source)["leaks"]
    grouped = report(source, duplicates="group")
    assert (
        grouped["leaks"],
        len(grouped["duplicates"]),
        grouped["splits"]["test"]["examples"],
    ) == ([], 20, 8)


CHANGES = {
    "half size": lambda image: image.resize((image.width // 2, image.height // 2)),
    "stretched to 128": lambda image: image.resize((128, 128)),
    "quality 25": lambda image: image,
    "brightened 1.2": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "brightened 1.5": lambda image: ImageEnhance.Brightness(image).enhance(1.5),
    "darkened 0.6": lambda image: ImageEnhance.Brightness(image).enhance(0.6),
    "mirrored": ImageOps.mirror,
    "turned 90": lambda image: image.rotate(90, expand=True),
    "turned 180": lambda image: image.rotate(180),
    "turned 270, small, bright": lambda image: ImageEnhance.Brightness(
        image.rotate(270, expand=True).reduce(3)
    ).enhance(1.25),
}


def plant(photos, folder, shift):
    """Copies each photo once, changed. Returns the change of each copy."""
    (folder / "all").mkdir(parents=True)
    changes = {}
    for number, path in enumerate(photos):
        name = list(CHANGES)[(number + shift) % len(CHANGES)]
        shutil.copyfile(path, folder / "all" / f"{number}-original.jpg")
        copy = CHANGES[name](Image.open(path).convert("RGB"))
        copy.save(folder / "all" / f"{number}-copy.jpg", quality=25 if "quality" in name else 85)
        changes[str(number)] = name
    return changes


@needs_shared
def test_planted_copies_of_real_photos(tmp_path):
    changes = plant(sorted(SHARED.glob("photos/*/*.jpg")), tmp_path / "s", 0)
    groups = [
        {re.search(r"\d+", name)[0] for name in group}
        for group in report(tmp_path / "s", labels="folders")["duplicates"]
    ]
    assert sum(len(group) == 1 for group in groups) >= 0.98 * len(changes)
    assert all(len(group) == 1 for group in groups)


def test_one_scene_with_other_objects_is_no_copy(tmp_path):
    files = {}
    for n in range(3):
        ImageDraw.Draw(image := textured(1)).circle((20 + 40 * n, 80), 5, "black")
        files[f"a/{n}.jpg"] = encoded(image)
    assert report(write(tmp_path / "s", files))["duplicates"] == []


def test_a_shared_roboflow_name_is_only_a_hint(tmp_path):
    files = {
        "train/a/x_jpg.rf.1.jpg": textured(1),
        "test/a/x_jpg.rf.2.jpg": textured(2),
        "train/a/y_jpg.rf.3.jpg": textured(3),
        "test/a/y_jpg.rf.4.jpg": textured(3).rotate(1.5),
    }
    found = report(write(tmp_path / "s", {name: encoded(image) for name, image in files.items()}))
    assert found["leaks"] == [["test/a/y_jpg.rf.4.jpg", "train/a/y_jpg.rf.3.jpg"]]
    assert found["shared_names"] == [["test/a/x_jpg.rf.2.jpg", "train/a/x_jpg.rf.1.jpg"]]


def test_box_statistics():
    boxes = report(DUMMY / "roboflow" / "coco")["boxes"]
    assert (boxes["count"], boxes["images_without_objects"], boxes["per_image"]["max"]) == (6, 1, 2)
    assert boxes["relative_area"]["max"] == 48 * 48 / (96 * 64)


def test_fail_on(command, flawed, pets, capsys):
    assert command("report", flawed, "--fail-on", "leaks", "--json") == 1
    assert len(json.loads(capsys.readouterr().out)["leaks"]) == 1
    assert command("report", pets, "--fail-on", "leaks,label-conflicts") == 0
    assert command("report", pets, "--fail-on", "leeks") == 2


def test_names_stay_text(command, tmp_path, capsys):
    evil = "<img src=x onerror=alert(1)>\x1b[31m"
    source = write(
        tmp_path / "s",
        {
            f"{evil}/{evil}.jpg": encoded(textured(1)),
            "b/1.jpg": encoded(textured(1)),
            f"b/{evil}.png": b"",
        },
    )
    assert command("report", source, "--html", tmp_path / "r.html") == command("build", source) == 0
    page = (tmp_path / "r.html").read_text()
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert "\x1b" not in "".join(capsys.readouterr()) + page
