"""Every use of TFDS's private parts, with its reason. Tests guard each assumption."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import tensorflow_datasets as tfds
from etils import epath
from google.protobuf import json_format
from tensorflow_datasets.core import (
    dataset_info,
    example_parser,
    example_serializer,
    hashing,
    naming,
    shuffle,
)
from tensorflow_datasets.core.utils import shard_utils, tqdm_utils
from tensorflow_datasets.proto import tf_example_pb2, tf_feature_pb2

from tfds_catsdogs.base.messages import progress, shows_progress

T = TypeVar("T")
Record = Mapping[str, Any]
"""A stored example as TFDS parses it: arrays, with pictures still encoded."""
KeyedExample = tuple[str, Mapping[str, object]]

Example = tf_example_pb2.Example
"""`tf.train.Example`, without the seconds that importing TensorFlow takes."""

Feature: TypeAlias = tf_feature_pb2.Feature
FileInstruction = shard_utils.FileInstruction

_HASH_BITS = 128

DAMAGED_INFO = (
    dataset_info.DatasetInfoFileError, json_format.ParseError, AssertionError, OSError, KeyError,
    TypeError, ValueError,
)  # fmt: skip
"""What TFDS raises for a missing or garbled `dataset_info.json`, `features.json` or label file."""


class LocalInfo(tfds.core.DatasetInfo):
    damage: Exception | None = None
    """Why the stored info could not be read."""

    def initialize_from_bucket(self) -> None:
        """A user's own data is never in TFDS's bucket, so it is not asked."""

    def read_from_directory(self, dataset_info_dir: epath.PathLike) -> None:
        """A damaged build must not stop the constructor, or it could never be rebuilt."""
        try:
            super().read_from_directory(dataset_info_dir)
        except DAMAGED_INFO as error:
            self.damage = error


class ReplaceableBuilder(tfds.core.GeneratorBasedBuilder):
    """A builder whose features come from the data, and change when it is rebuilt."""

    _held_info: LocalInfo | None = None
    _build_id = ""
    _data_dir: str

    @property
    def info(self) -> LocalInfo:
        """TFDS caches this for good, but a rebuild may bring other classes."""
        if self._held_info is None:
            self._held_info = self._info()
        return self._held_info

    def _replace_info(self, info: LocalInfo, *, in_place: bool) -> None:
        """`in_place` serves the idiom of taking `builder.info` before preparing."""
        if in_place:
            self.info.__dict__ = info.__dict__
        else:
            self._held_info = info
        self.__dict__.pop("_example_specs", None)

    def _create_builder_config(self, builder_config: T, version: object) -> T:
        """Our configs are made from options; TFDS would warn about each, or refuse it."""
        return builder_config

    def _remember_for_pickling(self, **arguments: object) -> None:
        """TFDS pickles only `data_dir`, `config` and `version`."""
        self._original_state.update(arguments)

    def _get_filename_template(self, split_name: str) -> naming.ShardedFileTemplate:
        """The build id in shard names makes an outdated reader fail rather than mix builds."""
        template = naming.DEFAULT_FILENAME_TEMPLATE.replace(
            "{SPLIT}", f"{{SPLIT}}-{self._build_id}"
        )
        return super()._get_filename_template(split_name).replace(template=template)

    def _standard_manual_dir(
        self, download_dir: epath.PathLike | None, download_config: tfds.download.DownloadConfig
    ) -> str | None:
        """Asks the download manager, because that is what TFDS's test harness replaces."""
        try:
            return os.fspath(self._make_download_manager(download_dir, download_config).manual_dir)
        except (AssertionError, OSError):  # It is missing or empty.
            return None

    @contextlib.contextmanager
    def _writing_into(self, info: LocalInfo, folder: epath.Path, build_id: str) -> Iterator[None]:
        """Points TFDS's generation at `folder`; its public entry deletes the old data first."""
        held = self._held_info, self._data_dir
        self._held_info, self._data_dir, self._build_id = info, os.fspath(folder), build_id
        try:
            with _bars_follow_our_switch():
                yield
        finally:
            self._held_info, self._data_dir = held

    def _generate(
        self, splits: Mapping[str, object], config: tfds.download.DownloadConfig
    ) -> list[tfds.core.SplitInfo]:
        """Has TFDS shuffle, shard and write each split's iterable or Beam transform."""
        self._generators = splits
        try:
            return list(self._generate_splits(dl_manager=None, download_config=config))
        finally:
            del self._generators

    def _split_generators(self, dl_manager: object) -> dict[str, object]:
        return {split: self._generate_examples(split) for split in self._generators}

    def _generate_examples(self, split: str) -> object:
        return self._generators[split]

    def _stream_split(
        self, name: str, records: Iterable[bytes], count: int, shard_count: int
    ) -> tfds.core.SplitInfo:
        """Writes records that are already `shuffled`, with TFDS's writer.

        Past its buffer, TFDS's shuffler writes every example to disk twice, which halves the speed.
        """
        template = self._get_filename_template(name)
        sizes: list[int] = []

        def keyed() -> Generator[tuple[int, bytes], None, None]:
            for record in progress(records, f"Writing {name}", count, "examples"):
                sizes.append(len(record))
                yield len(sizes), record

        ends = shard_utils.get_shard_boundaries(count, shard_count)
        lengths = [int(end - start) for start, end in itertools.pairwise([0, *ends])]
        with contextlib.closing(stream := keyed()):
            for path, length in zip(template.sharded_filepaths(shard_count), lengths, strict=True):
                self._example_writer().write(os.fspath(path), itertools.islice(stream, length))
        return tfds.core.SplitInfo(name, lengths, sum(sizes), template)


