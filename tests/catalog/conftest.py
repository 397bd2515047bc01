import functools
import http.server
import pathlib
import re
import sys
import sysconfig
import threading

import pytest

from tfds_catsdogs.catalog import downloading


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


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        for part, faults in self.server.faults.items():
            if part in self.path and (fault := next(faults, None)):
                return fault(self)
        return super().do_GET()

    def list_directory(self, path):
        if self.server.lists_folders:
            return super().list_directory(path)
        return self.send_error(404)

    def log_message(self, *arguments):
        """It would mix with the product's messages."""


class Server(http.server.ThreadingHTTPServer):
    """Serves a folder. `faults` maps a part of a path to an iterator of other ways to answer."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=folder.parent))
        self.url = f"http://127.0.0.1:{self.server_port}/{folder.name}"
        self.requests, self.faults, self.lists_folders = [], {}, False
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def server(catalog, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloading, "_PAUSES", (0, 0))
    running = Server(catalog)
    yield running
    running.stop()
