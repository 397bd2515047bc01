"""What one small decoding of an image shows: its flaw, its tones and what the search needs."""

from typing import get_args

import numpy as np

from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.duplicates import landmarks, similarity
from tfds_catsdogs.imaging import opencv, quality
from tfds_catsdogs.imaging.decoding import decode

KIND = "fingerprint 2"
"""The memo holds them under this, by their image's digest. It changes with their form."""

_FLAWS = (None, *get_args(quality.Flaw))
_SIGNATURE_AT = 1 + quality.TONES.itemsize
_LANDMARKS_AT = _SIGNATURE_AT + similarity.SIGNATURE_BYTES


def fingerprint_of(data: bytes | np.ndarray, limits: Limits) -> bytes:
    image = decode(data, limits, at_least=similarity.DECODE_AT_LEAST)
    with opencv.one_thread:
        described = landmarks.describe(image)
    flaw = bytes([_FLAWS.index(quality.flaw_of(image))])
    return flaw + quality.tones_of(image).tobytes() + similarity.signature(image) + described


def flaw_in(fingerprint: bytes) -> quality.Flaw | None:
    return _FLAWS[fingerprint[0]]


def tones_in(fingerprint: bytes) -> np.void:
    return np.frombuffer(fingerprint, quality.TONES, 1, 1)[0]


def signature_in(fingerprint: bytes) -> bytes:
    return fingerprint[_SIGNATURE_AT:_LANDMARKS_AT]


def landmarks_in(fingerprint: bytes) -> memoryview:
    return memoryview(fingerprint)[_LANDMARKS_AT:]
