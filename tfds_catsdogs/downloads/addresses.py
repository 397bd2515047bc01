"""The address of a catalog that lies on a web server or in an object store."""

import re
import urllib.parse

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.base.files import STORE_SCHEMES, scheme

_WEB_SCHEMES = ("http", "https")


def is_web(address: str) -> bool:
    return scheme(address) in _WEB_SCHEMES


def is_downloaded(place: str) -> bool:
    """TensorFlow reads gs:// where it lies, also stock datasets that have no checksums."""
    return scheme(place) not in (None, "gs")


def checked_address(address: str) -> str:
    """Without a final slash, or the `index.html` that a browser shows."""
    schemes = (*_WEB_SCHEMES, *STORE_SCHEMES)
    # Neither is quoted in its message, since it may be a secret.
    if is_web(address) and re.match(r"\w+://[^/]*@", address):
        raise DatasetError(
            "A catalog's address cannot hold a user name or password, since it is stored and "
            "shown. Put them in ~/.netrc."
        )
    if "?" in address:
        raise DatasetError(
            "A catalog's address cannot have a query (?...), since each file has an address of "
            "its own. Give the address of the catalog's folder."
        )
    if scheme(address) not in schemes or not _has_host(address):
        raise DatasetError(
            f"{address!r} is not a catalog's address. Give one that starts with "
            f"{', '.join(f'{name}://' for name in schemes)}, and then names a host or bucket."
        )
    if is_web(address):
        # What is encoded already stays as it is.
        parts = urllib.parse.urlsplit(address.strip())
        path = urllib.parse.quote(parts.path, safe="/%:@!$&'()*+,;=")
        address = f"{parts.scheme}://{parts.netloc}{path}"
    return re.sub(r"/index\.(html|md)$", "", address).rstrip("/")


def _has_host(address: str) -> bool:
    try:
        parts = urllib.parse.urlsplit(address)
        return bool(parts.hostname) and parts.port != 0  # `port` raises if it is no number.
    except ValueError:
        return False
