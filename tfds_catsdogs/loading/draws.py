"""Random numbers that are a function of each example's key, whichever batch or worker it is in."""

import numpy as np

_BLOCK = 16
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]
_WORD = (1 << 64) - 1


def _mixed(keys: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """SplitMix64, whose nth number needs no earlier one, so that a whole batch draws at once."""
    bits = keys + (counters.astype(np.uint64) + np.uint64(1)) * _GOLDEN
    for shift, factor in _ROUNDS:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def key_of(*numbers: int) -> int:
    """One seed from several, of 62 bits so that it fits any integer type of 64."""
    entropy = [number & _WORD for number in numbers]
    return (
        int(np.random.SeedSequence([len(entropy), *entropy]).generate_state(1, np.uint64)[0]) >> 2
    )


class Draws:
    """Each call gives one number for each example. No step's number of calls may depend on the
    other examples of a batch."""

    def __init__(self, keys: np.ndarray) -> None:
        self._keys, self._used = keys, 0

    @classmethod
    def at(cls, key: int, positions: np.ndarray) -> "Draws":
        return cls(_mixed(np.array([key], np.uint64), positions))

    def __len__(self) -> int:
        return len(self._keys)

    def _next(self) -> int:
        if not self._used % _BLOCK:
            self._bits = _mixed(self._keys, np.arange(self._used, self._used + _BLOCK)[:, None])
            self._shares = (self._bits >> np.uint64(11)) * 2.0**-53
        self._used += 1
        return (self._used - 1) % _BLOCK

    def uniform(self, low: np.ndarray | float = 0, high: np.ndarray | float = 1) -> np.ndarray:
        row = self._next()
        return low + self._shares[row] * (high - low)

    def below(self, bound: np.ndarray | int) -> np.ndarray:
        return self.uniform(0, bound).astype(np.int64)

    def signs(self) -> np.ndarray:
        return np.where(self.uniform() < 0.5, 1, -1)

    def seeds(self) -> np.ndarray:
        row = self._next()
        return self._bits[row]

    def of_their_own(self, chosen: np.ndarray) -> "Draws":
        """For work on some of the examples, which leaves the draws of the others as they are."""
        return Draws(self.seeds()[chosen])
