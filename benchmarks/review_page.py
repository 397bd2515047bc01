"""The size and speed of the report's page when there are thousands of leaks.

python benchmarks/review_page.py --photos FOLDER [--leaks 5000]

It needs the test extra, and Chromium.
"""

import argparse
import pathlib
import random
import shutil
import tempfile
import time

from PIL import Image
from playwright.sync_api import sync_playwright
from run import quiet

import tfds_catsdogs

_TILE, _TILES = 80, 4


def write_leaks(folder, count, photos):
    """Mosaics of small cuts from the photos, each in train and in test."""
    chance = random.Random(0)
    for number in range(count):
        mosaic = Image.new("RGB", (_TILE * _TILES,) * 2)
        for place in range(_TILES**2):
            photo = chance.choice(photos)
            left, top = (chance.randrange(max(1, side - _TILE)) for side in photo.size)
            cut = photo.crop((left, top, left + _TILE, top + _TILE))
            mosaic.paste(cut, (place % _TILES * _TILE, place // _TILES * _TILE))
        for split in ("train", "test"):
            path = folder / split / "ab"[number % 2] / f"{number:06}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            mosaic.save(path)


def timed(title, act, page=None):
    start = time.perf_counter()
    act()
    if page:
        page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
    print(f"{title}: {time.perf_counter() - start:.2f} s")


def measure_in_browser(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        timed("open", lambda: page.goto(path.as_uri()), page)
        for name in ("Keep", "Next", "Back to the draft", "Exclude all training copies"):
            timed(name, page.get_by_role("button", name=name, exact=True).first.click, page)
        side = page.evaluate(
            "async () => { const image = new Image(); "
            "image.src = document.querySelector('image').href.baseVal; "
            "await image.decode(); return image.width }"
        )
        print(f"an image has {side} pixels a side")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=pathlib.Path, required=True)
    parser.add_argument("--leaks", type=int, default=5000)
    arguments = parser.parse_args()
    photos = [Image.open(path).convert("RGB") for path in sorted(arguments.photos.rglob("*.jpg"))]
    with tempfile.TemporaryDirectory() as name:
        scratch = pathlib.Path(name)
        write_leaks(scratch / "source", arguments.leaks, photos)
        with quiet():
            found = tfds_catsdogs.report(
                tfds_catsdogs.prepare(scratch / "source", scratch / "data")
            )
        timed("write", lambda: found.save_html(scratch / "report.html"))
        size = (scratch / "report.html").stat().st_size
        print(f"{len(found['leaks']):,} leaks: {size / 1e6:.1f} MB")
        measure_in_browser(scratch / "report.html")


if __name__ == "__main__":
    main()
