"""COCO JSON: boxes, polygons, run lengths and keypoints."""

import dataclasses
import math
import posixpath
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.imaging import masks
from tfds_catsdogs.layouts.annotations import common, shapes
from tfds_catsdogs.layouts.annotations.collector import Collector, Draft, task_of_objects
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, RunLengths, Scan, hull
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import field, text_field
from tfds_catsdogs.source.tree import Tree

_SECTIONS = re.compile(r'"(images|annotations|categories)"\s*:\s*\[', re.I)
_FIELDS = re.compile(r'"(file_name|category_id|supercategory|licenses)"', re.I)
_OTHER_KINDS = re.compile("captions|panoptic|image_info|stuff_")
_LONG_GLANCE = 64 << 20


def detect(tree: Tree) -> Match:
    found = [path for path in tree.with_suffix(".json") if _looks_like_coco(tree, path)]
    return common.with_pictures(tree, found)


def _looks_like_coco(tree: Tree, path: str) -> bool:
    if path.lower().endswith(".coco.json"):
        return True
    start = text.glance(tree, path)
    if not start.lstrip().startswith("{") or '"shapes"' in start:
        return False
    is_plain = _SECTIONS.search(start) and _FIELDS.search(start)
    if not is_plain and len(start) < tree.files[path].size and path not in tree.sidecars:
        start = text.glance(tree, path, _LONG_GLANCE)  # Long notes or outlines may come first.
    return bool(_SECTIONS.search(start) and _FIELDS.search(start))


def _for_task(tree: Tree, paths: Sequence[str], task: str | None) -> list[str]:
    """COCO's own download has several kinds of file for the same images."""
    for start in ["person_keypoints_"] * (task == "keypoints") + ["instances_"]:
        if chosen := [path for path in paths if start in posixpath.basename(path)]:
            break
    else:
        chosen = [p for p in paths if not _OTHER_KINDS.search(posixpath.basename(p))] or list(paths)
    for path in set(paths) - set(chosen):
        hint = "; task='keypoints' reads it" if "keypoints" in path else ""
        tree.ledger.ignore(path, f"annotations for another task{hint}")
    return chosen


def _refuse_other_kinds(path: str, document: object) -> None:
    first: object = next(iter(field(document, "annotations", list, [])), {})
    for key, kind in (("segments_info", "panoptic COCO"), ("caption", "captions")):
        if isinstance(first, dict) and key in first:
            raise LayoutError(
                f"{path} holds {kind}, which no task here stores. Add the dataset's instances "
                "file, or pass labels='folders' to disregard it."
            )


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    paths = common.train_first(
        _for_task(tree, common.required(tree, detect(tree), "COCO"), config.task)
    )
    class_ids: dict[str, float] = {}
    parents: set[str] = set()
    keypoint_names: list[str] = []
    flips: dict[str, list[int]] = {}
    for path in paths:
        document = documents.read_json(tree, path)
        # One file for all splits is often copied into each split's folder.
        copies = [p for p in paths if tree.files[p].size == tree.files[path].size and p != path]
        copies = [p for p in copies if tree.load(p) == tree.load(path)]
        try:
            _refuse_other_kinds(path, document)
            categories = _categories(field(document, "categories", list))
            pictures = _pictures(tree, path, field(document, "images", list), collector, copies)
            annotations = field(document, "annotations", list, [])
        except Fault as fault:
            raise Fault(f"it is not COCO: {fault.cause}", path) from fault
        found, used = _objects(tree, path, annotations, categories, pictures)
        dummies = _dummies(categories, used)
        parents.update(text_field(categories[number], "name") for number in dummies)
        kept = {
            number: category for number, category in categories.items() if number not in dummies
        }
        class_names = dict(
            zip(kept, names.class_list(text_field(c, "name") for c in kept.values()), strict=True)
        )
        for draft, number, annotation in found:
            draft.objects.append(dataclasses.replace(annotation, label=class_names[number]))
        for number, name in class_names.items():
            class_ids.setdefault(name, number)
            listed = kept[number].get("keypoints")
            points = list(map(str, listed)) if isinstance(listed, list) else []
            keypoint_names = max(keypoint_names, points, key=len)
            flips[name] = flips.get(name) or names.mirrored_order(points)
    if dropped := parents - class_ids.keys():
        tree.ledger.note(
            f"The parent category {', '.join(sorted(dropped))} has no objects, and is no class."
        )
    samples = collector.samples()
    class_list = sorted(class_ids, key=lambda name: class_ids[name])
    task = task_of_objects(samples, tree.ledger)
    return Scan(
        samples, task, "coco", class_list, keypoint_names=keypoint_names, keypoint_flips=flips
    )


def _key(value: object) -> str:
    """Ids as text, so that 7, 7.0 and "7" agree."""
    if isinstance(value, list | dict):
        raise Fault(f"an id is {text.brief(value)}")
    return text.spelled(value).strip()


def _categories(listed: list[Any]) -> dict[int, dict[str, Any]]:
    categories = {text.whole_number(field(category, "id")): category for category in listed}
    if len(categories) < len(listed):
        raise Fault("two categories share an id")
    for category in listed:
        text_field(category, "name")
    return dict(sorted(categories.items()))


