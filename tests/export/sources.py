"""Small sources with the traits that other tools stumble over."""

import json

from tests.helpers import picture, write
from tfds_catsdogs import prepare


def built(targets, **options):
    """A build of one image for each (split, target). Image n is called `n.png`."""
    rows = [
        {"file": f"{number}.png", "image": picture(number, (40, 60)), "split": split, **target}
        for number, (split, target) in enumerate(targets)
    ]
    return prepare(rows, **options)


def classes(class_names=None, **splits):
    """`classes(train="ant bee", test="bee -")`, where a dash is an unlabelled image."""
    targets = [
        (split, {} if name == "-" else {"label": name})
        for split, names in splits.items()
        for name in names.split()
    ]
    return built(targets, class_names=class_names)


def coco(folder, annotations, category=(), **options):
    """A build of one 32x24 training image for each annotation, and the source's own file."""
    document = {
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": 32, "height": 24}
            for n in range(len(annotations))
        ],
        "categories": [{"id": 1, "name": "person", **dict(category)}],
        "annotations": [
            {"id": n + 1, "image_id": n, "category_id": 1, "iscrowd": 0, "bbox": [2, 2, 28, 20]}
            | annotation
            for n, annotation in enumerate(annotations)
        ],
    }
    files = dict.fromkeys(f"train/{n}.jpg" for n in range(len(annotations)))
    source = write(folder, {**files, "train/_annotations.coco.json": json.dumps(document)})
    return prepare(source, **options), source / "train/_annotations.coco.json"
