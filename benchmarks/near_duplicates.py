"""Finds planted copies among real photos, beside CleanVision, and times the search as it grows.

python benchmarks/near_duplicates.py --source FOLDER_OF_PHOTOS
"""

import argparse
import collections
import itertools
import pathlib
import random
import shutil
import tempfile
import time

from PIL import Image, ImageEnhance, ImageOps

import tfds_catsdogs
from tfds_catsdogs.imaging import similarity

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


def plant(photos: list[pathlib.Path], folder: pathlib.Path, shift: int) -> dict[str, str]:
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


def ours(folder: pathlib.Path) -> list[list[str]]:
    builder = tfds_catsdogs.prepare(folder, folder.with_suffix(".data"), labels="folders")
    return tfds_catsdogs.report(builder)["duplicates"]


def cleanvision(folder: pathlib.Path) -> list[list[str]]:
    from cleanvision import Imagelab

    lab = Imagelab(data_path=str(folder), verbose=False)
    lab.find_issues(verbose=False)
    return [
        group
        for kind in ("exact_duplicates", "near_duplicates")
        for group in lab.info[kind]["sets"]
    ]


def compare(photos: list[pathlib.Path], rounds: int) -> None:
    for finder in (ours, cleanvision):
        found, planted = collections.Counter(), collections.Counter()
        false_groups, seconds = set(), []
        for shift in range(rounds):
            with tempfile.TemporaryDirectory() as scratch:
                changes = plant(photos, pathlib.Path(scratch, "photos"), shift)
                start = time.perf_counter()
                groups = finder(pathlib.Path(scratch, "photos"))
                seconds.append(time.perf_counter() - start)
            planted.update(changes.values())
            for group in groups:
                numbers = collections.Counter(
                    pathlib.Path(name).name.split("-")[0] for name in group
                )
                found.update(changes[number] for number, count in numbers.items() if count == 2)
                if len(numbers) > 1:
                    false_groups.add(tuple(sorted(photos[int(number)].name for number in numbers)))
        print(
            f"{finder.__name__}: {found.total()} of {planted.total()} found, fastest run "
            f"{min(seconds):.1f} s"
        )
        print(f"  groups of different photos: {sorted(false_groups)}")
        print("  " + ", ".join(f"{name} {found[name]}/{planted[name]}" for name in CHANGES))


def growth(photos: list[pathlib.Path]) -> None:
    """Searches among mosaics of four crops, of which one in fifty has a mirrored copy."""
    chance = random.Random(0)
    small = [Image.open(path).convert("RGB").resize((96, 96)) for path in photos]
    for count in (10_000, 100_000):
        signatures, pairs = [], []
        while len(signatures) < count:
            mosaic = Image.new("RGB", (64, 64))
            for corner in itertools.product((0, 32), repeat=2):
                left, top = chance.randrange(64), chance.randrange(64)
                mosaic.paste(chance.choice(small).crop((left, top, left + 32, top + 32)), corner)
            signatures.append(similarity.signature(mosaic))
            if chance.random() < 0.02:
                copy = ImageEnhance.Brightness(ImageOps.mirror(mosaic)).enhance(1.2)
                signatures.append(similarity.signature(copy))
                pairs.append(len(signatures) - 1)
        names = [str(number) for number in range(len(signatures))]
        start = time.perf_counter()
        groups = similarity.find_copies(names, signatures, names)
        seconds = time.perf_counter() - start
        hits = sum(groups.root(copy) == groups.root(copy - 1) for copy in pairs)
        others = len(names) - len(groups.members()) - hits
        print(
            f"{count} pictures: {seconds:.1f} s, {hits} of {len(pairs)} found, {others} other links"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=pathlib.Path, required=True)
    parser.add_argument("--rounds", type=int, default=len(CHANGES))
    arguments = parser.parse_args()
    paths = sorted(arguments.source.rglob("*.jpg"))
    compare(paths, arguments.rounds)
    growth(paths)
