"""Says what a rebuild changed."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow_datasets as tfds
from etils import epath

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, some, warn
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.build.build_job import Job
from tfds_catsdogs.build.plan import Plan
from tfds_catsdogs.model import changes
from tfds_catsdogs.model.changes import Changes
from tfds_catsdogs.model.origin import Request
from tfds_catsdogs.model.samples import Source
from tfds_catsdogs.source.rows_file import is_rows_file
from tfds_catsdogs.source.several import paths_in
from tfds_catsdogs.store import contents, differences
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import Directory, directories_in


class Comparison(NamedTuple):
    since: str
    changes: Changes
    warnings: list[str]


def earlier_builds(own: Directory, source: Source) -> list[Directory]:
    """The builds that share a source with this one: itself, and then the newest first."""
    others, paths = [], paths_in(source)
    for directory in directories_in(own.root):
        with contextlib.suppress(DatasetError, OSError):  # From a newer release, or just removed.
            origin = directory.origin()
            if directory.name != own.name and origin and paths_in(origin.request.source) & paths:
                others.append((directory.age(), directory))
    others.sort(key=lambda pair: pair[0])
    return [own] * bool(own.manifest()) + [directory for _, directory in others]


def compared(
    job: Job, request: Request, own: Directory, plan: Plan, staged: epath.Path, build_id: str
) -> Comparison | None:
    """With its own last build, else its baseline, else the build that it seems to follow."""
    before = _predecessor(own, request, job.earlier_builds)
    if job.baseline and before is not own:
        stored = job.baseline.stored
        since, folder, old_id = job.baseline.title, stored.folder, stored.manifest.build_id
    elif before:
        since = "the last build" if before is own else f"the last build, {before.name}"
        folder, old_id = before.current, before.build_id() or ""
    else:
        return None
    warnings = []
    if old := contents.listed(folder):
        contents.remember_replaced(job.memo, old_id, old, build_id)
        found = changes.compare(old, plan.contents)
        warnings = _strayed_fixes(plan, changes.name_translation(old, plan.contents), since)
    else:
        try:
            pair = (StoredDataset(tfds.builder_from_directory(path)) for path in (folder, staged))
            found = differences.between(*pair)
        except DAMAGED_INFO:  # Then there is nothing to compare with.
            return None
    if job.baseline or any(fix["action"] == "move" for fix in plan.fixes):
        remedy = ""
    elif before and before is not own:
        remedy = f" based_on={before.name!r} keeps its class ids and splits."
    else:
        remedy = " To keep class ids and splits, publish a version and give it as based_on."
    return Comparison(since, found, warnings + [text + remedy for text in changes.dangers(found)])


def _strayed_fixes(plan: Plan, translated: Callable[[str], str], since: str) -> list[str]:
    """A fix whose own image was deleted may find a namesake in another source."""
    strayed = [
        f"{written} now means {meant}"
        for written, meant in plan.respelled_fixes.items()
        if translated(written).split("/")[0] not in (written.split("/")[0], meant.split("/")[0])
    ]
    if not strayed:
        return []
    return [
        f"In the fixes, {some(strayed, 3)}, though in {since} that name belonged to another "
        "source. Write the full name, or remove the fix."
    ]


def _predecessor(own: Directory, request: Request, builds: Sequence[Directory]) -> Directory | None:
    """Other options ask for another dataset. Other fixes or sources ask for the same, grown."""
    if builds and builds[0] is own:
        return own
    requests = {d: origin.request for d in builds if (origin := d.origin())}

    def agree(other: Request, *ignored: str) -> bool:
        blank = dict.fromkeys(ignored)
        return {**other.options, **blank} == {**request.options, **blank}

    # Stated rows are an option whose value changes with every edit.
    rows = ["labels"] if is_rows_file(str(request.options.get("labels"))) else []
    for ignored in (["fixes", *rows], ["fixes", "source", *rows]):
        for directory, other in requests.items():
            if other.options != request.options and agree(other, *ignored):
                return directory
    if any(other.source == request.source for other in requests.values()):
        return None
    return next(iter(requests), None)


def announce(found: Comparison) -> None:
    notice(f"Since {found.since}: {changes.one_line(found.changes)}.")
    for text in found.warnings:
        warn(text)
