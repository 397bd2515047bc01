"""Flat TFRecord files, for code that expects plain ones."""

import pathlib

from tfds_catsdogs.base.tfds_private import Example
from tfds_catsdogs.export.file_names import safe
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.formats.records.label_maps import label_map_text
from tfds_catsdogs.imaging import images
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample


def write(job: Job, path: pathlib.Path) -> str:
    job.require_one_label()
    import tensorflow as tf

    stored = job.stored
    image_key = "image/raw" if job.raw else "image/encoded"
    path.mkdir()
    (path / "label_map.pbtxt").write_text(label_map_text(stored.class_names, 0), "utf-8")
    for split in job.splits:
        with tf.io.TFRecordWriter(str(path / f"{safe(split)}.tfrecord")) as writer:
            for example in stored.examples(split):
                record = Example()
                for key, value in _flat_fields(stored, example, image_key).items():
                    feature = record.features.feature[key]
                    values = feature.int64_list if isinstance(value, int) else feature.bytes_list
                    values.value.append(value)
                writer.write(record.SerializeToString())
    return _parser(stored, image_key)


def _parser(stored: StoredDataset, image_key: str) -> str:
    kinds = {image_key: "string", "image/filename": "string"}
    kinds |= dict.fromkeys(["image/height", "image/width", "image/class/label"], "int64")
    lines = "".join(
        f'    "{key}": tf.io.FixedLenFeature([], tf.{kind}),\n' for key, kind in kinds.items()
    )
    channels = stored.shape[-1]
    decode = f'tf.io.decode_jpeg(example["image/encoded"], channels={channels})'
    if image_key == "image/raw":
        shape = f'[example["image/height"], example["image/width"], {channels}]'
        decode = f'tf.reshape(tf.io.decode_raw(example["image/raw"], tf.uint8), {shape})'
    return (
        f"features = {{\n{lines}}}\n\n"
        "def parse(record):\n"
        "    example = tf.io.parse_single_example(record, features)\n"
        f"    image = {decode}\n"
        '    return image, example["image/class/label"]\n'
    )


def _flat_fields(
    stored: StoredDataset, example: StoredExample, image_key: str
) -> dict[str, int | bytes]:
    data = example.data
    if image_key == "image/raw":
        data = example.image().convert("L" if stored.shape[-1] == 1 else "RGB").tobytes()
    elif stored.is_raw or images.sniff(data) != "JPEG":
        data = images.encode(example.image(), lossy=True)
    height, width = example.size()
    return {
        image_key: data,
        "image/filename": example.name.encode(),
        "image/height": height,
        "image/width": width,
        "image/class/label": next(iter(example.targets.labels), -1),
    }
