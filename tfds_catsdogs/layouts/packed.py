"""MNIST's idx files and CIFAR's binary batches. Nothing is unpickled."""

import gzip
import math
import os
import posixpath
import re
import tempfile

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.files import READ_ERRORS, File, failure_text
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts import class_lists
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.raw_pixels import RawPixels
from tfds_catsdogs.source.tree import Tree

_IDX_IMAGES = re.compile(r"(.*)images[.-]idx3[.-]ubyte(\.gz)?", re.I)
_CIFAR = re.compile(r"(.*/)?(data_batch_\d+|test_batch|train|test)\.bin", re.I)
_PICKLED = re.compile(r"(.*/)?(data_batch_\d+|test_batch|batches\.meta|meta)")
_CIFAR_SHAPE = (3, 32, 32)
_BLOCK = 1 << 20


def _idx_files(tree: Tree) -> list[str]:
    """An unpacked file stands for the packed one beside it."""
    found = [path for path in tree.files if _IDX_IMAGES.fullmatch(path)]
    return list(
        {re.sub(r"\.gz$|[.-]|/[^/]*ubyte(?=/)", "", p): p for p in sorted(found)[::-1]}.values()
    )


def _cifar_files(tree: Tree) -> list[str]:
    return [
        path
        for path in tree.with_suffix(".bin")
        if _CIFAR.fullmatch(path) and _label_bytes(tree, path)
    ]


def _label_bytes(tree: Tree, path: str) -> int:
    """CIFAR-10 has one label before each picture; CIFAR-100 a coarse and a fine one."""
    count = 1 if "batch" in posixpath.basename(path).lower() else 2
    size = tree.files[path].size
    return count if size and size % (math.prod(_CIFAR_SHAPE) + count) == 0 else 0


def is_packed(tree: Tree) -> bool:
    """Not where the pictures have also been written out as files, which then take more room."""
    packed = sum(tree.files[path].size for path in _idx_files(tree) + _cifar_files(tree))
    return bool(packed) and len(tree.pictures) < max(1, min(1000, packed / 3000))


def files_of(tree: Tree) -> list[str]:
    return _idx_files(tree) + _cifar_files(tree) if is_packed(tree) else []


def refuse_pickles(tree: Tree) -> None:
    pickled = [
        p for p in tree.files if _PICKLED.fullmatch(p) or names.suffix(p) in (".pkl", ".pickle")
    ]
    if pickled:
        raise DatasetError(
            f"{some(sorted(pickled), 3)} seem to be Python pickles, which can run code and are "
            "never opened. For CIFAR, download the binary version."
        )


def read(tree: Tree) -> Scan:
    idx = sorted(_idx_files(tree))
    paths = idx or _cifar_files(tree)
    splits = {path: _split_of(path) for path in paths}
    if len({posixpath.dirname(p) for p in paths}) > 2 or (
        idx and len(set(splits.values())) < len(idx)
    ):
        raise DatasetError(f"{some(paths)} are from several datasets. Give a folder with just one.")
    rows = [
        (f"{path}#{number}", picture, splits[path], label)
        for path in paths
        for number, (picture, label) in enumerate((_idx if idx else _cifar)(tree, path), 1)
    ]
    ids = {label for *_, label in rows if label is not None}
    fine = tree.with_name("fine_label_names.txt")
    listed = class_lists.find(tree)
    if fine:
        lines = text.lines(text.read_text(tree, fine[0]))
        listed = class_lists.ClassList(fine[0], names.class_list(line for _, line in lines))
    by_id = (listed and listed.by_id(ids)) or {n: str(n) for n in range(max(ids, default=0) + 1)}
    samples = [
        Sample(name, picture, split, () if label is None else (by_id[label],))
        for name, picture, split, label in rows
    ]
    layout = "MNIST's idx files" if idx else "CIFAR's binary batches"
    return Scan(samples, "classification", layout, list(by_id.values()), labels_from=layout)


def _split_of(path: str) -> str | None:
    name = posixpath.basename(path).lower()
    by_name = "test" if "t10k" in name else "train" if "data_batch" in name else None
    return by_name or names.split_in_file_name(path) or names.split_of_folder(path)


def _plain(tree: Tree, path: str) -> File:
    """The content as a stretch of a file, so that workers can fetch any one picture."""
    tree.ledger.read.add(path)
    file = tree.files[path]
    is_gzip = file.head(2) == b"\x1f\x8b"
    if not is_gzip and file.member is None:
        return file
    descriptor, location = tempfile.mkstemp(dir=tree.scratch)
    os.chmod(location, 0o644)  # Beam's workers may run as another user.
    with file.open() as raw, open(descriptor, "wb") as target:
        source = gzip.open(raw) if is_gzip else raw  # noqa: SIM115 - it owns nothing
        while True:
            try:
                block = source.read(_BLOCK)
            except READ_ERRORS as error:
                raise Fault(f"it cannot be unpacked ({failure_text(error)})", path) from error
            if not block:
                return File(location, target.tell())
            target.write(block)
            tree.limits.check_expansion(path, file.size, target.tell())


def _stretch(file: File, start: int, size: int) -> File:
    return File(file.location, size, (file.offset or 0) + start)


def _idx_shape(file: File, path: str, dimensions: int) -> list[int]:
    head = file.head(4 + 4 * dimensions)
    shape = [int.from_bytes(head[at : at + 4]) for at in range(4, len(head), 4)]
    if head[:4] != bytes([0, 0, 8, dimensions]) or file.size != len(head) + math.prod(shape):
        raise Fault("it is not an idx file of bytes, or it is cut short", path)
    return shape


def _idx(tree: Tree, path: str) -> list[tuple[RawPixels, int | None]]:
    file = _plain(tree, path)
    count, height, width = _idx_shape(file, path, 3)
    start = re.escape(posixpath.basename(path).lower().partition("images")[0])
    wanted = re.compile(rf"(.*/)?{start}labels[.-]idx1[.-]ubyte(\.gz)?", re.I)
    labels: list[int | None] = [None] * count
    for other in sorted(filter(wanted.fullmatch, tree.files), key=len)[:1]:
        label_file = _plain(tree, other)
        if _idx_shape(label_file, other, 1) != [count]:
            raise Fault(f"it does not have one label for each of the {count} in {path}", other)
        labels = list(label_file.load()[8:])
    # EMNIST stores its pictures column by column.
    axes = (1, 0, 2) if "emnist" in posixpath.basename(path).lower() else (0, 1, 2)
    size = height * width
    return [
        (RawPixels(_stretch(file, 16 + n * size, size), (height, width, 1), axes), label)
        for n, label in enumerate(labels)
    ]


def _cifar(tree: Tree, path: str) -> list[tuple[RawPixels, int | None]]:
    file, skip, size = _plain(tree, path), _label_bytes(tree, path), math.prod(_CIFAR_SHAPE)
    labels = file.load()[skip - 1 :: size + skip]
    return [
        (RawPixels(_stretch(file, n * (size + skip) + skip, size), _CIFAR_SHAPE, (1, 2, 0)), label)
        for n, label in enumerate(labels)
    ]
