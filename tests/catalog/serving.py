"""A web server on loopback, and the ways in which it can fail."""

import functools
import http.server
import pathlib
import threading

SHARD = "pets-train.tfrecord-00000-of-00001"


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


def kept(data_dir):
    """The names of all downloaded files and folders."""
    found = {path.name for path in data_dir.glob(".catalogs/*/**/*")}
    return found - {".lock", "address.txt"}


def answer(handler, body, length=None):
    handler.send_response(200)
    handler.send_header("Content-Length", str(length or len(body)))
    handler.end_headers()
    handler.wfile.write(body)


def content(handler):
    return pathlib.Path(handler.translate_path(handler.path)).read_bytes()


def fails(handler):
    handler.send_error(503)


def hangs_up(handler):
    handler.close_connection = True


def truncates(handler):
    answer(handler, content(handler)[:50], len(content(handler)))


def corrupts(handler):
    answer(handler, content(handler)[::-1])


def stalls(handler):
    truncates(handler)
    handler.server.stopped.wait()
