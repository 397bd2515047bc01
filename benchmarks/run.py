"""Runs tfds-catsdogs beside its peers, interleaved, and prints ratios with their spread.

python benchmarks/run.py [--source FOLDER_OF_PHOTOS] [--only read large build memory growth]
"""

import argparse
import contextlib
import functools
import io
import json
import os
import pathlib
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("HF_HUB_OFFLINE", "1")

import pictures
import psutil
import stock_builder
import tensorflow_datasets as tfds

import tfds_catsdogs

PARTS = ["read", "large", "build", "memory", "growth"]
WHOLE = {"train": 1.0}
KERAS = "Keras loader"
CACHED = "Keras loader, .cache() of images"
FIRST = "ours, first epoch"
GROWTH_ROUNDS = 3


@contextlib.contextmanager
def quiet():
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


def timed(work):
    start = time.perf_counter()
    with quiet():
        work()
    return time.perf_counter() - start


def epoch(dataset):
    for _ in dataset:
        pass


def interleaved(works, rounds):
    """Each round runs everything once, in a new order, so that drift and position cancel out."""
    seconds = {name: [] for name in works}
    for number in range(rounds + 1):
        for name in random.Random(number).sample(list(works), len(works)):
            seconds[name].append(timed(works[name]))
    return {name: values[1:] for name, values in seconds.items()}  # The first round warms up.


def table(title, seconds, count, references):
    print(
        f"\n{title}\n\n| Pipeline | Images/s | " + " | ".join(f"x {r}" for r in references) + " |"
    )
    print("|---|--:|" + "--:|" * len(references))
    for name, values in seconds.items():
        cells = []
        for reference in references:
            ratios = [
                theirs / ours for theirs, ours in zip(seconds[reference], values, strict=True)
            ]
            cells.append(
                f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            )
        print(
            f"| {name} | {count / statistics.median(values):,.0f} | {' | '.join(cells)} |",
            flush=True,
        )


def readers(folder, side, scratch):
    """A maker of each pipeline, by name."""
    import peers

    size = (side, side)

    def ours(storage=None, **options):
        build = {"storage": "raw", "image_size": size} if storage else {}
        builder = tfds_catsdogs.prepare(folder, scratch / "ours", splits=WHOLE, **build)
        return functools.partial(tfds_catsdogs.keras_dataset, builder, image_size=size, **options)

    return {
        KERAS: lambda: peers.keras_loader(folder, side),
        f"{KERAS}, tuner on": lambda: peers.with_tuner(peers.keras_loader(folder, side), True),
        CACHED: lambda: peers.keras_cached(folder, side),
        "Keras loader, .cache() of whole batches": lambda: peers.keras_cached_batches(folder, side),
        "tfds.ImageFolder": lambda: peers.image_folder(folder, side, scratch),
        "stock TFDS builder": lambda: peers.stock_tfds(folder, side, scratch),
        "hand-written TFRecordDataset": lambda: peers.hand_written(folder, side, scratch),
        "Hugging Face imagefolder": lambda: peers.HuggingFace(folder, side, scratch),
        "ours, later epochs, uint8": ours(normalize=None),
        "ours, later epochs, float32": ours(),
        "ours, disk cache, uint8": ours(normalize=None, cache="disk"),
        "ours, cache=False, float32": ours(cache=False),
        "ours, raw, cache=False, uint8": ours("raw", cache=False, normalize=None),
    }


def read(folder, count, scratch, rounds):
    for side in (128, 224):
        with quiet():
            makers = readers(folder, side, scratch)
            works = {name: functools.partial(epoch, make()) for name, make in makers.items()}
        # A first epoch includes making the pipeline, and with it filling the cache.
        works[FIRST] = lambda make=makers["ours, later epochs, float32"]: epoch(make())
        for peer in (KERAS, CACHED):
            works[f"{peer}, first epoch"] = lambda make=makers[peer]: epoch(make())
        table(f"Reading at {side} px", interleaved(works, rounds), count, [KERAS, CACHED])


def large(photos, scratch, rounds):
    import peers

    folder, count = scratch / "large", 64
    pictures.write(folder, count, (4000, 3000), photos)
    for side in (128, 224):
        with quiet():
            builder = tfds_catsdogs.prepare(folder, scratch / "ours", splits=WHOLE)
        ours = functools.partial(
            tfds_catsdogs.keras_dataset, builder, image_size=(side, side), cache=False
        )
        datasets = {
            KERAS: peers.keras_loader(folder, side),
            "ours": ours(),
            "ours, fast_decode=False": ours(fast_decode=False),
        }
        works = {name: functools.partial(epoch, dataset) for name, dataset in datasets.items()}
        table(
            f"12-megapixel JPEGs at {side} px, cache=False",
            interleaved(works, rounds),
            count,
            [KERAS],
        )


def build(folder, count, scratch, rounds):
    def fresh(work):
        return lambda: work(tempfile.mkdtemp(dir=scratch))

    def program(*command):
        return fresh(lambda to: subprocess.run([*command, to], capture_output=True, check=True))

    checked = "stock, checked with Pillow"
    works = {
        checked: fresh(lambda to: stock_builder.stock_build(folder, to, checked=True)),
        "stock, unchecked": fresh(lambda to: stock_builder.stock_build(folder, to, checked=False)),
        "ours": fresh(lambda to: tfds_catsdogs.prepare(folder, to)),
    }
    table("Building in a warm process", interleaved(works, rounds), count, list(works)[:2])
    works = {
        checked: program(sys.executable, stock_builder.__file__, folder),
        "ours": program(sys.executable, "-m", "tfds_catsdogs", "build", folder, "--data-dir"),
    }
    table("Building as a whole process", interleaved(works, rounds), count, [checked])


