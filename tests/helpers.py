"""Pure functions that make sources, and read datasets back through stock TFDS.

They also serve in parametrisation. Whatever needs set-up is a fixture in conftest.py.
"""

import io
import itertools
import json
import pathlib
import struct
import sys
import tempfile
import zlib

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tfds_catsdogs.build import pipeline
from tfds_catsdogs.build.build_job import Job
from tfds_catsdogs.build.registry import layout_sets
from tfds_catsdogs.build.runners import LocalRunner
from tfds_catsdogs.preparing import builder_classes
from tfds_catsdogs.source.listing import list_source
from tfds_catsdogs.store.memo import Memo

ROOT = pathlib.Path(__file__).parent.parent
DUMMY = ROOT / "dummy_data"
SHARED = ROOT.parent / "shared"
PROGRAMS = pathlib.Path(sys.executable).parent
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real samples are not here")


def picture(seed, size=(24, 32)):
    """Smooth like a photo, and different for every seed."""
    noise = np.random.default_rng(zlib.crc32(str(seed).encode()))
    coarse = noise.integers(30, 200, (5, 5, 1)) + noise.integers(0, 50, (5, 5, 3))
    return Image.fromarray(coarse.astype(np.uint8)).resize(size[::-1], Image.Resampling.BICUBIC)


def textured(seed):
    """With enough detail for the search for copies."""
    image = picture(seed, (96, 128))
    for n in range(4):
        image.paste(picture((seed, n), (30, 20)), (8 + 28 * n, (seed * 13 + n * 23) % 60))
    return image


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


# How a camera stores an upright image under each orientation, from the EXIF standard.
STORED = {
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def oriented(image, orientation, kind="JPEG", **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(
        Image.fromarray(STORED[orientation](np.asarray(image))),
        kind,
        exif=exif.tobytes(),
        **options,
    )


def _chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, depth, colour_type, rows):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + _chunk(b"IHDR", header)
        + _chunk(b"IDAT", zlib.compress(rows))
        + _chunk(b"IEND", b"")
    )


def write(root, files):
    """`files` maps paths to bytes or text; a list of paths, or None, gives distinct images."""
    for path, content in (files if isinstance(files, dict) else dict.fromkeys(files)).items():
        if content is None:
            content = encoded(picture(path), "PNG" if path.endswith(".png") else "JPEG")
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def write_classes(root, counts):
    return write(root, [f"{name}/{n}.jpg" for name, count in counts.items() for n in range(count)])


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def examples(builder):
    """Every example by file name, with its split."""
    return {
        example["image/filename"].decode(): {**example, "split": split}
        for split in builder.info.splits
        for example in tfds.as_numpy(builder.as_dataset(split))
    }


def _unparsed(builder):
    """Each record's name, split and features. tf.data would take longer to start than a build."""
    import tensorflow as tf

    for split, info in builder.info.splits.items():
        if builder.info.file_format.value != "tfrecord":
            records = builder.as_data_source(split, deserialize_method="raw_bytes")
        else:
            shards = map(tf.compat.v1.io.tf_record_iterator, map(str, info.filepaths))
            records = itertools.chain(*shards)
        for record in records:
            features = tf.train.Example.FromString(record).features.feature
            yield features["image/filename"].bytes_list.value[0].decode(), split, features


def labels(builder):
    """The split and class name of every file."""
    names = dict(enumerate(builder.info.features["label"].names)) | {-1: None}
    return {
        name: (split, names[features["label"].int64_list.value[0]])
        for name, split, features in _unparsed(builder)
    }


def names_by_split(builder):
    found = {}
    for name, split, _ in _unparsed(builder):
        found.setdefault(split, []).append(name)
    return found


def plain(value):
    """Nested arrays as nested lists, for comparing."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def listed(builder, kind):
    entries = json.loads((builder.data_path / "files.json").read_text())[kind]
    return {entry["path"]: entry["reason"] for entry in entries}


def manifest(builder):
    return builder.info.metadata["tfds_catsdogs"]


def notes(builder):
    return "\n".join(manifest(builder)["notes"])


def snapshot(folder):
    folder = pathlib.Path(folder)
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def planned(source, builder="roboflow_local", **options):
    """All that a build would store, without writing shards."""
    reader = builder_classes()[builder](source=source, **options)
    with tempfile.TemporaryDirectory() as scratch:
        job = Job(
            config=reader.builder_config,
            listing=list_source(str(source)),
            layouts=reader._LAYOUTS,
            all_layouts=layout_sets(),
            runner=LocalRunner("", tfds.download.DownloadConfig()),
            memo=Memo(scratch),
            scratch=scratch,
        )
        build = pipeline.build(job, write=lambda plan: None)
        features = build.encoder.features()
        made = {
            split: [
                plain(features.encode_example(build.encoder.examples([item])[0][1]))
                for item in items
            ]
            for split, items in build.splits.items()
        }
    return build.scan.class_names, made, build.ledger.skipped
