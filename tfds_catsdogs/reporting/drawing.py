"""Pictures of a dataset, with their labels, boxes, masks and keypoints."""

import colorsys
import functools
import importlib.util
import itertools
import pathlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfds_catsdogs.core.messages import printable
from tfds_catsdogs.core.samples import Task
from tfds_catsdogs.core.stored import Stored, StoredExample

SIDE = 240
_CAPTION = 38
_GAP = 8
_CANDIDATES = 300
_MOST_TAGS = 12


class Tile(NamedTuple):
    image: Image.Image
    title: str
    detail: str


def colour(label: int) -> tuple[int, int, int]:
    """Steps of the golden ratio keep neighbouring classes far apart in hue."""
    red, green, blue = colorsys.hsv_to_rgb((0.58 + label * 0.618) % 1, 0.8, 0.95)
    return round(red * 255), round(green * 255), round(blue * 255)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Matplotlib's font covers far more scripts than Pillow's."""
    spec = importlib.util.find_spec("matplotlib")
    path = pathlib.Path((spec and spec.origin) or "").parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(path, size) if path.exists() else ImageFont.load_default(size)


def thumbnail(image: Image.Image, side: int = SIDE) -> Image.Image:
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    method = Image.Resampling.NEAREST if scale >= 3 else Image.Resampling.BICUBIC
    return image.convert("RGB").resize(size, method)


def draw_box(image: Image.Image, yxyx: Sequence[float], label: int, tag: str) -> None:
    top, left, bottom, right = np.multiply(yxyx, [image.height, image.width] * 2)
    pen = ImageDraw.Draw(image)
    pen.rectangle(
        [left, top, max(left, right - 1), max(top, bottom - 1)], outline=colour(label), width=2
    )
    _draw_tag(image, left, top, label, tag)


def _draw_tag(image: Image.Image, left: float, top: float, label: int, tag: str) -> None:
    if tag := printable(tag)[:20]:
        pen = ImageDraw.Draw(image)
        width = pen.textlength(tag, _font(10)) + 4
        left, top = max(0, min(left, image.width - width)), max(0, top - 12)
        pen.rectangle([left, top, left + width, top + 12], fill=colour(label))
        pen.text((left + 2, top), tag, "black", _font(10))


def _tint(image: Image.Image, mask: np.ndarray, label: int) -> np.ndarray:
    alpha = Image.fromarray(mask.astype(np.uint8) * 120).resize(
        image.size, Image.Resampling.NEAREST
    )
    image.paste(colour(label), mask=alpha)
    return np.asarray(alpha) > 0


def annotated(stored: Stored, example: StoredExample, side: int = SIDE) -> Image.Image:
    image = thumbnail(example.image(at_least=(side, side)), side)
    labels, masks = example.labels(), example.masks()
    if stored.task == Task.SEMANTIC_SEGMENTATION:
        areas = {label: _tint(image, masks[0] == label, label) for label in labels if label}
        for label, area in areas.items():
            if area.any():
                places = np.argwhere(area)
                top, left = places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()]
                _draw_tag(image, left - 10, top + 6, label, stored.class_names[label])
        return image
    for mask, label in zip(masks, labels, strict=False):
        _tint(image, mask, label)
    boxes, corners, keypoints = map(example.object_values, ("bbox", "corners", "keypoints"))
    pen = ImageDraw.Draw(image)
    for number, box in enumerate(() if boxes is None else boxes):
        label = labels[number]
        tag = stored.class_names[label] if len(labels) <= _MOST_TAGS else ""
        if corners is None:
            draw_box(image, box, label, tag)
        else:
            points = corners[number] * image.size
            pen.line([*map(tuple, points), tuple(points[0])], colour(label), 2)
            left, top = points[points[:, 1].argmin()]
            _draw_tag(image, left, top, label, tag)
        for x, y, visibility in () if keypoints is None else keypoints[number]:
            if visibility:
                fill = colour(label) if visibility > 1 else "white"
                pen.circle((x * image.width, y * image.height), 4, fill, "black")
    return image


def caption(stored: Stored, example: StoredExample) -> str:
    found = [stored.class_names[label] for label in dict.fromkeys(example.labels())]
    return ", ".join(found) or ("(unlabelled)" if stored.task == Task.CLASSIFICATION else "(none)")


def sample_tiles(stored: Stored, count: int = 12) -> list[Tile]:
    """Takes turns among splits and classes, so that a small grid shows as many as it can."""
    kinds: dict[tuple[str, tuple[int, ...]], list[StoredExample]] = {}
    for split in stored.splits:
        for example in itertools.islice(stored.examples(split), _CANDIDATES):
            is_cheap = stored.task != Task.SEMANTIC_SEGMENTATION
            members = kinds.setdefault((split, tuple(example.labels()[:1]) if is_cheap else ()), [])
            if len(members) < count and len(kinds) <= 4 * count:
                members.append(example)
    rounds = itertools.zip_longest(
        *([(key[0], e) for e in members] for key, members in kinds.items())
    )
    chosen = itertools.islice(filter(None, itertools.chain.from_iterable(rounds)), count)
    return [
        Tile(
            annotated(stored, example),
            caption(stored, example),
            f"{split} · {example.name.rpartition('/')[2]}",
        )
        for split, example in chosen
    ]


def grid(tiles: Sequence[Tile], columns: int = 4) -> Image.Image:
    columns = min(columns, len(tiles))
    rows = -(-len(tiles) // columns)
    step_x, step_y = SIDE + _GAP, max(tile.image.height for tile in tiles) + _CAPTION + _GAP
    sheet = Image.new("RGB", (columns * step_x + _GAP, rows * step_y + _GAP), "white")
    pen = ImageDraw.Draw(sheet)
    for number, tile in enumerate(tiles):
        left, top = _GAP + number % columns * step_x, _GAP + number // columns * step_y
        base = top + step_y - _CAPTION - _GAP
        sheet.paste(tile.image, (left, base - tile.image.height))
        for words, drop, size, ink in ((tile.title, 3, 14, "black"), (tile.detail, 21, 11, "#666")):
            words = printable(words)[:80]
            while pen.textlength(words, _font(size)) > SIDE:
                words = words[:-2] + "…"
            pen.text((left, base + drop), words, ink, _font(size))
    return sheet
