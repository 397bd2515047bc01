"""Costs that could outgrow their job, each at 1 and 10 times the size, in a process of its own.

python benchmarks/costs.py [--source FOLDER_OF_PHOTOS] [--only NAME ...]     (Linux)
"""

import argparse
import contextlib
import io
import json
import logging
import os
import pathlib
import random
import subprocess
import sys
import tempfile
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import pictures
from PIL import Image, ImageDraw

import tfds_catsdogs
from tfds_catsdogs.cli.main import main as command

WHOLE = {"train": 1.0}


def megabytes(key):
    return int(pathlib.Path("/proc/self/status").read_text().split(key)[1].split()[0]) * 1024e-6


def measured(work):
    """Its seconds, and how far it raised the process's memory."""
    pathlib.Path("/proc/self/clear_refs").write_text("5")
    before, start = megabytes("VmRSS:"), time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        work()
    return time.perf_counter() - start, megabytes("VmHWM:") - before


def one_photo(folder, size, photos):
    pictures.write(folder / "photo", 1, size, photos)
    return (folder / "photo/a/000000.jpg").read_bytes()


def yolo(folder, photo, counts, row):
    """One image for each count, with that many small objects."""
    chance = random.Random(0)
    for part in ("images", "labels"):
        (folder / "source/train" / part).mkdir(parents=True)
    for number, count in enumerate(counts):
        (folder / f"source/train/images/{number}.jpg").write_bytes(photo + b"%d" % number)
        rows = [row(chance.uniform(0.1, 0.9), chance.uniform(0.1, 0.9)) for _ in range(count)]
        (folder / f"source/train/labels/{number}.txt").write_text("\n".join(rows))
    (folder / "source/data.yaml").write_text("names: [thing]")
    return folder / "source"


def triangle(x, y):
    return f"0 {x} {y} {x + 0.03} {y} {x} {y + 0.03}"


def iterator(folder, scale, photos):
    pictures.write(folder / "source", 500 * scale, (480, 320), photos)
    dataset = tfds_catsdogs.keras_dataset(
        folder / "source", splits=WHOLE, normalize=None, image_size=(256, 256)
    )
    _, extra = measured(lambda: next(iter(dataset)))
    return f"{extra:.0f} MB beside a cache of {500 * scale * 256 * 256 * 3e-6:.0f} MB"


def frames(folder, scale, photos):
    """Two objects move over one background, beside as many images that all differ."""
    background = Image.open(io.BytesIO(one_photo(folder, (320, 240), photos)))
    pictures.write(folder / "tiles", 200, (160, 120), photos)
    tiles = [Image.open(path).copy() for path in sorted(folder.glob("tiles/*/*"))]
    chance, noise = random.Random(0), np.random.default_rng(0)
    for kind in ("frames", "mosaics"):
        (folder / kind / "a").mkdir(parents=True)
        for number in range(600 * scale):
            image = background.copy()
            for place in range(4 if kind == "mosaics" else 0):
                image.paste(chance.choice(tiles), (place % 2 * 160, place // 2 * 120))
            for colour in ("black", "white"):
                ImageDraw.Draw(image).circle(
                    (chance.randrange(320), chance.randrange(240)), 14, colour
                )
            grainy = np.asarray(image) + noise.normal(0, 2, (240, 320, 1))
            Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(
                folder / f"{kind}/a/{number}.jpg"
            )
    built = [tfds_catsdogs.prepare(folder / kind) for kind in ("frames", "mosaics")]
    # Once each, since a second report is remembered.
    fixed, varied = (measured(lambda b=b: tfds_catsdogs.report(b))[0] for b in built)
    return f"{600 * scale:,} frames: {fixed:.1f} s, {fixed / varied:.1f} times different images"


def inspect(folder, scale, photos):
    source = yolo(folder, one_photo(folder, (4000, 3000), photos), [20 * scale], triangle)
    tfds_catsdogs.prepare(source)
    seconds, extra = measured(lambda: command(["inspect", str(source), "-o", f"{folder}/grid.png"]))
    return f"{20 * scale} polygons: {extra:.0f} MB, {seconds:.1f} s"


def crowded(folder, scale, photos):
    source = yolo(folder, one_photo(folder, (480, 320), photos), [20 * scale] + [1] * 63, triangle)
    for _ in tfds_catsdogs.numpy_batches(source, image_size=(256, 256), batch_size=1, cache="disk"):
        pass
    size = sum(path.stat().st_size for path in folder.rglob("*.pixels"))
    return f"{20 * scale} objects in one: {size * 1e-6:.0f} MB"


def crops(folder, scale, photos):
    photo = one_photo(folder, (4000, 3000), photos)
    source = yolo(folder, photo, [20 * scale] * 4, lambda x, y: f"0 {x} {y} 0.02 0.02")
    tfds_catsdogs.prepare(source)  # Loads TensorFlow.
    seconds, _ = measured(lambda: tfds_catsdogs.prepare(source, label_from="object_crops"))
    return f"{20 * scale} objects each: {seconds:.1f} s"


def names(folder, scale, photos):
    photo = one_photo(folder, (32, 32), photos)
    for number in range(1000 * scale):
        (folder / f"source/a/{number}").mkdir(parents=True)
        (folder / f"source/a/{number}/frame.jpg").write_bytes(photo + b"%d" % number)
    built = tfds_catsdogs.prepare(folder / "source", splits=WHOLE).data_dir
    seconds, _ = measured(lambda: command(["export", built, "-o", f"{folder}/out"]))
    return f"{1000 * scale:,} files: {seconds:.1f} s"


JOBS = {
    "iterator": (iterator, "Memory to start an iterator"),
    "frames": (frames, "The report on a fixed camera"),
    "inspect": (inspect, "`inspect` on one 12-megapixel image"),
    "crowded": (crowded, "The cache of 64 images with masks, at 256 px"),
    "crops": (crops, "`object_crops` of four 12-megapixel images"),
    "names": (names, "Folder export of files with one name"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=pathlib.Path, help="photos to crop; default: generated")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--scale", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.scale:
        logging.getLogger("tfds_catsdogs").setLevel(logging.ERROR)
        photos = sorted(arguments.source.rglob("*.jp*g")) if arguments.source else []
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TFDS_DATA_DIR"] = f"{folder}/data"
            job = JOBS[arguments.only[0]][0]
            print(json.dumps(job(pathlib.Path(folder), arguments.scale, photos)))
        return
    source = ["--source", arguments.source] if arguments.source else []
    print("| Work | Size 1 | Size 10 |\n|---|---|---|")
    for name in arguments.only:
        child = [sys.executable, __file__, *source, "--only", name, "--scale"]
        runs = (subprocess.run([*child, s], capture_output=True, check=True) for s in ("1", "10"))
        cells = " | ".join(json.loads(run.stdout) for run in runs)
        print(f"| {JOBS[name][1]} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
