"""Everything that is known before the first shard is written."""

import collections
import dataclasses
import functools
import hashlib
import math
from collections.abc import Mapping, Sequence

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.build import value_ranges
from tfds_catsdogs.build.fixes.unfixed import Unfixed
from tfds_catsdogs.build.splits.assign_splits import Division
from tfds_catsdogs.build.writing.encoding import Encoder
from tfds_catsdogs.duplicates.groups import Grouping
from tfds_catsdogs.duplicates.members import Member
from tfds_catsdogs.model.changes import ID_LENGTH, Answer, Contents, Row, outline_digest
from tfds_catsdogs.model.fixes import AppliedFix
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.manifest import Manifest, SplitStatistics
from tfds_catsdogs.model.samples import VOID, Scan


def in_stored_order(items: Sequence[Item]) -> dict[str, list[Item]]:
    """By split. Train lies fold by fold, and all else is shuffled by name.

    TFDS is told this order. It is the one that its shuffler gave, so a slice of a split holds the
    same images in every release.
    """

    def place(item: Item) -> tuple[int, bytes, str]:
        salted = f"{item.split}{item.name}".replace("\\", "/").encode()
        fold = item.fold if item.split == "train" else 0
        return fold, hashlib.md5(salted, usedforsecurity=False).digest(), item.name

    splits = collections.defaultdict(list)
    for item in sorted(items, key=place):
        splits[str(item.split)].append(item)
    return {split: splits[split] for split in names.in_split_order(splits)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plan:
    splits: Mapping[str, Sequence[Item]]
    """Each in stored order."""
    scan: Scan
    sources: Sequence[str]
    """Their names, if there are several."""
    predecessors: Mapping[str, str]
    """See `Contents`."""
    grouping: Grouping
    encoder: Encoder
    division: Division
    has_folds: bool
    dropped_conflicts: Sequence[Sequence[str]]
    fixes: Sequence[AppliedFix]
    respelled_fixes: Mapping[str, str]
    """Targets as written, each with the full name that it was taken to mean."""
    unfixed: Unfixed
    ledger: Ledger
    digests: Mapping[str, str]
    """Of the source's files, from the very bytes that the build read."""

    @functools.cached_property
    def items(self) -> list[Item]:
        return [item for items in self.splits.values() for item in items]

    @functools.cached_property
    def contents(self) -> Contents:
        return Contents(
            list(map(_row, self.items)),
            list(self.encoder.spec.class_ids),
            self.sources,
            self.predecessors,
            sizes=[item.original_size for item in self.items],
            groups=self._groups(),
            model_labelled=[n for n, item in enumerate(self.items) if item.is_model_labelled],
            areas={
                item.name: [found.stated_area for found in item.objects]
                for item in self.items
                if any(found.stated_area for found in item.objects)
                and self.encoder.task.name in ("detection", "keypoints")  # A mask shows its own.
            },
        )

    def _groups(self) -> list[list[int]]:
        """Those that the stored images and their names would not show."""
        return [
            group
            for relation, group in self.grouping.relations(
                list(map(Member.of, self.items)), without=("near", "twins", "scene", "named")
            )
            if relation in ("group", "stated")
            or (relation == "identical" and self.items[group[0]].crop)
        ]

    def manifest(
        self, build_id: str, files: Mapping[str, int], checksums: Mapping[str, str]
    ) -> Manifest:
        sizes = set(map(self.encoder.stored_size, self.items))
        class_names = list(self.encoder.spec.class_ids)
        flips = [self.scan.keypoint_flips.get(name, ()) for name in class_names]
        folds = collections.Counter(i.fold for i in self.splits["train"]) if self.has_folds else {}
        return Manifest(
            build_id=build_id,
            task=self.encoder.task,
            layout=self.scan.layout,
            class_names=class_names,
            keypoint_names=self.scan.keypoint_names,
            common_size=min(sizes) if len(sizes) == 1 else None,
            max_pixels=max(height * width for height, width in sizes),
            splits={name: _statistics(items, self.encoder) for name, items in self.splits.items()},
            credit=self.scan.credit,
            notes=self.ledger.notes,
            files=files,
            checksums=checksums,
            made_splits=[split for split in self.division.fractions if split in self.splits],
            drawn_splits=[split for split in self.division.drawn if split in self.splits],
            is_based_on=self.division.is_based_on,
            keypoint_flips=flips if any(flips) else [],
            dropped_conflicts=self.dropped_conflicts,
            target_names=self.scan.target_names,
            labels_from=self.scan.labels_from,
            splits_from=self.division.origin,
            fixes=self.fixes,
            object_numbers={
                item.name: [found.number for found in item.objects]
                for item in self.items
                if item.objects and item.objects[-1].number >= len(item.objects)
            },
            folds=[folds[fold] for fold in sorted(folds)],
            fractions=self.division.fractions,
            value_ranges={
                value_ranges.kind_of(item.facts): item.facts.value_range
                for item in self.items
                if item.facts.value_range
            },
        )


def _row(item: Item) -> Row:
    parts: list[object] = list(filter(None, [item.crop, item.facts.mask_outline]))
    for found in item.objects:
        points = (*found.polygons, found.keypoints, found.corners)
        rounded = [np.round(part, 4).tolist() for part in points if part is not None]
        box = [round(float(side), 4) for side in found.relative_xyxy]
        parts.append((found.label, box, rounded, found.run_lengths, sorted(found.flags)))
    answer: Answer = list(item.numbers) if item.numbers else sorted(item.classes)
    picture = item.facts.digest[:ID_LENGTH]
    return Row(item.name, str(item.split), picture, answer, outline_digest(parts))


def _statistics(items: Sequence[Item], encoder: Encoder) -> SplitStatistics:
    classes = [item.classes for item in items]
    counts = collections.Counter(name for found in classes for name in found)
    numbers = [item.numbers for item in items if item.numbers]
    return SplitStatistics(
        examples=len(items),
        class_counts=[counts[name] for name in encoder.spec.class_ids],
        unlabelled=sum(not item.answer for item in items),
        mixed=sum(len(set(found)) > 1 for found in classes),
        max_objects=max(len(item.objects) for item in items),
        target_ranges=np.percentile(numbers, [0, 50, 100], axis=0).T.tolist() if numbers else [],
        class_pixels=_class_pixels(items, encoder) if encoder.task.labels_pixels else [],
        model_labelled=sum(item.is_model_labelled for item in items),
    )


def _class_pixels(items: Sequence[Item], encoder: Encoder) -> list[int]:
    pixels = np.zeros(VOID + 1)
    for item in (item for item in items if item.mask):
        facts = item.facts
        scale = math.prod(encoder.stored_size(item)) / math.prod(facts.mask_size)
        for value, area in zip(facts.mask_values, facts.mask_areas, strict=True):
            pixels[encoder.mask_ids[value]] += area * scale
    return pixels[: len(encoder.spec.class_ids)].round().astype(int).tolist()
