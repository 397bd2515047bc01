"""Augmented epochs, the first batch and a whole `fit`, beside Keras's loader and Albumentations.

python benchmarks/augmented.py [--source FOLDER_OF_PHOTOS] [--only PART ...]

The part `gil` runs py-spy, which needs the right to trace its child process.
"""

import argparse
import collections
import concurrent.futures
import copy
import functools
import os
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile
import threading

os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

import numpy as np
import pictures
from PIL import Image, ImageDraw
from run import WHOLE, epoch, interleaved, quiet, table

import tfds_catsdogs

SIDE, BATCH = 224, 32
SIZE = (SIDE, SIDE)
KERAS = "Keras loader, .cache(), the same layers"
ALBUMENTATIONS = "Albumentations"
PARTS = ["epochs", "targets", "dataloader", "gil", "start", "fit"]


def five_layers():
    from keras import layers

    return [
        layers.RandomFlip("horizontal"),
        layers.RandomRotation(0.05),
        layers.RandomZoom(0.2),
        layers.RandomContrast(0.2),
        layers.RandomBrightness(0.2),
    ]


def keras_augmented(folder):
    import keras
    import peers

    layers = five_layers()

    def augmented(images, labels):
        return functools.reduce(lambda x, f: f(x, training=True), layers, images) / 255, labels

    loaded = keras.utils.image_dataset_from_directory(
        folder, image_size=SIZE, batch_size=None, verbose=False
    ).cache()
    batches = loaded.shuffle(peers.SHUFFLE_BUFFER).batch(BATCH)
    return peers.prefetched(batches.map(augmented, peers.AUTOTUNE))


def albumentations_steps(kind=None):
    """One warp and one table, for what the five layers do."""
    import albumentations as a
    import cv2

    border = cv2.BORDER_CONSTANT if kind == "boxes" else cv2.BORDER_REFLECT
    return [
        a.HorizontalFlip(),
        a.Affine(scale=(0.8, 1.2), rotate=(-18, 18), keep_ratio=True, border_mode=border, p=1),
        a.RandomBrightnessContrast(0.2, 0.2, p=1),
    ]


class Albumentations:
    """At its best: cached uint8, one warp, one table, and a batch at a time on every core."""

    def __init__(self, builder, kind=None):
        import albumentations as a

        self.images, self.targets = tfds_catsdogs.to_numpy(
            builder, image_size=SIZE, bounding_box_format="xyxy"
        )
        self.kind = kind
        boxes = a.BboxParams("pascal_voc", ["labels"], clip=True) if kind == "boxes" else None
        self.make = functools.partial(a.Compose, albumentations_steps(kind), boxes)
        self.local = threading.local()
        if kind == "masks":
            self.targets = self.targets[..., 0].astype(np.uint8)

    def batch(self, rows):
        if not hasattr(self.local, "augment"):
            self.local.augment = copy.deepcopy(self.make())  # Its transforms hold state.
        images, targets = np.empty((len(rows), *SIZE, 3), np.float32), []
        for number, row in enumerate(rows):
            given = {"mask": self.targets[row]} if self.kind == "masks" else {}
            if self.kind == "boxes":
                given = {
                    "bboxes": self.targets["boxes"][row],
                    "labels": self.targets["labels"][row],
                }
            made = self.local.augment(image=self.images[row], **given)
            np.multiply(made.pop("image"), np.float32(1 / 255), out=images[number])
            targets.append(made.get("mask", made))
        return images, np.array(targets, np.int32) if self.kind == "masks" else targets

    def __iter__(self):
        import cv2

        order = np.random.permutation(len(self.images))
        threads = cv2.getNumThreads()
        cv2.setNumThreads(0)  # As its documentation advises beside other workers.
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            pending = collections.deque()
            for start in range(0, len(order), BATCH):
                pending.append(pool.submit(self.batch, order[start : start + BATCH]))
                if len(pending) > 2 * os.cpu_count():
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
        cv2.setNumThreads(threads)


def built(folder, scratch):
    with quiet():
        return tfds_catsdogs.prepare(folder, scratch / "data", splits=WHOLE)


