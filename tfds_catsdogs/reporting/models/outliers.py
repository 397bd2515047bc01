"""Images that are far from all others."""

import numpy as np

LEAST_PICTURES = 20
NEIGHBOURS = 10
_FAR_DEVIATIONS = 4.5
_FAR_RATIO = 1.4
_FAR_OF_ANY = 0.25


def far_from_all(
    vectors: np.ndarray, cosines: np.ndarray, usable: np.ndarray
) -> list[tuple[int, float]]:
    """Rows with their distance as a multiple of the usual one, farthest first.

    `cosines` has each one's nearest, and `usable` marks those of them that count.
    """
    judged = usable.any(axis=1)
    distances = ((1 - cosines) * usable).sum(axis=1) / np.maximum(usable.sum(axis=1), 1)
    usual = float(np.median(distances[judged])) if judged.any() else 0
    if usual < 1e-6:
        return []
    # Likeness is bounded, so the far side alone shows how far ordinary images spread.
    spread = np.percentile(distances[judged], 75) - usual
    between_any = 1 - np.linalg.norm(vectors.mean(axis=0)) ** 2
    bounds = (usual + _FAR_DEVIATIONS * spread, _FAR_RATIO * usual, _FAR_OF_ANY * between_any)
    far = np.flatnonzero(distances > max(bounds))
    return sorted(((int(row), float(distances[row] / usual)) for row in far), key=lambda p: -p[1])
