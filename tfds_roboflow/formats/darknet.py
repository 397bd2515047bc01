"""Darknet: YOLO rows beside each picture, and a text file of class names."""

from tfds_catsdogs.base.errors import DatasetError
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.tree import Tree
from tfds_roboflow.formats import common, yolo_rows
from tfds_roboflow.formats.collector import task_of_objects
from tfds_roboflow.formats.common import Match


def _class_files(tree: Tree) -> list[str]:
    return (
        tree.with_name("_darknet.labels")
        or tree.with_suffix(".names")
        or tree.with_name("classes.txt")
    )


def detect(tree: Tree) -> Match:
    own = tree.with_name("_darknet.labels")
    labels = list(yolo_rows.label_files(tree))
    if own:
        return Match(own, "" if labels else "pictures with a .txt file of the same name")
    if tree.with_suffix(".yaml", ".yml") or not yolo_rows.hold_rows(tree, labels):
        return Match()
    if lists := _class_files(tree):
        return Match(lists)
    beside = [path for path in labels if not yolo_rows.in_labels_folder(path)]
    return Match(
        beside,
        "_darknet.labels, which names the classes (or pass format='darknet' and class_names)",
    )


def read(tree: Tree, config: BuildConfig) -> Scan:
    common.required(tree, detect(tree), "Darknet")
    lists = common.ClassLists(tree, _class_files(tree), config.class_names)
    if not lists.usual:
        raise DatasetError(
            f"{tree.title} has no _darknet.labels. Add it, or give class_names in id order."
        )
    samples = yolo_rows.read_samples(tree, lists.beside)
    return Scan(samples, task_of_objects(samples, tree.ledger), "darknet", lists.merged())
