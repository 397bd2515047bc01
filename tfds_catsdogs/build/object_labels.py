"""Makes labels of objects, for a classification or multi-label set from annotated images."""

import dataclasses
from collections.abc import Iterator, Sequence

from tfds_catsdogs.base.ledger import Ledger
from tfds_catsdogs.base.messages import counted
from tfds_catsdogs.model.items import Item
from tfds_catsdogs.model.tasks.task import Task


def labelled_by_objects(
    items: Sequence[Item], task: Task, label_from: str | None, ledger: Ledger
) -> Iterator[Item]:
    empty = 0
    for item in items:
        if item.labels:  # From a fix, or from a source without objects.
            yield item
            continue
        if task.has_one_label and not item.objects:
            ledger.skip(item.name, "it has no object to take a label from")
            empty += 1
            continue
        labels = tuple(dict.fromkeys(item.classes))
        if label_from == "largest_object":
            labels = (max(item.objects, key=lambda found: found.area).label,)
        objects = item.objects if label_from == "object_crops" else ()
        yield dataclasses.replace(item, labels=labels, objects=objects)
    if empty:
        ledger.note(f"Left out {counted(empty, 'image')} without an object to give a label.")


def crops(item: Item) -> Iterator[Item]:
    height, width = item.facts.size
    if not item.objects:
        yield item
    for found in item.objects:
        x_min, y_min, x_max, y_max = found.relative_xyxy
        left, top = min(round(x_min * width), width - 1), min(round(y_min * height), height - 1)
        right, bottom = max(round(x_max * width), left + 1), max(round(y_max * height), top + 1)
        yield dataclasses.replace(
            item,
            name=f"{item.name}#object{found.number}",
            size=(bottom - top, right - left),
            labels=(found.label,),
            objects=(),
            crop=(left, top, right, bottom),
        )
