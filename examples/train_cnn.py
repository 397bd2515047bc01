"""Trains a two-block CNN at 28 px and at 128 px.

python examples/train_cnn.py [SOURCE] [--logs DIR]
"""

import argparse
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # TensorFlow's start-up chatter.

import keras

import tfds_catsdogs


def two_block_cnn(side: int, class_count: int) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((side, side, 3)),
            keras.layers.Conv2D(16, 3, strides=1 + side // 100, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(64, activation="relu"),
            keras.layers.Dense(class_count, activation="softmax"),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", help="default: the bundled sample")
    parser.add_argument("--data-dir")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--logs", help="a folder for TensorBoard; needs `pip install tensorboard`")
    arguments = parser.parse_args()

    builder = tfds_catsdogs.prepare(arguments.source, data_dir=arguments.data_dir)
    for side in (28, 128):
        keras.utils.set_random_seed(0)
        options = {"image_size": (side, side), "batch_size": 16, "normalize": "symmetric"}
        flip = keras.layers.RandomFlip("horizontal")
        train = tfds_catsdogs.keras_dataset(builder, "train", augment=flip, **options)
        test = tfds_catsdogs.keras_dataset(builder, "test", like=train)
        model = two_block_cnn(side, len(train.class_names))
        model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        model.fit(
            train,
            epochs=arguments.epochs,
            class_weight=tfds_catsdogs.class_weights(builder),
            callbacks=[keras.callbacks.TensorBoard(f"{arguments.logs}/{side}px")]
            if arguments.logs
            else [],
            shuffle=False,  # The dataset shuffles itself.
            verbose=2,
        )
        print(tfds_catsdogs.evaluate(test, model))


if __name__ == "__main__":
    main()
