"""Trains a small U-Net on patches, scores it on whole images, and segments new ones.

python examples/train_segmenter.py [SOURCE] [--inbox FOLDER] [--out FOLDER]
"""

import argparse
import os
import pathlib
import random
import tempfile

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # TensorFlow's start-up chatter.

import keras
import numpy as np
from PIL import Image, ImageDraw

import tfds_catsdogs as cd


def draw_map(seed: int) -> dict:
    """Noisy ponds and roads, in a size of its own."""
    chance = random.Random(seed)
    width, height = chance.randint(150, 260), chance.randint(120, 200)
    pen = ImageDraw.Draw(mask := Image.new("L", (width, height)))
    for _ in range(3):
        pen.circle((chance.randrange(width), chance.randrange(height)), chance.randint(12, 30), 1)
    pen.line([0, chance.randrange(height), width, chance.randrange(height)], 2, 9)
    colours = np.array([[90, 130, 70], [70, 110, 140], [140, 135, 125]])[np.asarray(mask)]
    noisy = np.random.default_rng(seed).normal(colours, 25).clip(0, 255).astype(np.uint8)
    return {"image": noisy, "mask": mask}


def u_net(class_count: int) -> keras.Model:
    def block(features: keras.KerasTensor, filters: int) -> keras.KerasTensor:
        for _ in range(2):
            features = keras.layers.Conv2D(filters, 3, padding="same", use_bias=False)(features)
            features = keras.layers.ReLU()(keras.layers.BatchNormalization(momentum=0.8)(features))
        return features

    features = images = keras.Input((None, None, 3))
    skips = []
    for filters in (8, 16):
        skips.append(block(features, filters))
        features = keras.layers.MaxPooling2D()(skips[-1])
    features = block(features, 32)
    for skip in reversed(skips):
        joined = keras.layers.concatenate([keras.layers.UpSampling2D()(features), skip])
        features = block(joined, skip.shape[-1])
    return keras.Model(images, keras.layers.Conv2D(class_count, 1)(features))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", help="images with masks; default: drawn maps")
    parser.add_argument("--inbox", help="new images to predict on")
    parser.add_argument("--out", type=pathlib.Path, help="a new folder; default: a temporary one")
    parser.add_argument("--patch", type=int, default=64, help="a multiple of 4")
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    out = arguments.out or pathlib.Path(tempfile.mkdtemp())
    if arguments.source:
        builder, inbox = cd.prepare(arguments.source, data_dir=out / "data"), arguments.inbox
    else:
        names = ["background", "pond", "road"]
        builder = cd.prepare(map(draw_map, range(40)), data_dir=out / "data", class_names=names)
        inbox = [draw_map(seed)["image"] for seed in range(40, 44)]

    keras.utils.set_random_seed(0)
    train = cd.keras_dataset(
        builder,
        "train",
        patch_size=(arguments.patch, arguments.patch),
        batch_size=8,
        augment=keras.layers.RandomFlip(),
    )
    model = u_net(len(train.class_names))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255)
    model.compile(keras.optimizers.Adam(4e-3), loss)
    # A pass over the dataset takes only one patch of each image.
    model.fit(train.repeat(5), epochs=arguments.epochs, shuffle=False, verbose=2)
    model.save(out / "model.keras")
    saved = cd.save_preprocessing(train, out / "input.json")

    scores = cd.evaluate(builder, model, like=train)
    scores.save_html(out / "scores.html")
    if inbox:
        cd.show(cd.predict(model, inbox, like=saved)).save(out / "new.png")
    print(f"{scores}\n\nThe model and the page of scores are in {out}")


if __name__ == "__main__":
    main()
