"""The whole search for copies and related images: of the same frame first, and then other cuts."""

import collections
import dataclasses
import tempfile
from collections.abc import Hashable, Sequence

import numpy as np

from tfds_catsdogs.duplicates import candidates, fingerprints, geometry, landmarks, similarity
from tfds_catsdogs.duplicates.close_look import Verdict
from tfds_catsdogs.duplicates.disjoint_sets import DisjointSets
from tfds_catsdogs.duplicates.judge import Judge, Pair, Views
from tfds_catsdogs.duplicates.members import Member, Memory, Viewer
from tfds_catsdogs.imaging import opencv

_PAIRS_A_BLOCK = 1024
# Each may cost a pass over the dataset.
_ROUNDS = 4
# A pair is passed over once both of its images have proved this many others to be no copy.
_MOST_FAILURES = 1
# What all images of a group must have in common, as shares of its smallest and its largest.
_COMMON_OF_SMALLEST = 0.35
_COMMON_OF_LARGEST = 0.1


@dataclasses.dataclass(frozen=True)
class Matches:
    copies: DisjointSets
    bridges: list[tuple[int, int]]
    """Copies that lie in two sets, since joining those would chain unrelated images."""
    scenes: list[int]
    """The same for images that a chain of copies and of related pairs joins."""
    mixed_scenes: set[int]
    """Those that hold more than copies of one image."""


def find_matches(
    members: Sequence[Member],
    annotations: Sequence[Hashable],
    uploads: Sequence[Hashable | None],
    memory: Memory,
    viewer: Viewer,
) -> Matches:
    """`annotations` has each one's `annotations_key`, and `uploads` what twins share."""
    digests = [member.digest for member in members]
    signatures = [fingerprints.signature_in(member.fingerprint) for member in members]
    with opencv.one_thread, tempfile.TemporaryFile() as file:
        search = _Search(members, annotations, Judge(members, memory), Views(viewer, file))
        alike = similarity.alike_pairs(digests, signatures, uploads)
        search.settle([Pair(*pair, is_same_frame=True) for pair in alike])
        search.settle_best(_other_cuts(members, search.copies))
    bridges = [pair for pair in search.bridges if not search.copies.is_joined(*pair)]
    related = {pair[0] for pair in search.related if not search.copies.is_joined(*pair)}
    scenes = search.scenes().tolist()
    return Matches(search.copies, bridges, scenes, {scenes[n] for n in related})


def vouched_copies(
    members: Sequence[Member], alike: Sequence[tuple[int, int]], memory: Memory
) -> list[tuple[int, int]]:
    """Of pairs that a model finds alike, those that agree at least in part."""
    pairs = [
        Pair(first, second, turn, is_vouched=True)
        for first, second in alike
        if all(fingerprints.landmarks_in(members[n].fingerprint) for n in (first, second))
        for turn in (0, 1)
    ]
    with opencv.one_thread:
        seen = zip(pairs, Judge(members, memory).at_a_glance(pairs), strict=True)
    return sorted({pair[:2] for pair, found in seen if not isinstance(found, Verdict)})


def _other_cuts(members: Sequence[Member], copies: DisjointSets) -> np.ndarray:
    """See `candidates.voted_pairs`."""
    described = [fingerprints.landmarks_in(member.fingerprint) for member in members]
    # The most detailed stands for each group. By digest, so that names and order do not matter.
    leaders = (
        max(group, key=lambda n: (len(described[n]), members[n].digest))
        for group in copies.members()
    )
    order = sorted(filter(described.__getitem__, leaders), key=lambda n: members[n].digest)
    if len(order) < 2:
        return np.empty((0, 4), int)
    voted = candidates.voted_pairs([landmarks.codes_in(described[n]) for n in order])
    voted[:, :2] = np.array(order)[voted[:, :2]]
    return voted


