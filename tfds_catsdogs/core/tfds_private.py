"""Every use of TFDS's private parts, with its reason. tests/test_tfds_private.py guards them."""

import contextlib
import functools
import os
from typing import Any

import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core import naming, shuffle
from tensorflow_datasets.proto import tf_example_pb2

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
            _allow_shuffle_buckets()
            self._download_and_prepare(dl_manager=None, download_config=download_config)
        finally:
            self._held_info, self._data_dir = held


def _allow_shuffle_buckets() -> None:
    """The shuffler's 1,000 bucket files pass the usual soft limit of 1,024 open files."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = shuffle.BUCKETS_NUMBER + 1024
        if 0 <= soft < wanted:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard)
            )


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
