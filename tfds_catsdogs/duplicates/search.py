"""The whole search for copies: of the same frame first, and then other cuts of those."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.duplicates import alignment, candidates, fingerprints, landmarks, similarity
from tfds_catsdogs.duplicates.disjoint_sets import DisjointSets
from tfds_catsdogs.imaging import opencv

_PAIRS_A_ROUND = 1024
# What all pictures of a group must have in common, as shares of its smallest and its largest.
_COMMON_OF_SMALLEST = 0.35
_COMMON_OF_LARGEST = 0.1
_MIRROR = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]])
_KIND = f"overlay 1 of {fingerprints.KIND}"


class Memory(Protocol):
    """The store's `Memo`."""

    def recall_or_compute(
        self,
        kind: str,
        keys: Sequence[str],
        inputs: Sequence["_Pair"],
        compute: Callable[[list["_Pair"]], Iterable[bytes]],
    ) -> list[bytes]: ...


class _Pair(NamedTuple):
    first: int
    second: int
    is_mirrored: int
    is_vouched: bool = False


def find_copies(
    digests: Sequence[str],
    seen: Sequence[bytes],
    names: Sequence[str],
    memory: Memory,
    vouched: Sequence[tuple[int, int]] = (),
) -> DisjointSets:
    """`seen` has each image's fingerprint. `vouched` has pairs that a model finds alike."""
    described = list(map(fingerprints.landmarks_in, seen))

    def differ(first: int, second: int, turn: int) -> bool:
        if not (described[first] and described[second]):
            return False
        one, other = (landmarks.unpacked(described[n]).thumbnail for n in (first, second))
        return alignment.contradict(similarity.turned(one[None], turn)[0].copy(), other)

    with opencv.one_thread:
        groups = similarity.find_copies(
            digests, list(map(fingerprints.signature_in, seen)), names, differ
        )
        # The most detailed stands for each group. By digest, so that names and order do not matter.
        leaders = {}
        for members in groups.members():
            leader = max(members, key=lambda n: (len(described[n]), digests[n]))
            leaders.update(dict.fromkeys(members, leader) if described[leader] else {})
        order = sorted(set(leaders.values()), key=digests.__getitem__)
        if len(order) < 2:
            return groups
        voted = candidates.likely_pairs([landmarks.codes_in(described[n]) for n in order]).tolist()
        pairs = [_Pair(order[a], order[b], is_mirrored) for a, b, is_mirrored in voted]
        alike = [(leaders[a], leaders[b]) for a, b in vouched if a in leaders and b in leaders]
        pairs += [_Pair(a, b, is_mirrored, True) for a, b in alike for is_mirrored in (0, 1)]
        _join_cuts(groups, pairs, digests, described, memory)
    return groups


def _join_cuts(
    groups: DisjointSets,
    pairs: Sequence[_Pair],
    digests: Sequence[str],
    described: Sequence[memoryview],
    memory: Memory,
) -> None:
    def proven(pair: _Pair) -> bytes:
        one = landmarks.unpacked(described[pair.first])
        other = landmarks.unpacked(described[pair.second], mirrored=bool(pair.is_mirrored))
        matrix = alignment.overlay(one, other, is_vouched=pair.is_vouched)
        if matrix is None:
            return b""
        return (_MIRROR @ matrix if pair.is_mirrored else matrix).tobytes()

    frames: dict[int, _Frame] = {}
    for start in range(0, len(pairs), _PAIRS_A_ROUND):
        apart = {
            f"{digests[p.first]} {digests[p.second]} {p[2:]}": p
            for p in pairs[start : start + _PAIRS_A_ROUND]
            if groups.root(p.first) != groups.root(p.second)
        }
        matrices = memory.recall_or_compute(
            _KIND,
            list(apart),
            list(apart.values()),
            lambda new: thread_map(proven, new, lambda _: 0),
        )
        for (first, second, *_), matrix in zip(apart.values(), matrices, strict=True):
            if not matrix or groups.root(first) == groups.root(second):
                continue
            one, other = (
                frames.get(groups.root(n)) or _Frame({n: np.eye(3)}) for n in (first, second)
            )
            if joint := one.joined(first, other, second, np.frombuffer(matrix).reshape(3, 3)):
                groups.join(first, second)
                frames[groups.root(first)] = joint
            else:
                groups.bridges.append((first, second))


@dataclasses.dataclass(frozen=True)
class _Frame:
    """Where the pictures of a group lie on one plane."""

    places: dict[int, np.ndarray]

    def joined(self, own: int, other: "_Frame", theirs: int, matrix: np.ndarray) -> "_Frame | None":
        """None unless all show one part: a collage must not join its pieces, nor a pan its ends."""
        onto = self.places[own] @ np.linalg.inv(other.places[theirs] @ matrix)
        places = self.places | dict(zip(other.places, onto @ [*other.places.values()], strict=True))
        corners = (np.array(list(places.values())) @ [[0, 1], [0, 1], [1, 1]])[:, :2]
        lows, highs = corners.min(axis=2), corners.max(axis=2)
        areas, common = (highs - lows).prod(axis=1), (highs.min(0) - lows.max(0)).clip(0).prod()
        is_shared = common >= max(
            _COMMON_OF_SMALLEST * areas.min(), _COMMON_OF_LARGEST * areas.max()
        )
        return _Frame(places) if is_shared else None
