"""The first pass over the pictures: decode each, and keep only the facts that planning needs."""

import base64
import dataclasses
import hashlib
import json

import google_crc32c
import numpy as np

from tfds_catsdogs.core import examining, images, masks, similarity
from tfds_catsdogs.core.errors import Fault
from tfds_catsdogs.core.files import File
from tfds_catsdogs.core.limits import Limits
from tfds_catsdogs.core.samples import Picture, Size


@dataclasses.dataclass(slots=True)
class Facts:
    digest: str = ""
    checksum: int = 0
    fault: str = ""
    kind: str = "pixels"
    stored_size: Size = (0, 0)
    orientation: int = 1
    is_grey: bool = False
    repairs: tuple[str, ...] = ()
    signature: bytes = b""
    mask_checksum: int = 0
    mask_fault: str = ""
    mask_size: Size = (0, 0)
    mask_values: tuple[int, ...] = ()

    @property
    def size(self) -> Size:
        return images.upright_size(self.stored_size, self.orientation)

    def to_json(self) -> str:
        signature = base64.b64encode(self.signature).decode()
        return json.dumps({**dataclasses.asdict(self), "signature": signature})

    @classmethod
    def from_json(cls, text: str) -> "Facts":
        fields = {k: tuple(v) if isinstance(v, list) else v for k, v in json.loads(text).items()}
        fields["signature"] = base64.b64decode(str(fields["signature"]))
        return cls(**fields)  # type: ignore[arg-type]


def _content(data: bytes | np.ndarray) -> bytes:
    return repr(data.shape).encode() + data.tobytes() if isinstance(data, np.ndarray) else data


def checksum_of(data: bytes | np.ndarray) -> int:
    """Enough to notice an edit between the two passes, at a tenth of a digest's cost."""
    return google_crc32c.value(_content(data))


@dataclasses.dataclass(frozen=True)
class Checker:
    limits: Limits
    with_signature: bool

    def __call__(self, files: tuple[Picture, File | None]) -> Facts:
        picture, mask = files
        facts = Facts()
        try:
            self._check_picture(picture, facts)
        except Fault as fault:
            facts.fault = fault.cause
        try:
            if mask is not None:
                self._check_mask(mask, facts)
        except Fault as fault:
            facts.mask_fault = fault.cause
        return facts

    def _check_size(self, picture: Picture) -> None:
        if picture.size > self.limits.max_picture_bytes:
            raise Fault(
                f"its {picture.size:,} bytes are {self.limits.exceeded('max_picture_bytes')}"
            )

    def _check_picture(self, picture: Picture, facts: Facts) -> None:
        self._check_size(picture)
        data = picture.load()
        content = _content(data)
        facts.digest, facts.checksum = hashlib.sha256(content).hexdigest(), checksum_of(content)
        if isinstance(data, np.ndarray):
            facts.stored_size = (data.shape[0], data.shape[1])
            if data.shape[-1] == 4 and data[..., 3].min() < 255:
                facts.repairs = ("transparency laid over white",)
        else:
            examined = examining.examine(data, self.limits)
            facts.kind, facts.stored_size, facts.orientation, facts.is_grey, _ = examined
            facts.repairs = tuple(examined.repairs)
        if self.with_signature:
            small = images.decode(data, self.limits, at_least=similarity.DECODE_AT_LEAST)
            facts.signature = similarity.signature(small)

    def _check_mask(self, mask: File, facts: Facts) -> None:
        self._check_size(mask)
        data = mask.load()
        facts.mask_checksum = checksum_of(data)
        ids = masks.read_ids(data, self.limits)
        facts.mask_size = (ids.shape[0], ids.shape[1])
        facts.mask_values = tuple(np.flatnonzero(np.bincount(ids.ravel())).tolist())
