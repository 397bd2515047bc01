"""Models that are always right about painted images, because they read the colours."""

import cv2
import numpy as np

from tests.adapter.painted import COLOURS


def _distances(images):
    return np.abs(images[..., None, :].astype(float) - [*COLOURS, [0, 0, 0]]).sum(-1)


def segmenter(images):
    """Logits for the four colours."""
    return -_distances(images)[..., :4] / 50


def detector(images):
    """Boxes as "yxyx", with their masks, and their corners as keypoints."""
    found = []
    for ids in _distances(images).argmin(-1):
        labels, boxes, masks = [], [], []
        for label in range(3):
            count, parts, stats, _ = cv2.connectedComponentsWithStats(np.uint8(ids == label))
            for part in range(1, count):
                left, top, width, height, _ = stats[part]
                labels.append(label)
                boxes.append([top, left, top + height, left + width])
                masks.append(parts == part)
        boxes = np.reshape(boxes, (-1, 4)).astype(float)
        found.append(
            {
                "boxes": boxes,
                "labels": np.array(labels, int),
                "scores": np.full(len(labels), 0.9),
                "masks": np.reshape(masks, (-1, *ids.shape)),
            }
        )
    return found


def padded_detector(images):
    """The same boxes, as KerasHub gives them."""
    made = {
        "boxes": np.full((len(images), 9, 4), -1.0),
        "labels": np.full((len(images), 9), -1),
        "confidence": np.full((len(images), 9), -1.0),
    }
    for number, one in enumerate(detector(images)):
        for key, values in zip(made, one.values(), strict=False):
            made[key][number, : len(values)] = values
    return made


def constant(*values):
    return lambda images: np.tile(np.float32(values), (len(images), 1))
