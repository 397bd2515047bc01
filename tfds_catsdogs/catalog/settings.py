"""`catalog.json`, in which a catalog remembers its public address."""

import json
import pathlib

from etils import epath

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.model.manifest import MANIFEST_KEY
from tfds_catsdogs.store.directory import read_json, write_atomically

SETTINGS_FILE = "catalog.json"


def _settings(catalog: pathlib.Path) -> dict[str, object] | None:
    found = (read_json(epath.Path(catalog / SETTINGS_FILE)) or {}).get(MANIFEST_KEY)
    return found if isinstance(found, dict) else None


def public_url_of(catalog: pathlib.Path) -> str:
    """Empty if none was given."""
    return str((_settings(catalog) or {}).get("public_url", ""))


def remember_public_url(catalog: pathlib.Path, url: str, location: str) -> None:
    if (catalog / SETTINGS_FILE).exists() and _settings(catalog) is None:
        raise DatasetError(
            f"{location}/{SETTINGS_FILE} is not ours to overwrite, so public_url cannot be "
            "remembered. Move that file away, or leave public_url out."
        )
    settings = {**(_settings(catalog) or {}), "public_url": url}
    text = json.dumps({MANIFEST_KEY: settings}, indent=2) + "\n"
    write_atomically(epath.Path(catalog / SETTINGS_FILE), text)
