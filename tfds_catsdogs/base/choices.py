"""Checks the value of an option, and says what would be right."""

import difflib
import numbers
import operator
import re
from collections.abc import Collection, Iterable
from typing import TypeVar

from tfds_catsdogs.base.errors import DatasetError

T = TypeVar("T")


def choice(option: str, value: object, allowed: Collection[T]) -> T:
    for item in allowed:
        if value is item or (isinstance(value, str) and value == item):
            return item
    raise DatasetError(
        f"{option}={value!r} is not known. Choose from {', '.join(map(repr, allowed))}."
    )


def whole_numbers(
    option: str, value: str | Iterable[int], lengths: Collection[int], form: str
) -> tuple[int, ...]:
    try:
        parts = re.split(r"[x, ]+", value.strip("()[] ")) if isinstance(value, str) else value
        found = tuple(int(n) if isinstance(n, str) else operator.index(n) for n in parts)
    except (TypeError, ValueError):
        found = ()
    if len(found) not in lengths or min(found) < 1:
        raise DatasetError(f"{option}={value!r} is not valid. Give positive whole numbers, {form}.")
    return found


def share(option: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise DatasetError(f"{option}={value!r} is not valid. Give a number from 0 to 1.")
    return float(value)


def nearest_hint(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, known, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(known)}."