@contextlib.contextmanager
def _bars_follow_our_switch() -> Iterator[None]:
    """TFDS can set whether it shows bars, but not tell, so there is no public way back."""
    was_active = tqdm_utils._active
    tfds.display_progress_bar(was_active and shows_progress())
    try:
        yield
    finally:
        tfds.display_progress_bar(was_active)


def shuffle_buffer_bytes() -> int:
    """The size of a split up to which TFDS shuffles in memory."""
    return shuffle.MAX_MEM_BUFFER_SIZE


def serialized(
    features: tfds.features.FeaturesDict, examples: Iterable[KeyedExample]
) -> Iterator[bytes]:
    """The records that TFDS would write."""
    serializer = example_serializer.ExampleSerializer(features.get_serialized_info())
    for _, example in examples:
        yield serializer.serialize_example(features.encode_example(example))


def array_parser(features: tfds.features.FeaturesDict) -> Callable[[bytes], Record]:
    """Parses a record without decoding its pictures; `deserialize_example_np` cannot skip that."""
    return example_parser.ExampleParserNp(features.get_serialized_info()).parse_example


def shuffled(split: str, items: Iterable[T], key: Callable[[T], str]) -> list[T]:
    """The order that TFDS's shuffler gives, so that local and Beam builds agree."""
    hasher = hashing.Hasher(split)
    return sorted(items, key=lambda item: hasher.hash_key(key(item)))


def key_in_stretch(split: str, name: str, stretch: int, count: int) -> str:
    """A key that TFDS's shuffler, local or on Beam, puts into one of `count` stretches."""
    hasher = hashing.Hasher(split)
    keys = (f"{name}\0{attempt}" for attempt in itertools.count())
    return next(key for key in keys if hasher.hash_key(key) * count >> _HASH_BITS == stretch)


@functools.cache
def is_tfds_dataset(name: str) -> bool:
    """Whether stock TFDS has code under this name, which `tfds.load` would prefer to files."""
    return name in tfds.list_builders(with_community_datasets=False)


def add_namespace(namespace: str, data_dir: str) -> None:
    """TFDS has no public call that makes `namespace:name` resolve to a directory."""
    from tensorflow_datasets.core.community import config, register_path, registry

    register = registry.community_register()
    settings = config.NamespaceConfig(paths=[epath.Path(data_dir)])
    folders = register_path.DataDirRegister({namespace: settings})
    if register.has_namespace(namespace):
        register.registers_per_namespace[namespace] = [folders]
    else:
        register.add_namespace(namespace, settings, [folders])
