"""A planted cue is named, and images without one give no finding."""

import pytest
from PIL import ImageEnhance, ImageOps

from tests.helpers import SHARED, encoded, needs_shared, picture, write
from tfds_catsdogs import report

CUES = {
    "corners": lambda image: ImageOps.expand(image.resize((24, 16)), 4, "#4080c0"),
    "brightness": lambda image: ImageEnhance.Brightness(image).enhance(0.5),
    "greyness": lambda image: image.convert("L"),
    "size": lambda image: image.resize((64, 48)),
    "aspect ratio": lambda image: image.resize((24, 32)),
    "file format": lambda image: image,
}


def source_with(tmp_path, cue, folders, marked):
    files = {}
    for folder in folders:
        for n in range(30):
            image, kind = picture(f"{folder}{n}"), "JPEG"
            if folder in marked:
                image, kind = CUES[cue](image), "PNG" if cue == "file format" else kind
            files[f"{folder}/{n}.{kind.lower()}"] = encoded(image, kind)
    return write(tmp_path / "s", files)


@pytest.mark.parametrize("cue", CUES)
def test_a_planted_cue_is_named(tmp_path, cue):
    found = report(source_with(tmp_path, cue, "ab", "b"), image_size=(16, 16))
    (entry,) = (entry for entry in found["shortcuts"] if entry["cue"] == cue)
    assert entry["tells"] == "class" and entry["accuracy"] > 0.9 and entry["chance"] == 0.5
    assert {name: {path[0] for path in paths} for name, paths in entry["examples"].items()} == {
        "a": {"a"},
        "b": {"b"},
    }
    assert f"The {cue} alone" in found.save_html(tmp_path / "r.html").read_text("utf-8")


def test_one_class_among_many_is_named(tmp_path):
    (entry,) = report(source_with(tmp_path, "file format", "abcdef", "e"))["shortcuts"]
    assert entry["among"] == ["e", "the rest"] and entry["typical"] == {
        "e": "png",
        "the rest": "jpg",
    }


def test_a_split_that_differs_is_named(tmp_path):
    folders = ["train/a", "train/b", "test/a", "test/b"]
    (entry,) = report(source_with(tmp_path, "size", folders, folders[2:]))["shortcuts"]
    assert (entry["tells"], entry["typical"]) == ("split", {"train": "32x24", "test": "64x48"})


def test_copies_do_not_vouch_for_each_other(tmp_path):
    files = {
        f"{'ab'[n % 2]}/{n}-{quality}.jpg": encoded(picture(n, (40 + n, 60)), quality=quality)
        for n in range(24)
        for quality in range(80, 90)
    }
    assert report(write(tmp_path / "s", files))["shortcuts"] == []


@needs_shared
def test_cats_and_dogs_give_no_finding():
    found = report(SHARED / "photos")
    assert (found["shortcuts"], found["suggested_group_by"], found["common_flaws"]) == (
        [],
        None,
        [],
    )


def test_a_flaw_of_a_whole_class_is_one_note(tmp_path, command):
    def dark(n):
        return encoded(ImageEnhance.Brightness(picture(n)).enhance(0.15))

    files = {f"deep/{n}.jpg": dark(n) for n in range(14)} | {"reef/night.jpg": dark(99)}
    files |= {f"reef/{n}.jpg": encoded(picture(50 + n)) for n in range(14)}
    found = report(write(tmp_path / "s", files))
    (tmp_path / "s/reef/night.jpg").unlink()
    assert command("report", tmp_path / "s", "--fail-on", "dark") == 1
    (note,) = found["common_flaws"]
    assert found["dark"] == ["reef/night.jpg"]
    assert (note["flaw"], note["classes"], len(note["paths"]), note["of"]) == (
        "dark",
        ["deep"],
        14,
        14,
    )
