"""From a detection export to KerasHub's RetinaNet, its score, and pre-labels for new images.

It needs `pip install keras-hub`. The network is tiny and starts from nothing, so that it learns the
bundled drawings in a minute. For photos, give it a pretrained encoder and a larger size.

python examples/train_detector.py [EXPORT] [--inbox FOLDER] [--out FOLDER]
"""

import argparse
import importlib.resources
import io
import os
import pathlib
import random
import tempfile
import zipfile

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # TensorFlow's start-up chatter.

import keras
import keras_hub
from PIL import Image

import tfds_roboflow as cd


def draw_scenes(out: pathlib.Path) -> None:
    """Writes an export with one leak, and an inbox."""
    chance = random.Random(0)
    sample = zipfile.ZipFile(str(importlib.resources.files("tfds_catsdogs") / "sample.zip"))

    def scene(split: str, drawings: range) -> dict:
        image = Image.new("RGB", (192, 128), tuple(chance.randrange(40, 110) for _ in "rgb"))
        objects = []
        for half in chance.sample([0, 96], chance.randint(1, 2)):
            label, side = chance.choice(["cat", "dog"]), chance.randint(60, 92)
            x, y = half + chance.randint(0, 96 - side), chance.randint(0, 128 - side)
            drawing = sample.read(f"{label}/{chance.choice(drawings):03}.jpg")
            image.paste(Image.open(io.BytesIO(drawing)).resize((side, side)), (x, y))
            objects.append({"label": label, "xyxy": (x, y, x + side, y + side)})
        return {"image": image, "objects": objects, "split": split}

    rows = [scene("train", range(70)) for _ in range(240)]
    rows += [scene("test", range(70, 90)) for _ in range(39)] + [{**rows[0], "split": "test"}]
    cd.export(rows, out / "export", format="coco", data_dir=out / "data")
    (out / "inbox").mkdir()
    for number in range(4):
        scene("new", range(90, 100))["image"].save(out / f"inbox/{number}.jpg")


def retinanet(class_count: int) -> keras.Model:
    encoder = keras_hub.models.ResNetBackbone(
        input_conv_filters=[64],
        input_conv_kernel_sizes=[3],
        stackwise_num_filters=[64, 32, 64, 64],
        stackwise_num_blocks=[1, 1, 1, 1],
        stackwise_num_strides=[1, 2, 2, 2],
        block_type="basic_block",
    )
    backbone = keras_hub.models.RetinaNetBackbone(encoder, min_level=4, max_level=5, use_p5=False)
    anchors = keras_hub.layers.AnchorGenerator(
        "yxyx", 4, 5, num_scales=3, aspect_ratios=[0.6, 1.0, 1.6], anchor_size=2
    )
    model = keras_hub.models.RetinaNetObjectDetector(
        backbone,
        num_classes=class_count,
        bounding_box_format="yxyx",
        anchor_generator=anchors,
        pre_logits_num_conv_layers=1,
        prediction_decoder=keras_hub.layers.NonMaxSuppression(
            "yxyx", from_logits=True, iou_threshold=0.3, confidence_threshold=0.05
        ),
    )
    for layer in encoder.layers:  # Their usual averages would take thousands of steps to settle.
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.8
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", nargs="?", help="default: scenes of the bundled drawings")
    parser.add_argument("--inbox", help="new images to predict on")
    parser.add_argument("--out", type=pathlib.Path, help="a new folder; default: a temporary one")
    parser.add_argument("--size", type=int, default=96, help="a multiple of 32")
    parser.add_argument("--epochs", type=int, default=14)
    arguments = parser.parse_args()
    out = arguments.out or pathlib.Path(tempfile.mkdtemp())
    if not arguments.export:
        draw_scenes(out)
        arguments.export, arguments.inbox = out / "export", out / "inbox"

    keras.utils.set_random_seed(0)
    builder = cd.prepare(arguments.export, data_dir=out / "data", task="detection")
    train = cd.keras_dataset(
        builder,
        "train",
        image_size=(arguments.size, arguments.size),
        pad_to_aspect_ratio=True,
        batch_size=8,
        drop_remainder=True,
        normalize="symmetric",
        augment=keras.layers.RandomFlip("horizontal"),
    )
    cd.show(train).save(out / "training.png")
    model = retinanet(len(train.class_names))
    rate = keras.optimizers.schedules.CosineDecay(3e-3, arguments.epochs * len(train))
    model.compile(
        optimizer=keras.optimizers.Adam(rate, global_clipnorm=10),
        box_loss=keras.losses.MeanAbsoluteError(
            reduction="sum"
        ),  # The default learns boxes slowly.
        jit_compile=False,
    )
    model.fit(train, epochs=arguments.epochs, shuffle=False, verbose=2)
    model.save_weights(out / "model.weights.h5")
    saved = cd.save_preprocessing(train, out / "input.json")

    scores = cd.evaluate(builder, model, like=train)
    scores.save_html(out / "scores.html")
    if arguments.inbox:
        rows = cd.predict(model, arguments.inbox, like=saved, min_score=0.5)
        cd.show(rows).save(out / "new.png")
        cd.export(rows, out / "pre-labels", format="yolo", data_dir=out / "data")
    print(f"{scores}\n\nThe model, the page of scores and any pre-labels are in {out}")


if __name__ == "__main__":
    main()
