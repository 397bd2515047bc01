"""From a detection export to a small detector, its score, its mistakes and new predictions.

It needs `pip install pycocotools`.

python examples/train_detector.py [EXPORT] [--inbox FOLDER] [--out FOLDER]
"""

import argparse
import importlib.resources
import io
import json
import os
import pathlib
import random
import shutil
import tempfile
import zipfile

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # TensorFlow's start-up chatter.

import keras
import numpy as np
import tensorflow as tf
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import tfds_roboflow as cd

SIDE, CELLS = 128, 8
MOST_BOXES = 20


def draw_export(folder: pathlib.Path) -> None:
    """Scenes of the bundled drawings, laid out as Roboflow's COCO download, with one leak."""
    chance, leaked = random.Random(0), []
    sample = zipfile.ZipFile(str(importlib.resources.files("tfds_catsdogs") / "sample.zip"))
    for split, count, drawings in [
        ("train", 240, range(70)),
        ("test", 40, range(70, 90)),
        ("inbox", 4, range(90, 100)),
    ]:
        (place := folder / ("inbox" if split == "inbox" else f"export/{split}")).mkdir(parents=True)
        images, annotations = [], []
        for number in range(count):
            scene = Image.new("RGB", (192, 128), tuple(chance.randrange(40, 110) for _ in "rgb"))
            for half in chance.sample([0, 96], chance.randint(1, 2)):
                label, side = chance.randint(0, 1), chance.randint(60, 92)
                x, y = half + chance.randint(0, 96 - side), chance.randint(0, 128 - side)
                name = f"{['cat', 'dog'][label]}/{chance.choice(drawings):03}.jpg"
                scene.paste(Image.open(io.BytesIO(sample.read(name))).resize((side, side)), (x, y))
                annotations.append(
                    {"image_id": number, "category_id": label + 1, "bbox": [x, y, side, side]}
                )
            scene.save(place / f"{split}{number}.jpg", quality=92)
            images.append({"id": number, "file_name": f"{split}{number}.jpg"})
        if split == "test":
            shutil.copy(folder / "export/train/train0.jpg", place / "test0.jpg")
            annotations = [a for a in annotations if a["image_id"]] + leaked
        leaked = [a for a in annotations if not a["image_id"]]
        if split != "inbox":
            categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
            document = {"images": images, "annotations": annotations, "categories": categories}
            (place / "_annotations.coco.json").write_text(json.dumps(document))


def detector(class_count: int) -> keras.Model:
    """For each cell of a grid: a score for each class, and the box of the object centred there."""
    layers: list[keras.Layer] = [keras.Input((SIDE, SIDE, 3))]
    for filters, stride in [(16, 2), (32, 2), (48, 2), (64, 2), (64, 1), (64, 1)]:
        layers += [
            keras.layers.Conv2D(filters, 3, stride, "same", use_bias=False),
            keras.layers.BatchNormalization(momentum=0.8),
            keras.layers.ReLU(),
        ]
    return keras.Sequential(
        [*layers, keras.layers.Conv2D(class_count + 4, 1, activation="sigmoid")]
    )


def on_the_grid(targets: dict[str, tf.Tensor], class_count: int) -> tf.Tensor:
    """From boxes as "rel_center_xywh". Padding has the label -1, and lands in no cell."""
    centres, sizes = targets["boxes"][..., :2] * CELLS, targets["boxes"][..., 2:]
    cell = tf.cast(tf.floor(centres), tf.int32)
    values = tf.concat([tf.one_hot(targets["labels"], class_count), centres % 1, sizes], -1)
    places = tf.one_hot(cell[..., 1] * CELLS + cell[..., 0], CELLS**2)
    grid = (
        tf.einsum("bnc,bnv->bcv", places, values)
        / tf.maximum(tf.reduce_sum(places, 1), 1)[..., None]
    )
    return tf.reshape(grid, (-1, CELLS, CELLS, class_count + 4))


def loss(truth: tf.Tensor, guess: tf.Tensor) -> tf.Tensor:
    present = tf.reduce_sum(truth[..., :-4], -1)
    classes = keras.losses.binary_crossentropy(truth[..., :-4], guess[..., :-4]) * (1 + 5 * present)
    return classes + 5 * present * tf.reduce_sum(tf.abs(truth[..., -4:] - guess[..., -4:]), -1)


