"""Every use of TFDS's private parts, with its reason. Tests guard each assumption."""

import contextlib
import copy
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
    dataset_metadata,
    example_parser,
    example_serializer,
    naming,
    shuffle,
    writer,
)
from tensorflow_datasets.core.utils import shard_utils, tqdm_utils
from tensorflow_datasets.proto import tf_example_pb2, tf_feature_pb2

from tfds_catsdogs.base.messages import progress, shows_progress

T = TypeVar("T")
Record = Mapping[str, Any]
"""A stored example as TFDS parses it: arrays, with images still encoded."""
KeyedExample = tuple[int, Mapping[str, object]]

Example = tf_example_pb2.Example
"""`tf.train.Example`, without the seconds that importing TensorFlow takes."""

Feature: TypeAlias = tf_feature_pb2.Feature
ExampleWriter: TypeAlias = writer.ExampleWriter
DatasetMetadata: TypeAlias = dataset_metadata.DatasetMetadata
FileInstruction = shard_utils.FileInstruction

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
    def _writing_into(self, folder: epath.Path, build_id: str) -> Iterator[None]:
        """Points TFDS's generation at `folder`; its public entry deletes the old data first.

        Meanwhile `info` is made anew by `_info`.
        """
        held = self._held_info, self._data_dir
        self._held_info, self._data_dir, self._build_id = None, os.fspath(folder), build_id
        try:
            with _bars_follow_our_switch():
                yield
        finally:
            self._held_info, self._data_dir = held

    def _generate_in_key_order(
        self, config: tfds.download.DownloadConfig
    ) -> list[tfds.core.SplitInfo]:
        """Has TFDS serialise, sort, shard and write what `_split_generators` gives.

        The keys are `ordering_keys`. The stored info must not call the dataset ordered, or TFDS
        would refuse to read it with `shuffle_files=True`.
        """
        config = copy.copy(config)
        config.nondeterministic_order = False
        self.info.as_proto.disable_shuffling = True
        try:
            return list(self._generate_splits(dl_manager=None, download_config=config))
        finally:
            self.info.as_proto.ClearField("disable_shuffling")

    def _stream_split(
        self, name: str, records: Iterable[bytes], count: int, shard_count: int
    ) -> tfds.core.SplitInfo:
        """Writes serialised records as they come, with TFDS's boundaries and file writer."""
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


def ordering_keys(count: int) -> range:
    """Rising keys. TFDS sorts a large split in buckets of 128-bit keys, which these fill evenly."""
    step = (1 << shuffle.HKEY_SIZE) // count
    return range(0, step * count, step)


def serialized(
    features: tfds.features.FeaturesDict, examples: Iterable[KeyedExample]
) -> Iterator[tuple[int, bytes]]:
    """The records that TFDS would write, with their keys."""
    serializer = example_serializer.ExampleSerializer(features.get_serialized_info())
    for key, example in examples:
        yield key, serializer.serialize_example(features.encode_example(example))


def array_parser(features: tfds.features.FeaturesDict) -> Callable[[bytes], Record]:
    """Parses a record without decoding its images; `deserialize_example_np` cannot skip that."""
    specs = features.get_serialized_info()
    if all(
        isinstance(spec, tfds.features.TensorInfo) and not spec.shape for spec in specs.values()
    ):
        return _scalars_in  # A classification set's, for which TFDS's parser would bound loading.
    return example_parser.ExampleParserNp(specs).parse_example


def _scalars_in(record: bytes) -> Record:
    found = Example.FromString(record).features.feature
    return {key: getattr(one, one.WhichOneof("kind")).value[0] for key, one in found.items()}


@functools.cache
def is_tfds_dataset(name: str) -> bool:
    """Whether stock TFDS has code under this name, which `tfds.load` would prefer to files."""
    return name in tfds.list_builders(with_community_datasets=False)


def add_namespace(
    namespace: str, listed_folder: str, opener: Callable[..., tfds.core.DatasetBuilder]
) -> None:
    """TFDS has no public call that makes `namespace:name` resolve to a dataset.

    Args:
      listed_folder: `tfds.list_builders` shows the datasets in it.
      opener: It is given the name, and the keywords of `tfds.builder`.
    """
    from tensorflow_datasets.core.community import config, register_path, registry

    class Register(register_path.DataDirRegister):
        is_a_catalog = True

        def builder(self, name: naming.DatasetName, **options: Any) -> tfds.core.DatasetBuilder:
            return opener(name.name, **options)

    register = registry.community_register()
    settings = config.NamespaceConfig(paths=[epath.Path(listed_folder)])
    ours = Register({namespace: settings})
    if register.has_namespace(namespace):
        register.registers_per_namespace[namespace] = [ours]
    else:
        register.add_namespace(namespace, settings, [ours])


def is_catalog_namespace(namespace: str) -> bool:
    """Whether `add_namespace` made it. TFDS's own namespaces refuse a `data_dir`."""
    from tensorflow_datasets.core.community import registry

    registers = registry.community_register().registers_per_namespace.get(namespace, ())
    return any(hasattr(register, "is_a_catalog") for register in registers)
