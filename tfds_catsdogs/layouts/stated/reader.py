"""Makes samples of stated rows."""

import dataclasses
import functools
import os
import posixpath
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts import class_lists
from tfds_catsdogs.layouts.annotations import tfcsv
from tfds_catsdogs.layouts.annotations.collector import task_of_objects
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.folders.parts import find_parts
from tfds_catsdogs.layouts.masks import values as mask_values
from tfds_catsdogs.layouts.protocol import NO_MATCH, Layout, Rank
from tfds_catsdogs.layouts.stated import loading, values
from tfds_catsdogs.layouts.stated.loading import TARGETS, Rows
from tfds_catsdogs.layouts.stated.values import value_at
from tfds_catsdogs.layouts.tables.reader import placeholders
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Picture, Place, Sample, Scan, TaskName
from tfds_catsdogs.model.tasks import TASKS
from tfds_catsdogs.source import text
from tfds_catsdogs.source.picture_index import PictureIndex
from tfds_catsdogs.source.rows_file import Row
from tfds_catsdogs.source.tree import Tree

_TASK_OF: dict[str, TaskName] = {
    "label": "classification",
    "labels": "multi_label",
    "target": "regression",
    "mask": "semantic_segmentation",
    "objects": "detection",
}
_UNSURE = 0.25


def is_stated(evidence: Evidence) -> bool:
    return bool(evidence.config.labels_file or evidence.tree.rows)


def read(evidence: Evidence) -> Scan:
    tree, config = evidence.tree, evidence.config
    index = PictureIndex(tree.pictures)
    rows = loading.load(tree, config, index)
    key = _target_key(rows, config, tree)
    samples = _RowReader(tree, index, key).samples(rows)
    has_splits = any(sample.split for sample in samples)
    scan = Scan(
        samples if has_splits else _with_folder_splits(tree, samples),
        _TASK_OF[key],
        "stated rows",
        unclaimed="no row names it",
        labels_from=rows.origin,
        may_have_split_lists=not has_splits and not tree.rows,
    )
    if has_splits:
        scan = dataclasses.replace(scan, splits_from=f"stated in {rows.places[0].path}")
    if key == "target":
        return _as_regression(tree, scan, rows)
    if key == "mask":
        return _with_legend(tree, scan, rows, config)
    if key == "objects":
        _warn_of_unsure_objects(tree, rows)
        samples = tfcsv.with_fractions(tree, list(scan.samples))
        scan = dataclasses.replace(
            scan, samples=samples, task=task_of_objects(samples, tree.ledger)
        )
    return _with_classes(tree, scan, rows, config)


LAYOUT = Layout("rows", Rank.ANNOTATIONS, lambda evidence: NO_MATCH, read)


def _target_key(rows: Rows, config: BuildConfig, tree: Tree) -> str:
    keys = [key for key in TARGETS if rows.values(key)]
    if len(keys) < 2:
        return keys[0] if keys else "label"
    task = (
        "detection"
        if config.label_from or (config.task and TASKS[config.task].has_objects)
        else config.task
    )
    for key in keys:
        if _TASK_OF[key] == task:
            others = some(repr(other) for other in keys if other != key)
            tree.ledger.note(f"A dataset has one kind of target, so {others} is not stored.")
            return key
    raise LayoutError(
        f"The rows have {' and '.join(map(repr, keys))}, and a dataset has one kind of target.",
        [{"task": _TASK_OF[key]} for key in keys],
    )


