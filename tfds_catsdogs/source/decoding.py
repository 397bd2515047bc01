"""Turns the bytes of a text or of a file's name into text."""

import contextlib
import json
import re
from typing import NamedTuple

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")
_OLDER_CODE_PAGES = {
    "cp1250": "cp852", "cp1251": "cp866", "cp1252": "cp850", "cp1253": "cp737", "cp1254": "cp857",
    "cp1257": "cp775",
}  # fmt: skip


class Decoded(NamedTuple):
    text: str
    guess: str = ""
    """The encoding, where neither the bytes nor the user gave it."""


def decode(data: bytes, encoding: str | None, usual: str = "windows-1252") -> Decoded:
    """Unicode is read as such, and other bytes as `encoding`, as XML declares, or else as `usual`.

    Raises:
      UnicodeError: For bytes that fit neither Unicode nor `encoding`.
    """
    if not data:
        return Decoded("")
    from bs4.dammit import EncodingDetector, UnicodeDammit  # Many sources have no text.

    unicode, declared = json.detect_encoding(data), EncodingDetector.find_declared_encoding(data)
    stated = [unicode, named := encoding or declared, declared]
    # 猫 in GBK is also è in UTF-8. Real UTF-8 would give fewer characters than the other reading.
    with contextlib.suppress(UnicodeError, LookupError):
        if named and unicode == "utf-8" and len(data.decode(named)) == len(data.decode()):
            stated.insert(0, named)
    # UTF-16 without a mark shows itself only in ASCII, such as the end of the first line.
    line_end = max(data.find(b"\n"), 0) & ~1
    known = list(filter(None, [*stated, json.detect_encoding(data[line_end : line_end + 2])]))
    # Latin-1 takes any bytes, so the result never depends on which detectors are installed.
    found = UnicodeDammit(data, known_definite_encodings=[*known, usual, "latin-1"])
    if any(found.original_encoding == found.find_codec(name) for name in known):
        return Decoded(found.unicode_markup or "")
    if encoding or not unicode.startswith("utf-8"):
        raise UnicodeError(f"it is not valid {encoding or unicode} text")
    return Decoded(found.unicode_markup or "", str(found.original_encoding))


def zip_encoding(names: bytes, encoding: str | None) -> str | None:
    """Where Windows has two code pages for a language, it writes a zip's names in the older one."""
    if encoding not in _OLDER_CODE_PAGES:
        return encoding
    both = (encoding, _OLDER_CODE_PAGES[encoding])
    return max(both, key=lambda name: sum(map(str.isalpha, names.decode(name, "replace"))))


def name_bytes(name: str) -> bytes:
    """Of a name as it is listed, with `names.as_text`'s escapes undone."""
    return _ESCAPED_BYTE.sub(lambda found: bytes.fromhex(found[1].decode()), name.encode())
