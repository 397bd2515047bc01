"""Beam runners and a remote source, all on loopback."""

import contextlib
import importlib.metadata
import os
import shutil

import pytest
import tensorflow_datasets as tfds
from packaging.version import Version

from tests.helpers import (
    DUMMY,
    PROGRAMS,
    encoded,
    examples,
    listed,
    manifest,
    picture,
    plain,
    snapshot,
    write,
)
from tfds_catsdogs import DatasetError, prepare, report
from tfds_catsdogs.build import check
from tfds_catsdogs.imaging import images

pytestmark = pytest.mark.slow

PROCESSES = [
    "--runner=FnApiRunner",
    "--direct_running_mode=multi_processing",
    "--direct_num_workers=2",
]


@pytest.fixture(params=["folders", "roboflow", "records"])
def source(request, pets, tmp_path):
    if request.param == "folders":
        write(
            pets,
            {
                "cat/bad.jpg": b"",
                "dog/a.webp": encoded(picture(1), "WEBP"),
                "dog/copy.jpg": (pets / "dog/0.jpg").read_bytes(),
            },
        )
        return shutil.make_archive(tmp_path / "pets", "gztar", pets)
    return DUMMY / ("records" if request.param == "records" else "roboflow/coco-polygons")


def assert_same_build(first, second):
    assert list(plain(examples(first)).items()) == list(plain(examples(second)).items())
    assert {**report(first), "name": ""} == {**report(second), "name": ""}


def assert_beam_matches(source, tmp_path, monkeypatch, flags):
    local = prepare(source, tmp_path / "local", duplicates="group")
    with monkeypatch.context() as driver:
        # The workers are other processes, so only the driver loses these.
        driver.setattr(check.repairs, "examine", None)
        driver.setattr(images, "encode", None)
        by_beam = prepare(source, duplicates="group", beam_options=flags)
    assert_same_build(by_beam, local)


def test_multi_process_runner(source, tmp_path, monkeypatch):
    assert_beam_matches(source, tmp_path, monkeypatch, PROCESSES)


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster, default_client

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
    ) as running:
        yield running
        with contextlib.suppress(ValueError):  # Beam leaves a client open for each pipeline.
            while True:
                default_client().close()


@pytest.mark.skipif(
    Version(importlib.metadata.version("apache-beam")) < Version("2.79"),
    reason="its Dask runner loses the side inputs of TFDS's writer",
)
def test_dask_cluster(source, tmp_path, monkeypatch, cluster):
    flags = ["--runner=DaskRunner", f"--dask_client_address={cluster.scheduler_address}"]
    assert_beam_matches(source, tmp_path, monkeypatch, flags)


def test_tfds_build_with_beam_options(run, pets, tmp_path):
    flags = [
        "--manual_dir",
        pets,
        "--beam_pipeline_options",
        "runner=FnApiRunner",
        "--max_examples_per_split",
        5,
    ]
    run(
        PROGRAMS / "tfds",
        "build",
        "catsdogs_local",
        "--imports",
        "tfds_catsdogs",
        *flags,
        cwd=tmp_path,
    )
    assert {
        name: len(list(split))
        for name, split in tfds.load("catsdogs_local:1.0.0", data_dir=tmp_path / "data").items()
    } == {"train": 5, "test": 4}


def upload(s3, local, key):
    files = snapshot(local) if os.path.isdir(local) else {"": open(local, "rb").read()}  # noqa: SIM115
    s3.pipe({f"bucket/{key}/{name}".rstrip("/"): data for name, data in files.items()})
    return f"s3://bucket/{key}"


def test_a_source_on_s3(s3, source, tmp_path):
    assert_same_build(prepare(upload(s3, source, os.path.basename(source))), prepare(source))


def test_a_source_on_s3_is_never_stale(s3, pets, tmp_path):
    url = upload(s3, pets, "changing")
    first = prepare(url, beam_options=PROCESSES)
    assert manifest(prepare(url))["build_id"] == manifest(first)["build_id"]
    s3.pipe("bucket/changing/cat/0.jpg", b"broken")
    assert list(listed(prepare(url), "skipped")) == ["cat/0.jpg"]
    assert (
        len(
            examples(prepare(upload(s3, shutil.make_archive(tmp_path / "p", "zip", pets), "p.zip")))
        )
        == 20
    )
    upload(s3, DUMMY / "records", "globbed")
    assert len(examples(prepare("s3://bucket/globbed/t*.tfrecords"))) == 16
    with pytest.raises(DatasetError, match="does not exist"):
        prepare("s3://bucket/typo")
