"""Lists zip and tar archives. No member is ever written under its own name."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import re
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable
from typing import IO, Any

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import (
    LFS_CAUSE,
    READ_ERRORS,
    File,
    failure_text,
    is_lfs_pointer,
    open_zip,
)
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging.images import SUFFIXES
from tfds_catsdogs.source import decoding
from tfds_catsdogs.source.listing import LITTER, Listing

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_LARGEST_BLOCK = 1 << 20  # bzip2 gives nothing until it has a whole one.
_HEAD_BYTES = 1 << 16
_ALL_HEADS_BYTES = 256 << 20
_WINDOWS = 0
_LINK = "a link or device inside an archive, which is not followed"


def list_archive(
    listing: Listing, limits: Limits, scratch: str | None, encoding: str | None
) -> Listing | None:
    """The members, when the source is one archive. A compressed tar is unpacked into `scratch`."""
    if len(listing.named) != 1:
        return None
    name = listing.named[0]
    file = listing.files[name]
    members = Listing(listing.source)
    try:
        with file.open() as stream:
            head = stream.read(512)
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            _list_zip(members, name, file, listing.stamps[name], limits, encoding)
        elif _holds_tar(file, head):
            _list_tar(members, name, file, head, limits, scratch, encoding)
        elif names.has_archive_suffix(name):
            cause = LFS_CAUSE if is_lfs_pointer(head) else "it is not a zip or tar archive"
            raise DatasetError(f"{name}: {cause}. Download it again, or unpack it yourself.")
        else:
            return None
    except READ_ERRORS as error:
        raise DatasetError(
            f"{name}: the archive cannot be read ({failure_text(error)}). If it is damaged or "
            "cut short, download it again; otherwise unpack it yourself."
        ) from error
    return members


def _decompressor(head: bytes) -> Callable[[IO[bytes]], Any] | None:
    return next(
        (opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic)), None
    )


def _holds_tar(file: File, head: bytes) -> bool:
    if opener := _decompressor(head):
        start = io.BytesIO(file.head(_LARGEST_BLOCK))
        with contextlib.suppress(*READ_ERRORS), opener(start) as stream:
            head = stream.read(512)
    return head[257:262] == b"ustar"


def _admit(members: Listing, raw_name: str, *, is_folder: bool) -> str | None:
    """The path under which to list a file, or None for folders, litter and escapes."""
    name = names.as_text(raw_name).replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".")]
    path = "/".join(parts)
    if ".." in parts or re.match("/|[A-Za-z]:/", name):
        if not is_folder:
            members.unreadable[name] = "its path leads outside the archive"
    elif any(map(names.is_litter, parts)):
        if not is_folder:
            members.ignored[path] = LITTER
    elif is_folder:
        members.folders.update([path] if path else [])
    else:
        if path in members.files:
            members.ignored[f"{path} (earlier copy)"] = "replaced later in the archive"
        return path or None
    return None


def _check_count(name: str, count: int, limits: Limits) -> None:
    if count > limits.max_archive_files:
        raise DatasetError(f"{name}: its file count is {limits.exceeded('max_archive_files')}.")


def _list_zip(
    members: Listing, name: str, file: File, stamp: str, limits: Limits, encoding: str | None
) -> None:
    entries = open_zip(file.location, stamp, os.getpid()).infolist()
    _check_count(name, len(entries), limits)
    limits.check_expansion(name, file.size, sum(entry.file_size for entry in entries))
    unmarked = b"".join(filter(None, map(_unmarked_name, entries)))
    encoding = decoding.zip_encoding(unmarked, encoding)
    for entry in entries:
        if entry.flag_bits & 1:
            raise DatasetError(f"{name}: the archive has a password. Unpack it yourself.")
        spelled = _zip_name(members, entry, encoding)
        path = _admit(members, spelled, is_folder=spelled.endswith(("/", "\\")))
        if path and stat.S_ISLNK(entry.external_attr >> 16):
            members.ignored[path] = _LINK
        elif path:
            members.files[path] = File(file.location, entry.file_size, None, entry.filename, stamp)


def _unmarked_name(entry: zipfile.ZipInfo) -> bytes | None:
    """Windows writes names in its code page, and macOS in UTF-8, both without a word of it."""
    has_unicode_field = entry.filename != entry.orig_filename.replace(os.sep, "/")
    if entry.flag_bits & 0x800 or has_unicode_field or entry.filename.isascii():
        return None
    return entry.orig_filename.encode("cp437")


def _zip_name(members: Listing, entry: zipfile.ZipInfo, encoding: str | None) -> str:
    if not (raw := _unmarked_name(entry)):
        return entry.filename
    name = members.name_of(raw, encoding, "cp437")
    # Some short names in a code page are valid UTF-8 too, though never of a wide script.
    if entry.create_system == _WINDOWS and not encoding and max(name) < "\u0800":
        members.guessed_names.setdefault(name, "utf-8")
    return name


def _list_tar(
    members: Listing,
    name: str,
    file: File,
    head: bytes,
    limits: Limits,
    scratch: str | None,
    encoding: str | None,
) -> None:
    opener = _decompressor(head)
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(file.open())
        spool: IO[bytes] | None = None
        if opener:
            stream = stack.enter_context(opener(stream))
            if scratch:
                spool = stack.enter_context(open(os.path.join(scratch, "archive"), "wb"))
        archive = stack.enter_context(tarfile.open(fileobj=stream, mode="r:"))
        by_name: dict[str, File] = {}
        members.heads = {} if opener and not spool else None
        unpacked = remembered = 0
        for count, entry in enumerate(archive, 1):
            unpacked += entry.size + tarfile.BLOCKSIZE
            _check_count(name, count, limits)
            limits.check_expansion(name, file.size, unpacked)
            raw = entry.name.encode(archive.encoding, "surrogateescape")
            path = _admit(
                members, members.name_of(raw, encoding, "windows-1252"), is_folder=entry.isdir()
            )
            if not path:
                continue
            if entry.islnk() and entry.linkname in by_name:
                member = by_name[entry.linkname]
            elif not entry.isfile():
                members.ignored[path] = _LINK
                continue
            elif spool and (content := archive.extractfile(entry)):
                member = File(spool.name, entry.size, spool.tell())
                shutil.copyfileobj(content, spool)
            elif opener or entry.issparse():
                member = File(file.location, entry.size, member=entry.name)
                is_wanted = remembered < _ALL_HEADS_BYTES and names.suffix(path) not in SUFFIXES
                if (
                    members.heads is not None
                    and is_wanted
                    and (start := archive.extractfile(entry))
                ):
                    members.heads[path] = start.read(_HEAD_BYTES)
                    remembered += len(members.heads[path])
            else:
                member = File(file.location, entry.size, entry.offset_data)
            members.files[path] = by_name[entry.name] = member
        # tarfile takes a missing or damaged header for the end, and would lose the rest silently.
        stream.seek(archive.offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it ends without the end marker")
        if opener:
            stream.read(1 << 20)  # Reaches the checksum at the end of the compressed stream.