class _Search:
    def __init__(
        self,
        members: Sequence[Member],
        annotations: Sequence[Hashable],
        judge: Judge,
        views: Views,
    ) -> None:
        self._annotations, self._judge, self._views = annotations, judge, views
        self.copies = DisjointSets(len(members))
        self.copies.join_equal(member.digest for member in members)
        self.bridges: list[tuple[int, int]] = []
        self.related: list[tuple[int, int]] = []
        self._frames: dict[int, _Frame] = {}
        self._failures = collections.Counter[int]()

    def scenes(self) -> np.ndarray:
        """For each image, the first of those that copies and related pairs chain it to."""
        joined = self.copies.copy()
        for pair in self.related:
            joined.join(*pair)
        return np.array(joined.roots())

    def settle_best(self, voted: np.ndarray) -> None:
        """An image's relatives may take all of its tries, so those that find any get new ones."""
        is_asking = np.ones(len(self._annotations), bool)
        for _ in range(2):
            scenes, known = self.scenes(), len(self.related)
            voted = voted[scenes[voted[:, 0]] != scenes[voted[:, 1]]]
            is_tried = candidates.are_among_best(voted) & is_asking[voted[:, :2]].any(axis=1)
            self.settle([Pair(*row) for row in voted[is_tried, :3].tolist()])
            voted = voted[~is_tried]
            is_asking = np.isin(np.arange(len(scenes)), self.related[known:])

    def settle(self, pairs: list[Pair]) -> None:
        """Each round looks closely at just enough pairs to join what would then be joined."""
        self._failures.clear()
        for _ in range(_ROUNDS):
            chosen, pairs = self._promising(pairs)
            verdicts = self._judge.closely(chosen, self._views)
            for (pair, matrix), verdict in zip(chosen, verdicts, strict=True):
                # Other annotations are evidence of another image, which only exactness outweighs.
                differ = self._annotations[pair.first] != self._annotations[pair.second]
                if verdict >= (Verdict.EXACT if differ else Verdict.COPY):
                    self._join(pair, matrix)
                else:
                    self.related.append(pair[:2])
                    self._failures.update(pair[:2])

    def _promising(self, pairs: list[Pair]) -> tuple[list[tuple[Pair, np.ndarray]], list[Pair]]:
        """Those to look at, and those that are worth a look only if some of the first fail."""
        hoped, chosen, later = self.copies.copy(), [], []
        for start in range(0, len(pairs), _PAIRS_A_BLOCK):
            apart = []
            for pair in filter(self._is_open, pairs[start : start + _PAIRS_A_BLOCK]):
                if hoped.is_joined(*pair[:2]):
                    later.append(pair)
                else:
                    apart.append(pair)
            for pair, seen in zip(apart, self._judge.at_a_glance(apart), strict=True):
                if isinstance(seen, Verdict):
                    if seen == Verdict.RELATED:
                        self.related.append(pair[:2])
                elif hoped.is_joined(*pair[:2]):
                    later.append(pair)
                else:
                    hoped.join(*pair[:2])
                    chosen.append((pair, seen))
        return chosen, later

    def _is_open(self, pair: Pair) -> bool:
        failures = min(self._failures[pair.first], self._failures[pair.second])
        return failures <= _MOST_FAILURES and not self.copies.is_joined(*pair[:2])

    def _join(self, pair: Pair, matrix: np.ndarray) -> None:
        first, second = pair[:2]
        if pair.is_same_frame or self.copies.is_joined(first, second):
            self.copies.join(first, second)
            return
        one, other = (
            self._frames.get(self.copies.root(n)) or _Frame({n: np.eye(3)}) for n in (first, second)
        )
        if joint := one.joined(first, other, second, matrix):
            self.copies.join(first, second)
            self._frames[self.copies.root(first)] = joint
        else:
            self.bridges.append((first, second))


@dataclasses.dataclass(frozen=True)
class _Frame:
    """Where the images of a group lie on one plane."""

    places: dict[int, np.ndarray]

    def joined(self, own: int, other: "_Frame", theirs: int, matrix: np.ndarray) -> "_Frame | None":
        """None unless all show one part: a collage must not join its pieces, nor a pan its ends."""
        onto = self.places[own] @ np.linalg.inv(other.places[theirs] @ matrix)
        places = self.places | dict(zip(other.places, onto @ [*other.places.values()], strict=True))
        corners = np.array(list(map(geometry.outline, places.values())))
        lows, highs = corners.min(axis=1), corners.max(axis=1)
        areas, common = (highs - lows).prod(axis=1), (highs.min(0) - lows.max(0)).clip(0).prod()
        is_shared = common >= max(
            _COMMON_OF_SMALLEST * areas.min(), _COMMON_OF_LARGEST * areas.max()
        )
        return _Frame(places) if is_shared else None