def _dummies(categories: dict[int, dict[str, Any]], used: set[int]) -> set[int]:
    """Roboflow's group: a root category that others name as their parent, and no object uses.

    It is told by id, since a real class may share its name.
    """
    parents = {
        number: str(field(c, "supercategory", default="none")) for number, c in categories.items()
    }
    named = set(parents.values())
    return {
        number
        for number, category in categories.items()
        if number not in used
        and parents[number].lower() in ("none", "")
        and text_field(category, "name") in named - {parents[number]}
    }


def _pictures(
    tree: Tree, path: str, listed: list[Any], collector: Collector, copies: list[str]
) -> dict[str, Draft | None]:
    pictures: dict[str, Draft | None] = {}
    for image in listed:
        key = _key(field(image, "id"))
        if key in pictures:
            raise Fault(f"two images share the id {key}")
        pictures[key] = None
        with tree.ledger.guard(path, losing="image", about=f"image {key}"):
            name = text_field(image, "file_name")
            owners = (p for p in (path, *copies) if collector.index_for(p).candidates(name))
            pictures[key] = sample = collector.named(next(owners, path) if copies else path, name)
            sizes = (field(image, side, default=None) for side in ("height", "width"))
            sample.declared_size = common.declared_size(*sizes)
    return pictures


def _objects(
    tree: Tree,
    path: str,
    listed: list[Any],
    categories: dict[int, dict[str, Any]],
    pictures: dict[str, Draft | None],
) -> tuple[list[tuple[Draft, int, Annotation]], set[int]]:
    """Each sound object, still unnamed, with its image and category id; and the ids in use."""
    found, used = [], set()
    for position, entry in enumerate(listed):
        given = entry.get("id", position) if isinstance(entry, dict) else position
        place = Place(path, item=f"annotation {text.brief(given)}")
        with tree.ledger.guard(path, losing="object", about=place.item):
            number = text.whole_number(field(entry, "category_id"))
            if number not in categories:
                raise Fault(f"the category id {number} is unknown")
            used.add(number)
            if (key := _key(field(entry, "image_id"))) not in pictures:
                raise Fault(f"the image id {key} is unknown")
            if sample := pictures[key]:
                found.append((sample, number, _annotation(entry, place, tree.limits.max_pixels)))
    return found, used


def _annotation(entry: dict[str, Any], place: Place, max_pixels: float) -> Annotation:
    runs, polygons = None, []
    outline = field(entry, "segmentation", default=[])
    if isinstance(outline, dict) and outline:
        runs = _run_lengths(outline, max_pixels)
    elif isinstance(outline, list) and outline:
        rings = outline if isinstance(outline[0], list) else [outline]
        polygons = [ring for ring in map(common.points_of, rings) if len(ring) >= 3]
    listed = field(entry, "keypoints", list, [])
    points = common.points_of(listed, 3) if listed else None
    if (box := field(entry, "bbox", list, [])) or not (runs or polygons):
        x, y, width, height = common.box_of(box)
        xyxy = (x, y, x + width, y + height)
    else:
        xyxy = hull(masks.extremes(runs) if runs else np.concatenate(polygons))
    flags = frozenset(["is_crowd"] if field(entry, "iscrowd", default=0) in (1, "1") else [])
    item = Annotation(
        "", place, xyxy, polygons=tuple(polygons), run_lengths=runs, keypoints=points, flags=flags
    )
    if text.is_number(given := field(entry, "area", default=0)):
        area, box_area = max(text.number(given), 0), (xyxy[2] - xyxy[0]) * (xyxy[3] - xyxy[1])
        # Many tools write the area of the box, which a box needs no record of.
        if points is not None or not math.isclose(area, box_area, rel_tol=0.02, abs_tol=1):
            item = dataclasses.replace(item, stated_area=area)
    # CVAT writes a box as it was before it was turned. An outline is already turned.
    attributes = field(entry, "attributes", default=None)
    if isinstance(attributes, dict) and not item.has_outline:
        return shapes.with_cvat_rotation(item, attributes.get("rotation"))
    return item


def _run_lengths(outline: dict[str, Any], max_pixels: float) -> RunLengths:
    size = [text.whole_number(side) for side in field(outline, "size", list)]
    counts = field(outline, "counts")
    if isinstance(counts, str):
        counts = _unpack_counts(counts)
    if (
        len(size) != 2
        or min(size) < 1
        or size[0] * size[1] > max_pixels
        or not isinstance(counts, list)
    ):
        raise Fault("its run-length mask has a bad size, or no counts")
    counts = [text.whole_number(count) for count in counts]
    if sum(counts) != size[0] * size[1] or min(counts) < 0:
        raise Fault("its run lengths do not add up to the mask's size")
    return RunLengths((size[0], size[1]), counts)


def _unpack_counts(packed: str) -> list[int]:
    """COCO's string form: signed numbers in 5-bit groups, each relative to the last but one."""
    counts: list[int] = []
    value = shift = 0
    for character in packed:
        group = ord(character) - 48
        if not 0 <= group < 64 or shift > 60:
            raise Fault("its run lengths are not in COCO's string form")
        value |= (group & 31) << shift
        shift += 5
        if not group & 32:
            value -= (1 << shift) if group & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
