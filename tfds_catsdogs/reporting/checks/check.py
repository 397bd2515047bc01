"""What a check of the report is."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Generic, Literal, NamedTuple, TypeVar, cast

from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.reporting.data import Groups, Report
from tfds_catsdogs.reporting.evidence import Evidence

T = TypeVar("T")


class Gap(NamedTuple):
    reason: str
    ran: bool = False
    """Whether the check ran on the rest."""


@dataclasses.dataclass(frozen=True)
class Check(Generic[T]):
    key: str
    title: str
    find: Callable[[Evidence], T]
    """Plain data, which is false when nothing is found."""
    describe: Callable[[T], list[str]]
    """One line for each finding."""
    advice: str | Callable[[Manifest], str]
    shows: Literal["groups", "pictures", "suggestions", "examples", "lines"] = "lines"
    """What the page draws: groups, one row, a model's entries, images under a line, or nothing."""
    gaps: Callable[[Evidence], list[Gap]] = lambda evidence: []
    """What it leaves unchecked. If it cannot run at all, `find` gives nothing."""
    pictured: Callable[[T], Groups] = lambda found: []
    """The file names that the page draws, row by row."""

    def has_run(self, report: Report) -> bool:
        return all(gap["ran"] for gap in report["not_checked"] if gap["check"] == self.key)

    def has_found(self, report: Report) -> bool:
        """Also if its findings were too many to list one by one."""
        is_common = any(entry["flaw"] == self.key for entry in report["common_flaws"])
        return is_common or bool(self.found_in(report))

    def found_in(self, report: Mapping[str, object]) -> T:
        return cast(T, report[self.key])

    def lines(self, report: Mapping[str, object]) -> list[str]:
        return self.describe(self.found_in(report))

    def advice_for(self, manifest: Manifest) -> str:
        return self.advice if isinstance(self.advice, str) else self.advice(manifest)
