"""How often the shape of raw pixels is inferred, and how often wrongly.

python benchmarks/shape_inference.py --source FOLDER_OF_PHOTOS
"""

import argparse
import collections
import itertools
import pathlib
import random

import numpy as np
from PIL import Image

from tfds_catsdogs.layouts.records import pixels, shapes

SIZES = [
    (16, 16), (24, 32), (28, 28), (32, 32), (48, 48), (48, 64), (64, 48), (50, 50), (60, 80),
    (64, 64), (32, 128), (128, 32), (96, 32), (75, 100), (96, 96), (100, 100), (97, 131),
    (120, 160), (128, 128), (150, 150), (160, 120), (180, 180), (224, 224), (227, 227),
    (240, 320), (299, 299),
]  # fmt: skip
LAYOUTS = ["rgb", "grey", "planes", "grey as rgb", "rgba"]


def flat(photo: Image.Image, size: tuple[int, int], layout: str, method: int) -> np.ndarray:
    image = photo.resize(size[::-1], method)
    if layout.startswith("grey"):
        image = image.convert("L")
    image = image.convert({"grey": "L", "rgba": "RGBA"}.get(layout, "RGB"))
    return (
        np.asarray(image).transpose(2, 0, 1) if layout == "planes" else np.asarray(image)
    ).ravel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=pathlib.Path, required=True)
    parser.add_argument("--records", type=int, nargs="+", default=[32, 8, 1])
    arguments = parser.parse_args()
    photos = [Image.open(path).convert("RGB") for path in sorted(arguments.source.rglob("*.jpg"))]
    chance = random.Random(0)
    for count in arguments.records:
        outcomes: collections.Counter[str] = collections.Counter()
        methods = [Image.Resampling.BICUBIC, Image.Resampling.NEAREST]
        for size, layout, method in itertools.product(SIZES, LAYOUTS, methods):
            pictures = [flat(photo, size, layout, method) for photo in chance.sample(photos, count)]
            truth = (*size, {"grey": 1, "rgba": 4}.get(layout, 3), layout == "planes")
            ranked, is_decisive = shapes.infer(pictures, shapes.candidates(pictures[0].size))
            is_right = (
                ranked[0] == truth
                and pixels.infer_dtype([p.tobytes() for p in pictures]) == "uint8"
            )
            outcome = "asked" if not is_decisive else "right" if is_right else "WRONG"
            outcomes[outcome] += 1
            if outcome == "WRONG" or (outcome == "asked" and count > 1):
                print(f"  {outcome}: {size} {layout}, {method.name}: {ranked[:2]}")
        print(f"{count} records a file: {dict(outcomes)}")


if __name__ == "__main__":
    main()
