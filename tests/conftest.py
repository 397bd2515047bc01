import os
import socket

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("MPLBACKEND", "agg")

import hypothesis
import pytest
import tensorflow_datasets as tfds

import tfds_catsdogs
import tfds_roboflow  # noqa: F401 - registers its builder
from tests.helpers import write_classes

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("HYPOTHESIS_EXAMPLES", 40)),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")
tfds.disable_progress_bar()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Keeps tests out of the home folder, and fails any that looks beyond this machine."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    resolve, strangers = socket.getaddrinfo, []

    def loopback_only(host, *arguments, **options):
        if host not in ("localhost", "127.0.0.1", "::1", "", None, socket.gethostname()):
            strangers.append(host)
            raise OSError("tests use no network")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    assert not strangers


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def pets(tmp_path):
    return write_classes(tmp_path / "pets", {"cat": 10, "dog": 10})


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return tfds_catsdogs.prepare(data_dir=tmp_path_factory.mktemp("sample"))
