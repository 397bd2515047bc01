"""TFRecord framing.

TensorFlow takes seconds to import, and its reader gives no offsets and cannot go on after damage.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import google_crc32c

HEADER = 12
FOOTER = 4
_SEARCH_BYTES = 1 << 20
# The upper half of a record's length is zero, and its checksum almost never is.
_POSSIBLE_HEADER = re.compile(rb"(?=....\x00{4}(?!\x00{4}))", re.DOTALL)


class Record(NamedTuple):
    number: int
    """Counted from 1."""
    offset: int
    data: bytes
    damage: str = ""


def _checksum(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def write_records(stream: IO[bytes], records: Iterable[bytes]) -> None:
    for data in records:
        length = struct.pack("<Q", len(data))
        stream.write(length + struct.pack("<I", _checksum(length)))
        stream.write(data)
        stream.write(struct.pack("<I", _checksum(data)))


def length_in(header: bytes) -> int | None:
    """The length that a sound header announces."""
    if len(header) < HEADER:
        return None
    length, checksum = struct.unpack_from("<QI", header)
    return length if checksum == _checksum(header[:8]) else None


def without_footer(framed: bytes) -> bytes | None:
    """A record's data, unless the checksum after it is bad."""
    data = framed[:-FOOTER]
    return data if int.from_bytes(framed[-FOOTER:], "little") == _checksum(data) else None


def read_records(
    stream: IO[bytes], size: int, start: int = 0, largest: float = float("inf")
) -> Iterator[Record]:
    """Every record in `size` bytes from `start`. A damaged one has `damage` and no data."""
    offset, number = 0, 0
    stream.seek(start)
    while offset < size:
        number += 1
        length = length_in(stream.read(min(HEADER, size - offset)))
        if size - offset < HEADER or (length and offset + HEADER + length + FOOTER > size):
            yield Record(number, offset, b"", "the file is cut short (truncated)")
            return
        if length is None:
            following = _next_header(stream, start, offset + 1, size)
            lost = f"{following - offset:,} bytes are unreadable"
            yield Record(number, offset, b"", f"the length has a bad checksum; {lost}")
            offset = following
            stream.seek(start + offset)
            continue
        if length > largest:
            cause = f"its {length:,} bytes are over limits['max_picture_bytes']"
            yield Record(number, offset, b"", cause)
            stream.seek(length + FOOTER, 1)
        else:
            data = stream.read(length)
            if int.from_bytes(stream.read(FOOTER), "little") == _checksum(data):
                yield Record(number, offset, data)
            else:
                yield Record(number, offset, b"", "the data has a bad checksum")
        offset += HEADER + length + FOOTER


def _next_header(stream: IO[bytes], start: int, offset: int, size: int) -> int:
    while offset < size:
        stream.seek(start + offset)
        window = stream.read(min(_SEARCH_BYTES + HEADER, size - offset))
        for found in _POSSIBLE_HEADER.finditer(window):
            if length_in(window[found.start() : found.start() + HEADER]) is not None:
                return offset + found.start()
        offset += _SEARCH_BYTES
    return size
