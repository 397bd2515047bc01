"""What a build's fixes changed, so that the report's page can show it.

It lies in the memo and not in the dataset, since an excluded image must never be published.
"""

import json
from typing import TypedDict

from tfds_catsdogs.store.memo import Memo

MOST_EXAMPLES = 12
_KIND = "before the fixes"
THUMBNAIL_KIND = "thumbnail of an image that is not stored"


class UnfixedObject(TypedDict):
    number: int
    label: str
    relative_xyxy: list[float]


class UnfixedImage(TypedDict):
    split: str
    labels: list[str]
    numbers: list[float]
    objects: list[UnfixedObject]
    digest: str
    """The key of its thumbnail."""


class BeforeFixes(TypedDict):
    class_names: list[str]
    examples: list[list[str]]
    """For each of `Manifest.fixes`, the first few images or objects that it matched."""
    images: dict[str, UnfixedImage]


def remember(memo: Memo, build_id: str, before: BeforeFixes) -> None:
    memo.keep(_KIND, {build_id: json.dumps(before).encode()})


def recall(memo: Memo, build_id: str) -> BeforeFixes | None:
    """None if the build was made elsewhere, or the memo was cleared since."""
    text = memo.recall(_KIND, [build_id]).get(build_id)
    return json.loads(text) if text else None
