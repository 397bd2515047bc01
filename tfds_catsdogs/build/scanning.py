"""Reads a source, or each of several, accounts for every file, and settles task and classes."""

import dataclasses
import os
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, LayoutError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.build import classes, merging, placement, refusals
from tfds_catsdogs.build.build_job import Job
from tfds_catsdogs.build.fixes.fixer import Fixer, class_names_in, classes_to_read
from tfds_catsdogs.build.fixes.matching import Names, prefixes_of, respellings
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts import resolver
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.split_lists import with_owners_splits
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Sample, Scan, source_text
from tfds_catsdogs.model.tasks.task import Task
from tfds_catsdogs.source import cards
from tfds_catsdogs.source.listing import Listing
from tfds_catsdogs.source.tree import Tree


@dataclasses.dataclass(frozen=True)
class Scanned:
    unfixed: Scan
    fixed: Scan
    """Its classes are those that will be stored."""
    task: Task
    fixer: Fixer
    ledger: Ledger
    digests: dict[str, str]
    """Of the files that were read whole, such as annotations."""
    how_to_state: Callable[[], str]
    """The last lines of a refusal."""


class _Reading(NamedTuple):
    scan: Scan
    ledger: Ledger
    digests: dict[str, str]
    how_to_state: Callable[[], str] = str


def scan(job: Job) -> Scanned:
    found, ledger, digests, how_to_state = (
        _read_all(job) if job.listing.parts else _read_one(job, job.listing, "")
    )
    wanted = classes_to_read(job.config.class_names, job.fixes)
    unfixed = classes.with_classes(found, wanted, ledger, class_names_in(job.fixes))
    unfixed = placement.with_distinct_names(unfixed)
    inherited = job.baseline.stored.class_names if job.baseline else ()
    fixer = Fixer(job.fixes, unfixed, prefixes_of(job.listing), job.config, ledger, inherited)
    fixed = fixer.scan
    task = classes.choose_task(fixed, job.config)
    if task.name != fixed.task:
        fixed, unfixed = task.adapted(fixed), task.adapted(unfixed)
    if job.baseline and task.has_classes:
        kept = job.baseline.class_list(fixed.class_names or (), fixer.renamed, wanted, ledger)
        fixed = dataclasses.replace(fixed, class_names=kept)
    if len(fixed.class_names or ()) > task.most_classes:
        raise DatasetError(
            f"{task} holds at most {task.most_classes} classes. Choose some with class_names."
        )
    return Scanned(unfixed, fixed, task, fixer, ledger, digests, how_to_state)


def _read_all(job: Job) -> _Reading:
    if job.config.labels_file:
        raise DatasetError(
            "labels= states the labels of one source. For several, list the rows with their whole "
            "paths beside the other sources: prepare([rows, 'more/'])."
        )
    ledger, scans, digests = _new_ledger(job), {}, {}
    for name, part in job.listing.parts.items():
        try:
            found = _read_one(job, part, f"{name}/")
        except DatasetError as error:
            raise DatasetError(f"In the source {source_text(part.source)}: {error}") from error
        if not found.scan.samples:
            raise DatasetError(f"{source_text(part.source)} has no images. Leave it out.")
        scans[name] = classes.with_classes(found.scan, None, found.ledger)
        ledger.absorb(found.ledger, name)
        digests.update({f"{name}/{path}": digest for path, digest in found.digests.items()})
    return _Reading(merging.merged(scans, job.config, ledger), ledger, digests)


def _new_ledger(job: Job) -> Ledger:
    return Ledger(strict=job.config.on_error == "raise")


def _read_one(job: Job, listing: Listing, prefix: str) -> _Reading:
    """Excluded files are read, so that the others keep their splits, unless that fails."""
    tree = _tree(job, listing)
    try:
        return _read_tree(job, tree, listing)
    except DatasetError:
        files, prefixes = Names(prefix + path for path in tree.files), prefixes_of(job.listing)
        excluded = {
            name.removeprefix(prefix): fix
            for fix in job.fixes
            if fix.action == "exclude"
            for target in (fix.target, *respellings(fix.target, prefixes))
            for name in files.matching(target)
        }
        if not excluded:
            raise
    tree = _tree(job, listing)
    tree.hide(excluded)
    for path, fix in excluded.items():
        tree.ledger.skip(path, f"excluded ({fix.place})")
    return _read_tree(job, tree, listing)


def _tree(job: Job, listing: Listing) -> Tree:
    scratch = tempfile.mkdtemp(dir=job.scratch)
    os.chmod(scratch, os.stat(job.scratch).st_mode)  # Beam's workers may be other users.
    return Tree(listing, job.limits, _new_ledger(job), scratch, job.config.encoding)


def evidence_in(tree: Tree, config: BuildConfig) -> Evidence:
    return Evidence(tree, config, cards.take_from(tree))


def _read_tree(job: Job, tree: Tree, listing: Listing) -> _Reading:
    wanted = classes_to_read(job.config.class_names, job.fixes)
    evidence = evidence_in(tree, dataclasses.replace(job.config, class_names=wanted))
    layouts = job.layouts
    if job.listing.parts:
        evidence, layouts = resolver.for_one_of_several(evidence, job.all_layouts)
    try:
        found = resolver.read(evidence, layouts)
    except LayoutError as error:
        raise refusals.with_remedies(error, evidence, job.all_layouts) from None
    if evidence.card:
        tree.hide([evidence.card.folder + "data.yaml"])  # Its `val` may stand in for a split.
    if found.may_have_split_lists and evidence.config.labels != "folders":
        found = with_owners_splits(tree, found)
    refusals.warn_of_guessed_encodings(tree, found)
    _account_for_the_rest(tree, found)
    files = dict.fromkeys(o.place.path for sample in found.samples for o in sample.objects)
    found = dataclasses.replace(
        found,
        samples=list(map(_numbered, found.samples)),
        labels_from=found.labels_from or some(files, 2) or found.layout,
    )
    digests = {
        path: digest
        for path, digest in tree.digests.items()
        if path not in tree.files or tree.files[path] is listing.files.get(path)
    }
    return _Reading(found, tree.ledger, digests, lambda: refusals.how_to_state(evidence))


def _numbered(sample: Sample) -> Sample:
    if len(sample.objects) < 2:
        return sample
    objects = (dataclasses.replace(found, number=n) for n, found in enumerate(sample.objects))
    return dataclasses.replace(sample, objects=tuple(objects))


def _account_for_the_rest(tree: Tree, scan: Scan) -> None:
    """Lists as ignored every file that the reader neither used nor spoke of."""
    used = tree.ledger.mentioned()
    used.update(name for sample in scan.samples for name in (sample.name, sample.mask_name))
    rest = [path for path in tree.files if path not in used]
    pictures = set(tree.pictures) if rest else set()
    for path in rest:
        if path in pictures:
            tree.ledger.ignore(path, scan.unclaimed)
        elif names.suffix(path) in images.RAW_SUFFIXES:
            tree.ledger.skip(path, images.RAW_CAUSE)
        elif names.has_archive_suffix(path):
            tree.ledger.ignore(path, "an archive inside the source; unpack it to use it")
        else:
            tree.ledger.ignore(path, "not an image, and not part of this layout")
