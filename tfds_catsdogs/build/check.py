"""The first pass over the pictures: decode each, and keep only the facts that planning needs."""

import contextlib
import dataclasses
import hashlib

import google_crc32c
import numpy as np

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.imaging import looks, masks, repairs
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.samples import MaskStyle, Picture

CHANGED = "it changed after it was checked"


def _content(data: bytes | np.ndarray) -> bytes:
    return repr(data.shape).encode() + data.tobytes() if isinstance(data, np.ndarray) else data


def checksum_of(data: bytes | np.ndarray) -> int:
    """Enough to notice an edit between the two passes, at a tenth of a digest's cost."""
    return google_crc32c.value(_content(data))


def load_unchanged(picture: Picture, checksum: int) -> bytes | np.ndarray:
    data = picture.load()
    if checksum_of(data) != checksum:
        raise Fault(CHANGED)
    return data


@dataclasses.dataclass(frozen=True)
class Checker:
    limits: Limits
    mask_style: MaskStyle

    def __call__(self, files: tuple[Picture, Picture | None]) -> list[Facts]:
        picture, mask = files
        facts = self._picture_facts(picture)
        try:
            return [facts if mask is None else self._with_mask(facts, mask)]
        except Fault as fault:
            return [dataclasses.replace(facts, mask_fault=fault.cause)]

    def digests(self, files: tuple[Picture, Picture | None]) -> list[Facts]:
        """Without decoding. Empty for a file that cannot be read."""
        found = ["", ""]
        with contextlib.suppress(Fault):
            for number, file in enumerate(filter(None, files)):
                self._check_size(file)
                found[number] = hashlib.sha256(_content(file.load())).hexdigest()
        return [Facts(found[0], mask_digest=found[1])]

    def look(self, known: tuple[Picture, int]) -> list[Facts]:
        try:
            return [Facts(look=looks.look_at(load_unchanged(*known), self.limits))]
        except Fault as fault:
            return [Facts(fault=fault.cause)]

    def _check_size(self, picture: Picture) -> None:
        if picture.size > self.limits.max_picture_bytes:
            raise Fault(
                f"its {picture.size:,} bytes are {self.limits.exceeded('max_picture_bytes')}"
            )

    def _picture_facts(self, picture: Picture) -> Facts:
        digest = ""
        try:
            self._check_size(picture)
            data = picture.load()
            content = _content(data)
            digest = hashlib.sha256(content).hexdigest()
            found = repairs.examine(data, self.limits)
        except Fault as fault:
            return Facts(digest, fault=fault.cause)
        return Facts(
            digest,
            checksum_of(content),
            kind=found.kind,
            byte_count=len(content),
            stored_size=found.stored_size,
            orientation=found.orientation,
            is_grey=found.is_grey,
            repairs=tuple(found.repairs),
            deep_values=found.deep_values,
            is_float=found.is_float,
        )

    def _with_mask(self, facts: Facts, mask: Picture) -> Facts:
        self._check_size(mask)
        data = bytes(mask.load())
        ids = masks.read_ids(data, self.limits, self.mask_style)
        flat = ids.ravel()
        return dataclasses.replace(
            facts,
            mask_digest=hashlib.sha256(data).hexdigest(),
            mask_checksum=checksum_of(data),
            mask_outline=checksum_of(np.packbits(flat[1:] != flat[:-1])),
            mask_size=(ids.shape[0], ids.shape[1]),
            mask_values=tuple(masks.values_in(ids)),
        )
