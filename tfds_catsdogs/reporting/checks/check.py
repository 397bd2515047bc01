"""What a check of the report is."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, Literal, NamedTuple, TypeVar, cast

from tfds_catsdogs.model.manifest import Manifest
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.reporting.evidence import Evidence

T = TypeVar("T")
Settled = Literal["each", "one left", "one split", "one label"]


class Gap(NamedTuple):
    reason: str
    ran: bool = False
    """Whether the check ran on the rest."""


class Finding(NamedTuple):
    text: str
    targets: Sequence[str] = ()
    """The images or objects that need a choice, as fixes name them."""
    examples: Sequence[str] = ()
    """Images that only illustrate it."""


@dataclasses.dataclass(frozen=True)
class Check(Generic[T]):
    key: str
    title: str
    find: Callable[[Evidence], T]
    """Plain data, which is false when nothing is found."""
    describe: Callable[[T], list[Finding]]
    advice: str | Callable[[Manifest], str]
    """What it means, and any build option that helps."""
    to_fix: str = ""
    """What to do with fixes, without a full stop, since the page and the terminal say how."""
    gaps: Callable[[Evidence], list[Gap]] = lambda evidence: []
    """What it leaves unchecked. If it cannot run at all, `find` gives nothing."""
    settled_by: Settled = "each"
    """What ends a finding, short of a choice for each of its targets."""
    shown_under: tuple[str, ...] = ()
    """The checks whose groups this one does not repeat."""
    outlasts_review: bool = False
    """Whether a finding still counts when all its targets are kept."""

    def has_run(self, report: Report) -> bool:
        return all(gap["ran"] for gap in report["not_checked"] if gap["check"] == self.key)

    def has_found(self, report: Report) -> bool:
        """Also if its findings were too many to list one by one, or are shown under another."""
        is_common = any(entry["flaw"] == self.key for entry in report["common_flaws"])
        reviewed = 0 if self.outlasts_review else len(report["reviewed"].get(self.key, ()))
        return is_common or len(self.findings(report)) > reviewed

    def found_in(self, report: Mapping[str, object]) -> T:
        return cast(T, report[self.key])

    def findings(self, report: Mapping[str, object]) -> list[Finding]:
        return self.describe(self.found_in(report))

    def shown(self, report: Report) -> tuple[list[Finding], list[Finding]]:
        """Those that are open, and those that were reviewed."""
        groups = [group for key in self.shown_under for group in cast(dict, report)[key]]
        elsewhere = {name: members for members in map(set, groups) for name in members}
        kept = set(map(tuple, report["reviewed"].get(self.key, ())))
        still_open, reviewed = [], []
        for finding in self.findings(report):
            targets = tuple(finding.targets)
            if any(elsewhere.get(name, set()).issuperset(targets) for name in targets):
                continue
            if targets in kept:
                reviewed.append(finding)
            else:
                still_open.append(finding)
        return still_open, reviewed

    def advice_for(self, manifest: Manifest) -> str:
        return self.advice if isinstance(self.advice, str) else self.advice(manifest)
