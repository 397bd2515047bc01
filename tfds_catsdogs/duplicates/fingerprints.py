"""What one small decoding of a picture shows: its flaw, and what the search for copies needs."""

from typing import get_args

import numpy as np

from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.duplicates import landmarks, similarity
from tfds_catsdogs.imaging import opencv, quality
from tfds_catsdogs.imaging.decoding import decode

KIND = "fingerprint 1"
"""The memo holds them under this, by their image's digest. It changes with their form."""

_FLAWS = (None, *get_args(quality.Flaw))


def fingerprint_of(data: bytes | np.ndarray, limits: Limits) -> bytes:
    image = decode(data, limits, at_least=similarity.DECODE_AT_LEAST)
    with opencv.one_thread:
        described = landmarks.describe(image)
    return bytes([_FLAWS.index(quality.flaw_of(image))]) + similarity.signature(image) + described


def flaw_in(fingerprint: bytes) -> quality.Flaw | None:
    return _FLAWS[fingerprint[0]]


def signature_in(fingerprint: bytes) -> bytes:
    return fingerprint[1 : 1 + similarity.SIGNATURE_BYTES]


def landmarks_in(fingerprint: bytes) -> memoryview:
    return memoryview(fingerprint)[1 + similarity.SIGNATURE_BYTES :]
