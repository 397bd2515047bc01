"""COCO JSON: boxes, polygons, run lengths and keypoints."""

import re
from typing import Any

from tfds_catsdogs.core import documents, masks, names, text
from tfds_catsdogs.core.documents import field, text_field
from tfds_catsdogs.core.errors import Fault
from tfds_catsdogs.core.labels import task_of_objects
from tfds_catsdogs.core.options import BuildConfig
from tfds_catsdogs.core.samples import Annotation, Origin, RunLengths, Sample, Scan, hull
from tfds_catsdogs.core.tree import Tree
from tfds_roboflow.formats import common
from tfds_roboflow.formats.common import Collector, Match

_SECTIONS = re.compile(r'"(images|annotations|categories)"\s*:\s*\[', re.I)
_FIELDS = re.compile(r'"(file_name|category_id|supercategory|licenses)"', re.I)


def detect(tree: Tree) -> Match:
    found = [path for path in tree.with_suffix(".json") if _looks_like_coco(tree, path)]
    # COCO's own download has three kinds of file for the same pictures.
    found = [path for path in found if "instances_" in path] or found
    return common.match(tree, found, [], "")


def _looks_like_coco(tree: Tree, path: str) -> bool:
    if path.lower().endswith(".coco.json"):
        return True
    start = text.glance(tree, path)
    return start.lstrip().startswith("{") and bool(
        _SECTIONS.search(start) and _FIELDS.search(start)
    )


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    paths = common.train_first(common.required(tree, detect(tree), "COCO"))
    class_ids: dict[str, float] = {}
    parents: set[str] = set()
    keypoint_names: list[str] = []
    for path in paths:
        document = documents.read_json(tree, path)
        try:
            categories = _categories(field(document, "categories", list))
            pictures = _pictures(tree, path, field(document, "images", list), collector)
            annotations = field(document, "annotations", list, [])
        except Fault as fault:
            raise Fault(f"it is not COCO: {fault.cause}", path) from fault
        used = _add_objects(tree, path, annotations, categories, pictures)
        dummies = _dummies(categories, used)
        parents.update(text_field(categories[number], "name") for number in dummies)
        kept = {
            number: category for number, category in categories.items() if number not in dummies
        }
        class_names = dict(
            zip(kept, names.class_list(text_field(c, "name") for c in kept.values()), strict=True)
        )
        for number, name in class_names.items():
            class_ids.setdefault(name, number)
            for annotation in used.get(number, []):
                annotation.label = name
            listed = kept[number].get("keypoints")
            if isinstance(listed, list) and len(listed) > len(keypoint_names):
                keypoint_names = [str(point) for point in listed]
    if dropped := parents - class_ids.keys():
        tree.ledger.note(
            f"The parent category {', '.join(sorted(dropped))} has no objects, and is no class."
        )
    samples = collector.samples()
    class_list = sorted(class_ids, key=lambda name: class_ids[name])
    task = task_of_objects(samples, tree.ledger)
    return Scan(samples, task, "coco", class_list, keypoint_names=keypoint_names)


def _key(value: Any) -> str:
    """Ids as text, so that 7, 7.0 and "7" agree."""
    if isinstance(value, list | dict):
        raise Fault(f"an id is {text.brief(value)}")
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value).strip()


def _categories(listed: list[Any]) -> dict[int, dict[str, Any]]:
    categories = {text.whole_number(field(category, "id")): category for category in listed}
    if len(categories) < len(listed):
        raise Fault("two categories share an id")
    for category in listed:
        text_field(category, "name")
    return dict(sorted(categories.items()))


def _dummies(categories: dict[int, dict[str, Any]], used: dict[int, list[Annotation]]) -> set[int]:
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
    tree: Tree, path: str, listed: list[Any], collector: Collector
) -> dict[str, Sample | None]:
    pictures: dict[str, Sample | None] = {}
    for image in listed:
        key = _key(field(image, "id"))
        if key in pictures:
            raise Fault(f"two images share the id {key}")
        pictures[key] = None
        with tree.ledger.guard(path, about=f"image {key}"):
            pictures[key] = sample = collector.named(path, text_field(image, "file_name"))
            sizes = (field(image, side, default=None) for side in ("height", "width"))
            sample.declared_size = common.declared_size(*sizes)
    return pictures


def _add_objects(
    tree: Tree,
    path: str,
    listed: list[Any],
    categories: dict[int, dict[str, Any]],
    pictures: dict[str, Sample | None],
) -> dict[int, list[Annotation]]:
    """Returns the objects by category id; their labels are still to be set."""
    used: dict[int, list[Annotation]] = {}
    claimed = {id(sample) for sample in pictures.values() if sample and sample.objects}
    for position, entry in enumerate(listed):
        given = entry.get("id", position) if isinstance(entry, dict) else position
        origin = Origin(path, item=f"annotation {text.brief(given)}")
        with tree.ledger.guard(path, losing="object", about=origin.item):
            number = text.whole_number(field(entry, "category_id"))
            if number not in categories:
                raise Fault(f"the category id {number} is unknown")
            used.setdefault(number, [])
            if (key := _key(field(entry, "image_id"))) not in pictures:
                raise Fault(f"the image id {key} is unknown")
            if sample := pictures[key]:
                if id(sample) in claimed:
                    raise Fault(f"another file already annotates {sample.name}")
                annotation = _annotation(entry, origin, tree.limits.max_pixels)
                sample.objects.append(annotation)
                used[number].append(annotation)
                if entry.get("iscrowd") in (1, "1"):
                    tree.ledger.note("Crowd regions (iscrowd) are stored as ordinary objects.")
    return used


def _annotation(entry: dict[str, Any], origin: Origin, max_pixels: float) -> Annotation:
    annotation = Annotation("", origin, (0, 0, 0, 0))
    outline = field(entry, "segmentation", default=[])
    if isinstance(outline, dict) and outline:
        annotation.run_lengths = _run_lengths(outline, max_pixels)
    elif isinstance(outline, list) and outline:
        rings = outline if isinstance(outline[0], list) else [outline]
        annotation.polygons = tuple(ring for ring in map(common.points_of, rings) if len(ring) >= 3)
    if points := field(entry, "keypoints", list, []):
        annotation.keypoints = common.points_of(points, 3)
    if (box := field(entry, "bbox", list, [])) or not annotation.has_outline:
        x, y, width, height = common.box_of(box)
        annotation.xyxy = (x, y, x + width, y + height)
    else:
        annotation.xyxy = hull(masks.outline_points(annotation))
    return annotation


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
