"""Images of a dataset, with their labels, boxes, masks and keypoints."""

import colorsys
import functools
import importlib.util
import itertools
import pathlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfds_catsdogs.base import number_text
from tfds_catsdogs.base.messages import printable
from tfds_catsdogs.base.names import is_background
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.model.tasks.task import Targets, Task
from tfds_catsdogs.store.dataset import Split, StoredDataset, StoredExample

SIDE = 240
_CAPTION = 38
_GAP = 8
_CANDIDATES = 300
MOST_TAGS = 12
_LEGEND_LINE = 22
# Hangul's letters, then the blocks of Chinese, Japanese and Korean.
_EAST_ASIAN = re.compile(
    "[\u1100-\u11ff\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]"
)

Colour = tuple[int, int, int]
RIGHT, WRONG = (40, 190, 100), (240, 60, 60)


class Tile(NamedTuple):
    image: Image.Image
    title: str
    detail: str
    is_right: bool | None = None
    """Of a prediction."""
    legend: Mapping[str, Colour] = {}


def colour(label: int) -> Colour:
    """Steps of the golden ratio keep neighbouring classes far apart in hue."""
    red, green, blue = colorsys.hsv_to_rgb((0.58 + label * 0.618) % 1, 0.8, 0.95)
    return round(red * 255), round(green * 255), round(blue * 255)


def _font(size: int, words: str) -> ImageFont.FreeTypeFont:
    """Matplotlib's covers far more scripts than Pillow's. Dense characters need a larger size."""
    if _EAST_ASIAN.search(words):
        return _font_in("noto_cjk_sans_jp_regular", "NotoSansCJKjp-Regular.otf", max(size, 13))
    return _font_in("matplotlib", "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


@functools.cache
def _font_in(package: str, file: str, size: int) -> Any:
    spec = importlib.util.find_spec(package)
    path = pathlib.Path((spec and spec.origin) or "").parent / file
    return ImageFont.truetype(path, size) if path.exists() else ImageFont.load_default(size)


def thumbnail(image: Image.Image, side: int = SIDE) -> Image.Image:
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    method = Image.Resampling.NEAREST if scale >= 3 else Image.Resampling.BICUBIC
    return image.convert("RGB").resize(size, method)


class Overlay:
    """Implements `services.Canvas` on an image."""

    def __init__(
        self,
        image: Image.Image,
        class_names: Sequence[str],
        *,
        tags: bool,
        colour_of: Callable[[int], Colour] = colour,
    ) -> None:
        self._colour = colour_of
        self._image = image
        self._pen = ImageDraw.Draw(image)
        self._names = class_names
        self._tags = tags

    def box(self, yxyx: Sequence[float], label: int) -> None:
        top, left, bottom, right = np.multiply(yxyx, [self._image.height, self._image.width] * 2)
        sides = [left, top, max(left, right - 1), max(top, bottom - 1)]
        self._pen.rectangle(sides, outline=self._colour(label), width=2)
        if self._tags:
            self._tag(left, top, label)

    def outline(self, points: np.ndarray, label: int) -> None:
        points = points * self._image.size
        self._pen.line([*map(tuple, points), tuple(points[0])], self._colour(label), 2)
        if self._tags:
            left, top = points[points[:, 1].argmin()]
            self._tag(left, top, label)

    def point(self, x: float, y: float, label: int, *, hollow: bool) -> None:
        centre = (x * self._image.width, y * self._image.height)
        self._pen.circle(centre, 4, "white" if hollow else self._colour(label), "black")

    def tint(self, mask: np.ndarray, label: int) -> None:
        self._image.paste(self._colour(label), mask=Image.fromarray(self._fitted(mask) * 120))

    def is_background(self, label: int) -> bool:
        return is_background(self._names[label])

    def name_area(self, mask: np.ndarray, label: int) -> None:
        if len(places := np.argwhere(self._fitted(mask))):
            top, left = places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()]
            self._tag(left - 10, top + 6, label)

    def _fitted(self, mask: np.ndarray) -> np.ndarray:
        return masks.fitted(mask.view(np.uint8), 1, (self._image.height, self._image.width))

    def _tag(self, left: float, top: float, label: int) -> None:
        if tag := printable(self._names[label])[:20]:
            font = _font(10, tag)
            width, height = self._pen.textlength(tag, font) + 4, font.size + 2
            left, top = max(0, min(left, self._image.width - width)), max(0, top - height)
            self._pen.rectangle([left, top, left + width, top + height], fill=self._colour(label))
            self._pen.text((left + 2, top + height - 2), tag, "black", font, "ls")


def drawn(
    picture: Image.Image,
    task: Task | None,
    targets: Targets,
    class_names: Sequence[str],
    side: int = SIDE,
) -> Image.Image:
    image = thumbnail(picture, side)
    if task:
        task.draw(targets, Overlay(image, class_names, tags=len(targets.labels) <= MOST_TAGS))
    return image


def legend_of(targets: Targets, class_names: Sequence[str]) -> dict[str, Colour]:
    """For a mask, whose small areas have no room for their names."""
    labels = targets.labels if targets.class_mask is not None else ()
    return {class_names[n]: colour(n) for n in labels if not is_background(class_names[n])}


