"""Reads a source in its format, or by its masks where it also has those and they are wanted."""

import contextlib
import copy

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.layouts.masks import pairing
from tfds_catsdogs.layouts.masks import reader as masks
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.source.tree import Tree
from tfds_roboflow import detection
from tfds_roboflow.config import RoboflowConfig
from tfds_roboflow.layouts import FORMATS

# With masks for this many times as many pictures, the boxes are probably an extra.
_MORE_MASKS = 1.3


def read(tree: Tree, config: RoboflowConfig) -> Scan:
    wants_masks = config.task is not None and TASKS[config.task].labels_pixels
    has_own_masks = config.format == "mask" or (wants_masks and _is_mask_export(tree))
    if wants_masks and not has_own_masks and (pairs := _called_masks(tree)):
        return masks.read(tree, pairs, None, config.class_names)
    scan = FORMATS[config.format or _format_of(tree, config)].read(tree, config)
    if config.task or config.format or config.label_from or not TASKS[scan.task].has_objects:
        return scan
    if len(scan.samples) < len(tree.pictures) and (pairs := _called_masks(tree)):
        masked = {
            p.pictures.by_key[k] for p in pairs for k in pairing.shared_keys(p.pictures, p.masks)
        }
        if len(masked) > _MORE_MASKS * len(scan.samples):
            raise DatasetError(
                f"{tree.title} has objects for {len(scan.samples):,} pictures, and masks such as "
                f"{pairs[0].masks} for {len(masked):,}. Choose with task={scan.task!r} or "
                "task='semantic_segmentation'; or for classes, with labels='names' or 'csv'."
            )
        tree.ledger.note(
            f"task='semantic_segmentation' would use the masks, such as {pairs[0].masks}."
        )
    return scan


def _format_of(tree: Tree, config: RoboflowConfig) -> str:
    """Tutorials turn VOC into CSV and then into records, and people keep all three."""
    if tree.with_suffix(".xml") and set(detection.whole_formats(tree)) - {"tfrecord"} == {
        "voc",
        "tfcsv",
    }:
        trial = copy.copy(tree)
        trial.ledger = Ledger()
        with contextlib.suppress(DatasetError, Fault):
            if _boxes(trial, config, "voc", 1) == _boxes(trial, config, "tfcsv", 0):
                tree.ledger.note("The XML and CSV files hold the same boxes. The XML was read.")
                return "voc"
    return detection.detect(tree)


def _boxes(tree: Tree, config: RoboflowConfig, name: str, first_pixel: int) -> set[object]:
    return {
        (
            sample.name,
            item.label,
            item.xyxy[0] + first_pixel,
            item.xyxy[1] + first_pixel,
            *item.xyxy[2:],
        )
        for sample in FORMATS[name].read(tree, config).samples
        for item in sample.objects
    }


def _is_mask_export(tree: Tree) -> bool:
    match = FORMATS["mask"].detect(tree)
    return bool(match.found and not match.lacks)


def _called_masks(tree: Tree) -> list[pairing.Pair]:
    return [pair for pair in pairing.find_pairs(tree) if pair.masks.is_called_mask]
