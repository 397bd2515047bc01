"""Turns the bytes of a text or of a file's name into text."""

import json
import re
from typing import NamedTuple

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


class Decoded(NamedTuple):
    text: str
    guess: str = ""
    """The encoding, where neither the bytes nor the user gave it."""


def decode(data: bytes, encoding: str | None, usual: str = "windows-1252") -> Decoded:
    """Unicode is read as such, and other bytes as `encoding`, as XML declares, or else as `usual`.

    Raises:
      UnicodeError: For bytes that fit neither Unicode nor `encoding`.
    """
    from bs4.dammit import EncodingDetector, UnicodeDammit  # Many sources have no text.

    stated = [json.detect_encoding(data), encoding, EncodingDetector.find_declared_encoding(data)]
    if encoding and stated[0] == "utf-8":
        # 猫 in GBK is also è in UTF-8. Of two valid readings, the wrong one is never the shorter.
        stated[:2] = sorted([encoding, "utf-8"], key=lambda e: len(data.decode(e, "replace")))
    # UTF-16 without a mark shows itself only in ASCII, such as the end of the first line.
    line_end = max(data.find(b"\n"), 0) & ~1
    known = list(filter(None, [*stated, json.detect_encoding(data[line_end : line_end + 2])]))
    # Latin-1 takes any bytes, so the result never depends on which detectors are installed.
    found = UnicodeDammit(data, known_definite_encodings=[*known, usual, "latin-1"])
    if not data or any(found.original_encoding == found.find_codec(name) for name in known):
        return Decoded(found.unicode_markup or "")
    if encoding or not str(stated[0]).startswith("utf-8"):
        raise UnicodeError(f"it is not valid {encoding or stated[0]} text")
    return Decoded(found.unicode_markup or "", str(found.original_encoding))


def name_bytes(name: str) -> bytes:
    """Of a name as it is listed, with `names.as_text`'s escapes undone."""
    return _ESCAPED_BYTE.sub(lambda found: bytes.fromhex(found[1].decode()), name.encode())
