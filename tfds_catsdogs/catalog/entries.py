"""What a catalog directory holds: `<name>/<version>/`."""

import json
import pathlib
import re
import urllib.parse

import tensorflow_datasets as tfds

from tfds_catsdogs.catalog.licenses import license_url
from tfds_catsdogs.store.dataset import StoredDataset
from tfds_catsdogs.store.integrity import CHECKSUM_FILE

UNKNOWN_LICENCE = "Unknown. Ask the publisher before you share or reuse this dataset."


def published_names(catalog: pathlib.Path) -> list[str]:
    return sorted(
        {path.parent.parent.name for path in catalog.glob(f"[!.]*/[0-9]*/{CHECKSUM_FILE}")}
    )


class Entry:
    """One version, as its pages show it."""

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.stored = StoredDataset(tfds.builder_from_directory(folder))
        info = self.stored.info
        self.manifest = self.stored.manifest
        self.name, self.version = info.name, str(info.version)
        self.paragraphs = [" ".join(part.split()) for part in info.description.split("\n\n")]
        self.homepage = next(iter(info.as_proto.location.urls), "")
        is_web = re.match("https?://", self.homepage)
        self.link = urllib.parse.quote(self.homepage, safe=":/?#&=%+@,;") if is_web else ""
        self.license = info.redistribution_info.license
        self.license_url = license_url(self.license)
        published = self.manifest.published
        self.digest = published.digest if published else ""
        given = published and published.options.get("creator")
        self.creator = given or self.manifest.credit.provider or "Unknown"
        croissant = folder / "croissant.json"
        self.json_ld = json.loads(croissant.read_bytes()) if croissant.exists() else None
        self.date = str((self.json_ld or {}).get("datePublished", ""))[:10]
        self.citation = info.citation
        self.size = int(info.dataset_size)
        self.examples = info.splits.total_num_examples
        self.features = repr(info.features)
        self.supervised_keys = repr(info.supervised_keys)
