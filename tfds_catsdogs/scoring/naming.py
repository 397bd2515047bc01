"""Matches the classes and files that predictions name with those of a dataset."""

import collections
import functools
import posixpath
from collections.abc import Iterable, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, some
from tfds_catsdogs.export.pictures import flat_stems
from tfds_catsdogs.model.changes import Row
from tfds_catsdogs.source.picture_index import PictureIndex


class ClassIds:
    """The dataset's classes keep their ids, and those that only the model knows follow."""

    def __init__(self, true: Sequence[str], predicted: Iterable[str], *, may_be_ids: bool) -> None:
        self.names, given = list(true), list(dict.fromkeys(predicted))
        self.of = {name: number for number, name in enumerate(true)}
        if may_be_ids and not self.of.keys() >= set(given) and all(map(str.isdecimal, given)):
            self.of = self._as_ids(given)
        alike = collections.defaultdict(list)
        for number, name in enumerate(true):
            alike[names.likeness_key(name)].append(number)
        for name in (name for name in given if name not in self.of):
            if len(found := alike[names.likeness_key(names.class_name(name))]) == 1:
                self.of[name] = found[0]
            else:
                self.of[name] = len(self.names)
                self.names.append(name)
        self.unknown = self.names[len(true) :]
        if given and len(self.unknown) == len(given):
            raise DatasetError(
                f"No predicted class, such as {some(map(repr, given), 3)}, is among the dataset's "
                f"{some(true, 10)}. Give them the same names, as with fixes={{'rename': ...}}."
            )

    def _as_ids(self, given: Sequence[str]) -> dict[str, int]:
        if (most := max(map(int, given))) >= len(self.names):
            raise DatasetError(
                f"The predicted class {most} is neither a name nor an id of the dataset's "
                f"{some(self.names, 10)}, whose ids go from 0. Give the names of the classes."
            )
        order = some((f"{number} is {name}" for number, name in enumerate(self.names)), 3)
        notice(f"The predicted classes are numbers, and are read as the dataset's ids: {order}.")
        return {name: int(name) for name in given}


class FileNumbers:
    """Finds a file among a dataset's rows, also by the name that an export gave it."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._numbers = {row.name: number for number, row in enumerate(rows)}
        self.index = PictureIndex(self._numbers)

    @functools.cached_property
    def _splits(self) -> dict[str, tuple[PictureIndex, dict[str, str]]]:
        """Each split's names, and those by their stem in an export, which is unique only there."""
        listed = collections.defaultdict(list)
        for row in self._rows:
            listed[row.split].append(row.name)
        return {
            split: (PictureIndex(own), dict(zip(flat_stems(own), own, strict=True)))
            for split, own in listed.items()
        }

    def candidates(self, reference: str) -> list[int]:
        """At most one in each split."""
        if reference in self._numbers:
            return [self._numbers[reference]]
        path = reference.replace("\\", "/")
        folders = (  # A slice's folder is called `train[_80%]`.
            names.standard_split(folder.partition("[")[0]) for folder in path.split("/")[-2::-1]
        )
        split = next((folder for folder in folders if folder in self._splits), None)
        if (name := self.index.get(path)) and "/" in name and path.endswith(f"/{name}"):
            return [self._numbers[name]]
        if split and (name := self._in_split(path, split)):
            return [self._numbers[name]]
        found = [self.index.get(path)] if "/" in path else []
        if not any(found):
            found = [self._in_split(path, split) for split in self._splits]
        return [self._numbers[name] for name in found if name]

    def _in_split(self, path: str, split: str) -> str | None:
        index, exported = self._splits[split]
        last = posixpath.basename(path)
        keys = [last, names.stem(last)]
        if last.isdecimal():  # JSON and pandas make 7 of `007`.
            keys += [last.zfill(width) for width in range(len(last), 21)]
        return index.get(path) or next((exported[key] for key in keys if key in exported), None)

    def splits_of(self, references: Iterable[str]) -> list[set[str]]:
        """For each that names a row, the splits that it could be in."""
        found = map(self.candidates, set(references))
        return [{self._rows[number].split for number in numbers} for numbers in found if numbers]
