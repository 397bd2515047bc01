"""Decodes each image, and keeps only the facts that planning needs."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import google_crc32c
import numpy as np

from tfds_catsdogs.base.errors import DatasetError, Fault, TooLargeError
from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.limits import Limits
from tfds_catsdogs.base.messages import counted, some
from tfds_catsdogs.duplicates import fingerprints
from tfds_catsdogs.imaging import masks, repairs, stacks
from tfds_catsdogs.layouts.masks.renumbering import original
from tfds_catsdogs.model.facts import Facts
from tfds_catsdogs.model.samples import MaskStyle, Picture, Sample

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


@contextlib.contextmanager
def needing_memory(name: str) -> Iterator[None]:
    """Stops the build. To skip the image would leave it out for as long as the build is fresh."""
    try:
        yield
    except DatasetError:
        raise
    except MemoryError as error:
        raise TooLargeError(
            f"{name}: memory ran out while it was read. Free some and run the build again, or "
            "skip large images with limits={'max_pixels': ...}."
        ) from error


class ImageFiles(NamedTuple):
    name: str
    picture: Picture
    mask: Picture | None = None


@dataclasses.dataclass(frozen=True)
class Checker:
    limits: Limits
    mask_style: MaskStyle

    def facts(self, files: ImageFiles) -> list[Facts]:
        with needing_memory(files.name):
            facts = self._picture_facts(files.picture)
            try:
                return [facts if files.mask is None else self._with_mask(facts, files.mask)]
            except Fault as fault:
                return [dataclasses.replace(facts, mask_fault=fault.cause)]

    def digests(self, files: ImageFiles) -> list[Facts]:
        """Without decoding. Empty for a file that cannot be read."""
        found = ["", ""]
        with contextlib.suppress(Fault):
            for number, file in enumerate(filter(None, (files.picture, files.mask))):
                self._check_size(file)
                found[number] = hashlib.sha256(_content(file.load())).hexdigest()
        return [Facts(found[0], mask_digest=found[1])]

    def fingerprint(self, checked: tuple[ImageFiles, int]) -> list[Facts]:
        """Of an image with the checksum that the check found."""
        files, checksum = checked
        try:
            with needing_memory(files.name):
                data = load_unchanged(files.picture, checksum)
                return [Facts(fingerprint=fingerprints.fingerprint_of(data, self.limits))]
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
        pages = stacks.page_count(content)
        if pages > 1:
            found.repairs.append(stacks.left_out(pages))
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
            pages=pages,
        )

    def _with_mask(self, facts: Facts, mask: Picture) -> Facts:
        self._check_size(mask)
        data = bytes(mask.load())
        ids = masks.read_ids(data, self.limits, self.mask_style)
        flat, file, areas = ids.ravel(), original(mask), masks.areas_in(ids)
        return dataclasses.replace(
            facts,
            mask_digest=hashlib.sha256(data).hexdigest(),
            mask_checksum=checksum_of(data),
            mask_outline=checksum_of(np.packbits(flat[1:] != flat[:-1])),
            mask_size=(ids.shape[0], ids.shape[1]),
            mask_values=tuple(areas),
            mask_areas=tuple(areas.values()),
            mask_pages=stacks.page_count(data if file is mask else bytes(file.load())),
        )


def warn_of_stacks(
    samples: Sequence[Sample], facts: Sequence[Facts], excluded: Container[str], ledger: Ledger
) -> None:
    pages = {}
    for sample, found in zip(samples, facts, strict=True):
        if sample.name in excluded:
            continue
        if found.pages > 1:
            pages[sample.name] = found.pages
        if found.mask_pages > 1:
            pages[sample.mask_name] = found.mask_pages
            ledger.repair(sample.mask_name, stacks.left_out(found.mask_pages))
    if total := sum(pages.values()):
        ledger.warn(
            f"Left out {total - len(pages):,} of the {total:,} pages in "
            f"{counted(len(pages), 'TIFF stack')} ({some(pages, 2)}), since only a file's first "
            "page is read. To use them all, save each page as a file of its own."
        )
