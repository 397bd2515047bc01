"""Hugging Face's `metadata.jsonl` with objects: lists of boxes, and of their categories."""

import re

from tfds_catsdogs.base.errors import Fault
from tfds_catsdogs.layouts import class_lists
from tfds_catsdogs.layouts.annotations import common
from tfds_catsdogs.layouts.annotations.collector import Collector
from tfds_catsdogs.layouts.protocol import Match
from tfds_catsdogs.model.config import BuildConfig
from tfds_catsdogs.model.samples import Annotation, Place, Scan
from tfds_catsdogs.source import documents, text
from tfds_catsdogs.source.documents import field, text_field
from tfds_catsdogs.source.tree import Tree

_OBJECTS = re.compile(r'"objects"\s*:\s*\{.*?"bbox"')
_CLASS_KEYS = ("categories", "category", "category_id", "label", "labels")


def detect(tree: Tree) -> Match:
    paths = [
        path for path in tree.with_suffix(".jsonl") if _OBJECTS.search(text.glance(tree, path))
    ]
    return common.with_pictures(tree, paths)


def read(tree: Tree, config: BuildConfig) -> Scan:
    collector = Collector(tree)
    for path in common.required(tree, detect(tree), "JSON lines"):
        for line, record in documents.read_json_lines(tree, path):
            with tree.ledger.guard(path, line, losing="image"):
                objects = field(record, "objects", dict, {})
                boxes = field(objects, "bbox", list, [])
                labels: list[object] = next(
                    (found for k in _CLASS_KEYS if (found := field(objects, k, list, []))), []
                )
                if len(labels) != len(boxes):
                    raise Fault("its lists of boxes and categories differ in length")
                draft = collector.named(path, text_field(record, "file_name"))
                for box, label in zip(boxes, labels, strict=True):
                    with tree.ledger.guard(path, line, losing="object"):
                        x, y, width, height = common.box_of(box if isinstance(box, list) else [])
                        xyxy = (x, y, x + width, y + height)
                        draft.objects.append(
                            Annotation(common.class_called(str(label)), Place(path, line), xyxy)
                        )
    tree.ledger.note(
        "Boxes were read as x, y, width and height in pixels, which is usual in these files but "
        "not stated in them. Check with `tfds-catsdogs inspect`."
    )
    return class_lists.with_named_ids(tree, Scan(collector.samples(), "detection", "jsonl"))
