"""What each version of a dataset changed, in sentences.

A version records only what changed in the source's images and labels. The rest is derived from
the two versions' own files, so the history of what earlier releases published is true as well.
"""

import contextlib
import pathlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow_datasets as tfds

from tfds_catsdogs.base.messages import some
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.catalog.entries import UNKNOWN_LICENCE, Entry
from tfds_catsdogs.model.fixes import AppliedFix, changes_in_words
from tfds_catsdogs.store.finding import versions_of

# Published versions keep their words, and older ones say "picture".
_NO_CHANGE = re.compile(r"^no (image|picture) changed")
# They follow from the data, whose changes are told already.
_COUNTING_PARAGRAPH = re.compile(
    r"[\d,]+ (image|picture)s? (in|with) [\d,]+ (class|classes|targets?), for [\w -]+\."
    r"|Model-labelled: .*"
)


class Release(NamedTuple):
    version: str
    date: str
    """Empty where it was not recorded."""
    changes: str


def releases(entry: Entry, dataset: pathlib.Path) -> list[Release]:
    """Newest first, with `entry`, which may not be in the dataset's folder yet."""
    entries = {entry.version: entry}
    versions = sorted({*versions_of(dataset), entry.version}, key=tfds.core.Version)
    for version in set(versions) - {entry.version}:
        with contextlib.suppress(*DAMAGED_INFO):
            entries[version] = Entry(dataset / version)
    found = []
    for previous, version in zip(["", *versions], versions, strict=False):
        if version not in entries:
            found.append(Release(version, "", "It is damaged, or was written by another program."))
            continue
        new = entries[version]
        since = (new.manifest.published and new.manifest.published.since) or previous
        text = "The first version."
        if since:
            text = f"Since {since}: {' '.join(_sentences(entries.get(since), new))}"
        found.append(Release(version, new.date, text))
    return found[::-1]


def _sentences(old: Entry | None, new: Entry) -> list[str]:
    recorded = list(new.manifest.published.changes) if new.manifest.published else []
    if old is None:
        return [*_without_no_change(recorded), "That version can no longer be compared."]
    if old.digest and old.digest == new.digest:
        data = ["The examples are the same.", *_folds(old, new)]
    else:
        data = [*_without_no_change(recorded), *_storage(old, new), *_folds(old, new)]
        if not recorded:
            data.append("Changes to single images were not recorded.")
        elif not data:
            data.append(
                "The source's images and labels are the same, but what is stored differs: the "
                "images were re-encoded, or the examples have other names or details."
            )
    return [*data, *_fixes(old, new), *_credit(old, new)]


def _without_no_change(recorded: list[str]) -> list[str]:
    """That phrase speaks of the source, and is false of images that are stored in another way."""
    lines = [_NO_CHANGE.sub("", line).lstrip(".; ") for line in recorded]
    return [line[0].upper() + line[1:] for line in lines if line]


def _storage(old: Entry, new: Entry) -> list[str]:
    before, after = old.stored, new.stored
    found = []
    if before.task != after.task:
        found.append(f"The task changed from {before.task.title} to {after.task.title}.")
    if list(old.manifest.target_names) != list(new.manifest.target_names):
        found.append(f"The targets are now {some(new.manifest.target_names) or 'none'}.")
    if before.shape[:2] != after.shape[:2] and before.common_size != after.common_size:
        height, width = after.shape[:2]
        if height is None:
            found.append("The images are no longer resized.")
        else:
            found.append(f"The images were resized to a height of {height} and a width of {width}.")
    if before.shape[2] != after.shape[2]:
        found.append(f"The images are now {'grayscale' if after.shape[2] == 1 else 'in colour'}.")
    if before.is_raw != after.is_raw:
        kind = "raw pixels" if after.is_raw else "encoded files"
        found.append(f"The images are now stored as {kind}.")
    if before.file_format != after.file_format:
        found.append(f"The file format changed from {before.file_format} to {after.file_format}.")
    return found


def _folds(old: Entry, new: Entry) -> list[str]:
    before, after = len(old.manifest.folds), len(new.manifest.folds)
    if before == after:
        return []
    return [f"Train now has {after} folds." if after else "Train no longer has folds."]


def _not_among(fixes: Sequence[AppliedFix], others: Sequence[AppliedFix]) -> list[AppliedFix]:
    """A target that only gained or lost its source's prefix is the same."""

    def key(fix: AppliedFix, target: str) -> tuple[str, str, str]:
        return fix["action"], target, repr(fix["value"])

    def without_prefix(fix: AppliedFix) -> tuple[str, str, str]:
        return key(fix, fix["target"].partition("/")[2])

    whole = {key(fix, fix["target"]) for fix in others}
    either = whole | set(map(without_prefix, others))
    return [
        f for f in fixes if key(f, f["target"]) not in either and without_prefix(f) not in whole
    ]


def _fixes(old: Entry, new: Entry) -> list[str]:
    # A fix that is still given but matches nothing was not dropped: its image is gone.
    applied = [fix for fix in old.manifest.fixes if fix["matches"]]
    differences = {
        "added": changes_in_words(_not_among(new.manifest.fixes, applied)),
        "dropped": changes_in_words(_not_among(applied, new.manifest.fixes)),
    }
    found = []
    for verb, fixes in differences.items():
        if fixes:
            count = "1 fix was" if len(fixes) == 1 else f"{len(fixes):,} fixes were"
            found.append(f"{count} {verb}: {some(fixes, 3)}.")
    return found


def _credit(old: Entry, new: Entry) -> list[str]:
    def quoted(text: str) -> str:
        if text in ("", "Unknown", UNKNOWN_LICENCE):
            return "unknown"
        return f"“{text}”" if len(text) <= 100 else f"“{text[:100]}…”"

    def description(entry: Entry) -> list[str]:
        return [text for text in entry.paragraphs if not _COUNTING_PARAGRAPH.fullmatch(text)]

    def citation(entry: Entry) -> str:
        return entry.citation.replace(f"{{Version {entry.version}}}", "")

    found = [
        f"The {title} changed from {quoted(before)} to {quoted(after)}."
        for title, before, after in [
            ("licence", old.license, new.license),
            ("creator", old.creator, new.creator),
            ("homepage", old.homepage, new.homepage),
        ]
        if before != after
    ]
    if description(old) != description(new):
        found.append("The description changed.")
    if citation(old) != citation(new):
        found.append("The citation changed.")
    return found
