"""Gives every picture its split: the earlier build's, else the source's, else a new one."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

from tfds_catsdogs.base import names, tfds_private
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.build import splits
from tfds_catsdogs.build.earlier import Earlier
from tfds_catsdogs.build.grouping import Member, group_keys
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks.task import Task
from tfds_catsdogs.store.memo import Memo

_UNLABELLED = "unlabelled"


@dataclasses.dataclass(frozen=True)
class Division:
    splits: Mapping[str, str]
    """By picture."""
    fractions: Mapping[str, float]
    """Of the splits that were made; empty if none was."""
    origin: str
    """In words."""


@dataclasses.dataclass(frozen=True)
class Splitter:
    scan: Scan
    task: Task
    config: BuildConfig
    earlier: Earlier | None
    ledger: Ledger
    memo: Memo

    def divide(self, items: Sequence[Item]) -> Division:
        config, earlier = self.config, self.earlier
        own, usual = self._own_splits(items)
        fractions = config.splits or (earlier and earlier.fractions) or usual
        present = set(own.values())
        if config.splits and "train" in present and not present & set(fractions) - {"train"}:
            self.ledger.note(f"The source's train split was divided into {', '.join(fractions)}.")
            own = {name: split for name, split in own.items() if split != "train"}
        free = [item for item in items if item.name not in own]
        if not free and not earlier:
            self._note_unused_options()
            return Division(own, {}, self.scan.splits_from)

        known, gone = earlier.recognise(items, self.memo) if earlier else ({}, [])
        placed = {name: split for name, (split, is_same) in known.items() if is_same}
        # One source's own splits are its owner's business; between sources, copies must not leak.
        compared = items if earlier or self.scan.is_merged else free
        members = [*map(Member.of, compared), *(member for member, _ in gone)]
        near = bool(earlier) or config.duplicates in ("group", "drop")
        keys = group_keys(members, config.group_by, self.ledger, self.memo, near=near)
        group_of = {item.name: key for item, key in zip(compared, keys, strict=False)}
        anchors = collections.defaultdict(set)
        for key, (_, split) in zip(keys[len(compared) :], gone, strict=True):
            anchors[key].add(split)
        for name, key in group_of.items():
            anchors[key].update(filter(None, [placed.get(name) or own.get(name)]))
        for name, key in group_of.items():
            given = known[name][0] if name in known else own.get(name)
            if name in placed or (given and not earlier):
                continue
            if "train" in anchors[key] and given != _UNLABELLED:
                placed[name] = "train"
            elif given or (beside := anchors[key] - {_UNLABELLED}):
                placed[name] = given or names.in_split_order(beside)[0]
        made = self._filled(free, group_of, placed, fractions)
        result = {**own, **made, **placed}
        if earlier:
            self._note_kept(earlier, known, own, result)
        used = {result[item.name] for item in free}
        if empty := [split for split in fractions if free and split not in used]:
            self.ledger.note(
                f"There are too few pictures, or groups of them, to make {some(empty)}."
            )
        shares = {split: share for split, share in fractions.items() if split in used}
        return Division(result, fractions if free else {}, self._origin(present, shares))

    def _own_splits(self, items: Sequence[Item]) -> tuple[dict[str, str], Mapping[str, float]]:
        """The splits that the source's pictures keep, and the default fractions for the others."""
        own = {item.name: item.split for item in items if item.split}
        if own and self.config.resplit:
            return self._pooled(items)
        if own and not self.scan.is_merged and (loose := len(items) - len(own)):
            self.ledger.note(f"Put {counted(loose, 'picture')} outside any split into train.")
            own = {item.name: item.split or "train" for item in items}
        return own, splits.DEFAULT_FRACTIONS

    def _pooled(self, items: Sequence[Item]) -> tuple[dict[str, str], Mapping[str, float]]:
        apart = {i.name: _UNLABELLED for i in items if self.task.may_be_unlabelled and not i.answer}
        if len(apart) == len(items):
            apart = {}
        sizes = collections.Counter(i.split for i in items if i.split and i.name not in apart)
        self.ledger.note(
            "The source's own splits were pooled and made again."
            + f" Its {counted(len(apart), 'unlabelled picture')} lie apart, in {_UNLABELLED}."
            * bool(apart)
        )
        if "train" not in sizes or len(sizes) < 2:
            return apart, splits.DEFAULT_FRACTIONS
        return apart, {split: sizes[split] / sizes.total() for split in names.in_split_order(sizes)}

    def _filled(
        self,
        free: Sequence[Item],
        group_of: Mapping[str, str],
        placed: Mapping[str, str],
        fractions: Mapping[str, float],
    ) -> dict[str, str]:
        counting = [i for i in free if i.name not in placed or placed[i.name] in fractions]
        groups = [placed.get(item.name) or group_of[item.name] for item in counting]
        settled = {split: split for split in fractions}
        made = splits.assign(_strata(counting), groups, fractions, self.config.seed, settled)
        return {item.name: split for item, split in zip(counting, made, strict=True)}

    def _note_unused_options(self) -> None:
        config = self.config
        unused = ["splits"] * bool(config.splits)
        if not config.folds:
            unused += ["group_by"] * bool(config.group_by)
            unused += ["duplicates='group'"] * (config.duplicates == "group")
            unused += ["split_seed"] * bool(config.seed)
        if unused:
            self.ledger.note(
                f"The source has its own splits, so {' and '.join(unused)} did nothing. "
                "resplit=True makes them again."
            )

    def _note_kept(
        self,
        earlier: Earlier,
        known: Mapping[str, object],
        own: Mapping[str, str],
        result: Mapping[str, str],
    ) -> None:
        self.ledger.note(
            f"{len(known):,} of {counted(len(result), 'picture')} are known from {earlier.title}."
            + " Is it the dataset that you meant?" * (not known)
        )
        if overruled := [name for name, split in own.items() if result[name] != split]:
            self.ledger.note(
                f"The source's own split was overruled for {counted(len(overruled), 'picture')}, "
                f"to follow {earlier.title} or to stay beside a copy in train: "
                f"{some(overruled, 3)}."
            )

    def _origin(self, present: set[str], shares: Mapping[str, float]) -> str:
        made = f"made by this build, with split_seed={self.config.seed}"
        text = made
        if present - {_UNLABELLED}:
            which = "those of other sources" if self.scan.is_merged else some(shares)
            text = (self.scan.splits_from or "the sources' names") + f"; {which} {made}" * bool(
                shares
            )
        return f"kept from {self.earlier.title}; for new pictures, {text}" if self.earlier else text

    def folded(self, items: Sequence[Item]) -> tuple[list[Item], list[int]]:
        """With keys that put train's folds one after another; and the size of each fold."""
        count, train = self.config.folds or 0, [item for item in items if item.split == "train"]
        members = list(map(Member.of, train))
        keys = group_keys(members, self.config.group_by, self.ledger, self.memo, near=True)
        if len(set(keys)) < count:
            raise DatasetError(
                f"folds={count} is more than the {len(set(keys))} pictures, or groups of them, in "
                "train. Ask for fewer folds."
            )
        folds = splits.into_folds(_strata(train), keys, count, self.config.seed)
        keyed = [
            dataclasses.replace(
                item, shuffle_key=tfds_private.key_in_stretch("train", item.name, fold, count)
            )
            for item, fold in zip(train, folds, strict=True)
        ]
        rest = [item for item in items if item.split != "train"]
        return keyed + rest, [folds.count(fold) for fold in range(count)]


def _strata(items: Sequence[Item]) -> list[str]:
    return [min(item.classes, default="") for item in items]
