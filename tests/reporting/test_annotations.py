"""Planted slips are named so that a fix addresses them, and the draft ends leaks gently."""

import re

import numpy as np
import pytest
import yaml
from PIL import Image

from tests.duplicates.searching import scene
from tests.duplicates.test_close_look import exposure
from tests.helpers import encoded, names_by_split, picture, write
from tfds_catsdogs import prepare, report

pytestmark = pytest.mark.filterwarnings("ignore::tfds_catsdogs.LeakWarning")


def test_odd_boxes_are_named_and_the_drafts_lines_remove_them(tmp_path):
    files = {"data.yaml": "names: [cat, dog]"}
    for n in range(30):
        files[f"images/{n}.jpg"] = encoded(picture(n, (200, 200)))
        files[f"labels/{n}.txt"] = f"0 .3 .3 {0.1 + n / 1000} .1\n"
    files["labels/1.txt"] += "0 .7 .7 .01 .1\n"
    files["labels/2.txt"] += "1 .7 .7 .2 .2\n1 .3 .301 .102 .1\n"
    files["labels/3.txt"] += "0 .5 .5 .9 .9\n"
    files["labels/4.txt"] += "0 .5 .8 .3 .03\n"
    source = write(tmp_path / "s", files)
    found = report(source, fixes={"exclude": ["images/2.jpg#object1"]})
    assert [
        (e["path"], e["object"], e["problem"], e.get("other")) for e in found["odd_annotations"]
    ] == [
        ("images/2.jpg", 2, "coincides", 0),
        ("images/3.jpg", 1, "out of line", None),
        ("images/4.jpg", 1, "out of line", None),
        ("images/1.jpg", 1, "tiny", None),
    ]
    path = found.draft_fixes(tmp_path / "fixes.yaml")
    path.write_text(re.sub(r"(?m)^  # - ", "  - ", path.read_text()))
    mended = report(source, fixes=path)
    assert not mended["odd_annotations"] and mended["boxes"]["count"] == 30


def test_an_empty_mask_is_named(tmp_path):
    files = {}
    for n in range(6):
        mask = np.zeros((24, 32), np.uint8)
        mask[:10] = n != 4
        files[f"images/{n}.jpg"] = encoded(picture(n))
        files[f"masks/{n}.png"] = encoded(Image.fromarray(mask), "PNG")
    (entry,) = report(write(tmp_path / "s", files))["odd_annotations"]
    assert (entry["path"], entry["problem"]) == ("images/4.jpg", "empty mask")


def test_the_draft_regroups_a_split_that_the_build_made(tmp_path):
    names = {f"a/{(s * 3 + n) * 17 % 61}.jpg": (s, n) for s in range(10) for n in range(3)}
    source = write(tmp_path / "s", {name: encoded(exposure(*one)) for name, one in names.items()})
    found = report(source)
    path = found.draft_fixes(tmp_path / "fixes.yaml")
    assert found["related_leaks"] and not yaml.safe_load(path.read_text())["exclude"]
    splits = names_by_split(prepare(source, fixes=path))
    train, test = ({names[name][0] for name in splits[s]} for s in ("train", "test"))
    assert not train & test and (len(splits["train"]), len(splits["test"])) == (24, 6)


def test_the_draft_takes_only_copies_and_their_twins_from_an_owners_train_split(tmp_path):
    images = {
        "test/a/1.jpg": scene(1),
        "test/a/dim.jpg": exposure(2, 0),
        "train/a/bright.jpg": exposure(2, 2),
        "train/a/shot_jpg.rf.1a.jpg": scene(1).resize((200, 150)),
        "train/a/shot_jpg.rf.2b.jpg": scene(3),
        "train/a/own_jpg.rf.3c.jpg": scene(4),
        "train/a/own_jpg.rf.4d.jpg": scene(4).rotate(10),
    }
    found = report(write(tmp_path / "s", {name: encoded(i) for name, i in images.items()}))
    assert "own_jpg" not in str([found["duplicates"], found["related"]])
    text = found.draft_fixes(tmp_path / "fixes.yaml").read_text()
    assert yaml.safe_load(text)["exclude"] == [name for name in images if "shot" in name]
    assert '# - "train/a/bright.jpg"' in text and '- "test/' not in text


def exposures(folder, seeds, split_of=lambda shot: ""):
    names = {
        f"{split_of(n)}a/{(s * 3 + n) * 17 % 97}{'xyz'[n]}.jpg": (s, n)
        for s in seeds
        for n in range(3)
    }
    return write(folder, {name: encoded(exposure(*one)) for name, one in names.items()})


def test_the_draft_moves_no_image_that_an_owner_or_a_fix_has_placed(tmp_path):
    loose = exposures(tmp_path / "loose", range(6))
    found = report(loose, fixes={"move": {"a/*x.jpg": "test"}})
    moves = yaml.safe_load(found.draft_fixes(tmp_path / "1.yaml").read_text())["move"]
    assert len(moves) > 1 and set(moves.values()) == {"test"}

    owned = exposures(tmp_path / "owned", range(6, 9), lambda shot: "train/" if shot else "test/")
    found = report([loose, owned])
    assert found["related_leaks"]
    assert not yaml.safe_load(found.draft_fixes(tmp_path / "2.yaml").read_text())["move"]
