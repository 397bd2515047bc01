"""A regression's numbers for people, so that 10000 and 10003.5 differ."""

import numpy as np


def exact(value: float) -> str:
    """The shortest text that gives the same float32, which is how they are stored."""
    if value and not 1e-5 <= abs(value) < 1e16:
        return str(np.float32(value))
    return np.format_float_positional(np.float32(value), trim="-")


def brief(value: float) -> str:
    """To four digits, or to a tenth where that is finer."""
    return f"{value:.4g}" if abs(value) < 1000 else exact(round(value, 1))
