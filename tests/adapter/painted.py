"""Datasets whose images show their own annotations: each class has one flat colour."""

import json

import numpy as np
from PIL import Image

from tests.helpers import encoded, write

COLOURS = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]], np.uint8)


def png(array):
    return encoded(Image.fromarray(array), "PNG")


def classes_shown(image):
    """-1 where it is black, and -2 where colours blend."""
    distances = np.abs(image[..., None, :].astype(int) - [*COLOURS, [0, 0, 0]]).max(-1)
    found = np.where(distances.min(-1) < 30, distances.argmin(-1), -2)
    return np.where(found == len(COLOURS), -1, found)


def masks(root, sizes, names=("road", "sky", "tree", "car"), used=(0, 3), splits=("train", "test")):
    """Blocks of the `used` classes, so that blending two ids would give a third."""
    files = {}
    for split in splits:
        rows = "".join(f"{number}, {name}\n" for number, name in enumerate(names))
        files[f"{split}/_classes.csv"] = f"Pixel Value, Class\n{rows}"
        for number, (height, width) in enumerate(sizes):
            blocks = np.random.default_rng([number, len(split)]).choice(used, (12, 12))
            blocks.flat[: len(used)] = used
            ids = blocks.astype(np.uint8).repeat(12, 0).repeat(12, 1)[:height, :width]
            files[f"{split}/{number}.png"] = png(COLOURS[ids])
            files[f"{split}/{number}_mask.png"] = png(ids)
    return write(root, files)


def objects(root, count=8, size=(64, 96)):
    """Up to three rectangles, each with a left and a right keypoint and one above them."""
    files, annotations = {}, []
    for number in range(count):
        image, random = np.zeros((*size, 3), np.uint8), np.random.default_rng(number)
        for label in random.permutation(3)[: number % 4].tolist():
            left, top = 32 * label + int(random.integers(2, 8)), int(random.integers(4, 30))
            right, bottom = left + 20, top + int(random.integers(16, 28))
            image[top:bottom, left:right] = COLOURS[label]
            points = [left + 4, bottom - 4, 2, right - 4, bottom - 4, 2, left + 10, top + 4, 2]
            annotations.append(
                {
                    "image_id": number,
                    "category_id": label + 1,
                    "bbox": [left, top, right - left, bottom - top],
                    "segmentation": [[left, top, right, top, right, bottom, left, bottom]],
                    "keypoints": points,
                }
            )
        image[0, 0] = number  # So that the empty ones differ.
        files[f"train/{number}.png"] = png(image)
    sides = {"keypoints": ["left_foot", "right_foot", "head"]}
    document = {
        "images": [{"id": number, "file_name": f"{number}.png"} for number in range(count)],
        "categories": [{"id": n, "name": name, **sides} for n, name in enumerate("abc", 1)],
        "annotations": annotations,
    }
    return write(root, {**files, "train/_annotations.coco.json": json.dumps(document)})
