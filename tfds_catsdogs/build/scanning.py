"""Reads a source, or each of several, and accounts for every file."""

import dataclasses
import os
import tempfile
from collections.abc import Callable, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.build import classes, fixing, merging
from tfds_catsdogs.build.fix_targets import Names
from tfds_catsdogs.formats.split_lists import with_owners_splits
from tfds_catsdogs.imaging import images
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.fixes import Fix
from tfds_catsdogs.model.samples import Scan, source_text
from tfds_catsdogs.source import cards
from tfds_catsdogs.source.listing import Listing
from tfds_catsdogs.source.tree import Tree

Reader = Callable[[Tree, BuildConfig], Scan]


@dataclasses.dataclass(frozen=True)
class Scanned:
    scan: Scan
    ledger: Ledger
    digests: dict[str, str]
    """Of the files that were read whole, such as annotations."""


@dataclasses.dataclass(frozen=True)
class Scanner:
    reader_for: Callable[[Tree, BuildConfig], tuple[Reader, BuildConfig]]
    """Chooses among the builders, for one source of several."""
    read: Reader
    config: BuildConfig
    fixes: Sequence[Fix]
    scratch: str

    def scanned(self, listing: Listing) -> Scanned:
        if not listing.parts:
            return self._one(listing, "")
        ledger, scans, digests = self._new_ledger(), {}, {}
        for name, part in listing.parts.items():
            try:
                found = self._one(part, f"{name}/")
            except DatasetError as error:
                raise DatasetError(f"In the source {source_text(part.source)}: {error}") from error
            if not found.scan.samples:
                raise DatasetError(f"{source_text(part.source)} has no pictures. Leave it out.")
            scans[name] = classes.with_classes(found.scan, None, found.ledger)
            ledger.absorb(found.ledger, name)
            digests.update({f"{name}/{path}": digest for path, digest in found.digests.items()})
        return Scanned(merging.merged(scans, self.config, ledger), ledger, digests)

    def _new_ledger(self) -> Ledger:
        return Ledger(strict=self.config.on_error == "raise")

    def _one(self, listing: Listing, prefix: str) -> Scanned:
        """Excluded files are read, so that the others keep their splits, unless that fails."""
        tree = self._tree(listing)
        try:
            return self._read(tree, listing, bool(prefix))
        except DatasetError:
            files = Names(prefix + path for path in tree.files)
            excluded = {
                name.removeprefix(prefix): fix
                for fix in self.fixes
                if fix.action == "exclude"
                for name in files.matching(fix.target)
            }
            if not excluded:
                raise
        tree = self._tree(listing)
        tree.hide(excluded)
        for path, fix in excluded.items():
            tree.ledger.skip(path, f"excluded ({fix.place})")
        return self._read(tree, listing, bool(prefix))

    def _tree(self, listing: Listing) -> Tree:
        scratch = tempfile.mkdtemp(dir=self.scratch)
        os.chmod(scratch, os.stat(self.scratch).st_mode)  # Beam's workers may be other users.
        return Tree(listing, Limits.of(self.config.limits), self._new_ledger(), scratch)

    def _read(self, tree: Tree, listing: Listing, is_part: bool) -> Scanned:
        wanted = fixing.classes_to_read(self.config.class_names, self.fixes)
        read, config = self.read, dataclasses.replace(self.config, class_names=wanted)
        card = cards.take_from(tree)
        if is_part:
            read, config = self.reader_for(tree, config)
        scan = (
            card.applied_to(read(tree, _as_exported(config, card, tree)))
            if card
            else read(tree, config)
        )
        if config.finds_split_lists:
            scan = with_owners_splits(tree, scan)
        _account_for_the_rest(tree, scan)
        objects = (found for sample in scan.samples for found in sample.objects)
        where = scan.labels_from or some(dict.fromkeys(found.place.path for found in objects), 2)
        digests = {
            p: d
            for p, d in tree.digests.items()
            if p not in tree.files or tree.files[p] is listing.files.get(p)
        }
        scan = dataclasses.replace(scan, labels_from=where or scan.layout)
        return Scanned(scan, tree.ledger, digests)


def _as_exported(config: BuildConfig, card: cards.Card, tree: Tree) -> BuildConfig:
    """A table does not show whether its numbers are classes, tags or amounts. The card does."""
    if not tree.with_name("labels.csv") or config.options().keys() & {
        "labels",
        "label_column",
        "task",
    }:
        return config
    columns = card.targets or (card.classes if card.task == "multi_label" else ["label"])
    written = ",".join(card.written_as.get(name, name) for name in columns)
    chosen = {"task": card.task, "labels": "csv", "label_column": written}
    return (
        config.of({**config.options(), **chosen}) if "labels" in config.option_names() else config
    )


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
            tree.ledger.ignore(path, "not a picture, and not part of this layout")
