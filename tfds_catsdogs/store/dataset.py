"""A prepared dataset, as everything to the right of the shards sees it. Needs no TensorFlow."""

import collections
import functools
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from PIL import Image

from tfds_catsdogs.base import tfds_private
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import FileOutcomes
from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.base.names import standard_split
from tfds_catsdogs.imaging import images, masks
from tfds_catsdogs.imaging.decoding import decode
from tfds_catsdogs.model.manifest import MANIFEST_KEY, Manifest, SplitStatistics
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.task import Targets
from tfds_catsdogs.store import integrity, shards
from tfds_catsdogs.store.directory import Directory, read_manifest, read_outcomes

Split: TypeAlias = str | tfds.core.splits.AbstractSplit
"""A name, a slice such as "train[:80%]", or one of TFDS's objects for them."""


class StoredDataset:
    def __init__(self, builder: tfds.core.DatasetBuilder) -> None:
        self.builder = builder
        self.info = builder.info
        self.folder = builder.data_path
        self.name: str = self.info.full_name.rpartition("/")[0]
        # From the builder's own info, which the folder may have outlived.
        stored = read_manifest(self.folder) and (self.info.metadata or {}).get(MANIFEST_KEY)
        if not stored:
            raise DatasetError(
                f"{self.name} was not built by tfds-catsdogs, or is gone. Give a source path, or "
                "what prepare() returned."
            )
        self.manifest = Manifest.from_json(stored, os.fspath(self.folder))
        self.task = self.manifest.task
        self.class_names = list(self.manifest.class_names)
        self.splits = list(self.manifest.splits)
        self.is_raw = not isinstance(self.info.features["image"], tfds.features.Image)
        self.shape = tuple(self.info.features["image"].shape)
        self.features = self.info.features
        self.common_size, self.max_pixels = self.manifest.common_size, self.manifest.max_pixels
        self.parse = tfds_private.array_parser(self.info.features)
        self.file_format: str = self.info.file_format.value
        self._is_own, self._split_infos = bool(self.info.config_name), self.info.splits

    def __getstate__(self) -> dict[str, object]:
        """Without the builder, which would open whatever build is there when it is unpickled."""
        return {key: value for key, value in vars(self).items() if key not in ("builder", "info")}

    @property
    def directory(self) -> Directory | None:
        """None for a catalog entry, which is shared, and must not fill up with a reader's files."""
        return Directory(self.folder.parent, self.folder.name) if self._is_own else None

    @property
    def keypoint_names(self) -> list[str]:
        """One for each stored point. Those without a name go by their number."""
        count = self.features["objects"]["keypoints"].shape[0] if self.task.has_sides else 0
        given = self.manifest.keypoint_names
        return [*given, *map(str, range(len(given), count))][:count]

    @property
    def labelled_splits(self) -> list[str]:
        parts = self.manifest.splits.items()
        return [s for s, p in parts if not self.task.may_be_unlabelled or p.unlabelled < p.examples]

    def outcomes(self) -> FileOutcomes:
        return read_outcomes(self.folder)

    def count(self, split: Split) -> int:
        return self._split_infos[split].num_examples

    def checked_split(self, split: Split) -> Split:
        """A split or slice that TFDS accepts; `valid` and `val` mean `validation`."""
        if isinstance(split, str):
            split = re.sub(r"(?<![\w\[:%])[A-Za-z]\w*", self._respelled, split)
        try:
            self._split_infos[split].file_instructions  # noqa: B018 - raises for a bad slice
        except (KeyError, ValueError, AssertionError, TypeError, AttributeError):
            raise DatasetError(
                f"{self.name} has no split {split!r}. It has {', '.join(self.splits)}. Use one of "
                "them or a slice such as 'train[:80%]', or build the dataset with the splits= that "
                "you need."
            ) from None
        return split

    def _respelled(self, word: re.Match[str]) -> str:
        return word[0] if word[0] in self.splits else standard_split(word[0])

    def statistics(self, split: Split) -> list[SplitStatistics]:
        """Of each whole split that a slice or union draws on."""
        words = set(re.findall(r"\w+", str(split)))
        splits = self.manifest.splits
        return [splits[name] for name in splits if name in words] or list(splits.values())

    @functools.cached_property
    def checksums(self) -> Mapping[str, str]:
        """By file name. Builds of format 1 have none."""
        return self.manifest.checksums or integrity.published_checksums(self.folder)

    def instructions(self, split: Split) -> list[tfds_private.FileInstruction]:
        parts = list(self._split_infos[split].file_instructions)
        for part in parts:
            self.require_present(part.filename)
        return parts

    @property
    def first_shard(self) -> tfds_private.FileInstruction:
        """It need not be present."""
        return self._split_infos[self.splits[0]].file_instructions[0]

    def stretches(self, split: Split) -> list[tuple[str, slice]]:
        """The parts of whole splits that a slice or union reads, in order."""
        starts = {
            os.fspath(path): (name, start)
            for name, whole in self._split_infos.items()
            for path, start in zip(
                whole.filepaths, itertools.accumulate([0, *whole.shard_lengths]), strict=False
            )
        }
        found = []
        for part in self._split_infos[split].file_instructions:
            name, start = starts[os.fspath(part.filename)]
            found.append((name, slice(start + part.skip, start + part.skip + part.take)))
        return found

    def require_present(self, shard: str) -> None:
        if not epath.Path(shard).exists():
            raise DatasetError(
                f"{shard} is gone: {self.name} was rebuilt or removed after it was opened. Call "
                "prepare() again."
            )

    def require_intact(self, shard: str) -> None:
        """Parquet has no checksums of its own, and the others' errors give no remedy."""
        self.require_present(shard)
        path = epath.Path(shard)
        if damage := integrity.damage_to(path, self.checksums.get(path.name)):
            raise self.damaged(f"{shard} {damage}")

    def damaged(self, problem: str) -> DatasetError:
        rebuild = "Build it again from its source, with overwrite=True."
        fetch = "Copy the catalog entry again. If it is a download, run `tfds-catsdogs download`."
        remedy = fetch if self.manifest.published else rebuild
        return DatasetError(f"{problem}. {remedy}")

    def serialized(self, split: Split) -> Iterator[bytes]:
        """The stored records, in order."""
        for part in self.instructions(split):
            yield from self.serialized_part(part)

    def serialized_part(self, part: tfds_private.FileInstruction) -> Iterator[bytes]:
        if self.file_format != "tfrecord":
            self.require_intact(part.filename)
        try:
            yield from shards.READERS[self.file_format](part.filename, part.skip, part.take)
        except shards.ERRORS as error:
            self.require_present(part.filename)
            raise self.damaged(f"{part.filename} cannot be read ({error})") from error

    def problems(self) -> list[str]:
        """Every damaged file. Without checksums, only what reading the shards shows."""
        if self.checksums:
            return integrity.problems_in(self.folder, self.checksums)
        try:
            for split in self.splits:
                collections.deque(self.serialized(split), maxlen=0)
        except DatasetError as error:
            return [str(error)]
        return []

    def examples(self, split: Split) -> Iterator["StoredExample"]:
        return (StoredExample(self, data) for data in self.serialized(split))


class StoredExample:
    def __init__(self, dataset: StoredDataset, data: bytes) -> None:
        self._dataset = dataset
        self._record = dataset.parse(data)
        self.name: str = self._record["image/filename"].decode()
        self.data: bytes = self._record["image"]

    @functools.cached_property
    def targets(self) -> Targets:
        return self._dataset.task.decode(self._record, len(self._dataset.class_names), masks.decode)

    def content(self) -> bytes | np.ndarray:
        """The encoded image, or raw pixels."""
        if self._dataset.is_raw:
            return np.frombuffer(self.data, np.uint8).reshape(self._dataset.shape)
        return self.data

    def image(self, at_least: Size | None = None) -> Image.Image:
        return decode(self.content(), TRUSTED, at_least=at_least)

    def size(self) -> Size:
        if self._dataset.manifest.common_size:
            return self._dataset.manifest.common_size
        with images.opened(self.data, TRUSTED) as image:
            return image.height, image.width
