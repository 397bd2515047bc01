"""Applies a user's fixes. The split is made before they are, so that they move nothing else."""

import dataclasses
import difflib
import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.build.fix_targets import Names, nearest, picture_and_object
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.fixes import AppliedFix, Fix, in_words
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.model.tasks import TASKS

T = TypeVar("T", Sample, Item)

_MOST_HINTS = 50


def classes_to_read(wanted: Sequence[str] | None, fixes: Sequence[Fix]) -> list[str] | None:
    """`class_names` may use the fixed names, so those that become one of them are read too."""
    if wanted is None:
        return None
    merged = (fix.target for fix in fixes if fix.action == "rename" and fix.value in wanted)
    return list(dict.fromkeys([*wanted, *map(names.class_name, merged)]))


def class_names_in(fixes: Sequence[Fix]) -> set[str]:
    """Those that the source may lack."""
    found = [fix.target for fix in fixes if fix.action == "rename"]
    found += [name for fix in fixes if fix.action != "move" for name in _listed(fix)]
    return set(map(names.class_name, found))


def _listed(fix: Fix) -> list[str]:
    return [fix.value] if isinstance(fix.value, str) else list(fix.value or ())


def _mistake(fix: Fix, problem: str) -> DatasetError:
    return DatasetError(f"{fix.place}: {fix.action} {fix.target}: {problem}")


