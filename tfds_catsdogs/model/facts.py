"""What one decoding of an image and its mask shows, so that planning reads neither."""

import base64
import dataclasses
import json
import operator
from typing import Any, Self

from tfds_catsdogs.model.samples import Size, ValueRange, upright_size


@dataclasses.dataclass(frozen=True, slots=True)
class Facts:
    digest: str = ""
    checksum: int = 0
    fault: str = ""
    kind: str = "pixels"
    byte_count: int = 0
    stored_size: Size = (0, 0)
    """Before EXIF orientation."""
    orientation: int = 1
    is_grey: bool = False
    repairs: tuple[str, ...] = ()
    """Why the bytes cannot be kept; empty when they can."""
    deep_values: tuple[float, float] | None = None
    """The least and greatest value in an image of more than 8 bits."""
    is_float: bool = False
    value_range: ValueRange | None = None
    """Its values of black and white, once the whole dataset has been seen."""
    fingerprint: bytes = b""
    """See `duplicates.fingerprints`. Only builds that search for copies have it."""
    mask_digest: str = ""
    mask_checksum: int = 0
    mask_outline: int = 0
    """A checksum of where its values change, however they are numbered."""
    mask_fault: str = ""
    mask_size: Size = (0, 0)
    mask_values: tuple[int, ...] = ()
    pages: int = 1
    """Of a TIFF stack. All other facts are those of its first page."""
    mask_pages: int = 1
    mask_areas: tuple[int, ...] = ()
    """The pixels that have each of `mask_values`."""

    @property
    def size(self) -> Size:
        return upright_size(self.stored_size, self.orientation)

    def to_json(self) -> str:
        values = list(_VALUES(self))
        values[_FINGERPRINT] = base64.b64encode(self.fingerprint).decode()
        return json.dumps(values)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        values: list[Any] = [tuple(v) if type(v) is list else v for v in json.loads(text)]
        values[_FINGERPRINT] = base64.b64decode(values[_FINGERPRINT])
        return cls(*values)


FIELDS = [field.name for field in dataclasses.fields(Facts)]
_VALUES = operator.attrgetter(*FIELDS)
_FINGERPRINT = FIELDS.index("fingerprint")