class _RowReader:
    def __init__(self, tree: Tree, index: PictureIndex, key: str) -> None:
        self._tree, self._index, self._key = tree, index, key
        self._by_location = {
            f.location: p for p, f in tree.files.items() if f.offset is None and not f.member
        }

    @functools.cached_property
    def _padded(self) -> dict[str, str]:
        """pandas reads the id `007` as 7."""
        stems = filter(str.isdecimal, map(names.stem, self._index.paths))
        return {stem.lstrip("0") or "0": stem for stem in stems}

    def samples(self, rows: Rows) -> list[Sample]:
        """Rows that name one file add up their objects, and must agree in all else."""
        ledger, found, disputed = self._tree.ledger, dict[str, Sample](), set()
        for number, (place, row) in enumerate(zip(rows.places, rows.rows, strict=True)):
            with ledger.guard(place.path, place.line, losing="image", about=place.item):
                sample = self._sample(row, place, number)
                if number in rows.model_labelled:
                    sample = dataclasses.replace(sample, is_model_labelled=True)
                first = found.setdefault(sample.name, sample)
                if first is sample:
                    continue
                if _without_objects(first) != _without_objects(sample):
                    disputed.add(sample.name)
                    raise Fault(f"{sample.name} is listed again, with other values")
                found[sample.name] = dataclasses.replace(
                    first, objects=first.objects + sample.objects
                )
        for name in sorted(disputed):
            ledger.skip(name, "its rows contradict each other")
        return [sample for name, sample in found.items() if name not in disputed]

    def _sample(self, row: Row, place: Place, number: int) -> Sample:
        with value_at(row, "image") as image:
            is_held = image is not None and not isinstance(image, str)
        with value_at(row, "file") as file:
            if is_held:
                name, picture = names.as_text(file or f"row{number}"), image
            else:
                name = self._find(image if file is None else file)
                picture = self._tree.files[name]
        with value_at(row, "split") as value:
            split = None if value is None else values.split_of(value)
        with value_at(row, "group") as value:
            group = "" if value is None else text.spelled(value)
        sample = Sample(name, picture, split, group=group)
        with value_at(row, self._key) as value:
            if value is not None:
                return self._with_target(sample, value, place)
            if not TASKS[_TASK_OF[self._key]].may_be_unlabelled:
                raise Fault("it is missing; give [] for an image that shows none")
        return sample

    def _with_target(self, sample: Sample, value: Any, place: Place) -> Sample:
        if self._key == "label":
            return dataclasses.replace(sample, labels=(values.class_of(value),))
        if self._key == "labels":
            return dataclasses.replace(sample, labels=values.classes_of(value))
        if self._key == "target":
            return dataclasses.replace(sample, numbers=values.numbers_of(value))
        if self._key == "mask":
            name = self._find(value) if isinstance(value, str) else f"{sample.name} (mask)"
            return dataclasses.replace(sample, mask=self._mask(value), mask_name=name)
        if not isinstance(value, list):
            raise Fault(f"it is {text.brief(value)}, not a list of dicts")
        objects: list[Annotation] = []
        for number, given in enumerate(value):
            item = ", ".join(filter(None, [place.item, f"'objects' {number}"]))
            with self._tree.ledger.guard(place.path, place.line, losing="object", about=item):
                objects.append(values.object_of(given, place._replace(item=item), self._read_mask))
        return dataclasses.replace(sample, objects=tuple(objects))

    def _mask(self, value: Any) -> Picture:
        if isinstance(value, str):
            return self._tree.files[self._find(value)]
        if not hasattr(value, "load"):
            raise Fault(f"it is {text.brief(value)}, not a path or an array")
        return value

    def _read_mask(self, value: Any) -> np.ndarray:
        data = (
            self._tree.load(self._find(value))
            if isinstance(value, str)
            else self._mask(value).load()
        )
        return masks.read_values(bytes(data), self._tree.limits)

    def _find(self, reference: object) -> str:
        """In a source, by the rules of any table. Otherwise the very file that the row names."""
        if reference is None:
            raise Fault("it is missing, and so is 'image'")
        reference = text.spelled(reference)
        if self._tree.rows:
            if reference not in self._tree.files:
                raise Fault(f"{reference} does not exist")
            return reference
        if os.path.isabs(reference) and os.path.isfile(reference):
            whole = os.path.join(
                os.path.realpath(os.path.dirname(reference)), os.path.basename(reference)
            )
            if path := self._by_location.get(whole):
                return path
            if os.path.isdir(self._tree.title):  # A namesake inside would be another image.
                raise Fault(f"{os.path.basename(reference)} lies outside the source")
        if reference.isdecimal() and not self._index.candidates(reference):
            reference = self._padded.get(reference, reference)
        try:
            return self._index.find(reference)
        except Fault as fault:  # Without the path of this machine, which the ledger would store.
            shown = posixpath.basename(reference) if os.path.isabs(reference) else reference
            raise Fault(fault.cause.replace(reference, shown)) from fault


def _without_objects(sample: Sample) -> Sample:
    return dataclasses.replace(sample, objects=())


def _warn_of_unsure_objects(tree: Tree, rows: Rows) -> None:
    listed = (objects for objects in rows.values("objects") if isinstance(objects, list))
    scores = (one.get("score") for objects in listed for one in objects if isinstance(one, dict))
    if count := sum(isinstance(score, float) and 0 <= score < _UNSURE for score in scores):
        tree.ledger.warn(
            f"{counted(count, 'object')} with a score below {_UNSURE} became labels like any "
            "other. To leave them out, call predict with min_score=0.5."
        )


