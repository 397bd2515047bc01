"""Killed, crowded and starved builds, with real processes."""

import os
import signal
import subprocess
import sys

import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests.helpers import manifest, snapshot, write_classes
from tfds_catsdogs import DatasetError, keras_dataset, prepare
from tfds_catsdogs.build import pipeline
from tfds_catsdogs.model import migration

pytestmark = pytest.mark.slow

# Signals itself at the n-th change that it makes to the data directory.
DYING = """
import os, sys
from tensorflow_datasets.scripts.cli import main
import tfds_catsdogs.store.staging
source, data_dir, signal, atomic = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4] == "True"
if not atomic:
    tfds_catsdogs.store.staging._exchange = lambda *paths: False
for line in sys.stdin:
    if not (child := os.fork()):
        left = [int(line)]
        def hook(event, arguments):
            writes = event == "open" and isinstance(arguments[1], str) and "w" in arguments[1]
            changes = writes or event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir")
            if changes and data_dir in str(arguments[0]):
                left[0] -= 1
                if not left[0]:
                    os.kill(os.getpid(), signal)
        sys.addaudithook(hook)
        os.dup2(2, 1)
        sys.argv = ["tfds", "build", "catsdogs_local", "--imports", "tfds_catsdogs", "--overwrite",
                    "--manual_dir", source, "--data_dir", data_dir, "--file_format", "parquet"]
        try:
            main.launch_cli()
        except BaseException:
            pass
        os._exit(int(left[0] <= 0))
    print(os.waitpid(child, 0)[1], flush=True)
"""


def manual_build(source):
    builder = tfds.builder("catsdogs_local", file_format="parquet")
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=source))
    return builder


@pytest.mark.parametrize(
    ("stop", "atomic"), [(signal.SIGKILL, True), (signal.SIGKILL, False), (signal.SIGINT, True)]
)
def test_a_build_stopped_at_any_moment_leaves_a_whole_one(pets, data_dir, stop, atomic):
    folder = manual_build(pets).data_path
    arguments = [sys.executable, "-c", DYING, pets, data_dir, str(int(stop)), str(atomic)]
    with subprocess.Popen(
        arguments,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as killer:
        for moment in range(1, 60):
            before = manifest(manual_build(pets))["build_id"]
            print(moment, file=killer.stdin, flush=True)
            was_stopped = int(killer.stdout.readline())
            if atomic:
                assert len(list(tfds.builder_from_directory(folder).as_data_source("train"))) == 16
            pets.rename(away := pets.with_name("away"))  # So that nothing can be rebuilt.
            reopened = manual_build(pets)
            away.rename(pets)
            assert len(list(reopened.as_data_source("train"))) == 16
            assert len(os.listdir(folder.parent)) == 2
            if not was_stopped:
                break
    assert moment > 10
    assert manifest(reopened)["build_id"] != before


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record", "parquet"])
def test_running_out_of_disk(python, pets, tmp_path, file_format):
    builder = prepare(pets, file_format=file_format)
    before = snapshot(builder.data_path.parent)
    code = """import resource, sys, tensorflow
from tfds_catsdogs.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
source = [sys.argv[1], "--file-format", sys.argv[2]]
print(main(["build", *source, "--overwrite"]))
print(main(["export", *source, "--format", "tfrecord", "-o", sys.argv[3]]))"""
    done = python(code, pets, file_format, tmp_path / "out" / "flat")
    assert done.stdout.split() == ["2", "2"]
    assert done.stderr.count("could not be written") == done.stderr.count("Free some space") == 2
    assert snapshot(builder.data_path.parent) == before
    assert not os.listdir(tmp_path / "out")


def test_a_picture_edited_between_the_check_and_the_write_is_never_stored(pets, monkeypatch):
    plan = pipeline._split

    def plan_then_damage(*arguments):
        (pets / "cat/3.jpg").write_bytes((pets / "cat/3.jpg").read_bytes()[::-1])
        return plan(*arguments)

    monkeypatch.setattr(pipeline, "_split", plan_then_damage)
    with pytest.raises(DatasetError, match=r"cat/3\.jpg: it changed after it was checked"):
        prepare(pets)


def test_two_builds_at_once_both_succeed(tmp_path):
    source = write_classes(tmp_path / "s", {"a": 300, "b": 300})
    code = """import sys, tfds_catsdogs
print(flush=True), input()
builder = tfds_catsdogs.prepare(sys.argv[1], file_format="array_record")
build_id = builder.info.metadata["tfds_catsdogs"]["build_id"]
print(len(list(builder.as_data_source("train"))), build_id)"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    builds = [subprocess.Popen([sys.executable, "-c", code, source], **pipes) for _ in range(2)]
    for build in builds:
        build.stdout.readline()
    for build in builds:
        print(file=build.stdin, flush=True)
    first, second = (build.communicate()[0] for build in builds)
    assert first == second
    assert first.startswith("480 ")


def test_objects_from_before_a_rebuild_never_see_the_new_data(pets):
    old = prepare(pets)
    streamed, cached = old.as_dataset("train"), keras_dataset(old, "train", cache="disk")
    write_classes(pets, {"ant": 10})
    prepare(pets)
    assert sorted(int(label) for _, batch in cached for label in batch) == [0] * 8 + [1] * 8
    with pytest.raises(tf.errors.NotFoundError):
        list(streamed)
    with pytest.raises(DatasetError, match="rebuilt"):
        keras_dataset(old, "train")
    assert old.info.features["label"].names == ["cat", "dog"]


def test_read_only_source_and_data_directory(python, pets, data_dir, tmp_path):
    prepare(pets)
    paths = [path for root in (pets, data_dir) for path in (root, *root.rglob("*"))]
    for path in paths:
        path.chmod(0o555)
    # Root ignores permissions until it gives up that capability.
    code = """import ctypes, os, sys
if os.geteuid() == 0:
    header = (ctypes.c_uint32 * 2)(0x20080522, 0)
    sets = (ctypes.c_uint32 * 6)(4, 4, 0, 0, 0, 0)
    assert ctypes.CDLL(None).capset(header, sets) == 0
import tfds_catsdogs
print(sum(len(y) for _, y in tfds_catsdogs.keras_dataset(sys.argv[1], cache="disk")))
try:
    tfds_catsdogs.prepare(sys.argv[1], seed=1)
except tfds_catsdogs.DatasetError as error:
    print(error)"""
    try:
        count, refusal = python(code, pets).stdout.splitlines()
    finally:
        for path in paths:
            path.chmod(0o755)
    assert count == "16"
    assert "writable data_dir" in refusal
    assert list((tmp_path / "cache").rglob("*.pixels"))


def test_a_newer_stored_format_is_left_alone(pets, monkeypatch):
    prepare(pets)
    monkeypatch.setattr(migration, "FORMAT", 0)
    with pytest.raises(DatasetError, match="Upgrade"):
        prepare(pets)
