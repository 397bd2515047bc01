"""Checks the result of a reading that was guessed, against the rest of the source."""

from collections.abc import Sequence

import numpy as np

from tfds_catsdogs.base.errors import LayoutError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.masks import pairing
from tfds_catsdogs.model.samples import Annotation, Scan, Size
from tfds_catsdogs.model.tasks import TASKS

# With masks for this many times as many images, the boxes are probably an extra.
_MORE_MASKS = 1.3
# Formats count pixels from 0 or from 1, and converters round.
_SAME_WITHIN_PIXELS = 2.1


def check(evidence: Evidence, scan: Scan) -> None:
    tree, config = evidence.tree, evidence.config
    used = {name for sample in scan.samples for name in (sample.name, sample.mask_name)}
    if used.isdisjoint(tree.pictures) or used.issuperset(tree.pictures):
        return
    if TASKS[scan.task].has_objects and not (config.task or config.label_from):
        _weigh_masks_against_objects(evidence, scan)
    explained = used | tree.ledger.mentioned()
    explained.update(path for pair in evidence.mask_pairs for path in pair.masks.by_key.values())
    others = pairing.series_of([path for path in tree.pictures if path not in explained])
    rest = [path for one in others if not one.is_called_mask for path in one.by_key.values()]
    if len(rest) > len(scan.samples):
        tree.ledger.warn(
            f"Read as {scan.layout}, the source gives {counted(len(scan.samples), 'image')} and "
            f"leaves out {len(rest):,}, such as {some(rest, 2)}: {scan.unclaimed}. If they belong "
            "to the dataset, give its own folder, or list its images as rows."
        )


def _weigh_masks_against_objects(evidence: Evidence, scan: Scan) -> None:
    pairs = [pair for pair in evidence.mask_pairs if pair.masks.is_called_mask]
    masked = {p.pictures.by_key[k] for p in pairs for k in pairing.shared_keys(p.pictures, p.masks)}
    if len(masked) > _MORE_MASKS * len(scan.samples):
        raise LayoutError(
            f"{evidence.tree.title} has objects for {len(scan.samples):,} images, and masks such "
            f"as {pairs[0].masks} for {len(masked):,}.",
            [{"task": scan.task}],
        )
    if pairs:
        evidence.tree.ledger.note(
            f"task='semantic_segmentation' would use the masks, such as {pairs[0].masks}."
        )


def have_same_boxes(scans: Sequence[Scan]) -> bool:
    if any(scan.task != "detection" for scan in scans):
        return False
    sizes = {s.name: s.declared_size for scan in scans for s in scan.samples if s.declared_size}
    first, *others = ({s.name: s.objects for s in scan.samples if s.objects} for scan in scans)
    return all(
        first.keys() == other.keys()
        and all(_pair_up(first[name], other[name], sizes.get(name, (1, 1))) for name in first)
        for other in others
    )


def _pair_up(ours: Sequence[Annotation], theirs: Sequence[Annotation], size: Size) -> bool:
    if len(ours) != len(theirs):
        return False
    left, right = (
        np.array([np.multiply(o.xyxy, size[::-1] * 2 if o.relative else 1) for o in objects])
        for objects in (ours, theirs)
    )
    is_near = np.abs(left[:, None] - right).max(axis=-1) <= _SAME_WITHIN_PIXELS
    is_same = is_near & np.equal.outer([o.label for o in ours], [o.label for o in theirs])
    return bool(is_same.any(axis=0).all() and is_same.any(axis=1).all())
