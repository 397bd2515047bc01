"""The step that tiles an image with three others, around a random centre."""

import dataclasses

import numpy as np

from tfds_catsdogs.loading import objects
from tfds_catsdogs.loading.batch import Batch
from tfds_catsdogs.loading.draws import Draws

TILES = 4
_CENTRE = (0.25, 0.75)


@dataclasses.dataclass(frozen=True)
class Mosaic:
    """Each tile is a random window of its image, unscaled, so objects keep their usual size."""

    chance: float

    def __call__(self, batch: Batch, draws: Draws) -> None:
        is_chosen = draws.uniform() < self.chance
        chosen, draws = np.flatnonzero(is_chosen), draws.of_their_own(is_chosen)
        if not len(chosen):
            return
        assert batch.others
        size = np.array(batch.size)
        centres = np.stack([np.ceil(draws.uniform(*_CENTRE) * (side - 1)) for side in size], 1)
        centres, own_tile = centres.astype(int).clip(1), draws.below(TILES)
        parts = [_examples(batch, is_chosen), *(batch.others(draws) for _ in range(TILES - 1))]
        placed = (
            [objects.chosen(found, ~is_chosen[found["owner"]])] if (found := batch.objects) else []
        )
        for number, part in enumerate(parts):
            is_after = np.stack(np.divmod((own_tile + number) % TILES, 2), 1)
            to, sides = centres * is_after, np.where(is_after, size - centres, centres)
            start = np.stack([draws.below(room + 1) for room in (size - sides).T], 1)
            windows = list(zip(map(_window, to, sides), map(_window, start, sides), strict=True))
            for own, (example, (target, source)) in enumerate(zip(chosen, windows, strict=True)):
                batch.images[example][target] = part.images[own][source]
                if batch.masks is not None:
                    batch.masks[example][target] = part.masks[own][source]
            if part.objects:
                found = objects.moved(part.objects, objects.scaling(size / sides, -start / sides))
                found = objects.moved(found, objects.scaling(sides / size, to / size))
                if "masks" in found:
                    pairs = zip(found["masks"], found["owner"], strict=True)
                    found["masks"] = objects.boxed(_pasted(m, *windows[own]) for m, own in pairs)
                placed.append({**found, "owner": chosen[found["owner"]]})
        if placed:
            batch.objects = objects.joined(placed)


def _examples(batch: Batch, is_chosen: np.ndarray) -> Batch:
    """A copy of those, since the batch is drawn over."""
    part = Batch(batch.images[is_chosen], None if batch.masks is None else batch.masks[is_chosen])
    if batch.objects:
        part.objects = objects.chosen(batch.objects, is_chosen[batch.objects["owner"]])
        part.objects["owner"] = (is_chosen.cumsum() - 1)[part.objects["owner"]]
    return part


def _window(start: np.ndarray, sides: np.ndarray) -> tuple[slice, slice]:
    (top, left), (height, width) = start.tolist(), sides.tolist()
    return slice(top, top + height), slice(left, left + width)


def _pasted(
    mask: np.ndarray, target: tuple[slice, slice], source: tuple[slice, slice]
) -> np.ndarray:
    pasted = np.zeros_like(mask)
    pasted[target] = mask[source]
    return pasted
