"""Each image of the page with its labels, and its annotations as shapes that the script draws."""

import io
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
from PIL import Image

from tfds_catsdogs.base import number_text
from tfds_catsdogs.base.names import image_and_object, is_background
from tfds_catsdogs.base.threads import thread_map
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.reporting import drawing
from tfds_catsdogs.reporting.review import pixels
from tfds_catsdogs.reporting.review.sections import Section
from tfds_catsdogs.store import before_fixes
from tfds_catsdogs.store.before_fixes import BeforeFixes, UnfixedImage
from tfds_catsdogs.store.dataset import StoredDataset, StoredExample
from tfds_catsdogs.store.fingerprinting import memo_of

_SIDE, _SIDE_WITH_ANNOTATIONS = 640, 1280
_TINT = 120

Described = dict[str, Any]
"""`templates/review/data.js` lists the keys."""


class _Shapes:
    """Implements `services.Canvas`. Only masks become pixels."""

    def __init__(self, image: Image.Image, class_names: Sequence[str]) -> None:
        self._size, self._names = image.size, class_names
        self.outlines: list[list[list[float]]] = []
        self.keypoints: list[dict[str, object]] = []
        self.masks: Image.Image | None = None

    def box(self, yxyx: Sequence[float], label: int) -> None:
        top, left, bottom, right = yxyx
        self.outlines.append(_corners(left, top, right, bottom))

    def outline(self, points: np.ndarray, label: int) -> None:
        self.outlines.append(_rounded(points))

    def point(self, x: float, y: float, label: int, *, hollow: bool) -> None:
        self.keypoints.append({"at": _rounded([x, y]), "label": label, "is_hidden": bool(hollow)})

    def tint(self, mask: np.ndarray, label: int) -> None:
        self.masks = self.masks or Image.new("RGBA", self._size)
        fitted = masks.fitted(mask.view(np.uint8), 1, (self._size[1], self._size[0]))
        self.masks.paste((*drawing.colour(label), _TINT), mask=Image.fromarray(fitted * 255))

    def is_background(self, label: int) -> bool:
        return is_background(self._names[label])

    def name_area(self, mask: np.ndarray, label: int) -> None:
        """The page has a legend instead."""


def _rounded(numbers: Any) -> Any:
    return np.asarray(numbers, float).round(4).tolist()


def _corners(left: float, top: float, right: float, bottom: float) -> list[list[float]]:
    return _rounded([[left, top], [right, top], [right, bottom], [left, bottom]])


def images_of(
    stored: StoredDataset,
    sections: Sequence[Section],
    before: BeforeFixes | None,
    present: Set[str],
    budget: int,
) -> list[Described]:
    unfixed = before["images"] if before else {}
    is_annotated = stored.task.has_objects or stored.task.labels_pixels
    groups = []
    for section in sections:
        names = (name if name in present else image_and_object(name)[0] for name in section.names)
        groups.append(([*dict.fromkeys(names)], _SIDE_WITH_ANNOTATIONS if is_annotated else _SIDE))
    wanted = {name for names, _ in groups for name in names}
    allowed = pixels.allowances(groups, budget)

    def describe(found: tuple[str, StoredExample]) -> Described:
        split, example = found
        name = example.name
        return _stored(stored, split, example, _unfixed_of(name, unfixed), allowed.get(name, 0))

    examples = ((s, e) for s in stored.splits for e in stored.examples(s) if e.name in wanted)
    described = list(thread_map(describe, examples, lambda found: len(found[1].data)))
    gone = {name: unfixed[name] for name in sorted(wanted - present) if name in unfixed}
    return [*described, *_not_stored(stored, gone, allowed)]


def _unfixed_of(name: str, unfixed: Mapping[str, UnfixedImage]) -> UnfixedImage | None:
    """A crop has its image's split, and its object's label."""
    whole, number = image_and_object(name)
    if name in unfixed or whole not in unfixed:
        return unfixed.get(name)
    labels = [found["label"] for found in unfixed[whole]["objects"] if found["number"] == number]
    return unfixed[whole] | {"labels": labels}


def _stored(
    stored: StoredDataset,
    split: str,
    example: StoredExample,
    unfixed: UnfixedImage | None,
    allowance: int,
) -> Described:
    side, targets = pixels.side_for(allowance), example.targets
    image = example.image(at_least=(side, side)).convert("RGB")
    image.thumbnail((side, side))
    shapes = _Shapes(image, stored.class_names)
    stored.task.draw(targets, shapes)
    labels = [stored.class_names[label] for label in targets.labels]
    numbers = stored.manifest.object_numbers.get(example.name) or range(len(shapes.outlines))
    objects: dict[int, Described] = {
        number: {"number": number, "labels": [label], "outline": outline, "is_stored": True}
        for number, label, outline in zip(numbers, labels, shapes.outlines, strict=False)
    }
    if stored.task.labels_pixels:
        labels = [label for label in labels if not is_background(label)]
    described = {
        "name": example.name,
        "is_stored": True,
        "split": split,
        "labels": [] if stored.task.has_objects else _answer(labels, targets.numbers),
        "size": example.size(),
        "layers": pixels.within(allowance, image, shapes.masks),
        "keypoints": shapes.keypoints,
    }
    if unfixed:
        described["was"] = _as_in_source(unfixed)
        for found in _objects_in(unfixed) if stored.task.has_objects else ():
            objects.setdefault(found["number"], found)["was"] = {"labels": found["labels"]}
    return described | {"objects": [objects[number] for number in sorted(objects)]}


def _not_stored(
    stored: StoredDataset, gone: Mapping[str, UnfixedImage], allowed: Mapping[str, int]
) -> Iterator[Described]:
    digests = [image["digest"] for image in gone.values()]
    thumbnails = memo_of(stored).recall(before_fixes.THUMBNAIL_KIND, digests)
    for name, unfixed in gone.items():
        described = {"name": name, "is_stored": False, "keypoints": [], "layers": []}
        if data := thumbnails.get(unfixed["digest"]):
            image = Image.open(io.BytesIO(data)).convert("RGB")
            described["size"] = image.height, image.width
            described["layers"] = pixels.within(allowed.get(name, 0), image, None)
        yield described | _as_in_source(unfixed) | {"objects": _objects_in(unfixed)}


def _answer(labels: Sequence[str], numbers: Sequence[float]) -> list[str]:
    return [*labels, *map(number_text.exact, numbers)]


def _as_in_source(unfixed: UnfixedImage) -> Described:
    return {"split": unfixed["split"], "labels": _answer(unfixed["labels"], unfixed["numbers"])}


def _objects_in(unfixed: UnfixedImage) -> list[Described]:
    return [
        {
            "number": found["number"],
            "labels": [found["label"]],
            "outline": _corners(*found["relative_xyxy"]),
            "is_stored": False,
        }
        for found in unfixed["objects"]
    ]
