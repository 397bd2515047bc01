"""A catalog with an address, and a download from it, as a release stored them.

Never regenerate the data.
"""

import shutil

import pytest
import tensorflow_datasets as tfds

from tests.helpers import ROOT, examples, snapshot
from tfds_catsdogs import publish, register_catalog
from tfds_catsdogs.downloads import remotes

ADDRESS = "https://example.org/datasets"


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(ROOT / "tests/released/catalog-1", tmp_path / "released")


def test_a_download_still_loads_without_its_server(released, monkeypatch, command, capsys):
    monkeypatch.delattr(remotes._WebServer, "blocks")
    register_catalog("team", ADDRESS)
    assert len(examples(tfds.builder("team:pets:1.0.0", data_dir=released / "data"))) == 4
    assert command("verify", "--data-dir", released / "data") == 0
    assert capsys.readouterr().out == f"The download of {ADDRESS}/pets/1.0.0: intact\n"


def test_a_catalog_keeps_its_address_and_its_changes(released, pets, command):
    catalog = released / "catalog"
    before = snapshot(catalog / "pets/2.0.0")
    (catalog / "pets/index.md").unlink()
    publish(pets, "other", catalog)
    page = (catalog / "pets/index.md").read_text()
    assert all(part in page for part in (ADDRESS, "added       cat/new.jpg", "2.0.0/changes.png"))
    publish(pets, "pets", catalog)
    assert "3.0.0" in (catalog / "pets/newest.svg").read_text()
    assert snapshot(catalog / "pets/2.0.0") == before and command("verify", catalog) == 0
