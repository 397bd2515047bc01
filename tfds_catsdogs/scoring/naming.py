"""Matches the classes and files that predictions name with those of a dataset."""

import collections
import functools
import posixpath
from collections.abc import Iterable, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.messages import notice, some
from tfds_catsdogs.export.pictures import flat_stems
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
    """Finds a file among some of a dataset's, also by the name that an export gave it."""

    def __init__(self, chosen: Sequence[str], every: Iterable[str]) -> None:
        self._numbers = {name: number for number, name in enumerate(chosen)}
        self._chosen, self._every = PictureIndex(chosen), PictureIndex(every)
        self._known = set(self._every.paths)

    @functools.cached_property
    def _exported(self) -> dict[str, int]:
        return dict(zip(flat_stems(self._numbers), self._numbers.values(), strict=True))

    def get(self, reference: str) -> int | None:
        """None also for the name of an image in another split."""
        if reference in self._known:
            return self._numbers.get(reference)
        if name := self._every.get(reference) or self._chosen.get(reference):
            return self._numbers.get(name)
        last = posixpath.basename(reference.replace("\\", "/"))
        keys = [last, names.stem(last)]
        if last.isdecimal():  # JSON and pandas make 7 of `007`.
            keys += [last.zfill(width) for width in range(len(last), 21)]
        return next((self._exported[key] for key in keys if key in self._exported), None)
