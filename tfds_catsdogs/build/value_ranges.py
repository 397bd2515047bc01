"""Chooses the values of black and white for images of more than 8 bits.

One range serves the dataset, so that a dark image stays darker than a bright one. Whole numbers
and floats are never on one scale, so each kind has its own.
"""

import dataclasses
import statistics
from collections.abc import Sequence

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.samples import ValueRange

_FLOAT_WHITES = (1, 255, 65535)
# Resampling and sharpening leave floats a little outside their range.
_OVERSHOOT = 0.05
# If the usual image peaks below this share of white, the range is not theirs.
_DARKEST_PEAK = 1 / 16
# So few that they are skipped, rather than have the dataset refused.
_STRAY_SHARE = 0.05


def kind_of(facts: Facts) -> str:
    return "float" if facts.is_float else "whole"


def with_ranges(
    names: Sequence[str], facts: Sequence[Facts], given: ValueRange | None, ledger: Ledger
) -> list[Facts]:
    result = list(facts)
    for is_float in (False, True):
        deep = {
            n: f.deep_values
            for n, f in enumerate(facts)
            if f.deep_values and f.is_float == is_float
        }
        if not deep:
            continue
        lows, highs = zip(*deep.values(), strict=True)
        low, high = min(lows), max(highs)
        chosen = given or _usual_range(low, high, statistics.median(highs), is_float)
        found = (
            f"{counted(len(deep), 'float image' if is_float else 'high-bit-depth image')}, such as "
            f"{names[min(deep)]}, with values from {low:g} to {high:g}"
        )
        remedy = (
            f"Pass value_range=({low:g}, {high:g}) with the values of black and white, or "
            "value_range='per_image' to scale each image by its own range"
        )
        if chosen is None and len(deep) > _STRAY_SHARE * len(facts):
            raise DatasetError(f"The source has {found}, which fit no usual range. {remedy}.")
        if chosen is not None:
            ledger.note(f"Converted to 8 bits with value_range={chosen!r}: {found}.")
        fault = "" if chosen else f"its values fit no usual range. {remedy}"
        for number in deep:
            result[number] = dataclasses.replace(facts[number], value_range=chosen, fault=fault)
    return result


def _usual_range(low: float, high: float, usual_peak: float, is_float: bool) -> ValueRange | None:
    if is_float:
        white = next((w for w in _FLOAT_WHITES if high <= w * (1 + _OVERSHOOT)), 0)
    else:
        white = 2 ** max(8, int(high).bit_length()) - 1
    is_blank = low == high == 0
    is_used = usual_peak >= white * _DARKEST_PEAK or is_blank
    return (0, white) if white and low >= -white * _OVERSHOOT * is_float and is_used else None
