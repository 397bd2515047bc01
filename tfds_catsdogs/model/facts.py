"""What one decoding of a picture and its mask shows, so that planning reads neither."""

import base64
import dataclasses
import json
from typing import Self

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
    """The least and greatest value in a picture of more than 8 bits."""
    is_float: bool = False
    value_range: ValueRange | None = None
    """Its values of black and white, once the whole dataset has been seen."""
    signature: bytes = b""
    mask_checksum: int = 0
    mask_fault: str = ""
    mask_size: Size = (0, 0)
    mask_values: tuple[int, ...] = ()

    @property
    def size(self) -> Size:
        return upright_size(self.stored_size, self.orientation)

    def to_json(self) -> str:
        signature = base64.b64encode(self.signature).decode()
        return json.dumps({**dataclasses.asdict(self), "signature": signature})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        fields.update({key: tuple(v) for key, v in fields.items() if isinstance(v, list)})
        fields["signature"] = base64.b64decode(fields["signature"])
        return cls(**fields)
