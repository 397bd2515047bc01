"""Catalogs on a web server on loopback, which fails in the ways that real ones do."""

import concurrent.futures
import hashlib
import itertools
import json
import logging
import re
import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds

from tests.catalog.serving import SHARD, corrupts, fails, hangs_up, kept, stalls, truncates
from tests.helpers import ROOT, examples, labels, plain, write
from tests.store.test_released import assert_whole
from tfds_catsdogs import DatasetError, diff, prepare, publish, register_catalog, to_numpy
from tfds_catsdogs.downloads import downloading, remotes

RELEASED = ROOT / "tests" / "released"


def relist(entry, name, data):
    """Replaces a file, as a publisher who also mends the checksums would."""
    before = hashlib.sha256((entry / name).read_bytes()).hexdigest()
    (entry / name).write_bytes(data)
    sums = entry / "SHA256SUMS"
    sums.write_text(sums.read_text().replace(before, hashlib.sha256(data).hexdigest()))


def test_a_version_is_downloaded_once_and_then_loads_offline(entry, server, capsys):
    assert not server.requests
    expected = plain(examples(tfds.builder_from_directory(entry)))
    assert plain(examples(tfds.builder("team:pets"))) == expected
    assert "Downloading pets 1.0.0" in capsys.readouterr().err
    server.requests.clear()
    assert len(tfds.load("team:pets:1.0.0", split="train")) == 16
    assert "team:pets" in tfds.list_builders()
    assert not server.requests
    assert len(tfds.load("team:pets", split="train")) == 16
    assert server.requests == ["/catalog/pets/index.html"]
    assert "may not be the newest" not in capsys.readouterr().err
    server.stop()
    assert plain(examples(tfds.builder("team:pets"))) == expected
    assert "Using pets 1.0.0, which was downloaded before" in capsys.readouterr().err
    with pytest.raises(DatasetError, match=r"2.0.0/SHA256SUMS: Connection refused"):
        tfds.builder("team:pets:2.0.0")


def test_the_newest_version_is_found_by_number(entry, pets, catalog, server):
    assert tfds.builder("team:pets").version == "1.0.0"
    homepage = "https://example.org/catalog/pets/99.0.0/index.html"
    for version in ("1.2.0", "10.0.0", "9.0.0"):
        publish(pets, "pets", catalog, version, homepage=homepage)
    assert tfds.builder("team:pets").version == "10.0.0"
    assert tfds.builder("team:pets:1.*.*").version == "1.2.0"
    server.faults["/9.0.0/"] = itertools.repeat(fails)
    with pytest.raises(DatasetError, match="503"):
        tfds.builder("team:pets:9.*.*")


def test_our_functions_download_into_their_data_dir(entry, pets, tmp_path, data_dir):
    mine = tmp_path / "mine"
    assert len(to_numpy("team:pets", "test", data_dir=mine)[0]) == 4
    assert not any(diff("team:pets:1.0.0", pets, data_dir=mine).values())
    based = prepare(pets, mine, based_on="team:pets", split_seed=5)
    assert labels(based) == labels(tfds.builder_from_directory(entry))
    assert SHARD in kept(mine) and not kept(data_dir)


def test_an_array_record_entry_and_a_folder_take_the_same_calls(pets, catalog, server, tmp_path):
    publish(pets, "pets", catalog, file_format="array_record")
    for place in (catalog, f"{server.url}/index.html#top"):
        register_catalog("team", place)
        assert len(tfds.data_source("team:pets", split="train")) == 16
        assert len(tfds.data_source("team:pets", split="test", data_dir=tmp_path / "d")) == 4


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (fails, "503"),
        (hangs_up, "closed connection"),
        (truncates, "closed before the end"),
        (corrupts, "checksum"),
        (stalls, "stopped answering"),
    ],
)
def test_a_bad_transfer_is_tried_again_and_then_named(
    entry, server, data_dir, monkeypatch, fault, cause
):
    if fault is stalls:
        monkeypatch.setattr(remotes, "_SILENT_SECONDS", 1)
    server.faults[SHARD] = iter([fault] * 4)
    with pytest.raises(DatasetError, match=f"{SHARD}: .*{cause}"):
        tfds.builder("team:pets")
    assert not kept(data_dir)
    assert len(examples(tfds.builder("team:pets"))) == 20


def test_a_failed_download_of_the_newest_never_gives_an_older_one(entry, pets, catalog):
    tfds.builder("team:pets")
    (publish(write(pets, ["cat/new.jpg"]), "pets", catalog) / SHARD).unlink()
    with pytest.raises(DatasetError, match=f"2.0.0/{SHARD}: the server answered 404"):
        tfds.builder("team:pets")


def test_a_full_disk_is_not_blamed_on_the_server(entry, data_dir, monkeypatch):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(downloading.checksums, "write", full_disk)
    with pytest.raises(DatasetError, match="cannot be written: No space"):
        tfds.builder("team:pets")
    assert not kept(data_dir)


def test_simultaneous_loads_download_once(entry, server, data_dir):
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        calls = [
            pool.submit(downloading.download, server.url, "pets", None, str(data_dir))
            for _ in range(3)
        ]
    assert len({call.result() for call in calls}) == 1
    assert sum(path.endswith(SHARD) for path in server.requests) == 1


@pytest.mark.parametrize(
    "name",
    ["../../../../out", "{}/out", "..", "..\\out", "C:out", "a/b", ".lock", "", "sha256sums"],
)
def test_a_listing_cannot_name_a_file_elsewhere(entry, server, tmp_path, data_dir, name):
    with (entry / "SHA256SUMS").open("a") as listing:
        listing.write(f"{hashlib.sha256(b'').hexdigest()}  {name.format(tmp_path)}\n")
    with pytest.raises(DatasetError, match="not a file of its own folder"):
        tfds.builder("team:pets:1.0.0")
    assert server.requests == ["/catalog/pets/1.0.0/SHA256SUMS"]
    assert not kept(data_dir) and not list(tmp_path.rglob("out"))


