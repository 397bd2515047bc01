"""A prepared dataset, as everything to the right of the shards sees it. Needs no TensorFlow."""

import io
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from tfds_catsdogs.core import images, tfrecord
from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.limits import Limits
from tfds_catsdogs.core.names import standard_split
from tfds_catsdogs.core.samples import Size, Task
from tfds_catsdogs.core.store import LEDGER_FILE, MANIFEST_KEY, read_json, read_manifest
from tfds_catsdogs.core.tfds_private import Example

_TRUSTED = Limits(max_pixels=float("inf"))


class Stored:
    def __init__(self, builder: tfds.core.DatasetBuilder) -> None:
        self.builder = builder
        self.info = builder.info
        self.folder = builder.data_path
        self.name = self.info.full_name.rpartition("/")[0]
        manifest = read_manifest(self.folder) and (self.info.metadata or {}).get(MANIFEST_KEY)
        if not manifest:
            raise DatasetError(
                f"{self.name} was not built by tfds-catsdogs, or is gone. Give a source path, or "
                "what prepare() returned."
            )
        self.manifest: dict[str, Any] = manifest
        self.task = Task(manifest["task"])
        self.class_names: list[str] = list(manifest["class_names"])
        self.splits: list[str] = list(manifest["splits"])
        self.is_raw = not isinstance(self.info.features["image"], tfds.features.Image)
        self.shape = tuple(self.info.features["image"].shape)
        common = manifest["common_size"]
        self.common_size: Size | None = (common[0], common[1]) if common else None

    def files(self) -> dict[str, Any]:
        """What became of the source's files."""
        files = read_json(self.folder / LEDGER_FILE)
        if files is None:
            raise DatasetError(f"{self.folder / LEDGER_FILE} is missing or damaged. Build again.")
        return files

    def checked_split(self, split: Any) -> Any:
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

    def statistics(self, split: Any) -> list[dict[str, Any]]:
        """Of each whole split that a slice or union draws on."""
        words = set(re.findall(r"\w+", str(split)))
        splits = self.manifest["splits"]
        return [splits[name] for name in splits if name in words] or list(splits.values())

    def instructions(self, split: Any) -> list[Any]:
        parts = list(self.info.splits[split].file_instructions)
        for part in parts:
            if not tfds.core.Path(part.filename).exists():
                raise DatasetError(
                    f"{part.filename} is gone: {self.name} was rebuilt or removed after it was "
                    "opened. Call prepare() again."
                )
        return parts

    def serialized(self, split: Any) -> Iterator[bytes]:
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
                records = tfrecord.read_records(stream, path.stat().length)
                for record in itertools.islice(records, part.skip, part.skip + part.take):
                    if record.damage:
                        raise DatasetError(
                            f"{os.fspath(path)}, record {record.number}: {record.damage}. "
                            "Build it again with overwrite=True, or copy it again."
                        )
                    yield record.data

    def examples(self, split: Any) -> Iterator["StoredExample"]:
        return (StoredExample(self, data) for data in self.serialized(split))


def _parquet_rows(path: str) -> Iterator[bytes]:
    from pyarrow import parquet

    with tfds.core.Path(path).open("rb") as file:
        for batch in parquet.ParquetFile(file).iter_batches(64):
            yield from batch.column(0).to_pylist()


class StoredExample:
    def __init__(self, dataset: Stored, data: bytes) -> None:
        self._dataset = dataset
        self._features = Example.FromString(data).features.feature
        self.name: str = self._features["image/filename"].bytes_list.value[0].decode()
        self.data: bytes = self._features["image"].bytes_list.value[0]

    def image(self, at_least: Size | None = None) -> Image.Image:
        if self._dataset.is_raw:
            pixels = np.frombuffer(self.data, np.uint8).reshape(self._dataset.shape)
            return images.decode(pixels, _TRUSTED)
        return images.decode(self.data, _TRUSTED, at_least=at_least)

    def size(self) -> Size:
        if self._dataset.common_size:
            return self._dataset.common_size
        with images.opened(self.data, _TRUSTED) as image:
            return image.height, image.width

    def labels(self) -> list[int]:
        """The class of the picture, its classes, its objects' classes, or those in its mask."""
        if self._dataset.task == Task.SEMANTIC_SEGMENTATION:
            return np.flatnonzero(np.bincount(self.masks()[0].ravel())).tolist()
        key = next((k for k in ("label", "labels", "objects/label") if k in self._features), "")
        return [label for label in self._features[key].int64_list.value if label >= 0]

    def object_values(self, key: str) -> np.ndarray | None:
        """One row for each object, of `bbox`, `keypoints` or `corners`."""
        if f"objects/{key}" not in self._features:
            return None
        shape = self._dataset.info.features["objects"][key].shape
        values = self._features[f"objects/{key}"].float_list.value
        return np.array(values, np.float32).reshape(-1, *shape)

    def masks(self) -> list[np.ndarray]:
        """The one mask of class ids, or one mask for each object."""
        keys = [k for k in ("segmentation_mask", "objects/segmentation") if k in self._features]
        encoded = [data for key in keys for data in self._features[key].bytes_list.value]
        return [np.asarray(Image.open(io.BytesIO(data))) for data in encoded]
