"""YOLOv5 and later: boxes, polygons, oriented boxes and poses.

The paths in `data.yaml` are too often stale to use; labels are paired with pictures by name.
"""

import dataclasses
import re

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import DatasetError, Fault
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Sample, Scan, corners_of
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import field
from tfds_catsdogs.source.tree import Tree
from tfds_roboflow.formats import common, yolo_rows
from tfds_roboflow.formats.collector import task_of_objects
from tfds_roboflow.formats.common import Match


def _settings_files(tree: Tree) -> list[str]:
    found = tree.with_name("data.yaml", "data.yml") or [
        path
        for path in tree.with_suffix(".yaml", ".yml")
        if re.search(r"^names\s*:", text.glance(tree, path), re.M)
    ]
    return sorted(found, key=lambda path: (path.count("/"), path))


def detect(tree: Tree) -> Match:
    settings = _settings_files(tree)
    labels = [path for path in tree.with_suffix(".txt") if yolo_rows.in_labels_folder(path)]
    if settings and yolo_rows.label_files(tree):
        return Match(settings)
    if settings:
        lacks = "pictures in images/ with label files of the same name in labels/"
        return Match(
            settings, lacks, is_telling=bool(labels) or any("images/" in p for p in tree.pictures)
        )
    if yolo_rows.hold_rows(tree, labels) and not tree.with_name("classes.txt", "obj.names"):
        return Match(
            labels, "data.yaml, which names the classes (or pass format='yolo' and class_names)"
        )
    return Match()


def read(tree: Tree, config: BuildConfig) -> Scan:
    common.required(tree, detect(tree), "YOLO")
    settings = _settings_files(tree)
    keypoint_shape = None
    if settings:
        class_names, keypoint_shape = _read_settings(tree, settings[0])
        for other in settings[1:]:
            if _read_settings(tree, other)[0] != class_names:
                raise DatasetError(
                    f"{settings[0]} and {other} list different classes. Give one export."
                )
    elif config.class_names:
        class_names = list(config.class_names)
    else:
        raise DatasetError(
            f"{tree.title} has no data.yaml. Add it, or give class_names in id order."
        )
    samples = yolo_rows.read_samples(tree, lambda path: class_names, keypoint_shape)
    if _are_oriented(tree, samples, config.task):
        samples = [
            dataclasses.replace(s, objects=tuple(map(_oriented, s.objects))) for s in samples
        ]
    scan = Scan(
        samples,
        task_of_objects(samples, tree.ledger),
        "yolo",
        class_names,
        unclaimed="no label file lies beside it or its neighbours",
    )
    return _with_poses(scan, tree, settings[0], keypoint_shape[0]) if keypoint_shape else scan


def _with_poses(scan: Scan, tree: Tree, path: str, count: int) -> Scan:
    """Adds the keypoints' names and mirror order."""
    settings = documents.read_yaml(tree, path)
    everyone = list(range(count))
    listed = field(settings, "flip_idx", default=[])
    given = [int(n) for n in listed if str(n).isdecimal()] if isinstance(listed, list) else []
    if listed and sorted(given) != everyone:
        tree.ledger.note(f"flip_idx in {path} does not list each keypoint once, and was not used.")
        given = []
    by_class = field(settings, "kpt_names", default={})
    flips: dict[str, list[int]] = {}
    longest: list[str] = []
    for number, name in enumerate(scan.class_names or ()):
        own = (
            by_class.get(str(number), by_class.get(name))
            if isinstance(by_class, dict)
            else by_class
        )
        points = list(map(str, own)) if isinstance(own, list) and len(own) == count else []
        longest = longest or points
        # Exports list the points in their own order when nobody has said which are pairs.
        flips[name] = (given in ([], everyone) and names.mirrored_order(points)) or given
    return dataclasses.replace(scan, keypoint_names=longest, keypoint_flips=flips)


def _read_settings(tree: Tree, path: str) -> tuple[list[str], tuple[int, int] | None]:
    settings = documents.read_yaml(tree, path)
    try:
        class_names = _class_names(field(settings, "names"))
        count = field(settings, "nc", str, "")
        if count and text.whole_number(count) != len(class_names):
            raise Fault(
                f"nc is {count}, but there are {len(class_names)} names, so ids may be shifted"
            )
        shape = [text.whole_number(n) for n in field(settings, "kpt_shape", list, [])]
        if shape and (len(shape) != 2 or shape[0] < 1 or shape[1] not in (2, 3)):
            raise Fault("kpt_shape is not [points, 2 or 3]")
    except Fault as fault:
        raise Fault(fault.cause, path) from fault
    return class_names, (shape[0], shape[1]) if shape else None


def _class_names(listed: object) -> list[str]:
    if isinstance(listed, dict):
        by_id = {text.whole_number(number): name for number, name in listed.items()}
        if not by_id or min(by_id) < 0 or max(by_id) > 100_000:
            raise Fault("the ids under names must count from 0")
        listed = [by_id.get(number, "") for number in range(max(by_id) + 1)]
    if not isinstance(listed, list) or not listed or not all(isinstance(n, str) for n in listed):
        raise Fault("names is not a list of class names")
    return names.class_list(listed)


def _are_oriented(tree: Tree, samples: list[Sample], task: str | None) -> bool:
    """An oriented row looks like a polygon; the README or the shapes tell them apart."""
    objects = [item for sample in samples for item in sample.objects]
    rings = [item.polygons[0] for item in objects if item.polygons]
    if not rings or any(len(ring) != 4 for ring in rings):
        return False
    readme = "".join(text.glance(tree, path) for path in tree.with_name("readme.roboflow.txt"))
    if task != "oriented_boxes" and "Oriented" not in readme:
        corners = np.stack(rings)
        # Stretching a picture makes a rectangle a parallelogram; clipping spoils a few.
        skew = np.abs(corners[:, 0] + corners[:, 2] - corners[:, 1] - corners[:, 3]).max(axis=1)
        if len(rings) < len(objects) or (skew < 0.01).mean() < 0.8:
            return False
        if task is None:
            tree.ledger.note(
                "Every row has the four corners of a box, so they were read as oriented boxes. "
                "task='instance_segmentation' reads them as polygons."
            )
    return True


def _oriented(item: Annotation) -> Annotation:
    corners = item.polygons[0] if item.polygons else corners_of(item.xyxy)
    return dataclasses.replace(item, corners=corners, polygons=())