def test_links_that_leave_the_dataset_are_no_versions(entry):
    links = ["../../3.0.0/", "../other/4.0.0/", "5.0.0/../../x/", "http://[", "1.0.0/index.html"]
    write(entry.parent, {"index.html": "".join(f'<a href="{link}">x</a>' for link in links)})
    assert tfds.builder("team:pets").version == "1.0.0"


@pytest.mark.parametrize("start", ["../", "{}/", "unlisted-"])
def test_every_shard_must_be_a_checked_file(entry, data_dir, tmp_path, start):
    info = json.loads((entry / "dataset_info.json").read_text())
    template = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
    info["splits"][0]["filepathTemplate"] = start.format(tmp_path) + template
    relist(entry, "dataset_info.json", json.dumps(info).encode())
    with pytest.raises(DatasetError, match="which SHA256SUMS does not list"):
        tfds.builder("team:pets")
    assert not kept(data_dir)


@pytest.mark.parametrize("file", ["dataset_info.json", "features.json"])
@pytest.mark.parametrize("data", [b"", b"[]", b'{"splits": [1]}'])
def test_metadata_that_is_no_dataset_is_refused(entry, data_dir, file, data):
    relist(entry, file, data)
    with pytest.raises(DatasetError, match=r"pets/1.0.0.* cannot be (read|opened)"):
        tfds.builder("team:pets")
    assert not kept(data_dir)


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b"<html>Sign in", "no list of checksums"), (b"", "does not list"), (b"0" * 5000, "larger")],
    ids=["page", "empty", "endless"],
)
def test_something_else_in_place_of_the_checksums(entry, monkeypatch, body, cause):
    monkeypatch.setattr(remotes, "_MOST_LISTING_BYTES", 4000)
    (entry / "SHA256SUMS").write_bytes(body)
    with pytest.raises(DatasetError, match=f"SHA256SUMS.* {cause}"):
        tfds.builder("team:pets:1.0.0")


def test_a_host_may_change_the_pages(entry):
    write(entry, {"index.html": "with a host's own script"})
    (entry / "index.md").unlink()
    assert len(examples(tfds.builder("team:pets"))) == 20


def test_what_is_not_there_is_named_with_what_is(entry, server):
    for name, message in {
        "pet": "has no dataset pet. Use one of pets",
        "pet:1.0.0": "has no dataset pet. Use one of pets",
        "pets:3.0.0": "has no version 3.0.0 of pets. Use one of 1.0.0",
        "pets:3.*.*": "Use one of 1.0.0",
        "pets/small": "takes no config",
    }.items():
        with pytest.raises(DatasetError, match=message):
            to_numpy(f"team:{name}")
    register_catalog("team", f"{server.url}/pets")
    with pytest.raises(DatasetError, match="catalog's top folder"):
        tfds.builder("team:pets")


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("http://me:secret@127.0.0.1/c", "netrc"),
        ("http://127.0.0.1/c?token=secret", "query"),
        ("ftp://127.0.0.1/c", "https://"),
        ("http://", "host"),
        ("http://127.0.0.1:port/c", "host"),
    ],
)
def test_addresses_that_cannot_work_are_refused(address, message):
    with pytest.raises(DatasetError, match=message) as refusal:
        register_catalog("team", address)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("release", sorted(RELEASED.glob("format-*")), ids=lambda path: path.name)
def test_catalogs_of_earlier_releases_load(release, catalog, server):
    shutil.copytree(release / "catalog", catalog)
    name = next(catalog.iterdir()).name
    register_catalog("team", server.url)
    with pytest.raises(DatasetError, match=f"name a version: '{name}:1.0.0'"):
        tfds.builder(f"team:{name}")
    server.lists_folders = True
    expected = json.loads((release / "expected.json").read_text())[name]
    assert_whole(tfds.builder(f"team:{name}"), expected)
    # Those releases gave the dataset's own page the same links as a version's.
    page = (catalog / name / "1.0.0/index.html").read_text().replace("../../", "../")
    write(catalog / name, {"index.html": page})
    assert remotes.remote_at(server.url).versions(name) == ["1.0.0"]


def test_a_gs_catalog_is_still_read_in_place(catalog, monkeypatch):
    places = []
    monkeypatch.setattr(tfds.core, "Path", lambda place: places.append(place) or catalog)
    catalog.mkdir(exist_ok=True)
    register_catalog("inplace", "gs://bucket/sets")
    assert places[0] == "gs://bucket/sets"


def test_the_bar_counts_mebibytes_and_follows_the_switch(catalog, server, tmp_path, capsys):
    noise = np.random.default_rng(0).integers(0, 256, (10, 300, 300, 3), np.uint8)
    publish((noise, [0, 1] * 5), "noise", catalog, storage="raw", image_size=(300, 300))
    register_catalog("team", server.url)
    logger = logging.getLogger("tfds_catsdogs")
    capsys.readouterr()
    tfds.enable_progress_bar()
    try:
        tfds.builder("team:noise")
        assert re.search(r"Downloading noise: .*/3 .*MiB", capsys.readouterr().err)
        logger.setLevel(logging.ERROR)
        tfds.builder("team:noise", data_dir=tmp_path / "quiet")
        assert not capsys.readouterr().err
    finally:
        logger.setLevel(logging.INFO)
        tfds.disable_progress_bar()
