"""What `based_on` names: the dataset whose splits and class ids a build keeps."""

import collections
import dataclasses
import functools
import hashlib
from collections.abc import Mapping, Sequence

import tensorflow_datasets as tfds

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, SourceNotFoundError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.base.tfds_private import DAMAGED_INFO
from tfds_catsdogs.build.fix_targets import picture_and_object
from tfds_catsdogs.build.grouping import Member
from tfds_catsdogs.model.changes import ID_LENGTH
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.store import contents
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.directory import read_manifest
from tfds_catsdogs.store.looking import looked_at
from tfds_catsdogs.store.memo import Memo


@dataclasses.dataclass(frozen=True)
class _Known:
    name: str
    split: str
    picture: str


class Earlier:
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
        """Its classes keep their ids, even without a picture, and new ones come last."""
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
    def _examples(self) -> list[_Known]:
        stored = self.stored
        if listed := contents.listed(stored.folder):
            return [_Known(row.name, row.split, row.picture) for row in listed.rows]
        # A picture that kept its bytes has its source's digest; the others are known by their look.
        ids = contents.source_ids(stored)
        return [
            _Known(
                example.name,
                split,
                ids[split][number] if ids else hashlib.sha256(example.data).hexdigest()[:ID_LENGTH],
            )
            for split in stored.splits
            for number, example in enumerate(stored.examples(split))
        ]

    def recognise(
        self, items: Sequence[Item], memo: Memo
    ) -> tuple[dict[str, tuple[str, bool]], list[tuple[Member, str]]]:
        """The split of each known item, and whether more than its name tells so.

        Also its own pictures that no item equals, with their splits: a model was trained on those.
        """
        by_content: dict[str, dict[str, str]] = collections.defaultdict(dict)
        by_name = {}
        for example in self._examples:
            name = picture_and_object(example.name)[0]
            by_content[example.picture][name] = by_name[name] = example.split
        present = {item.facts.digest[:ID_LENGTH] for item in items}
        missing = {example.name for example in self._examples if example.picture not in present}
        gone = [
            (Member(seen.example.name, seen.digest, seen.look), seen.split)
            for seen in (looked_at(self.stored, memo, missing) if missing else ())
        ]
        vacated = {picture_and_object(name)[0] for name in missing}
        known = {}
        for item in items:
            if places := by_content.get(item.facts.digest[:ID_LENGTH]):
                split = places.get(item.name) or names.in_split_order(places.values())[0]
                known[item.name] = split, True
            elif item.name in vacated:
                known[item.name] = by_name[item.name], False
        return known, gone
