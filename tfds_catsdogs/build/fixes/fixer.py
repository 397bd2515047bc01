"""Applies a user's fixes. The split is made before they are, so that they move nothing else."""

import collections
import dataclasses
import difflib
import functools
import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.base.names import image_and_object
from tfds_catsdogs.build import classes
from tfds_catsdogs.build.fixes.matching import (
    Names,
    Prefixes,
    nearest,
    respellings,
)
from tfds_catsdogs.build.fixes.unfixed import Unfixed
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.fixes import (
    WITHOUT_VALUE,
    AppliedFix,
    Fix,
    changes_in_words,
    in_words,
    without_repeats,
)
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.store.before_fixes import MOST_EXAMPLES
from tfds_catsdogs.store.directory import Directory

T = TypeVar("T", Sample, Item)

_MOST_HINTS = 50
# A `freshness.READER_REVISION`.
_COUNTS_ALL_OBJECTS_FROM = 4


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
        self,
        fixes: Sequence[Fix],
        scan: Scan,
        prefixes: Prefixes,
        config: BuildConfig,
        ledger: Ledger,
        baseline_classes: Sequence[str],
    ) -> None:
        self._prefixes = prefixes
        self._listed_classes = {*(config.class_names or ()), *baseline_classes}
        self._ledger, self._config, self._unfixed = ledger, config, scan
        self._task = TASKS[config.task or scan.task]
        self._crops = config.label_from == "object_crops"
        self._samples = {sample.name: sample for sample in scan.samples} if fixes else {}
        self.excluded: dict[str, str] = {}
        """The reason, by image or `picture#objectN`."""
        self._by_pattern: set[str] = set()
        """Those of them that only a folder or pattern names."""
        self._spared: list[str] = []
        self._relabelled: dict[str, Fix] = {}
        self.moves: dict[str, Fix] = {}
        self.renamed: dict[str, str | None] = {}
        self.respelled: dict[str, str] = {}
        self.applied: list[AppliedFix] = []
        self._examples: list[list[str]] = []
        self.scan = scan
        if fixes:
            self._resolve(fixes)

    def _resolve(self, fixes: Sequence[Fix]) -> None:
        found = list(self._unfixed.class_names or ())
        pictures = Names(self._samples)
        left_out = Names(entry["path"] for entry in self._ledger.skipped + self._ledger.ignored)
        fixes = without_repeats(self._respelled(fix, pictures, left_out) for fix in fixes)
        hints, matched = 0, {}
        # Patterns go first, so that an entry for one image overrides them.
        for fix in sorted(fixes, key=lambda f: image_and_object(f.target)[0] in pictures):
            is_class = fix.action == "rename"
            matched[id(fix)] = self._rename(fix, found) if is_class else self._mark(fix, pictures)
        for fix in fixes:
            matches = len(matched[id(fix)])
            if fix.action == "rename":
                matches = int(names.class_name(fix.target) in found)
            elif fix.action in WITHOUT_VALUE:
                matches += len(left_out.matching(fix.target))
            self._examples.append(matched[id(fix)][:MOST_EXAMPLES])
            entry = AppliedFix(**vars(fix), matches=matches)  # type: ignore[typeddict-item]
            if not entry["matches"] and (hints := hints + 1) <= _MOST_HINTS:
                is_class = fix.action == "rename"
                near = nearest(fix.target, found) if is_class else pictures.nearest(fix.target)
                entry["nearest"] = near
            self.applied.append(entry)
        idle = [in_words(entry) for entry in self.applied if not entry["matches"]]
        if changes := changes_in_words(self.applied):
            self._ledger.note(f"Applied {counted(len(changes), 'fix')}.")
        if self._spared:
            self._ledger.note(f"keep overrides an excluding pattern for {some(self._spared, 3)}.")
        if taken := [f"{written} as {meant}" for written, meant in self.respelled.items()]:
            self._ledger.note(
                f"The fixes were written for other sources, so this reads {some(taken, 3)}."
            )
        if idle:
            self._ledger.warn(
                f"Not applied: {some(idle)}. Correct or remove "
                f"{'it' if len(idle) == 1 else 'them'}."
            )
        self.scan = self._fixed_scan(found)

    def _respelled(self, fix: Fix, *known: Names) -> Fix:
        """As it is if it matches so. Else as the one source that has its target now spells it."""
        if fix.action == "rename":
            return self._with_merged_spelling(fix)

        def matches(target: str) -> set[str]:
            image, _ = image_and_object(target)
            return {
                name for one in known for name in one.matching(target if target in one else image)
            }

        as_written = matches(fix.target)
        if as_written and fix.target.startswith("**"):  # It reaches into every source alike.
            return fix
        others = dict.fromkeys(respellings(fix.target, self._prefixes))
        meant = [target for target in others if matches(target) - as_written]
        if as_written and meant:
            self._ledger.warn(
                f"{fix.place}: {fix.action} {fix.target} was applied to "
                f"{some(sorted(as_written), 2)}. If it was written for another source, change it "
                f"to {' or '.join(meant)}."
            )
        if as_written or not meant:
            return fix
        if len(meant) > 1:
            raise _mistake(
                fix, f"several sources have this name. Write those that you mean: {some(meant)}."
            )
        self.respelled[fix.target] = meant[0]
        return dataclasses.replace(fix, target=meant[0])

    def _with_merged_spelling(self, fix: Fix) -> Fix:
        """Merging gives a class the letter case that it has in the first source."""
        found, name = self._unfixed.class_names or (), names.class_name(fix.target)
        if not self._unfixed.is_merged or name in found:
            return fix
        alike = [other for other in found if names.fold(other) == names.fold(name)]
        return dataclasses.replace(fix, target=alike[0]) if len(alike) == 1 else fix

    def _rename(self, fix: Fix, found: list[str]) -> list[str]:
        """Returns the images that have the class."""
        if (old := names.class_name(fix.target)) not in found:
            return []
        self.renamed[old] = names.class_name(str(fix.value)) if fix.value else None
        if fix.value is None and TASKS[self._unfixed.task].has_one_label:
            for name in self._by_class[old]:
                self.excluded[name] = f"its class {old!r} is dropped ({fix.place})"
                self._by_pattern.discard(name)
        return self._by_class[old]

    @functools.cached_property
    def _by_class(self) -> dict[str, list[str]]:
        found = collections.defaultdict(list)
        for sample in self._samples.values():
            for label in {*sample.labels, *(one.label for one in sample.objects)}:
                found[label].append(sample.name)
        return found

    def _mark(self, fix: Fix, pictures: Names) -> list[str]:
        """Returns the images or objects that it matches."""
        target, number = image_and_object(fix.target)
        if fix.target in pictures:
            target, number = fix.target, None
        matched = pictures.matching(target)
        if number is not None:
            having = (
                n for n in matched if any(o.number == number for o in self._samples[n].objects)
            )
            matched = [f"{name}#object{number}" for name in having]
            if fix.action == "move" and not self._crops:
                raise _mistake(fix, "an object cannot leave its image. Name the image.")
        is_exact = target in pictures
        for name in matched:
            if fix.action == "exclude":
                if is_exact:
                    self._by_pattern.discard(name)
                elif name not in self.excluded:
                    self._by_pattern.add(name)
                self.excluded[name] = f"excluded ({fix.place})"
            elif fix.action != "keep":
                (self.moves if fix.action == "move" else self._relabelled)[name] = fix
            elif is_exact and name in self._by_pattern:
                self._by_pattern.remove(name)
                del self.excluded[name]
                self._spared.append(name)
        return matched

    def _fixed_scan(self, found: list[str]) -> Scan:
        scan = self._unfixed
        kept = {new for old in found if (new := self.renamed.get(old, old))}
        # A class takes the place of the one that it renames, so that ids shift least.
        places = {new: found.index(old) for old, new in reversed(self.renamed.items())}
        places |= {name: number for number, name in enumerate(found)}
        self._classes = sorted(kept, key=lambda name: (places[name], name))
        self._answers = {id(fix): self._answer(fix) for fix in self._relabelled.values()}
        samples = [self.fixed(s) for s in scan.samples if s.name not in self.excluded]
        listed = self._classes
        if TASKS[scan.task].has_one_label:
            before = {self.renamed.get(c, c) for s in scan.samples for c in s.labels}
            emptied = before - {c for s in samples for c in s.labels}
            if gone := [c for c in listed if c in emptied - set(self._config.class_names or ())]:
                self._ledger.note(f"The fixes leave no image of {some(gone)}, so it is no class.")
                listed = [c for c in listed if c not in gone]
        if wanted := self._config.class_names:
            order = [*filter(None, (c if c in listed else self.renamed.get(c) for c in wanted))]
            listed = list(dict.fromkeys([*(c for c in order if c in listed), *listed]))
        background = names.background_in(self._new_names(scan.mask_values.values()))
        if any(self.renamed.get(name, name) is None for name in scan.mask_values.values()):
            self._ledger.note(f"The pixels of dropped classes became {background or 'void'}.")
        return classes.renamed_scan(scan, self.renamed, samples, listed, background)

    def _new_names(self, old: Iterable[str]) -> list[str]:
        return [new for name in old if (new := self.renamed.get(name, name))]

    def _answer(self, fix: Fix) -> tuple[str, ...] | tuple[float, ...]:
        given, task = _listed(fix), self._task
        if task.labels_pixels:
            raise _mistake(fix, "a mask has no one label. Exclude the image, or rename a class.")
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
            raise _mistake(fix, f"rename drops the class {name!r}. Exclude the image instead.")
        by_fold = {names.fold(known): known for known in self._classes}
        close = difflib.get_close_matches(names.fold(name), by_fold, 1)
        if close and name not in self._listed_classes:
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
        answer: tuple = self._answers[id(fix)] if fix else ()
        if fix and not self._task.has_classes:
            return dataclasses.replace(thing, labels=(), numbers=answer)
        keeps_objects = self._task.has_objects and not self._config.label_from
        if fix and not keeps_objects and not (self._crops and thing.objects):
            return dataclasses.replace(thing, labels=answer, objects=())
        if fix and len(kinds := {*self._new_names(o.label for o in thing.objects)}) != 1:
            raise _mistake(
                fix,
                f"{thing.name} has objects of {counted(len(kinds), 'class')}. Name one object, as "
                f"in '{thing.name}#object0'.",
            )
        renamed = classes.renamed(thing, self.renamed)
        if not thing.objects:
            return renamed
        # An object's own fix holds even if its class is dropped.
        staying = {found.number: found for found in renamed.objects}
        objects = []
        for found in thing.objects:
            name = f"{thing.name}#object{found.number}"
            if name in self.excluded:
                continue
            if own := self._relabelled.get(name, fix if found.number in staying else None):
                objects.append(dataclasses.replace(found, label=str(self._answers[id(own)][0])))
            elif found.number in staying:
                objects.append(staying[found.number])
        return dataclasses.replace(renamed, objects=tuple(objects))

    def unfixed(self, items: list[Item]) -> Unfixed:
        named = {name for found in self._examples for name in found}
        named |= {image_and_object(name)[0] for name in named}
        touched = [item for item in items if item.name in named]
        return Unfixed(self._unfixed.class_names or (), self._examples, touched)

    def items(self, items: list[Item]) -> list[Item]:
        if not self.applied:
            return items
        return [self.fixed(item) for item in items if item.name not in self.excluded]

    def moved(self, items: list[Item]) -> list[Item]:
        if not self.moves:
            return items
        known = names.in_split_order({str(item.split) for item in items} | {*names.STANDARD_SPLITS})
        result = []
        for item in items:
            if fix := self.moves.get(item.name):
                split = (
                    str(fix.value) if fix.value in known else names.standard_split(str(fix.value))
                )
                if split not in known:
                    raise _mistake(fix, f"there is no split {split!r}. Choose from {some(known)}.")
                item = dataclasses.replace(item, split=split)
            result.append(item)
        return result

    def mention_numbering(self, items: Iterable[Item], earlier: Iterable[Directory]) -> None:
        """Where a number counts an object that is left out, a fix may not mean what it seems to."""
        named = self.excluded.keys() | self._relabelled.keys() | self.moves.keys()
        shifted = {
            name
            for item in (items if named else ())
            for position, found in enumerate(item.objects)
            if position != found.number
            for name in (f"{item.name}#object{position}", f"{item.name}#object{found.number}")
        }
        if not (affected := sorted(named & shifted)):
            return
        text = (
            "Object numbers also count the objects that are bad or not in class_names. That "
            f"affects {some(affected)}."
        )
        origins = filter(None, (directory.origin() for directory in earlier))
        if any(origin.revision >= _COUNTS_ALL_OBJECTS_FROM for origin in origins):
            self._ledger.note(text)
        else:
            self._ledger.warn(f"{text} Earlier releases did not count them, so check these fixes.")