def in_child(*arguments):
    """Memory is measured in a process of its own."""
    command = [sys.executable, __file__, "--child", *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def child(job, folder, scratch, name=""):
    folder, scratch = pathlib.Path(folder), pathlib.Path(scratch)
    result = {}
    with quiet():
        if job == "read":
            import tensorflow as tf

            epoch(tf.data.Dataset.range(1))
            make = readers(folder, 224, scratch)[name]
            before = psutil.Process().memory_info().rss
            dataset = make()
            epoch(dataset)
            epoch(dataset)
            result["held"] = psutil.Process().memory_info().rss - before
        else:
            result["build"] = timed(lambda: tfds_catsdogs.prepare(folder, scratch))
            result["open"] = timed(lambda: tfds_catsdogs.prepare(folder, scratch))
    # On Linux `ru_maxrss` would start from the parent's size.
    status = pathlib.Path("/proc/self/status")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if status.exists():
        peak = int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    print(json.dumps({**result, "peak": peak}))


def memory(folder, scratch):
    print(
        "\nMemory at 224 px, after two epochs\n\n| Pipeline | Held, MB | Process peak, MB |\n"
        "|---|--:|--:|"
    )
    with quiet():
        names = list(readers(folder, 224, scratch))
    for name in names:
        result = in_child("read", folder, scratch, name)
        print(f"| {name} | {result['held'] / 1e6:,.0f} | {result['peak'] / 1e6:,.0f} |", flush=True)


def _copies(originals, count):
    """Bytes after the end marker make each copy a different file, at no cost."""
    contents = [path.read_bytes() for path in originals]
    return (contents[number % len(contents)] + b"%d" % number for number in range(count))


def _class_folders(folder, originals, count):
    for number, data in enumerate(_copies(originals, count)):
        (folder / str(number % 10)).mkdir(parents=True, exist_ok=True)
        (folder / str(number % 10) / f"{number}.jpg").write_bytes(data)


def _coco(folder, originals, count):
    (folder / "train").mkdir(parents=True)
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(count // 10)]
    for image, data in zip(images, _copies(originals, len(images)), strict=True):
        (folder / "train" / image["file_name"]).write_bytes(data)
    annotations = [
        {"id": n, "image_id": n // 10, "category_id": n % 10, "bbox": [n % 10 * 5, 8, 40, 30]}
        for n in range(count)
    ]
    categories = [{"id": number, "name": f"class {number}"} for number in range(10)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "train" / "_annotations.coco.json").write_text(json.dumps(document))


def growth(folder, scratch):
    originals = sorted(folder.glob("*/*"))
    cases = [(count, "images", _class_folders) for count in (10_000, 25_000, 100_000)]
    cases += [(count, "COCO annotations", _coco) for count in (10_000, 100_000)]
    results = {(count, unit): [] for count, unit, _ in cases}
    for count, unit, write in cases:
        write(scratch / f"{count} {unit}", originals, count)
    for _ in range(GROWTH_ROUNDS):
        for (count, unit), runs in results.items():
            source = scratch / f"{count} {unit}"
            os.sync()
            for path in source.glob("*/*"):
                path.read_bytes()  # Every size starts from a warm file cache.
            runs.append(in_child("build", source, scratch / "grown"))
            shutil.rmtree(scratch / "grown")
    print("\nGrowth\n\n| Source | Microseconds an item | Peak, MB | Opening again |")
    print("|---|--:|--:|--:|")
    for (count, unit), runs in results.items():
        each = [run["build"] / count * 1e6 for run in runs]
        print(
            f"| {count:,} {unit} | {statistics.median(each):.0f} "
            f"({min(each):.0f} to {max(each):.0f}) | "
            f"{max(run['peak'] for run in runs) / 1e6:,.0f} | "
            f"{statistics.median(run['open'] / run['build'] for run in runs):.1%} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=pathlib.Path, help="photos to crop; default: generated")
    parser.add_argument("--count", type=int, default=2400)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--child", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    tfds.disable_progress_bar()
    if arguments.child:
        return child(*arguments.child)
    photos = sorted(arguments.source.rglob("*.jp*g")) if arguments.source else []
    if arguments.source and not photos:
        parser.error(f"{arguments.source} holds no JPEG files")
    with tempfile.TemporaryDirectory() as temporary:
        scratch, count, rounds = pathlib.Path(temporary), arguments.count, arguments.rounds
        folder = scratch / "images"
        pictures.write(folder, count, (480, 320), photos)
        size = statistics.median(path.stat().st_size for path in folder.glob("*/*"))
        print(f"{count} JPEGs of 480x320, median {size / 1000:.0f} kB; {os.cpu_count()} cores")
        parts = {
            "read": lambda: read(folder, count, scratch, rounds),
            "large": lambda: large(photos, scratch, rounds),
            "build": lambda: build(folder, count, scratch, rounds),
            "memory": lambda: memory(folder, scratch),
            "growth": lambda: growth(folder, scratch),
        }
        for part in arguments.only:
            parts[part]()


if __name__ == "__main__":
    main()
