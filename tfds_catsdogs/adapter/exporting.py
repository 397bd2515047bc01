"""Writes a dataset back out: as `.npz`, as class folders, or as flat TFRecord files."""

import contextlib
import itertools
import os
import pathlib
import posixpath
import re
import shutil
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfds_catsdogs.adapter.arrays import to_numpy
from tfds_catsdogs.core import images, names
from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.labels import ONE_LABEL_CHOICES
from tfds_catsdogs.core.samples import Size, Task
from tfds_catsdogs.core.stored import Stored, StoredExample
from tfds_catsdogs.records.label_maps import label_map_text

_DEVICE_NAMES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.I)


def require_free(target: pathlib.Path) -> None:
    if os.path.lexists(target) and (not target.is_dir() or any(target.iterdir())):
        raise DatasetError(f"{target} already exists, and is never overwritten. Choose a new path.")


@contextlib.contextmanager
def _new(target: pathlib.Path) -> Iterator[pathlib.Path]:
    """A path to write to, which becomes `target` only when it is complete."""
    require_free(target)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = target.parent / f".exporting-{uuid.uuid4().hex[:8]}"
    staging.mkdir()
    try:
        yield staging / "new"
        require_free(target)
        if target.is_dir() and (staging / "new").is_dir():
            for child in (staging / "new").iterdir():
                child.rename(target / child.name)
        else:
            (staging / "new").rename(target)
    finally:
        shutil.rmtree(staging)


def export_npz(
    stored: Stored, splits: list[str], target: pathlib.Path, size: Size | None, **options: Any
) -> None:
    arrays: dict[str, Any] = {"class_names": np.array(stored.class_names)}
    with _new(target) as path:
        for split in splits:
            *parts, file_names = to_numpy(
                stored.builder, split, image_size=size, with_filenames=True, **options
            )
            arrays.update({f"x_{split}": parts[0], f"filenames_{split}": file_names})
            targets = parts[1] if isinstance(parts[1], dict) else {"y": parts[1]}
            arrays.update({f"{key}_{split}": values for key, values in targets.items()})
        with path.open("wb") as file:
            np.savez(file, **arrays)


def _safe(name: str) -> str:
    """One visible path component that every file system accepts."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[.~]|[. ]$', "_", name)
    name = name.encode()[:200].decode(errors="ignore") or "_"
    return f"_{name}" if _DEVICE_NAMES.fullmatch(name) or names.is_litter(name) else name


def _unused(start: str, end: str, taken: set[str]) -> str:
    options = (f"{start}{f' ({n})' if n > 1 else ''}{end}" for n in itertools.count(1))
    name = next(option for option in options if names.fold(option) not in taken)
    taken.add(names.fold(name))
    return name


def _require_one_label(stored: Stored, splits: list[str]) -> None:
    is_mixed = any(part["mixed"] for split in splits for part in stored.statistics(split))
    if is_mixed or stored.task == Task.SEMANTIC_SEGMENTATION:
        choices = "\n".join(ONE_LABEL_CHOICES.split("\n")[:3]) if stored.task.has_objects else ""
        raise DatasetError(
            f"This format has one label for each picture, and {stored.name} has several. "
            f"--format npz keeps them all. {choices}"
        )


def export_folders(stored: Stored, splits: list[str], target: pathlib.Path) -> None:
    _require_one_label(stored, splits)
    taken: set[str] = set()
    folders = [_unused(_safe(name), "", taken) for name in stored.class_names]
    with _new(target) as root:
        for split in splits:
            for example in stored.examples(split):
                labels = example.labels()
                folder = posixpath.join(_safe(split), folders[labels[0]] if labels else "")
                data = (
                    images.encode(example.image(), lossy=False) if stored.is_raw else example.data
                )
                suffix = ".jpg" if images.sniff(data) == "JPEG" else ".png"
                name, mark, place = posixpath.basename(example.name).partition("#")
                stem = _safe(
                    (names.stem(name) if names.suffix(name) in images.SUFFIXES else name)
                    + mark
                    + place
                )
                (root / folder).mkdir(parents=True, exist_ok=True)
                (root / _unused(posixpath.join(folder, stem), suffix, taken)).write_bytes(data)


def export_tfrecords(stored: Stored, splits: list[str], target: pathlib.Path, *, raw: bool) -> str:
    """Returns the `tf.io` code that reads what was written."""
    _require_one_label(stored, splits)
    import tensorflow as tf

    image_key = "image/raw" if raw else "image/encoded"
    with _new(target) as root:
        root.mkdir()
        (root / "label_map.pbtxt").write_text(label_map_text(stored.class_names, 0), "utf-8")
        for split in splits:
            with tf.io.TFRecordWriter(str(root / f"{_safe(split)}.tfrecord")) as writer:
                for example in stored.examples(split):
                    record = tf.train.Example()
                    for key, value in _flat_fields(stored, example, image_key).items():
                        feature = record.features.feature[key]
                        (
                            feature.int64_list if isinstance(value, int) else feature.bytes_list
                        ).value.append(value)
                    writer.write(record.SerializeToString())
    kinds = {image_key: "string", "image/filename": "string"}
    kinds |= dict.fromkeys(["image/height", "image/width", "image/class/label"], "int64")
    lines = "".join(
        f'    "{key}": tf.io.FixedLenFeature([], tf.{kind}),\n' for key, kind in kinds.items()
    )
    channels = stored.shape[-1]
    decode = f'tf.io.decode_jpeg(example["image/encoded"], channels={channels})'
    if raw:
        shape = f'[example["image/height"], example["image/width"], {channels}]'
        decode = f'tf.reshape(tf.io.decode_raw(example["image/raw"], tf.uint8), {shape})'
    return (
        f"features = {{\n{lines}}}\n\n"
        "def parse(record):\n"
        "    example = tf.io.parse_single_example(record, features)\n"
        f"    image = {decode}\n"
        '    return image, example["image/class/label"]\n'
    )


def _flat_fields(stored: Stored, example: StoredExample, image_key: str) -> dict[str, int | bytes]:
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
        "image/class/label": next(iter(example.labels()), -1),
    }
