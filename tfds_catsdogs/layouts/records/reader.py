"""Makes samples of records."""

import dataclasses
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from tfds_catsdogs.base import names, vocabulary
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.layouts.class_lists import ClassList
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.exported import records as exported
from tfds_catsdogs.layouts.exported.restoring import splits_called
from tfds_catsdogs.layouts.masks import values as mask_values
from tfds_catsdogs.layouts.protocol import Match, Rank
from tfds_catsdogs.layouts.records import labels, objects, streams, targets, values
from tfds_catsdogs.layouts.records.label_maps import LabelMap, label_map_for
from tfds_catsdogs.layouts.records.labels import Label, LabelKeys
from tfds_catsdogs.layouts.records.layout import infer_layout
from tfds_catsdogs.layouts.records.pixels import PixelLayout, RecordPicture
from tfds_catsdogs.layouts.records.streams import Features, RecordRef
from tfds_catsdogs.layouts.records.survey import Survey, survey
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Sample, Scan, TaskName
from tfds_catsdogs.source.cards import Card
from tfds_catsdogs.source.tree import Tree

T = TypeVar("T")

UNLABELLED = "unlabelled"


def detect(evidence: Evidence) -> Match:
    tree, config = evidence.tree, evidence.config
    paths = sorted(set(streams.record_paths(tree)) - set(tree.pictures))
    if not paths:
        maps = tree.with_suffix(".pbtxt")
        return Match(maps, Rank.TRACE, f"{some(maps, 2)} lies beside no .tfrecord files.")
    # Records are often written into the very folder whose images they hold.
    in_class_folders = len({posixpath.dirname(path) for path in tree.pictures}) > 1
    is_meant = config.task or config.label_from or config.value_range
    return Match(
        paths, Rank.RECORDS if is_meant or not in_class_folders else Rank.POSSIBLE_LEFTOVERS
    )


def read(
    tree: Tree, config: BuildConfig, found: Survey | None = None, card: Card | None = None
) -> Scan:
    found = found or survey(tree, salvage=config.salvage)
    if card:
        config = exported.with_options(config, card, found)
    layout = infer_layout(tree, found, config)
    name_key = next(filter(vocabulary.FILE_NAME_KEY.fullmatch, found.keys), None)
    taken = {layout.key, *layout.size_keys, *filter(None, [name_key, layout.channels_key])}
    records = _Records(tree, found, layout, name_key, card)
    has_objects = objects.holds_objects(found) and config.label_key is None
    mask_key = targets.find_mask_key(found, layout, config)
    has_labels = has_objects or labels.has_label_key(found, taken | {mask_key or ""})
    wants_masks = config.task == "semantic_segmentation" or config.label_key == mask_key
    if mask_key and (wants_masks or not (has_labels or config.task)):
        scan, used = _with_masks(records, mask_key, config), {mask_key}
    elif number_key := targets.find_number_key(found, taken, config, has_labels):
        scan, used = _with_numbers(records, number_key), {number_key}
    else:
        keys = LabelKeys()
        if card and config.label_key is None and exported.TAGS_KEY in found.keys:
            keys = LabelKeys(exported.TAGS_KEY)  # The ids [0, 1] would pass for a one-hot vector.
        elif not has_objects:
            keys = labels.find_label_keys(
                found, taken | {mask_key or ""}, config.label_key, tree.ledger
            )
            if keys.key is None and config.label_key is None:
                targets.refuse_unread_target(found, taken)
        scan = _with_classes(records, keys, has_objects, config)
        used = {*filter(None, [keys.key, keys.text_key])}
        if has_objects:
            used.update(objects.KEYS, objects.PART_KEYS.get(scan.task, ()))
        if mask_key:
            tree.ledger.note(f"task='semantic_segmentation' would use the masks in {mask_key!r}.")
    if unused := [key for key in found.keys if key not in {*taken, *used, "image/format"}]:
        tree.ledger.note(f"These keys are not stored: {some(unused, 8)}.")
    where = (
        f"the records' {some(map(repr, sorted(used & found.keys.keys())), 2)}" if used else "none"
    )
    return dataclasses.replace(scan, unclaimed="not a record file", labels_from=where)


