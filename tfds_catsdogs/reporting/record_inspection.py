"""Describes record files without building anything."""

import collections
import dataclasses
import tempfile

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.imaging.decoding import decode
from tfds_catsdogs.layouts.records import reader
from tfds_catsdogs.layouts.records.survey import survey
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.reporting import drawing
from tfds_catsdogs.source.listing import list_source
from tfds_catsdogs.source.tree import Tree
from tfds_catsdogs.store.summary import columns

_TILES = 12
_MOST_CLASSES = 30


@dataclasses.dataclass
class Inspection:
    lines: list[str]
    tiles: list[drawing.Tile]


def inspect_records(config: BuildConfig) -> Inspection:
    assert config.source is not None
    with tempfile.TemporaryDirectory() as scratch:
        tree = Tree(
            list_source(config.source), Limits.of(config.limits), Ledger(), scratch, config.encoding
        )
        found = survey(tree, salvage=config.salvage)
        lines = [f"{some(found.paths, 3)}: {counted(len(found.records), 'record')}", "Keys:"]
        lines += found.describe_keys().split("\n")
        try:
            scan = reader.read(tree, config, found)
        except DatasetError as error:
            reason = str(error).partition(" The records hold:")[0]
            return Inspection([*lines, f"No layout could be inferred. {reason}"], [])
        lines += ["Layout:", *(f"  {note}" for note in tree.ledger.notes)]
        counts = collections.Counter(name for s in scan.samples for name in s.classes)
        rows = [(name, counts[name]) for name in scan.class_names or () if counts[name]]
        if rows:
            lines += ["Label counts:", *(f"  {row}" for row in columns(rows[:_MOST_CLASSES]))]
            lines += [f"  and {len(rows) - _MOST_CLASSES} more"] * (len(rows) > _MOST_CLASSES)
        tiles = []
        for sample in scan.samples[:: max(1, len(scan.samples) // _TILES)][:_TILES]:
            try:
                tiles.append(_tile(sample, scan, tree.limits))
            except Fault as fault:
                tree.ledger.skip(sample.name, fault.cause)
        lines += [f"Bad: {entry['path']}: {entry['reason']}" for entry in tree.ledger.skipped[:10]]
        return Inspection(lines, tiles)


def _tile(sample: Sample, scan: Scan, limits: Limits) -> drawing.Tile:
    picture = decode(sample.picture.load(), limits)
    image = drawing.thumbnail(picture)
    class_names = list(scan.class_names or ())
    overlay = drawing.Overlay(image, class_names, tags=len(sample.objects) <= drawing.MOST_TAGS)
    for item in sample.objects:
        width, height = (1, 1) if item.relative else picture.size
        left, top, right, bottom = (
            min(max(v / unit, 0), 1) for v, unit in zip(item.xyxy, [width, height] * 2, strict=True)
        )
        overlay.box((top, left, bottom, right), class_names.index(item.label))
    title = ", ".join(dict.fromkeys(sample.classes)) or "(unlabelled)"
    return drawing.Tile(image, title, f"{picture.width}x{picture.height} · {sample.name}")