def words_for(
    task: Task, targets: Targets, name_of: Callable[[int], str], target_names: Sequence[str]
) -> str:
    found = list(map(name_of, dict.fromkeys(targets.labels)))
    numbers = map(number_text.brief, targets.numbers)
    titles = [f"{name}: " for name in target_names] or [""] * len(targets.numbers)
    found += [f"{title}{text}" for title, text in zip(titles, numbers, strict=False)]
    return ", ".join(found) or ("(unlabelled)" if task.may_be_unlabelled else "(none)")


def annotated(stored: StoredDataset, example: StoredExample, side: int = SIDE) -> Image.Image:
    picture = example.image(at_least=(side, side))
    return drawn(picture, stored.task, example.targets, stored.class_names, side)


def caption(stored: StoredDataset, example: StoredExample) -> str:
    names = stored.class_names.__getitem__
    return words_for(stored.task, example.targets, names, stored.manifest.target_names)


def sample_examples(
    stored: StoredDataset, count: int = 12, splits: Sequence[Split] = ()
) -> list[tuple[str, StoredExample]]:
    """Takes turns among splits and classes, so that a small grid shows as many as it can."""
    kinds: dict[tuple[str, tuple[int, ...]], list[StoredExample]] = {}
    for split in splits or stored.splits:
        for example in itertools.islice(stored.examples(split), _CANDIDATES):
            # A mask's classes would take decoding it.
            first = () if stored.task.labels_pixels else tuple(example.targets.labels[:1])
            members = kinds.setdefault((str(split), first), [])
            if len(members) < count and len(kinds) <= 4 * count:
                members.append(example)
    rounds = itertools.zip_longest(
        *([(key[0], e) for e in members] for key, members in kinds.items())
    )
    return list(itertools.islice(filter(None, itertools.chain.from_iterable(rounds)), count))


def sample_tiles(
    stored: StoredDataset, count: int = 12, splits: Sequence[Split] = ()
) -> list[Tile]:
    return [
        Tile(
            annotated(stored, example),
            caption(stored, example),
            f"{split} · {example.name.rpartition('/')[2]}",
            legend=legend_of(example.targets, stored.class_names),
        )
        for split, example in sample_examples(stored, count, splits)
    ]


def grid(tiles: Sequence[Tile]) -> Image.Image:
    """An image's truth, prediction and errors stay on one line."""
    has_threes = any(tile.legend.keys() == {"wrong"} for tile in tiles)
    columns = min(3 if has_threes else 4, len(tiles))
    step_x, step_y = SIDE + _GAP, max(tile.image.height for tile in tiles) + _CAPTION + _GAP
    width, height = columns * step_x + _GAP, -(-len(tiles) // columns) * step_y + _GAP
    legend = _legend({name: ink for tile in tiles for name, ink in tile.legend.items()}, width)
    sheet = Image.new("RGB", (width, height + legend.height), "white")
    sheet.paste(legend, (0, height))
    pen = ImageDraw.Draw(sheet)
    for number, tile in enumerate(tiles):
        left, top = _GAP + number % columns * step_x, _GAP + number // columns * step_y
        base = top + step_y - _CAPTION - _GAP
        sheet.paste(tile.image, (left, base - tile.image.height))
        indent = 0
        if tile.is_right is not None:
            mark, ink = ("✓", RIGHT) if tile.is_right else ("✗", WRONG)
            frame = left - 3, base - tile.image.height - 3, left + tile.image.width + 2, base + 2
            pen.rectangle(frame, outline=ink, width=3)
            pen.text((left, base + 17), mark, ink, _font(16, mark), "ls")
            indent = 16
        title = _shortened(tile.title, 14 - 2 * bool(indent), SIDE - indent)
        pen.text((left + indent, base + 17), title[0], "black", title[1], "ls")
        detail = _shortened(tile.detail, 11, SIDE, keeps_end="/" in tile.detail)
        pen.text((left, base + 33), detail[0], "#666", detail[1], "ls")
    return sheet


def _shortened(
    words: str, size: int, width: int, *, keeps_end: bool = False
) -> tuple[str, ImageFont.FreeTypeFont]:
    """The end of a path says most."""
    words = printable(words)[-120:] if keeps_end else printable(words)[:80]
    font = _font(size, words)
    while font.getlength(words) > width:
        words = "…" + words[2:] if keeps_end else words[:-2] + "…"
    return words, font


def _legend(colours: Mapping[str, Colour], width: int) -> Image.Image:
    sheet = Image.new("RGB", (width, _LEGEND_LINE * len(colours)), "white")
    pen, left, bottom = ImageDraw.Draw(sheet), float(width), 0
    for name, ink in colours.items():
        words, font = _shortened(name, 13, SIDE - 20)
        length = font.getlength(words) + 32
        if left + length > width:
            left, bottom = _GAP, bottom + _LEGEND_LINE
        pen.rectangle([left, bottom - 20, left + 12, bottom - 8], ink)
        pen.text((left + 17, bottom - 9), words, "black", font, "ls")
        left += length
    return sheet.crop((0, 0, width, bottom))
