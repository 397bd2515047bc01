"""What the page lists: the open findings, then the fixes so far and a sample."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence, Set

from tfds_catsdogs.base.messages import Spelling, printable
from tfds_catsdogs.base.names import image_and_object
from tfds_catsdogs.model.fixes import in_words
from tfds_catsdogs.reporting import drawing
from tfds_catsdogs.reporting.checks import CHECKS, fixes
from tfds_catsdogs.reporting.checks.check import Check, Finding, Settled
from tfds_catsdogs.reporting.data import Report
from tfds_catsdogs.reporting.draft_lines import Line
from tfds_catsdogs.store.before_fixes import MOST_EXAMPLES, BeforeFixes
from tfds_catsdogs.store.dataset import StoredDataset

_MOST_TEXTS = 500


@dataclasses.dataclass(frozen=True)
class Entry:
    """A `Finding` as the page shows it."""

    text: str
    targets: Sequence[str] = ()
    examples: Sequence[str] = ()
    line: int | None = None
    """The place in the draft of a fix that one button turns on and off."""


@dataclasses.dataclass(frozen=True)
class Section:
    key: str
    title: str
    advice: str
    entries: Sequence[Entry]
    unlisted: int = 0
    to_fix: str = ""
    settled_by: Settled | None = None
    """None unless it is a check's open findings."""

    @property
    def names(self) -> list[str]:
        return [name for entry in self.entries for name in (*entry.targets, *entry.examples)]


def sections_of(
    stored: StoredDataset,
    report: Report,
    lines: Sequence[Line],
    before: BeforeFixes | None,
    present: Set[str],
    spelled: Spelling,
) -> list[Section]:
    sections, reviewed = [], list[Entry]()
    for check in CHECKS.values():
        found, kept = check.shown(report)
        entries = _with_buttons(check, list(map(_entry, found)), report, lines)
        listed = entries if check.to_fix else entries[:_MOST_TEXTS]
        advice, unlisted = spelled(check.advice_for(stored.manifest)), len(entries) - len(listed)
        sections.append(
            Section(
                check.key, check.title, advice, listed, unlisted, check.to_fix, check.settled_by
            )
        )
        reviewed += [Entry(check.title, finding.targets) for finding in kept]
    flagged = {name for section in sections for entry in section.entries for name in entry.targets}
    drafted = [
        Entry("", [line.target])
        for line in lines[len(report["fixes"]) :]
        if line.is_sure and line.target not in flagged
    ]
    shown_as_kept = {name for entry in reviewed for name in entry.targets}
    earlier = list(_earlier(report, before, present, shown_as_kept))
    sample = [Entry("", [example.name]) for _, example in drawing.sample_examples(stored)]
    sections += [
        Section("drafted", "Other drafted fixes", "They follow from the fixes above.", drafted),
        Section("earlier", "Earlier fixes", "The dataset was built with these.", earlier),
        Section("reviewed", "Reviewed earlier", "All their images were kept.", reviewed),
        Section("sample", "Sample", "Some images of each split and class.", sample),
    ]
    return [section for section in sections if section.entries]


def _entry(finding: Finding) -> Entry:
    """Without the names, which stand under the images."""
    text = finding.text.removeprefix(", ".join(finding.targets)).removeprefix(": ")
    return Entry(printable(text), finding.targets, finding.examples)


def _with_buttons(
    check: Check, entries: list[Entry], report: Report, lines: Sequence[Line]
) -> list[Entry]:
    if check is fixes.UNMATCHED_FIXES:
        places = [place for place, fix in enumerate(report["fixes"]) if not fix["matches"]]
    elif check is fixes.SIMILAR_CLASSES:
        places = [place for place, line in enumerate(lines) if line.check == check.key]
    else:
        return entries
    return [dataclasses.replace(e, line=place) for e, place in zip(entries, places, strict=True)]


def _earlier(
    report: Report, before: BeforeFixes | None, present: Set[str], reviewed: Set[str]
) -> Iterator[Entry]:
    crops = collections.defaultdict(list)
    for name in sorted(present):
        crops[image_and_object(name)[0]].append(name)
    for place, fix in enumerate(report["fixes"]):
        if not fix["matches"] or (fix["action"] == "keep" and fix["target"] in reviewed):
            continue
        if before:
            examples = before["examples"][place]
        else:
            examples = [] if fix["action"] == "rename" else [fix["target"]]
        shown = [one for name in examples for one in crops.get(name, [name])]
        yield Entry(printable(in_words(fix)), examples=shown[:MOST_EXAMPLES], line=place)
