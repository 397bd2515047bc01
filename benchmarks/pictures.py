"""Makes the folders that the benchmarks read."""

import functools
import pathlib
import random

import numpy as np
from PIL import Image


@functools.cache
def _texture(seed: int, size: tuple[int, int]) -> Image.Image:
    """Noise whose strength falls with frequency, as in photos, so that it compresses like them."""
    noise = np.random.default_rng(seed)
    total = np.zeros((size[1], size[0], 3), np.float32)
    for step in (2, 4, 8, 16, 32, 64, 128):
        shape = (size[1] // step + 2, size[0] // step + 2)
        layer = noise.normal(0, 1, (*shape, 1)) + noise.normal(0, 0.25, (*shape, 3))
        small = Image.fromarray((layer * 30 + 128).clip(0, 255).astype(np.uint8))
        total += (np.asarray(small.resize(size, Image.Resampling.BICUBIC)) - 128.0) * step**0.45 / 7
    return Image.fromarray((total + 128).clip(0, 255).astype(np.uint8))


def write(
    folder: pathlib.Path, count: int, size: tuple[int, int], photos: list[pathlib.Path]
) -> None:
    """Writes `count` JPEGs of (width, height) into two classes: crops of `photos`, or textures."""
    chance = random.Random(0)
    for number in range(count):
        if photos:
            base = Image.open(chance.choice(photos)).convert("RGB")
        else:
            base = _texture(number % (2 if size[0] > 1000 else 16), size)
        left, top, right, bottom = (chance.uniform(0, 0.1) * side for side in base.size * 2)
        box = (left, top, base.width - right, base.height - bottom)
        path = folder / "ab"[number % 2] / f"{number:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        base.resize(size, Image.Resampling.BICUBIC, box).save(
            path, quality=90 if size[0] > 1000 else 80
        )
