"""Darknet: YOLO rows beside each image, and a text file of class names."""

from tfds_catsdogs.base.errors import LayoutError
from tfds_catsdogs.layouts.annotations import common, yolo, yolo_rows
from tfds_catsdogs.layouts.annotations.collector import task_of_objects
from tfds_catsdogs.layouts.protocol import NO_MATCH, Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Scan
from tfds_catsdogs.source.tree import Tree


def detect(tree: Tree) -> Match:
    own = tree.with_name("_darknet.labels")
    labels = list(yolo_rows.label_files(tree))
    if own:
        return common.match(own, "" if labels else "images with a .txt file of the same name")
    if yolo.settings_files(tree) or not yolo_rows.hold_rows(tree, labels):
        return NO_MATCH
    return common.match(yolo_rows.class_files(tree))


def read(tree: Tree, config: BuildConfig) -> Scan:
    common.required(tree, Match(list(yolo_rows.label_files(tree))), "Darknet")
    lists = common.ClassLists(tree, yolo_rows.class_files(tree), config.class_names)
    if not lists.usual:
        raise LayoutError(
            f"{tree.title} has no _darknet.labels. Add it, or give class_names in id order."
        )
    samples = yolo_rows.read_samples(tree, lists.beside)
    return Scan(samples, task_of_objects(samples, tree.ledger), "darknet", lists.merged())
