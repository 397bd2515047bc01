"""The page's images as data URLs, which together keep to a budget."""

import base64
import io
import math
from collections.abc import Sequence

from PIL import Image

_LEAST_SIDE, _LEAST_BYTES = 24, 800
_USUAL_BYTES_A_PIXEL = 0.15


def allowances(groups: Sequence[tuple[Sequence[str], int]], budget: int) -> dict[str, int]:
    """The bytes for each image, from groups of names with the longest side that each needs.

    Groups share equally, so that thousands of duplicates do not shrink ten leaks.
    """
    found: dict[str, int] = {}
    needs = [(names, round(side**2 * _USUAL_BYTES_A_PIXEL)) for names, side in groups if names]
    needs.sort(key=lambda need: len(need[0]) * need[1])
    for done, (names, most) in enumerate(needs):
        share = budget // (len(needs) - done)
        each = max(_LEAST_BYTES, min(most, share // len(names)))
        for name in names[: share // each]:
            budget -= max(0, each - found.get(name, 0))
            found[name] = max(each, found.get(name, 0))
    return found


def side_for(allowance: int) -> int:
    return max(_LEAST_SIDE, round(math.sqrt(allowance / _USUAL_BYTES_A_PIXEL)))


def within(allowance: int, image: Image.Image, masks: Image.Image | None) -> list[str]:
    """The URLs of the image and of its layer of masks, as large as fits. Else no URL."""
    side = min(side_for(allowance), max(image.size))
    while True:
        urls = [_webp(layer, side) for layer in (image, masks) if layer]
        size = sum(map(len, urls))
        if size <= allowance:
            return urls
        if side <= _LEAST_SIDE:
            return []
        side = max(_LEAST_SIDE, int(0.9 * side * math.sqrt(allowance / size)))


def _webp(image: Image.Image, side: int) -> str:
    is_mask, buffer, small = image.mode == "RGBA", io.BytesIO(), image.copy()
    small.thumbnail((side, side), Image.Resampling.NEAREST if is_mask else Image.Resampling.BICUBIC)
    small.save(buffer, "WEBP", lossless=is_mask, quality=20 if is_mask else 72, method=2)
    return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
