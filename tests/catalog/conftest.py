import pathlib
import re
import sys
import sysconfig

import pytest

from tests.catalog.serving import Server
from tfds_catsdogs import publish, register_catalog
from tfds_catsdogs.downloads import downloading


@pytest.fixture
def catalog(tmp_path):
    return tmp_path / "catalog"


@pytest.fixture
def stock_python(run, tmp_path):
    """A venv with every installed package but ours."""
    folder = tmp_path / "stock"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    packages = next(folder.glob("lib/*/site-packages"))
    for path in pathlib.Path(sysconfig.get_path("purelib")).iterdir():
        if not re.search("tfds_(catsdogs|roboflow)", path.name):
            (packages / path.name).symlink_to(path)
    return folder / "bin" / "python"


@pytest.fixture
def server(catalog, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloading, "_PAUSES", (0, 0))
    running = Server(catalog)
    yield running
    running.stop()


@pytest.fixture
def entry(pets, catalog, server, tmp_path):
    folder = publish(pets, "pets", catalog, data_dir=tmp_path / "publisher")
    register_catalog("team", server.url + "/")
    return folder
