"""Chooses how a source is read. Every builder, and each of several sources, comes through here.

Options narrow the layouts. Each of the rest looks at the source, and the highest `Rank` wins. The
source is refused if the winner lacks something, or ties with a reading that gives other labels.
"""

import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfds_catsdogs.base.errors import DatasetError, LayoutError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.layouts import packed, plausibility
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.exported import restoring
from tfds_catsdogs.layouts.protocol import Layout, LayoutSet, Match, Rank
from tfds_catsdogs.layouts.stated import reader as stated
from tfds_catsdogs.model.config import LAYOUT_OPTIONS, BuildConfig
from tfds_catsdogs.model.samples import Scan


class Reading(NamedTuple):
    layout: Layout
    match: Match

    def __str__(self) -> str:
        lacks = f". {self.match.lacks}" if self.match.lacks else ""
        return f"{self.layout.name}: {some(self.match.explains, 2)} ({self.match.rank}){lacks}"


def weigh(evidence: Evidence, layouts: Iterable[Layout]) -> list[Reading]:
    """The best first. Layouts that could no longer win are not asked."""
    readings: list[Reading] = []
    for layout in sorted(layouts, key=lambda layout: -layout.best_rank):
        if any(reading.match.rank > layout.best_rank for reading in readings):
            break
        if (match := layout.detect(evidence)).explains:
            readings.append(Reading(layout, match))
    return _in_order(readings)


def weigh_all(evidence: Evidence, sets: Iterable[LayoutSet]) -> list[Reading]:
    """Also those that cannot win, for explaining a choice. It leaves no trace in the ledger."""
    readings, trial = [], evidence.for_trial()
    for layout in _layouts_of(sets):
        try:
            readings += weigh(trial, [layout])
        except DatasetError:
            continue  # If that matters, reading the source says so.
    return _in_order(readings)


def _in_order(readings: list[Reading]) -> list[Reading]:
    return sorted(readings, key=lambda reading: (-reading.match.rank, bool(reading.match.lacks)))


def _layouts_of(sets: Iterable[LayoutSet]) -> list[Layout]:
    return list(dict.fromkeys(layout for one in sets for layout in one.layouts))


def suitable_set(evidence: Evidence, sets: Sequence[LayoutSet]) -> LayoutSet:
    """The builder for a source. The first is the default, which only firm evidence overrules."""
    if len(sets) == 1 or stated.is_stated(evidence):
        return sets[0]
    for one in sets:
        if one.claims(evidence.tree):
            return one
    strong = [layout for layout in _layouts_of(sets) if layout.best_rank >= Rank.RECORDS]
    for layout, match in weigh(evidence.for_trial(), strong):
        if match.rank not in (Rank.TRACE, Rank.POSSIBLE_LEFTOVERS):
            return next(one for one in sets if layout in one.layouts)
    return sets[0]


def for_one_of_several(evidence: Evidence, sets: Sequence[LayoutSet]) -> tuple[Evidence, LayoutSet]:
    """Options of a layout, such as `format=`, bind only the sources that have that layout."""
    config = evidence.config
    takers = [one for one in sets if one.takes(config)]
    if len(takers) < len(sets):
        takers = [one for one in takers if weigh(evidence.for_trial(), _meant(one.layouts, config))]
    if not takers:
        options = {k: v for k, v in config.options().items() if k not in LAYOUT_OPTIONS}
        evidence, takers = Evidence(evidence.tree, config.of(options), evidence.card), list(sets)
    return evidence, suitable_set(evidence, takers)


def _meant(layouts: Sequence[Layout], config: BuildConfig) -> Sequence[Layout]:
    if config.labels == "names":
        return layouts  # One class alone shows in no source's names.
    if named := [layout for layout in layouts if layout.is_named_by(config)]:
        return named
    return [layout for layout in layouts if layout.takes_label_column or not config.label_column]


def choose(evidence: Evidence, layouts: Sequence[Layout]) -> tuple[Layout, str]:
    """The layout to read, and why."""
    config = evidence.config
    evidence.tree.refuse_lone_text()
    if stated.is_stated(evidence):
        return stated.LAYOUT, "the rows were given in Python"
    if config.task == "semantic_segmentation":
        readings = weigh(evidence, [layout for layout in layouts if layout.has_masks])
        if whole := [layout for layout, match in readings if not match.lacks]:
            return whole[0], "task= asks for masks"
    for layout in layouts:
        if layout.is_named_by(config):
            return layout, "an option asks for it"
    if len(layouts) == 1:
        return layouts[0], "this builder reads nothing else"
    readings = weigh(evidence, layouts)
    if not readings or (readings[0].match.rank == Rank.TRACE and readings[0].match.lacks):
        raise _nothing_found(evidence, readings)
    (layout, best), *others = readings
    tied = [other for other in others if other.match.rank == best.rank]
    if best.lacks and best.rank == Rank.INCOMPLETE_ANNOTATIONS:
        near = "".join(f"\n  {one.name}: {match.lacks}" for one, match in [readings[0], *tied])
        tree = evidence.tree
        raise LayoutError(f"{tree.title} is in no whole format (found: {tree.contents()}).{near}")
    if best.lacks:
        raise LayoutError(best.lacks, best.options)
    if rivals := [other for other in tied if not other.match.lacks]:
        _require_agreement(evidence, [readings[0], *rivals])
        return layout, "the layouts of its rank give the same objects"
    return layout, f"no other layout ranks as high as {best.rank}"


def read(evidence: Evidence, layouts: LayoutSet) -> Scan:
    layout, _ = choose(evidence, layouts.layouts)
    assert layout.read
    scan = layout.read(evidence)
    if layout is not stated.LAYOUT and not layout.is_named_by(evidence.config):
        plausibility.check(evidence, scan)
    scan = layouts.credited(evidence.tree, scan)
    if evidence.card:
        return restoring.restored(scan, evidence.card, evidence.tree.ledger)
    return scan


def _require_agreement(evidence: Evidence, tied: Sequence[Reading]) -> None:
    """Tutorials turn VOC into CSV or YOLO, and people keep them all."""
    try:
        scans = [layout.read(evidence.for_trial()) for layout, _ in tied if layout.read]
    except DatasetError:
        scans = []
    if not scans or not plausibility.have_same_boxes(scans):
        found = "".join(f"\n  {layout.name}: {some(match.explains, 2)}" for layout, match in tied)
        raise LayoutError(
            f"{evidence.tree.title} is ambiguous: it holds annotations in several formats.{found}"
        )
    formats = [layout.name for layout, _ in tied]
    evidence.tree.ledger.note(
        f"The {' and '.join(formats)} files hold the same boxes. Those of {formats[0]} were read."
    )


def _nothing_found(evidence: Evidence, readings: Sequence[Reading]) -> LayoutError:
    tree = evidence.tree
    near = "".join(f"\n  {match.lacks}" for _, match in readings)
    if not tree.pictures:
        packed.refuse_pickles(tree)
        return LayoutError(
            f"{tree.title} holds no images and no TFRecord files (found: {tree.contents()})." + near
        )
    pictures = evidence.index.paths
    places = some(sorted({posixpath.dirname(path) for path in pictures} - {""}), 3)
    return LayoutError(
        f"{tree.title} has {counted(len(pictures), 'image')}{places and f' in {places}'}, but no "
        f"labels were found.{near}\nPut them in one folder for each class, or give the folder "
        "above. To predict on them, call keras_dataset(source, labels=None, like=train).",
        [{"labels": "names"}, {"class_names": [part.folder.name for part in evidence.parts]}],
    )
