"""The row source that decodes: from a split's records, or from images to predict on."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from tfds_catsdogs.base.messages import progress
from tfds_catsdogs.base.tfds_private import Record
from tfds_catsdogs.imaging import opencv
from tfds_catsdogs.loading import decoding, objects
from tfds_catsdogs.loading.batch import Batch, blank
from tfds_catsdogs.loading.classes import Classes
from tfds_catsdogs.loading.reading import Readable, Reading
from tfds_catsdogs.loading.unlabelled_source import UnlabelledSource
from tfds_catsdogs.model.samples import Size
from tfds_catsdogs.model.tasks.task import ONE_LABEL
from tfds_catsdogs.store.dataset import Split, StoredDataset
from tfds_catsdogs.store.records import SequentialRecords, records_of


class RowSource(Protocol):
    def read(self, rows: np.ndarray) -> Batch: ...


@dataclasses.dataclass(frozen=True, eq=False)
class _Undecoded:
    """A whole batch at the stored resolution may not fit in memory, so each waits for its turn."""

    shape: tuple[int, ...]
    decode: Callable[[], np.ndarray]

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        return self.decode()


class DecodedRows:
    """Gives images of `size`; without one, at the stored resolution."""

    def __init__(self, stored: Readable, split: Split, reading: Reading, size: Size | None) -> None:
        self.stored, self.split, self.reading, self.size = stored, split, reading, size
        self.count = stored.count(split)
        self._records = records_of(stored, split) if isinstance(stored, StoredDataset) else None
        self._resize = reading.resize(size) if size else None
        self._ids = reading.classes.table()
        self._survey: np.ndarray | None = None

    @property
    def sequential(self) -> SequentialRecords | None:
        return self._records if isinstance(self._records, SequentialRecords) else None

    def identity(self) -> tuple[object, ...]:
        """All that the decoded rows depend on, beside the records."""
        reading = self.reading
        mode = "int" if reading.label_mode in ONE_LABEL else reading.label_mode
        return self._resize, reading.channels, reading.fast_decode, mode, reading.classes

    def sizes(self) -> np.ndarray:
        """The height and width at which each row is stored."""
        if isinstance(self.stored, UnlabelledSource):
            return np.array(self.stored.sizes)
        if common := self.stored.common_size:
            return np.broadcast_to(common, (self.count, 2))
        return self._surveyed()[:, :2]

    def object_counts(self) -> np.ndarray:
        return self._surveyed()[:, 2]

    def _surveyed(self) -> np.ndarray:
        """It reads every record, but decodes none."""

        def measured(row: int) -> tuple[int, int, int]:
            image, record = self._record(row)
            count = len(record["objects"]["label"]) if self.stored.task.has_objects else 0
            return *decoding.size_of(image), count

        if self._survey is None:
            rows = progress(range(self.count), "Measuring images", self.count, "images")
            self._survey = np.array(list(map(measured, rows)))
        return self._survey

    def _record(self, row: int) -> tuple[Any, Record]:
        stored = self.stored
        if isinstance(stored, UnlabelledSource):
            return stored.image(row), {"image/filename": stored.names[row].encode()}
        assert self._records
        record = stored.parse(self._records.read(row))
        return _image_in(stored, record), record

    def read(self, rows: np.ndarray) -> Batch:
        # The patches of one image share its record, and are then cut from one decoding.
        found = {row: self._record(row) for row in dict.fromkeys(rows.tolist())}
        data, records = zip(*map(found.get, rows.tolist()), strict=True)
        batch = Batch(self._images(data), names=[r["image/filename"].decode() for r in records])
        mode = self.reading.label_mode
        if mode == "mask":
            batch.masks = self._masks(records)
        elif mode == "boxes":
            batch.objects = objects.joined([self._objects(*pair) for pair in enumerate(records)])
            if self._resize:
                sizes = list(map(decoding.size_of, data))
                batch.objects = self._resize.moved(batch.objects, sizes)
            for key, column in batch.objects.items():  # As a cache keeps them.
                batch.objects[key] = column.astype("f") if column.dtype == float else column
        elif mode:
            batch.targets = np.array(list(map(self._target, records)))
        return batch

    def _images(self, data: Sequence[Any]) -> Any:
        channels = self.reading.channels
        if not self._resize:
            waiting = {
                id(one): _Undecoded(
                    (*decoding.size_of(one), channels),
                    functools.partial(decoding.decode, one, channels),
                )
                for one in data
            }
            return [waiting[id(one)] for one in data]
        images = blank((len(data), *self._resize.size, channels))
        may_scale = (
            self.reading.fast_decode and self.stored.max_pixels >= decoding.SCALED_FROM_PIXELS
        )
        scaled_for = self._resize.size if may_scale else None
        for output, one in zip(images, data, strict=True):
            self._resize.image_into(output, decoding.decode(one, channels, scaled_for))
        return images

    def _masks(self, records: Sequence[Record]) -> Any:
        decode = functools.partial(stored_mask, self.stored, classes=self.reading.classes)
        if self._resize:
            return np.stack([self._resize.class_mask(decode(record)) for record in records])
        waiting = {id(one): _Undecoded((), functools.partial(decode, one)) for one in records}
        return [waiting[id(record)] for record in records]

    def _objects(self, number: int, record: Record) -> objects.Objects:
        found = record["objects"]
        parts = {column: found[part] for column, part in self.stored.task.part_columns.items()}
        if "masks" in parts:
            decodings = (functools.partial(decoding.decode_mask, png) for png in parts["masks"])
            parts["masks"] = objects.boxed(_Undecoded((), decode) for decode in decodings)
        return objects.made(
            number, self._ids[found["label"]], found["bbox"][:, [1, 0, 3, 2]], **parts
        )

    def _target(self, record: Record) -> Any:
        classes, task = self.reading.classes, self.stored.task
        if not task.has_classes:
            return record[task.key][list(classes.target_order)]
        labels = task.decode(record, len(classes.ids), decoding.decode_mask).labels
        if self.reading.label_mode != "multi_hot":
            return self._ids[labels[0] if labels else -1]
        marks = np.zeros(len(classes.names), np.float32)
        marks[self._ids[labels]] = 1
        return marks


def _image_in(stored: StoredDataset, record: Record) -> Any:
    if stored.is_raw:
        return np.frombuffer(record["image"], np.uint8).reshape(stored.shape)
    return record["image"]


def stored_mask(stored: Any, record: Record, classes: Classes) -> np.ndarray:
    """The class mask at the stored resolution, in the output's ids."""
    target, table = record[stored.task.key], classes.mask_table()
    if stored.task.labels_pixels:
        return opencv.load().LUT(decoding.decode_mask(target), table)
    ids = np.full(decoding.size_of(_image_in(stored, record)), classes.uncovered, np.uint8)
    for png, label in zip(target["segmentation"], target["label"], strict=True):
        ids[decoding.decode_mask(png) > 0] = table[label]  # Later objects lie on top.
    return ids
