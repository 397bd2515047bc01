"""What several layouts ask of a source, each worked out once and only when it is needed."""

import functools

from tfds_catsdogs.base import vocabulary
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.folders.parts import Part, find_parts
from tfds_catsdogs.layouts.masks import pairing
from tfds_catsdogs.layouts.tables import agreement, columns, finding
from tfds_catsdogs.layouts.tables.finding import Table
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.source.cards import Card
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.tree import Tree


class Evidence:
    def __init__(self, tree: Tree, config: BuildConfig, card: Card | None = None) -> None:
        self.tree = tree
        self.config = config
        self.card = card
        """That of our own export, if the source is one."""

    def for_trial(self) -> "Evidence":
        return Evidence(self.tree.for_trial(), self.config, self.card)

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

    @property
    def has_other_labels(self) -> bool:
        """Whether folders or names could give the classes. `batch1` and `batch2` cannot."""
        folders = [name for part in self.parts for name in part.folder.children]
        are_pieces = all(map(vocabulary.PIECE_FOLDER.fullmatch, folders))
        return not are_pieces or any(part.has_named_files for part in self.parts)

    @functools.cached_property
    def tables(self) -> list[Table]:
        """Those that name images. A doubtful one counts only if no other table says more."""
        tree, index = self.tree, self.index
        if not index.paths:
            return []
        found = list(finding.read_tables(tree, finding.table_paths(tree), index))
        if any(map(columns.telling_columns, found)):
            return found
        for table in finding.read_tables(tree, finding.doubtful_tables(tree), index):
            if self._gives_labels(table):
                found.append(table)
            elif not finding.is_paperwork(table.path) and columns.telling_columns(table):
                titles = some(table.header[n] for n in columns.telling_columns(table))
                tree.ledger.warn(
                    f"{table.path} names images, and was not used. If one of {titles} holds "
                    "their labels, pass it as label_column=."
                )
        return found

    def _gives_labels(self, table: Table) -> bool:
        if not self.has_other_labels or self.config.labels == "csv" or self.config.label_column:
            return True
        is_paperwork = finding.is_paperwork(table.path) and self.has_class_folders
        return columns.titled_label(table) is not None and not is_paperwork

    @functools.cached_property
    def agreement(self) -> agreement.Agreement:
        """Of the tables with the class folders."""
        return agreement.compare(self.tables, self.parts, self.index)

    def ignore_masks(self) -> None:
        for path in sorted(self.masks):
            self.tree.ledger.ignore(path, "a mask, which task='semantic_segmentation' would use")
