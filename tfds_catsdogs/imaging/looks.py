"""What one small decoding of a picture shows: its flaw, and what the search for copies needs."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import quality, similarity
from tfds_catsdogs.imaging.decoding import decode

KIND = "look 1"
"""Under which looks are remembered, by their picture's digest. It changes with their form."""

_FLAWS = (None, *get_args(quality.Flaw))


def look_at(data: bytes | np.ndarray, limits: Limits) -> bytes:
    image = decode(data, limits, at_least=similarity.DECODE_AT_LEAST)
    return bytes([_FLAWS.index(quality.flaw_of(image))]) + similarity.signature(image)


def flaw_in(look: bytes) -> quality.Flaw | None:
    return _FLAWS[look[0]]


def find_copies(
    digests: Sequence[str], looks: Sequence[bytes], names: Sequence[str]
) -> similarity.Groups:
    return similarity.find_copies(digests, [look[1:] for look in looks], names)
