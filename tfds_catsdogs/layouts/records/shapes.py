"""Infers the shape of raw pixels.

A real image is predictable only in its true shape: from the pixel to the left, the pixel above,
and the same place in the previous channel. Each candidate shape is scored by the bits that its
prediction errors would take, at the same sampled positions, so scores compare pair by pair.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_POSITIONS = 60_000
_SHORTEST_SIDE = 4
# The winner must save this many bits a value, and by this many standard errors.
_LEAST_SAVING = 0.03
_LEAST_CERTAINTY = 5.0
# Without a stored size, it must also beat guessing each value from an unrelated one.
_LEAST_SMOOTHNESS = 0.25
_SEAM = 2.0
_TALLEST_ASPECT = 16


class Shape(NamedTuple):
    height: int
    width: int
    channels: int
    channels_first: bool = False

    def __str__(self) -> str:
        order = ", channels_first=True" if self.channels_first else ""
        return f"shape=({self.height}, {self.width}, {self.channels}){order}"


class Inference(NamedTuple):
    ranked: list[Shape]
    is_decisive: bool


def candidates(count: int) -> list[Shape]:
    shapes = []
    for channels in (1, 3, 4):
        if count % channels:
            continue
        area = count // channels
        for side in range(_SHORTEST_SIDE, math.isqrt(area) + 1):
            if area % side == 0:
                for height, width in {(side, area // side), (area // side, side)}:
                    shapes.append(Shape(height, width, channels))
                    if channels == 3:
                        shapes.append(Shape(height, width, channels, True))
    return sorted(shapes, key=lambda shape: (abs(math.log(shape.height / shape.width)), shape))


def infer(pictures: Sequence[np.ndarray], shapes: Sequence[Shape]) -> Inference:
    """Ranks `shapes` for flat images of one length. If undecided, the given order is kept."""
    if not shapes:
        return Inference([], False)
    # Repeats of one image are no further evidence.
    flat = np.stack(list({p.tobytes(): p for p in pictures}.values())).astype(np.float32)
    flat = np.nan_to_num(flat, posinf=0, neginf=0)
    flat *= 255 / max(float(np.ptp(flat)), 1e-30)
    random = np.random.RandomState(0)
    spots = (
        np.unique(random.randint(0, flat.size, _POSITIONS))
        if flat.size > _POSITIONS
        else np.arange(flat.size)
    )
    rows, places = np.divmod(spots, flat.shape[1])
    costs = {shape: _costs(flat, rows, places, shape) for shape in shapes}
    ranked = sorted(shapes, key=lambda shape: costs[shape].mean())
    best = ranked[0]
    unrelated = _bits(flat[rows, places] - flat[rows, random.permutation(places)])
    if costs[best].mean() > unrelated.mean() - _LEAST_SMOOTHNESS:
        return Inference(list(shapes), False)
    if _is_strip(best):
        return Inference(ranked, False)
    rivals = [s for s in ranked[1:] if not _is_strip(s) and not _beats(costs[best], costs[s])]
    if len(rivals) == 1 and (pair := _planes_and_stack(best, rivals[0])):
        # Unrelated planes read the same as one tall grey image, but for the seams between them.
        seams = _seam_strength(flat, pair[0])
        if seams > _SEAM or seams < 1 + (_SEAM - 1) / 3:
            winner, loser = pair if seams > _SEAM else pair[::-1]
            return Inference([winner, loser, *ranked[2:]], True)
    return Inference(ranked, not rivals)


def _is_strip(shape: Shape) -> bool:
    """In a strip the pixel "above" is a few to the left, which predicts well in any image."""
    return shape.height > _TALLEST_ASPECT * shape.width


def _bits(errors: np.ndarray) -> np.ndarray:
    return np.log2(1 + np.abs(errors))


def _costs(flat: np.ndarray, rows: np.ndarray, places: np.ndarray, shape: Shape) -> np.ndarray:
    height, width, channels, first = shape
    step = 1 if first else channels
    plane = height * width if first else 1
    count = flat.shape[1]

    def error(at: np.ndarray) -> np.ndarray:
        left, above = flat[rows, (at - step) % count], flat[rows, (at - step * width) % count]
        return flat[rows, at] - (left + above) / 2

    errors = error(places)
    alone = _bits(errors)
    if channels == 1:
        return alone
    channel = places // plane % channels
    # The first channel has no previous one, and alpha is unrelated to colour.
    related = (channel > 0) & (channel < 3)
    together = _bits(errors - error((places - plane) % count) * related)
    return together if together.mean() < alone.mean() else alone


def _beats(winner: np.ndarray, rival: np.ndarray) -> bool:
    saving = rival - winner
    error = saving.std() / math.sqrt(len(saving))
    return bool(saving.mean() > max(_LEAST_SAVING, _LEAST_CERTAINTY * error))


def _planes_and_stack(first: Shape, second: Shape) -> tuple[Shape, Shape] | None:
    for planes, stack in ((first, second), (second, first)):
        if planes.channels_first and stack == (planes.height * 3, planes.width, 1, False):
            return planes, stack
    return None


def _seam_strength(flat: np.ndarray, planes: Shape) -> float:
    """The jump between rows where planes would meet, over the jump in the rows around them."""
    jumps = np.abs(np.diff(flat.reshape(len(flat), -1, planes.width), axis=1)).mean(axis=(0, 2))
    seams = np.array([planes.height - 1, 2 * planes.height - 1])
    around = np.maximum(jumps[seams - 1], jumps[seams + 1])
    return float(((jumps[seams] + 1e-3) / (around + 1e-3)).min())
