"""The other ways to read a folder, each with its best ordinary settings."""

import keras
import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from PIL import Image
from stock_builder import labelled_files, stock_build

AUTOTUNE = tf.data.AUTOTUNE
BATCH = 32
SHUFFLE_BUFFER = 1000


def with_tuner(dataset, is_on):
    options = tf.data.Options()
    options.autotune.enabled = is_on
    return dataset.with_options(options)


def prefetched(dataset):
    """The tuner sleeps ever longer, and an epoch waits for it to wake, which would flatter us."""
    return with_tuner(dataset.prefetch(AUTOTUNE), False)


def _finish(pairs, side):
    """Resizes and scales decoded (image, label) pairs, then batches."""
    resized = pairs.map(lambda x, y: (tf.image.resize(x, (side, side)), y), AUTOTUNE)
    return prefetched(resized.batch(BATCH).map(lambda x, y: (x * (1 / 255), y), AUTOTUNE))


def _decode(data, label):
    return tf.io.decode_jpeg(data, 3), label


def keras_loader(folder, side, batch_size=BATCH):
    dataset = keras.utils.image_dataset_from_directory(
        folder, image_size=(side, side), batch_size=batch_size, verbose=False
    )
    return prefetched(dataset.map(lambda x, y: (x * (1 / 255), y), AUTOTUNE))


def keras_cached(folder, side):
    """Caches images, so that every epoch has new batches, as ours does."""
    cached = keras_loader(folder, side, None).cache()
    return prefetched(cached.shuffle(len(cached)).batch(BATCH))


def keras_cached_batches(folder, side):
    """The tutorials' way: the same batches for ever, only in a new order. It copies nothing."""
    return prefetched(keras_loader(folder, side).cache().shuffle(SHUFFLE_BUFFER))


def image_folder(folder, side, scratch):
    root = scratch / f"image-folder-{side}"
    if not root.exists():
        root.mkdir()
        (root / "train").symlink_to(folder, target_is_directory=True)
    pairs = tfds.ImageFolder(str(root)).as_dataset("train", shuffle_files=True, as_supervised=True)
    return _finish(pairs, side)


def stock_tfds(folder, side, scratch):
    builder = stock_build(folder, scratch / "stock", checked=False)
    encoded = builder.as_dataset(
        "train", as_supervised=True, decoders={"image": tfds.decode.SkipDecoding()}
    )
    return _finish(encoded.shuffle(SHUFFLE_BUFFER).map(_decode, AUTOTUNE), side)


def hand_written(folder, side, scratch):
    path = scratch / "hand.tfrecord"
    if not path.exists():
        with tf.io.TFRecordWriter(str(path)) as writer:
            for file, label in labelled_files(folder):
                example = tf.train.Example()
                example.features.feature["image"].bytes_list.value.append(file.read_bytes())
                example.features.feature["label"].int64_list.value.append(label)
                writer.write(example.SerializeToString())
    spec = {
        "image": tf.io.FixedLenFeature((), tf.string),
        "label": tf.io.FixedLenFeature((), tf.int64),
    }

    def parse(record):
        example = tf.io.parse_single_example(record, spec)
        return _decode(example["image"], example["label"])

    return _finish(
        tf.data.TFRecordDataset(str(path)).shuffle(SHUFFLE_BUFFER).map(parse, AUTOTUNE), side
    )


class HuggingFace:
    """Decodes on two threads, which its streaming mode offers."""

    def __init__(self, folder, side, scratch):
        import datasets

        datasets.disable_progress_bars()
        self.side = side
        found = datasets.load_dataset(
            "imagefolder", data_dir=str(folder), cache_dir=str(scratch / "hf"), split="train"
        )
        self.dataset = found.shuffle().to_iterable_dataset().decode(num_threads=2)

    def __iter__(self):
        for batch in self.dataset.iter(BATCH):
            images = [
                image.convert("RGB").resize((self.side,) * 2, Image.Resampling.BILINEAR)
                for image in batch["image"]
            ]
            yield np.stack(images) * np.float32(1 / 255), np.array(batch["label"])
