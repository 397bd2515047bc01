"""MNIST's idx files and CIFAR's binary batches. Nothing is unpickled."""

import gzip
import math
import os
import posixpath
import re
import tempfile
from collections.abc import Iterator, Sequence

import numpy as np

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError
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
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4"}
# The first is the class, and the rest tell of the writer.
_QMNIST_COLUMNS = 8
_LARGEST_ID = 65535
_BLOCK = 1 << 20
_AGAIN = "Download or write it again"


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
    """CIFAR-10 has one label before each image; CIFAR-100 a coarse and a fine one."""
    count = 1 if "batch" in posixpath.basename(path).lower() else 2
    size = tree.files[path].size
    return count if size and size % (math.prod(_CIFAR_SHAPE) + count) == 0 else 0


def is_packed(tree: Tree) -> bool:
    """Not where the images have also been written out as files, which then take more room."""
    packed = sum(tree.files[path].size for path in _idx_files(tree) + _cifar_files(tree))
    return bool(packed) and len(tree.pictures) < max(1, min(1000, packed / 3000))


def files_of(tree: Tree) -> list[str]:
    return _idx_files(tree) + _cifar_files(tree) if is_packed(tree) else []


def refuse_pickles(tree: Tree) -> None:
    pickled = [
        p for p in tree.files if _PICKLED.fullmatch(p) or names.suffix(p) in (".pkl", ".pickle")
    ]
    if pickled:
        raise LayoutError(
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
        raise LayoutError(f"{some(paths)} are from several datasets. Give a folder with just one.")
    rows = [
        (f"{path}#{number}", picture, splits[path], label)
        for path in paths
        for number, (picture, label) in enumerate((_idx if idx else _cifar)(tree, path), 1)
    ]
    ids = {label for *_, label in rows if label is not None}
    listed = _class_list(tree)
    by_id = (listed and listed.by_id(ids)) or {n: str(n) for n in range(max(ids, default=0) + 1)}
    samples = [
        Sample(name, picture, split, () if label is None else (by_id[label],))
        for name, picture, split, label in rows
    ]
    layout = "MNIST's idx files" if idx else "CIFAR's binary batches"
    return Scan(samples, "classification", layout, list(by_id.values()), labels_from=layout)


def _class_list(tree: Tree) -> class_lists.ClassList | None:
    if fine := tree.with_name("fine_label_names.txt"):
        lines = text.lines(text.read_text(tree, fine[0]))
        return class_lists.ClassList(fine[0], names.class_list(line for _, line in lines))
    return class_lists.find(tree)


def _split_of(path: str) -> str | None:
    name = posixpath.basename(path).lower()
    by_name = "test" if "t10k" in name else "train" if "data_batch" in name else None
    return by_name or names.split_in_file_name(path) or names.split_of_folder(path)


def _blocks(tree: Tree, path: str, size: int) -> Iterator[bytes]:
    """The content, unpacked, `size` bytes at a time."""
    try:
        with tree.files[path].open() as raw:
            source = gzip.open(raw) if _is_gzip(tree, path) else raw  # noqa: SIM115 - it owns nothing
            while block := source.read(size):
                yield block
    except READ_ERRORS as error:
        raise Fault(f"it cannot be unpacked ({failure_text(error)}). {_AGAIN}", path) from error


def _is_gzip(tree: Tree, path: str) -> bool:
    return tree.files[path].head(2) == b"\x1f\x8b"


def _plain(tree: Tree, path: str, size: int) -> File:
    """The content of `size` bytes as a file, from which workers can fetch any one image."""
    file = tree.files[path]
    if _is_gzip(tree, path) or file.member is not None:
        tree.limits.check_expansion(path, file.size, size)
        descriptor, location = tempfile.mkstemp(dir=tree.scratch)
        os.chmod(location, 0o644)  # Beam's workers may run as another user.
        with open(descriptor, "wb") as target:
            for block in _blocks(tree, path, _BLOCK):
                target.write(block)
                if target.tell() > size:
                    break
            file = File(location, target.tell())
    if file.size != size:
        raise Fault(f"it does not hold the {size:,} bytes that its header gives. {_AGAIN}", path)
    tree.ledger.read.add(path)
    return file


def _stretch(file: File, start: int, size: int) -> File:
    return File(file.location, size, (file.offset or 0) + start)


def _column(file: File, start: int, row_size: int, dtype: np.dtype, at: int) -> list[int]:
    """The value at place `at` of each row of bytes, read a block at a time."""
    step = max(1, _BLOCK // row_size) * row_size
    found: list[int] = []
    for offset in range(start, file.size, step):
        block = _stretch(file, offset, min(step, file.size - offset)).load()
        found += np.frombuffer(block, dtype)[at :: row_size // dtype.itemsize].tolist()
    return found


def _check_limits(tree: Tree, path: str, count: int, shape: tuple[int, int, int]) -> None:
    """Before anything is unpacked or listed. All its images have one size, so none would stay."""
    height, width, channels = shape
    if not height * width:
        raise Fault(f"its header gives {count:,} images without any pixels. {_AGAIN}", path)
    for limit, amount, what in (
        ("max_pixels", height * width, "pixels in each image"),
        ("max_picture_bytes", height * width * channels, "bytes in each image"),
        ("max_archive_files", count, "images"),
    ):
        if amount > getattr(tree.limits, limit):
            raise Fault(f"its {amount:,} {what} are {tree.limits.exceeded(limit)}", path)


def _idx_header(tree: Tree, path: str) -> tuple[np.dtype, list[int]] | None:
    """The type and shape of its values; None unless it is an idx file of whole numbers."""
    head = next(_blocks(tree, path, 64), b"")
    if len(head) < 4 or head[:2] != b"\0\0" or head[2] not in _IDX_TYPES:
        return None
    shape = [int.from_bytes(head[4 + 4 * n : 8 + 4 * n]) for n in range(head[3])]
    return np.dtype(_IDX_TYPES[head[2]]), shape


def _idx(tree: Tree, path: str) -> list[tuple[RawPixels, int | None]]:
    header = _idx_header(tree, path)
    if not header or header[0] != np.uint8 or len(header[1]) != 3:
        raise Fault(f"it is not an idx file of 8-bit images. {_AGAIN}", path)
    count, height, width = header[1]
    shape, size = (height, width, 1), height * width
    _check_limits(tree, path, count, shape)
    file = _plain(tree, path, 16 + count * size)
    # EMNIST stores its images column by column.
    axes = (1, 0, 2) if "emnist" in posixpath.basename(path).lower() else (0, 1, 2)
    return [
        (RawPixels(_stretch(file, 16 + n * size, size), shape, axes), label)
        for n, label in enumerate(_idx_labels(tree, path, count))
    ]


def _label_files(tree: Tree, path: str) -> list[str]:
    """The files that are named as the labels of these images, nearest first."""

    def letters(other: str) -> str:
        return re.sub(r"[\W_]", "", posixpath.basename(other).lower())

    start, splits = letters(path).partition("images")[0] + "label", (None, _split_of(path))
    found = [p for p in tree.files if letters(p).startswith(start) and _split_of(p) in splits]
    return sorted(found, key=lambda p: (posixpath.dirname(p) != posixpath.dirname(path), len(p)))


def _idx_labels(tree: Tree, path: str, count: int) -> Sequence[int | None]:
    for other in _label_files(tree, path):
        if not (header := _idx_header(tree, other)):
            continue
        dtype, shape = header
        if shape not in ([count], [count, 1], [count, _QMNIST_COLUMNS]):
            raise Fault(
                f"its shape is {shape}, so it does not have one label for each of the {count} "
                f"images in {path}. Give a file with one class id for each",
                other,
            )
        start, row_size = 4 + 4 * len(shape), math.prod(shape[1:]) * dtype.itemsize
        labels = _column(_plain(tree, other, start + count * row_size), start, row_size, dtype, 0)
        is_one_hot = shape[1:] == [_QMNIST_COLUMNS] and max(labels, default=0) <= 1
        if is_one_hot or not all(0 <= label <= _LARGEST_ID for label in labels):
            raise Fault(f"its values are not class ids. Give one in 0..{_LARGEST_ID} each", other)
        return labels
    _refuse_unread_labels(tree, path, count)
    say = tree.ledger.note if _split_of(path) == "test" else tree.ledger.warn
    say(f"{path} has no file of labels, so its images are unlabelled.")
    return [None] * count


def _refuse_unread_labels(tree: Tree, path: str, count: int) -> None:
    known = {p for other in _idx_files(tree) if other != path for p in _label_files(tree, other)}
    listed = _class_list(tree)
    if listed and len(listed.names) < count:  # Else it may have a line for each image.
        known.add(listed.path)
    unread = [
        other
        for other in tree.files
        if other not in known
        and vocabulary.PACKED_LABELS_NAME.search(posixpath.basename(other))
        and not _IDX_IMAGES.fullmatch(other)
        and (_split_of(path) is None or _split_of(other) in (None, _split_of(path)))
    ]
    if unread:
        wanted = _IDX_IMAGES.sub(r"\1labels-idx1-ubyte", path)
        raise LayoutError(
            f"{some(unread, 3)} may hold the labels of {path}, but cannot be read as such. Save "
            f"them as an idx file of whole numbers named {wanted}, or move them out of the source "
            "to keep the images unlabelled."
        )


def _cifar(tree: Tree, path: str) -> list[tuple[RawPixels, int | None]]:
    skip, size, whole = _label_bytes(tree, path), math.prod(_CIFAR_SHAPE), tree.files[path].size
    _check_limits(tree, path, whole // (size + skip), _CIFAR_SHAPE[::-1])
    file = _plain(tree, path, whole)
    return [
        (RawPixels(_stretch(file, n * (size + skip) + skip, size), _CIFAR_SHAPE, (1, 2, 0)), label)
        for n, label in enumerate(_column(file, 0, size + skip, np.dtype(np.uint8), skip - 1))
    ]
