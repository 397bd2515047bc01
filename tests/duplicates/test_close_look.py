"""Only a proven copy may be deleted. What merely looks the same is related."""

import numpy as np
import pytest
import yaml
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from tests.duplicates.searching import grouped, scene
from tests.helpers import SHARED, encoded, listed, names_by_split, needs_shared, write
from tfds_catsdogs import LeakWarning, prepare, report


def part(seed):
    """Manufactured: the strong edges are the same, and the faint grain is its own."""
    image = Image.new("L", (300, 300), 170)
    pen = ImageDraw.Draw(image)
    for y in (50, 150, 250):
        for x in range(10, 300, 48):
            pen.rectangle((x, y - 4, x + 30, y + 4), 30)
    grain = Image.fromarray(np.random.default_rng(seed).normal(0, 4, (50, 50)).astype("f"))
    grain = np.asarray(grain.resize(image.size, Image.Resampling.BICUBIC))
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


def receipt(seed):
    image, font = Image.new("L", (420, 640), 250), ImageFont.load_default(17)
    pen, chance = ImageDraw.Draw(image), np.random.default_rng(seed)
    pen.rectangle((40, 20, 380, 70), 40)
    for row, item in enumerate(["BREAD", "MILK 1L", "EGGS", "APPLES", "TEA", "RICE", "TOTAL"] * 2):
        pen.text((40, 100 + 36 * row), f"{item} ...........", 0, font)
        pen.text((320, 100 + 36 * row), f"{chance.uniform(10, 99):.2f}", 0, font)
    return image


def exposure(seed, shot):
    frame = scene(seed, (340, 260)).crop((3 * shot, 2 * shot, 320 + 3 * shot, 240 + 2 * shot))
    return ImageEnhance.Brightness(frame).enhance(0.6 * 1.25**shot)


@pytest.mark.parametrize("make", [part, receipt])
def test_things_from_one_mould_are_no_copies_but_their_copies_are(make):
    images = list(map(make, range(8)))
    assert grouped([*images, encoded(images[3], quality=70)]) == [[3, 8]]


def ball(seed):
    image = scene(0, (960, 720)).copy()
    ImageDraw.Draw(image).circle((100 + seed * 97, 650 - seed * 71), 8, "white")
    return image


def meter(seed):
    image = scene(0, (800, 600)).copy()
    ImageDraw.Draw(image).rectangle((280, 260, 520, 330), "black")
    ImageDraw.Draw(image).text((300, 265), f"{seed * 7919:05}", "white", ImageFont.load_default(56))
    return image


def form(seed):
    image = Image.new("L", (1240, 1754), 255)
    pen = ImageDraw.Draw(image)
    for top in range(200, 1500, 130):
        pen.rectangle((90, top, 1150, top + 100), outline=0, width=3)
        pen.text((105, top + 10), f"Field {top}, in capitals", 0, ImageFont.load_default(26))
    pen.text((620, 380), f"{(seed + 1) * 987654321}", 0, ImageFont.load_default(20))
    return image


@pytest.mark.parametrize("make", [ball, meter, form])
def test_one_small_change_in_a_fixed_frame_makes_another_image(make):
    assert not grouped(list(map(make, range(8))))
    assert grouped([make(1), encoded(make(1), quality=60)]) == [[0, 1]]


@needs_shared
@pytest.mark.parametrize("export", ["coco-chess", "tfrecord-chess"])
def test_real_chessboards_with_other_pieces_are_no_copies(export):
    found = report(SHARED / "roboflow" / export)
    assert (found["duplicates"], found["label_conflicts"]) == ([], [])


def test_exposures_are_related():
    images = [exposure(seed, shot) for seed in range(4) for shot in range(3)]
    assert not grouped(images)
    assert grouped(images, "scene") == [[n, n + 1, n + 2] for n in range(0, 12, 3)]


def test_other_annotations_outweigh_all_but_exactness():
    marked = scene(1).crop((0, 30, 280, 240))
    ImageDraw.Draw(marked).circle((250, 190), 2, "white")
    images = [scene(1), marked, scene(2), scene(2).resize((240, 180))]
    assert grouped(images, annotations=["a"] * 4) == [[0, 1], [2, 3]]
    assert grouped(images, annotations=list("abab")) == [[2, 3]]
    assert grouped(images, "scene", list("abab")) == [[0, 1]]


@pytest.mark.parametrize("mode", ["group", "drop", "drop_leaks"])
def test_related_images_stay_together_and_none_is_deleted(tmp_path, mode):
    files = {
        f"a/{chr(97 + 3 * s + n)}.jpg": encoded(exposure(s, n)) for s in range(8) for n in range(3)
    }
    builder = prepare(write(tmp_path / "s", files), duplicates=mode)
    assert not listed(builder, "skipped") and len(builder.info.splits) == 2
    splits = {name: split for split, named in names_by_split(builder).items() for name in named}
    names = list(files)
    assert all(len({splits[name] for name in names[n : n + 3]}) == 1 for n in range(0, 24, 3))


@pytest.mark.filterwarnings("ignore::tfds_catsdogs.LeakWarning")
@pytest.mark.parametrize(
    "options", [{}, {"image_size": (120, 160)}], ids=["as they are", "resized"]
)
@pytest.mark.parametrize("mode", ["drop", "drop_leaks"])
def test_exactly_the_planted_leaks_leave_an_owners_train_split(tmp_path, mode, options):
    images = {f"{'test' if n < 4 else 'train'}/a/{n}.jpg": scene(n) for n in range(10)}
    planted = {
        "train/a/small.jpg": scene(0).resize((200, 150)),
        "train/a/tilted.jpg": scene(1).rotate(20, Image.Resampling.BILINEAR),
        "train/a/shot_jpg.rf.1a.jpg": scene(2).crop((20, 10, 300, 220)),
        "train/a/shot_jpg.rf.2b.jpg": scene(20),  # Augmented past recognition.
    }
    related = {"test/a/dim.jpg": exposure(30, 0), "train/a/bright.jpg": exposure(30, 2)}
    files = {name: encoded(image) for name, image in (images | planted | related).items()}
    builder = prepare(write(tmp_path / "s", files), duplicates=mode, **options)
    assert set(listed(builder, "skipped")) == set(planted)
    found = report(builder)
    assert found["related_leaks"] == [list(related)]
    assert found["leaked"] == {"test": {"copies": 0, "relatives": 1}}


def test_relatives_do_not_crowd_out_a_crop():
    shots = [exposure(seed, shot) for seed in range(3) for shot in range(4)]
    crops = [image.crop((40, 30, 280, 210)) for image in shots]
    scenes = grouped(shots + crops, "scene")
    assert scenes == [[*range(n, n + 4), *range(n + 12, n + 16)] for n in (0, 4, 8)]


@pytest.mark.filterwarnings("ignore::tfds_catsdogs.LeakWarning")
def test_a_shared_name_proves_no_copy(tmp_path):
    files = {f"{'train' if n else 'test'}/a/img_jpg.rf.{n}.jpg": encoded(part(n)) for n in range(5)}
    assert not listed(prepare(write(tmp_path / "s", files), duplicates="drop_leaks"), "skipped")


def test_a_dataset_that_looks_alike_throughout_is_still_split(tmp_path):
    source = write(tmp_path / "s", {f"a/{n}.jpg": encoded(part(n)) for n in range(20)})
    with pytest.warns(LeakWarning, match="Most of the images look alike"):
        found = report(source, duplicates="group", folds=2)
    assert found["splits"]["test"]["examples"] == 4
    assert not yaml.safe_load(report(source).draft_fixes(tmp_path / "f.yaml").read_text())["move"]