def ours(builder, function=tfds_catsdogs.keras_dataset, **options):
    with quiet():
        return function(builder, image_size=SIZE, augment=five_layers(), **options)


def compare(title, datasets, count, rounds, references):
    works = {name: functools.partial(epoch, dataset) for name, dataset in datasets.items()}
    table(title, interleaved(works, rounds), count, references)


def epochs(folder, count, scratch, rounds):
    import peers

    builder = built(folder, scratch)
    as_numpy = {"cache": "auto", "shuffle": True, "normalize": "unit"}
    datasets = {
        KERAS: keras_augmented(folder),
        f"{KERAS}, tuner on": peers.with_tuner(keras_augmented(folder), True),
        ALBUMENTATIONS: Albumentations(builder),
        "ours, float32": ours(builder),
        "ours, uint8": ours(builder, normalize=None),
        "ours, numpy_batches, float32": ours(builder, tfds_catsdogs.numpy_batches, **as_numpy),
    }
    compare("Five layers", datasets, count, rounds, [KERAS, ALBUMENTATIONS])


def targets(folder, count, scratch, rounds):
    chance = random.Random(0)
    for name in ("boxes/images", "boxes/labels", "masks/images", "masks/masks"):
        (scratch / name).mkdir(parents=True)
    (scratch / "boxes/data.yaml").write_text("names: [thing]")
    for path in folder.glob("*/*"):
        centres = [(chance.uniform(0.2, 0.8), chance.uniform(0.2, 0.8)) for _ in range(4)]
        mask = Image.new("L", (480, 320))
        for number, (x, y) in enumerate(centres):
            ImageDraw.Draw(mask).circle((x * 480, y * 320), 50, 1 + number % 2)
        mask.save(scratch / f"masks/masks/{path.stem}.png")
        rows = "".join(f"0 {x} {y} 0.2 0.3\n" for x, y in centres)
        (scratch / f"boxes/labels/{path.stem}.txt").write_text(rows)
        for kind in ("boxes", "masks"):
            os.link(path, scratch / kind / "images" / path.name)
    for kind in ("boxes", "masks"):
        builder = built(scratch / kind, scratch)
        datasets = {ALBUMENTATIONS: Albumentations(builder, kind), "ours": ours(builder)}
        compare(f"Five layers, with {kind}", datasets, count, rounds, [ALBUMENTATIONS])


class PillowFiles:
    """The dataset that PyTorch users write by hand."""

    def __init__(self, folder):
        import albumentations as a

        self.files = sorted(folder.glob("*/*"))
        self.augment = a.Compose([a.Resize(*SIZE), *albumentations_steps()])

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        with Image.open(path := self.files[index]) as image:
            pixels = self.augment(image=np.asarray(image.convert("RGB")))["image"]
        return pixels * np.float32(1 / 255), int(path.parent.name == "b")


def dataloader(folder, count, scratch, rounds):
    import albumentations as a
    import cv2
    import torch

    def loader(dataset):
        return torch.utils.data.DataLoader(
            dataset,
            BATCH,
            shuffle=True,
            num_workers=os.cpu_count(),
            persistent_workers=True,
            worker_init_fn=lambda _: cv2.setNumThreads(0),
        )

    builder, peer = built(folder, scratch), "Pillow and Albumentations"
    source = functools.partial(tfds_catsdogs.data_source, builder, image_size=SIZE)
    datasets = {
        peer: PillowFiles(folder),
        "data_source, five layers": source(augment=five_layers(), normalize="unit"),
        "data_source, five layers, uint8": source(augment=five_layers()),
        "data_source, Albumentations": source(
            augment=a.Compose(albumentations_steps()), normalize="unit"
        ),
    }
    loaders = {name: loader(dataset) for name, dataset in datasets.items()}
    compare("PyTorch's DataLoader, later epochs", loaders, count, rounds, [peer])


GIL_JOB = """
import os, sys, tfds_catsdogs, augmented
dataset = tfds_catsdogs.keras_dataset(
    sys.argv[1], image_size=augmented.SIZE, augment=augmented.five_layers()
)
augmented.epoch(dataset)
print(flush=True)
input()
for _ in range(int(sys.argv[2])):
    augmented.epoch(dataset)
os._exit(0)  # Shutting down is no part of an epoch.
"""


