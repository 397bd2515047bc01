"""Reads masks that number objects, for a task with objects."""

import dataclasses
from collections.abc import Sequence

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.annotations.shapes import run_lengths_of
from tfds_catsdogs.layouts.masks import reader
from tfds_catsdogs.layouts.masks.pairing import Pair, shared_keys
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Picture, Place, Sample, Scan, hull
from tfds_catsdogs.source.tree import Tree

# More values than this are blended edges or a photo.
_MOST_OBJECTS = 5000


def read(tree: Tree, pairs: Sequence[Pair], config: BuildConfig) -> Scan:
    """Each value but 0 is one object. The masks give no class, so all have the same."""
    label = (config.class_names or ["object"])[-1]
    chosen = reader.one_kind(pairs, config.label_column, of_objects=True)
    masked = [
        Sample(
            path := pair.pictures.by_key[key],
            tree.files[path],
            pair.pictures.split or pair.masks.split,
            mask_name=pair.masks.by_key[key],
        )
        for pair in chosen
        for key in shared_keys(pair.pictures, pair.masks)
    ]

    def with_objects(sample: Sample) -> Sample | Fault:
        try:
            objects = _objects(tree.files[sample.mask_name], sample.mask_name, label, tree.limits)
        except Fault as fault:
            return fault
        size = next((found.run_lengths.size for found in objects if found.run_lengths), None)
        return dataclasses.replace(sample, objects=objects, declared_size=size)

    samples = []
    read_ones = thread_map(with_objects, masked, lambda one: tree.files[one.mask_name].size)
    for sample, found in zip(masked, read_ones, strict=True):
        tree.ledger.read.add(sample.mask_name)
        if isinstance(found, Fault):
            tree.ledger.lose_picture(sample.name, f"{sample.mask_name}: {found.cause}")
        else:
            samples.append(found)
    tree.ledger.note(f"Each value in a mask was read as one object, of the class {label!r}.")
    return Scan(samples, "instance_segmentation", "masks", [label], unclaimed="it has no mask")


def _objects(mask: Picture, path: str, label: str, limits: Limits) -> tuple[Annotation, ...]:
    values = masks.read_values(bytes(mask.load()), limits)
    if len(numbers := [n for n in masks.values_in(values) if n]) > _MOST_OBJECTS:
        raise Fault(f"it has {len(numbers):,} values, too many to be objects")
    found = []
    for number in numbers:
        runs = run_lengths_of(values == number)
        place = Place(path, item=f"value {number}")
        found.append(Annotation(label, place, hull(masks.extremes(runs)), run_lengths=runs))
    return tuple(found)
