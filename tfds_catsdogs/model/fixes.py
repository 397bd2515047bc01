"""The corrections that a user asks for, and what became of each."""

import dataclasses
import hashlib
from collections.abc import Iterable, Sequence
from typing import Literal, NotRequired, TypedDict

from tfds_catsdogs.base.errors import DatasetError

Action = Literal["exclude", "relabel", "rename", "move", "keep"]
WITHOUT_VALUE: tuple[Action, ...] = ("exclude", "keep")
Value = str | list[str] | None


@dataclasses.dataclass(frozen=True)
class Fix:
    action: Action
    target: str
    """An image, a pattern or folder of them, `picture#objectN`, or for "rename" a class."""
    value: Value
    place: str
    """Where it is written, such as `fixes.yaml, line 3`. It holds no folder."""


class AppliedFix(TypedDict):
    action: Action
    target: str
    value: Value
    place: str
    matches: int
    """The images that it names; for "rename", 1 if there is such a class."""
    nearest: NotRequired[str]
    """The closest name, where it matches nothing."""


def without_repeats(fixes: Iterable[Fix]) -> list[Fix]:
    """Refuses two that contradict each other."""
    found: dict[tuple[str, str], Fix] = {}
    for fix in fixes:
        first = found.setdefault((fix.action, fix.target), fix)
        if first.value != fix.value:
            raise DatasetError(
                f"{fix.place}: {fix.action} already gives {fix.target} the value "
                f"{first.value!r} ({first.place}). Keep one of the two."
            )
    for fix in found.values():
        if fix.action == "exclude" and (kept := found.get(("keep", fix.target))):
            raise DatasetError(
                f"{fix.place}: {fix.target} is excluded, but also listed under keep "
                f"({kept.place}). Take one of the two out."
            )
    return list(found.values())


def digest_of(fixes: Sequence[Fix]) -> str:
    return hashlib.sha256(repr(list(fixes)).encode()).hexdigest() if fixes else ""


def changes_in_words(fixes: Iterable[AppliedFix]) -> list[str]:
    """Those that changed the data."""
    return [in_words(fix) for fix in fixes if fix["matches"] and fix["action"] != "keep"]


def in_words(fix: AppliedFix) -> str:
    value = fix["value"]
    shown = ", ".join(value) or "no label" if isinstance(value, list) else value
    if fix["action"] == "rename" and value is None:
        text = f"drop the class {fix['target']}"
    else:
        text = f"{fix['action']} {fix['target']}" + (f" to {shown}" if shown else "")
    if not fix["matches"]:
        hint = f"; the nearest name is {fix['nearest']}" if fix.get("nearest") else ""
        return f"{text} ({fix['place']}) matches nothing{hint}"
    return text + (f" ({fix['matches']:,} images)" if fix["matches"] > 1 else "")
