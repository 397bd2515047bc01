import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # Its import would go online.
os.environ.setdefault("MPLBACKEND", "agg")

import hypothesis
import pytest
import tensorflow_datasets as tfds

import tfds_catsdogs
import tfds_roboflow  # noqa: F401 - registers its builder
from tests.helpers import DUMMY, needs_shared, write, write_classes
from tfds_catsdogs.cli.main import main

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


@pytest.fixture
def make_source(tmp_path):
    """Writes a source from paths, or from paths with their content."""
    return lambda files, name="source": write(tmp_path / name, files)


@pytest.fixture
def export():
    """Copies the drawn scene in one format into a folder, free to be edited."""
    return lambda name, folder: shutil.copytree(DUMMY / "roboflow" / name, folder / name)


@pytest.fixture(scope="session")
def command():
    """Runs `tfds-catsdogs` in this process, and returns its exit status."""
    return lambda *arguments: main(list(map(str, arguments)))


@pytest.fixture(scope="session")
def run():
    """Runs a program, which must succeed."""

    def run(*arguments, **options):
        done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr[-3000:]
        return done

    return run


@pytest.fixture(scope="session")
def python(run):
    return lambda code, *arguments, **options: run(
        sys.executable, "-c", code, *arguments, **options
    )


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """SeaweedFS, with an explicit endpoint and keys, so that no client looks elsewhere."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (weed) is not on PATH")
    import fsspec
    from etils.epath import backend

    folder = tmp_path_factory.mktemp("seaweed")
    identity = {
        "name": "test",
        "credentials": [{"accessKey": "key", "secretKey": "secret"}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    flags = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-dir={folder}",
        "-s3",
        f"-s3.config={folder}/s3.json",
        "-master.volumeSizeLimitMB=64",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
    ]
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    arguments = ["weed", "server", *flags, *(f"-{name}={port}" for name, port in ports.items())]
    with (
        pytest.MonkeyPatch.context() as patch,
        subprocess.Popen(arguments, cwd=folder, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            for name, value in settings.items():
                patch.setenv(name, value)
            for _ in range(240):
                with (
                    contextlib.suppress(OSError),
                    socket.create_connection(("127.0.0.1", ports["s3.port"])),
                ):
                    break
                time.sleep(0.25)
            store = fsspec.filesystem("s3", skip_instance_cache=True)
            store.mkdir("bucket")
            # The product's client outlives a module, and would keep the last server's endpoint.
            type(store).clear_instance_cache()
            backend.fsspec_backend._get_filesystem.cache_clear()
            yield store
        finally:
            server.kill()


# No single test in these is slow, but together they would double the quick run.
LONG_FILES = """
    build/test_fixes.py build/test_harness.py build/test_leak_check.py build/test_reuse.py
    catalog/test_downloading.py catalog/test_history.py duplicates/test_close_look.py
    duplicates/test_name_patterns.py export/test_cards.py layouts/test_stated.py
    reporting/test_shortcuts.py roboflow/test_formats.py roboflow/test_shapes.py
    scoring/test_predicting.py
""".split()


def pytest_collection_modifyitems(items):
    """Another process imports TensorFlow again, and real samples are large."""
    for item in items:
        is_heavy = {"run", "s3"} & set(item.fixturenames) or needs_shared.mark in item.own_markers
        if is_heavy or f"{item.path.parent.name}/{item.path.name}" in LONG_FILES:
            item.add_marker(pytest.mark.slow)
