"""Publishing to and loading from SeaweedFS."""

import concurrent.futures
import re
import shutil

import pytest
import tensorflow_datasets as tfds

from tests.catalog.serving import SHARD, kept
from tests.helpers import ROOT, examples, plain, snapshot, write
from tfds_catsdogs import DatasetError, diff, prepare, publish, register_catalog
from tfds_catsdogs.catalog import destinations


@pytest.fixture
def url(s3, tmp_path):
    return f"s3://bucket/{tmp_path.name}"


def objects(s3, url):
    s3.invalidate_cache()
    prefix = url.removeprefix("s3://") + "/"
    return {key.removeprefix(prefix): s3.cat_file(key) for key in s3.find(url)}


def test_a_store_gets_what_a_folder_gets(s3, url, pets, catalog, command, tmp_path, capsys):
    def publish_to_both(name, **options):
        publish(pets, name, catalog, **options)
        return publish(pets, name, url, **options)

    assert str(publish_to_both("pets", license="MIT")) == f"{url}/pets/1.0.0"
    first = objects(s3, f"{url}/pets/1.0.0")
    publish_to_both("other", image_size=(8, 8))
    write(pets, ["cat/new.jpg"])
    assert publish_to_both("pets").name == "2.0.0"
    found = objects(s3, url)
    assert found.keys() == snapshot(catalog).keys() - {".publish.lock"}
    assert objects(s3, f"{url}/pets/1.0.0") == first
    assert b"Since 1.0.0: 1 image added" in found["pets/index.html"]
    assert found["pets/2.0.0/LICENSE"] == b"MIT" and b"other/index.html" in found["index.html"]
    assert s3.info(f"{url}/pets/index.html", refresh=True)["ContentType"] == "text/html"
    assert s3.info(f"{url}/pets/newest.svg", refresh=True)["ContentType"] == "image/svg+xml"
    assert command("verify", write(tmp_path / "copy", found)) == 0

    capsys.readouterr()
    assert publish(pets, "pets", url).name == "2.0.0" and objects(s3, url) == found
    register, load = capsys.readouterr().err.splitlines()[-2:]
    eval(register.strip().removeprefix("tfds_catsdogs."))
    assert sum(map(len, eval(load).values())) == 21
    assert plain(examples(tfds.builder("catalog:pets"))) == plain(examples(prepare(pets)))
    with pytest.raises(DatasetError, match="Use one of other, pets"):
        tfds.builder("catalog:typo")


def test_what_publish_returns_can_be_compared_and_built_on(url, pets):
    first = publish(pets, "pets", url)
    write(pets, ["cat/new.jpg"])
    second = publish(pets, "pets", url, based_on=first, image_size=(8, 8))
    assert {key: found for key, found in diff(first, second).items() if found} == {
        "added": ["cat/new.jpg"]
    }
    with pytest.raises(DatasetError, match="no published version"):
        prepare(pets, based_on=f"{url}/pets/9.0.0")


@pytest.mark.parametrize("last", [SHARD, "SHA256SUMS", "dataset_info.json"])
def test_an_interrupted_upload_is_no_version(s3, url, pets, monkeypatch, command, tmp_path, last):
    publish(pets, "pets", url)
    write(pets, ["cat/new.jpg"])

    def fails(local, remote):
        if remote.endswith(last):
            raise ConnectionError("the connection was lost")
        s3.put_file(local, remote)

    with monkeypatch.context() as patch:
        patch.setattr(destinations.fresh_filesystem(url), "put_file", fails)
        with pytest.raises(DatasetError, match=f"2.0.0/{last}: the connection was lost"):
            publish(pets, "pets", url)
    register_catalog("team", url)
    assert tfds.builder("team:pets").version == "1.0.0"
    with pytest.raises(DatasetError, match=r"2\.0\.0"):
        tfds.builder("team:pets:2.0.0")
    assert publish(pets, "pets", url, num_shards=2, overwrite=True).name == "2.0.0"
    assert command("verify", write(tmp_path / "copy", objects(s3, url))) == 0
    assert len(examples(tfds.builder("team:pets"))) == 21


def test_publishers_take_turns(s3, url, pets, monkeypatch):
    monkeypatch.setattr(destinations, "_LOCK_PAUSE", 0.1)
    monkeypatch.setattr(destinations, "_LOCK_ATTEMPTS", 3000)
    builders = [prepare(pets, split_seed=seed) for seed in (1, 2)]
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        names = {done.name for done in pool.map(lambda b: publish(b, "pets", url), builders)}
    assert names == {"1.0.0", "2.0.0"}


def test_a_killed_publishers_lock_is_named_and_never_taken(s3, url, pets, monkeypatch):
    monkeypatch.setattr(destinations, "_LOCK_PAUSE", 0)
    s3.pipe_file(f"{url}/.publishing.lock", b"2020-01-02 03:04 UTC")
    with pytest.raises(DatasetError, match=r"since 2020-01-02.*delete that object") as refusal:
        publish(pets, "pets", url)
    assert list(objects(s3, url)) == [".publishing.lock"]
    s3.rm_file(re.match(r"\S+", str(refusal.value))[0])
    assert publish(pets, "pets", url).name == "1.0.0"


def test_a_catalog_that_was_copied_to_a_store_loads_and_grows(s3, url, tmp_path):
    old = shutil.copytree(ROOT / "tests/released/format-1/catalog", tmp_path / "old")
    write(old, {".publish.lock": b"", "index.html": "mine", "notes/1.0.0/a.txt": "mine"})
    s3.pipe({f"{url}/{name}": data for name, data in snapshot(old).items()})
    register_catalog("team", url)
    assert len(examples(tfds.builder("team:drawn_pets"))) == 5
    assert publish("team:drawn_pets", "drawn_pets", url, license="MIT").name == "1.0.1"
    found = objects(s3, url)
    assert snapshot(old).items() <= found.items()
    assert b"The examples are the same. The licence changed" in found["drawn_pets/index.md"]
    assert b"1 image" not in found["drawn_pets/index.md"]


def test_a_damaged_object_is_named(s3, url, pets, data_dir):
    publish(pets, "pets", url)
    s3.pipe_file(f"{url}/pets/1.0.0/{SHARD}", b"damaged")
    register_catalog("team", url)
    with pytest.raises(DatasetError, match=f"{SHARD}: it is damaged"):
        tfds.builder("team:pets")
    assert not kept(data_dir)


def test_a_web_address_cannot_be_published_to(pets):
    with pytest.raises(DatasetError, match="as public_url"):
        publish(pets, "pets", "http://127.0.0.1/catalog")
