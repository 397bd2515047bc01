"""Every use of TFDS's private parts, with its reason. tests/test_tfds_private.py guards them."""

import contextlib
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, TypeVar

import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core import example_serializer, hashing, naming
from tensorflow_datasets.core.utils import shard_utils
from tensorflow_datasets.proto import tf_example_pb2

from tfds_catsdogs.core.messages import progress

T = TypeVar("T")

Example = tf_example_pb2.Example
"""`tf.train.Example`, without the seconds that importing TensorFlow takes."""


class LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """A user's own data is never in TFDS's bucket, so it is not asked."""

    def read_from_directory(self, dataset_info_dir: epath.PathLike) -> None:
        """A damaged build must not stop the constructor, or it could never be rebuilt."""
        with contextlib.suppress(Exception):
            super().read_from_directory(dataset_info_dir)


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

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        """Our configs are made from options; TFDS would warn about each, or refuse it."""
        return builder_config

    def _remember_for_pickling(self, **arguments: Any) -> None:
        """TFDS pickles only `data_dir`, `config` and `version`."""
        self._original_state.update(arguments)

    def _get_filename_template(self, split_name: str) -> Any:
        """The build id in shard names makes an outdated reader fail rather than mix builds."""
        template = naming.DEFAULT_FILENAME_TEMPLATE.replace(
            "{SPLIT}", f"{{SPLIT}}-{self._build_id}"
        )
        return super()._get_filename_template(split_name).replace(template=template)

    def _standard_manual_dir(self, download_dir: Any, download_config: Any) -> str | None:
        """Asks the download manager, because that is what TFDS's test harness replaces."""
        try:
            return os.fspath(self._make_download_manager(download_dir, download_config).manual_dir)
        except (AssertionError, OSError):  # It is missing or empty.
            return None

    def _write_shards(
        self, info: LocalInfo, folder: epath.Path, build_id: str, download_config: Any
    ) -> None:
        """Runs TFDS's generation into `folder`; its public entry deletes the old data first."""
        held = self._held_info, self._data_dir
        self._held_info, self._data_dir, self._build_id = info, os.fspath(folder), build_id
        try:
            self._download_and_prepare(dl_manager=None, download_config=download_config)
        finally:
            self._held_info, self._data_dir = held

    def _generate_splits(self, dl_manager: Any, download_config: Any) -> Any:
        """Streams ordered examples into their shards.

        TFDS's shuffler would hold 1 GB of them, then write all to disk twice, which made large
        builds twice as slow for each picture. Its serialiser, writer and shard sizes still apply.
        """
        splits = self._split_generators(dl_manager)
        if not all(isinstance(examples, OrderedExamples) for examples in splits.values()):
            return super()._generate_splits(dl_manager, download_config)
        sharding = download_config.get_shard_config()
        return [self._write_split(name, examples, sharding) for name, examples in splits.items()]

    def _write_split(self, name: str, split: "OrderedExamples", sharding: Any) -> Any:
        features, template = self.info.features, self._get_filename_template(name)
        serializer = example_serializer.ExampleSerializer(features.get_serialized_info())
        sizes: list[int] = []

        def records() -> Generator[tuple[str, bytes], None, None]:
            for key, example in progress(split, f"Writing {name}", split.count, "examples"):
                record = serializer.serialize_example(features.encode_example(example))
                sizes.append(len(record))
                yield key, record

        shard_count = min(
            split.count, sharding.get_number_shards(split.estimated_bytes, split.count)
        )
        ends = shard_utils.get_shard_boundaries(split.count, shard_count)
        lengths = [int(end - start) for start, end in itertools.pairwise([0, *ends])]
        with contextlib.closing(stream := records()):
            for path, length in zip(template.sharded_filepaths(shard_count), lengths, strict=True):
                self._example_writer().write(os.fspath(path), itertools.islice(stream, length))
        return tfds.core.SplitInfo(name, lengths, sum(sizes), template)


@dataclasses.dataclass
class OrderedExamples:
    """A split's examples, already in the order of `shuffled`."""

    examples: Iterator[tuple[str, dict[str, Any]]]
    count: int
    estimated_bytes: int

    def __iter__(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self.examples


def shuffled(split: str, items: Iterable[T], key: Callable[[T], str]) -> list[T]:
    """The order that TFDS's shuffler gives, so that local and Beam builds agree."""
    hasher = hashing.Hasher(split)
    return sorted(items, key=lambda item: hasher.hash_key(key(item)))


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
