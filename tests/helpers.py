"""Makes sources, and reads datasets back through stock TFDS."""

import io
import json
import pathlib
import shutil
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from tfds_catsdogs.cli.main import main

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


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def write(root, files):
    """`files` maps paths to bytes or text; a list of paths, or None, gives distinct pictures."""
    for path, content in (files if isinstance(files, dict) else dict.fromkeys(files)).items():
        if content is None:
            content = encoded(picture(path), "PNG" if path.endswith(".png") else "JPEG")
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def write_classes(root, counts):
    return write(root, [f"{name}/{n}.jpg" for name, count in counts.items() for n in range(count)])


def export(name, folder):
    """A copy of the drawn scene in one format, free to be edited."""
    return pathlib.Path(shutil.copytree(DUMMY / "roboflow" / name, folder / name))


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


def labels(builder):
    """The split and class name of every file."""
    names = builder.info.features["label"].names
    return {
        name: (example["split"], names[example["label"]] if example["label"] >= 0 else None)
        for name, example in examples(builder).items()
    }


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


def command(*arguments):
    return main([str(argument) for argument in arguments])


def run(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done


def python(code, *arguments, **options):
    return run(sys.executable, "-c", code, *arguments, **options)
