"""Draws cats and dogs that a small CNN can tell apart by shape, not by colour."""

import random

from PIL import Image, ImageDraw

_SCALE = 4
_COATS = [
    (214, 138, 62),
    (120, 84, 52),
    (92, 92, 100),
    (176, 140, 96),
    (150, 96, 70),
    (128, 128, 132),
]
_INK = (28, 24, 24)


def draw(kind: str, seed: object, size: tuple[int, int] = (96, 96)) -> Image.Image:
    """A "cat" or "dog" of (height, width). The same seed gives the same picture."""
    chance = random.Random(f"{kind}:{seed}")
    height, width = size[0] * _SCALE, size[1] * _SCALE
    image = Image.new("RGB", (width, height), tuple(chance.randint(185, 250) for _ in range(3)))
    pen = ImageDraw.Draw(image)
    for _ in range(7):
        spot = (chance.uniform(0, width), chance.uniform(0, height))
        pen.circle(
            spot,
            chance.uniform(0.05, 0.2) * width,
            tuple(chance.randint(150, 255) for _ in range(3)),
        )
    radius = min(height, width) * chance.uniform(0.22, 0.3)
    centre_x, centre_y = width * chance.uniform(0.4, 0.6), height * chance.uniform(0.48, 0.62)
    tilt = chance.uniform(-0.25, 0.25)
    coat = tuple(
        min(255, max(0, value + chance.randint(-18, 18))) for value in chance.choice(_COATS)
    )
    dark = tuple(value // 2 for value in coat)

    def at(x: float, y: float) -> tuple[float, float]:
        return centre_x + (x - tilt * y) * radius, centre_y + (y + tilt * x) * radius

    def oval(x: float, y: float, wide: float, tall: float, fill: object) -> None:
        left, top = at(x, y)
        pen.ellipse(
            [left - wide * radius, top - tall * radius, left + wide * radius, top + tall * radius],
            fill,
        )

    oval(0, 0, 1, 0.9 if kind == "cat" else 1.02, coat)
    for side in (-1, 1):
        if kind == "cat":
            pen.polygon([at(side * 0.95, -0.2), at(side * 0.9, -1.5), at(side * 0.15, -0.8)], coat)
            pen.polygon(
                [at(side * 0.78, -0.6), at(side * 0.8, -1.2), at(side * 0.42, -0.8)],
                (236, 164, 170),
            )
            oval(side * 0.42, -0.12, 0.2, 0.16, (190, 226, 110))
            oval(side * 0.42, -0.12, 0.05, 0.15, _INK)
            for droop in (0.1, 0.35, 0.6):
                pen.line([at(side * 0.25, 0.35), at(side * 1.35, droop)], _INK, _SCALE)
        else:
            oval(side * 1.0, 0.05, 0.32, 0.8, dark)
            oval(side * 0.36, -0.28, 0.12, 0.12, _INK)
    if kind == "cat":
        pen.polygon([at(-0.12, 0.2), at(0.12, 0.2), at(0, 0.36)], (236, 140, 150))
    else:
        oval(0, 0.88, 0.17, 0.3, (226, 88, 104))
        oval(0, 0.42, 0.5, 0.4, (244, 234, 218))
        oval(0, 0.26, 0.22, 0.16, _INK)
    return image.resize(size[::-1], Image.Resampling.LANCZOS)
