"""What several layouts ask of a source, each worked out once and only when it is needed."""

import functools

from tfds_catsdogs.layouts.folders.parts import Part, find_parts
from tfds_catsdogs.layouts.masks import pairing
from tfds_catsdogs.layouts.tables import agreement, columns, finding
from tfds_catsdogs.layouts.tables.finding import Table
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree


class Evidence:
    def __init__(self, tree: Tree, config: BuildConfig) -> None:
        self.tree = tree
        self.config = config

    def for_trial(self) -> "Evidence":
        return Evidence(self.tree.for_trial(), self.config)

    @functools.cached_property
    def mask_pairs(self) -> list[pairing.Pair]:
        return pairing.find_pairs(self.tree)

    @functools.cached_property
    def masks(self) -> set[str]:
        """Those that are only flat count as masks once an option has ruled out reading them."""
        is_settled = self.config.task or self.config.labels != "auto"
        chosen = (p.masks for p in self.mask_pairs if is_settled or p.masks.is_called_mask)
        return {path for masks in chosen for path in masks.by_key.values()}

    @functools.cached_property
    def index(self) -> PictureIndex:
        """Of the images that are no masks."""
        return PictureIndex(path for path in self.tree.pictures if path not in self.masks)

    @functools.cached_property
    def parts(self) -> list[Part]:
        return find_parts(self.tree, self.index.paths, self.config.class_names)

    @property
    def has_class_folders(self) -> bool:
        return any(len(part.folder.children) > 1 for part in self.parts)

    @functools.cached_property
    def tables(self) -> list[Table]:
        """Those that name images. One that is named like paperwork must show more than that."""
        tree, index = self.tree, self.index
        if not index.paths:
            return []
        found = list(finding.read_tables(tree, finding.table_paths(tree), index))
        doubtful = list(finding.read_tables(tree, finding.paperwork_tables(tree), index))
        is_last_hope = not found and not any(p.has_classes or p.has_named_files for p in self.parts)
        return found + [t for t in doubtful if is_last_hope or (not found and _has_labels(t))]

    @functools.cached_property
    def agreement(self) -> agreement.Agreement:
        """Of the tables with the class folders."""
        return agreement.compare(self.tables, self.parts, self.index)

    def ignore_masks(self) -> None:
        for path in sorted(self.masks):
            self.tree.ledger.ignore(path, "a mask, which task='semantic_segmentation' would use")


def _has_labels(table: Table) -> bool:
    return columns.titled_label(table) is not None
