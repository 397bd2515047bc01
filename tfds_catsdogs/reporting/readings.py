"""Says which layouts were considered for a source, and why one won."""

import tempfile
from collections.abc import Sequence

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.build import scanning
from tfds_catsdogs.build.builder import LocalBuilder
from tfds_catsdogs.build.registry import layout_sets
from tfds_catsdogs.layouts import resolver, split_lists
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.protocol import LayoutSet, Rank
from tfds_catsdogs.source.listing import list_source
from tfds_catsdogs.source.tree import Tree


def readings_of(builder: LocalBuilder) -> list[str]:
    """As the source is now. The stored dataset does not record them."""
    config, lines = builder.builder_config, []
    listing = list_source(config.source, builder._root)
    for name, part in (listing.parts or {"": listing}).items():
        with tempfile.TemporaryDirectory() as scratch:
            tree = Tree(part, Limits.of(config.limits), Ledger(), scratch, config.encoding)
            evidence = scanning.evidence_in(tree, config)
            own = builder._LAYOUTS
            if name:
                evidence, own = resolver.for_one_of_several(evidence, layout_sets())
            lines.append(f"Layouts considered{name and f' for {name}'}, the best match first:")
            lines += [f"  {line}" for line in _weighed(evidence, own, layout_sets())]
    return lines


def _weighed(evidence: Evidence, own: LayoutSet, sets: Sequence[LayoutSet]) -> list[str]:
    readings = resolver.weigh_all(evidence, sets)
    lines = list(map(str, readings))
    try:
        layout, reason = resolver.choose(evidence, own.layouts)
        divisions = split_lists.weigh(evidence.tree, evidence.index, has_masks=layout.has_masks)
    except DatasetError:
        return [*lines, "None was chosen."]
    if layout.best_rank > Rank.UNREAD_ANNOTATIONS:  # What seemed unread is then its own files.
        lines = [str(reading) for reading in readings if reading.layout.read]
    return [
        *lines,
        f"Chosen: {layout.name}, since {reason}.",
        *(f"Split list {one}" for one in divisions),
    ]