@dataclasses.dataclass(frozen=True)
class _Records:
    tree: Tree
    found: Survey
    layout: PixelLayout
    name_key: str | None
    card: Card | None

    def each(self, make: Callable[[Sample, Features, RecordRef], T]) -> list[T]:
        """What `make` gives for each record, from its sample without a target."""
        files = {path: posixpath.basename(path) for path in self.found.paths}
        named = splits_called(files.values(), self.card) if self.card else {}
        splits = {path: _split_of(path, named.get(name)) for path, name in files.items()}
        made = []
        for ref in self.found.records:
            with self.tree.ledger.guard(ref.name, losing="image"):
                features = streams.parse(ref.file.load())
                sample = _sample(ref, features, self.layout, self.name_key, splits[ref.path])
                made.append(make(sample, features, ref))
        return made


def _with_masks(records: _Records, key: str, config: BuildConfig) -> Scan:
    def masked(sample: Sample, features: Features, ref: RecordRef) -> Sample:
        if not any(values.listed(features, key)[:1]) and len(values.listed(features, key)) <= 1:
            return sample
        mask = targets.RecordMask(ref.file, key, records.layout)
        return dataclasses.replace(sample, mask=mask, mask_name=f"{sample.name} ({key})")

    tree, samples = records.tree, records.each(masked)
    label_map = _one_label_map(tree, records.found.paths, key)
    listed = ClassList("The label map", list(label_map.in_order)) if label_map.in_order else None
    if label_map.names:
        by_id = dict(sorted(({0: "background"} | label_map.names).items()))
        listed = ClassList("The label map", names.class_list(by_id.values()), list(by_id))
    files = [sample.mask for sample in samples if sample.mask]
    are_classes = config.task == "semantic_segmentation"
    if records.card and label_map.names:
        legend = mask_values.Legend("ids", label_map.names)
    else:
        legend = mask_values.legend(
            tree, files, repr(key), listed, config.class_names, are_classes=are_classes
        )
    tree.ledger.note(f"Masks are in {key!r}.")
    class_names = list(legend.names.values())
    return Scan(
        samples,
        "semantic_segmentation",
        "TFRecord",
        class_names,
        legend.names,
        mask_style=legend.style,
    )


def _with_numbers(records: _Records, key: str) -> Scan:
    count = max(len(targets.numbers_in(features, key)) for features in records.found.sample)

    def measured(sample: Sample, features: Features, ref: RecordRef) -> Sample:
        numbers = targets.numbers_in(features, key)
        if len(numbers) not in (0, count):
            raise Fault(f"its {key!r} has {len(numbers)} numbers, where others have {count}")
        return dataclasses.replace(sample, numbers=numbers)

    records.tree.ledger.note(f"The numbers in {key!r} are amounts to predict.")
    titles = [f"{key} {n}" for n in range(count)] if count > 1 else [key]
    return Scan(records.each(measured), "regression", "TFRecord", (), target_names=titles)


def _with_classes(
    records: _Records, keys: LabelKeys, has_objects: bool, config: BuildConfig
) -> Scan:
    tree = records.tree
    label_map = _one_label_map(tree, records.found.paths, keys.key)
    texts: dict[int, str] = {}
    may_be_pixels = has_objects and objects.has_pixel_boxes(records.found)
    object_task = objects.task_for(records.found, config.task, tree.ledger) if has_objects else None

    def labelled(sample: Sample, features: Features, ref: RecordRef) -> tuple[Sample, list[Label]]:
        if not has_objects:
            return sample, labels.labels_of(features, keys, texts)
        pairs = objects.objects_of(
            features, ref, label_map, texts, tree, may_be_pixels, object_task
        )
        sample = dataclasses.replace(sample, objects=tuple(item for _, item in pairs))
        return sample, [label for label, _ in pairs]

    rows = records.each(labelled)
    samples, class_names = _with_class_names(tree, rows, label_map, texts, keys, config)
    has_tags = any(len(sample.labels) > 1 for sample in samples)
    task: TaskName = object_task or ("multi_label" if has_tags else "classification")
    return Scan(samples, task, "TFRecord", class_names)


def _split_of(path: str, by_card: str | None) -> str | None:
    by_folder, by_name = names.split_of_folder(path), names.split_in_file_name(path)
    return by_folder or by_card or by_name


