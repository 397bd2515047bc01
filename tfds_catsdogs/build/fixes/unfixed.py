"""The images that fixes name, as the source has them."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from PIL import Image

from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.build.check import load_unchanged
from tfds_catsdogs.imaging import images
from tfds_catsdogs.imaging.decoding import decode
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.store import before_fixes
from tfds_catsdogs.store.before_fixes import BeforeFixes, UnfixedImage
from tfds_catsdogs.store.memo import Memo

_THUMBNAIL = (320, 320)


class Unfixed(NamedTuple):
    class_names: Sequence[str]
    examples: list[list[str]]
    """See `BeforeFixes`."""
    items: Sequence[Item]

    def remember(self, memo: Memo, build_id: str, stored: Container[str]) -> None:
        if not self.examples:
            return
        absent = [item for item in self.items if item.name not in stored]
        memo.recall_or_compute(
            before_fixes.THUMBNAIL_KIND,
            [item.facts.digest for item in absent],
            absent,
            lambda new: thread_map(_thumbnail, new, lambda item: item.picture.size),
            is_lasting=bool,
        )
        before = BeforeFixes(
            class_names=list(self.class_names),
            examples=self.examples,
            images={item.name: _described(item) for item in self.items},
        )
        before_fixes.remember(memo, build_id, before)


def _described(item: Item) -> UnfixedImage:
    return {
        "split": str(item.split),
        "labels": list(item.labels),
        "numbers": list(map(float, item.numbers)),
        "objects": [
            {"number": o.number, "label": o.label, "relative_xyxy": [*map(float, o.relative_xyxy)]}
            for o in item.objects
        ],
        "digest": item.facts.digest,
    }


def _thumbnail(item: Item) -> bytes:
    """Empty if it cannot be read, since an excluded file never stops a build."""
    try:
        data = load_unchanged(item.picture, item.facts.checksum)
        image = decode(data, TRUSTED, at_least=_THUMBNAIL, value_range=item.facts.value_range)
    except (Fault, DatasetError, OSError, MemoryError):
        return b""
    image.thumbnail(_THUMBNAIL, Image.Resampling.BILINEAR)
    return images.encode(image, lossy=True)
