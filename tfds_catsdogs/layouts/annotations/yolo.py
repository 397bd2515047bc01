"""YOLOv5 and later: boxes, polygons, oriented boxes and poses.

The paths in `data.yaml` are often stale, so labels are paired with images by name.
"""

import dataclasses
import posixpath
import re

import numpy as np

from tfds_catsdogs.base import names
from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.layouts.annotations import common, yolo_rows
from tfds_catsdogs.layouts.annotations.collector import as_oriented, task_of_objects
from tfds_catsdogs.layouts.protocol import NO_MATCH, Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Sample, Scan
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import field
from tfds_catsdogs.source.tree import Tree


def settings_files(tree: Tree) -> list[str]:
    """Those with names come first. A model's settings have `nc` too, but also a backbone."""
    found = tree.with_name("data.yaml", "data.yml") or _having(tree, "names") or _having(tree, "nc")
    return sorted(found, key=lambda path: (path.count("/"), path))


def _having(tree: Tree, key: str) -> list[str]:
    starts = {path: text.glance(tree, path) for path in tree.with_suffix(".yaml", ".yml")}
    pattern = re.compile(rf"^{key}\s*:", re.M)
    return [
        path for path, start in starts.items() if pattern.search(start) and "backbone" not in start
    ]


def _leave_out_inner_datasets(tree: Tree, outer: str) -> None:
    """A folder with labels and a class list of its own counts its ids otherwise."""
    class_names, home = _read_settings(tree, outer)[0], posixpath.dirname(outer)
    for path in _having(tree, "names"):
        folder = posixpath.dirname(path)
        is_below = folder != home and (not home or folder.startswith(f"{home}/"))
        if path not in tree.files or not is_below:
            continue
        is_inside = {label.startswith(f"{folder}/") for label in yolo_rows.label_files(tree)}
        if is_inside == {True, False} and _read_settings(tree, path)[0] != class_names:
            inner = {file for file in tree.files if file.startswith(f"{folder}/")}
            for file in inner - {path}:
                tree.ledger.ignore(file, f"part of another dataset, with the classes of {path}")
            tree.hide(inner)
            tree.ledger.warn(
                f"{folder} was left out, since {path} lists other classes than {outer}. Give that "
                "folder to read it."
            )


def detect(tree: Tree) -> Match:
    settings = settings_files(tree)
    paired = list(yolo_rows.label_files(tree))
    if settings and paired:
        return common.match(settings)
    labels = [path for path in tree.with_suffix(".txt") if yolo_rows.in_labels_folder(path)]
    lacks = "images in images/ with label files of the same name in labels/"
    if settings:
        is_telling = bool(labels) or any("images/" in path for path in tree.pictures)
        return common.match(settings, lacks, is_telling=is_telling)
    if yolo_rows.class_files(tree):
        return NO_MATCH
    if yolo_rows.hold_rows(tree, paired, relative=True):
        return common.match(paired)
    return (
        common.match(labels, lacks)
        if yolo_rows.hold_rows(tree, labels, relative=True)
        else NO_MATCH
    )


def read(tree: Tree, config: BuildConfig) -> Scan:
    if settings := settings_files(tree):
        _leave_out_inner_datasets(tree, settings[0])
        settings = settings_files(tree)
    else:
        common.required(tree, Match(list(yolo_rows.label_files(tree))), "YOLO")
    class_names, count, keypoint_shape = (
        _read_settings(tree, settings[0]) if settings else ([], 0, None)
    )
    for other in settings[1:]:
        if _read_settings(tree, other)[0] != class_names:
            raise LayoutError(f"{settings[0]} and {other} list different classes. Give one export.")
    class_names = class_names or list(config.class_names or ())
    if not class_names:
        count = count or yolo_rows.class_count(tree)
        class_names = list(map(str, range(count)))
        tree.ledger.note("Nothing names the classes, so ids do. class_names= names them in order.")
    samples = yolo_rows.read_samples(tree, lambda path: class_names, keypoint_shape)
    is_declared = (
        settings and field(documents.read_yaml(tree, settings[0]), "task", default="") == "obb"
    )
    if _are_oriented(tree, samples, config.task or ("oriented_boxes" if is_declared else None)):
        samples = [
            dataclasses.replace(s, objects=tuple(map(as_oriented, s.objects))) for s in samples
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


def _read_settings(tree: Tree, path: str) -> tuple[list[str], int, tuple[int, int] | None]:
    settings = documents.read_yaml(tree, path)
    try:
        listed = field(settings, "names", default=None)
        class_names = _class_names(listed) if listed else []
        count = text.whole_number(field(settings, "nc", str, "") or 0)
        if not 0 <= count <= yolo_rows.MOST_CLASSES:
            raise Fault(f"nc is {count}, which is no count of classes")
        if count and class_names and count != len(class_names):
            raise Fault(
                f"nc is {count}, but there are {len(class_names)} names, so ids may be shifted"
            )
        shape = [text.whole_number(n) for n in field(settings, "kpt_shape", list, [])]
        if shape and (len(shape) != 2 or shape[0] < 1 or shape[1] not in (2, 3)):
            raise Fault("kpt_shape is not [points, 2 or 3]")
    except Fault as fault:
        raise Fault(fault.cause, path) from fault
    return class_names, count, (shape[0], shape[1]) if shape else None


def _class_names(listed: object) -> list[str]:
    if isinstance(listed, dict):
        by_id = {text.whole_number(number): name for number, name in listed.items()}
        if not by_id or min(by_id) < 0 or max(by_id) > yolo_rows.MOST_CLASSES:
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
        # Stretching an image makes a rectangle a parallelogram; clipping spoils a few.
        skew = np.abs(corners[:, 0] + corners[:, 2] - corners[:, 1] - corners[:, 3]).max(axis=1)
        if len(rings) < len(objects) or (skew < 0.01).mean() < 0.8:
            return False
        if task is None:
            tree.ledger.note(
                "Every row has the four corners of a box, so they were read as oriented boxes. "
                "task='instance_segmentation' reads them as polygons."
            )
    return True
