"""A rebuild on a system that, like Windows, neither renames nor deletes what a reader has open."""

import os

import pytest
import tensorflow_datasets as tfds

from tests.helpers import examples, write
from tfds_catsdogs import prepare
from tfds_catsdogs.store import staging


@pytest.fixture
def held_open(monkeypatch):
    """The paths that cannot be renamed, replaced or deleted, nor can the folders above them."""
    paths = set()

    def refusing(real):
        def call(*arguments, **options):
            for given in map(os.fspath, arguments):
                if any(f"{path}/".startswith(f"{given}/") for path in paths):
                    raise PermissionError(13, "The file is being used by another process", given)
            return real(*arguments, **options)

        return call

    for name in ("rename", "replace", "remove", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    monkeypatch.setattr(staging, "_exchange", lambda *paths: False)
    return paths


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_rebuild_beside_an_open_shard(pets, held_open, monkeypatch, is_killed):
    old = prepare(pets)
    write(folder := old.data_path, {"notes/mine.txt": "kept"})
    held_open.add(shard := str(old.info.splits["train"].filepaths[0]))
    write(pets, ["dog/new.jpg"])
    if is_killed:
        with monkeypatch.context() as killed, pytest.raises(KeyboardInterrupt):
            killed.setattr(staging, "_move_contents", interrupted)
            prepare(pets)
        pets.rename(pets.with_name("gone"))
    assert len(examples(prepare(pets))) == len(examples(tfds.builder_from_directory(folder))) == 21
    assert os.path.exists(shard) and (folder / "notes/mine.txt").read_text() == "kept"
    held_open.clear()
    prepare(pets)
    assert not os.path.exists(shard) and len(os.listdir(folder.parent)) == 2


def interrupted(folder, target):
    (folder / "dataset_info.json").replace(target / "dataset_info.json")
    raise KeyboardInterrupt
