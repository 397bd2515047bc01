"""Nothing is stale, lost, overwritten or damaged without a word."""

import errno
import shutil

import fsspec
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests.helpers import ROOT, edit, labels, manifest, snapshot, write
from tfds_catsdogs import (
    DatasetError,
    keras_dataset,
    numpy_batches,
    prepare,
    publish,
    report,
    to_numpy,
)
from tfds_catsdogs.base import files
from tfds_catsdogs.build import pipeline
from tfds_catsdogs.source import listing

pytestmark = pytest.mark.slow

FORMATS = ["tfrecord", "parquet", "array_record"]


@pytest.fixture
def during_the_build(monkeypatch):
    """Runs an action once, after the source has been read."""

    def schedule(action):
        plan = pipeline._split

        def act_then_plan(*arguments):
            monkeypatch.setattr(pipeline, "_split", plan)
            action()
            return plan(*arguments)

        monkeypatch.setattr(pipeline, "_split", act_then_plan)

    return schedule


def test_a_label_file_edited_during_a_build_is_not_served_stale(make_source, during_the_build):
    source = make_source(
        {"1.jpg": None, "2.jpg": None, "l.csv": "file,label\n1.jpg,cat\n2.jpg,dog"}
    )
    during_the_build(lambda: edit(source / "l.csv", "1.jpg,cat", "1.jpg,cow"))
    assert labels(prepare(source))["1.jpg"][1] == "cat"
    assert labels(prepare(source))["1.jpg"][1] == "cow"


def test_an_archive_edited_during_a_build_is_not_served_stale(
    make_source, during_the_build, tmp_path
):
    folder = make_source(
        {"1.jpg": None, "2.jpg": None, "l.csv": "file,label\n1.jpg,cat\n2.jpg,dog"}
    )
    archive = tmp_path / "s.tar"
    shutil.make_archive(tmp_path / "s", "tar", folder)
    during_the_build(lambda: archive.write_bytes(archive.read_bytes().replace(b"g,cat", b"g,cow")))
    assert labels(prepare(archive))["1.jpg"][1] == "cat"
    assert labels(prepare(archive))["1.jpg"][1] == "cow"


@pytest.fixture
def remote(pets, monkeypatch):
    """`pets` as hf://, on a file system in memory."""
    memory = fsspec.filesystem("memory", global_store=False, skip_instance_cache=True)
    memory.store, memory.pseudo_dirs = {}, [""]
    memory.pipe({f"/pets/{name}": data for name, data in snapshot(pets).items()})

    class Remote:
        marks = {}
        failure = None

        def invalidate_cache(self):
            pass

        def isdir(self, path):
            return True

        def find(self, path, detail):
            return {
                key[1:]: {"type": "file", "size": file.size, **self.marks}
                for key, file in memory.store.items()
            }

        def cat_file(self, path, start, end):
            data = memory.cat_file(path.replace("hf:/", ""), start, end)
            return self.failure(data) if self.failure and path.endswith("cat/3.jpg") else data

    store = Remote()
    for module in (files, listing):
        monkeypatch.setattr(module, "remote_filesystem", lambda location: store)
    return store


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    "failure",
    [
        raising(ConnectionResetError("reset")),
        raising(TimeoutError()),
        raising(PermissionError(errno.EACCES, "token expired")),
        raising(RuntimeError("503")),
        raising(Exception("a client's own")),
        lambda data: data[:100],
    ],
)
def test_a_passing_remote_error_fails_the_build(remote, failure):
    remote.failure = failure
    with pytest.raises(DatasetError, match=r"cat/3\.jpg could not be read.*run it again"):
        prepare("hf://pets")
    remote.failure = None
    assert len(labels(prepare("hf://pets"))) == 20


@pytest.mark.parametrize("mark", ["xet_hash", "mtime", "blob_id", "ETag"])
def test_a_remote_edit_of_the_same_size_rebuilds(remote, mark):
    remote.marks = {mark: "1"}
    first = manifest(prepare("hf://pets"))["build_id"]
    assert manifest(prepare("hf://pets"))["build_id"] == first
    remote.marks = {mark: "2"}
    assert manifest(prepare("hf://pets"))["build_id"] != first


def test_a_network_drives_hiccup_fails_the_build(pets, monkeypatch):
    monkeypatch.setattr(files, "open", raising(OSError(errno.ESTALE, "Stale file handle")), False)
    with pytest.raises(DatasetError, match="could not be read: Stale file handle"):
        prepare(pets)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_rebuild_keeps_a_users_files(pets, damaged):
    folder = prepare(pets).data_path
    theirs = {"notes.txt": b"mine", "plots/loss.png": b"mine too", "my.labels.txt": b"and this"}
    write(folder, {**theirs, **({"metadata.json": b"{"} if damaged else {})})
    write(pets, ["cat/new.jpg"])
    ours = {*manifest(prepare(pets))["files"], "metadata.json", "dataset_info.json"}
    assert {name: data for name, data in snapshot(folder).items() if name not in ours} == theirs


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 20 + 130] ^= 1
    path.write_bytes(data)
    return path.name


