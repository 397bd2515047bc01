"""Judges pairs of images: by their thumbnails, and those that pass by a close look.

Both results are remembered, so a second search reads no image.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import IO, NamedTuple

import numpy as np

from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.duplicates import (
    alignment,
    close_look,
    fingerprints,
    geometry,
    landmarks,
    similarity,
)
from tfds_catsdogs.duplicates.close_look import Verdict
from tfds_catsdogs.duplicates.members import Member, Memory, Viewer

KIND = f"pair 2 of {fingerprints.KIND}"
_ONE_SCENE = b"one scene"


class Pair(NamedTuple):
    first: int
    second: int
    turn: int
    """Of the same frame, see `similarity.turned`. Of other cuts, 1 if one is mirrored."""
    is_same_frame: bool = False
    is_vouched: bool = False
    """A model finds the two alike."""


class Judge:
    def __init__(self, members: Sequence[Member], memory: Memory) -> None:
        self._members, self._memory = members, memory

    def at_a_glance(self, pairs: Sequence[Pair]) -> list[np.ndarray | Verdict]:
        """A matrix for each pair that may be copies, and else its verdict."""
        found = self._memory.recall_or_compute(
            f"glance at {KIND}",
            self._keys(pairs),
            pairs,
            lambda new: thread_map(self._glance, new, lambda _: 0),
        )
        verdicts = {b"": Verdict.UNRELATED, _ONE_SCENE: Verdict.RELATED}
        return [verdicts[v] if v in verdicts else np.frombuffer(v).reshape(3, 3) for v in found]

    def closely(self, pairs: Sequence[tuple[Pair, np.ndarray]], views: "Views") -> list[Verdict]:
        def digests(pair: Pair) -> tuple[str, str]:
            return self._members[pair.first].digest, self._members[pair.second].digest

        def looked_at(given: tuple[Pair, np.ndarray]) -> bytes:
            one, other = map(views.get, digests(given[0]))
            return bytes([close_look.verdict((one, other), given[1])])

        def computed(new: list[tuple[Pair, np.ndarray]]) -> Iterable[bytes]:
            views.load({digest for pair, _ in new for digest in digests(pair)})
            return thread_map(looked_at, new, lambda _: 0)

        keys = self._keys([pair for pair, _ in pairs])
        found = self._memory.recall_or_compute(f"close look at {KIND}", keys, pairs, computed)
        return [Verdict(value[0]) for value in found]

    def _keys(self, pairs: Sequence[Pair]) -> list[str]:
        members = self._members
        return [f"{members[p.first].digest} {members[p.second].digest} {p[2:]}" for p in pairs]

    def _glance(self, pair: Pair) -> bytes:
        one, other = (fingerprints.landmarks_in(self._members[n].fingerprint) for n in pair[:2])
        if not pair.is_same_frame:
            marks = landmarks.unpacked(one), landmarks.unpacked(other, mirrored=bool(pair.turn))
            if (matrix := alignment.overlay(*marks, is_vouched=pair.is_vouched)) is None:
                return b""
            return (geometry.MIRROR @ matrix if pair.turn else matrix).tobytes()
        if one and other:
            first, second = (landmarks.unpacked(found).thumbnail for found in (one, other))
            match = alignment.same_frame(
                similarity.turned(first[None], pair.turn)[0].copy(), second
            )
            if match.is_contradicted():
                return _ONE_SCENE if match.is_one_scene() else b""
        return geometry.of_turn(pair.turn).tobytes()


class Views:
    """They wait in a file, since every image of a large dataset may be in a pair."""

    def __init__(self, viewer: Viewer, file: IO[bytes]) -> None:
        self._viewer, self._file, self._lock = viewer, file, threading.Lock()
        self._places: dict[str, tuple[int, int]] = {}

    def load(self, digests: set[str]) -> None:
        if missing := digests - self._places.keys():
            for digest, view in self._viewer(missing):
                self._places[digest] = (self._file.seek(0, 2), self._file.write(view))

    def get(self, digest: str) -> bytes:
        start, size = self._places[digest]
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)
