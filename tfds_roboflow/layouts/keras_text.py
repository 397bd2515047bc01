"""Keras text: a line for each image, with `xmin,ymin,xmax,ymax,class` groups."""

import re

from tfds_catsdogs.base.errors import Fault, LayoutError
from tfds_catsdogs.imaging import images
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Scan
from tfds_catsdogs.source import text
from tfds_catsdogs.source.tree import Tree

# File names may hold spaces, so the name ends at its last image suffix.
_LINE = re.compile(
    rf"""["']?(.*(?:{"|".join(map(re.escape, sorted(images.SUFFIXES)))}))["']?(?:\s+(.*))?""", re.I
)


def detect(tree: Tree) -> Match:
    found = tree.with_name("_annotations.txt")
    lists = tree.with_name("_classes.txt")
    if not lists:
        return common.match(found, "_classes.txt, which names the classes")
    return common.with_pictures(tree, found) if found else common.match(lists, "_annotations.txt")


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    lists = common.ClassLists(tree, tree.with_name("_classes.txt"), config.class_names)
    paths = common.required(tree, Match(tree.with_name("_annotations.txt")), "Keras text")
    if not lists.usual:
        raise LayoutError(
            f"{tree.title} has no classes in _classes.txt. Give class_names in id order."
        )
    for path in paths:
        class_names = lists.beside(path)
        for line, content in text.lines(text.read_text(tree, path)):
            with tree.ledger.guard(path, line, losing="image"):
                if not (parts := _LINE.fullmatch(content)):
                    raise Fault("it does not begin with an image's name")
                sample = collector.named(path, parts[1])
                for group in re.sub(r"\s*[,;]\s*", ",", parts[2] or "").split():
                    with tree.ledger.guard(path, line, losing="object"):
                        *sides, number = group.split(",")
                        box, label = common.box_of(sides), common.class_at(class_names, number)
                        sample.objects.append(Annotation(label, Place(path, line), box))
    return Scan(collector.samples(), "detection", "keras", lists.merged())
