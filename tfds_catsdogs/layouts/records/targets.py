"""Targets other than classes and boxes: masks and numbers, and keys that cannot be read."""

import contextlib
import dataclasses
import math
from collections.abc import Set

import numpy as np
from PIL import Image

from tfds_catsdogs.base import vocabulary
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.base.files import File
from tfds_catsdogs.base.limits import TRUSTED
from tfds_catsdogs.base.messages import some
from tfds_catsdogs.imaging import images
from tfds_catsdogs.imaging.decoding import decode
from tfds_catsdogs.layouts.records import streams, values
from tfds_catsdogs.layouts.records.pixels import PixelLayout
from tfds_catsdogs.layouts.records.streams import Features
from tfds_catsdogs.layouts.records.survey import Survey
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.source import text

_FEWEST_MASK_VALUES = 16
_MOST_NUMBERS = 2000


@dataclasses.dataclass(frozen=True, slots=True)
class RecordMask:
    record: File
    key: str
    layout: PixelLayout

    @property
    def size(self) -> int:
        return self.record.size

    def load(self) -> bytes:
        return _mask_in(streams.parse(self.record.load()), self.key, self.layout)


def _mask_in(features: Features, key: str, layout: PixelLayout) -> bytes:
    """As an encoded image, whether it is one, a tensor, raw bytes or a list."""
    content = PixelLayout(key).content(features)
    if isinstance(content, bytes) and images.sniff(content):
        return content
    if isinstance(content, bytes) or content.ndim < 2:
        picture = layout.picture(features)
        size = (
            picture.shape[:2]
            if isinstance(picture, np.ndarray)
            else decode(picture, TRUSTED).size[::-1]
        )
        if isinstance(content, bytes):
            content = _raw_values(content, math.prod(size))
        if content.size not in (math.prod(size), 3 * math.prod(size)):
            raise Fault(f"its {key!r} does not fill the {size[1]}x{size[0]} image")
        content = content.reshape(*size, -1)
    content = np.squeeze(content)
    if content.ndim == 3 and content.max() <= 1 and (content.sum(axis=-1) == 1).all():
        content = content.argmax(axis=-1)  # One plane for each class.
    is_whole = (content == np.rint(content)).all() and content.min() >= 0 and content.max() <= 255
    if not is_whole or content.shape[2:] not in ((), (3,)) or content.ndim < 2:
        raise Fault(f"its {key!r} is not a mask of class ids")
    return images.encode(Image.fromarray(content.astype(np.uint8)), lossy=False)


def _raw_values(data: bytes, pixels: int) -> np.ndarray:
    """Of floats and whole numbers of one width, only the right one gives small whole values."""
    width = 0 if len(data) % pixels else len(data) // pixels
    for dtype in {4: ("<i4", "<f4"), 8: ("<i8", "<f8"), 2: ("<u2",)}.get(width, ()):
        if np.abs(found := np.frombuffer(data, dtype)).max() <= 255:
            return found
    return np.frombuffer(data, np.uint8)


def find_mask_key(survey: Survey, layout: PixelLayout, config: BuildConfig) -> str | None:
    def holds_masks(key: str) -> bool:
        summary = survey.keys[key]
        if max(summary.counts[1], summary.byte_lengths[1]) < _FEWEST_MASK_VALUES:
            return False
        sound = 0
        present = [features for features in survey.sample if key in features][:4]
        for features in present:
            with contextlib.suppress(Fault):
                sound += bool(_mask_in(features, key, layout))
        return sound * 2 > len(present)

    named = [
        key
        for key in survey.keys
        if key != layout.key
        and vocabulary.MASK_KEYS & set(values.words(key))
        and not {"object", "objects"} & set(values.words(key))
    ]
    wanted = (
        named if config.label_key is None else [k for k in survey.keys if k == config.label_key]
    )
    found = list(filter(holds_masks, wanted))
    if len(found) > 1:
        raise LayoutError(
            f"{some(found)} could each hold the masks.", [{"label_key": key} for key in found]
        )
    return found[0] if found else None


def numbers_in(features: Features, key: str) -> tuple[float, ...]:
    items = values.listed(features, key)
    if len(items) and isinstance(items[0], bytes):
        tensor = values.as_tensor(items[0])
        texts = [values.short_text(item) for item in items]
        if isinstance(tensor, np.ndarray):
            items = tensor.ravel()
        else:
            return tuple(map(text.number, texts))
    return tuple(map(text.number, map(float, items)))


def find_number_key(
    survey: Survey, taken: Set[str], config: BuildConfig, has_labels: bool
) -> str | None:
    """The key of a regression's target, if that is what the records hold."""
    is_asked = config.task == "regression"
    if config.label_key == "" or (config.task and not is_asked):
        return None
    fitting = []
    for key in [config.label_key] if config.label_key else sorted(survey.keys.keys() - taken):
        words = set(values.words(key))
        try:
            rows = [row for features in survey.sample if (row := numbers_in(features, key))]
        except Fault:
            continue
        if len({len(row) for row in rows}) != 1 or len(rows[0]) > _MOST_NUMBERS:
            continue
        has_fractions = any(not number.is_integer() for row in rows for number in row)
        is_amount = vocabulary.QUANTITY.search(" ".join(words)) and not words & (
            vocabulary.NOT_NUMBER_KEYS | vocabulary.HOUSEKEEPING_KEYS
        )
        is_named = (
            config.label_key
            or is_amount
            or (words & vocabulary.NUMBER_KEYS and not words & vocabulary.NOT_NUMBER_KEYS)
        )
        is_varied = is_amount and len(survey.keys[key].scalars) > vocabulary.MOST_GRADES
        if is_named and (
            is_asked or ((has_fractions or is_varied) and (config.label_key or not has_labels))
        ):
            fitting.append(key)
    if len(fitting) > 1:
        raise LayoutError(
            f"{some(fitting)} could each hold the target.", [{"label_key": key} for key in fitting]
        )
    return fitting[0] if fitting else None


def refuse_unread_target(survey: Survey, taken: Set[str]) -> None:
    """For records in which no labels were found."""
    for key, summary in survey.keys.items():
        words = set(values.words(key))
        is_list = "bytes" not in summary.kinds and summary.counts[1] > 1
        is_filled = summary.counts[1] and set(summary.scalars) not in ({""}, {-1})
        if (
            key not in taken
            and not words & vocabulary.HOUSEKEEPING_KEYS
            and is_filled
            and (is_list or words & vocabulary.TARGET_KEYS)
        ):
            raise LayoutError(
                f"{some(survey.paths, 2)}: {key!r} looks like a target, but is no class, box, mask "
                f"or amount that can be read. The records hold:\n{survey.describe_keys()}",
                [{"label_key": key}, {"label_key": ""}],
            )
