"""The code that a page shows for loading a version."""

import json
from typing import NamedTuple

from tfds_catsdogs.base.files import scheme
from tfds_catsdogs.catalog.entries import Entry
from tfds_catsdogs.downloads.addresses import is_web
from tfds_catsdogs.store.summary import load_function

UNKNOWN_FOLDER = "path/to/catalog"
UNKNOWN_URL = "https://address/of/catalog"
"""A page's script replaces these two with the place from which the page was opened."""

_WITH_PACKAGE = """\
import tensorflow_datasets as tfds
import tfds_catsdogs

tfds_catsdogs.register_catalog("catalog", {place})
splits = {load}("catalog:{name}:{version}")"""

_FROM_FOLDER = """\
import tensorflow_datasets as tfds

splits = {load}("{name}:{version}", data_dir={place})"""

_FROM_WEB = """\
import hashlib, pathlib, urllib.parse, urllib.request
import tensorflow_datasets as tfds

url = {place} + "/{name}/{version}/"
folder = pathlib.Path("datasets/{name}/{version}")
folder.mkdir(parents=True, exist_ok=True)
checksum = lambda file: file.exists() and hashlib.sha256(file.read_bytes()).hexdigest()
for line in urllib.request.urlopen(url + "SHA256SUMS").read().decode().splitlines():
    digest, name = line.split()
    file = folder / pathlib.Path(name).name
    if not name.startswith("index.") and checksum(file) != digest:
        urllib.request.urlretrieve(url + urllib.parse.quote(name), file)
        assert checksum(file) == digest, f"{{name}} is damaged"

splits = {load}("{name}:{version}", data_dir="datasets")"""

_FROM_STORE = """\
import fsspec
import tensorflow_datasets as tfds

store, path = fsspec.url_to_fs({place})
store.get(path + "/{name}/{version}/*", "datasets/{name}/{version}/")
splits = {load}("{name}:{version}", data_dir="datasets")"""


class LoadCalls(NamedTuple):
    with_package: str
    stock: str


def load_calls(entry: Entry, place: str) -> LoadCalls:
    """`place` is the catalog's folder or address."""
    stock = _FROM_FOLDER
    if scheme(place):
        stock = _FROM_WEB if is_web(place) else _FROM_STORE
    values = {
        "place": json.dumps(place, ensure_ascii=False),  # It is a Python string too.
        "load": load_function(entry.stored.file_format),
        "name": entry.name,
        "version": entry.version,
    }
    return LoadCalls(_WITH_PACKAGE.format(**values), stock.format(**values))
