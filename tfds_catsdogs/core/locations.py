"""Where datasets are stored, and where the source is when the user names none."""

import os
from typing import Any

import tensorflow_datasets as tfds

from tfds_catsdogs.core import freshness, summary
from tfds_catsdogs.core.errors import DatasetError
from tfds_catsdogs.core.files import scheme
from tfds_catsdogs.core.listing import Listing, Source, list_source
from tfds_catsdogs.core.options import DEFAULT_CONFIG
from tfds_catsdogs.core.store import Store, stores_in

_OWN_FOLDERS = ("catsdogs_local", "roboflow_local", "tfrecord_local", "downloads")


def data_root(data_dir: Any) -> str:
    """The data directory, refused at once if TFDS's writer could not write there."""
    root = os.fspath(data_dir or tfds.core.constants.get_default_data_dir())
    if scheme(root) not in (None, "gs"):
        raise DatasetError(
            f"data_dir={root!r} cannot be used: TensorFlow's writer supports only local paths "
            "and gs://. Build into a local or mounted folder, then copy it there."
        )
    return root if scheme(root) else os.path.abspath(os.path.expanduser(root))


def list_without_output(source: Source, root: str) -> Listing:
    """A data directory inside the source must not count as part of it."""
    return list_source(source, exclude=[root, *(os.path.join(root, name) for name in _OWN_FOLDERS)])


def last_manual_source(store: Store) -> Source | None:
    """What `manual_dir` last gave this config or, for other options, the default one."""
    declared = Store(store.folder.parent / DEFAULT_CONFIG)
    for place in (store, declared) if store.folder.name.startswith(DEFAULT_CONFIG) else (store,):
        if (origin := place.origin()) and not origin["is_sample"]:
            return freshness.source_in(origin)
    return None


def sample_or_refusal(name: str, root: str, sample: str | None) -> str:
    """Someone who has built their own data must never get the sample by forgetting `source`."""
    builds = [store for store in stores_in(root) if store.holds_users_data()]
    if sample and not builds:
        return sample
    calls = "".join(f"\n  {summary.load_call(store)}" for store in builds)
    raise DatasetError(
        f"{name} needs a source: pass builder_kwargs={{'source': ...}}, or manual_dir."
        + (f" These are already built in {root}:{calls}" if builds else "")
    )