class Fixer:
    def __init__(
        self, fixes: Sequence[Fix], scan: Scan, config: BuildConfig, ledger: Ledger
    ) -> None:
        self._ledger, self._config, self._unfixed = ledger, config, scan
        self._task = TASKS[config.task or scan.task]
        self._crops = config.label_from == "object_crops"
        self._samples = {sample.name: sample for sample in scan.samples} if fixes else {}
        self.excluded: dict[str, str] = {}
        """The reason, by picture or `picture#objectN`."""
        self._relabelled: dict[str, Fix] = {}
        self._moved: dict[str, Fix] = {}
        self.renamed: dict[str, str | None] = {}
        self.is_idle = not fixes
        self.applied: list[AppliedFix] = []
        self.scan = scan
        if fixes:
            self._resolve(fixes)

    def _resolve(self, fixes: Sequence[Fix]) -> None:
        found = list(self._unfixed.class_names or ())
        pictures = Names(self._samples)
        left_out = Names(entry["path"] for entry in self._ledger.skipped + self._ledger.ignored)
        hints, matched = 0, {}
        # Patterns go first, so that an entry for one picture overrides them.
        for fix in sorted(fixes, key=lambda f: picture_and_object(f.target)[0] in pictures):
            if fix.action == "rename":
                matches = self._rename(fix, found)
            else:
                matches = self._mark(fix, pictures)
                matches += len(left_out.matching(fix.target)) if fix.action == "exclude" else 0
            matched[id(fix)] = matches
        for fix in fixes:
            entry = AppliedFix(**vars(fix), matches=matched[id(fix)])  # type: ignore[typeddict-item]
            if not entry["matches"] and (hints := hints + 1) <= _MOST_HINTS:
                is_class = fix.action == "rename"
                near = nearest(fix.target, found) if is_class else pictures.nearest(fix.target)
                entry["nearest"] = near
            self.applied.append(entry)
        idle = [in_words(entry) for entry in self.applied if not entry["matches"]]
        self._ledger.note(f"Applied {counted(len(fixes) - len(idle), 'fix')}.")
        for text in idle[:5] + [f"and {len(idle) - 5} more"] * (len(idle) > 5):
            self._ledger.note(f"Not applied: {text}.")
        self.scan = self._fixed_scan(found)

    def _rename(self, fix: Fix, found: list[str]) -> int:
        if (old := names.class_name(fix.target)) not in found:
            return 0
        self.renamed[old] = names.class_name(str(fix.value)) if fix.value else None
        if fix.value is None and TASKS[self._unfixed.task].has_one_label:
            for name in (s.name for s in self._samples.values() if old in s.labels):
                self.excluded[name] = f"its class {old!r} is dropped ({fix.place})"
        return 1

    def _mark(self, fix: Fix, pictures: Names) -> int:
        target, number = picture_and_object(fix.target)
        if fix.target in pictures:
            target, number = fix.target, None
        matched = pictures.matching(target)
        if number is not None:
            having = (name for name in matched if number < len(self._samples[name].objects))
            matched = [f"{name}#object{number}" for name in having]
            if fix.action == "move" and not self._crops:
                raise _mistake(fix, "an object cannot leave its picture. Name the picture.")
        for name in matched:
            if fix.action == "exclude":
                self.excluded[name] = f"excluded ({fix.place})"
            else:
                (self._moved if fix.action == "move" else self._relabelled)[name] = fix
        return len(matched)

    def _fixed_scan(self, found: list[str]) -> Scan:
        scan = self._unfixed
        kept = {new for old in found if (new := self.renamed.get(old, old))}
        # A class takes the place of the one that it renames, so that ids shift least.
        places = {new: found.index(old) for old, new in reversed(self.renamed.items())}
        places |= {name: number for number, name in enumerate(found)}
        self._classes = sorted(kept, key=lambda name: (places[name], name))
        self._answers = {id(fix): self._answer(fix) for fix in self._relabelled.values()}
        samples = [self.fixed(s) for s in scan.samples if s.name not in self.excluded]
        classes = self._classes
        if TASKS[scan.task].has_one_label:
            before = {self.renamed.get(c, c) for s in scan.samples for c in s.labels}
            emptied = before - {c for s in samples for c in s.labels}
            if gone := [c for c in classes if c in emptied - set(self._config.class_names or ())]:
                self._ledger.note(f"The fixes leave no picture of {some(gone)}, so it is no class.")
                classes = [c for c in classes if c not in gone]
        if wanted := self._config.class_names:
            order = [*filter(None, (c if c in classes else self.renamed.get(c) for c in wanted))]
            classes = list(dict.fromkeys([*(c for c in order if c in classes), *classes]))
        flips = scan.keypoint_flips.items()
        return dataclasses.replace(
            scan,
            samples=samples,
            class_names=classes,
            mask_values=self._mask_values(),
            keypoint_flips={self.renamed.get(c) or c: order for c, order in flips},
        )

    def _mask_values(self) -> dict[int, str]:
        """A dropped class becomes the background. Without one it is left out, which means void."""
        renamed = {v: self.renamed.get(c, c) for v, c in self._unfixed.mask_values.items()}
        background = names.background_in(filter(None, renamed.values())) or ""
        if None in renamed.values():
            self._ledger.note(f"The pixels of dropped classes became {background or 'void'}.")
        return {value: name or background for value, name in renamed.items() if name or background}

    def _answer(self, fix: Fix) -> tuple[str, ...] | tuple[float, ...]:
        given, task = _listed(fix), self._task
        if task.labels_pixels:
            raise _mistake(fix, "a mask has no one label. Exclude the picture, or rename a class.")
        if not task.has_classes:
            return self._numbers(fix, given)
        if len(given) != 1 and task.name != "multi_label":
            raise _mistake(fix, f"{task.title} takes one label. task='multi_label' takes a list.")
        return tuple(dict.fromkeys(self._class_for(fix, name) for name in given))

    def _numbers(self, fix: Fix, given: list[str]) -> tuple[float, ...]:
        count = len(self._unfixed.target_names) or 1
        try:
            numbers = tuple(map(float, given))
        except ValueError:
            numbers = ()
        if len(numbers) != count or not all(map(math.isfinite, numbers)):
            raise _mistake(fix, f"a regression takes {counted(count, 'number')} here.")
        return numbers

    def _class_for(self, fix: Fix, text: str) -> str:
        name = names.class_name(text)
        if name in self._classes:
            return name
        if name in self.renamed:
            if new := self.renamed[name]:
                return new
            raise _mistake(fix, f"rename drops the class {name!r}. Exclude the picture instead.")
        by_fold = {names.fold(known): known for known in self._classes}
        close = difflib.get_close_matches(names.fold(name), by_fold, 1)
        if close and name not in (self._config.class_names or ()):
            raise _mistake(
                fix,
                f"there is no class {name!r}. Did you mean {by_fold[close[0]]!r}? If it is a new "
                "class, list it in class_names.",
            )
        self._ledger.note(f"relabel adds the class {name!r} ({fix.place}).")
        self._classes.append(name)
        return name

    def fixed(self, thing: T) -> T:
        """With its classes renamed, and any new labels."""
        fix = self._relabelled.get(thing.name)
        if not (fix or thing.objects or any(label in self.renamed for label in thing.labels)):
            return thing
        labels = tuple(dict.fromkeys(filter(None, (self.renamed.get(c, c) for c in thing.labels))))
        answer: tuple = self._answers[id(fix)] if fix else ()
        if fix and not self._task.has_classes:
            return dataclasses.replace(thing, labels=(), numbers=answer)
        keeps_objects = self._task.has_objects and not self._config.label_from
        if fix and not keeps_objects and not (self._crops and thing.objects):
            return dataclasses.replace(thing, labels=answer, objects=())
        kinds = {self.renamed.get(found.label, found.label) for found in thing.objects} - {None}
        if fix and len(kinds) != 1:
            raise _mistake(
                fix,
                f"{thing.name} has objects of {counted(len(kinds), 'class')}. Name one object, as "
                f"in '{thing.name}#object0'.",
            )
        objects = []
        for number, found in enumerate(thing.objects):
            name, label = f"{thing.name}#object{number}", self.renamed.get(found.label, found.label)
            if own := self._relabelled.get(name, label and fix):
                label = str(self._answers[id(own)][0])
            if label and name not in self.excluded:
                objects.append(dataclasses.replace(found, label=label))
        return dataclasses.replace(thing, labels=labels, objects=tuple(objects))

    def items(self, items: list[Item]) -> list[Item]:
        if self.is_idle:
            return items
        return [self.fixed(item) for item in items if item.name not in self.excluded]

    def moved(self, items: list[Item]) -> list[Item]:
        known = names.in_split_order({str(item.split) for item in items} | {*names.STANDARD_SPLITS})
        result = []
        for item in items:
            if fix := self._moved.get(item.name):
                split = (
                    str(fix.value) if fix.value in known else names.standard_split(str(fix.value))
                )
                if split not in known:
                    raise _mistake(fix, f"there is no split {split!r}. Choose from {some(known)}.")
                item = dataclasses.replace(item, split=split)
            result.append(item)
        self._note_leaks(result)
        return result

    def _note_leaks(self, items: Iterable[Item]) -> None:
        whole = [item for item in items if not item.crop] if self._moved else []
        moved = {item.facts.digest: item for item in whole if item.name in self._moved}
        left = [
            item.name
            for item in whole
            if item.facts.digest in moved and item.split != moved[item.facts.digest].split
        ]
        if left:
            self._ledger.note(
                f"move leaves copies in another split, which is a leak: {some(left)}."
            )
