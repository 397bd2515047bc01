"""Reads a stretch of one shard, in each of TFDS's file formats."""

import itertools
from collections.abc import Callable, Iterator

from etils import epath

from tfds_catsdogs.base.files import size_of
from tfds_catsdogs.source import framing

ERRORS = (OSError, ValueError, RuntimeError, IndexError)
"""What the readers raise for a shard that is damaged or gone."""


def _tfrecord(shard: str, skip: int, take: int) -> Iterator[bytes]:
    path = epath.Path(shard)
    with path.open("rb") as stream:
        records = framing.read_records(stream, size_of(path))
        for _ in range(skip + take):
            if (record := next(records, None)) is None:
                raise ValueError("it is cut short")
            if record.damage:
                raise ValueError(f"record {record.number}: {record.damage}")
            if record.number > skip:
                yield record.data


def _parquet(shard: str, skip: int, take: int) -> Iterator[bytes]:
    """TFDS's own Parquet source ignores slices, and loads whole files."""
    from pyarrow import parquet

    with epath.Path(shard).open("rb") as file:
        batches = parquet.ParquetFile(file).iter_batches(64)
        rows = (row for batch in batches for row in batch.column(0).to_pylist())
        yield from itertools.islice(rows, skip, skip + take)


def _array_record(shard: str, skip: int, take: int) -> Iterator[bytes]:
    from array_record.python.array_record_data_source import ArrayRecordDataSource

    with ArrayRecordDataSource(shard) as records:
        for number in range(skip, skip + take):
            yield records[number]


READERS: dict[str, Callable[[str, int, int], Iterator[bytes]]] = {
    "tfrecord": _tfrecord,
    "parquet": _parquet,
    "array_record": _array_record,
}
