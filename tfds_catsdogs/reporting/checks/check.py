"""What a check of the report is."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Generic, Literal, TypeVar, cast

from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.reporting.evidence import Evidence

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Check(Generic[T]):
    key: str
    title: str
    find: Callable[[Evidence], T]
    """Plain data, which is false when nothing is found."""
    describe: Callable[[T], list[str]]
    """One line for each finding."""
    advice: str | Callable[[Manifest], str]
    shows: Literal["groups", "pictures", "lines"] = "lines"
    """What the page draws: the finding is groups of file names, file names, or neither."""

    def found_in(self, report: Mapping[str, object]) -> T:
        return cast(T, report[self.key])

    def lines(self, report: Mapping[str, object]) -> list[str]:
        return self.describe(self.found_in(report))

    def advice_for(self, manifest: Manifest) -> str:
        return self.advice if isinstance(self.advice, str) else self.advice(manifest)
