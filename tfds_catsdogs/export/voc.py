"""Pascal VOC: a folder for each split, with an XML file beside each image."""

import pathlib
from xml.etree import ElementTree

import numpy as np

from tfds_catsdogs.export.file_names import safe, without_controls
from tfds_catsdogs.export.job import Job
from tfds_catsdogs.export.pictures import PictureWriter


def write(job: Job, path: pathlib.Path) -> str:
    job.require("voc")
    job.note_lost_details("Pascal VOC", "is_difficult")
    stored, pictures = job.stored, PictureWriter(job, path)
    class_names = job.writable_names(stored.class_names, without_controls)
    for split in job.splits:
        for example in stored.examples(split):
            picture = pictures.write(safe(str(split)), example)
            targets, (height, width) = example.targets, example.size()
            assert targets.relative_yxyx is not None
            root = ElementTree.Element("annotation")
            _add(root, folder=picture.parent.name, filename=without_controls(picture.name))
            size = ElementTree.SubElement(root, "size")
            _add(size, width=width, height=height, depth=stored.shape[-1])
            hard = targets.flags.get("is_difficult", [0] * len(targets.labels))
            boxes = targets.relative_yxyx * np.array([height, width] * 2)
            for label, box, is_hard in zip(targets.labels, boxes, hard, strict=True):
                # Many readers take only whole numbers. VOC counts from 1, and includes the last.
                top, left = np.minimum(np.rint(box[:2]), [height - 1, width - 1]).astype(int)
                bottom, right = np.maximum(np.rint(box[2:]), [top + 1, left + 1]).astype(int)
                if np.abs(box - [top, left, bottom, right]).max() > 0.01:
                    job.lose("object", "the box was rounded, since Pascal VOC has whole pixels")
                found = ElementTree.SubElement(root, "object")
                _add(
                    found,
                    name=class_names[label],
                    pose="Unspecified",
                    truncated=0,
                    difficult=is_hard,
                )
                sides = ElementTree.SubElement(found, "bndbox")
                _add(sides, xmin=left + 1, ymin=top + 1, xmax=right, ymax=bottom)
            ElementTree.indent(root)
            ElementTree.ElementTree(root).write(path / picture.with_suffix(".xml"), "utf-8")
    return ""


def _add(parent: ElementTree.Element, **children: object) -> None:
    for tag, value in children.items():
        ElementTree.SubElement(parent, tag).text = str(value)