def _with_folder_splits(tree: Tree, samples: list[Sample]) -> list[Sample]:
    """Rows that all lie in one folder called `train` still need a held-out split."""
    parts = find_parts(tree.for_trial(), [s.name for s in samples if s.name in tree.files], None)
    split_of = {path: part.split for part in parts for path in part.folder.pictures()}
    if len({part.split for part in parts}) < 2:
        return samples
    return [dataclasses.replace(sample, split=split_of.get(sample.name)) for sample in samples]


def _as_regression(tree: Tree, scan: Scan, rows: Rows) -> Scan:
    lengths = [len(sample.numbers) for sample in scan.samples if sample.numbers]
    usual = int(np.bincount(lengths or [1]).argmax())
    samples = []
    for sample in scan.samples:
        if len(sample.numbers) in (0, usual):
            samples.append(sample)
        else:
            cause = f"its 'target' has {len(sample.numbers)} numbers, where others have {usual}"
            tree.ledger.lose_picture(sample.name, cause)
    distinct = {sample.numbers for sample in samples} - {()}
    if (
        not rows.titles
        and usual == 1
        and len(distinct) <= min(vocabulary.MOST_GRADES, len(samples) / 2)
        and all(n.is_integer() for (n,) in distinct)
    ):
        tell = tree.ledger.warn if distinct == {(0,), (1,)} else tree.ledger.note
        tell(
            "'target' holds amounts to predict. If they are class ids, pass task='classification'."
        )
    first = rows.titles[0] if rows.titles else "target"
    titles = rows.titles or [first]
    if len(titles) != usual:
        titles = [f"{first} {number}" for number in range(usual)]
    return dataclasses.replace(scan, samples=samples, class_names=(), target_names=titles)


def _with_legend(tree: Tree, scan: Scan, rows: Rows, config: BuildConfig) -> Scan:
    files = [sample.mask for sample in scan.samples if sample.mask]
    if not files:
        return scan
    listed = None if config.class_names else class_lists.find(tree)
    if rows.titles:
        listed = class_lists.ClassList(rows.origin, list(rows.titles))
    are_classes = bool(config.task or rows.titles)
    legend = mask_values.legend(
        tree, files, scan.labels_from, listed, config.class_names, are_classes=are_classes
    )
    return dataclasses.replace(
        scan,
        class_names=list(legend.names.values()),
        mask_values=legend.names,
        mask_style=legend.style,
    )


def _with_classes(tree: Tree, scan: Scan, rows: Rows, config: BuildConfig) -> Scan:
    """Ids stay what they are, and `class_names` or a class list names them in order."""
    scan = _without_placeholders(tree, scan, config)
    used = {name for sample in scan.samples for name in sample.classes}
    if not used and scan.samples and scan.task == "classification":
        tree.ledger.warn(f"No label was found in {rows.origin}, so every label is -1.")
        return dataclasses.replace(scan, class_names=config.class_names or ["unlabelled"])
    scan = dataclasses.replace(scan, class_names=names.class_list(rows.titles) or None)
    if not used or not all(name.isascii() and name.isdecimal() for name in used):
        return scan
    given: Sequence[str] = config.class_names or ()
    if given and not used.intersection(given):
        listed = class_lists.ClassList("class_names", list(given))
        if not listed.by_id(set(map(int, used))):
            raise LayoutError(
                f"The labels reach {max(map(int, used))}, but class_names has {len(given)} names. "
                "Give one name for each id, in order."
            )
        return class_lists.with_ids_named_by(listed, tree, scan)
    named = class_lists.with_named_ids(tree, scan, frozenset([rows.places[0].path]))
    count = max(map(int, used)) + 1
    is_dense = count <= 2 * len(used) and all(name == str(int(name)) for name in used)
    if named.class_names is None and is_dense:
        return dataclasses.replace(scan, class_names=list(map(str, range(count))))
    return named


def _without_placeholders(tree: Tree, scan: Scan, config: BuildConfig) -> Scan:
    """-1 is no label by the rule of any table, or where `class_names` has no place for it."""
    marked = {sample.name for sample in scan.samples if sample.labels == ("-1",)}
    if not marked or "-1" in (config.class_names or ()):
        return scan
    held_out = {sample.name for sample in scan.samples if sample.split not in (None, "train")}
    answers = {sample.name: (sample.labels, sample.numbers) for sample in scan.samples}
    if not config.class_names and not placeholders(answers, held_out):
        if any(sample.labels == ("0",) for sample in scan.samples):
            tree.ledger.warn("The label -1 was taken for a class. If it means no label, give None.")
        return scan
    samples = [dataclasses.replace(s, labels=()) if s.name in marked else s for s in scan.samples]
    return dataclasses.replace(scan, samples=samples)
