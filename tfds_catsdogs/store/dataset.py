"""A prepared dataset, as everything to the right of the shards sees it. Needs no TensorFlow."""

import functools
import itertools
import os
import re
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from tfds_catsdogs.base import tfds_private
from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.ledger import FileOutcomes
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.names import standard_split
from tfds_catsdogs.imaging import images, masks
from tfds_catsdogs.model.manifest import MANIFEST_KEY, Manifest, SplitStatistics
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.task import Targets
from tfds_catsdogs.source import framing
from tfds_catsdogs.store.directory import read_manifest, read_outcomes

Split: TypeAlias = str | tfds.core.splits.AbstractSplit
"""A name, a slice such as "train[:80%]", or one of TFDS's objects for them."""

_TRUSTED = Limits(max_pixels=float("inf"))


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
        self.parse = tfds_private.array_parser(self.info.features)

    def outcomes(self) -> FileOutcomes:
        return read_outcomes(self.folder)

    def count(self, split: Split) -> int:
        return self.info.splits[split].num_examples

    def checked_split(self, split: Split) -> Split:
        """A split or slice that TFDS accepts; `valid` and `val` mean `validation`."""
        if isinstance(split, str):
            split = re.sub(r"(?<![\w\[:%])[A-Za-z]\w*", self._respelled, split)
        try:
            self.info.splits[split].file_instructions  # noqa: B018 - raises for a bad slice
        except (KeyError, ValueError, AssertionError, TypeError, AttributeError):
            raise DatasetError(
                f"{self.name} has no split {split!r}. It has {', '.join(self.splits)}. Use one of "
                "them or a slice such as 'train[:80%]', or build with other splits=."
            ) from None
        return split

    def _respelled(self, word: re.Match[str]) -> str:
        return word[0] if word[0] in self.splits else standard_split(word[0])

    def statistics(self, split: Split) -> list[SplitStatistics]:
        """Of each whole split that a slice or union draws on."""
        words = set(re.findall(r"\w+", str(split)))
        splits = self.manifest.splits
        return [splits[name] for name in splits if name in words] or list(splits.values())

    def instructions(self, split: Split) -> list[tfds_private.FileInstruction]:
        parts = list(self.info.splits[split].file_instructions)
        for part in parts:
            if not tfds.core.Path(part.filename).exists():
                raise DatasetError(
                    f"{part.filename} is gone: {self.name} was rebuilt or removed after it was "
                    "opened. Call prepare() again."
                )
        return parts

    def serialized(self, split: Split) -> Iterator[bytes]:
        """The stored records, in order."""
        parts = self.instructions(split)
        if self.info.file_format == tfds.core.FileFormat.PARQUET:
            # TFDS's own Parquet source ignores slices, and loads whole files.
            for part in parts:
                yield from itertools.islice(
                    _parquet_rows(part.filename), part.skip, part.skip + part.take
                )
            return
        if self.info.file_format == tfds.core.FileFormat.ARRAY_RECORD:
            raw = tfds.decode.DeserializeMethod.RAW_BYTES
            yield from self.builder.as_data_source(split, deserialize_method=raw) if parts else ()
            return
        for part in parts:
            path = tfds.core.Path(part.filename)
            with path.open("rb") as stream:
                records = framing.read_records(stream, path.stat().length)
                for record in itertools.islice(records, part.skip, part.skip + part.take):
                    if record.damage:
                        raise DatasetError(
                            f"{os.fspath(path)}, record {record.number}: {record.damage}. "
                            "Build it again with overwrite=True, or copy it again."
                        )
                    yield record.data

    def examples(self, split: Split) -> Iterator["StoredExample"]:
        return (StoredExample(self, data) for data in self.serialized(split))


def _parquet_rows(path: str) -> Iterator[bytes]:
    from pyarrow import parquet

    with tfds.core.Path(path).open("rb") as file:
        for batch in parquet.ParquetFile(file).iter_batches(64):
            yield from batch.column(0).to_pylist()


class StoredExample:
    def __init__(self, dataset: StoredDataset, data: bytes) -> None:
        self._dataset = dataset
        self._record = dataset.parse(data)
        self.name: str = self._record["image/filename"].decode()
        self.data: bytes = self._record["image"]

    @functools.cached_property
    def targets(self) -> Targets:
        return self._dataset.task.decode(self._record, masks.decode)

    def image(self, at_least: Size | None = None) -> Image.Image:
        if self._dataset.is_raw:
            pixels = np.frombuffer(self.data, np.uint8).reshape(self._dataset.shape)
            return images.decode(pixels, _TRUSTED)
        return images.decode(self.data, _TRUSTED, at_least=at_least)

    def size(self) -> Size:
        if self._dataset.manifest.common_size:
            return self._dataset.manifest.common_size
        with images.opened(self.data, _TRUSTED) as image:
            return image.height, image.width
