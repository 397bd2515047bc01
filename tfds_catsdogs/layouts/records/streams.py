"""Finds record files, unpacks compressed ones, and streams their checked records."""

import collections
import contextlib
import dataclasses
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from google.protobuf.message import DecodeError

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.files import (
    LFS_CAUSE,
    READ_ERRORS,
    File,
    failure_text,
    is_lfs_pointer,
    open_location,
)
from tfds_catsdogs.base.names import TEXT_SUFFIXES, suffix
from tfds_catsdogs.base.tfds_private import Example
from tfds_catsdogs.imaging.images import RAW_SUFFIXES, SUFFIXES
from tfds_catsdogs.source import framing
from tfds_catsdogs.source.listing import is_class_list
from tfds_catsdogs.source.tree import Tree

_RECORD_NAME = re.compile(
    r".*(\.(tfrecords?|tfrec|tfr|records?)(-\d+(-of-\d+)?)?|-\d+-of-\d+)(\.(gz|gzip|zlib|z|zz))?",
    re.I,
)
_SHARD = re.compile(r"(.*?)(\d+)-of-(\d+)(.*)")
_NEVER_RECORDS = (*SUFFIXES, *RAW_SUFFIXES, *TEXT_SUFFIXES)
_ANY_HEADER = 32 + zlib.MAX_WBITS  # GZIP or ZLIB
_BLOCK = 1 << 20

Features = Any
"""The protobuf map from key to `tf.train.Feature`."""


def _is_compressed(head: bytes) -> bool:
    if framing.length_in(head) is not None or len(head) < 2:
        return False
    return head[:2] == b"\x1f\x8b" or (head[0] & 0x8F == 8 and int.from_bytes(head[:2]) % 31 == 0)


def _starts_with_record(head: bytes) -> bool:
    if _is_compressed(head):
        with contextlib.suppress(zlib.error):
            head = zlib.decompressobj(_ANY_HEADER).decompress(head, framing.HEADER)
    return framing.length_in(head) is not None


def record_paths(tree: Tree) -> list[str]:
    """Files that hold records, or that should by their name or because the user gave them."""
    paths = [
        path
        for path in tree.named or tree.files
        if not is_class_list(path)
        and "tfevents" not in path  # TensorBoard logs have the same framing.
        and (
            _RECORD_NAME.fullmatch(path)
            or (len(tree.named) == 1 and suffix(path) not in _NEVER_RECORDS)
            or (
                (tree.named or suffix(path) not in _NEVER_RECORDS)
                and _starts_with_record(tree.head(path, 4096))
            )
        )
    ]
    # A pipeline's other outputs are sharded too, but neither named nor filled like records.
    sets = collections.defaultdict(list)
    for path in paths:
        sets[re.sub(r"\d+-of-", "", path)].append(path)
    others = {
        path
        for members in sets.values()
        for path in members
        if re.search(r"-of-\d+$", path)
        and "record" not in path
        and not names.split_in_file_name(path)
        and not any(tree.files[member].size for member in members)
    }
    return [path for path in paths if path not in others] or paths


def missing_shards(paths: list[str]) -> list[str]:
    """Names of shards whose siblings are present."""
    sets: dict[tuple[str, str, str, int], set[int]] = {}
    for found in filter(None, map(_SHARD.fullmatch, paths)):
        sets.setdefault((found[1], found[3], found[4], len(found[2])), set()).add(int(found[2]))
    missing = []
    for (start, total, end, digits), present in sets.items():
        first = 1 if int(total) in present else 0
        numbers = range(first, first + min(int(total), 100_000))
        missing += [f"{start}{n:0{digits}}-of-{total}{end}" for n in numbers if n not in present]
    return missing


def parse(data: bytes) -> Features:
    try:
        return Example.FromString(data).features.feature
    except DecodeError as error:
        raise Fault("it is not a tf.train.Example") from error


@dataclasses.dataclass(frozen=True, slots=True)
class RecordRef:
    path: str
    number: int
    file: File

    @property
    def name(self) -> str:
        return f"{self.path}#{self.number}"


def checked_records(tree: Tree, path: str, *, salvage: bool) -> Iterator[tuple[RecordRef, bytes]]:
    """The intact records of one file. Damage is an error, or with `salvage` a listed loss."""

    def damaged(number: int, offset: int, cause: str, *, unpacked: bool = False) -> None:
        place = f"record {number} at {'unpacked ' * unpacked}offset {offset}"
        if not salvage:
            raise DatasetError(
                f"{path}, {place}: {cause}. Copy or write the file again, or pass salvage=True to "
                "keep the intact records."
            )
        tree.ledger.skip(path, f"{place}: {cause}")

    tree.ledger.read.add(path)
    head = tree.head(path, 64)
    if not tree.files[path].size or is_lfs_pointer(head):
        damaged(1, 0, LFS_CAUSE if head else "the file is empty (was its writer closed?)")
        return
    packed = _is_compressed(head)
    try:
        file, stream_damage = _seekable(tree, path, packed)
        number, sound = 0, True
        with open_location(file.location) as stream:
            start = file.offset or 0
            for record in framing.read_records(
                stream, file.size, start, tree.limits.max_picture_bytes
            ):
                number, sound = record.number, not record.damage
                if record.damage:
                    alien = not record.offset and not packed and framing.length_in(head) is None
                    cause = record.damage + (", so it may not be a TFRecord file" if alien else "")
                    damaged(record.number, record.offset, cause, unpacked=packed)
                    continue
                offset = start + record.offset + framing.HEADER
                yield (
                    RecordRef(path, number, File(file.location, len(record.data), offset)),
                    record.data,
                )
    except READ_ERRORS as error:
        raise DatasetError(f"{path} cannot be read ({failure_text(error)}). Check it.") from error
    if sound and (stream_damage or not number):
        damaged(number + 1, file.size, stream_damage or "the file is empty", unpacked=packed)


def _seekable(tree: Tree, path: str, packed: bool) -> tuple[File, str]:
    """The records as a plain stretch of a file, so that workers can fetch any one of them."""
    file = tree.files[path]
    if not packed and file.member is None:
        return file, ""
    descriptor, location = tempfile.mkstemp(dir=tree.scratch)
    os.chmod(location, 0o644)  # Beam's workers may run as another user.
    with file.open() as source, open(descriptor, "wb") as target:
        damage = _inflate(tree, path, source, target) if packed else ""
        if not packed:
            shutil.copyfileobj(source, target)
        return File(location, target.tell()), damage


def _inflate(tree: Tree, path: str, source: IO[bytes], target: IO[bytes]) -> str:
    inflater = zlib.decompressobj(_ANY_HEADER)
    data = b""
    # Small reads, since whatever was unpacked in a call that fails is lost.
    while data := data or source.read(1 << 12):
        if inflater.eof:
            inflater = zlib.decompressobj(_ANY_HEADER)
        try:
            target.write(inflater.decompress(data, _BLOCK))
        except zlib.error as error:
            return f"the compressed data is damaged ({error})"
        tree.limits.check_expansion(path, tree.files[path].size, target.tell())
        data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    target.write(inflater.flush())
    return "" if inflater.eof else "the compressed file is cut short (truncated)"