def _one_label_map(tree: Tree, paths: list[str], key: str | None) -> LabelMap:
    merged: dict[int, str] = {}
    other_names: dict[int, str] = {}
    in_order: Sequence[str] = ()
    # Shards in one folder share a map, unless each has its own.
    for path in {(posixpath.dirname(path), names.stem(path)[:40]): path for path in paths}.values():
        found = label_map_for(tree, path, key and key.replace("/", "-"))
        in_order = in_order or found.in_order
        other_names |= found.other_names
        for number, name in found.names.items():
            if merged.setdefault(number, name) != name:
                raise DatasetError(
                    f"The label map of {path} calls id {number} {name!r}, but another calls it "
                    f"{merged[number]!r}. Use files from one export."
                )
    return LabelMap(merged, other_names, in_order)


def _sample(
    ref: RecordRef, features: Features, layout: PixelLayout, name_key: str | None, split: str | None
) -> Sample:
    name = ref.name
    stored = values.listed(features, name_key)
    if len(stored) == 1 and isinstance(stored[0], bytes) and stored[0]:
        given = stored[0].decode("utf-8", "backslashreplace").replace("\\", "/")
        # A path of the writer's machine must not travel with the dataset.
        if re.match(r"/|[A-Za-z]:|\w+://", given) or ".." in given.split("/"):
            given = posixpath.basename(given)
        name = posixpath.join(posixpath.dirname(ref.path), given)
    picture, size = RecordPicture(ref.file, layout), layout.stored_size(features)
    return Sample(name, picture, split, declared_size=size, drawn_on_stored_pixels=True)


def _with_class_names(
    tree: Tree,
    rows: list[tuple[Sample, list[Label]]],
    label_map: LabelMap,
    texts: dict[int, str],
    keys: LabelKeys,
    config: BuildConfig,
) -> tuple[list[Sample], list[str]]:
    rows = [
        (sample, [_id_or_itself(label, label_map) for label in found]) for sample, found in rows
    ]
    known = label_map.names
    every = {label for _, found in rows for label in found}
    if not every and not known:
        tree.ledger.note("The records hold no labels, so every label is -1.")
        return [sample for sample, _ in rows], list(config.class_names or [UNLABELLED])
    ids = {label for label in every if isinstance(label, int)}
    if texts and not known and any(sample.objects for sample, _ in rows):
        ids &= texts.keys()  # An id that only ever has an empty text is no sign of a shift.
    for number in texts.keys() & known.keys():
        if label_map.contradicts(number, texts[number]):
            raise DatasetError(
                f"The records call label {number} {texts[number]!r}, but the label map calls it "
                f"{known[number]!r}. Correct the map, or move it away."
            )
    by_id = known
    if ids and label_map.in_order and not (known or texts):
        listed = ClassList("", list(label_map.in_order)).by_id(ids)
        if listed is None:
            tree.ledger.note("The class list beside the records is too short, and was not used.")
        # class_names may choose from these names, or else gives others.
        elif set(config.class_names or ()) <= set(listed.values()):
            known = listed
    if ids:
        by_id = labels.name_ids(ids, known or texts, config.class_names, keys.one_hot, tree.ledger)
    words = names.sorted_classes(label for label in every if isinstance(label, str))
    samples = []
    for sample, found in rows:
        with tree.ledger.guard(sample.name, losing="image"):
            named = [by_id.get(label) if isinstance(label, int) else label for label in found]
            if None in named and not sample.objects:
                raise Fault(f"its label {found[named.index(None)]} is unknown to the label map")
            for item, name in zip(sample.objects, named, strict=False):
                if name is None:
                    tree.ledger.fault(
                        item.place.path, f"{item.place.item}: nothing names its class"
                    )
                    tree.ledger.lost_objects += 1
            renamed = tuple(
                dataclasses.replace(item, label=name)
                for item, name in zip(sample.objects, named, strict=False)
                if name is not None
            )
            own = () if sample.objects else tuple(dict.fromkeys(filter(None, named)))
            samples.append(dataclasses.replace(sample, labels=own, objects=renamed))
    return samples, list(dict.fromkeys([*(by_id[n] for n in sorted(by_id)), *words]))


def _id_or_itself(label: Label, label_map: LabelMap) -> Label:
    return next(iter(label_map.ids_called(label)), label) if isinstance(label, str) else label
