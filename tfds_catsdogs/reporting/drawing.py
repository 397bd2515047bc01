"""Pictures of a dataset, with their labels, boxes, masks and keypoints."""

import colorsys
import functools
import importlib.util
import itertools
import pathlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfds_catsdogs.base.messages import printable
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.model.tasks.task import Targets, Task
from tfds_catsdogs.store.dataset import Split, StoredDataset, StoredExample

SIDE = 240
_CAPTION = 38
_GAP = 8
_CANDIDATES = 300
MOST_TAGS = 12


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


class Overlay:
    """Implements `services.Canvas` on a picture."""

    def __init__(self, image: Image.Image, class_names: Sequence[str], *, tags: bool) -> None:
        self._image = image
        self._pen = ImageDraw.Draw(image)
        self._names = class_names
        self._tags = tags

    def box(self, yxyx: Sequence[float], label: int) -> None:
        top, left, bottom, right = np.multiply(yxyx, [self._image.height, self._image.width] * 2)
        sides = [left, top, max(left, right - 1), max(top, bottom - 1)]
        self._pen.rectangle(sides, outline=colour(label), width=2)
        if self._tags:
            self._tag(left, top, label)

    def outline(self, points: np.ndarray, label: int) -> None:
        points = points * self._image.size
        self._pen.line([*map(tuple, points), tuple(points[0])], colour(label), 2)
        if self._tags:
            left, top = points[points[:, 1].argmin()]
            self._tag(left, top, label)

    def point(self, x: float, y: float, label: int, *, hollow: bool) -> None:
        centre = (x * self._image.width, y * self._image.height)
        self._pen.circle(centre, 4, "white" if hollow else colour(label), "black")

    def tint(self, mask: np.ndarray, label: int) -> None:
        self._image.paste(colour(label), mask=Image.fromarray(self._fitted(mask) * 120))

    def name_area(self, mask: np.ndarray, label: int) -> None:
        if len(places := np.argwhere(self._fitted(mask))):
            top, left = places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()]
            self._tag(left - 10, top + 6, label)

    def _fitted(self, mask: np.ndarray) -> np.ndarray:
        return masks.fitted(mask.view(np.uint8), 1, (self._image.height, self._image.width))

    def _tag(self, left: float, top: float, label: int) -> None:
        if tag := printable(self._names[label])[:20]:
            width = self._pen.textlength(tag, _font(10)) + 4
            left, top = max(0, min(left, self._image.width - width)), max(0, top - 12)
            self._pen.rectangle([left, top, left + width, top + 12], fill=colour(label))
            self._pen.text((left + 2, top), tag, "black", _font(10))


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


def words_for(
    task: Task, targets: Targets, name_of: Callable[[int], str], target_names: Sequence[str]
) -> str:
    found = list(map(name_of, dict.fromkeys(targets.labels)))
    titles = [f"{name}: " for name in target_names] or [""] * len(targets.numbers)
    found += [f"{title}{value:.4g}" for title, value in zip(titles, targets.numbers, strict=False)]
    return ", ".join(found) or ("(unlabelled)" if task.may_be_unlabelled else "(none)")


def annotated(stored: StoredDataset, example: StoredExample, side: int = SIDE) -> Image.Image:
    picture = example.image(at_least=(side, side))
    return drawn(picture, stored.task, example.targets, stored.class_names, side)


def caption(stored: StoredDataset, example: StoredExample) -> str:
    names = stored.class_names.__getitem__
    return words_for(stored.task, example.targets, names, stored.manifest.target_names)


def sample_tiles(
    stored: StoredDataset, count: int = 12, splits: Sequence[Split] = ()
) -> list[Tile]:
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
            words = printable(words)[-120:] if "/" in words and drop > 3 else printable(words)[:80]
            while pen.textlength(words, _font(size)) > SIDE:
                # The end of a path says most.
                words = "…" + words[2:] if drop > 3 and "/" in words else words[:-2] + "…"
            pen.text((left, base + drop), words, ink, _font(size))
    return sheet
