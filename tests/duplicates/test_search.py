"""Other cuts of one image are copies. What only shares a background, frame or mark is not."""

import zipfile

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tests.duplicates.searching import grouped, scene
from tests.helpers import ROOT, SHARED, encoded, needs_shared, write
from tfds_catsdogs import prepare, report
from tfds_catsdogs.duplicates import alignment


def written_on(image, text, height=0.86):
    image, font = image.copy(), ImageFont.load_default(image.height / 11)
    place = (image.width / 2, image.height * height)
    ImageDraw.Draw(image).text(
        place, text, "white", font, "mm", stroke_width=2, stroke_fill="black"
    )
    return image


def pasted(background, thing, box):
    image = background.copy()
    image.paste(thing.resize((box[2] - box[0], box[3] - box[1])), box)
    return image


KINDS = {
    "cropped": lambda image: image.crop((50, 10, 280, 190)),
    "cropped and stretched": lambda image: image.crop((20, 20, 300, 220)).resize((300, 250)),
    "cropped and mirrored": lambda image: ImageOps.mirror(image.crop((0, 40, 250, 240))),
    "cropped and grey": lambda image: image.crop((30, 0, 320, 200)).convert("L"),
    "tilted": lambda image: image.rotate(25, Image.Resampling.BILINEAR),
    "tilted, mirrored and cropped": lambda image: (
        ImageOps.mirror(image).rotate(-15).crop((30, 10, 290, 230))
    ),
    "bordered": lambda image: ImageOps.expand(image, 30, "white"),
    "letterboxed": lambda image: ImageOps.pad(image, (400, 400)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_other_cuts_are_found(kind):
    originals = list(map(scene, range(6)))
    assert grouped(originals + list(map(KINDS[kind], originals))) == [[n, n + 6] for n in range(6)]


def test_a_caption_may_be_a_changed_reading_so_it_only_relates():
    images = [scene(0), written_on(scene(0), "WHEN THE BOWL IS EMPTY")]
    assert (grouped(images), grouped(images, "scene")) == ([], [[0, 1]])


SHARING = {
    "background": lambda n: pasted(scene(0), scene(n), (130, 90, 190, 150)),
    "background, and things move": lambda n: pasted(
        scene(0), scene(n), (n * 24, 180, n * 24 + 50, 230)
    ),
    "background, in other cuts": lambda n: pasted(scene(0), scene(n), (120, 80, 200, 160)).crop(
        (n * 6, n * 3, 250 + n * 6, 200 + n * 3)
    ),
    "frame": lambda n: pasted(scene(0), scene(n), (70, 60, 250, 180)),
    "watermark": lambda n: written_on(written_on(scene(n), "STOCK PHOTO", 0.5), "stock.example"),
}


@pytest.mark.parametrize("kind", SHARING)
def test_what_is_shared_is_no_proof(kind):
    assert not grouped(list(map(SHARING[kind], range(1, 11))))


def test_the_bundled_drawings_are_all_different():
    with zipfile.ZipFile(ROOT / "tfds_catsdogs/sample.zip") as sample:
        assert not grouped([sample.read(name) for name in sample.namelist() if "." in name])


def test_a_pan_does_not_chain_its_ends():
    panorama = scene(0, (1200, 240))
    groups = grouped([panorama.crop((x, 0, x + 320, 240)) for x in range(0, 880, 60)])
    assert len(groups) > 2 and all((group[-1] - group[0]) * 60 < 320 for group in groups)


def test_a_collage_joins_no_pieces_but_its_leaks_are_found(tmp_path):
    collage = Image.new("RGB", (640, 240))
    collage.paste(scene(1)), collage.paste(scene(2), (320, 0))
    pictures = {"test/a/1.jpg": scene(1), "test/a/2.jpg": scene(2), "train/a/both.jpg": collage}
    pictures["train/a/other.jpg"] = scene(3)
    found = report(
        write(tmp_path / "s", {name: encoded(image) for name, image in pictures.items()})
    )
    assert sorted(found["leaks"]) == [[f"test/a/{n}.jpg", "train/a/both.jpg"] for n in (1, 2)]
    assert len(found["duplicates"]) == 1


@pytest.mark.parametrize("mode", ["group", "drop", "drop_leaks"])
def test_duplicates_acts_on_crops_and_no_pair_is_proven_twice(tmp_path, mode, monkeypatch):
    files = {f"a/{n}.jpg": encoded(scene(n)) for n in range(12)}
    files |= {f"a/{n} cut.jpg": encoded(KINDS["cropped"](scene(n))) for n in range(12)}
    source = write(tmp_path / "s", files)
    assert len(report(source)["duplicates"]) == 12 and report(source)["leaks"]
    proofs = []
    monkeypatch.setattr(alignment, "overlay", lambda *pair, **options: proofs.append(pair))
    builder = prepare(source, duplicates=mode)
    assert not report(builder)["leaks"] and (mode != "group" or not proofs)
    assert (builder.info.splits.total_num_examples == 12) == (mode == "drop")


@needs_shared
def test_real_pairs_among_real_photos():
    same, different = (
        sorted((SHARED / "photo-pairs" / k).glob("*.jpg")) for k in ("same", "different")
    )
    paths = [*same, *different, *sorted((SHARED / "photos").rglob("*.jpg"))]
    groups = list(map(set, grouped([path.read_bytes() for path in paths])))
    joined = [
        any({n, n + 1} <= group for group in groups) for n in range(0, len(same + different), 2)
    ]
    assert np.mean(joined[: len(same) // 2]) >= 0.85 and not any(joined[len(same) // 2 :])
