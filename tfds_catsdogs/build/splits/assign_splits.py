"""Gives every image its split: the baseline's, else the source's, else a new one."""

import collections
import dataclasses
from collections.abc import Collection, Mapping, Sequence

from tfds_catsdogs.base import names
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.build.splits import stratify
from tfds_catsdogs.build.splits.baseline import Baseline, Known
from tfds_catsdogs.duplicates.groups import Grouping
from tfds_catsdogs.duplicates.members import Member
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.manifest import UNLABELLED
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.model.tasks.task import Task


@dataclasses.dataclass(frozen=True)
class Division:
    splits: Mapping[str, str]
    """By image."""
    fractions: Mapping[str, float]
    """Of the splits that were made; empty if none was."""
    origin: str
    """In words."""
    barred: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """New images that may be neither held out nor trained on, with their relative's split."""
    drawn: Sequence[str] = ()
    """See `Manifest.drawn_splits`."""
    is_based_on: bool = False


@dataclasses.dataclass(frozen=True)
class Splitter:
    scan: Scan
    task: Task
    config: BuildConfig
    grouping: Grouping
    ledger: Ledger
    baseline: Baseline | None
    known: Known
    spare: Collection[str]
    """Images that will not be stored unless a fix brings them in. They count towards no share."""

    def divide(self, items: Sequence[Item]) -> Division:
        config, baseline = self.config, self.baseline
        own, usual = self._own_splits(items)
        fractions = config.splits or (baseline and baseline.fractions) or usual
        present = set(own.values())
        if config.splits and "train" in present and not present & set(fractions) - {"train"}:
            self.ledger.note(f"The source's train split was divided into {', '.join(fractions)}.")
            own = {name: split for name, split in own.items() if split != "train"}
        free = [item for item in items if item.name not in own]
        if not free and not baseline:
            self._note_unused_options()
            return Division(own, {}, self.scan.splits_from)

        # An owner's held-out split takes in no image of that owner's train split.
        compared = items if baseline or self.scan.is_merged else free
        members = [*map(Member.of, compared), *(one.member for one in self.known.departed)]
        # "drop_leaks" does not bring copies together, but takes them from train.
        near = bool(baseline) or config.duplicates != "drop_leaks"
        keys = self.grouping.keys(members, near=near, spare=self.spare)
        self.grouping.require_matches()
        for note in self.grouping.notes():
            self.ledger.note(note)
        group_of = {item.name: key for item, key in zip(compared, keys, strict=False)}
        placed, barred = self._beside_relatives(group_of, keys[len(compared) :], own)
        if config.duplicates in ("drop", "drop_leaks"):
            barred |= self._new_copies_of_held_out(items, own)
            placed |= dict.fromkeys(barred, "train")
        if unchecked := self._model_labelled(items, free, placed):
            groups = {group_of[name] for name in unchecked}
            placed = {i.name: "train" for i in free if group_of[i.name] in groups} | placed
            free = [item for item in free if item.name not in unchecked]
        result = {**own, **self._filled(free, group_of, placed, fractions), **placed}
        if baseline:
            self._note_kept(baseline, own, result, barred)
        used = {result[item.name] for item in free if item.name not in self.spare}
        empty = [split for split in fractions if used and split not in used]
        if empty and config.new_images == "split":
            text = f"There are too few images, or groups of them, to make {some(empty)}."
            if config.group_by:
                self.ledger.warn(f"{text} Check what group_by captures in {free[0].name}.")
            elif any(sample.group for sample in self.scan.samples):
                self.ledger.warn(f"{text} Check the group of each row.")
            else:
                self.ledger.note(text)
        shares = {split: share for split, share in fractions.items() if split in used}
        drawn = [] if baseline else [split for split in fractions if split not in own.values()]
        origin = self._origin(present, shares)
        return Division(result, fractions if free else {}, origin, barred, drawn, bool(baseline))

    def _model_labelled(
        self, items: Sequence[Item], free: Sequence[Item], placed: Collection[str]
    ) -> set[str]:
        """They go to train, since a score against a model's labels says little."""
        if self.config.splits and all(item.is_model_labelled for item in items):
            return set()
        found = {item.name for item in free if item.is_model_labelled and item.name not in placed}
        if found:
            self.ledger.note(f"Put {counted(len(found), 'model-labelled image')} into train.")
        return found

    def _beside_relatives(
        self, group_of: Mapping[str, str], departed_groups: Sequence[str], own: Mapping[str, str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """The splits that need no drawing, and `Division.barred`.

        A group follows its surest claim: what the baseline held, then a name that it held, then a
        source's own split. Among equal claims, train wins.
        """
        known, only_train = self.known, self.config.new_images == "train"
        if only_train:  # An unrelated image under an old name must not be scored on.
            known = dataclasses.replace(known, by_name={})
        by_content, by_name, by_source = claims = [
            collections.defaultdict[str, set[str]](set) for _ in range(3)
        ]
        for group, departed in zip(departed_groups, known.departed, strict=True):
            by_content[group].add(departed.split)
        for claim, splits in zip(claims, (known.by_content, known.by_name, own), strict=True):
            for name in splits.keys() & group_of.keys():
                claim[group_of[name]].add(splits[name])
        placed, barred = dict(known.by_content), {}
        for name, group in group_of.items():
            given = known.by_name.get(name) or own.get(name)
            if name in placed or (given and not self.baseline):
                continue
            published = (by_content.get(group) or by_name.get(group, set())) - {UNLABELLED}
            claimed = published or by_source.get(group, set()) - {UNLABELLED}
            if given == UNLABELLED:
                placed[name] = given
            elif only_train:
                placed[name] = "train"
                if held_out := published - {"train"}:
                    barred[name] = names.in_split_order(held_out)[0]
            elif given and given in claimed and "train" not in claimed:
                placed[name] = given
            elif claimed:
                placed[name] = names.in_split_order(claimed)[0]
        return placed, barred

    def _new_copies_of_held_out(
        self, items: Sequence[Item], own: Mapping[str, str]
    ) -> dict[str, str]:
        """Where copies are dropped, they must neither swell a published split nor replace in it."""
        known, found = self.known.by_content, {}
        for group in self.grouping.copies(list(map(Member.of, items))) if known else ():
            copies = [items[position].name for position in group]
            if held_out := {known[name] for name in copies if name in known} - {
                "train",
                UNLABELLED,
            }:
                split = names.in_split_order(held_out)[0]
                for name in (name for name in copies if name not in known):
                    if self.config.duplicates == "drop" or own.get(name) != split:
                        found[name] = split
        return found

    def _own_splits(self, items: Sequence[Item]) -> tuple[dict[str, str], Mapping[str, float]]:
        """The splits that the source's images keep, and the default fractions for the others."""
        own = {item.name: item.split for item in items if item.split}
        if own and self.config.resplit:
            return self._pooled([item for item in items if item.name not in self.spare])
        if own and not self.scan.is_merged and (loose := len(items) - len(own)):
            self.ledger.note(f"Put {counted(loose, 'image')} outside any split into train.")
            own = {item.name: item.split or "train" for item in items}
        return own, stratify.DEFAULT_FRACTIONS

    def _pooled(self, items: Sequence[Item]) -> tuple[dict[str, str], Mapping[str, float]]:
        apart = {i.name: UNLABELLED for i in items if self.task.may_be_unlabelled and not i.answer}
        if len(apart) == len(items):
            apart = {}
        sizes = collections.Counter(i.split for i in items if i.split and i.name not in apart)
        self.ledger.note("The source's own splits were pooled and made again.")
        if apart:
            self.ledger.note(
                f"The split {UNLABELLED} holds its {counted(len(apart), 'unlabelled image')}."
            )
        if "train" not in sizes or len(sizes) < 2:
            return apart, stratify.DEFAULT_FRACTIONS
        return apart, {split: sizes[split] / sizes.total() for split in names.in_split_order(sizes)}

    def _filled(
        self,
        free: Sequence[Item],
        group_of: Mapping[str, str],
        placed: Mapping[str, str],
        fractions: Mapping[str, float],
    ) -> dict[str, str]:
        """Draws the splits of the images that have none, so that each class nears the fractions."""
        counting = [
            item
            for item in free
            if item.name not in self.spare
            and (item.name not in placed or placed[item.name] in fractions)
        ]
        groups = [placed.get(item.name) or group_of[item.name] for item in counting]
        settled = {split: split for split in fractions}
        classes = [set(item.classes) for item in counting]
        made = stratify.assign(classes, groups, fractions, self.config.seed, settled)
        split_of, first = dict(zip(groups, made, strict=True)), names.in_split_order(fractions)[0]
        return {item.name: split_of.get(group_of[item.name], first) for item in free}

    def _note_unused_options(self) -> None:
        config = self.config
        unused = ["splits="] * bool(config.splits)
        if not config.folds:
            unused += ["group_by="] * bool(config.group_by)
            unused += ["duplicates='group'"] * (config.duplicates == "group")
            unused += ["split_seed="] * bool(config.seed)
        if unused:
            self.ledger.note(
                f"The source has its own splits, so {' and '.join(unused)} had no effect. "
                "Pass resplit=True to merge the splits and split the images again."
            )

    def _note_kept(
        self,
        baseline: Baseline,
        own: Mapping[str, str],
        result: Mapping[str, str],
        barred: Collection[str],
    ) -> None:
        count = len(self.known.by_content)
        if self.config.new_images == "split":
            count += len(self.known.by_name)
        text = f"{count:,} of {counted(len(result), 'image')} are known from {baseline.title}."
        if count:
            self.ledger.note(text + " resplit=True does not move those." * self.config.resplit)
        else:
            self.ledger.warn(f"{text} Is it the dataset that you meant for based_on?")
        overruled = [n for n, split in own.items() if result[n] != split and n not in barred]
        if overruled:
            reason = f"follow {baseline.title} or to stay beside a copy"
            if self.config.new_images == "train":
                reason = f"follow {baseline.title} and new_images='train'"
            self.ledger.note(
                f"The source's own split was overruled for {counted(len(overruled), 'image')}, "
                f"to {reason}: {some(overruled, 3)}."
            )

    def _origin(self, present: set[str], shares: Mapping[str, float]) -> str:
        text = made = f"made by this build, with split_seed={self.config.seed}"
        if self.config.new_images == "train":
            text = "train"
        elif present - {UNLABELLED}:
            text = self.scan.splits_from or "the sources' names"
            if shares:
                which = "those of other sources" if self.scan.is_merged else some(shares)
                text += f"; {which} {made}"
        if self.baseline:
            return f"kept from {self.baseline.title}; for new images, {text}"
        return text
