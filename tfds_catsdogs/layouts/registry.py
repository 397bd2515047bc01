"""The layouts of this package, from which each builder takes its set."""

from tfds_catsdogs.layouts import packed, unread
from tfds_catsdogs.layouts.annotations import (
    coco,
    createml,
    cvat,
    darknet,
    jsonl,
    labelme,
    retinanet,
    tfcsv,
    via,
    voc,
    yolo,
)
from tfds_catsdogs.layouts.annotations.common import format_layout
from tfds_catsdogs.layouts.evidence import Evidence
from tfds_catsdogs.layouts.exported import readers as exported
from tfds_catsdogs.layouts.folders import reader as folders
from tfds_catsdogs.layouts.masks import detection as masks
from tfds_catsdogs.layouts.protocol import Layout, Match, Rank
from tfds_catsdogs.layouts.records import reader as records
from tfds_catsdogs.layouts.tables import reader as tables


def _detect_packed(evidence: Evidence) -> Match:
    return Match(packed.files_of(evidence.tree), Rank.PACKED_IMAGES)


RECORDS = Layout(
    "tfrecord",
    Rank.RECORDS,
    records.detect,
    lambda e: records.read(e.tree, e.config, card=e.card),
    {"format": "tfrecord"},
)

PLAIN = (
    Layout("packed", Rank.PACKED_IMAGES, _detect_packed, lambda e: packed.read(e.tree)),
    Layout("export", Rank.EXPORT_FILES, unread.detect_export, None),
    Layout("exported table", Rank.EXPORTED_LABELS, exported.detect_table, exported.read_table),
    Layout(
        "exported masks",
        Rank.EXPORTED_LABELS,
        exported.detect_masks,
        exported.read_masks,
        has_masks=True,
    ),
    Layout(
        "exported folders", Rank.EXPORTED_FOLDERS, exported.detect_folders, exported.read_folders
    ),
    Layout(
        "masks",
        Rank.MASKS,
        masks.detect,
        masks.read,
        {"task": "semantic_segmentation"},
        has_masks=True,
        takes_label_column=True,
    ),
    Layout(
        "table",
        Rank.LABEL_TABLE,
        tables.detect,
        tables.read,
        {"labels": "csv"},
        takes_label_column=True,
    ),
    Layout(
        "via",
        Rank.LONE_ANNOTATIONS,
        lambda e: via.detect(e.tree),
        lambda e: via.read(e.tree, e.config),
        {"format": "via"},
    ),
    Layout(
        "boxes",
        Rank.LONE_ANNOTATIONS,
        tfcsv.detect_other_titles,
        lambda e: tfcsv.read(e.tree, e.config),
        {"format": "tfcsv"},
    ),
    Layout("unread", Rank.UNREAD_ANNOTATIONS, unread.detect, None),
    Layout(
        "folder",
        Rank.CLASS_FOLDERS,
        folders.detect_folders,
        folders.read_folders,
        {"labels": "folders"},
    ),
    Layout("names", Rank.FILE_NAMES, folders.detect_names, folders.read_names, {"labels": "names"}),
)
"""What `catsdogs_local` reads: labels in folders, names, tables, masks and packed files."""

# Of formats that hold the same boxes, the first is read. Those with a class list lead.
TOOL_FORMATS = tuple(
    map(
        format_layout,
        (coco, yolo, darknet, cvat, voc, labelme, createml, tfcsv, retinanet, jsonl),
    )
)
