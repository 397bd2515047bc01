"""Makes samples of records."""

import dataclasses
import posixpath
import re

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.formats.records import labels, objects, streams, values
from tfds_catsdogs.formats.records.label_maps import LabelMap, label_map_for
from tfds_catsdogs.formats.records.labels import Label, LabelKeys
from tfds_catsdogs.formats.records.layout import infer_layout
from tfds_catsdogs.formats.records.options import RecordConfig
from tfds_catsdogs.formats.records.pixels import PixelLayout, RecordPicture
from tfds_catsdogs.formats.records.streams import Features, RecordRef
from tfds_catsdogs.formats.records.survey import Survey, survey
from tfds_catsdogs.model.samples import Sample, Scan, TaskName
from tfds_catsdogs.source.tree import Tree

UNLABELLED = "unlabelled"
_NAME_KEYS = re.compile(r"(image[/_]?)?(file_?name|file_?path|path)|image[/_]name|fname", re.I)


def read(tree: Tree, config: RecordConfig, found: Survey | None = None) -> Scan:
    found = found or survey(tree, salvage=config.salvage)
    layout = infer_layout(tree, found, config)
    has_objects = objects.holds_objects(found) and config.label_key is None
    keys = LabelKeys()
    if not has_objects:
        keys = labels.find_label_keys(found, layout.key, config.label_key, tree.ledger)
    name_key = next(filter(_NAME_KEYS.fullmatch, found.keys), None)
    label_map = _one_label_map(tree, found.paths)
    splits = {path: _split_of(path) for path in found.paths}

    texts: dict[int, str] = {}
    rows: list[tuple[Sample, list[Label]]] = []
    for ref in found.records:
        with tree.ledger.guard(ref.name, losing="picture"):
            features = streams.parse(ref.file.load())
            sample = _sample(ref, features, layout, name_key, splits[ref.path])
            if has_objects:
                pairs = objects.objects_of(features, ref, label_map, texts, tree.ledger)
                sample = dataclasses.replace(sample, objects=tuple(item for _, item in pairs))
                rows.append((sample, [label for label, _ in pairs]))
            else:
                rows.append((sample, labels.labels_of(features, keys, texts)))

    used = {layout.key, *layout.size_keys, keys.key, keys.text_key, name_key, "image/format"}
    used.update(
        [*objects.BOX_KEYS, objects.ID_KEY, objects.TEXT_KEY, *objects.FLAG_KEYS]
        if has_objects
        else []
    )
    if unused := [key for key in found.keys if key not in used]:
        tree.ledger.note(f"These keys are not stored: {some(unused, 8)}.")
    samples, class_names = _with_class_names(tree, rows, label_map, texts, keys, config)
    task: TaskName = "classification"
    if has_objects:
        task = "detection"
    elif any(len(sample.labels) > 1 for sample in samples):
        task = "multi_label"
    return Scan(samples, task, "TFRecord", class_names, unclaimed="not a record file")


def _split_of(path: str) -> str | None:
    by_folder, by_name = names.split_of_folder(path), names.split_in_file_name(path)
    return by_folder or by_name


def _one_label_map(tree: Tree, paths: list[str]) -> LabelMap:
    merged: dict[int, str] = {}
    other_names: dict[int, str] = {}
    # Shards in one folder share a map, unless each has its own.
    for path in {(posixpath.dirname(path), names.stem(path)[:40]): path for path in paths}.values():
        found = label_map_for(tree, path)
        other_names |= found.other_names
        for number, name in found.names.items():
            if merged.setdefault(number, name) != name:
                raise DatasetError(
                    f"The label map of {path} calls id {number} {name!r}, but another calls it "
                    f"{merged[number]!r}. Use files from one export."
                )
    return LabelMap(merged, other_names)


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
    config: RecordConfig,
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
    if ids:
        by_id = labels.name_ids(ids, known or texts, config.class_names, keys.one_hot, tree.ledger)
    words = names.sorted_classes(label for label in every if isinstance(label, str))
    samples = []
    for sample, found in rows:
        with tree.ledger.guard(sample.name, losing="picture"):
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
