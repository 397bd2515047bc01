"""What a small change costs, as a share of the first time.

python benchmarks/rebuilds.py [--source FOLDER_OF_PHOTOS]
"""

import argparse
import pathlib
import shutil
import statistics
import tempfile
from unittest import mock

import pictures
from PIL import Image, ImageDraw
from run import timed

import tfds_catsdogs
from tfds_catsdogs.build.writing import reuse


def add_one(folder):
    number = len(list(folder.glob("a/added*")))
    first = min(folder.glob("a/0*.jpg"))
    (folder / f"a/added{number}.jpg").write_bytes(first.read_bytes() + b"%d" % number)


def show(title, pairs):
    shares = [again / first for first, again in pairs]
    first, again = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"| {title} | {first:.1f} s | {again:.2f} s | {statistics.median(shares):.1%} "
        f"({min(shares):.1%} to {max(shares):.1%}) |",
        flush=True,
    )


def rebuilds(folder, data_dir, rounds, **options):
    def build():
        tfds_catsdogs.prepare(folder, data_dir, **options)

    pairs = []
    for _ in range(rounds):
        shutil.rmtree(data_dir, ignore_errors=True)
        first = timed(build)
        add_one(folder)
        pairs.append((first, timed(build)))
    return pairs


def with_masks(folder, photos):
    """2,400 photos, each with a mask of a disc."""
    pictures.write(folder / "all", 2400, (480, 320), photos)
    (folder / "images").mkdir(), (folder / "masks").mkdir()
    for number, path in enumerate(sorted(folder.glob("all/*/*"))):
        path.rename(folder / f"images/{number}.jpg")
        mask = Image.new("L", (480, 320))
        ImageDraw.Draw(mask).ellipse((number % 200, 40, number % 200 + 200, 240), 1)
        mask.save(folder / f"masks/{number}.png")
    shutil.rmtree(folder / "all")


def copying_gain(title, folder, data_dir, rounds):
    """What the second write path gains. Each rebuild follows a fix of one image."""
    names = [path.relative_to(folder).as_posix() for path in sorted(folder.glob("*/*.jpg"))]
    fixes = data_dir.parent / "fixes.yaml"

    def rebuild():
        fixes.write_text(f"exclude: [{names.pop()}]")
        return timed(lambda: tfds_catsdogs.prepare(folder, data_dir, fixes=fixes))

    shutil.rmtree(data_dir)
    rebuild()
    gains = []
    for _ in range(rounds):
        with mock.patch.object(reuse, "find", lambda *_: reuse.Reusable()):
            without = rebuild()
        gains.append(without / rebuild())
    spread = f"{min(gains):.2f} to {max(gains):.2f}"
    print(f"Copying records, {title}: {statistics.median(gains):.2f}x ({spread})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=pathlib.Path, help="photos to crop; default: generated")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--reports", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    photos = sorted(arguments.source.rglob("*.jp*g")) if arguments.source else []
    with tempfile.TemporaryDirectory() as temporary:
        large, small, data = (pathlib.Path(temporary, name) for name in ("large", "small", "data"))
        pictures.write(large, 200, (4000, 3000), photos)
        pictures.write(small, 25_000, (480, 320), photos)
        timed(lambda: tfds_catsdogs.prepare(None, data))  # Pays the first call's fixed cost.
        print("| Job | First time | Again | Share |\n|---|--:|--:|--:|")
        pairs = rebuilds(large, data, arguments.rounds, image_size=(224, 224))
        show("One file added to 200 photos of 12 megapixels, built at 224 px", pairs)
        show("One file added to 25,000 small photos", rebuilds(small, data, arguments.rounds))
        with_masks(masked := pathlib.Path(temporary, "masked"), photos)
        copying_gain("2,400 photos with masks", masked, data, arguments.rounds)
        copying_gain("25,000 small photos", small, data, arguments.rounds)
        tfds_catsdogs.prepare(small, data)
        if not arguments.reports:
            return
        times = [timed(lambda: tfds_catsdogs.report(small, data_dir=data)) for _ in range(2)]
        show("A second report on them", [times])
        add_one(small)
        builder = tfds_catsdogs.prepare(small, data)
        show(
            "A report after one more file",
            [(times[0], timed(lambda: tfds_catsdogs.report(builder)))],
        )


if __name__ == "__main__":
    main()
