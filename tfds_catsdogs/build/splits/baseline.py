"""What `based_on` names: the dataset whose splits and class ids a build keeps."""

import collections
import dataclasses
import functools
import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import tensorflow_datasets as tfds

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import progress, some
from tfds_catsdogs.base.names import image_and_object
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.duplicates.groups import Grouping
from tfds_catsdogs.duplicates.members import Annotations, Member, Viewer
from tfds_catsdogs.model.changes import ID_LENGTH, Contents, Row, name_translation
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import read_manifest
from tfds_catsdogs.store.fingerprinting import annotations_in, fingerprinted, stored_viewer
from tfds_catsdogs.store.memo import Memo


class Departed(NamedTuple):
    """An image of the baseline whose bytes no source has now. A model may have seen it."""

    member: Member
    split: str
    picture: str
    """See `Row.picture`."""
    stored_name: str
    annotations: Annotations


@dataclasses.dataclass(frozen=True)
class Known:
    """The baseline's split for each image that it has, by the image's present name."""

    by_content: dict[str, str] = dataclasses.field(default_factory=dict)
    """With the same bytes, or as a near duplicate that takes a departed image's place."""
    by_name: dict[str, str] = dataclasses.field(default_factory=dict)
    """Only the name of a departed image that nothing else stands for."""
    departed: Sequence[Departed] = ()
    predecessors: dict[str, str] = dataclasses.field(default_factory=dict)
    """See `Contents.predecessors`."""


class Baseline:
    def __init__(self, folder: str) -> None:
        if not read_manifest(tfds.core.Path(folder)):
            raise SourceNotFoundError(
                f"based_on: {folder} holds no dataset of tfds-catsdogs. Give what prepare() "
                "returned, a built dataset's name, or a catalog entry such as catalog/pets/1.0.0."
            )
        try:
            self.stored = StoredDataset(tfds.builder_from_directory(folder))
        except DAMAGED_INFO as error:
            raise DatasetError(f"based_on: {folder} is damaged ({error}). Restore it.") from error
        manifest = self.stored.manifest
        self.title = self.stored.name + f" {self.stored.info.version}" * bool(manifest.published)

    @property
    def fractions(self) -> Mapping[str, float]:
        """Those that it was asked for, else those that its labelled splits have."""
        manifest = self.stored.manifest
        if manifest.fractions and manifest.fractions.keys() >= manifest.splits.keys():
            return manifest.fractions
        sizes = {
            split: part.examples
            for split, part in manifest.splits.items()
            if not manifest.task.may_be_unlabelled or part.unlabelled < part.examples
        }
        return {split: size / sum(sizes.values()) for split, size in sizes.items()}

    def class_list(
        self,
        found: Sequence[str],
        renamed: Mapping[str, str | None],
        wanted: Sequence[str] | None,
        ledger: Ledger,
    ) -> list[str]:
        """Its classes keep their ids, even without an image, and new ones come last."""
        before = self.stored.class_names
        unclaimed = [name for name in found if name not in before]
        classes = []
        for name in before:
            heirs = (
                c for c in unclaimed if c == renamed.get(name) or names.fold(c) == names.fold(name)
            )
            if name not in found and (heir := next(heirs, None)):
                unclaimed.remove(name := heir)
            classes.append(name)
        classes += unclaimed
        if wanted and list(found) != [name for name in classes if name in found]:
            raise DatasetError(
                f"class_names gives another order than {self.title}, which has {some(before, 20)}. "
                "Leave out class_names, or begin it with those."
            )
        if before and found and len(unclaimed) == len(found):
            ledger.note(f"No class of {self.title} is left. Rename the new ones with fixes=.")
        return classes

    @functools.cached_property
    def _contents(self) -> Contents:
        stored = self.stored
        if listed := contents.listed(stored.folder):
            return listed
        # An image that kept its bytes has its source's digest; the others have their fingerprint.
        ids, rows = contents.source_ids(stored), []
        for split in stored.splits:
            for number, example in enumerate(stored.examples(split)):
                digest = ids[split][number] if ids else hashlib.sha256(example.data).hexdigest()
                rows.append(Row(example.name, split, digest[:ID_LENGTH], (), ""))
        return Contents(rows, stored.class_names)

    def departed(self, items: Sequence[Item], memo: Memo) -> list[Departed]:
        present = {item.facts.digest[:ID_LENGTH] for item in items}
        missing = {
            row.name: row.picture for row in self._contents.rows if row.picture not in present
        }
        if not missing:
            return []
        found = fingerprinted(self.stored, memo, missing)
        return [
            Departed(
                one.member,
                one.split,
                missing[one.example.name],
                one.example.name,
                annotations_in(self.stored, one.example),
            )
            for one in progress(found, "Reading based_on", len(missing), "images")
        ]

    def viewer_of(self, departed: Sequence[Departed]) -> Viewer:
        return stored_viewer(self.stored, {one.stored_name: one.member.digest for one in departed})

    def recognise(
        self,
        items: Sequence[Item],
        sources: Sequence[str],
        departed: Sequence[Departed],
        grouping: Grouping,
    ) -> Known:
        """Each of its images is recognised in at most one item. Any further copy is new."""
        rows = [Row(item.name, "", item.facts.digest[:ID_LENGTH], (), "") for item in items]
        translated = name_translation(self._contents, Contents(rows, (), sources))
        before: dict[str, dict[str, str]] = collections.defaultdict(dict)
        for row in self._contents.rows:
            before[row.picture][translated(image_and_object(row.name)[0])] = row.split
        now = collections.defaultdict(list)
        for row in rows:
            now[row.picture].append(row.name)
        known: dict[str, str] = {}
        for picture in before.keys() & now.keys():
            splits = before[picture]
            for name, old in _paired(splits, now[picture]).items():
                known[name] = splits[old] if old == name else _safest(splits.values())

        old_names = [translated(one.member.name) for one in departed]
        vacant, predecessors = dict(zip(old_names, departed, strict=True)), {}
        members = [*map(Member.of, items), *(one.member for one in departed)]
        for group in grouping.copies(members) if departed else ():
            positions = [n - len(items) for n in group if n >= len(items)]
            gone = {old_names[n]: departed[n] for n in positions}
            present = [items[n].name for n in group if n < len(items)]
            had = [
                *(one.split for one in gone.values()),
                *(known[n] for n in present if n in known),
            ]
            for name, old in _paired(gone, [n for n in present if n not in known]).items():
                known[name] = gone[old].split if old == name else _safest(had)
                predecessors[name] = gone[old].picture
                vacant.pop(old, None)
        unknown = (item.name for item in items if item.name not in known)
        by_name = {name: vacant[name].split for name in unknown if name in vacant}
        return Known(known, by_name, departed, predecessors)


def _paired(before: Collection[str], now: Collection[str]) -> dict[str, str]:
    """Matches copies of one image, by name where it can. Gives the old name of each new one."""
    renamed = zip(sorted({*now} - {*before}), sorted({*before} - {*now}), strict=False)
    return {name: name for name in now if name in before} | dict(renamed)


def _safest(splits: Iterable[str]) -> str:
    """A renamed copy cannot be told from the others, so it gets train if any of them had that."""
    return names.in_split_order(splits)[0]
