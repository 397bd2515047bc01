"""What one small decoding of a picture shows: its flaw, and what the search for copies needs."""

from typing import get_args

import numpy as np

from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import landmarks, opencv, quality, similarity
from tfds_catsdogs.imaging.decoding import decode

KIND = "look 1"
"""Under which looks are remembered, by their picture's digest. It changes with their form."""

_FLAWS = (None, *get_args(quality.Flaw))


def look_at(data: bytes | np.ndarray, limits: Limits) -> bytes:
    image = decode(data, limits, at_least=similarity.DECODE_AT_LEAST)
    with opencv.one_thread:
        described = landmarks.describe(image)
    return bytes([_FLAWS.index(quality.flaw_of(image))]) + similarity.signature(image) + described


def flaw_in(look: bytes) -> quality.Flaw | None:
    return _FLAWS[look[0]]


def signature_in(look: bytes) -> bytes:
    return look[1 : 1 + similarity.SIGNATURE_BYTES]


def landmarks_in(look: bytes) -> memoryview:
    return memoryview(look)[1 + similarity.SIGNATURE_BYTES :]