def gil(folder, count, scratch, rounds):
    """Samples which thread holds the lock, through some cached epochs of another process."""
    rate, epochs, stacks = 200, 12, scratch / "stacks.txt"
    job = [sys.executable, "-c", GIL_JOB, built(folder, scratch).data_dir, str(epochs)]
    spy = [pathlib.Path(sys.executable).with_name("py-spy"), "record", "--gil", "--format", "raw"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    found = []
    for _ in range(rounds):
        with subprocess.Popen(job, cwd=pathlib.Path(__file__).parent, **pipes) as child:
            child.stdout.readline()
            options = ["--rate", str(rate), "--output", stacks, "--pid", str(child.pid)]
            with subprocess.Popen([*spy, "--nonblocking", *options], **pipes):
                child.communicate(b"\n")
        samples = sum(int(line.split()[-1]) for line in stacks.read_text().splitlines())
        found.append(samples / rate / (epochs * count) * 1e6)
    print(
        f"\nThe GIL is held for {statistics.median(found):.0f} microseconds an image "
        f"({min(found):.0f} to {max(found):.0f})"
    )


def in_seconds(title, seconds):
    print(f"\n{title}\n\n| Pipeline | Seconds | x the first |\n|---|--:|--:|")
    for name, values in seconds.items():
        ratios = np.divide(values, next(iter(seconds.values())))
        print(
            f"| {name} | {statistics.median(values):.3f} | {np.median(ratios):.2f} "
            f"({ratios.min():.2f} to {ratios.max():.2f}) |",
            flush=True,
        )


def start(folder, count, scratch, rounds):
    import keras
    import peers
    from run import _class_folders

    many = scratch / "many"
    _class_folders(many, sorted(folder.glob("*/*")), 25_000)
    prepared = built(many, scratch)

    def first(builder=prepared, **options):
        next(iter(tfds_catsdogs.keras_dataset(builder, image_size=SIZE, **options)))

    works = {
        "Keras loader": lambda: next(iter(peers.keras_loader(many, SIDE))),
        "ours": first,
        "ours, with prepare's check of the source": lambda: first(built(many, scratch)),
        "ours, with RandAugment": lambda: first(augment=keras.layers.RandAugment()),
    }
    in_seconds("The first batch of 25,000 images", interleaved(works, rounds))
    few = built(folder, scratch)
    works = {
        "Keras loader": lambda: next(iter(peers.keras_loader(folder, SIDE))),
        "ours": lambda: first(few),
    }
    in_seconds(f"The first batch of {count:,} images", interleaved(works, rounds))


def fit(folder, count, scratch, rounds):
    import keras

    def train(dataset):
        blocks = [keras.layers.Conv2D(n, 3, 2, activation="relu") for n in (8, 16, 32, 64)]
        head = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(2, "softmax")]
        model = keras.Sequential([keras.Input((*SIZE, 3)), *blocks, *head])
        model.compile("adam", "sparse_categorical_crossentropy")
        model.fit(dataset, epochs=3, verbose=0, shuffle=False)

    def fresh():
        return built(folder, pathlib.Path(tempfile.mkdtemp(dir=scratch)))

    works = {
        KERAS: lambda: train(keras_augmented(folder)),
        "ours, build included": lambda: train(ours(fresh())),
    }
    in_seconds("From the folder to three epochs of a small CNN", interleaved(works, rounds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=pathlib.Path, help="photos to crop; default: generated")
    parser.add_argument("--count", type=int, default=2400)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    photos = sorted(arguments.source.rglob("*.jp*g")) if arguments.source else []
    with tempfile.TemporaryDirectory() as temporary:
        scratch = pathlib.Path(temporary)
        pictures.write(scratch / "images", arguments.count, (480, 320), photos)
        for part in arguments.only:
            globals()[part](scratch / "images", arguments.count, scratch, arguments.rounds)


if __name__ == "__main__":
    main()