def boxes_from(grids: np.ndarray) -> dict[str, np.ndarray]:
    """The best cells among their neighbours, in the form of the dataset's own targets."""
    scores = grids[..., :-4].max(-1, keepdims=True)
    scores = (scores * (scores == tf.nn.max_pool2d(scores, 3, 1, "SAME").numpy())).reshape(
        len(grids), -1
    )
    best = np.argsort(-scores)[:, :MOST_BOXES]
    cells = np.take_along_axis(grids.reshape(len(grids), CELLS**2, -1), best[..., None], 1)
    centres = (np.stack([best % CELLS, best // CELLS], -1) + cells[..., -4:-2]) / CELLS
    return {
        "boxes": np.concatenate([centres, cells[..., -2:]], -1),
        "labels": cells[..., :-4].argmax(-1),
        "confidence": np.take_along_axis(scores, best, 1),
    }


def coco_score(annotations: pathlib.Path, found: dict[str, np.ndarray]) -> float:
    """An export numbers its pictures in the order of an unshuffled dataset, and classes from 1."""
    truth, results = COCO(annotations), []
    for row, (number, image) in enumerate(sorted(truth.imgs.items())):
        for box, label, score in zip(*(found[key][row] for key in found), strict=True):
            x, y, width, height = (box * ([image["width"], image["height"]] * 2)).tolist()
            bbox = [x - width / 2, y - height / 2, width, height]
            results.append(
                {
                    "image_id": number,
                    "category_id": int(label) + 1,
                    "bbox": bbox,
                    "score": float(score),
                }
            )
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", nargs="?", help="default: scenes of the bundled drawings")
    parser.add_argument("--inbox", help="new pictures to predict on")
    parser.add_argument("--out", type=pathlib.Path, help="a new folder; default: a temporary one")
    parser.add_argument("--epochs", type=int, default=12)
    arguments = parser.parse_args()
    out = arguments.out or pathlib.Path(tempfile.mkdtemp())
    if not arguments.export:
        draw_export(out)
        arguments.export, arguments.inbox = out / "export", out / "inbox"

    options = {"data_dir": out / "data", "task": "detection"}
    found = cd.report(arguments.export, **options)
    found.save_html(out / "report.html")
    builder = cd.prepare(arguments.export, fixes=found.draft_fixes(out / "fixes.yaml"), **options)
    print(f"Leaks: {len(found['leaks'])}; after the fixes: {len(cd.report(builder)['leaks'])}")

    keras.utils.set_random_seed(0)
    shift = keras.layers.RandomTranslation(0.06, 0.06, fill_mode="constant")
    train = cd.keras_dataset(
        builder,
        "train",
        image_size=(SIDE, SIDE),
        batch_size=16,
        normalize="symmetric",
        bounding_box_format="rel_center_xywh",
        augment=[keras.layers.RandomFlip("horizontal"), shift],
    )
    cd.show(train).save(out / "training.png")
    class_count = len(train.class_names)
    model = detector(class_count)
    rate = keras.optimizers.schedules.CosineDecay(4e-3, arguments.epochs * len(train))
    model.compile(keras.optimizers.Adam(rate), loss)
    grids = train.map(lambda images, targets: (images, on_the_grid(targets, class_count)))
    model.fit(grids, epochs=arguments.epochs, shuffle=False, verbose=2)

    split = "test" if "test" in builder.info.splits else "validation"
    test = cd.keras_dataset(builder, split, like=train)
    predicted = boxes_from(model.predict(test, verbose=0))
    cd.show(test, predictions=predicted, count=6).save(out / "mistakes.png")
    exported = cd.export(builder, out / "coco", format="coco", split=split)
    score = coco_score(exported / split / "_annotations.coco.json", predicted)
    if arguments.inbox:
        new = cd.keras_dataset(arguments.inbox, labels=None, like=train)
        cd.show(new, predictions=boxes_from(model.predict(new, verbose=0))).save(out / "new.png")
    print(f"The report, the fixes and the pictures are in {out}")
    print(f"Average precision at an overlap of 0.5: {score:.2f}")


if __name__ == "__main__":
    main()
