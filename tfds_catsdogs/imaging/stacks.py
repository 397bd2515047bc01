"""Counts the pages of a TIFF, of which only the first is read."""

import contextlib
import io

import tifffile

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.imaging import images

# Bits of NewSubfileType: a smaller version of another page, or its transparency.
_NO_PICTURE_OF_ITS_OWN = 0b101


def page_count(data: bytes) -> int:
    """1 for any other format. Pages after a damaged one go uncounted."""
    if images.sniff(data) != "TIFF":
        return 1
    count = stated = 0
    with contextlib.suppress(Fault), images.decoding_errors("TIFF"):
        file = tifffile.TiffFile(io.BytesIO(data))
        for number in range(len(file.pages)):
            page = file.pages.get(number).aspage()
            if not page.subfiletype & _NO_PICTURE_OF_ITS_OWN:
                count += page.imagedepth
        # ImageJ may describe only the first page of a large stack.
        stated = int((file.imagej_metadata or {}).get("images", 0))
    return max(count, stated, 1)


def left_out(pages: int) -> str:
    return f"the first of its {pages:,} pages kept, and {pages - 1:,} left out"