def damage(builder):
    return flip_a_byte(builder.info.splits["train"].filepaths[-1])


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_flipped_byte_names_its_shard_and_the_remedy(
    pets, file_format, command, tmp_path, capsys
):
    builder = prepare(pets, file_format=file_format)
    assert command("verify") == command("verify", pets) == command("verify", builder.data_dir) == 0
    message = f"{damage(builder)}.*overwrite=True"
    reads = [to_numpy, report, lambda built: list(numpy_batches(built))]
    reads.append(lambda built: publish(built, "pets", tmp_path / "catalog"))
    for read in reads:
        with pytest.raises(DatasetError, match=message):
            read(builder)
    with pytest.raises((tf.errors.OpError, DatasetError), match=message):
        list(keras_dataset(builder, cache=False))
    with pytest.raises((tf.errors.OpError, DatasetError), match=message):
        list(keras_dataset(builder))
    assert not (tmp_path / "catalog/pets").exists()
    assert command("verify", tmp_path / "data") == 1
    assert message.partition(".*")[0] in capsys.readouterr().out
    assert len(to_numpy(pets, file_format=file_format, overwrite=True)[0]) == 16


def test_damaged_parquet_is_refused_through_tfds_and_in_a_catalog(pets, tmp_path):
    builder = prepare(pets, file_format="parquet")
    entry = publish(builder, "pets", tmp_path / "catalog")
    with pytest.raises(DatasetError, match=damage(builder)):
        tfds.load("catsdogs_local", builder_kwargs={"source": pets, "file_format": "parquet"})
    with pytest.raises(DatasetError, match=f"{flip_a_byte(next(entry.glob('*train*')))}.*Copy"):
        to_numpy(entry)


def test_a_build_without_checksums_is_read_through(command, tmp_path, capsys):
    data = shutil.copytree(ROOT / "tests/released/format-1/data", tmp_path / "old")
    assert command("verify", data) == 0
    name = flip_a_byte(next(data.glob("catsdogs_local/*/1.0.0/*train*")))
    assert command("verify", data) == 1
    assert name in capsys.readouterr().out
    with pytest.raises(DatasetError, match=f"{name}.*overwrite=True"):
        to_numpy(next(data.glob("catsdogs_local/*/1.0.0")), image_size=(4, 4))


def test_a_changed_class_name_on_disk_is_not_served(pets):
    edit(prepare(pets).data_path / "label.labels.txt", "cat", "bat")
    assert prepare(pets).info.features["label"].names == ["cat", "dog"]


def test_a_damaged_disk_cache_is_made_again(pets, data_dir, capsys):
    def pixels():
        return next(keras_dataset(pets, "test", cache="disk").as_numpy_iterator())[0]

    truth = pixels()
    name = flip_a_byte(next(data_dir.rglob("*.pixels")))
    assert (pixels() == truth).all()
    assert f"{name} is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_rebuild_during_a_streamed_read_is_survived_or_named(pets, file_format):
    builder = prepare(pets, file_format=file_format, num_shards=2)
    streamed, batches = keras_dataset(builder, cache=False), numpy_batches(builder)
    truth = to_numpy(builder)[0]
    prepare(pets, file_format=file_format, overwrite=True)
    if file_format == "tfrecord":  # These shards are held open.
        assert (next(batches)[0] == truth).all() and len(list(streamed)) == 1
        return
    with pytest.raises(tf.errors.OpError, match=r"is gone.*rebuilt.*prepare\(\) again"):
        list(streamed)
    with pytest.raises(DatasetError, match=r"is gone.*rebuilt"):
        list(batches)


def test_a_user_without_a_name(python, pets, tmp_path):
    """As under `docker --user`. epath asks for names only until TensorFlow is loaded."""
    code = """import grp, pwd, sys
from tfds_catsdogs.cli.main import main
def unknown(number):
    raise KeyError(number)
grp.getgrgid = pwd.getpwuid = unknown
for more in (["build"], ["report"], ["publish", "--name", "pets", "--catalog", sys.argv[2]]):
    assert main([more[0], sys.argv[1], "--file-format", "parquet", *more[1:]]) == 0
assert main(["verify"]) == main(["list"]) == main(["clean", "--all"]) == 0"""
    assert "pets 1.0.0 is now published" in python(code, pets, tmp_path / "catalog").stderr
